use camino::Utf8PathBuf;
use clap::Args;

use super::{Exit, baseline::OverlayArgs, ownership::PolicyArgs, plan::WorkspaceArgs, run::SettingsArgs};
use crate::{
    commands::ci::refine::{RefineOptions, Rewrite, refine},
    formats::refinement::Decision,
    sys::Result,
};

#[derive(Args)]
pub struct RefineArgs {
    /// The selection that the build was made for
    #[arg(long, value_name = "FILE")]
    conservative_selection: Utf8PathBuf,
    /// Its partitions, whose count and settings the new ones keep
    #[arg(long, value_name = "FILE", requires = "partition_output")]
    conservative_partition: Option<Utf8PathBuf>,
    /// The carrier root of the build, as `etp build-index` writes it
    #[arg(long, value_name = "FOLDER")]
    build_impact_root: Utf8PathBuf,
    /// An earlier root, for the projects that were not built again; repeat for more, oldest first. One that was built
    /// from the base commit is also compared with, which narrows any change that assemblies show
    #[arg(long, value_name = "FOLDER")]
    build_impact_predecessor_root: Vec<Utf8PathBuf>,
    /// Write the selection that is to run here
    #[arg(long, value_name = "FILE")]
    selection_output: Utf8PathBuf,
    /// Write its partitions here
    #[arg(long, value_name = "FILE", requires = "conservative_partition")]
    partition_output: Option<Utf8PathBuf>,
    /// Write the receipt here
    #[arg(long, value_name = "FILE")]
    receipt_output: Option<Utf8PathBuf>,
    /// Let a --force-full selection go on though some test assemblies give no evidence, in place of exit 2
    #[arg(long)]
    allow_retained_forced_full: bool,
    /// Exit 2 unless the selection starts from the merge base with this [default: its own base]
    #[arg(long, value_name = "REF")]
    base_ref: Option<String>,
    /// The commit that was built, which must be checked out [default: the one checked out]
    #[arg(long, value_name = "REF")]
    head_ref: Option<String>,
    /// Refuse to go on unless this manifest of `etp prepare` is for the same base and head
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Option<Utf8PathBuf>,
    /// Durations to balance the new partitions by
    #[arg(long, value_name = "FILE")]
    history: Option<Utf8PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    #[command(flatten)]
    overlay: OverlayArgs,
}

impl RefineArgs {
    pub fn run(self) -> Result<Exit> {
        let partitions = self.conservative_partition.zip(self.partition_output);
        let decision = refine(&RefineOptions {
            context: self.workspace.options(),
            inputs: self.policy.options(),
            settings: self.settings.lookup(),
            base_ref: self.base_ref,
            head_ref: self.head_ref,
            prepare_manifest: self.prepare_manifest,
            history: self.history,
            selection: Rewrite { from: self.conservative_selection, to: self.selection_output },
            partitions: partitions.map(|(from, to)| Rewrite { from, to }),
            receipt: self.receipt_output,
            carrier_root: self.build_impact_root,
            predecessor_roots: self.build_impact_predecessor_root,
            overlay: self.overlay.options(),
            allow_retained_forced_full: self.allow_retained_forced_full,
        })?;
        Ok(if decision == Decision::Rejected { Exit::Declined } else { Exit::Done })
    }
}
