//! `etp.affected-tests-workflow.v2`: how a run ended, and whether it certifies its commit.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    execution::{Outcome, TestCounts},
    partitions::Accounting,
    reuse::ReusedTest,
    savings::Savings,
    schema,
    trust::{Fingerprint, GitId, Name},
    workflow::{BuildStep, EffectivePlanInputs, PhaseTiming, RunIdentity},
};
use crate::{
    model::{RepoPath, codes},
    sys::{ArtifactTable, Digest},
};

schema!(pub ReceiptSchema = "etp.affected-tests-workflow.v2");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WorkflowReceipt {
    pub schema_version: ReceiptSchema,
    pub status: RunStatus,
    /// Whether all that the change needs was built and passed, from the head commit alone and not locally.
    pub certified: bool,
    /// Why not.
    pub reason_codes: BTreeSet<Uncertified>,
    /// The CI step that the caller blames for tests that never started.
    pub upstream_failure: Option<String>,
    #[serde(flatten)]
    pub run: RunIdentity,
    /// None if no build stage ran.
    pub attempt_id: Option<String>,
    pub completed_at_utc: Timestamp,
    /// From the start of planning, with all waits between the stages.
    pub elapsed_milliseconds: u64,
    pub planning_milliseconds: u64,
    /// The time in MSBuild.
    pub build_milliseconds: u64,
    /// The longest execution.
    pub test_milliseconds: u64,
    /// The sum of those three. It is no wall time.
    pub recorded_stage_milliseconds: u64,
    pub build_phase_elapsed_milliseconds: u64,
    pub planned_selection_count: usize,
    /// After refinement.
    pub selection_count: usize,
    /// Those with work.
    pub partition_count: usize,
    /// Those that succeeded.
    pub completed_partitions: usize,
    pub partition_coverage: Coverage,
    /// Only those that ran.
    pub tests: TestCounts,
    /// The test methods that did not run, because a recorded result stands for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_results: Option<ResultsUsed>,
    /// Set if no test ran here, because a sealed run had passed the very same ones.
    pub reused: Option<ReusedResult>,
    pub failures: Vec<Failure>,
    /// The tests, or processes, that failed and then passed when they were tried again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky_tests: Vec<String>,
    /// The hash of each `--test-environment` that a test job was given and the plan was not.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unplanned_test_environments: BTreeSet<Digest>,
    /// The files of the checkout that changed after planning.
    pub changed_files: Vec<RepoPath>,
    pub build_steps: Vec<BuildStep>,
    pub execution_metrics: Option<ExecutionMetrics>,
    pub effective_plan_inputs: EffectivePlanInputs,
    pub plan_phase_timings: Vec<PhaseTiming>,
    pub build_phase_timings: Vec<PhaseTiming>,
    #[serde(rename = "savings")]
    pub savings: Savings,
    /// All of `inputs`, `plan` and `build`, the receipts and reports of the tests, and the durations.
    pub artifacts: ArtifactTable,
}

codes! {
    #[derive(Default)]
    pub enum RunStatus {
        Succeeded = "succeeded",
        #[default]
        Failed = "failed",
    }
}

codes! {
    pub enum Uncertified {
        BuildIncomplete = "affected-tests-build-incomplete",
        TestsNotStarted = "affected-tests-test-execution-not-started",
        CoverageIncomplete = "affected-tests-partition-coverage-incomplete",
        PartitionFailed = "affected-tests-partition-failed",
        Stopped = "affected-tests-stopped-after-max-failures",
        PartitionDuplicated = "affected-tests-partition-duplicated",
        ReuseRejected = "affected-tests-reuse-rejected",
        Dirty = "affected-tests-workspace-dirty",
        SelfComparison = "affected-tests-base-is-head",
        Local = "local-incremental-not-certifiable",
        LocalBaseline = "local-baseline-not-certifiable",
        /// A filter or a choice of frameworks left tests out.
        Limited = "limited-run-not-certifiable",
    }
}

impl Uncertified {
    /// The others leave a run green, but worth nothing as evidence.
    pub fn fails_the_run(self) -> bool {
        !matches!(self, Self::Dirty | Self::SelfComparison | Self::Local | Self::LocalBaseline | Self::Limited)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ReusedResult {
    pub obligation_id: Fingerprint,
    /// The commit, and the run of CI, in which the tests ran.
    pub tested_head: GitId,
    pub run_id: Name,
    pub tests: TestCounts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ResultsUsed {
    pub reused_methods: usize,
    /// What they took when they ran.
    pub recorded_milliseconds: u64,
    pub oldest_at_utc: Timestamp,
}

impl ResultsUsed {
    /// None if there are none.
    pub fn of(reused: &[ReusedTest]) -> Option<Self> {
        let oldest = reused.iter().map(|test| test.time).min()?;
        Some(Self {
            reused_methods: reused.len(),
            recorded_milliseconds: reused.iter().map(|test| test.milliseconds).sum::<f64>() as u64,
            oldest_at_utc: Timestamp::from_second(oldest).unwrap_or_default(),
        })
    }
}

/// Partitions by what came of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Coverage {
    pub succeeded: Vec<u32>,
    pub failed: Vec<u32>,
    /// With no result, or a cancelled one.
    pub missing: Vec<u32>,
    pub duplicated: Vec<u32>,
}

/// A test that failed, or a process that failed with no test to blame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Failure {
    pub partition: u32,
    pub fragment: String,
    pub outcome: Outcome,
    pub test: Option<String>,
    pub message: String,
    /// The report, else the folder of the logs, from the run root.
    pub evidence: RepoPath,
}

/// Of the selection that ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ExecutionMetrics {
    pub method_scopes: usize,
    pub class_scopes: usize,
    pub project_scopes: usize,
    /// With those that coalescing made.
    pub whole_project_commands: usize,
    /// With retries.
    pub execution_attempts: usize,
    pub attempts_with_command: usize,
    /// Within one execution.
    pub maximum_observed_concurrency: Option<usize>,
    pub weight_accounting: Accounting,
}
