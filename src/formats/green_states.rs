//! `etp.green-states.v1`: the states of a repository in which every test is known to pass, as one scope of a store
//! lists them. Also what a run that started from such states keeps in its run root.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::schema;
use crate::{
    model::{CommitId, RepoPath},
    sys::Digest,
};

schema!(pub GreenStatesSchema = "etp.green-states.v1");
schema!(pub StoreStartSchema = "etp.store-start.v1");

/// All that a verdict depends on besides the files of the repository, each by a name that a person can read.
/// Values are hashed, since they may be secret.
pub type Conditions = BTreeMap<String, Digest>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct GreenStates {
    pub schema_version: GreenStatesSchema,
    /// Newest first.
    pub states: Vec<GreenState>,
    /// When a run of every test last failed on the default branch, by the hash of its conditions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub withdrawn_at_utc: BTreeMap<Digest, Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct GreenState {
    /// A commit with the files that were tested. With a pack, it is one that etp made.
    pub commit: CommitId,
    pub conditions: Conditions,
    /// The CI system's id of the run that passed.
    pub run: String,
    pub created_at_utc: Timestamp,
    /// Every test has really run since then. A state inherits this from the states that spared its tests.
    pub all_tested_since_utc: Timestamp,
    /// Whether the default branch may rely on it.
    pub is_shared: bool,
    /// None on the default branch, whose commits every clone has.
    pub pack: Option<StatePack>,
    /// The hash of the carriers of its build, as far as they are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Digest>,
    /// The hash of the recorded results that a proposed state brings to the default branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Digest>,
}

/// The git objects that a clone of the default branch lacks. A host's test merge is in no later clone, nor is a commit
/// that has been rebased.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StatePack {
    pub sha256: Digest,
    /// The commit of the default branch that it adds to.
    pub base: CommitId,
    /// Some of the files that differ from the base. They tell which states are worth comparing a commit with.
    pub changed_files: Vec<RepoPath>,
}

/// What a green run needs to know to add its own state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StoreStart {
    pub schema_version: StoreStartSchema,
    pub conditions: Conditions,
    /// The states that spared some test or build.
    pub relied_on: Vec<GreenState>,
    /// Why none of them is of the default branch, in words.
    pub miss: Option<String>,
    /// None for a run that neither reuses nor records results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<ResultsStart>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ResultsStart {
    pub key: Digest,
    /// Whether the test jobs are to record.
    pub records: bool,
    /// The results of the proposed states that the head was compared with.
    pub offered: Vec<Digest>,
}
