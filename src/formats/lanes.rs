//! Lanes: groups of projects that a CI system builds and tests in jobs of their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    execution::{Status, TestCounts},
    inputs::PolicyEvidence,
    partitions::PartitionManifest,
    policy::PathRules,
    schema,
};
use crate::{
    model::{CommitId, RepoPath, codes},
    sys::Digest,
};

schema!(pub LaneSchema = "etp.ci-lane.v1");
schema!(pub LanePlanSchema = "etp.ci-lane-plan.v1");
schema!(pub LaneReceiptSchema = "etp.ci-lane-test.v1");

/// What a user writes. The lane has the name of the file.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaneManifest {
    #[serde(default)]
    #[schemars(with = "String")]
    pub schema_version: LaneSchema,
    /// The project files that the lane builds. It runs those that are test projects.
    pub projects: PathRules,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct LanePlan {
    pub schema_version: LanePlanSchema,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    pub input_policy: Option<PolicyEvidence>,
    pub lanes: Vec<Lane>,
    /// Projects whose compilation the change can break, and that no lane builds.
    pub unbuilt_projects: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Lane {
    pub name: String,
    /// Of the manifest's rules, so that line ends and comments do not count.
    pub manifest_fingerprint: Digest,
    pub decision: LaneDecision,
    pub build_roots: Vec<RepoPath>,
    pub partitions: PartitionManifest,
}

codes! {
    pub enum LaneDecision {
        Skip = "skip",
        BuildOnly = "build-only",
        Selected = "selected",
        Full = "full",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct LaneReceipt {
    pub schema_version: LaneReceiptSchema,
    pub lane: String,
    pub decision: LaneDecision,
    pub status: Status,
    pub head_commit: CommitId,
    pub elapsed_milliseconds: u64,
    pub tests: TestCounts,
    pub projects: Vec<RepoPath>,
    /// From the run root.
    pub execution_receipt: RepoPath,
}

impl LaneManifest {
    pub fn holds(&self, project: &RepoPath) -> bool {
        self.projects.matching(project).is_some()
    }

    pub fn fingerprint(&self) -> Digest {
        Digest::of_value(&Vec::from_iter(self.projects.0.iter().map(|rule| (&rule.glob, rule.excludes))))
    }
}
