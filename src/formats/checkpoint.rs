//! `etp.build-impact-delta.v2`: a pull request's last green head, with its pointer, requests and receipts.

use camino::Utf8PathBuf;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    baseline::{Grounds, PublicationDecision, RepositoryName},
    carrier_index::EvidenceVersion,
    ci::GraphFingerprint,
    delta::Delta,
    schema,
};
use crate::{
    model::{CommitId, RepoPath, codes},
    sys::{Artifact, Digest},
};

schema!(pub CheckpointSchema = "etp.build-impact-delta.v2");
schema!(pub PointerSchema = "etp.build-impact-checkpoint-pointer.v2");
schema!(pub ExecutionSchema = "etp.external-execution-receipt.v1");
schema!(pub ValidationRequestSchema = "etp.build-impact-delta-validation-request.v1");
schema!(pub ValidationSchema = "etp.build-impact-delta-validation.v1");
schema!(pub ResolutionSchema = "etp.build-impact-checkpoint-resolution.v1");
schema!(pub PublicationSchema = "etp.build-impact-checkpoint-publication.v1");

/// The files of a checkpoint's object.
pub mod files {
    pub const MANIFEST: &str = "checkpoint.mpack";
    pub const PLAN: &str = "receipts/plan.mpack";
    pub const BUILD: &str = "receipts/build.json";
    pub const TEST: &str = "receipts/test.json";
    pub const WORKFLOW: &str = "receipts/native-workflow.json";
}

/// Whose checkpoint it is. None ever counts for another lineage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lineage {
    pub repository: RepositoryName,
    pub pull_request_number: u64,
    /// From the top of the repository.
    pub workspace: RepoPath,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fingerprints {
    /// Of this format and of the carriers' evidence version.
    pub schema_fingerprint: Digest,
    /// Of etp's version.
    pub tool_fingerprint: Digest,
    /// Of the SDK versions, the operating system and the processor.
    pub compiler_fingerprint: Digest,
    pub graph_fingerprint: Digest,
}

/// A commit of a pull request, and what it is built with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    #[serde(flatten)]
    pub lineage: Lineage,
    pub head_sha: CommitId,
    pub base_or_merge_base_sha: CommitId,
    #[serde(flatten)]
    pub fingerprints: Fingerprints,
}

/// What a checkpoint certifies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    #[serde(flatten)]
    pub position: Position,
    /// The commit of the snapshot that the delta is laid over. A seed needs none, and names its own head.
    pub base_snapshot_sha: CommitId,
    /// The hash of that snapshot's index. None for a seed.
    pub base_content_sha256: Option<Digest>,
    pub parent_certified_head_sha: Option<CommitId>,
    pub parent_checkpoint_fingerprint: Option<Digest>,
    /// These two are known for a run of etp's own workflow.
    pub settings_fingerprint: Option<Digest>,
    pub started_at_utc: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub schema_version: CheckpointSchema,
    #[serde(flatten)]
    pub claim: Claim,
    pub receipts: Receipts,
    /// From the snapshot to the head, so no chain of parents is ever walked.
    pub delta: Delta,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipts {
    pub plan: Artifact,
    pub build: Artifact,
    pub test: Artifact,
    pub native_workflow: Option<Artifact>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointPointer {
    pub schema_version: PointerSchema,
    #[serde(flatten)]
    pub claim: Claim,
    /// Also the name of its object.
    pub checkpoint_fingerprint: Digest,
}

/// How a build, or all the tests, of one commit ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalExecution {
    #[schemars(with = "String")]
    pub schema_version: ExecutionSchema,
    pub kind: ExecutionKind,
    pub head_sha: CommitId,
    pub exit_code: i32,
    #[schemars(with = "Option<String>")]
    pub native_workflow_sha256: Option<Digest>,
}

codes! {
    #[derive(JsonSchema)]
    pub enum ExecutionKind {
        Build = "build",
        Test = "test",
    }
}

/// What a script writes for `etp build-impact-delta compose`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComposeRequest {
    #[schemars(with = "String")]
    pub repository: RepositoryName,
    pub pull_request_number: u64,
    pub head_sha: CommitId,
    pub base_or_merge_base_sha: CommitId,
    /// A restored snapshot, from the request's folder. Without one the checkpoint is a seed.
    #[schemars(with = "Option<String>")]
    pub base_snapshot_root: Option<Utf8PathBuf>,
    pub receipts: Receipts,
}

/// What a resolution held a checkpoint against, so that `materialize` can do the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidationRequest {
    pub schema_version: ValidationRequestSchema,
    #[serde(flatten)]
    pub now: Position,
    pub artifact_root: Utf8PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub schema_version: ValidationSchema,
    pub accepted: bool,
    #[serde(flatten)]
    pub grounds: Grounds,
    pub certified_head_sha: Option<CommitId>,
    /// The commit to plan from if it is not accepted.
    pub fallback_target_sha: CommitId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resolution {
    pub schema_version: ResolutionSchema,
    pub mode: ResolutionMode,
    #[serde(flatten)]
    pub grounds: Grounds,
    /// The commit to plan from.
    pub base_ref: String,
    pub fallback_target_sha: CommitId,
    pub head_sha: CommitId,
    pub baseline_usable: bool,
    /// None on a fallback.
    pub checkpoint: Option<CheckpointPointer>,
}

codes! {
    #[derive(Default)]
    pub enum ResolutionMode {
        /// Plan from the checkpoint's head, and compare with its carriers.
        Checkpoint = "checkpoint",
        /// Plan from its head, without them.
        SourceOnly = "source-only",
        /// Plan from the merge base.
        #[default]
        Fallback = "fallback",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointPublication {
    pub schema_version: PublicationSchema,
    pub decision: PublicationDecision,
    #[serde(flatten)]
    pub grounds: Grounds,
    pub checkpoint: Option<CheckpointPointer>,
    pub object_root: Option<Utf8PathBuf>,
    pub pointer_path: Option<Utf8PathBuf>,
    /// Where a host puts the object and the pointer, from the store's root.
    pub object_key: Option<String>,
    pub pointer_key: Option<String>,
    /// The hash that the store's pointer must still have when a host replaces it.
    pub existing_pointer_sha256: Option<Digest>,
}

impl Fingerprints {
    /// Those of this etp on this machine.
    pub fn of(graph: &GraphFingerprint) -> Self {
        let sdks = std::collections::BTreeSet::from_iter(graph.sdks.iter().map(|sdk| &sdk.effective_version));
        Self {
            schema_fingerprint: Digest::of_value(&(CheckpointSchema::Current, EvidenceVersion::CURRENT)),
            tool_fingerprint: Digest::of(env!("CARGO_PKG_VERSION")),
            compiler_fingerprint: Digest::of_value(&(sdks, std::env::consts::OS, std::env::consts::ARCH)),
            graph_fingerprint: graph.fingerprint,
        }
    }
}

impl Checkpoint {
    pub fn pointer(&self) -> CheckpointPointer {
        let checkpoint_fingerprint = Digest::of_value(self);
        CheckpointPointer { schema_version: PointerSchema::Current, claim: self.claim.clone(), checkpoint_fingerprint }
    }
}

impl CheckpointPointer {
    pub fn head(&self) -> &CommitId {
        &self.claim.position.head_sha
    }
}

impl CheckpointPublication {
    pub fn new(decision: PublicationDecision, grounds: Grounds, checkpoint: Option<CheckpointPointer>) -> Self {
        Self {
            schema_version: PublicationSchema::Current,
            decision,
            grounds,
            checkpoint,
            object_root: None,
            pointer_path: None,
            object_key: None,
            pointer_key: None,
            existing_pointer_sha256: None,
        }
    }
}
