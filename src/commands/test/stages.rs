//! The stages of `etp test` after the plan.

use std::{collections::BTreeSet, time::SystemTime};

use camino::Utf8Path;

use super::{SELECTION_FILE, failed, keep_frameworks};
use crate::{
    build::Assembly,
    formats::{
        execution::Status,
        reuse::Reuse,
        scope::{Held, Scope},
        selection::SelectionManifest,
    },
    model::TestId,
    pipeline::{
        self, Context, Job,
        build::{BuildOptions, BuildSteps, Built, build_selection, roots},
        durations,
        narrow::{Carriers, EvidenceSource, Narrowing, RecordedResults},
        plan::{Plan, settle_after_build},
        results::{self, Outputs, Results},
    },
    reuse::shared_store::SharedStore,
    run::{self, Execution, RunFolder, Standby, recorder::Recorder},
    sys::{self, Error, Result},
};

pub struct TestRun<'a> {
    /// From [`super::open`].
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub options: &'a run::Options,
    /// If any are named, the tests of other target frameworks do not run.
    pub frameworks: &'a [String],
    pub build_steps: BuildSteps,
    pub junit: Option<&'a Utf8Path>,
    /// Whether the compiled assemblies may narrow the plan.
    pub refine: bool,
    /// Whether recorded results may.
    pub reuse: bool,
    /// Where the default branch keeps results that may too.
    pub store: Option<&'a SharedStore>,
    /// Whether to keep the results of the tests that run.
    pub record: bool,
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
    /// None if the build failed, or if no test had to run.
    pub execution: Option<Execution>,
    pub reuse: Reuse,
}

impl TestRun<'_> {
    pub fn run(&self) -> Result<Finished> {
        let Self { context, plan, options, .. } = *self;
        if !plan.diff.head_is_checked_out() {
            return Err(Error::usage(
                "tests run on the checkout, and --head-ref names another commit; check it out first",
            ));
        }
        let mut selection = keep_frameworks(plan.manifest.clone(), self.frameworks)?;
        let mut broad = self.broad.map(|broad| keep_frameworks(broad.clone(), self.frameworks)).transpose()?;
        let to_build = broad.as_mut().unwrap_or(&mut selection);
        if roots(to_build).is_empty() {
            return self.conclude(selection, Vec::new(), None, Reuse::default());
        }

        let folder = match self.scratch {
            Some(folder) => RunFolder::private(folder.to_owned()),
            None => RunFolder::claim(&context.workspace)?,
        };
        let building = BuildOptions { max_node_count: options.build_max_node_count, ..BuildOptions::default() };
        let mut built = Built::nothing(building, &folder.path.join("build"), &to_build.recompile_projects);
        let has_results = (self.reuse || self.record) && context.cache.is_on() && !options.wants_plain_run();
        let will_record = has_results && self.record && !to_build.selections.is_empty();
        let standby = Standby::new(&context.workspace, folder.path.join("standby"));
        let mut likely_to_run = Vec::from_iter(to_build.selections.iter().map(|it| it.project_path.clone()));
        likely_to_run.dedup();
        likely_to_run.retain(|_| will_record && !options.may_leave_tests_out());
        let before_replay = || results::start_hosts(context, &standby, &likely_to_run, &folder.path);
        results::while_preparing(context, will_record, || {
            build_selection(context, plan, to_build, self.frameworks, self.build_steps, &before_replay, &mut built)
        })?;
        if !built.succeeded() {
            return self.conclude(selection, built.errors(), None, Reuse::default());
        }

        settle_after_build(context, &plan.graph, &built.assemblies, false, to_build)?;

        let assemblies = Vec::from_iter(built.assemblies.iter().cloned());
        let read_outputs = || Outputs::read(context, plan, to_build, &assemblies, options, Some(&folder.path));
        let outputs = has_results.then(read_outputs).transpose()?;
        let results = outputs.as_ref().map(|outputs| outputs.results().with_standby(&standby));
        let failures = if self.scratch.is_none() { failed::recall(&context.workspace) } else { BTreeSet::new() };
        let has_failed = |test: &TestId| failures.iter().any(|failure| failure.covers(test));
        let reusable = results.as_ref().filter(|_| self.reuse);
        let (mut narrowed, mut reuse) = self.narrow(&selection, &assemblies, reusable, &has_failed)?;
        self.narrow_from_store(&mut narrowed, &mut reuse, &assemblies, &has_failed)?;
        if broad.is_some() {
            // Every test runs, and the narrowed plan is only there to be judged.
            reuse = Reuse::default();
        }

        let to_run = broad.as_ref().unwrap_or(&narrowed);
        sys::write_document(&folder.path.join(SELECTION_FILE), to_run)?;
        if to_run.selections.is_empty() && !reuse.reused.is_empty() {
            return self.conclude(narrowed, Vec::new(), None, reuse);
        }
        let recording = results.as_ref().filter(|_| self.record && !options.may_leave_tests_out());
        let (mut execution, flaky) = self.execute(to_run, &assemblies, &folder.path, recording)?;

        // Its failure may have come from a test that ran beside it then, and that a result has now spared.
        let is_beside = |test: &TestId| reuse.reused.iter().any(|reused| reused.test.project == test.project);
        if execution.receipt.status == Status::Succeeded
            && let Some(test) = flaky.iter().find(|test| has_failed(test) && is_beside(test))
        {
            context
                .events
                .warn(format!("{test} may fail only beside other tests, so the plan runs again with none reused"));
            (narrowed, reuse) = self.narrow(&selection, &assemblies, None, &has_failed)?;
            sys::write_document(&folder.path.join(SELECTION_FILE), &narrowed)?;
            execution = self.execute(&narrowed, &assemblies, &folder.path, recording)?.0;
        }
        self.conclude(narrowed, Vec::new(), Some(execution), reuse)
    }

    fn narrow(
        &self,
        selection: &SelectionManifest,
        assemblies: &[Assembly],
        results: Option<&Results>,
        has_failed: &(dyn Fn(&TestId) -> bool + Sync),
    ) -> Result<(SelectionManifest, Reuse)> {
        let Self { context, plan, .. } = *self;
        let list_tests = || plan.all_tests();
        let recorded = results.map(|results| RecordedResults::new(results, &list_tests, has_failed));
        let carriers = Carriers::Assemblies(assemblies);

        // Results come first, since they often leave so little that no carrier need be read.
        let mut sources: Vec<&dyn EvidenceSource> = Vec::new();
        sources.extend(recorded.as_ref().map(|recorded| recorded as &dyn EvidenceSource));
        sources.extend(self.refine.then_some(&carriers as &dyn EvidenceSource));
        if sources.is_empty() {
            return Ok((selection.clone(), Reuse::default()));
        }
        let narrowing = Narrowing { checkout: plan.checkout(), selection, sources: &sources, allow_gaps: true };
        let narrowed = pipeline::narrow(context, &narrowing)?.manifest;
        let mut reuse = recorded.map(RecordedResults::into_reuse).unwrap_or_default();
        // A test that the assemblies have ruled out needs no cause for running.
        let scope = Scope::of(&narrowed);
        reuse.causes.retain(|(test, _)| scope.holds(test) != Held::No);
        Ok((narrowed, reuse))
    }

    /// Also returns the tests that have turned out to be flaky.
    fn execute(
        &self,
        selection: &SelectionManifest,
        assemblies: &[Assembly],
        folder: &Utf8Path,
        recording: Option<&Results>,
    ) -> Result<(Execution, BTreeSet<TestId>)> {
        let Self { context, options, .. } = *self;
        let history = durations::recall(context);
        let partitions = pipeline::partition(context, selection, &history, 1)?;
        let recorder = recording.map(|results| results as &dyn Recorder);
        let assemblies = assemblies.to_vec();
        let job = Job { partitions: &partitions, run_root: folder, module_root: None, assemblies, options, recorder };
        let began = SystemTime::now();
        let execution = pipeline::execute(context, job)?;

        let flaky = recording.map(|results| results.learn(&partitions, &execution, began)).unwrap_or_default();
        for test in &flaky {
            context.events.warn(format!("{test} is flaky: it has both passed and failed on the same content"));
        }
        let is_filtered = options.may_leave_tests_out();
        // The time of a part of a class, or of instrumented code, must not be taken for that of the class.
        if !is_filtered && !options.coverage {
            durations::learn(context, history, selection, &partitions, &execution);
        }
        if self.scratch.is_none() {
            failed::update(&context.workspace, &partitions, &execution, is_filtered);
        }
        Ok((execution, flaky))
    }

    fn conclude(
        &self,
        selection: SelectionManifest,
        build_errors: Vec<String>,
        execution: Option<Execution>,
        reuse: Reuse,
    ) -> Result<Finished> {
        let status = pipeline::conclude(&build_errors, execution.as_ref(), &reuse.reused, self.junit)?;
        if self.scratch.is_none() {
            results::remember(&self.context.workspace, &reuse);
        }
        Ok(Finished { status, selection, build_errors, execution, reuse })
    }
}
