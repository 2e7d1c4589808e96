use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{Exit, plan::WorkspaceArgs};
use crate::{
    commands::{
        listing::ListingOptions,
        ownership::{self, Records},
    },
    ownership::ListFormat,
    pipeline::plan::inputs,
    sys::Result,
};

#[derive(Subcommand)]
pub enum Command {
    /// Check and draft the reviewed records of what tests read from the repository
    #[command(subcommand)]
    Ownership(RecordCommand),
}

#[derive(Subcommand)]
pub enum RecordCommand {
    /// Report the records of eng/etp-input-ownership.json that no longer hold, and exit 1 if there are any
    Check {
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
    /// Print a record for a person to review and fill in
    Draft {
        /// The C# file that holds the tests
        file: Utf8PathBuf,
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
}

#[derive(Args, Clone, Debug, Default)]
pub struct PolicyArgs {
    /// A JSON file that says which files cannot break a test
    #[arg(long, value_name = "FILE")]
    pub input_policy: Option<Utf8PathBuf>,
}

#[derive(Args, Clone, Debug)]
pub struct ListArgs {
    /// List the affected projects in place of the summary; to --output unless that names a manifest
    #[arg(long, value_enum, help_heading = "Project list")]
    format: Option<ListFormat>,
    /// Also list all that the affected projects reference
    #[arg(long, requires = "format", help_heading = "Project list")]
    include_dependencies: bool,
}

impl PolicyArgs {
    pub fn options(&self) -> inputs::Options {
        inputs::Options { policy: self.input_policy.clone(), ..inputs::Options::default() }
    }
}

impl ListArgs {
    pub fn options(&self, workspace: &WorkspaceArgs) -> ListingOptions {
        ListingOptions {
            format: self.format,
            with_dependencies: self.include_dependencies,
            solution: workspace.solution.clone(),
        }
    }
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let Self::Ownership(command) = self;
        match command {
            RecordCommand::Check { workspace } => match ownership::check(&workspace.options())? {
                Records::AllValid => Ok(Exit::Done),
                Records::SomeRejected => Ok(Exit::Failed),
            },
            RecordCommand::Draft { file, workspace } => {
                ownership::draft(&workspace.options(), &file)?;
                Ok(Exit::Done)
            }
        }
    }
}
