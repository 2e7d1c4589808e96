//! `etp test`: every stage, chained in memory.

pub(super) mod candidates;
mod failed;
mod from_store;
mod list;
mod request;
mod stages;

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use self::request::Request;
pub use self::stages::{Finished, TestRun};
use super::audit;
use crate::{
    formats::{execution::Status, inputs::InputReason, overrides::SettingsOverrides, selection::SelectionManifest},
    msbuild::{Solution, set_property},
    partition::MOST_PARTITIONS,
    pipeline::{
        self, Context, ContextOptions, Events,
        build::BuildSteps,
        plan::{Plan, PlanOptions},
    },
    report::{self, events::Event, summary, verdict::Verdict},
    reuse::shared_store::SharedStore,
    run::{self, Execution},
    sys::{self, Error, Result},
};

/// The selection that ran, in the folder of the logs.
pub const SELECTION_FILE: &str = "selection.mpack";

pub struct TestOptions {
    pub context: ContextOptions,
    pub planning: PlanOptions,
    pub running: run::Options,
    pub frameworks: Vec<String>,
    /// It overrules the one of the partition settings.
    pub configuration: Option<String>,
    pub build_steps: BuildSteps,
    pub junit: Option<Utf8PathBuf>,
    pub refine: bool,
    /// Whether a recorded result may stand for a test of the plan.
    pub reuse: bool,
    /// Where the default branch keeps results that may too.
    pub store: Option<SharedStore>,
    /// Whether to keep the results of the tests that run.
    pub record: bool,
    /// Whether to run the whole suite, and report each failure that the plan would have left out.
    pub shadow: bool,
    pub shadow_output: Option<Utf8PathBuf>,
    pub wanted: Wanted,
    /// Whether to print the names of the tests, in place of building and running them.
    pub list: bool,
}

/// Which tests to run. A filter narrows any of these.
pub enum Wanted {
    /// Those that the changes can break.
    Affected,
    All,
    Failed,
    Named(Vec<String>),
}

pub fn test(options: &TestOptions, events: Events) -> Result<Status> {
    let mut context_options = options.context.clone();
    if let Some(configuration) = &options.configuration {
        set_property(&mut context_options.properties, "Configuration", configuration);
    }
    let mut context = open(&context_options, &options.running, events)?;
    context.settings.values.configuration.take_if(|_| options.configuration.is_some());
    let (mut plan, request) = choose(&context, options)?;
    let filter = request.narrow(options.running.filter.clone());
    if options.list {
        plan.list_all_tests()?;
        list::list(&keep_frameworks(plan.manifest, &options.frameworks)?, filter.as_ref(), &context.events)?;
        return Ok(Status::Succeeded);
    }

    // A list of names or of failures says nothing of the changes, so `etp explain` keeps the plan that does.
    if matches!(options.wanted, Wanted::Affected | Wanted::All) {
        plan.remember();
    }
    let is_planned = matches!(options.wanted, Wanted::Affected);
    report::print(match options.wanted {
        Wanted::Affected => summary::render(&plan.manifest),
        Wanted::Failed if plan.manifest.selections.is_empty() => "No test failed last time in this checkout.\n".into(),
        _ => summary::of_request(&plan.manifest),
    })?;
    let run = TestRun {
        context: &context,
        plan: &plan,
        options: &run::Options { local: true, filter, ..options.running.clone() },
        frameworks: &options.frameworks,
        build_steps: options.build_steps,
        junit: options.junit.as_deref(),
        refine: options.refine && is_planned,
        reuse: options.reuse && is_planned,
        store: options.store.as_ref(),
        record: options.record,
        broad: None,
        scratch: None,
    };
    let finished =
        if options.shadow { audit::broad::shadow(run, options.shadow_output.as_deref())? } else { run.run()? };
    if finished.status == Status::Succeeded && finished.reuse.reused.is_empty() {
        require_match(&context, options, &request, finished.execution.as_ref())?;
    }
    tell_verdict(&context.events, &finished);
    Ok(finished.status)
}

/// The plan of the changes, or one that holds what the user asked for in its place.
fn choose(context: &Context, options: &TestOptions) -> Result<(Plan, Request)> {
    let mut request = Request::default();
    if matches!(options.wanted, Wanted::Affected) {
        let mut plan = pipeline::plan(context, &options.planning)?;
        // A what-if is about the plan alone.
        if options.reuse && !plan.manifest.inputs.changes_assumed {
            candidates::add(context, &mut plan, &failed::recall(&context.workspace))?;
        }
        return Ok((plan, request));
    }
    let mut plan = pipeline::plan(context, &options.planning.clone().of_every_test())?;
    if matches!(options.wanted, Wanted::All) {
        keep_solution(context, &options.context, &mut plan.manifest);
        return Ok((plan, request));
    }

    let inventory = plan.all_tests()?;
    if let Wanted::Named(names) = &options.wanted {
        for name in names {
            request.add_name(&inventory, name)?;
        }
        for project in request.unsearched(&inventory) {
            context.events.warn(format!("only --filter finds the tests of {project} that its source does not show"));
        }
    } else {
        for failure in failed::recall(&context.workspace) {
            request.add(&inventory, &failure.project, failure.class.as_ref(), failure.method.as_ref());
        }
    }
    plan.manifest.selections = request.selections(InputReason::ForcedFull);
    plan.manifest.test_projects = inventory;
    plan.manifest.build_projects.clear();
    plan.manifest.widenings.clear();
    Ok((plan, request))
}

/// Where `dotnet test` would run the solution's tests and no others, takes the others out.
fn keep_solution(context: &Context, options: &ContextOptions, manifest: &mut SelectionManifest) {
    let Some(solution) = Solution::find(&context.workspace, &context.properties) else { return };
    let file = solution.path.under(&context.workspace);
    let is_here = sys::real_path(".".into()).is_ok_and(|here| file.parent() == Some(&here));
    let has_tests = manifest.selections.iter().any(|selected| solution.builds(&selected.project_path));
    if !(options.paths.is_empty() && (is_here || options.solution.is_some()) && has_tests) {
        return;
    }
    for outside in manifest.selections.extract_if(.., |selected| !solution.builds(&selected.project_path)) {
        let project = outside.project_path;
        context
            .events
            .warn(format!("--all leaves out {project}, which {} does not list; name it to run it", solution.path));
    }
}

/// A name or a filter that is mistyped must not pass for a green run.
fn require_match(
    context: &Context,
    options: &TestOptions,
    request: &Request,
    execution: Option<&Execution>,
) -> Result<()> {
    let rows = Vec::from_iter(execution.into_iter().flat_map(Execution::rows));
    request.require_found(&rows)?;
    if !rows.is_empty() {
        return Ok(());
    }
    const ADVICE: &str = "`etp test --all --list` shows the tests";
    let filter = match &options.running.filter {
        Some(filter) => filter.to_string(),
        None if options.running.may_leave_tests_out() => "the filter after --".to_owned(),
        None if matches!(options.wanted, Wanted::Named(_)) => {
            return Err(Error::usage(format!("none of the named tests can run here; {ADVICE}")));
        }
        None => return Ok(()),
    };
    // A change may rightly reach no test of a category, and that must not fail its CI run.
    if matches!(options.wanted, Wanted::Affected | Wanted::Failed) && !options.shadow {
        context.events.warn(format!("no selected test matches {filter}; with --all it is tried on every test"));
        return Ok(());
    }
    Err(Error::usage(format!("no test matches {filter}; {ADVICE}")))
}

fn tell_verdict(events: &Events, Finished { status, execution, reuse, .. }: &Finished) {
    let rows = execution.iter().flat_map(Execution::rows_with_projects);
    let methods = BTreeSet::from_iter(rows.map(|(project, row)| (project, &row.class, &row.method)));
    events.tell(&Event::Concluded(&Verdict {
        status: *status,
        receipt: execution.as_ref().map(|execution| &execution.receipt),
        methods: methods.len(),
        reused: &reuse.reused,
        timings: &events.timings(),
        milliseconds: events.milliseconds(),
    }));
}

/// A context whose settings suit a run on one machine.
pub fn open(options: &ContextOptions, running: &run::Options, events: Events) -> Result<Context> {
    let mut context = Context::open(options, events)?;
    let slots = running.max_parallelism().min(MOST_PARTITIONS as usize) as u32;
    let overrides = SettingsOverrides { execution_slot_count: Some(slots), ..SettingsOverrides::default() };
    context.load_settings(&running.settings, &overrides)?;
    let settings = &mut context.settings.values;
    settings.lift_command_limits();
    // What one run has learned must not change which tests the next one runs.
    settings.economic_coalescing = false;
    settings.prioritize_recent_failures = true;
    Ok(context)
}

/// The selection without the targets of other frameworks. If no framework is named, all stay.
pub fn keep_frameworks(mut selection: SelectionManifest, frameworks: &[String]) -> Result<SelectionManifest> {
    if frameworks.is_empty() {
        return Ok(selection);
    }
    let targets = selection.test_projects.iter().flat_map(|project| &project.targets);
    let known: BTreeSet<_> = targets.map(|target| target.framework.to_lowercase()).collect();
    if let Some(unknown) = frameworks.iter().find(|name| !known.contains(&name.to_lowercase())) {
        let known = Vec::from_iter(known).join(", ");
        return Err(Error::usage(format!("no test project targets {unknown}; choose from {known}")));
    }
    let mut dropped = BTreeSet::new();
    for project in selection.test_projects.iter_mut().filter(|project| !project.targets.is_empty()) {
        project.targets.retain(|target| frameworks.iter().any(|name| name.eq_ignore_ascii_case(&target.framework)));
        if project.targets.iter().all(|target| target.runner.is_none()) {
            dropped.insert(project.path.clone());
        }
    }
    selection.selections.retain(|selected| !dropped.contains(&selected.project_path));
    selection.test_projects.retain(|project| !dropped.contains(&project.path));
    Ok(selection)
}
