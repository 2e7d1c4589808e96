//! `etp.savings.v1`: the machine time of a run, against that of the full suite. Nothing here is wall time.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::schema;
use crate::model::codes;

schema!(pub SavingsSchema = "etp.savings.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Savings {
    pub schema_version: SavingsSchema,
    pub status: SavingsStatus,
    pub reason_codes: BTreeSet<SavingsGap>,
    pub tests: Option<TestSavings>,
    pub build: Option<BuildSavings>,
    pub duration_baseline_age_days: Option<u64>,
}

codes! {
    #[derive(Default)]
    pub enum SavingsStatus {
        Measured = "measured",
        Partial = "partial",
        #[default]
        Unavailable = "unavailable",
    }
}

codes! {
    pub enum SavingsGap {
        RunFailed = "savings-run-failed",
        NoBaseline = "savings-duration-baseline-missing",
        ProjectsUnobserved = "savings-runner-observations-incomplete",
    }
}

/// The comparison covers only the projects whose whole run the baseline has measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestSavings {
    pub test_projects: usize,
    pub compared_projects: usize,
    pub full_suite_milliseconds: u64,
    /// The sum over the compared projects' processes.
    pub compared_milliseconds: u64,
    /// The sum over all processes.
    pub actual_milliseconds: u64,
    /// Negative if the run took longer than the baseline.
    pub saved_percent: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BuildSavings {
    /// The test projects and all that they reference.
    pub full_suite_projects: usize,
    /// Of those.
    pub built_projects: usize,
    pub outside_test_closure_projects_built: usize,
    pub saved_percent: Option<i64>,
}
