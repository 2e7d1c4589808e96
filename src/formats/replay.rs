//! `etp.replay-inspection.v1`: how far a run got, by the ZIP of its run root.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    execution::Status,
    schema,
    workflow::{BuildStatus, PhaseTiming, RunIdentity},
    workflow_receipt::{RunStatus, Uncertified},
};
use crate::model::codes;

schema!(pub ReplaySchema = "etp.replay-inspection.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ReplayInspection {
    pub schema_version: ReplaySchema,
    pub receipt_status: Presence,
    /// Of the selection after refinement.
    pub effective_scope_status: Presence,
    pub selection_artifacts: Vec<String>,
    #[serde(flatten)]
    pub run: RunIdentity,
    pub attempt_id: Option<String>,
    /// None unless the receipt is valid.
    pub status: Option<RunStatus>,
    pub reason_codes: BTreeSet<Uncertified>,
    pub build_status: Option<BuildStatus>,
    pub selection_count: usize,
    pub partitions: Vec<ObservedPartition>,
    /// The time in MSBuild.
    pub build_process_milliseconds: u64,
    pub build_stage_milliseconds: u64,
    pub plan_phase_timings: Vec<PhaseTiming>,
    pub build_phase_timings: Vec<PhaseTiming>,
}

codes! {
    #[derive(Default)]
    pub enum Presence {
        Valid = "valid",
        #[default]
        Absent = "absent",
        Invalid = "invalid",
        /// It belongs to an earlier build attempt.
        Superseded = "superseded",
    }
}

/// One with no receipt in the archive has neither a status nor a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ObservedPartition {
    pub index: u32,
    pub status: Option<Status>,
    pub elapsed_milliseconds: Option<u64>,
}
