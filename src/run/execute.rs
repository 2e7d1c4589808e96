//! Runs the partitions of a manifest, and writes the receipt.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    num::NonZero,
    sync::OnceLock,
    thread,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    RunnerArguments,
    attempt::{Bench, Task},
    clock::Stopwatch,
    pool::Pool,
    prepare::{self, Module},
    receipt::Ledger,
    recorder::{Recorded, Recorder},
    retry::{carried_rows, retry},
    settings::{self, Lookup},
};
use crate::{
    build::{Assembly, Build, Builder},
    formats::{
        execution::{Attempt, ExecutionReceipt, RECEIPT_FILE, Stage, StageTiming},
        partition_settings::TestEnvironment,
        partitions::{Fragment, Partition, PartitionManifest},
    },
    model::{RepoPath, test_filter::TestFilter, test_result::TestResult},
    msbuild::Dotnet,
    report::run_events::{Events, RunEvent},
    sys::{self, Error, IoContext, ProcessScope, Result},
};

pub struct Executor<'a> {
    pub dotnet: &'a Dotnet,
    /// Absolute.
    pub workspace: &'a Utf8Path,
    /// Each execution gets a new folder in this one.
    pub run_root: &'a Utf8Path,
    /// Absolute. What relative module paths start from, in place of the workspace.
    pub module_root: Option<&'a Utf8Path>,
    /// A build that the caller has just made. Its assemblies replace those that the manifest names.
    pub built: Option<&'a Build>,
    /// For prerequisite builds, with the configuration of the manifest.
    pub builder: Builder<'a>,
    pub options: &'a Options,
    /// If there is none, no test is traced.
    pub recorder: Option<&'a dyn Recorder>,
    pub events: Events<'a>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Run only this one, a fragment at a time.
    pub partition: Option<u32>,
    /// If unset, the number of processors.
    pub max_parallelism: Option<NonZero<usize>>,
    pub max_failures: Option<NonZero<usize>>,
    pub retry_failed_fragments: bool,
    /// If unset, that of the settings, else 1.
    pub build_max_node_count: Option<u32>,
    pub test_environment: TestEnvironment,
    pub settings: Lookup,
    /// Of the selected tests, only those that match it run.
    pub filter: Option<TestFilter>,
    pub runner_arguments: RunnerArguments,
    /// Whether each project's own collector is to measure coverage.
    pub coverage: bool,
    /// For each test process that the settings give no ceiling.
    pub time_limit: Option<Duration>,
    /// Marks the receipt as one that certifies nothing.
    pub local: bool,
    /// How long the caller took to read the manifest, for the receipt.
    pub manifest_load_time: Duration,
}

impl Options {
    /// Whether the user has given the runners something that can keep selected tests from running.
    pub fn may_leave_tests_out(&self) -> bool {
        self.filter.is_some() || self.runner_arguments.may_filter()
    }

    pub fn max_parallelism(&self) -> usize {
        self.max_parallelism.map_or_else(processor_count, NonZero::get)
    }
}

pub struct Execution {
    pub receipt: ExecutionReceipt,
    /// The last row of each test, by its fragment's id.
    pub results: BTreeMap<String, Vec<TestResult>>,
    /// What was recorded of each fragment's last attempt, if that had probes.
    pub recorded: BTreeMap<String, Recorded>,
}

impl Execution {
    /// From the reports that a receipt names. `folder` is the one that holds the receipt.
    pub fn read(receipt: ExecutionReceipt, folder: &Utf8Path) -> Result<Self> {
        let mut results = BTreeMap::new();
        let rows_of = |attempt: &Attempt| match &attempt.report {
            Some(report) => super::results::read(&report.under(folder)),
            None => Ok(Vec::new()),
        };
        for fragment in receipt.fragments() {
            let Some(last) = fragment.attempts.last() else { continue };
            let mut rows = rows_of(last)?;
            if last.carried_tests.is_some() {
                rows = [carried_rows(&rows_of(&fragment.attempts[0])?, &rows), rows].concat();
            }
            results.insert(fragment.id.clone(), rows);
        }
        Ok(Self { receipt, results, recorded: BTreeMap::new() })
    }

    pub fn rows(&self) -> impl Iterator<Item = &TestResult> {
        self.results.values().flatten()
    }

    /// `fragment` is an id.
    pub fn rows_of(&self, fragment: &str) -> &[TestResult] {
        self.results.get(fragment).map_or(&[], Vec::as_slice)
    }

    pub fn rows_with_projects(&self) -> impl Iterator<Item = (&RepoPath, &TestResult)> {
        self.receipt.fragments().flat_map(|it| self.rows_of(&it.id).iter().map(|row| (&it.project_path, row)))
    }
}

impl Executor<'_> {
    /// Failed tests are no error. Nor is Ctrl-C once tests run: the receipt says so, and `sys::interrupted` is set.
    pub fn execute(&self, manifest: &PartitionManifest) -> Result<Execution> {
        let stopwatch = Stopwatch::start();
        let mut adjusted = manifest.clone();
        let applied = settings::apply_at_execution(&mut adjusted, self.options, self.workspace, self.events)?;
        let requested = self.requested(&adjusted)?;
        let results_directory = self.new_results_directory()?;
        let mut timings = vec![timing(Stage::ManifestLoad, self.options.manifest_load_time.as_millis() as u64)];

        let fragments: Vec<_> = requested.iter().flat_map(|partition| &partition.fragments).collect();
        let nodes = self.options.build_max_node_count.or(applied.build_max_node_count).unwrap_or(1);
        let folder = results_directory.join("preparation");
        let modules =
            self.stage(Stage::Preparation, &mut timings, || prepare::prepare(self, nodes, &fragments, &folder))?;
        let known = self.known_assemblies(manifest, &fragments, &modules);
        let tasks = tasks(&requested, &modules, &known);

        let scope = ProcessScope::new()?;
        let watchdog = applied.watchdog;
        let bench = Bench {
            executor: self,
            scope: &scope,
            results_directory: &results_directory,
            watchdog,
            vstest: OnceLock::new(),
        };
        let max_failures = self.options.max_failures.map(NonZero::get);
        let pool = Pool { tasks: &tasks, slots: self.slots(tasks.len()), max_failures, events: self.events };
        let mut drained =
            self.stage(Stage::Execution, &mut timings, || pool.drain(&|task, stop| bench.attempt(task, 1, stop)));
        let has_stopped = sys::interrupted() || max_failures.is_some_and(|most| drained.failures >= most);
        if self.options.retry_failed_fragments && drained.failures > 0 && !has_stopped {
            self.stage(Stage::Retry, &mut timings, || retry(&bench, &tasks, &mut drained));
        }

        if let Some(standby) = self.recorder.and_then(Recorder::standby) {
            standby.end();
        }

        let ledger =
            Ledger { executor: self, requested: &requested, pool: &pool, drained: &drained, applied: &applied };
        let receipt = ledger.receipt(manifest, results_directory.clone(), stopwatch.window(), timings);
        sys::write_document(&results_directory.join(RECEIPT_FILE), &receipt)?;
        (self.events)(&RunEvent::ExecutionEnd { receipt: &receipt });
        let mut execution = Execution { receipt, results: BTreeMap::new(), recorded: BTreeMap::new() };
        for (task, mut attempts) in tasks.iter().zip(drained.attempts) {
            let Some(last) = attempts.pop() else { continue };
            execution.results.insert(task.fragment.id.clone(), last.results);
            execution.recorded.extend(last.recorded.map(|recorded| (task.fragment.id.clone(), recorded)));
        }
        Ok(execution)
    }

    fn slots(&self, task_count: usize) -> usize {
        if self.options.partition.is_some() { 1 } else { self.options.max_parallelism().min(task_count).max(1) }
    }

    fn requested<'m>(&self, manifest: &'m PartitionManifest) -> Result<Vec<&'m Partition>> {
        let is_requested = |partition: &&Partition| self.options.partition.is_none_or(|index| index == partition.index);
        let requested: Vec<_> = manifest.partitions.iter().filter(is_requested).collect();
        let is_numbered = manifest.partitions.iter().zip(1..).all(|(partition, index)| partition.index == index);
        if !is_numbered || manifest.fragments().count() != manifest.accounting.emitted_fragment_count {
            return Err(Error::usage("the partition manifest has lost or gained a part; run `etp partition` again"));
        }
        if requested.is_empty() {
            return Err(Error::usage(format!(
                "the manifest's partitions are 1 to {}; ask for one of them",
                manifest.partitions.len()
            )));
        }
        Ok(requested)
    }

    /// The assemblies of these fragments, and of other partitions where the manifest or the caller's build names them.
    fn known_assemblies(
        &self,
        manifest: &PartitionManifest,
        fragments: &[&Fragment],
        modules: &[Module],
    ) -> BTreeSet<Assembly> {
        let named =
            manifest.fragments().filter_map(|fragment| Some((fragment, prepare::named_module(self, fragment).ok()??)));
        let found =
            fragments.iter().zip(modules).filter_map(|(&fragment, module)| Some((fragment, module.clone().ok()?)));
        let assembly = |(it, path): (&Fragment, _)| Assembly {
            project: it.project_path.clone(),
            framework: it.target_framework.clone(),
            path,
        };
        named.chain(found).map(assembly).chain(self.built.iter().flat_map(|build| build.assemblies.clone())).collect()
    }

    /// A folder that no other execution has used, so that no old report can pass for a new one.
    fn new_results_directory(&self) -> Result<Utf8PathBuf> {
        let root = sys::absolute(self.run_root)?;
        fs::create_dir_all(&root).doing("create", &root)?;
        let prefix = format!("etp-{}-", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"));
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(&root).doing("write in", &root)?.keep();
        Ok(folder.try_into().expect("an ASCII name in a UTF-8 folder"))
    }

    fn stage<T>(&self, stage: Stage, timings: &mut Vec<StageTiming>, work: impl FnOnce() -> T) -> T {
        (self.events)(&RunEvent::StageStart { stage });
        let stopwatch = Stopwatch::start();
        let outcome = work();
        let timing = timing(stage, stopwatch.milliseconds());
        (self.events)(&RunEvent::StageEnd { timing });
        timings.push(timing);
        outcome
    }
}

pub(super) fn processor_count() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

fn timing(stage: Stage, elapsed_milliseconds: u64) -> StageTiming {
    StageTiming { stage, elapsed_milliseconds }
}

/// `modules` are those of the requested fragments, in order.
fn tasks<'a>(requested: &[&'a Partition], modules: &'a [Module], known: &'a BTreeSet<Assembly>) -> Vec<Task<'a>> {
    let placed = requested.iter().flat_map(|it| it.fragments.iter().zip(1..).map(|placed| (it.index, placed)));
    let task = |((partition, (fragment, ordinal)), module): ((u32, (&'a Fragment, usize)), &'a Module)| {
        let siblings =
            known.iter().filter(|it| it.project == fragment.project_path && it.framework != fragment.target_framework);
        Task { partition, ordinal, fragment, module, siblings: siblings.map(|it| it.path.as_path()).collect() }
    };
    placed.zip(modules).map(task).collect()
}
