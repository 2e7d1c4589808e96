//! A stored snapshot's metadata and proof, the green-branch pointer, and the receipts of restoring and publishing.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{
    baseline::{Grounds, PublicationDecision, RepositoryName},
    carrier_index::EvidenceVersion,
    schema,
};
use crate::{
    model::{CommitId, codes},
    sys::{Artifact, Digest},
};

schema!(pub MetadataSchema = "etp.build-impact-snapshot.v3");
schema!(pub ProofSchema = "etp.build-impact-snapshot-publication-proof.v1");
schema!(pub GreenPointerSchema = "etp.build-impact-snapshot-green-pointer.v1");
schema!(pub RestoreSchema = "etp.build-impact-snapshot-restore.v2");
schema!(pub PublicationSchema = "etp.build-impact-snapshot-publication.v1");

/// The files of a snapshot.
pub mod files {
    pub const ARCHIVE: &str = "impact-index.zip";
    pub const METADATA: &str = "snapshot-metadata.json";
    pub const PROOF: &str = "snapshot-publication-proof.json";
    /// The index of a root that was restored across a change of the build graph. Under this name only a plan finds it.
    pub const PARTIAL_INDEX: &str = "etp-partial-graph-reuse.json";
}

/// What a store holds one snapshot for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotKey {
    pub repository: RepositoryName,
    pub etp_version: String,
    pub scope: String,
    pub input_fingerprint: Digest,
    pub commit: CommitId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotMetadata {
    pub schema_version: MetadataSchema,
    #[serde(flatten)]
    pub key: SnapshotKey,
    pub evidence_compatibility_version: EvidenceVersion,
    pub archive: Artifact,
    /// The hash of the index, which names every carrier by its own.
    pub content_sha256: Digest,
    pub carrier_count: usize,
    /// What its tests passed under. Known for a run of etp's own workflow.
    pub settings_fingerprint: Option<Digest>,
    /// Whether it has every test project, and all that they reference.
    pub complete_workspace: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PublicationProof {
    pub schema_version: ProofSchema,
    pub metadata_sha256: Digest,
    pub complete_workspace: bool,
    pub pointer_eligible: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GreenPointer {
    pub schema_version: GreenPointerSchema,
    #[serde(flatten)]
    pub key: SnapshotKey,
    pub branch: String,
    pub metadata_sha256: Digest,
    pub provider: Provider,
    pub run_id: String,
}

codes! {
    #[derive(Default)]
    pub enum Provider {
        /// A push that GitHub Actions runs
        #[default]
        GithubActions = "github-actions",
        /// A push pipeline of GitLab
        GitlabCi = "gitlab-ci",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreReceipt {
    pub schema_version: RestoreSchema,
    pub status: RestoreStatus,
    #[serde(flatten)]
    pub grounds: Grounds,
    pub requested_commit: CommitId,
    /// The commit to plan from.
    pub commit: Option<CommitId>,
    pub ancestor_distance: Option<usize>,
    pub graph_reuse: Option<GraphReuse>,
    pub snapshot_etp_version: Option<String>,
    pub snapshot_input_fingerprint: Option<Digest>,
    pub content_sha256: Option<Digest>,
    pub output_root: Option<Utf8PathBuf>,
    pub compatibility_metadata_checks: usize,
    pub incompatible_evidence_objects: usize,
    pub partial_fingerprint_directories: usize,
    pub partial_candidate_objects: usize,
    pub partial_validation_attempts: usize,
    pub ancestor_search_milliseconds: u64,
    pub commit_graph_fingerprint_milliseconds: u64,
}

codes! {
    #[derive(Default)]
    pub enum RestoreStatus {
        Restored = "restored",
        #[default]
        Unavailable = "unavailable",
    }
}

codes! {
    pub enum GraphReuse {
        Exact = "exact",
        Partial = "partial",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotPublication {
    pub schema_version: PublicationSchema,
    pub decision: PublicationDecision,
    #[serde(flatten)]
    pub grounds: Grounds,
    /// Of the snapshot that counts: the new one, or the one that was kept.
    pub snapshot: Option<SnapshotMetadata>,
    pub complete_workspace: bool,
    pub pointer_eligible: bool,
    pub object_root: Option<Utf8PathBuf>,
    /// The pointers that name this snapshot.
    pub pointer_path: Option<Utf8PathBuf>,
    pub green_pointer_path: Option<Utf8PathBuf>,
    pub existing_pointer_sha256: Option<Digest>,
}

impl SnapshotPublication {
    pub fn new(decision: PublicationDecision, grounds: Grounds, snapshot: Option<SnapshotMetadata>) -> Self {
        let complete_workspace = snapshot.as_ref().is_some_and(|snapshot| snapshot.complete_workspace);
        Self {
            schema_version: PublicationSchema::Current,
            decision,
            grounds,
            snapshot,
            complete_workspace,
            pointer_eligible: complete_workspace,
            object_root: None,
            pointer_path: None,
            green_pointer_path: None,
            existing_pointer_sha256: None,
        }
    }
}

impl SnapshotMetadata {
    /// `bytes` are those of the metadata's file.
    pub fn proof(&self, bytes: &[u8]) -> PublicationProof {
        PublicationProof {
            schema_version: ProofSchema::Current,
            metadata_sha256: Digest::of(bytes),
            complete_workspace: self.complete_workspace,
            pointer_eligible: self.complete_workspace,
        }
    }
}
