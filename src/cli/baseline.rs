//! The flags by which a plan is given the green build to start from.

use camino::Utf8PathBuf;
use clap::{ArgGroup, Args, ValueEnum, value_parser};

use crate::{
    commands::workflow::baseline::{Lookup, Options},
    formats::baseline::RepositoryName,
    reuse::{
        overlay::OverlayOptions,
        snapshot::{DEFAULT_SCOPE, restore::MAX_DISTANCE},
        store::Store,
    },
};

const HEADING: &str = "Snapshots and checkpoints";

#[derive(Args)]
pub struct OverlayArgs {
    /// An overlay of `etp build-impact-delta`, to lay over the snapshot that it was made for
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    build_impact_overlay: Option<Utf8PathBuf>,
    /// Refuse the overlay unless it was made for this manifest of `etp prepare`
    #[arg(long, value_name = "FILE", requires = "build_impact_overlay", help_heading = HEADING)]
    build_impact_prepare_manifest: Option<Utf8PathBuf>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("any_store").args(["store", "store_root"]))]
pub struct BaselineArgs {
    /// A folder, or an s3://, az:// or gs:// address, that all jobs share. Start from its green runs, and add this one
    #[arg(long, value_name = "STORE", conflicts_with_all = [
        "base_ref", "local", "build_impact_root", "build_impact_restore_receipt", "build_impact_overlay",
        "build_impact_parent_checkpoint",
    ])]
    pub store: Option<String>,
    /// Start from the best that this store has: the pull request's last green push, else a snapshot of the base
    #[arg(long, value_name = "FOLDER", requires = "repository", help_heading = HEADING, conflicts_with_all = [
        "build_impact_root", "build_impact_restore_receipt", "build_impact_overlay", "build_impact_parent_checkpoint",
    ])]
    store_root: Option<Utf8PathBuf>,
    /// This repository's name in that store
    #[arg(long, value_name = "OWNER/NAME", requires = "store_root", help_heading = HEADING)]
    repository: Option<RepositoryName>,
    /// The pull request whose checkpoint counts
    #[arg(long, value_name = "N", requires = "store_root", help_heading = HEADING)]
    pull_request_number: Option<u64>,
    /// A name for this kind of job. Jobs with different names spare none of one another's tests [default: repository]
    #[arg(long, value_name = "NAME", requires = "any_store", help_heading = HEADING)]
    pub scope: Option<String>,
    /// How many first parents of the base to look at for a snapshot [default: 0, or 256 if the base is the head]
    #[arg(long, value_name = "N", requires = "store_root", help_heading = HEADING,
        value_parser = value_parser!(u32).range(..=i64::from(MAX_DISTANCE)))]
    max_ancestor_distance: Option<u32>,
    /// The carrier root of a green build of the base commit, for the build stage to compare with
    #[arg(long, value_name = "FOLDER", help_heading = HEADING)]
    build_impact_root: Option<Utf8PathBuf>,
    /// The receipt of `etp build-impact-snapshot restore`, which the root and the base must match
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    build_impact_restore_receipt: Option<Utf8PathBuf>,
    #[command(flatten)]
    overlay: OverlayArgs,
    /// The checkpoint whose head is the base, with its receipts beside it
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    build_impact_parent_checkpoint: Option<Utf8PathBuf>,
    /// Narrow before the tests are built: by carriers that describe the head, and as enablePreBuildRefinement does
    #[arg(long, value_enum, value_name = "SWITCH", default_value = "off", help_heading = HEADING)]
    precompile_narrowing: Switch,
    /// A baseline of `etp local import-baseline`, by its folder or its receipt
    #[arg(long, value_name = "PATH", requires = "local", conflicts_with = "store_root", help_heading = HEADING)]
    local_baseline: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Switch {
    On,
    Off,
}

impl OverlayArgs {
    pub fn options(&self) -> OverlayOptions {
        OverlayOptions {
            overlay: self.build_impact_overlay.clone(),
            prepare_manifest: self.build_impact_prepare_manifest.clone(),
        }
    }
}

impl BaselineArgs {
    pub fn options(&self) -> Options {
        let lookup = self.store_root.as_ref().zip(self.repository.clone()).map(|(root, repository)| Lookup {
            store: Store::at(root),
            repository,
            pull_request: self.pull_request_number,
            scope: self.scope.as_deref().unwrap_or(DEFAULT_SCOPE).to_owned(),
            max_distance: self.max_ancestor_distance,
        });
        Options {
            root: self.build_impact_root.clone(),
            restore_receipt: self.build_impact_restore_receipt.clone(),
            overlay: self.overlay.build_impact_overlay.clone(),
            prepare_manifest: self.overlay.build_impact_prepare_manifest.clone(),
            parent_checkpoint: self.build_impact_parent_checkpoint.clone(),
            imported: self.local_baseline.clone(),
            lookup,
            narrow_before_build: self.precompile_narrowing == Switch::On,
        }
    }
}
