//! `etp build-impact-delta`: validating, resolving and publishing checkpoints.

use camino::{Utf8Path, Utf8PathBuf};
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{
    Exit,
    checkout::{CheckoutArgs, digest},
    output::{answer, conclude, write},
    overlays,
};
use crate::{
    build::carriers::Root,
    commands::ci,
    formats::{
        baseline::{BaselineReason, RepositoryName},
        checkpoint::{Fingerprints, Position, ValidationRequest},
    },
    git::Repository,
    reuse::{
        checkpoint::{
            self, PullRequest, publish,
            resolve::{Object, Resolver},
        },
        store::Store,
    },
    sys::{self, Digest, Error, Result},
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
        match self {
            Self::Validate(command) => command.run(),
            Self::Resolution(Resolution::Decide(command)) => command.run(),
            Self::Resolution(Resolution::Unavailable(command)) => command.run(),
            Self::Publication(Publication::Publish(command)) => {
                let receipt = publish::publish(&command.run.request()?, &Store::at(&command.store_root))?;
                conclude(command.run.pull_request.output(), &receipt, receipt.decision, &receipt.grounds)
            }
            Self::Publication(Publication::Prepare(command)) => command.run(),
            Self::Publication(Publication::Decide(command)) => command.run(),
            Self::Overlays(command) => command.run(),
        }
    }
}

impl ValidateCommand {
    fn run(self) -> Result<Exit> {
        let (repository, now) = self.position.locate()?;
        let outcome = checkpoint::validate(&repository, &self.object.object(), &now);
        let receipt =
            checkpoint::validation(outcome.map(|checkpoint| checkpoint.document.claim.position.head_sha), &now)?;
        answer(self.position.pull_request.output(), &receipt, receipt.accepted)
    }
}

impl ResolveCommand {
    fn run(self) -> Result<Exit> {
        let ((repository, now), object) = (self.position.locate()?, self.object.object());
        let artifact_root = sys::absolute(&object.artifact_root)?;
        let snapshot = |_: &_| Root::open(self.base_snapshot_root.as_ref()?).ok();
        let resolved =
            Resolver { repository: &repository, now: &now }.resolve(&self.pointer, |_| Ok(object), snapshot)?;
        let request = ValidationRequest { schema_version: Default::default(), now, artifact_root };
        write(self.validation_request_output.as_deref(), &request)?;
        answer(self.position.pull_request.output(), &resolved.receipt, true)
    }
}

impl UnavailableCommand {
    fn run(self) -> Result<Exit> {
        let (repository, now) = self.position.locate()?;
        let receipt =
            Resolver { repository: &repository, now: &now }.unavailable(self.reason, self.pointer.as_deref())?;
        answer(self.position.pull_request.output(), &receipt, true)
    }
}

impl PrepareCommand {
    fn run(self) -> Result<Exit> {
        self.check_places()?;
        let store = self.store_root.as_ref().map(Store::at);
        let receipt =
            publish::prepare(&self.run.request()?, store.as_ref(), &self.candidate_root, &self.pointer_output)?;
        conclude(self.run.pull_request.output(), &receipt, receipt.decision, &receipt.grounds)
    }

    fn check_places(&self) -> Result<()> {
        let workspace = self.run.pull_request.checkout.open()?.workspace().to_owned();
        let boundary = self.publication_root.as_deref().map(sys::future_path).transpose()?;
        let inputs = self
            .store_root
            .iter()
            .chain([&self.run.affected_tests_run_root])
            .chain(boundary.iter().map(|_| &workspace));
        let inputs = inputs.map(|folder| sys::future_path(folder)).collect::<Result<Vec<_>>>()?;
        let boundary = boundary.as_ref().unwrap_or(&workspace);
        for output in [&self.candidate_root, &self.pointer_output] {
            let output = sys::future_path(output)?;
            if !output.starts_with(boundary) || output == *boundary {
                return Err(Error::file(
                    output,
                    format!("is not in {boundary}; name its folder with --publication-root"),
                ));
            }
            if let Some(input) = inputs.iter().find(|input| output.starts_with(input) || input.starts_with(&output)) {
                return Err(Error::file(output, format!("overlaps {input}; name a place outside it")));
            }
        }
        Ok(())
    }
}

impl DecideCommand {
    fn run(self) -> Result<Exit> {
        let (repository, now) = self.position.locate()?;
        let candidate = Object::new(&self.candidate_manifest, self.candidate_artifact_root.as_deref());
        let existing =
            self.existing_manifest.as_ref().map(|file| Object::new(file, self.existing_artifact_root.as_deref()));
        let receipt = publish::decide(&repository, &candidate, existing.as_ref(), &now)?;
        conclude(self.position.pull_request.output(), &receipt, receipt.decision, &receipt.grounds)
    }
}

impl PullRequestArgs {
    fn open(&self) -> Result<(Repository, PullRequest, Fingerprints)> {
        let repository = self.checkout.open()?;
        let fingerprints = ci::baseline::fingerprints(repository.workspace(), &self.checkout.dotnet.locate()?)?;
        Ok((
            repository,
            PullRequest { repository: self.repository.clone(), number: self.pull_request_number },
            fingerprints,
        ))
    }

    fn output(&self) -> Option<&Utf8Path> {
        self.output.as_deref()
    }
}

impl PositionArgs {
    fn locate(&self) -> Result<(Repository, Position)> {
        let (repository, pull_request, own) = self.pull_request.open()?;
        let fingerprints = Fingerprints {
            schema_fingerprint: self.schema_fingerprint.unwrap_or(own.schema_fingerprint),
            tool_fingerprint: self.tool_fingerprint.unwrap_or(own.tool_fingerprint),
            compiler_fingerprint: self.compiler_fingerprint.unwrap_or(own.compiler_fingerprint),
            graph_fingerprint: self.graph_fingerprint.unwrap_or(own.graph_fingerprint),
        };
        let target = self.base_or_merge_base.as_deref().or(self.base_ref.as_deref());
        pull_request.at(&repository, target, &self.head_ref, fingerprints).map(|now| (repository, now))
    }
}

impl ObjectArgs {
    fn object(&self) -> Object {
        Object::new(&self.manifest, self.artifact_root.as_deref())
    }
}

impl RunArgs {
    fn request(&self) -> Result<publish::CheckpointRequest> {
        let (_, pull_request, fingerprints) = self.pull_request.open()?;
        Ok(publish::CheckpointRequest {
            run_root: self.affected_tests_run_root.clone(),
            workspace: self.pull_request.checkout.workspace.clone(),
            pull_request,
            fallback_target: self.fallback_target_sha.clone(),
            fingerprints,
            head: self.head_sha.clone(),
            graph_fingerprint: self.graph_fingerprint,
            base_snapshot: None,
        })
    }
}
