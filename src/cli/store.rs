use camino::Utf8PathBuf;
use clap::Subcommand;

use super::Exit;
use crate::{commands::store, sys::Result};

#[derive(Subcommand)]
pub enum Command {
    /// List the green states of each repository, branch and pull request
    Inspect {
        /// The folder that the workflow is given as --store
        store: Utf8PathBuf,
    },
    /// Delete the green states that have expired
    Prune {
        /// The folder that the workflow is given as --store
        store: Utf8PathBuf,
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
