use clap::Subcommand;

use super::Exit;
use crate::{commands::store, sys::Result};

#[derive(Subcommand)]
pub enum Command {
    /// List the green states and recorded results of each repository, branch and pull request
    Inspect {
        /// The folder or address that the workflow is given as --store
        store: String,
    },
    /// Delete the green states and recorded results that have expired, and their objects
    Prune {
        /// The folder or address that the workflow is given as --store
        store: String,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Inspect { store } => store::inspect(&store)?,
            Self::Prune { store } => store::prune(&store)?,
        }
        Ok(Exit::Done)
    }
}
