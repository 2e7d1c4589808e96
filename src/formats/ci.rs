//! The receipts of the `etp ci` commands, and the pointer of a duration store.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Reason,
    partitions::Matrix,
    schema,
    workflow::{BuildStatus, BuildStep, PhaseTiming},
};
use crate::{
    model::{CommitId, RepoPath, codes, project::Target},
    sys::{Artifact, Digest},
};

schema!(pub CiPlanSchema = "etp.ci-plan.v1");
schema!(pub CiBuildSchema = "etp.ci-build.v1");
schema!(pub InventorySchema = "etp.test-inventory.v1");
schema!(pub FingerprintSchema = "etp.graph-fingerprint.v1");
schema!(pub DurationPointerSchema = "etp.duration-baseline-pointer.v1");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CiPlan {
    pub schema_version: CiPlanSchema,
    /// Of the request: the commits, the depth, the properties, the policy and the flags that change the outcome.
    pub schema_hash: Digest,
    pub outcome: PlanOutcome,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    /// Each selected method, class and project counts once.
    pub selected_test_count: usize,
    /// Those with work.
    pub partition_count: usize,
    pub reason_codes: BTreeSet<Reason>,
    pub build_roots: Vec<RepoPath>,
    #[serde(rename = "GitHubMatrix")]
    pub github_matrix: Matrix,
    pub cost_evidence: CostEvidence,
    pub stage_timings: Vec<PhaseTiming>,
}

codes! {
    pub enum PlanOutcome {
        Selected = "selected",
        Empty = "empty",
        Refresh = "refresh",
        ForcedFull = "forced-full",
        /// Every test project runs whole.
        ConservativeFallback = "conservative-fallback",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CostEvidence {
    pub impact_evidence_mode: ImpactMode,
    pub economic_decision: EconomicDecision,
    /// None unless the baseline has a duration for all that they hold.
    pub broad_estimate: Option<Estimate>,
    pub selected_estimate: Option<Estimate>,
    /// With the planner's own time taken off.
    pub expected_net_saving_milliseconds: Option<i64>,
}

codes! {
    #[derive(Default)]
    pub enum ImpactMode {
        #[default]
        PlannerOnly = "planner-only",
        SnapshotRefinement = "snapshot-refinement",
        SnapshotOverlay = "snapshot-overlay",
    }
}

codes! {
    #[derive(Default)]
    pub enum EconomicDecision {
        #[default]
        NotAsked = "not-asked",
        NoEvidence = "duration-evidence-incomplete",
        Select = "select",
        RunAll = "run-all",
    }
}

/// Machine time, from the duration baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Estimate {
    pub restore_milliseconds: u64,
    pub build_milliseconds: u64,
    pub test_milliseconds: u64,
}

impl Estimate {
    pub fn total(self) -> u64 {
        self.restore_milliseconds.saturating_add(self.build_milliseconds).saturating_add(self.test_milliseconds)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CiBuild {
    pub schema_version: CiBuildSchema,
    pub status: BuildStatus,
    pub head_commit: CommitId,
    /// From before the roots were read.
    pub elapsed_milliseconds: u64,
    pub steps: Vec<BuildStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestInventory {
    pub schema_version: InventorySchema,
    pub head_commit: CommitId,
    /// Always false: it names projects, and no methods.
    pub is_complete: bool,
    pub projects: Vec<InventoryProject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct InventoryProject {
    pub path: RepoPath,
    pub sdk_version: String,
    pub assembly_name: String,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct GraphFingerprint {
    pub schema_version: FingerprintSchema,
    pub fingerprint: Digest,
    pub file_count: usize,
    pub sdks: Vec<SdkContext>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SdkContext {
    /// None for the projects with no global.json above them in the workspace.
    pub global_json: Option<RepoPath>,
    pub requested_version: Option<String>,
    pub effective_version: String,
    pub projects: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DurationPointer {
    pub schema_version: DurationPointerSchema,
    pub repository: String,
    pub commit: CommitId,
    pub created_at_utc: Timestamp,
    /// From the pointer's folder.
    pub payload: Artifact,
}
