use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::{DraftArgs, Exit, OutputArg, RootArg};
use crate::{
    formats::{
        trust::{Fingerprint, GitId, Name},
        validation::{ValidationIdentity, ValidationReceipt},
        workflow::Checked,
    },
    report,
    reuse::{judge::read_stamped, validation},
    sys::{self, Result},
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
    pub fn run(self) -> Result<Exit> {
        let now = Timestamp::now();
        match self {
            Self::Create(DraftArgs { input, root, output }) => {
                let draft = sys::read_settings(&input)?;
                output.answer(validation::create(draft, &root.artifact_root, now).map(Checked::new))
            }
            Self::Verify { receipt, root } => {
                OutputArg::default().answer(read_stamped(&receipt.receipt).and_then(|receipt: ValidationReceipt| {
                    validation::verify(&receipt, &root.artifact_root, now).map(|()| receipt.identity())
                }))
            }
            Self::Decide { receipt, root, expected_tree, expected, output } => {
                let expected = ValidationIdentity {
                    repository: expected.expected_repository,
                    tree: expected_tree,
                    validation_fingerprint: expected.expected_validation_fingerprint,
                    scope_fingerprint: expected.expected_scope_fingerprint,
                };
                output.decide(validation::decide(&receipt.receipt, &root.artifact_root, expected, now))
            }
            Self::Inspect(receipt) => OutputArg::default().answer(read_stamped::<ValidationReceipt>(&receipt.receipt)),
        }
    }
}

impl FingerprintCommand {
    pub fn run<Format: Serialize + DeserializeOwned>(self) -> Result<Exit> {
        let Self::Fingerprint { input } = self;
        let fingerprint = Fingerprint::of(&sys::read_settings::<Format>(&input)?);
        report::print(format!("{fingerprint}\n")).map(|()| Exit::Done)
    }
}
