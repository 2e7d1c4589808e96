//! `etp.partition-execution.v2`: what happened when partitions ran.

use std::iter::Sum;

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{partition_settings::WatchdogPolicy, schema};
use crate::{
    model::{CommitId, RepoPath, codes},
    sys::Digest,
};

schema!(pub ExecutionSchema = "etp.partition-execution.v2");

/// The receipt's name in its results folder. The paths in a receipt are from that folder.
pub const RECEIPT_FILE: &str = "partition-execution-receipt.mpack";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ExecutionReceipt {
    pub schema_version: ExecutionSchema,
    pub status: Status,
    pub reason_codes: Vec<ExecutionReason>,
    pub partition_manifest_fingerprint: Digest,
    pub head_commit: CommitId,
    /// Whether the modules come from an incremental local build, which certifies nothing.
    pub local: bool,
    pub results_directory: Utf8PathBuf,
    pub scheduling_mode: SchedulingMode,
    pub requested_partitions: Vec<u32>,
    pub processor_count: usize,
    pub max_parallelism: usize,
    /// The names set on the command line. Values are never recorded.
    pub test_environment_names: Vec<String>,
    #[serde(flatten)]
    pub window: Window,
    pub stage_timings: Vec<StageTiming>,
    pub critical_path_milliseconds: u64,
    #[serde(flatten)]
    pub scheduling: Scheduling,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub makespan: Option<Makespan>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_fast: Option<FailFast>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watchdog: Option<WatchdogSummary>,
    /// Those that started, and those with nothing to run.
    pub partitions: Vec<PartitionResult>,
}

codes! {
    /// From best to worst, so that the status of several things is their maximum.
    pub enum Status {
        Succeeded = "succeeded",
        Cancelled = "cancelled",
        Failed = "failed",
    }
}

codes! {
    pub enum SchedulingMode {
        PartitionSequential = "partition-sequential",
        FragmentPool = "fragment-pool",
    }
}

codes! {
    pub enum ExecutionReason {
        FragmentPool = "fragment-pool-scheduling",
        StoppedAfterMaxFailures = "execution-stopped-after-max-failures",
        Interrupted = "execution-interrupted",
        WatchdogStalled = "fragment-watchdog-stalled",
        WatchdogTimedOut = "fragment-watchdog-timed-out",
        PassedOnRetry = "fragment-passed-on-retry",
        SettingsNotFound = "partition-settings-not-found",
        SettingsDisabled = "partition-settings-disabled",
        SettingsLinkedOutside = "partition-settings-reparse-point",
        RecordedSettingsMissing = "recorded-partition-settings-missing",
        RecordedSettingsChanged = "recorded-partition-settings-changed",
        StrippedEnvironment = "no-partition-settings-stripped-baked-environment",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Window {
    pub started_at_utc: Timestamp,
    pub completed_at_utc: Timestamp,
    pub elapsed_milliseconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StageTiming {
    pub stage: Stage,
    pub elapsed_milliseconds: u64,
}

codes! {
    pub enum Stage {
        ManifestLoad = "partition-manifest-load",
        Preparation = "prerequisite-preparation",
        Execution = "test-execution",
        Retry = "fragment-retry",
    }
}

/// How well first attempts filled the slots. It says nothing about the use of processors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Scheduling {
    pub total_partition_busy_milliseconds: u64,
    pub parallel_capacity_milliseconds: u64,
    pub idle_parallel_capacity_milliseconds: u64,
    pub partition_duration_balance_percent: u64,
    pub peak_concurrent_partitions: usize,
    pub peak_concurrent_fragments: usize,
}

/// What bound a pooled run, by the time that its fragments took.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Makespan {
    pub lower_bound_milliseconds: u64,
    pub binding_constraint: String,
    pub excess_over_lower_bound_milliseconds: u64,
    pub longest_fragment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct FailFast {
    pub max_failures: usize,
    pub failed_fragments: usize,
    pub interrupted_fragments: usize,
    pub not_started_fragments: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WatchdogSummary {
    pub policy: WatchdogPolicy,
    pub stalled_fragments: usize,
    pub timed_out_fragments: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PartitionResult {
    pub index: u32,
    pub status: Status,
    #[serde(flatten)]
    pub window: Window,
    /// Those that started, in the manifest's order.
    pub fragments: Vec<FragmentResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct FragmentResult {
    pub id: String,
    pub selection_id: String,
    pub project_path: RepoPath,
    pub target_framework: String,
    pub status: Status,
    /// Over all attempts.
    pub elapsed_milliseconds: u64,
    /// The last one decides.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Attempt {
    pub outcome_reason: Outcome,
    /// What went wrong and what to do, unless `Failures` says it all.
    pub detail: Option<String>,
    /// The runner's own; 124 after the watchdog; none if no process exited by itself.
    pub exit_code: Option<i32>,
    #[serde(flatten)]
    pub window: Window,
    /// Empty if no process was started.
    pub command: Vec<String>,
    /// Holds `stdout.log`, `stderr.log`, the filter and the runner's reports.
    pub evidence_directory: RepoPath,
    /// The report that was read, if the runner left a sound one.
    pub report: Option<RepoPath>,
    pub tests: TestCounts,
    /// Set on a retry of the failed tests alone: the others, whose results are those of the first attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried_tests: Option<TestCounts>,
    /// Selected tests that the runner did not report.
    pub missing_tests: Vec<String>,
    /// Selected tests that the runner did not report, and that a full run would not run either.
    pub excused_tests: Vec<ExcusedTest>,
    pub failures: Vec<TestFailure>,
    /// Whether `Failures` is shorter than the report.
    pub failures_truncated: bool,
    pub resources: Option<Resources>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watchdog: Option<WatchdogReport>,
}

codes! {
    #[derive(Default)]
    pub enum Outcome {
        Passed = "passed",
        TestsFailed = "tests-failed",
        TestsMissing = "selected-tests-not-run",
        NoTests = "no-tests-ran",
        NoReport = "report-missing-or-damaged",
        RunnerFailed = "runner-failed",
        ModuleMissing = "test-module-missing",
        RuntimeMissing = "runtime-not-installed",
        #[default]
        LaunchFailed = "launch-failed",
        BuildFailed = "prerequisite-build-failed",
        Stalled = "fragment-stalled",
        TimedOut = "fragment-timed-out",
        Stopped = "stopped-after-max-failures",
        Interrupted = "interrupted",
    }
}

impl Outcome {
    pub fn status(self) -> Status {
        match self {
            Self::Passed => Status::Succeeded,
            Self::Stopped | Self::Interrupted => Status::Cancelled,
            _ => Status::Failed,
        }
    }

    /// Whether the process ran all its tests and reported them.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Passed | Self::TestsFailed)
    }

    /// Whether the machine is proven to be at fault. A runner's exit code never proves that.
    pub fn is_infrastructure(self) -> bool {
        matches!(self, Self::ModuleMissing | Self::RuntimeMissing | Self::LaunchFailed)
    }
}

/// Each row of a parameterised test counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ExcusedTest {
    pub name: String,
    pub reason: Excuse,
}

codes! {
    pub enum Excuse {
        NotCompiled = "not-compiled-for-framework",
        NoCases = "has-no-test-cases",
        UserFilter = "excluded-by-user-filter",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestFailure {
    pub name: String,
    pub message: String,
    pub stack_trace: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

/// What a process and its descendants used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Resources {
    pub process_tree_cpu_milliseconds: u64,
    pub process_tree_average_core_utilization: f64,
    pub process_tree_peak_memory_bytes: u64,
    /// The processes that a sample saw, the root included.
    pub process_tree_process_count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WatchdogReport {
    pub threshold_milliseconds: u64,
    pub inactive_milliseconds: u64,
    /// From the fragment's start.
    pub last_output_at_milliseconds: Option<u64>,
    /// The last samples of the tree's CPU time so far.
    pub cpu_samples_milliseconds: Vec<u64>,
    pub last_output_lines: Vec<String>,
}

impl ExecutionReceipt {
    pub fn fragments(&self) -> impl Iterator<Item = &FragmentResult> {
        self.partitions.iter().flat_map(|partition| &partition.fragments)
    }

    /// Over the attempts that decide.
    pub fn test_counts(&self) -> TestCounts {
        let last_attempts = self.fragments().filter_map(|fragment| fragment.attempts.last());
        last_attempts.flat_map(|attempt| [attempt.tests, attempt.carried_tests.unwrap_or_default()]).sum()
    }

    /// The tests that failed and then passed on a retry. A process that failed with no test to blame is named itself.
    pub fn flaky_tests(&self) -> impl Iterator<Item = &str> {
        let mended =
            self.fragments().filter(|fragment| fragment.attempts.len() > 1 && fragment.status == Status::Succeeded);
        mended.flat_map(|fragment| {
            let tests = fragment.retried_failures();
            tests.iter().map(|test| test.name.as_str()).chain(tests.is_empty().then_some(fragment.id.as_str()))
        })
    }
}

impl FragmentResult {
    /// Those of the first attempt, if there was a second.
    pub fn retried_failures(&self) -> &[TestFailure] {
        match &self.attempts[..] {
            [first, _, ..] => &first.failures,
            _ => &[],
        }
    }
}

impl Sum for TestCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, more| Self {
            passed: sum.passed + more.passed,
            failed: sum.failed + more.failed,
            skipped: sum.skipped + more.skipped,
        })
    }
}
