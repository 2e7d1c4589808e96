//! The commands that judge evidence. Each prints one JSON document: its result, or why it refuses.

mod certification;
mod green_tree;
mod green_workflow;
pub mod outputs;
pub mod publish;
mod validation;

use camino::Utf8PathBuf;
use serde::Serialize;

use super::Exit;
use crate::{
    formats::{
        trust::{Decision, Objection},
        validation::{Contract, Scope},
    },
    report,
    reuse::judge::Stop,
    sys::{self, Encoding, Result},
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

#[derive(clap::Args, Default)]
pub struct OutputArg {
    /// Write the result, or the refusal, here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::GreenTree(command) => command.run(),
            Self::ValidationReceipt(command) => command.run(),
            Self::ValidationContract(command) => command.run::<Contract>(),
            Self::ValidationScope(command) => command.run::<Scope>(),
            Self::BuildCertification(command) => command.run(),
            Self::BuildOutputStore(command) => command.run(),
        }
    }
}

impl OutputArg {
    fn tell(&self, document: &impl Serialize) -> Result<()> {
        let bytes = sys::encode_document(Encoding::Json, document);
        self.output.iter().try_for_each(|file| sys::write_atomic(file, &bytes))?;
        report::print(bytes)
    }

    /// A refusal replaces the file too, so that an earlier result cannot be taken for this one.
    fn answer(&self, result: Result<impl Serialize, impl Into<Stop>>) -> Result<Exit> {
        match result.map_err(Into::into) {
            Ok(document) => self.tell(&document).map(|()| Exit::Done),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Refused(refusal)) => {
                eprintln!("refused: {refusal}");
                self.tell(&refusal).map(|()| exit(refusal.reason))
            }
        }
    }

    fn decide(&self, decision: Decision<impl Serialize>) -> Result<Exit> {
        self.tell(&decision).map(|()| decision.reason.map_or(Exit::Done, exit))
    }
}

fn exit(reason: Objection) -> Exit {
    if reason.is_breach() { Exit::Invalid } else { Exit::Declined }
}
