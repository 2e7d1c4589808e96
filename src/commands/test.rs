//! `etp test`: every stage, chained in memory.

mod failed;
mod list;
mod request;

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use self::request::Request;
use super::audit;
use crate::{
    formats::{execution::Status, overrides::SettingsOverrides, selection::SelectionManifest},
    msbuild::set_property,
    partition::MOST_PARTITIONS,
    pipeline::{
        self, Context, ContextOptions, Events, Job,
        build::{BuildOptions, BuildSteps, Built, build_selection, roots},
        durations,
        narrow::{Carriers, Narrowing},
        plan::{Plan, PlanOptions, settle_after_build},
    },
    report::{self, events::Event, summary, verdict::Verdict},
    run::{self, Execution, RunFolder},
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

    plan.remember();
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
        broad: None,
        scratch: None,
    };
    let finished =
        if options.shadow { audit::broad::shadow(run, options.shadow_output.as_deref())? } else { run.run()? };
    if finished.status == Status::Succeeded {
        require_match(&context, options, &request, finished.execution.as_ref())?;
    }
    tell_verdict(&context.events, &finished);
    Ok(finished.status)
}

/// The plan of the changes, or one that holds what the user asked for in its place.
fn choose(context: &Context, options: &TestOptions) -> Result<(Plan, Request)> {
    let mut request = Request::default();
    if matches!(options.wanted, Wanted::Affected) {
        return Ok((pipeline::plan(context, &options.planning)?, request));
    }
    let mut plan = pipeline::plan(context, &options.planning.clone().of_every_test())?;
    if matches!(options.wanted, Wanted::All) {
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
            request.add_failure(&inventory, &failure);
        }
    }
    plan.manifest.selections = request.selections();
    plan.manifest.test_projects = inventory;
    plan.manifest.build_projects.clear();
    plan.manifest.widenings.clear();
    Ok((plan, request))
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

fn tell_verdict(events: &Events, Finished { status, execution, .. }: &Finished) {
    let mut methods = BTreeSet::new();
    if let Some(Execution { receipt, results }) = execution {
        for fragment in receipt.fragments() {
            let rows = results.get(&fragment.id).into_iter().flatten();
            methods.extend(rows.map(|row| (&fragment.project_path, &row.class, &row.method)));
        }
    }
    events.tell(&Event::Concluded(&Verdict {
        status: *status,
        receipt: execution.as_ref().map(|execution| &execution.receipt),
        methods: methods.len(),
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

/// The stages after the plan.
pub struct TestRun<'a> {
    /// From [`open`].
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub options: &'a run::Options,
    /// If any are named, the tests of other target frameworks do not run.
    pub frameworks: &'a [String],
    pub build_steps: BuildSteps,
    pub junit: Option<&'a Utf8Path>,
    /// Whether the compiled assemblies may narrow the plan.
    pub refine: bool,
    /// What to build and run in place of the plan's selection.
    pub broad: Option<&'a SelectionManifest>,
    /// A new folder for the logs, in place of the checkout's own.
    pub scratch: Option<&'a Utf8Path>,
}

pub struct Finished {
    pub status: Status,
    /// The plan, after narrowing.
    pub selection: SelectionManifest,
    pub build_errors: Vec<String>,
    /// None if the build failed, or if there was nothing to build.
    pub execution: Option<Execution>,
}

impl TestRun<'_> {
    pub fn run(&self) -> Result<Finished> {
        let Self { context, plan, .. } = *self;
        if !plan.diff.head_is_checked_out() {
            return Err(Error::usage(
                "tests run on the checkout, and --head-ref names another commit; check it out first",
            ));
        }
        let mut selection = keep_frameworks(plan.manifest.clone(), self.frameworks)?;
        let mut broad = self.broad.map(|broad| keep_frameworks(broad.clone(), self.frameworks)).transpose()?;
        let to_build = broad.as_mut().unwrap_or(&mut selection);
        if roots(to_build).is_empty() {
            return self.conclude(selection, Vec::new(), None);
        }

        let folder = match self.scratch {
            Some(folder) => RunFolder::private(folder.to_owned()),
            None => RunFolder::claim(&context.workspace)?,
        };
        let options = BuildOptions { max_node_count: self.options.build_max_node_count, ..BuildOptions::default() };
        let mut built = Built::nothing(options, &folder.path.join("build"), &to_build.recompile_projects);
        build_selection(context, plan, to_build, self.frameworks, self.build_steps, &mut built)?;
        if !built.succeeded() {
            return self.conclude(selection, built.errors(), None);
        }
        settle_after_build(context, &plan.graph, &built.assemblies, false, to_build)?;

        let assemblies = Vec::from_iter(built.assemblies.iter().cloned());
        if self.refine {
            let narrowing = Narrowing {
                checkout: plan.checkout(),
                selection: &selection,
                sources: &[&Carriers::Assemblies(&assemblies)],
                allow_gaps: true,
            };
            selection = pipeline::narrow(context, &narrowing)?.manifest;
        }

        let to_run = broad.as_ref().unwrap_or(&selection);
        sys::write_document(&folder.path.join(SELECTION_FILE), to_run)?;
        let history = durations::recall(context);
        let partitions = pipeline::partition(context, to_run, &history, 1)?;
        let job = Job {
            partitions: &partitions,
            run_root: &folder.path,
            module_root: None,
            assemblies,
            options: self.options,
        };
        let execution = pipeline::execute(context, job)?;
        let is_filtered = self.options.may_leave_tests_out();
        // The time of a part of a class, or of instrumented code, must not be taken for that of the class.
        if !is_filtered && !self.options.coverage {
            durations::learn(context, history, to_run, &partitions, &execution);
        }
        if self.scratch.is_none() {
            failed::update(&context.workspace, &partitions, &execution, is_filtered);
        }
        self.conclude(selection, Vec::new(), Some(execution))
    }

    fn conclude(
        &self,
        selection: SelectionManifest,
        build_errors: Vec<String>,
        execution: Option<Execution>,
    ) -> Result<Finished> {
        let status = pipeline::conclude(&build_errors, execution.as_ref(), self.junit)?;
        Ok(Finished { status, selection, build_errors, execution })
    }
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
