//! `etp ci plan`: a plan with its partitions, and the receipt that sums both up.

use camino::Utf8PathBuf;

use super::{Economics, inventory};
use crate::{
    build::carriers::Root,
    commands::output,
    formats::{
        ci::{CiPlan, CostEvidence, EconomicDecision, ImpactMode, PlanOutcome},
        durations::Durations,
        inputs::InputReason,
        partitions::PartitionManifest,
        refinement::Decision,
        selection::SelectionManifest,
        workflow::Phase,
    },
    pipeline::{
        self, Context, ContextOptions, Events,
        build::roots,
        durations,
        narrow::{Carriers, Narrowing},
        partition::PartitionOptions,
        plan::{Plan, PlanOptions, suite},
    },
    report::{self, github, summary},
    reuse::overlay::OverlayOptions,
    sys::{self, Digest, Result},
};

/// What the flags say, for every CI command that selects tests.
#[derive(Clone, Debug, Default)]
pub struct SelectOptions {
    pub context: ContextOptions,
    pub planning: PlanOptions,
    pub partitioning: PartitionOptions,
    pub economics: Economics,
}

/// The files that `etp ci plan` reads and writes.
pub struct PlanFiles {
    pub test_inventory: Option<Utf8PathBuf>,
    pub carrier_root: Option<Utf8PathBuf>,
    pub overlay: OverlayOptions,
    /// If none, the receipt is printed in place of the summary.
    pub receipt: Option<Utf8PathBuf>,
    pub selection: Option<Utf8PathBuf>,
    pub partitions: Option<Utf8PathBuf>,
    pub summary: Option<Utf8PathBuf>,
    pub github_output: Option<Utf8PathBuf>,
}

pub struct Planned {
    pub plan: Plan,
    pub partitions: PartitionManifest,
    pub receipt: CiPlan,
}

pub fn plan(options: &SelectOptions, files: &PlanFiles) -> Result<()> {
    let context = options.open(Events::to_ci_log("ci-plan"))?;
    let mut plan = pipeline::plan(&context, &options.planning)?;
    if let Some(file) = &files.test_inventory {
        inventory::check(file, &plan.manifest)?;
    }

    let root = files.carrier_root.as_deref().map(Root::open).transpose()?;
    let mut mode = ImpactMode::PlannerOnly;
    if let Some(layers) = files.overlay.layers(root.as_ref(), &plan.manifest, &context.properties)? {
        narrow_before_build(&context, &mut plan, &layers.newest, Some(&layers.green))?;
        mode = ImpactMode::SnapshotOverlay;
    } else if let Some(root) = &root {
        mode = narrow_before_build(&context, &mut plan, root, None)?;
    }

    let history = durations::read(&context, options.partitioning.history.as_deref()).unwrap_or_default();
    files.write(&options.partition(&context, plan, mode, &history)?)
}

/// Narrows a plan by carriers that were built from its head. Those of any other files narrow nothing.
/// `green` is compared with if it was built from the plan's base.
pub fn narrow_before_build(
    context: &Context,
    plan: &mut Plan,
    head: &Root,
    green: Option<&Root>,
) -> Result<ImpactMode> {
    let base = green.filter(|root| root.index.commit.as_ref() == Some(&plan.manifest.base_commit));
    let narrowing = Narrowing {
        checkout: plan.checkout(),
        selection: &plan.manifest,
        sources: &[&Carriers::Stored { head, base }],
        // The build that would fill them is still to come.
        allow_gaps: true,
    };
    let refinement = pipeline::narrow(context, &narrowing)?;
    plan.manifest = refinement.manifest;
    let is_narrowed = refinement.receipt.decision == Decision::Narrowed;
    Ok(if is_narrowed { ImpactMode::SnapshotRefinement } else { ImpactMode::PlannerOnly })
}

impl SelectOptions {
    pub fn open(&self, events: Events) -> Result<Context> {
        let mut context = Context::open(&self.context, events)?;
        context.load_settings(&self.partitioning.settings, &self.partitioning.overrides)?;
        Ok(context)
    }

    /// Widens the plan if it saves too little, partitions it, and keeps it as the checkout's last plan.
    /// `mode` tells what, besides the sources, the plan has been narrowed by.
    pub fn partition(
        &self,
        context: &Context,
        mut plan: Plan,
        mode: ImpactMode,
        history: &Durations,
    ) -> Result<Planned> {
        let settings = &context.settings.values;
        if self.partitioning.overrides.expand_project_fragments_to_classes
            && settings.process_isolated_safe_projects.is_empty()
        {
            context.events.warn(
                "--shard-long-poles splits no project; list those that may be split as processIsolatedSafeProjects in \
                 the partition settings",
            );
        }
        let (cost, partitions) = context.events.phase(Phase::Partitioning, |notes| {
            let cost = self.economics.weigh(&plan.manifest, settings, history)?;
            let saves_too_little = !self.planning.force_full && cost.economic_decision == EconomicDecision::RunAll;
            if saves_too_little {
                plan.manifest = suite::whole(&plan.manifest, InputReason::EconomicFallback);
            }
            // Only a project whose classes are known can be split.
            if suite::is_whole(&plan.manifest) && settings.expand_project_fragments_to_classes {
                plan.list_all_tests()?;
            }
            let partitions = pipeline::partition(context, &plan.manifest, history, self.partitioning.count)?;
            notes.add("fragments", partitions.fragments().count());
            Ok((cost, partitions))
        })?;
        plan.remember();

        let selection = &plan.manifest;
        let receipt = CiPlan {
            schema_version: Default::default(),
            schema_hash: self.fingerprint(context, selection),
            outcome: self.outcome(selection),
            base_commit: selection.base_commit.clone(),
            head_commit: selection.head_commit.clone(),
            selected_test_count: selection.selections.len(),
            partition_count: partitions.github_matrix.include.len(),
            reason_codes: selection.selections.iter().flat_map(|selected| selected.reasons.iter().copied()).collect(),
            build_roots: roots(selection),
            github_matrix: partitions.github_matrix.clone(),
            cost_evidence: CostEvidence { impact_evidence_mode: mode, ..cost },
            stage_timings: context.events.timings(),
        };
        Ok(Planned { plan, partitions, receipt })
    }

    fn outcome(&self, selection: &SelectionManifest) -> PlanOutcome {
        if self.planning.force_full {
            PlanOutcome::ForcedFull
        } else if self.planning.refresh {
            PlanOutcome::Refresh
        } else if selection.selections.is_empty() {
            PlanOutcome::Empty
        } else if suite::is_whole(selection) {
            PlanOutcome::ConservativeFallback
        } else {
            PlanOutcome::Selected
        }
    }

    /// Of all that was asked for and can change the outcome.
    fn fingerprint(&self, context: &Context, selection: &SelectionManifest) -> Digest {
        let range = (&selection.base_commit, &selection.head_commit, selection.dirty);
        let policy = selection.inputs.input_policy.as_ref().map(|policy| policy.sha256);
        let flags = (self.planning.force_full, self.planning.refresh, self.partitioning.count, &self.economics);
        let settings = &context.settings.values;
        Digest::of_value(&(range, selection.analysis_depth, &context.properties, policy, flags, settings))
    }
}

impl PlanFiles {
    fn write(&self, Planned { plan, partitions, receipt }: &Planned) -> Result<()> {
        let text = format!("{}\n{}\n", summary::render(&plan.manifest), partitions.summary);
        output::write(self.selection.as_deref(), &plan.manifest)?;
        output::write(self.partitions.as_deref(), partitions)?;
        if let Some(file) = &self.summary {
            sys::write_atomic(file, text.as_bytes())?;
        }
        output::deliver(self.receipt.as_deref(), receipt)?;
        github::append(self.github_output.as_deref(), &github::of_plan(receipt))?;
        if self.receipt.is_some() {
            report::print(&text)?;
        }
        Ok(())
    }
}
