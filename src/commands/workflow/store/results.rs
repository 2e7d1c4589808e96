//! Recorded results in a run with a store. The run root carries them, so that only `plan` and `finalize` need the store.
//!
//! `plan` copies in those that the job may rely on. `build` narrows by them, and so sizes the matrix from what is left.
//! Each test job writes those that it makes beside its receipt, and `finalize` adds these to the store.

use std::{collections::BTreeSet, time::SystemTime};

use camino::Utf8Path;

use crate::{
    build::{Assembly, carriers::Checkout},
    commands::workflow::Run,
    formats::{
        execution::Status,
        green_states::{ResultsStart, StoreStart},
        partitions::PartitionManifest,
        results::SharedResults,
        reuse::Reuse,
        selection::SelectionManifest,
        workflow::{BuildRecord, layout},
    },
    git::{Diff, Range},
    model::{RepoPath, test_result::TestOutcome},
    pipeline::{
        self, Context, Job,
        narrow::Refinement,
        plan::suite,
        results::{Outputs, Site},
        shared_results::SharedNarrowing,
    },
    report,
    reuse::{
        results::{Records, Sharing},
        run_root::RunRoot,
    },
    run::{self, Execution},
    sys::{self, Result},
};

/// None for a run that neither reuses nor records results.
pub fn start_of(root: &RunRoot) -> Result<Option<ResultsStart>> {
    Ok(root.read_optional::<StoreStart>(layout::STORE_START)?.and_then(|start| start.results))
}

/// What the stage has of the checkout and the build.
pub struct Stage<'a> {
    pub context: &'a Context,
    pub run: &'a Run,
    pub build: &'a BuildRecord,
    pub checkout: Checkout<'a>,
}

impl Stage<'_> {
    /// Takes out of a refinement the tests that a result stands for.
    pub fn narrow(&self, refinement: &mut Refinement, assemblies: &[Assembly]) -> Result<Reuse> {
        let selection = &refinement.manifest;
        if selection.selections.is_empty() || suite::is_forced_full(selection) {
            return Ok(Reuse::default());
        }
        let stored: Option<SharedResults> = self.run.root.read_optional(layout::RECORDED_RESULTS)?;
        let Some(stored) = stored.filter(SharedResults::is_consistent) else { return Ok(Reuse::default()) };
        let diff = self.work_tree()?;
        let sharing = self.sharing();
        let outputs = self.outputs(&diff, &sharing, selection, assemblies, None)?;
        let narrowing = SharedNarrowing {
            checkout: self.checkout,
            selection,
            outputs: &outputs,
            // The plan stage has listed them.
            list_tests: &|| Ok(Vec::new()),
            must_run: &|_| false,
        };
        let (narrowed, reuse) = narrowing.narrow(self.context, stored)?;
        if !reuse.reused.is_empty() {
            refinement.manifest = narrowed.manifest;
            refinement.receipt.decision = narrowed.receipt.decision;
            refinement.receipt.reason_codes.extend(narrowed.receipt.reason_codes);
            refinement.receipt.reused_tests = reuse.reused.len();
        }
        Ok(reuse)
    }

    /// Runs the job with probes, and leaves its results beside its receipt.
    pub fn record(&self, start: &ResultsStart, job: Job) -> Result<Execution> {
        let Job { partitions, options, run_root: folder, .. } = job;
        let selection: SelectionManifest = self.run.root.read(layout::SELECTION)?;
        let diff = self.work_tree()?;
        let sharing = self.sharing();
        let assemblies = self.assemblies_of(&job);
        let outputs = self.outputs(&diff, &sharing, &selection, &assemblies, Some(folder))?;
        let results = outputs.results_in(Records::in_memory(Default::default()));

        let began = SystemTime::now();
        let execution = pipeline::execute(self.context, Job { recorder: Some(&results), options, ..job })?;
        results.learn(partitions, &execution, began);
        let mut made = SharedResults { records: results.records.take(), ..SharedResults::empty(start.key) };
        let now = jiff::Timestamp::now().as_second();
        made.unrecorded_failures = unrecorded_failures(partitions, &execution, &made).map(|it| (it, now)).collect();
        sys::write_document(&execution.receipt.results_directory.join(layout::MADE_RESULTS), &made)?;

        let withheld = sharing.withheld_variables();
        if !withheld.is_empty() {
            self.context.events.note(report::reuse::withheld(&withheld));
        }
        Ok(execution)
    }

    /// Those that the job will start.
    fn assemblies_of(&self, job: &Job) -> Vec<Assembly> {
        let mut assemblies = BTreeSet::new();
        for fragment in job.partitions.fragments_of(job.options.partition) {
            let project = fragment.project_path.clone();
            let framework = fragment.target_framework.clone();
            let moved = job.assemblies.iter().find(|it| it.project == project && it.framework == framework);
            let in_root = fragment.test_module.as_ref().map(|module| self.run.place(self.build).root.join(module));
            let path = moved.map(|moved| moved.path.clone()).or(in_root);
            assemblies.extend(path.map(|path| Assembly { project, framework, path }));
        }
        Vec::from_iter(assemblies)
    }

    fn work_tree(&self) -> Result<(Diff, SystemTime)> {
        let now = SystemTime::now();
        let range = Range { base_ref: Some("HEAD".to_owned()), ..Range::default() };
        Ok((self.context.repository()?.diff(&range)?, now))
    }

    fn sharing(&self) -> Sharing {
        let root = Some(self.run.place(self.build).root).filter(|&root| root != self.run.repository.root());
        Sharing::new(root, self.run.root.state.plan.tests_may_leave_output)
    }

    fn outputs<'o>(
        &'o self,
        (diff, taken_at): &'o (Diff, SystemTime),
        sharing: &'o Sharing,
        selection: &SelectionManifest,
        assemblies: &[Assembly],
        run_folder: Option<&'o Utf8Path>,
    ) -> Result<Outputs<'o>> {
        let site = Site { checkout: self.checkout, diff, taken_at: *taken_at, sharing: Some(sharing) };
        // The key of the results stands for `--test-environment`, which the build stage is not given.
        Outputs::read_at(self.context, site, selection, assemblies, &run::Options::default(), run_folder)
    }
}

/// The projects with a failure that left no result, so that an earlier pass could hide it from the next run.
fn unrecorded_failures<'a>(
    partitions: &'a PartitionManifest,
    execution: &'a Execution,
    made: &'a SharedResults,
) -> impl Iterator<Item = RepoPath> {
    let failed = execution.receipt.fragments().filter(|result| result.status == Status::Failed);
    let fragments = failed.filter_map(|result| partitions.fragments().find(|fragment| fragment.id == result.id));
    fragments.filter_map(|fragment| {
        let record = made.records.get(&(fragment.project_path.clone(), fragment.target_framework.clone()));
        let rows = execution.rows_of(&fragment.id).iter();
        let failures = Vec::from_iter(rows.filter(|row| row.outcome == TestOutcome::Failed));
        let is_recorded = record.is_some_and(|record| {
            !failures.is_empty()
                && failures.iter().all(|it| record.tests.contains_key(&(it.class.clone(), it.method.clone())))
        });
        (!is_recorded).then(|| fragment.project_path.clone())
    })
}
