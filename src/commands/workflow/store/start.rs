//! Plans from what the store knows to be green.

use std::{collections::BTreeSet, thread};

use jiff::Timestamp;

use super::{SPARES_LESS, analysis::Analysis, conditions, states_of_job, tolerate};
use crate::{
    build::carriers::Root,
    commands::{test::candidates, workflow::plan::PlanStageOptions},
    formats::{
        durations::Durations,
        green_states::{GreenState, ResultsStart, StoreStart},
        refinement::Decision,
        results::SharedResults,
        selection::{SelectionManifest, roots},
    },
    model::RepoPath,
    pipeline::{
        self, Context,
        narrow::{GreenCommit, Narrowing},
        plan::{Plan, PlanOptions, Survey, plan_after},
        shared_results::{self, JobKind},
    },
    report,
    reuse::{
        green_states::{JobStates, Known, decode_snapshot},
        results::Records,
        shared_store::{Scope, SharedStore},
    },
    sys::{Digest, Result},
};

/// How far back a green ancestor is looked for.
const MOST_ANCESTORS: usize = 5000;

pub struct Started {
    pub plan: Plan,
    pub record: StoreStart,
    /// The carriers of the plan's base.
    pub snapshot: Option<Root>,
    pub durations: Option<Durations>,
    /// Those that may stand for tests of the plan.
    pub results: Option<SharedResults>,
}

/// Plans from the newest green ancestor, or selects every test if there is none. Then other green states narrow that.
pub fn start(context: &mut Context, store: &SharedStore, stage: &PlanStageOptions) -> Result<Started> {
    let planning = &stage.select.planning;
    let states = tolerate(store, &context.events, SPARES_LESS, states_of_job(store, context.repository()?));
    let mut analysis = states.as_ref().map(|states| Analysis::attach(context, states, stage)).transpose()?.flatten();
    let context = &*context;
    let repository = context.repository()?;
    let survey = thread::scope(|scope| {
        // The conditions need the answer, and asking takes as long as the survey.
        scope.spawn(|| context.dotnet().map(|dotnet| dotnet.remembered_sdk(&context.workspace)));
        Survey::of_head(context)
    })?;
    if let Some(analysis) = &mut analysis {
        analysis.keep_secrets_of(&survey);
    }
    let conditions = conditions::of_run(context, &survey, stage)?;
    let start = Start { context, store, planning };
    let listed = states.as_ref().and_then(|states| start.tolerate(states.list(&Scope::DefaultBranch).read()));
    // The list says which results have been withdrawn.
    let may_reuse = stage.reuse && !planning.force_full && listed.is_some();
    let known = Known { default_branch: listed.unwrap_or_default(), conditions: &conditions, now: Timestamp::now() };

    let mut record = StoreStart { conditions: conditions.clone(), ..StoreStart::default() };
    if !planning.force_full {
        match known.last_green(&repository.ancestors(&repository.commit("HEAD")?, MOST_ANCESTORS)?) {
            Ok(state) => record.relied_on.push(state.clone()),
            Err(miss) => record.miss = Some(miss.to_string()),
        }
    }
    let ancestor = record.relied_on.first().cloned();
    let mut from_ancestor = planning.clone();
    from_ancestor.range.base_ref = Some(ancestor.as_ref().map_or("HEAD", |state| &state.commit).to_owned());
    from_ancestor.lacks_green_base = ancestor.is_none();
    let plan = plan_after(context, survey, &from_ancestor)?;
    // Other states are evaluated later, and may name variables that the head does not.
    if let Some(analysis) = analysis {
        analysis.publish(context, &plan);
    }

    let is_limited = stage.filter.is_some() || !stage.frameworks.is_empty();
    if states.is_some() && !is_limited && (stage.reuse || stage.record) {
        let build_variables = Digest::of_value(&conditions::of_build_variables());
        let kind =
            JobKind { scope: stage.scope.as_deref(), test_environment: &stage.test_environment, build_variables };
        let key = shared_results::key(context, &plan.diff, &kind);
        record.results = Some(ResultsStart { key, records: stage.record, offered: Vec::new() });
    }

    let mut plans = vec![plan.manifest.clone()];
    let mut started = Started { plan, record, snapshot: None, durations: None, results: None };
    if let Some(states) = &states {
        start.take_from(states, &known, ancestor.as_ref(), &mut started, &mut plans);
        if may_reuse {
            start.take_results(states, &known, &plans, &mut started)?;
        }
    }
    // A shadow run only judges the plan. It runs every test, and so relies on no state.
    if stage.shadow {
        started.record.relied_on.clear();
    }
    context.events.note(report::workflow::store_use(&started.record).join("\n"));
    Ok(started)
}

struct Start<'a> {
    context: &'a Context,
    store: &'a SharedStore,
    planning: &'a PlanOptions,
}

impl Start<'_> {
    fn take_from(
        &self,
        states: &JobStates,
        known: &Known,
        ancestor: Option<&GreenState>,
        started: &mut Started,
        plans: &mut Vec<SelectionManifest>,
    ) {
        let Started { plan, record, snapshot, durations, .. } = started;
        let widened_at_first = widened_projects(&plan.manifest);
        if !self.planning.force_full && !roots(&plan.manifest).is_empty() {
            for state in self.tolerate(states.comparable(known, &changed_files(plan))).unwrap_or_default() {
                if roots(&plan.manifest).is_empty() {
                    break;
                }
                if let Some(results) = &mut record.results {
                    results.offered.extend(state.results);
                }
                if self.tolerate(self.narrow(plan, states, &state, plans)) == Some(Decision::Narrowed) {
                    record.relied_on.push(state);
                }
            }
        }
        *durations = self.tolerate(states.durations()).flatten();

        let Some(ancestor) = ancestor.filter(|_| !plan.manifest.selections.is_empty()) else { return };
        let found = states.snapshot(ancestor).and_then(|bytes| bytes.as_deref().map(decode_snapshot).transpose());
        *snapshot = self.tolerate(found).flatten();
        if let Some(root) = snapshot {
            root.index.commit = Some(ancestor.commit.clone());
            // A comparison with the base build must know every cause of a selection, and narrowing has dropped these.
            for project in widened_at_first.difference(&widened_projects(&plan.manifest)) {
                root.index.projects.remove(project);
            }
        }
    }

    /// `plans` are those from the ancestor, and from each state that the head was compared with.
    fn take_results(
        &self,
        states: &JobStates,
        known: &Known,
        plans: &[SelectionManifest],
        started: &mut Started,
    ) -> Result<()> {
        let Started { plan, record, results, .. } = started;
        let has_work = plans.iter().any(|it| !it.changed_files.is_empty() || !it.selections.is_empty());
        let Some(start) = record.results.as_ref().filter(|_| has_work) else { return Ok(()) };
        let found = self.tolerate(states.results(known, start.key, &start.offered));
        let Some(mut found) = found.filter(|found| !found.is_empty()) else { return Ok(()) };

        // No state spares a test that the plan sees no way to. Only its result can.
        let records = Records::in_memory(found.records);
        let missed = BTreeSet::from_iter(plans.iter().flat_map(|since| candidates::missed_by(since, &records)));
        candidates::add_traced(plan, &missed)?;
        found.records = records.take();

        let selected =
            BTreeSet::from_iter(plan.manifest.selections.iter().map(|selected| selected.project_path.clone()));
        found.records.retain(|(project, _), _| selected.contains(project));
        if found.records.is_empty() {
            return Ok(());
        }
        // The build stage reads no source, and may have to take a project apart.
        if plan.manifest.test_projects.iter().any(|it| selected.contains(&it.path) && it.classes.is_empty()) {
            plan.list_all_tests()?;
        }
        *results = Some(found);
        Ok(())
    }

    fn narrow(
        &self,
        plan: &mut Plan,
        states: &JobStates,
        state: &GreenState,
        plans: &mut Vec<SelectionManifest>,
    ) -> Result<Decision> {
        let repository = self.context.repository()?;
        let Some(pack) = &state.pack else { return Ok(Decision::Retained) };
        // The pack holds only what differs from its base, which a shallow clone or a rewritten branch lacks.
        if repository.resolve(&pack.base)?.is_none() {
            return Ok(Decision::Retained);
        }
        repository.unpack(&states.pack(pack)?)?;
        let green = GreenCommit::compare(self.context, self.planning, &state.commit)?;
        let narrowing =
            Narrowing { checkout: plan.checkout(), selection: &plan.manifest, sources: &[&green], allow_gaps: true };
        let refinement = pipeline::narrow(self.context, &narrowing)?;
        plan.manifest = refinement.manifest;
        plans.push(green.since);
        Ok(refinement.receipt.decision)
    }

    fn tolerate<T>(&self, result: Result<T>) -> Option<T> {
        tolerate(self.store, &self.context.events, SPARES_LESS, result)
    }
}

/// From the top of the repository.
fn changed_files(plan: &Plan) -> BTreeSet<RepoPath> {
    let files = plan.manifest.changed_files.iter().map(|change| change.path.under(&plan.workspace));
    files.map(|file| RepoPath::between(plan.diff.repository.root(), &file)).collect()
}

fn widened_projects(selection: &SelectionManifest) -> BTreeSet<RepoPath> {
    selection.widenings.iter().flat_map(|widening| &widening.test_projects).cloned().collect()
}
