//! `etp.benchmark.v1`: one plan, timed with a cold cache and a warm one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{index::ProfileStatus, schema, selection::AnalysisDepth};
use crate::model::{CommitId, codes};

schema!(pub BenchmarkSchema = "etp.benchmark.v1");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Benchmark {
    pub schema_version: BenchmarkSchema,
    pub tool_version: String,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    pub analysis_depth: AnalysisDepth,
    pub lanes: Vec<Lane>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Lane {
    pub name: LaneName,
    pub elapsed_milliseconds: u64,
    pub cache_status: ProfileStatus,
    /// Those that the cache lacked.
    pub parsed_files: usize,
    /// None for the index.
    pub plan: Option<TimedPlan>,
}

codes! {
    pub enum LaneName {
        ColdPlan = "cold-plan",
        ColdIndex = "cold-index",
        WarmPlan = "warm-plan",
        SecondWarmPlan = "second-warm-plan",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TimedPlan {
    /// Reading the changes from git, and evaluating the projects.
    pub survey_milliseconds: u64,
    /// Reading the code, and selecting.
    pub selection_milliseconds: u64,
    pub selected_test_count: usize,
    pub selection_ids: Vec<String>,
    pub reason_code_counts: BTreeMap<String, usize>,
    /// Of the manifest's `SymbolImpactGraph`.
    pub graph_nodes: usize,
    pub graph_edges: usize,
    /// Whether the whole manifest equals that of the cold plan.
    pub equivalent_to_cold_plan: bool,
}

impl Benchmark {
    pub fn is_equivalent(&self) -> bool {
        self.lanes.iter().flat_map(|lane| &lane.plan).all(|plan| plan.equivalent_to_cold_plan)
    }
}
