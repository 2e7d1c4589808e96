//! `etp build-impact-delta`: validating, resolving and publishing checkpoints.

use camino::Utf8PathBuf;
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{
    Exit,
    checkout::{CheckoutArgs, digest},
    overlays,
};
use crate::{
    commands::protocols::checkpoints::{
        self, PositionOptions, PrepareOptions, PullRequestOptions, ResolveOptions, RunOptions,
    },
    formats::baseline::{BaselineReason, RepositoryName},
    reuse::{
        checkpoint::{PullRequest, resolve::Object},
        store::Store,
    },
    sys::{Digest, Result},
};

const TRANSPORT_FAULTS: [BaselineReason; 4] = [
    BaselineReason::StoreUnavailable,
    BaselineReason::CheckpointNotFound,
    BaselineReason::ObjectUnavailable,
    BaselineReason::SnapshotUnavailable,
];

#[derive(Subcommand)]
pub enum Command {
    /// Tell whether a plan may start from a checkpoint, carriers and all. Exit 2 if not
    Validate(Box<ValidateCommand>),
    /// Decide where a pull request's plan starts
    #[command(subcommand)]
    Resolution(Resolution),
    /// Make the checkpoint of a green run the current one
    #[command(subcommand)]
    Publication(Publication),
    #[command(flatten)]
    Overlays(overlays::Command),
}

#[derive(Subcommand)]
pub enum Resolution {
    /// From a pointer, and the checkpoint that it names
    Decide(Box<ResolveCommand>),
    /// When one of them could not be fetched
    Unavailable(Box<UnavailableCommand>),
}

#[derive(Subcommand)]
pub enum Publication {
    /// Add it to a store, and move the pointer
    Publish(Box<PublishCommand>),
    /// Write it and its pointer, for a transport of your own
    Prepare(Box<PrepareCommand>),
    /// Tell whether a candidate may replace the existing one, and write nothing
    Decide(Box<DecideCommand>),
}

/// The flags of every command here.
#[derive(Args)]
struct PullRequestArgs {
    /// This repository's name in the store
    #[arg(long, value_name = "OWNER/NAME")]
    repository: RepositoryName,
    /// The pull request
    #[arg(long, value_name = "N")]
    pull_request_number: u64,
    /// Write the receipt here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

/// Where the pull request stands now.
#[derive(Args)]
struct PositionArgs {
    #[command(flatten)]
    pull_request: PullRequestArgs,
    /// The pull request's target [default: that of CI, else origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    base_ref: Option<String>,
    /// The merge base with it, if that is known. It wins over --base-ref
    #[arg(long, value_name = "REF")]
    base_or_merge_base: Option<String>,
    /// The pull request's head
    #[arg(long, visible_alias = "current-head", value_name = "REF", default_value = "HEAD")]
    head_ref: String,
    /// The hash of the formats that a checkpoint must have [default: this etp's]
    #[arg(long, value_name = "HASH", value_parser = digest)]
    schema_fingerprint: Option<Digest>,
    /// The hash of the etp that must have made it [default: this one's]
    #[arg(long, value_name = "HASH", value_parser = digest)]
    tool_fingerprint: Option<Digest>,
    /// The hash of the SDKs and the system that it must have been built with [default: this machine's]
    #[arg(long, value_name = "HASH", value_parser = digest)]
    compiler_fingerprint: Option<Digest>,
    /// The hash of the build graph that its carriers must be of [default: the checkout's]
    #[arg(long, value_name = "HASH", value_parser = digest)]
    graph_fingerprint: Option<Digest>,
}

#[derive(Args)]
struct ObjectArgs {
    /// The checkpoint
    #[arg(long, value_name = "FILE")]
    manifest: Utf8PathBuf,
    /// The folder that the paths of its receipts start from [default: that of the manifest]
    #[arg(long, value_name = "FOLDER")]
    artifact_root: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub struct ValidateCommand {
    #[command(flatten)]
    object: ObjectArgs,
    #[command(flatten)]
    position: PositionArgs,
}

#[derive(Args)]
pub struct ResolveCommand {
    /// The pull request's pointer
    #[arg(long, value_name = "FILE")]
    pointer: Utf8PathBuf,
    #[command(flatten)]
    object: ObjectArgs,
    /// The restored snapshot of the pointer's baseSnapshotSha. A seed needs none
    #[arg(long, value_name = "FOLDER")]
    base_snapshot_root: Option<Utf8PathBuf>,
    /// Write what `materialize` needs here
    #[arg(long, value_name = "FILE")]
    validation_request_output: Option<Utf8PathBuf>,
    #[command(flatten)]
    position: PositionArgs,
}

#[derive(Args)]
pub struct UnavailableCommand {
    /// What could not be fetched
    #[arg(long, value_name = "CODE", value_parser = transport_fault())]
    reason: BaselineReason,
    /// The pull request's pointer, if that could be fetched. The plan may then still start from its head
    #[arg(long, value_name = "FILE")]
    pointer: Option<Utf8PathBuf>,
    #[command(flatten)]
    position: PositionArgs,
}

/// The flags that `prepare` and `publish` share.
#[derive(Args)]
struct RunArgs {
    /// The root of a finalized run that certifies the commit which is checked out
    #[arg(long, value_name = "FOLDER")]
    affected_tests_run_root: Utf8PathBuf,
    #[command(flatten)]
    pull_request: PullRequestArgs,
    /// Exit 2 unless the run tested this commit
    #[arg(long, value_name = "REF")]
    head_sha: Option<String>,
    /// The merge base, or the pull request's target [default: that of CI, else origin/HEAD, main or master]
    #[arg(long, visible_alias = "base-ref", value_name = "REF")]
    fallback_target_sha: Option<String>,
    /// Exit 2 unless this is the hash of the checkout's build graph
    #[arg(long, value_name = "HASH", value_parser = digest)]
    graph_fingerprint: Option<Digest>,
}

#[derive(Args)]
pub struct PublishCommand {
    /// The store
    #[arg(long, value_name = "FOLDER")]
    store_root: Utf8PathBuf,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Args)]
pub struct PrepareCommand {
    /// A new or empty folder for the checkpoint and its receipts
    #[arg(long, value_name = "FOLDER")]
    candidate_root: Utf8PathBuf,
    /// Write its pointer here
    #[arg(long, value_name = "FILE")]
    pointer_output: Utf8PathBuf,
    /// The folder, outside the workspace, that both must lie in [default: the workspace]
    #[arg(long, value_name = "FOLDER")]
    publication_root: Option<Utf8PathBuf>,
    /// Also decide against the current checkpoint of this store, which is only read
    #[arg(long, value_name = "FOLDER")]
    store_root: Option<Utf8PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Args)]
pub struct DecideCommand {
    /// The new checkpoint
    #[arg(long, value_name = "FILE")]
    candidate_manifest: Utf8PathBuf,
    /// The folder that the paths of its receipts start from [default: that of the manifest]
    #[arg(long, value_name = "FOLDER")]
    candidate_artifact_root: Option<Utf8PathBuf>,
    /// The current checkpoint, if there is one
    #[arg(long, value_name = "FILE")]
    existing_manifest: Option<Utf8PathBuf>,
    /// The folder that the paths of its receipts start from [default: that of the manifest]
    #[arg(long, value_name = "FOLDER", requires = "existing_manifest")]
    existing_artifact_root: Option<Utf8PathBuf>,
    #[command(flatten)]
    position: PositionArgs,
}

fn transport_fault() -> impl TypedValueParser<Value = BaselineReason> {
    let named = |code: String| TRANSPORT_FAULTS.into_iter().find(|fault| fault.code() == code).ok_or("unknown reason");
    PossibleValuesParser::new(TRANSPORT_FAULTS.map(BaselineReason::code)).try_map(named)
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let answer = match self {
            Self::Validate(command) => checkpoints::validate(&command.position.options(), &command.object.object())?,
            Self::Resolution(Resolution::Decide(command)) => checkpoints::resolve(command.options())?,
            Self::Resolution(Resolution::Unavailable(command)) => {
                let position = command.position.options();
                checkpoints::resolve_unavailable(&position, command.reason, command.pointer.as_deref())?
            }
            Self::Publication(Publication::Publish(command)) => {
                checkpoints::publish(&command.run.options(), &Store::at(command.store_root))?
            }
            Self::Publication(Publication::Prepare(command)) => checkpoints::prepare(&command.options())?,
            Self::Publication(Publication::Decide(command)) => {
                let candidate = Object::new(&command.candidate_manifest, command.candidate_artifact_root.as_deref());
                let existing_root = command.existing_artifact_root.as_deref();
                let existing = command.existing_manifest.map(|file| Object::new(&file, existing_root));
                checkpoints::decide(&command.position.options(), &candidate, existing.as_ref())?
            }
            Self::Overlays(command) => return command.run(),
        };
        Ok(answer.into())
    }
}

impl ResolveCommand {
    fn options(self) -> ResolveOptions {
        ResolveOptions {
            position: self.position.options(),
            pointer: self.pointer,
            object: self.object.object(),
            base_snapshot_root: self.base_snapshot_root,
            validation_request: self.validation_request_output,
        }
    }
}

impl PrepareCommand {
    fn options(self) -> PrepareOptions {
        PrepareOptions {
            run: self.run.options(),
            candidate_root: self.candidate_root,
            pointer_output: self.pointer_output,
            publication_root: self.publication_root,
            store: self.store_root.map(Store::at),
        }
    }
}

impl PullRequestArgs {
    fn options(self) -> PullRequestOptions {
        PullRequestOptions {
            pull_request: PullRequest { repository: self.repository, number: self.pull_request_number },
            checkout: self.checkout.options(),
            receipt: self.output,
        }
    }
}

impl PositionArgs {
    fn options(self) -> PositionOptions {
        PositionOptions {
            common: self.pull_request.options(),
            target: self.base_or_merge_base.or(self.base_ref),
            head: self.head_ref,
            schema_fingerprint: self.schema_fingerprint,
            tool_fingerprint: self.tool_fingerprint,
            compiler_fingerprint: self.compiler_fingerprint,
            graph_fingerprint: self.graph_fingerprint,
        }
    }
}

impl ObjectArgs {
    fn object(&self) -> Object {
        Object::new(&self.manifest, self.artifact_root.as_deref())
    }
}

impl RunArgs {
    fn options(self) -> RunOptions {
        RunOptions {
            common: self.pull_request.options(),
            run_root: self.affected_tests_run_root,
            fallback_target: self.fallback_target_sha,
            expected_head: self.head_sha,
            expected_graph_fingerprint: self.graph_fingerprint,
        }
    }
}
