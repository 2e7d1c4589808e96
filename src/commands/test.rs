//! `etp test`: every stage, chained in memory.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::audit;
use crate::{
    formats::{execution::Status, overrides::SettingsOverrides, selection::SelectionManifest, workflow::Phase},
    partition::MOST_PARTITIONS,
    pipeline::{
        self, Context, ContextOptions, Events, Job,
        build::{BuildOptions, Built, roots},
        durations,
        narrow::{Carriers, Narrowing},
        plan::{Plan, PlanOptions},
    },
    report::{self, summary},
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
    pub junit: Option<Utf8PathBuf>,
    pub refine: bool,
    /// Whether to run the whole suite, and report each failure that the plan would have left out.
    pub shadow: bool,
    pub shadow_output: Option<Utf8PathBuf>,
}

pub fn test(options: &TestOptions) -> Result<Status> {
    let context = open(&options.context, &options.running, Events::to_terminal())?;
    let plan = pipeline::plan(&context, &options.planning)?;
    plan.remember();
    let runs_all = options.planning.force_full;
    report::print(if runs_all { summary::of_request(&plan.manifest) } else { summary::render(&plan.manifest) })?;
    let run = TestRun {
        context: &context,
        plan: &plan,
        options: &run::Options { local: true, ..options.running.clone() },
        frameworks: &options.frameworks,
        junit: options.junit.as_deref(),
        refine: options.refine && !runs_all,
        broad: None,
        scratch: None,
    };
    if options.shadow {
        return audit::broad::shadow(run, options.shadow_output.as_deref());
    }
    Ok(run.run()?.status)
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
        let broad = self.broad.map(|broad| keep_frameworks(broad.clone(), self.frameworks)).transpose()?;
        let to_build = broad.as_ref().unwrap_or(&selection);
        let roots = roots(to_build);
        if roots.is_empty() {
            return self.conclude(selection, Vec::new(), None);
        }

        let folder = match self.scratch {
            Some(folder) => RunFolder::private(folder.to_owned()),
            None => RunFolder::claim(&context.workspace)?,
        };
        let options = BuildOptions { max_node_count: self.options.build_max_node_count, ..BuildOptions::default() };
        let mut built = Built::nothing(options, &folder.path.join("build"), &to_build.recompile_projects);
        pipeline::build(context, &plan.graph, &roots, Phase::SelectedBuild, &mut built)?;
        if !built.succeeded() {
            return self.conclude(selection, built.errors(), None);
        }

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
        durations::learn(context, history, to_run, &partitions, &execution);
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
fn keep_frameworks(mut selection: SelectionManifest, frameworks: &[String]) -> Result<SelectionManifest> {
    if frameworks.is_empty() {
        return Ok(selection);
    }
    let targets = selection.test_projects.iter().flat_map(|project| &project.targets);
    let known: BTreeSet<_> = targets.map(|target| target.framework.to_lowercase()).collect();
    if let Some(unknown) = frameworks.iter().find(|name| !known.contains(&name.to_lowercase())) {
        let known = Vec::from_iter(known).join(", ");
        return Err(Error::usage(format!("no test project targets {unknown}; choose from {known}")));
    }
    for project in selection.test_projects.iter_mut().filter(|project| !project.targets.is_empty()) {
        project.targets.retain(|target| frameworks.iter().any(|name| name.eq_ignore_ascii_case(&target.framework)));
        if project.targets.iter().all(|target| target.runner.is_none()) {
            selection.selections.retain(|selected| selected.project_path != project.path);
        }
    }
    Ok(selection)
}
