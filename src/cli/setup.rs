use clap_complete::Shell;

use super::{Exit, help};
use crate::{
    commands::schema::{self, WrittenFile},
    report,
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the script that completes etp's commands and flags in a shell
    Completions {
        /// The shell that will load it
        shell: Shell,
    },
    /// Print the JSON Schema of a file that people or their scripts write
    Schema {
        /// The kind of file
        name: WrittenFile,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut help::command(), "etp", &mut script);
                report::print_exactly(&script)?;
            }
            Self::Schema { name } => schema::print(name)?,
        }
        Ok(Exit::Done)
    }
}
