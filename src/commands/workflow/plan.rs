//! The first stage: selects and partitions, and makes the run root.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::{
    Run, RunLocation,
    baseline::{self, Baseline},
    duration_store::{DurationStore, age_in_days},
    local::refuse_in_ci,
    properties,
    roots::{self, RootKind},
    run::{self, VERSION},
    store,
    work_tree::{self, Uncommitted},
};
use crate::{
    build::carriers::Root,
    commands::{
        ci::plan::{Planned, SelectOptions},
        test::keep_frameworks,
    },
    formats::{
        Reason,
        build_outputs::CANDIDATES,
        ci::ImpactMode,
        durations::Durations,
        green_states::StoreStart,
        inputs::InputReason,
        partition_settings::TestEnvironment,
        results::SharedResults,
        selection::SelectionManifest,
        workflow::{EffectivePlanInputs, Phase, PlanRecord, RunIdentity, WorkflowState, layout},
    },
    git::Repository,
    model::{CommitId, test_filter::TestFilter},
    pipeline::{
        self, Context, Events, Notes, durations,
        plan::{Plan, suite},
    },
    report::{self, github, summary},
    reuse::{run_root::RunRoot, shared_store::SharedStore},
    sys::{self, ArtifactTable, Digest, Error, Result},
};

#[derive(Clone, Debug, Default)]
pub struct PlanStageOptions {
    pub select: SelectOptions,
    /// A new folder in the work root, if none.
    pub run_root: Option<Utf8PathBuf>,
    pub work_root: Option<Utf8PathBuf>,
    pub local: bool,
    pub baseline: baseline::Options,
    /// The store of green states to start from.
    pub store: Option<SharedStore>,
    /// The user's own name for this kind of job.
    pub scope: Option<String>,
    /// What the test stage will be given. A green run vouches for no other.
    pub test_environment: TestEnvironment,
    pub duration_store: Option<DurationStore>,
    pub duration_max_age_days: u64,
    pub filter: Option<TestFilter>,
    pub frameworks: Vec<String>,
    /// Whether to run the whole suite, and keep the plan only to judge it.
    pub shadow: bool,
    /// Whether a recorded result in the store may stand for a test.
    pub reuse: bool,
    /// Whether to add the results of the tests that run to the store.
    pub record: bool,
    pub github_output: Option<Utf8PathBuf>,
}

/// What the later stages need besides the checkout. It is copied into the run root.
#[derive(Default)]
pub struct Inputs {
    pub history: Option<Durations>,
    pub history_created: Option<Timestamp>,
    pub base_carriers: Option<Root>,
    /// In a shadow run, the selection that the whole suite stands in for.
    pub shadowed: Option<SelectionManifest>,
    pub store_start: Option<StoreStart>,
    pub results: Option<SharedResults>,
    /// In a run that starts from a checkpoint, the plan of the whole pull request.
    pub whole_range: Option<Planned>,
}

pub fn plan(options: &PlanStageOptions) -> Result<RunLocation> {
    if options.local {
        refuse_in_ci()?;
    }
    let events = Events::to_ci_log("affected-tests-plan");
    let started_at_utc = Timestamp::now();
    let run_id = new_id()?;
    let (repository, path, uncommitted) = events.phase(Phase::RefResolution, |_| options.resolve(&run_id))?;
    let mut select = options.select.clone();
    let mut context = Context::open_in(repository.clone(), &select.context, events.clone())?;
    let mut inputs = events.phase(Phase::InputCapture, |notes| options.capture(&mut context, notes))?;
    let mut baseline = Baseline::find(options, &mut context, &mut select.planning, &mut inputs)?;

    inputs.whole_range = baseline.checkpoint_base().and_then(|base| plan_whole_range(&context, &select, base, &inputs));
    let mut plan = match &options.store {
        Some(store) => take_start(store::start(&mut context, store, options)?, &mut baseline, &mut inputs),
        None => pipeline::plan(&context, &select.planning)?,
    };
    require_unchanged(&plan, &uncommitted)?;
    inputs.base_carriers = baseline.bind(&plan.manifest, &plan.graph, &uncommitted)?;
    let mode = baseline.narrow(&options.baseline, &context, &mut plan)?;
    inputs.shadowed = options.choose_tests(&mut plan.manifest)?;
    let planned = select.partition(&context, plan, mode, &inputs.history.clone().unwrap_or_default())?;

    let identity = RunIdentity {
        run_id,
        started_at_utc,
        local_baseline: baseline.imported_zip(),
        build_properties_fingerprint: Digest::of_value(&context.properties),
        ..options.identity(&planned.plan)?
    };
    let effective_plan_inputs = options.effective_inputs(&identity, &planned, &inputs, &uncommitted);
    RootKind::Run.claim(&path)?;
    let _lock = run::lock(&path)?;
    let artifacts = events.phase(Phase::PlanPublication, |_| {
        publish(&context, &path, &planned, &inputs, &baseline, &effective_plan_inputs)
    })?;
    let record = PlanRecord {
        selection_count: planned.receipt.selected_test_count,
        partitions: planned.receipt.github_matrix.include.iter().map(|row| row.partition).collect(),
        build_roots: planned.receipt.build_roots.clone(),
        tests_may_leave_output: planned.plan.tests_may_leave_output(),
        effective_plan_inputs,
        duration_baseline_created_at_utc: inputs.history_created,
        phase_timings: events.timings(),
        elapsed_milliseconds: events.milliseconds(),
        artifacts,
    };
    let mut state = WorkflowState {
        run: identity,
        analysis_cache: select.context.cache.record()?,
        uncommitted,
        plan: record,
        ..WorkflowState::default()
    };
    properties::record(&context.properties, &mut state)?;
    let run = Run { root: RunRoot { path, state }, repository };
    run.save()?;

    baseline.tell(&events, &planned);
    tell_end(&events, &run.root.state, &planned);
    events.note(format!("{}\n\nThe run root is {}", summary::render(&planned.plan.manifest).trim_end(), run.root.path));
    let mut outputs = vec![("run-root", run.root.path.to_string())];
    outputs.extend(github::of_plan(&planned.receipt));
    github::append(options.github_output.as_deref(), &outputs)?;
    Ok(RunLocation { workspace: Some(context.workspace.clone()), run_root: run.root.path })
}

fn take_start(started: store::Started, baseline: &mut Baseline, inputs: &mut Inputs) -> Plan {
    if let Some(snapshot) = started.snapshot {
        baseline.take_snapshot(snapshot);
    }
    inputs.history = inputs.history.take().or(started.durations);
    inputs.store_start = Some(started.record);
    inputs.results = started.results;
    started.plan
}

/// What the merge will plan. A checkpoint and this run pass those tests between them, so a green tree can be sealed for
/// that plan. If it cannot be made, the merge only runs its own tests.
fn plan_whole_range(context: &Context, select: &SelectOptions, base: &CommitId, inputs: &Inputs) -> Option<Planned> {
    let mut planning = select.planning.clone();
    planning.range.base_ref = Some(base.to_string());
    let plan = pipeline::plan(context, &planning).ok()?;
    select.partition(context, plan, ImpactMode::PlannerOnly, &inputs.history.clone().unwrap_or_default()).ok()
}

/// Sorts by time, and is unique.
pub(super) fn new_id() -> Result<String> {
    let random = getrandom::u32().map_err(|error| Error::program("the system's random source", error))?;
    Ok(format!("{}-{random:08x}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ")))
}

impl PlanStageOptions {
    fn resolve(&self, run_id: &str) -> Result<(Repository, Utf8PathBuf, Uncommitted)> {
        let repository = Repository::open(self.select.context.workspace.as_deref())?;
        let head_ref = self.select.planning.range.head_ref.as_deref().unwrap_or("HEAD");
        if repository.commit(head_ref)? != repository.commit("HEAD")? {
            return Err(Error::usage(format!(
                "tests run on the checkout, and {head_ref} is not checked out; check it out"
            )));
        }
        let path = match &self.run_root {
            Some(path) => sys::future_path(path)?,
            None => roots::work_root(self.work_root.as_deref(), repository.workspace())?.join(roots::RUNS).join(run_id),
        };
        // An earlier run's files must not count as changes.
        if path.exists() {
            RootKind::Run.claim(&path)?;
        }
        let uncommitted = work_tree::uncommitted(&repository)?;
        Ok((repository, path, uncommitted))
    }

    fn capture(&self, context: &mut Context, notes: &mut Notes) -> Result<Inputs> {
        let partitioning = &self.select.partitioning;
        context.load_settings(&partitioning.settings, &partitioning.overrides)?;
        context.settings.values.lift_command_limits();
        let (stored, history_created) = self.stored_history(notes).unzip();
        let history = stored.or_else(|| durations::read(context, partitioning.history.as_deref()));
        Ok(Inputs { history, history_created, ..Inputs::default() })
    }

    /// Applies `--framework` and `--shadow` to the plan. Returns the selection that a shadow run is to judge.
    fn choose_tests(&self, selection: &mut SelectionManifest) -> Result<Option<SelectionManifest>> {
        *selection = keep_frameworks(std::mem::take(selection), &self.frameworks)?;
        if !self.shadow {
            return Ok(None);
        }
        let whole = suite::whole(selection, InputReason::ForcedFull);
        Ok(Some(std::mem::replace(selection, whole)))
    }

    fn stored_history(&self, notes: &mut Notes) -> Option<(Durations, Timestamp)> {
        let latest = self.duration_store.as_ref()?.latest();
        let latest = latest.inspect_err(|error| notes.add("durationStore", format!("unavailable: {error}"))).ok()?;
        let is_fresh = age_in_days(latest.1) < self.duration_max_age_days;
        notes.add("durationStore", if is_fresh { "verified" } else { "stale" });
        is_fresh.then_some(latest)
    }

    fn identity(&self, Plan { manifest, diff, .. }: &Plan) -> Result<RunIdentity> {
        Ok(RunIdentity {
            tool_version: VERSION.to_owned(),
            base_ref: manifest.base_ref.clone(),
            base_commit: manifest.base_commit.clone(),
            head_commit: manifest.head_commit.clone(),
            head_tree: diff.repository.tree_id(&diff.head_commit)?.to_string(),
            dirty: manifest.dirty,
            local: self.local,
            analysis_depth: manifest.analysis_depth,
            graph_fingerprint: manifest.graph_fingerprint,
            input_policy_sha256: manifest.inputs.input_policy.as_ref().map(|policy| policy.sha256),
            filter: self.filter.clone(),
            frameworks: self.frameworks.clone(),
            ..RunIdentity::default()
        })
    }

    fn effective_inputs(
        &self,
        run: &RunIdentity,
        Planned { plan, receipt, .. }: &Planned,
        captured: &Inputs,
        uncommitted: &Uncommitted,
    ) -> EffectivePlanInputs {
        let optional = |digest: Option<Digest>| digest.map_or("none".to_owned(), |digest| digest.to_string());
        let scope = plan.workspace.strip_prefix(plan.diff.repository.root()).unwrap_or(".".into());
        let inputs = [
            ("toolVersion", run.tool_version.clone()),
            ("baseCommit", run.base_commit.to_string()),
            ("headCommit", run.head_commit.to_string()),
            ("headTree", run.head_tree.clone()),
            ("scope", format!("./{}", scope.as_str().replace('\\', "/"))),
            ("uncommitted", optional(run.dirty.then(|| Digest::of_value(uncommitted)))),
            ("request", receipt.schema_hash.to_string()),
            ("budgets", Digest::of_value(&self.select.planning.inputs.budgets).to_string()),
            ("graph", run.graph_fingerprint.to_string()),
            ("inputPolicy", optional(run.input_policy_sha256)),
            ("durations", optional(captured.history.as_ref().map(Digest::of_value))),
            ("baseline", optional(captured.base_carriers.as_ref().map(|root| Digest::of_value(&root.index)))),
        ];
        let mut inputs = BTreeMap::from_iter(inputs.map(|(name, value)| (name.to_owned(), value)));
        if run.is_limited() || self.shadow {
            let choices = Digest::of_value(&(&run.filter, &run.frameworks, self.shadow));
            inputs.insert("testChoices".to_owned(), choices.to_string());
        }
        if let Some(results) = &captured.results {
            inputs.insert("recordedResults".to_owned(), format!("{:032x}", sys::quick_hash(results)));
        }
        let cache_state = if plan.cache.is_on() { plan.profile.status.code() } else { "disabled" }.to_owned();
        let is_budget = |reason: &&Reason| {
            matches!(reason, Reason::Input(InputReason::SelectionBudget | InputReason::ProjectBudget))
        };
        let budget_outcome =
            receipt.reason_codes.iter().find(is_budget).map_or("within-budget".into(), Reason::to_string);
        let ids =
            Vec::from_iter(plan.manifest.selections.iter().map(|selected| (&selected.project_path, &selected.id)));
        EffectivePlanInputs {
            inputs_sha256: Digest::of_value(&inputs),
            effective_inputs_sha256: Digest::of_value(&(&inputs, &cache_state, &budget_outcome)),
            selection_sha256: Digest::of_value(&ids),
            inputs,
            cache_state,
            budget_outcome,
        }
    }
}

fn require_unchanged(plan: &Plan, uncommitted: &Uncommitted) -> Result<()> {
    if !plan.diff.head_is_checked_out() {
        return Err(Error::usage("tests would run on uncommitted work that --changes leaves out; commit or stash it"));
    }
    match work_tree::changed_since(&plan.diff.repository, uncommitted, &plan.graph)?.first() {
        Some(file) => Err(Error::usage(format!("{file} changed while etp was planning; plan again"))),
        None => Ok(()),
    }
}

/// Replaces whatever run the root held. The old state is deleted first, so that files of two runs never pass for one.
fn publish(
    context: &Context,
    root: &Utf8Path,
    planned: &Planned,
    inputs: &Inputs,
    baseline: &Baseline,
    identity: &EffectivePlanInputs,
) -> Result<ArtifactTable> {
    use layout::*;
    for name in [RECEIPT, STATE, SUMMARY, DURATIONS, REUSED, TEST, BUILD, OUTPUTS, CANDIDATES, PLAN, INPUTS] {
        roots::remove(&root.join(name))?;
    }
    sys::write_document(&root.join(SETTINGS), &context.settings.values)?;
    if let Some(history) = &inputs.history {
        sys::write_document(&root.join(HISTORY), history)?;
    }
    if let Some(start) = &inputs.store_start {
        sys::write_document(&root.join(STORE_START), start)?;
    }
    if let Some(results) = &inputs.results {
        sys::write_document(&root.join(RECORDED_RESULTS), results)?;
    }
    if let Some(carriers) = &inputs.base_carriers {
        carriers.write_to(&root.join(BASE_CARRIERS))?;
    }
    if let Some(shadowed) = &inputs.shadowed {
        sys::write_document(&root.join(PLANNED_SHADOWED_SELECTION), shadowed)?;
    }
    if let Some(whole) = &inputs.whole_range {
        sys::write_document(&root.join(WHOLE_RANGE_SELECTION), &whole.plan.manifest)?;
        sys::write_document(&root.join(WHOLE_RANGE_PARTITIONS), &whole.partitions)?;
    }
    sys::write_document(&root.join(GRAPH), &planned.plan.graph)?;
    sys::write_document(&root.join(PLANNED_SELECTION), &planned.plan.manifest)?;
    sys::write_document(&root.join(PLANNED_PARTITIONS), &planned.partitions)?;
    sys::write_document(&root.join(CI_PLAN), &planned.receipt)?;
    let summary = report::workflow::plan_summary(&planned.plan.manifest, identity) + &baseline.write(root)?;
    sys::write_atomic(&root.join(PLAN_SUMMARY), summary.as_bytes())?;
    ArtifactTable::scan(root, &[INPUTS, PLAN])
}

fn tell_end(events: &Events, WorkflowState { run, plan, .. }: &WorkflowState, planned: &Planned) {
    let inputs = &plan.effective_plan_inputs;
    events.milestone(
        "plan-end",
        &[
            ("elapsedMilliseconds", &plan.elapsed_milliseconds),
            ("selectedTests", &plan.selection_count),
            ("partitions", &plan.partitions.len()),
            ("impactMode", &planned.receipt.cost_evidence.impact_evidence_mode),
            ("analysisDepth", &run.analysis_depth),
            ("inputsSha256", &inputs.inputs_sha256),
            ("effectiveInputsSha256", &inputs.effective_inputs_sha256),
            ("selectionSha256", &inputs.selection_sha256),
        ],
    );
}
