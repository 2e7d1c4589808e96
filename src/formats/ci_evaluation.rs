//! `etp.ci-replay-corpus.v1`: recorded CI runs, and the limits for them. `etp.ci-evaluation.v1`: how they did.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{audit::Miss, savings::SavingsStatus, schema, workflow_receipt::RunStatus};
use crate::model::{CommitId, codes};

schema!(pub ReplayCorpusSchema = "etp.ci-replay-corpus.v1");
schema!(pub CiEvaluationSchema = "etp.ci-evaluation.v1");

/// A threshold with fewer records is not judged.
pub const FEWEST_RECORDS: usize = 5;
/// A duration baseline of more days is flagged.
pub const OLDEST_BASELINE_DAYS: u64 = 7;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReplayCorpus {
    #[serde(default)]
    #[schemars(with = "String")]
    pub schema_version: ReplayCorpusSchema,
    pub cases: Vec<ReplayCase>,
    #[serde(default)]
    pub thresholds: Limits,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReplayCase {
    /// The name of its run root.
    pub id: String,
    /// The commit that the run must be of, or the start of its id.
    #[serde(default)]
    pub head_commit: Option<String>,
}

/// Each is for the median over the runs that succeeded. A ratio is a run's time over the baseline's.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Limits {
    pub max_planning_seconds: f64,
    pub max_build_ratio: f64,
    pub max_test_ratio: f64,
    pub max_total_ratio: f64,
    /// Of the test time of the full suite.
    pub min_saved_percent: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_planning_seconds: 60.0,
            max_build_ratio: 1.0,
            max_test_ratio: 1.0,
            max_total_ratio: 1.0,
            min_saved_percent: 0.0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CiEvaluation {
    pub schema_version: CiEvaluationSchema,
    /// The worst of the thresholds.
    pub status: Judgement,
    pub thresholds: Vec<Threshold>,
    pub records: Vec<Record>,
    /// The cases with no run root.
    pub missing_records: Vec<String>,
    pub audit_misses: Vec<Miss>,
}

codes! {
    /// From best to worst.
    pub enum Judgement {
        Passed = "passed",
        InsufficientData = "insufficient-data",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Threshold {
    pub measure: Measure,
    pub status: Judgement,
    pub value: Option<f64>,
    pub limit: f64,
    pub applicable_records: usize,
    /// Those that lack a time in the baseline.
    pub incomplete_records: usize,
}

codes! {
    pub enum Measure {
        Misses = "misses",
        PlanningSeconds = "planning-seconds",
        BuildRatio = "build-ratio",
        TestRatio = "test-ratio",
        TotalRatio = "total-ratio",
        SavedPercent = "saved-percent",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Record {
    pub case_id: String,
    pub head_commit: CommitId,
    pub status: RunStatus,
    pub planning_milliseconds: u64,
    pub times: Times,
    pub baseline: Times,
    pub savings_status: SavingsStatus,
    pub saved_percent: Option<i64>,
    pub duration_baseline_is_stale: bool,
    /// The tests of the reference selection that did not run. None without a reference.
    pub possible_misses: Option<Vec<Miss>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Times {
    pub build_milliseconds: Option<u64>,
    pub test_milliseconds: Option<u64>,
    pub total_milliseconds: Option<u64>,
}
