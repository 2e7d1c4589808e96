use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::{Exit, OutputArg, RootArg};
use crate::{
    formats::{
        certification::{BuildIdentity, BuildProposal},
        trust::{GitId, Name},
        workflow::Checked,
    },
    reuse::{
        certification,
        judge::{Stop, read_claim},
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
    pub fn run(self) -> Result<Exit> {
        let now = Timestamp::now();
        match self {
            Self::Verify(ProposalArgs { proposal, common: CommonArgs { verifier_identity, root, output } }) => output
                .answer(read_claim(&proposal).and_then(|proposal: BuildProposal| {
                    certification::verify(&proposal, &root.artifact_root, &verifier_identity, now)
                        .map(|()| proposal.identity())
                })),
            Self::Seal { proposal: ProposalArgs { proposal, common }, nonces } => {
                let (root, verifier) = (&common.root.artifact_root, &common.verifier_identity);
                let sealed = (read_claim(&proposal).map_err(Stop::from))
                    .and_then(|proposal| certification::seal(proposal, root, verifier, &nonces.nonce_store, now));
                common.output.answer(sealed.map(Checked::new))
            }
            Self::Decide { certification: file, expected_repository, expected_tree, nonces, common } => {
                let CommonArgs { verifier_identity, root, output } = common;
                let expected =
                    BuildIdentity { repository: expected_repository, tree: expected_tree, verifier_identity };
                output.decide(certification::decide(&file, &root.artifact_root, &nonces.nonce_store, expected, now))
            }
        }
    }
}
