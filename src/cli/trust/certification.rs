use camino::Utf8PathBuf;

use super::{OutputArg, RootArg, places};
use crate::{
    commands::protocols::{Answer, certification},
    formats::{
        certification::BuildIdentity,
        trust::{GitId, Name},
    },
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a proposal against its files. Spends nothing
    Verify(ProposalArgs),
    /// Check a proposal, spend its nonce and print the certification; exit 3 if the nonce is spent
    Seal {
        #[command(flatten)]
        proposal: ProposalArgs,
        #[command(flatten)]
        nonces: NonceArg,
    },
    /// Tell whether a certification stands for this tree; exit 2 if it must be built. Spends nothing
    Decide {
        /// The output of `seal`
        #[arg(long, value_name = "FILE")]
        certification: Utf8PathBuf,
        /// The repository of this run
        #[arg(long, value_name = "OWNER/NAME")]
        expected_repository: Name,
        /// The tree of this run
        #[arg(long, value_name = "TREE")]
        expected_tree: GitId,
        #[command(flatten)]
        nonces: NonceArg,
        #[command(flatten)]
        common: CommonArgs,
    },
}

#[derive(clap::Args)]
pub struct ProposalArgs {
    /// The builder's proposal
    #[arg(long, value_name = "FILE")]
    proposal: Utf8PathBuf,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
pub struct CommonArgs {
    /// The verifier that the proposal must name
    #[arg(long, value_name = "NAME")]
    verifier_identity: Name,
    #[command(flatten)]
    root: RootArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(clap::Args)]
pub struct NonceArg {
    /// The folder of the spent nonces, which only the verifier may write
    #[arg(long, value_name = "FOLDER")]
    nonce_store: Utf8PathBuf,
}

impl Command {
    pub fn run(self) -> Result<Answer> {
        match self {
            Self::Verify(ProposalArgs { proposal, common }) => {
                certification::verify(&proposal, &common.verifier_identity, &places(common.root, common.output))
            }
            Self::Seal { proposal: ProposalArgs { proposal, common }, nonces } => {
                let places = places(common.root, common.output);
                certification::seal(&proposal, &common.verifier_identity, &nonces.nonce_store, &places)
            }
            Self::Decide { certification: file, expected_repository, expected_tree, nonces, common } => {
                let expected = BuildIdentity {
                    repository: expected_repository,
                    tree: expected_tree,
                    verifier_identity: common.verifier_identity,
                };
                certification::decide(&file, expected, &nonces.nonce_store, &places(common.root, common.output))
            }
        }
    }
}
