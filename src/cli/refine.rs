use std::time::Instant;

use camino::Utf8PathBuf;
use clap::Args;

use super::{
    Exit,
    baseline::OverlayArgs,
    ownership::PolicyArgs,
    plan::{WorkspaceArgs, warn},
    run::SettingsArgs,
};
use crate::{
    build::{
        carriers::{Checkout, Root},
        refine::{self, Refinement},
    },
    formats::{
        durations::Durations,
        partition_settings::SettingsKind,
        partitions::PartitionManifest,
        refinement::{Decision, RefinementReason, Stage},
        selection::{AnalysisDepth, SelectionManifest},
    },
    git::Range,
    partition,
    pipeline::plan::{self, Options, Plan},
    report::{self, run_events},
    reuse::overlay::check_prepared,
    run::durations,
    sys::{self, Error, Result},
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
    /// Let a selection that was forced to hold every test go through, in place of exit 2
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
        let selection: SelectionManifest = sys::read_document(&self.conservative_selection)?;
        let partitions =
            self.conservative_partition.as_deref().map(sys::read_document::<PartitionManifest>).transpose()?;
        let now = self.plan_again(&selection)?;
        check_prepared(self.prepare_manifest.as_deref(), Some(&now.manifest.base_commit), &now.manifest.head_commit)?;
        let mut refinement = match refine::objection(&selection, partitions.as_ref(), &now.manifest) {
            Some(RefinementReason::ForcedFullRejected) if self.allow_retained_forced_full => {
                Refinement::unchanged(&selection, Decision::Retained, RefinementReason::ForcedFullRetained)
            }
            Some(reason) => Refinement::unchanged(&selection, Decision::Rejected, reason),
            None => self.refine(&selection, &now)?,
        };
        let accepted = refinement.receipt.decision != Decision::Rejected;
        if accepted {
            if let Some((file, partitions)) = self.partition_output.as_ref().zip(partitions) {
                sys::write_document(file, &self.partition_again(partitions, &mut refinement, &now)?)?;
            }
            sys::write_document(&self.selection_output, &refinement.manifest)?;
        }
        self.receipt_output.map_or(Ok(()), |file| sys::write_document(&file, &refinement.receipt))?;
        report::print(report::refinement::verdict(&refinement.receipt))?;
        Ok(if accepted { Exit::Done } else { Exit::Declined })
    }

    /// A commit pins the files, so code is read again only if some are not committed.
    fn plan_again(&self, selection: &SelectionManifest) -> Result<Plan> {
        let base_ref = self.base_ref.clone().or(Some(selection.base_commit.to_string()));
        let plan = plan::plan(&Options {
            range: Range { base_ref, head_ref: self.head_ref.clone(), ..Range::default() },
            depth: if selection.dirty { selection.analysis_depth } else { AnalysisDepth::FastProject },
            inputs: self.policy.options(),
            ..self.workspace.options()
        })?;
        warn(&plan.graph, &plan.cache);
        match plan.diff.head_is_checked_out() {
            true => Ok(plan),
            false => Err(Error::usage(
                "a build is refined in its checkout, and --head-ref names another commit; check it out first",
            )),
        }
    }

    fn refine(&self, selection: &SelectionManifest, now: &Plan) -> Result<Refinement> {
        let mut earlier =
            self.build_impact_predecessor_root.iter().map(|folder| Root::open(folder)).collect::<Result<Vec<_>>>()?;
        let layers = self.overlay.options().layers(earlier.first(), selection, &self.workspace.options().properties)?;
        let (green, newest) = layers.map(|layers| (layers.green, layers.newest)).unzip();
        earlier.extend(green);
        let base = earlier.iter().rfind(|root| root.index.commit.as_ref() == Some(&selection.base_commit)).cloned();
        let head = Root::compose(earlier.into_iter().chain(newest).chain([Root::open(&self.build_impact_root)?]));
        let checkout = Checkout { workspace: &now.workspace, graph: &now.graph, cache: &now.cache };
        let mut refinement = refine::from_roots(checkout, selection, head, base.as_ref())?;
        let composed = !self.build_impact_predecessor_root.is_empty();
        refinement.receipt.reason_codes.extend(composed.then_some(RefinementReason::PredecessorComposed));
        Ok(refinement)
    }

    fn partition_again(
        &self,
        before: PartitionManifest,
        refinement: &mut Refinement,
        now: &Plan,
    ) -> Result<PartitionManifest> {
        if refinement.receipt.decision != Decision::Narrowed {
            return Ok(before);
        }
        let (start, source, mut lookup) =
            (Instant::now(), before.partition_settings_source.as_ref(), self.settings.lookup());
        lookup.disabled |= source.is_some_and(|source| source.kind == SettingsKind::Disabled);
        let recorded =
            source.filter(|source| source.kind == SettingsKind::Explicit).and_then(|source| source.path.as_ref());
        lookup.explicit = lookup.explicit.or(recorded.map(|path| path.under(&now.workspace)));
        let found = lookup.find(&now.workspace, &run_events::log)?;
        if found.source.as_ref().and_then(|source| source.sha256) != source.and_then(|source| source.sha256) {
            return Err(Error::usage(
                "the partitions were made with other settings; name that file with --partition-settings",
            ));
        }
        let history = self.history.as_deref().map_or(Ok(Durations::default()), durations::read_history)?;
        let mut after =
            partition::partition(&refinement.manifest, &found.settings, &history, before.partitions.len() as u32)?;
        for fragment in after.fragments_mut() {
            fragment.test_module =
                before.fragments().find(|old| old.shares_module(fragment)).and_then(|old| old.test_module.clone());
        }
        after.partition_settings_source = found.source;
        refinement.receipt.stage_timings.insert(Stage::Partitioning, start.elapsed().as_millis() as u64);
        Ok(after)
    }
}
