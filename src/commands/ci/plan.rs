//! A plan with its partitions, and the receipt that sums both up.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Economics, phases::Phases};
use crate::{
    build::{
        carriers::{Checkout, Root},
        refine,
    },
    commands::test as affected,
    formats::{
        ci::{CiPlan, CostEvidence, EconomicDecision, ImpactMode, PlanOutcome},
        durations::Durations,
        inputs::InputReason,
        partition_settings::PartitionSettings,
        partitions::PartitionManifest,
        refinement::Decision,
        selection::{Selection, SelectionKind, SelectionManifest, Widening},
        workflow::Phase,
    },
    partition::partition,
    pipeline::plan::{self, Plan},
    report::run_events,
    run::{
        durations,
        settings::{Found, Lookup},
    },
    sys::{Digest, Result},
};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub planning: plan::Options,
    pub force_full: bool,
    /// Whether to fill the cache with all that later plans can need.
    pub refresh: bool,
    pub partitioning: Partitioning,
    pub economics: Economics,
}

/// The flags that override the partition settings.
#[derive(Clone, Debug, Default)]
pub struct Partitioning {
    pub count: u32,
    pub settings: Lookup,
    pub slots: Option<u32>,
    pub whole_projects: bool,
    pub shard_long_poles: bool,
    pub history: Option<Utf8PathBuf>,
}

pub struct Planned {
    pub plan: Plan,
    pub partitions: PartitionManifest,
    pub receipt: CiPlan,
}

impl Request {
    pub fn settings(&self, workspace: &Utf8Path) -> Result<Found> {
        let flags = &self.partitioning;
        let mut found = flags.settings.find(workspace, &run_events::log)?;
        let settings = &mut found.settings;
        settings.execution_slot_count = flags.slots.unwrap_or(settings.execution_slot_count);
        settings.whole_project_fragments |= flags.whole_projects;
        settings.expand_project_fragments_to_classes |= flags.shard_long_poles;
        settings.process_startup_milliseconds =
            self.economics.economic_process_startup_ms.or(settings.process_startup_milliseconds);
        Ok(found)
    }

    /// Durations only balance a run, so one that cannot be read stops nothing.
    pub fn history(&self) -> Option<Durations> {
        let read = durations::read_history(self.partitioning.history.as_deref()?);
        read.inspect_err(|error| eprintln!("warning: the duration baseline is not used: {error}")).ok()
    }

    pub fn select(&self, phases: &Phases) -> Result<Plan> {
        let mut options = self.planning.clone();
        // A full run compares nothing, and so must work in a clone that has no base.
        if self.force_full && options.range.base_ref.is_none() {
            options.range.base_ref = options.range.head_ref.clone().or(Some("HEAD".to_owned()));
        }
        phases.time(Phase::PlanResolution, |notes| {
            if self.refresh {
                plan::index(&options)?;
            }
            let mut plan = plan::plan(&options)?;
            if self.force_full {
                plan.manifest = whole_suite(&plan.manifest, InputReason::ForcedFull);
            }
            notes.add("changedFiles", plan.manifest.changed_files.len());
            notes.add("projects", plan.graph.projects.len());
            notes.add("testProjects", plan.manifest.test_projects.len());
            notes.add("selections", plan.manifest.selections.len());
            Ok(plan)
        })
    }

    /// `mode` tells what, besides the sources, the plan has been narrowed by.
    pub fn conclude(
        &self,
        phases: &Phases,
        mut plan: Plan,
        mode: ImpactMode,
        found: &Found,
        history: &Durations,
    ) -> Result<Planned> {
        let (cost, partitions) = phases.time(Phase::Partitioning, |notes| {
            let cost = self.economics.weigh(&plan.manifest, &found.settings, history)?;
            let is_widened = self.force_full || cost.economic_decision == EconomicDecision::RunAll;
            if is_widened && !self.force_full {
                plan.manifest = whole_suite(&plan.manifest, InputReason::EconomicFallback);
            }
            // Only a project whose classes are known can be split.
            if is_widened && found.settings.expand_project_fragments_to_classes {
                plan::list_all_tests(&mut plan)?;
            }
            let partitions = partition(&plan.manifest, &found.settings, history, self.partitioning.count)?;
            notes.add("fragments", partitions.fragments().count());
            Ok((cost, PartitionManifest { partition_settings_source: found.source.clone(), ..partitions }))
        })?;
        let selection = &plan.manifest;
        let receipt = CiPlan {
            schema_version: Default::default(),
            schema_hash: self.fingerprint(selection, &found.settings),
            outcome: self.outcome(selection),
            base_commit: selection.base_commit.clone(),
            head_commit: selection.head_commit.clone(),
            selected_test_count: selection.selections.len(),
            partition_count: partitions.github_matrix.include.len(),
            reason_codes: selection.selections.iter().flat_map(|selected| selected.reasons.iter().copied()).collect(),
            build_roots: affected::roots(selection),
            github_matrix: partitions.github_matrix.clone(),
            cost_evidence: CostEvidence { impact_evidence_mode: mode, ..cost },
            stage_timings: phases.timings(),
        };
        Ok(Planned { plan, partitions, receipt })
    }

    fn outcome(&self, selection: &SelectionManifest) -> PlanOutcome {
        match selection.selections.len() {
            _ if self.force_full => PlanOutcome::ForcedFull,
            _ if self.refresh => PlanOutcome::Refresh,
            0 => PlanOutcome::Empty,
            _ if is_whole_suite(selection) => PlanOutcome::ConservativeFallback,
            _ => PlanOutcome::Selected,
        }
    }

    fn fingerprint(&self, selection: &SelectionManifest, settings: &PartitionSettings) -> Digest {
        let range = (&selection.base_commit, &selection.head_commit, selection.dirty);
        let policy = selection.inputs.input_policy.as_ref().map(|policy| policy.sha256);
        let flags = (self.force_full, self.refresh, self.partitioning.count, &self.economics);
        Digest::of_value(&(range, selection.analysis_depth, &self.planning.properties, policy, flags, settings))
    }
}

/// Narrows a plan by carriers that were built from its head. Those of any other files narrow nothing.
/// `green` is compared with if it was built from the plan's base.
pub fn refine_from(phases: &Phases, plan: &mut Plan, carriers: Root, green: Option<&Root>) -> Result<ImpactMode> {
    let green = green.filter(|root| root.index.commit.as_ref() == Some(&plan.manifest.base_commit));
    phases.time(Phase::PostBuildRefinement, |notes| {
        let checkout = Checkout { workspace: plan.diff.workspace(), graph: &plan.graph, cache: &plan.cache };
        let refinement = refine::from_roots(checkout, &plan.manifest, carriers, green)?;
        notes.add("decision", refinement.receipt.decision);
        plan.manifest = refinement.manifest;
        let is_narrowed = refinement.receipt.decision == Decision::Narrowed;
        Ok(if is_narrowed { ImpactMode::SnapshotRefinement } else { ImpactMode::PlannerOnly })
    })
}

/// The same plan with every test project selected whole.
pub fn whole_suite(selection: &SelectionManifest, reason: InputReason) -> SelectionManifest {
    let listed = selection.test_projects.iter().map(|project| &project.path);
    let projects = BTreeSet::from_iter(listed.chain(selection.selections.iter().map(|it| &it.project_path)).cloned());
    let detail = match reason {
        InputReason::ForcedFull => "every test was asked for",
        _ => "selecting would save too little",
    };
    let test_projects = Vec::from_iter(projects);
    let mut whole = selection.clone();
    whole.selections = test_projects.iter().map(|path| Selection::project(path.clone(), vec![reason.into()])).collect();
    whole.widenings.push(Widening { file: "".into(), reason: reason.into(), detail: detail.into(), test_projects });
    whole
}

pub(super) fn is_whole_suite(selection: &SelectionManifest) -> bool {
    let whole = selection.selections.iter().filter(|selected| selected.kind == SelectionKind::Project);
    whole.count() >= selection.test_projects.len()
}
