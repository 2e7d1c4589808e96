use clap::{Args, Subcommand};

use super::Exit;
use crate::{
    commands::{cache, local::Collected},
    sys::Result,
};

#[derive(Args)]
pub struct CacheCommand {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Delete all of it that no run is using; the next run takes longer, and reaches the same verdict
    Clear,
}

impl CacheCommand {
    pub fn run(self) -> Result<Exit> {
        match self.action {
            None => cache::show().map(|()| Exit::Done),
            Some(Action::Clear) => Ok(match cache::clear()? {
                Collected::Fully => Exit::Done,
                Collected::Partly => Exit::Declined,
            }),
        }
    }
}
