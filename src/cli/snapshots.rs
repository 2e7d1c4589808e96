use camino::Utf8PathBuf;
use clap::{Args, Subcommand, value_parser};

use super::{
    Exit,
    checkout::{CheckoutArgs, DotnetArgs, digest},
    checkpoints,
    plan::WorkspaceArgs,
};
use crate::{
    commands::protocols::snapshots::{self, CandidateOptions, KeyOptions, PublishOptions, RestoreOptions},
    formats::{baseline::RepositoryName, snapshot::Provider},
    reuse::{
        snapshot::{DEFAULT_SCOPE, publish::Staging, restore::MAX_DISTANCE},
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
            Self::BuildImpactSnapshot(command) => command.run(),
            Self::BuildImpactDelta(command) => command.run(),
        }
    }
}

impl Snapshot {
    fn run(self) -> Result<Exit> {
        let answer = match self {
            Self::Fingerprint(checkout) => snapshots::fingerprint(&checkout.options())?,
            Self::Restore(command) => snapshots::restore(&command.options())?,
            Self::Publication(Publication::Prepare(command)) => {
                let staging = Staging {
                    candidate_root: command.candidate_root,
                    pointer_output: command.pointer_output,
                    existing_object: command.existing_object_root,
                    existing_pointer: command.existing_pointer,
                };
                snapshots::prepare(&command.candidate.options(), &staging)?
            }
            Self::Publication(Publication::Publish(command)) => snapshots::publish(&command.options())?,
        };
        Ok(answer.into())
    }
}

impl RestoreCommand {
    fn options(self) -> RestoreOptions {
        RestoreOptions {
            checkout: self.checkout.options(),
            store: Store::at(self.store_root),
            key: self.key.options(self.expected_commit),
            max_ancestor_distance: self.max_ancestor_distance,
            allow_other_graph: self.allow_partial_graph_reuse,
            green_branch: self.green_branch,
            output_root: self.output_root,
            receipt: self.output,
        }
    }
}

impl PublishCommand {
    fn options(self) -> PublishOptions {
        PublishOptions {
            candidate: self.candidate.options(),
            store: Store::at(self.store_root),
            reuse_existing: self.reuse_existing_snapshot,
            green_branch: self.green_branch,
            provider: self.green_promotion_provider,
        }
    }
}

impl CandidateArgs {
    fn options(self) -> CandidateOptions {
        CandidateOptions {
            checkout: self.dotnet.options(self.workspace.workspace.clone()),
            context: self.workspace.options(),
            run_root: self.affected_tests_run_root,
            carrier_roots: self.predecessor_root.into_iter().chain(self.source_root).collect(),
            prepare_manifest: self.prepare_manifest,
            key: self.key.options(self.commit),
            require_complete: self.require_complete_workspace,
            receipt: self.output,
        }
    }
}

impl KeyArgs {
    fn options(self, commit: String) -> KeyOptions {
        KeyOptions {
            repository: self.repository,
            etp_version: self.etp_version,
            scope: self.scope,
            input_fingerprint: self.input_fingerprint,
            commit,
        }
    }
}
