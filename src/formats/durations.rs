//! How long tests and builds took: the baseline that etp writes, and the files that feed it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;
use crate::model::{RepoPath, TestId, codes};

schema!(pub DurationsSchema = "etp.test-durations.v2");
schema!(pub BuildTimingsSchema = "etp.build-timings.v1");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Durations {
    pub schema_version: DurationsSchema,
    /// The sum over all tests. Tests overlap and processes take time to start, so this is no wall time.
    pub total_duration_milliseconds: f64,
    /// What starting a test process was measured to cost.
    pub calibrated_process_startup_milliseconds: Option<u64>,
    /// The empty path holds the tests whose project is not known.
    pub projects: BTreeMap<RepoPath, ProjectDurations>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ProjectDurations {
    /// The wall time of running all of it, in one process for each framework. Only receipts can give it.
    pub runner: Option<Average>,
    /// This project's share of a restore.
    pub restore: Option<Average>,
    /// This project's share of a build.
    pub build: Option<Average>,
    pub classes: BTreeMap<String, ClassDurations>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ClassDurations {
    /// The class's share of its process's wall time, less the startup.
    pub process: Option<Average>,
    /// By method. The rows of a parameterised test are summed.
    pub tests: BTreeMap<String, TestHistory>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestHistory {
    pub duration: Option<Average>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recent_failure: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exclusive_group: Option<String>,
}

/// A moving average.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Average {
    pub milliseconds: f64,
    pub observations: u32,
}

impl Durations {
    pub fn tests(&self) -> impl Iterator<Item = (TestId, &TestHistory)> {
        self.projects.iter().flat_map(|(path, project)| {
            project.classes.iter().flat_map(move |(name, class)| {
                class.tests.iter().map(move |(method, history)| (TestId::new(path, name, method), history))
            })
        })
    }

    /// Adds an empty history if the test has none.
    pub fn test_mut(&mut self, test: TestId) -> &mut TestHistory {
        let project = self.projects.entry(test.project).or_default();
        let class = project.classes.entry(test.class).or_default();
        class.tests.entry(test.method).or_default()
    }
}

impl Average {
    pub fn once(milliseconds: f64) -> Self {
        Self { milliseconds, observations: 1 }
    }
}

codes! {
    #[derive(JsonSchema)]
    pub enum HistorySchema {
        Current = "etp.history.v1",
    }
}

/// A history that a user or another tool wrote.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct History {
    pub schema_version: HistorySchema,
    pub tests: Vec<HistoryRow>,
}

/// A row with no `FullyQualifiedName` gives the duration of its class or, with no class either, of its project.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
pub struct HistoryRow {
    pub fully_qualified_name: Option<String>,
    pub class_name: Option<String>,
    pub project_path: Option<String>,
    pub duration_milliseconds: Option<f64>,
    pub recent_failure: bool,
    pub flaky: bool,
    pub exclusive_group: Option<String>,
    /// For people; etp does not use it.
    pub last_observed_at: Option<String>,
    /// For people; etp does not use it.
    pub source: Option<String>,
}

pub const BUILD_TIMINGS_FILE: &str = "build-timings.json";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct BuildTimings {
    pub schema_version: BuildTimingsSchema,
    pub entries: Vec<BuildTiming>,
}

/// The roots of one graph are built together, so each of its entries holds the time of all of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct BuildTiming {
    pub graph: String,
    pub project_path: RepoPath,
    pub restore_duration_milliseconds: u64,
    pub build_duration_milliseconds: u64,
}
