use camino::Utf8PathBuf;
use serde::{Serialize, de::DeserializeOwned};

use super::{DraftArgs, OutputArg, RootArg, places};
use crate::{
    commands::protocols::{Answer, validation},
    formats::{
        trust::{Fingerprint, GitId, Name},
        validation::ValidationIdentity,
    },
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a receipt from a draft, and hash the files that it names
    Create(DraftArgs),
    /// Check a receipt and its files; exit 2 if anything has changed or it has expired
    Verify {
        #[command(flatten)]
        receipt: ReceiptArg,
        #[command(flatten)]
        root: RootArg,
    },
    /// Tell whether a receipt stands for this run; exit 2 if the run must execute
    Decide {
        #[command(flatten)]
        receipt: ReceiptArg,
        #[command(flatten)]
        root: RootArg,
        /// The tree of this run
        #[arg(long, value_name = "TREE")]
        expected_tree: GitId,
        #[command(flatten)]
        expected: ExpectedArgs,
        #[command(flatten)]
        output: OutputArg,
    },
    /// Print a receipt, without looking at its files or its age
    Inspect(ReceiptArg),
}

#[derive(clap::Args)]
pub struct ReceiptArg {
    /// The receipt
    #[arg(long, value_name = "FILE")]
    receipt: Utf8PathBuf,
}

#[derive(clap::Args)]
pub struct ExpectedArgs {
    /// The repository of this run
    #[arg(long, value_name = "OWNER/NAME")]
    pub expected_repository: Name,
    /// The fingerprint of this run's contract
    #[arg(long, value_name = "sha256:HEX")]
    pub expected_validation_fingerprint: Fingerprint,
    /// The fingerprint of this run's scope
    #[arg(long, value_name = "sha256:HEX")]
    pub expected_scope_fingerprint: Fingerprint,
}

#[derive(clap::Subcommand)]
pub enum FingerprintCommand {
    /// Print the file's fingerprint, which no change of layout, key order or number spelling alters
    Fingerprint {
        /// The file
        #[arg(long, value_name = "FILE")]
        input: Utf8PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<Answer> {
        match self {
            Self::Create(DraftArgs { input, root, output }) => validation::create(&input, &places(root, output)),
            Self::Verify { receipt, root } => validation::verify(&receipt.receipt, &root.artifact_root),
            Self::Decide { receipt, root, expected_tree, expected, output } => {
                let expected = ValidationIdentity {
                    repository: expected.expected_repository,
                    tree: expected_tree,
                    validation_fingerprint: expected.expected_validation_fingerprint,
                    scope_fingerprint: expected.expected_scope_fingerprint,
                };
                validation::decide(&receipt.receipt, expected, &places(root, output))
            }
            Self::Inspect(receipt) => validation::inspect(&receipt.receipt),
        }
    }
}

impl FingerprintCommand {
    pub fn run<Format: Serialize + DeserializeOwned>(self) -> Result<Answer> {
        let Self::Fingerprint { input } = self;
        validation::fingerprint::<Format>(&input)
    }
}
