use camino::Utf8PathBuf;
use clap::Args;

use super::{Exit, outputs::CapacityArg};
use crate::{
    cli::workflow::RunLocationArgs,
    commands::{
        protocols::publication,
        workflow::publish::{CheckpointOptions, Options, SnapshotOptions},
    },
    formats::{baseline::RepositoryName, publication::Item, snapshot::Provider},
    reuse::snapshot::DEFAULT_SCOPE,
    sys::{Digest, Result},
};

#[derive(Args)]
pub struct PublishCommand {
    #[command(flatten)]
    location: RunLocationArgs,
    /// Publish only these; separate them with commas, or repeat the flag [default: all]
    #[arg(long, value_name = "ITEM", value_delimiter = ',', num_args = 1..)]
    items: Vec<Item>,
    /// The repository's name in the stores of checkpoints and snapshots
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<RepositoryName>,
    /// The artifact root of `green-tree workflow finalize`
    #[arg(long, value_name = "FOLDER")]
    green_tree_root: Option<Utf8PathBuf>,
    /// The store of sealed records
    #[arg(long, value_name = "FOLDER")]
    green_tree_trusted_store_root: Option<Utf8PathBuf>,
    #[command(flatten)]
    build_outputs: CapacityArg,
    /// Write the run's evidence to this ZIP file
    #[arg(long, value_name = "FILE")]
    evidence_archive: Option<Utf8PathBuf>,
    /// Add this receipt of a checkpoint's resolution to the archive
    #[arg(long, value_name = "FILE")]
    checkpoint_resolution: Option<Utf8PathBuf>,
    #[command(flatten)]
    checkpoint: CheckpointArgs,
    #[command(flatten)]
    snapshot: SnapshotArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Checkpoint")]
struct CheckpointArgs {
    /// The pull request
    #[arg(long, value_name = "NUMBER")]
    pull_request_number: Option<u64>,
    /// Its merge base, or the tip of its target branch
    #[arg(long, value_name = "COMMIT")]
    fallback_target_sha: Option<String>,
    /// The checkout's, from `etp ci graph-fingerprint`
    #[arg(long, value_name = "HASH")]
    graph_fingerprint: Option<Digest>,
    /// The commit of the snapshot that the run started from [default: the run's own, else the tested head]
    #[arg(long, value_name = "COMMIT")]
    base_snapshot_sha: Option<String>,
    /// Where the checkpoint waits for the host's transport [default: publication/checkpoint in the run root]
    #[arg(long, value_name = "FOLDER")]
    checkpoint_staging_root: Option<Utf8PathBuf>,
    /// The store that holds the pull request's current checkpoint. It is only read
    #[arg(long, value_name = "FOLDER")]
    build_impact_store_root: Option<Utf8PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Snapshot")]
struct SnapshotArgs {
    /// The store of snapshots
    #[arg(long, value_name = "FOLDER")]
    snapshot_store_root: Option<Utf8PathBuf>,
    /// The checkout's graph fingerprint
    #[arg(long, value_name = "HASH")]
    snapshot_input_fingerprint: Option<Digest>,
    /// The version to file the snapshot under
    #[arg(long, value_name = "VERSION")]
    etp_version: Option<String>,
    /// The scope to file it under
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SCOPE)]
    snapshot_scope: String,
    /// Make it the latest snapshot. Needs --snapshot-green-branch
    #[arg(long)]
    snapshot_update_pointer: bool,
    /// Make it the snapshot of this protected branch, once CI's variables and origin prove that this run is a push to it
    #[arg(long, value_name = "BRANCH")]
    snapshot_green_branch: Option<String>,
    /// The CI system whose variables prove that
    #[arg(long, value_enum, value_name = "SYSTEM", default_value = "github-actions")]
    snapshot_green_provider: Provider,
}

impl PublishCommand {
    pub fn run(self) -> Result<Exit> {
        let location = self.location.location();
        let Self { checkpoint, snapshot, .. } = self;
        let options = Options {
            run_root: location.run_root,
            workspace: location.workspace,
            items: self.items,
            repository: self.repository,
            green_tree_root: self.green_tree_root,
            trusted_store_root: self.green_tree_trusted_store_root,
            checkpoint: CheckpointOptions {
                pull_request_number: checkpoint.pull_request_number,
                fallback_target: checkpoint.fallback_target_sha,
                graph_fingerprint: checkpoint.graph_fingerprint,
                base_snapshot: checkpoint.base_snapshot_sha,
                staging_root: checkpoint.checkpoint_staging_root,
                store_root: checkpoint.build_impact_store_root,
            },
            snapshot: SnapshotOptions {
                store_root: snapshot.snapshot_store_root,
                input_fingerprint: snapshot.snapshot_input_fingerprint,
                etp_version: snapshot.etp_version,
                scope: snapshot.snapshot_scope,
                update_pointer: snapshot.snapshot_update_pointer,
                green_branch: snapshot.snapshot_green_branch.map(|branch| (branch, snapshot.snapshot_green_provider)),
            },
            build_output_capacity: self.build_outputs.max_bytes,
            evidence_archive: self.evidence_archive,
            checkpoint_resolution: self.checkpoint_resolution,
        };
        Ok(publication::publish(&options)?.into())
    }
}
