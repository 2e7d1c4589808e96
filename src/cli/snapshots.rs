use camino::Utf8PathBuf;
use clap::{Args, Subcommand, value_parser};

use super::{
    Exit,
    checkout::{CheckoutArgs, DotnetArgs, commit_id, digest},
    checkpoints,
    output::{answer, conclude},
    plan::WorkspaceArgs,
};
use crate::{
    commands::ci,
    formats::{
        baseline::RepositoryName,
        snapshot::{Provider, SnapshotKey},
    },
    git::Repository,
    report,
    reuse::overlay::check_prepared,
    reuse::{
        snapshot::{
            DEFAULT_SCOPE,
            promotion::Promotion,
            publish::{self, Publishing, Source, Staging},
            restore::{self, Fingerprinter, MAX_DISTANCE},
        },
        store::Store,
    },
    sys::{Digest, Result},
};

#[derive(Subcommand)]
pub enum Command {
    /// Keep what the compiler saw of a green commit, and fetch it for a later plan
    #[command(subcommand)]
    BuildImpactSnapshot(Snapshot),
    /// Keep a pull request's last green push, so that the next tests only what changed since
    #[command(subcommand)]
    BuildImpactDelta(checkpoints::Command),
}

#[derive(Subcommand)]
pub enum Snapshot {
    /// Print the hash of the build graph that snapshots are kept under
    Fingerprint(Box<CheckoutArgs>),
    /// Write a commit's snapshot, or the nearest one, into a new folder
    Restore(Box<RestoreCommand>),
    /// Make a snapshot of the commit that is checked out
    #[command(subcommand)]
    Publication(Publication),
}

#[derive(Subcommand)]
pub enum Publication {
    /// Write it into a folder, for a transport of your own
    Prepare(Box<PrepareCommand>),
    /// Add it to a store
    Publish(Box<PublishCommand>),
}

#[derive(Args)]
struct KeyArgs {
    /// This repository's name in the store
    #[arg(long, value_name = "OWNER/NAME")]
    repository: RepositoryName,
    /// The release of etp whose part of the store is used
    #[arg(long, value_name = "VERSION", default_value = env!("CARGO_PKG_VERSION"))]
    etp_version: String,
    /// Keeps apart the snapshots of jobs that build or test one commit in different ways
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SCOPE)]
    scope: String,
    /// The hash of the build graph [default: what `fingerprint` prints]
    #[arg(long, value_name = "HASH", value_parser = digest)]
    input_fingerprint: Option<Digest>,
}

#[derive(Args)]
pub struct RestoreCommand {
    /// The store
    #[arg(long, value_name = "FOLDER")]
    store_root: Utf8PathBuf,
    #[command(flatten)]
    key: KeyArgs,
    /// The commit whose snapshot is wanted
    #[arg(long, value_name = "REF")]
    expected_commit: String,
    /// A new or empty folder for the carriers
    #[arg(long, value_name = "FOLDER")]
    output_root: Utf8PathBuf,
    /// Take the nearest snapshot among this many first parents, if the commit has none
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=i64::from(MAX_DISTANCE)))]
    max_ancestor_distance: u32,
    /// Take a snapshot of another build graph, if there is none of this one
    #[arg(long)]
    allow_partial_graph_reuse: bool,
    /// Among a commit's snapshots of other graphs, prefer the one that this branch's green pointer names
    #[arg(long, value_name = "BRANCH", requires = "allow_partial_graph_reuse")]
    green_branch: Option<String>,
    /// Write the receipt here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

/// The flags that `prepare` and `publish` share.
#[derive(Args)]
struct CandidateArgs {
    /// The root of a finalized run that certifies the commit
    #[arg(long, value_name = "FOLDER", required_unless_present = "source_root",
        conflicts_with_all = ["source_root", "predecessor_root", "prepare_manifest", "properties"])]
    affected_tests_run_root: Option<Utf8PathBuf>,
    /// In place of a run, the carrier root of a build whose tests passed
    #[arg(long, value_name = "FOLDER")]
    source_root: Option<Utf8PathBuf>,
    /// An earlier root, for the projects that were not built again; repeat for more, oldest first
    #[arg(long, value_name = "FOLDER")]
    predecessor_root: Vec<Utf8PathBuf>,
    /// Refuse to go on unless this manifest of `etp prepare` is for the commit
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Option<Utf8PathBuf>,
    #[command(flatten)]
    key: KeyArgs,
    /// Exit 2 unless this commit is checked out
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    commit: String,
    /// Exit 2 unless every test project, and all that they reference, has usable evidence
    #[arg(long)]
    require_complete_workspace: bool,
    /// Write the receipt here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    dotnet: DotnetArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

#[derive(Args)]
pub struct PrepareCommand {
    /// A new or empty folder for the snapshot's three files
    #[arg(long, value_name = "FOLDER")]
    candidate_root: Utf8PathBuf,
    /// Write the content of latest.txt here, if the snapshot is complete
    #[arg(long, value_name = "FILE")]
    pointer_output: Option<Utf8PathBuf>,
    /// The store's folder for this commit. If it exists, it must hold the same snapshot
    #[arg(long, value_name = "FOLDER")]
    existing_object_root: Option<Utf8PathBuf>,
    /// The store's latest.txt, whose hash the receipt gives for a compare-and-swap
    #[arg(long, value_name = "FILE")]
    existing_pointer: Option<Utf8PathBuf>,
    #[command(flatten)]
    candidate: CandidateArgs,
}

#[derive(Args)]
pub struct PublishCommand {
    /// The store
    #[arg(long, value_name = "FOLDER")]
    store_root: Utf8PathBuf,
    /// Keep a complete snapshot that the store has of this commit, though this one differs, in place of exit 2
    #[arg(long, requires = "require_complete_workspace")]
    reuse_existing_snapshot: bool,
    /// Prove that this is CI's run of a push to this branch, and move the branch's green pointer
    #[arg(long, value_name = "BRANCH")]
    green_branch: Option<String>,
    /// Whose variables describe the run
    #[arg(long, value_enum, value_name = "PROVIDER", default_value_t, requires = "green_branch")]
    green_promotion_provider: Provider,
    #[command(flatten)]
    candidate: CandidateArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::BuildImpactSnapshot(Snapshot::Fingerprint(checkout)) => {
                let fingerprint = checkout.dotnet.graph_fingerprint(&checkout.open()?)?;
                report::print(format!("{fingerprint}\n")).map(|()| Exit::Done)
            }
            Self::BuildImpactSnapshot(Snapshot::Restore(command)) => command.run(),
            Self::BuildImpactSnapshot(Snapshot::Publication(Publication::Prepare(command))) => command.run(),
            Self::BuildImpactSnapshot(Snapshot::Publication(Publication::Publish(command))) => command.run(),
            Self::BuildImpactDelta(command) => command.run(),
        }
    }
}

impl RestoreCommand {
    fn run(self) -> Result<Exit> {
        let (repository, dotnet) = (&self.checkout.open()?, &self.checkout.dotnet);
        let fingerprinter = |commit: &str| ci::baseline::commit_fingerprint(repository, &dotnet.locate()?, commit);
        let request = restore::SnapshotQuery {
            store: &Store::at(&self.store_root),
            repository,
            key: self.key.of(repository, dotnet, &self.expected_commit)?,
            max_distance: self.max_ancestor_distance,
            partial: self.allow_partial_graph_reuse.then_some(&fingerprinter as Fingerprinter),
            green_branch: self.green_branch.as_deref(),
            settings: None,
        };
        answer(self.output.as_deref(), &restore::restore(&request, &self.output_root)?, true)
    }
}

impl PrepareCommand {
    fn run(self) -> Result<Exit> {
        let staging = Staging {
            candidate_root: self.candidate_root,
            pointer_output: self.pointer_output,
            existing_object: self.existing_object_root,
            existing_pointer: self.existing_pointer,
        };
        let receipt = publish::prepare(&self.candidate.request()?.0, &staging)?;
        conclude(self.candidate.output.as_deref(), &receipt, receipt.decision, &receipt.grounds)
    }
}

impl PublishCommand {
    fn run(self) -> Result<Exit> {
        let (request, repository) = self.candidate.request()?;
        let promotion = |branch| -> Result<Promotion> {
            let graph_fingerprint = self.candidate.dotnet.graph_fingerprint(&repository)?;
            Ok(Promotion { branch, provider: self.green_promotion_provider, graph_fingerprint })
        };
        let promotion = self.green_branch.clone().map(promotion).transpose()?;
        let options = Publishing { reuse_existing: self.reuse_existing_snapshot, update_pointer: true, promotion };
        let receipt = publish::publish(&request, &Store::at(&self.store_root), &options)?;
        conclude(self.candidate.output.as_deref(), &receipt, receipt.decision, &receipt.grounds)
    }
}

impl CandidateArgs {
    fn request(&self) -> Result<(publish::SnapshotRequest, Repository)> {
        let workspace = self.workspace.workspace.clone();
        let repository = Repository::open(workspace.as_deref())?;
        let key = self.key.of(&repository, &self.dotnet, &self.commit)?;
        check_prepared(self.prepare_manifest.as_deref(), None, &key.commit)?;
        let source = match self.affected_tests_run_root.clone() {
            Some(run_root) => Source::Run { run_root, workspace },
            None => Source::Roots {
                folders: self.predecessor_root.iter().chain(&self.source_root).cloned().collect(),
                planning: Box::new(self.workspace.options()),
            },
        };
        Ok((publish::SnapshotRequest { source, key, require_complete: self.require_complete_workspace }, repository))
    }
}

impl KeyArgs {
    fn of(&self, repository: &Repository, dotnet: &DotnetArgs, commit: &str) -> Result<SnapshotKey> {
        Ok(SnapshotKey {
            repository: self.repository.clone(),
            etp_version: self.etp_version.clone(),
            scope: self.scope.clone(),
            input_fingerprint: self.input_fingerprint.map_or_else(|| dotnet.graph_fingerprint(repository), Ok)?,
            commit: commit_id(repository, commit)?,
        })
    }
}
