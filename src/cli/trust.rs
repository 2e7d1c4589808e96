//! The commands that judge evidence.

mod certification;
mod green_tree;
mod green_workflow;
pub mod outputs;
pub mod publish;
mod validation;

use camino::Utf8PathBuf;

use super::Exit;
use crate::{
    commands::protocols::{Answer, judging::Places},
    formats::validation::{Contract, Scope},
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Seal a tree whose tests passed, and reuse that result
    #[command(subcommand)]
    GreenTree(green_tree::Command),
    /// Make and check the portable receipt of a validation
    #[command(subcommand)]
    ValidationReceipt(validation::Command),
    /// Work with the file that says how a tree is validated
    #[command(subcommand)]
    ValidationContract(validation::FingerprintCommand),
    /// Work with the file that says what is validated
    #[command(subcommand)]
    ValidationScope(validation::FingerprintCommand),
    /// Check and seal a claim that a tree built into certain files
    #[command(subcommand)]
    BuildCertification(certification::Command),
    /// Fill, list and trim a store of compiler outputs
    #[command(subcommand)]
    BuildOutputStore(outputs::Command),
}

#[derive(clap::Args)]
pub struct DraftArgs {
    /// The draft
    #[arg(long, value_name = "FILE")]
    input: Utf8PathBuf,
    #[command(flatten)]
    root: RootArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(clap::Args)]
pub struct RootArg {
    /// The folder that the evidence's paths start from
    #[arg(long, value_name = "FOLDER")]
    artifact_root: Utf8PathBuf,
}

#[derive(clap::Args)]
pub struct OutputArg {
    /// Write the result, or the refusal, here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let answer = match self {
            Self::GreenTree(command) => command.run()?,
            Self::ValidationReceipt(command) => command.run()?,
            Self::ValidationContract(command) => command.run::<Contract>()?,
            Self::ValidationScope(command) => command.run::<Scope>()?,
            Self::BuildCertification(command) => command.run()?,
            Self::BuildOutputStore(command) => command.run()?,
        };
        Ok(answer.into())
    }
}

fn places(root: RootArg, output: OutputArg) -> Places {
    Places { artifact_root: root.artifact_root, output: output.output }
}

impl From<Answer> for Exit {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Accepted => Self::Done,
            Answer::Incomplete => Self::Failed,
            Answer::Declined => Self::Declined,
            Answer::Breach => Self::Invalid,
        }
    }
}
