//! The documents of the green-tree protocol, in the order in which a run makes them.

use camino::Utf8PathBuf;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    schema,
    trust::{Count, Fingerprint, GitId, LaneOutcome, Name, Named, Refusal, Validity, Verdict},
    validation::{Contract, Scope},
};
use crate::{
    model::codes,
    sys::{Artifact, ArtifactTable, Digest, InnerPath},
};

schema!(pub ObligationDraftSchema = "etp.green-tree-obligation-draft.v1");
schema!(pub ObligationSchema = "etp.green-tree-obligation.v1");
schema!(pub ProposalDraftSchema = "etp.green-tree-proposal-draft.v1");
schema!(pub ProposalSchema = "etp.green-tree-proposal.v1");
schema!(pub AuthoritySchema = "etp.green-tree-authority.v1");
schema!(pub VerificationSchema = "etp.green-tree-verification.v1");
schema!(pub RecordSchema = "etp.green-tree-record.v1");
schema!(pub SealSchema = "etp.green-tree-seal-preparation.v1");
schema!(pub PreparationSchema = "etp.green-tree-workflow-preparation.v1");
schema!(pub FinalizationSchema = "etp.green-tree-workflow-finalization.v1");

/// Paths from an artifact root.
pub mod layout {
    /// The selection and the partitions, as they were before the build.
    pub const OBLIGATION: &str = "obligation";
    /// The evidence of a run root, in a folder that is named by the hash of its receipt.
    pub const TERMINAL: &str = "terminal";
    pub const RECORD: &str = "trusted-record.json";
    pub const SEAL: &str = "seal-preparation.json";
    /// A copy of the trusted record that is reused, with its artifacts.
    pub const REUSED: &str = "reused";
}

/// Who may seal a tree, and how far the seal reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub protected_branch: Name,
    /// The job that seals.
    pub finalizer: Name,
    /// Whether another commit of the same tree may reuse the result.
    pub allow_tree_equivalence: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObligationDraft {
    #[schemars(with = "String")]
    pub schema_version: ObligationDraftSchema,
    pub repository: Name,
    pub tested_head: GitId,
    pub tested_tree: GitId,
    pub contract: Contract,
    pub scope: Scope,
    pub policy: Policy,
    /// From the artifact root.
    #[schemars(with = "String")]
    pub selection_manifest: InnerPath,
    #[schemars(with = "String")]
    pub partition_manifest: InnerPath,
}

/// What a run must build and test, fixed before it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Obligation {
    pub schema_version: ObligationSchema,
    pub identity: TreeIdentity,
    pub contract: Contract,
    pub scope: Scope,
    pub policy: Policy,
    pub selection_manifest: Artifact,
    pub partition_manifest: Artifact,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TreeIdentity {
    /// Of all the rest. Under tree equivalence, of all but the head.
    pub obligation_id: Fingerprint,
    pub repository: Name,
    pub tested_head: GitId,
    pub tested_tree: GitId,
    pub validation_fingerprint: Fingerprint,
    pub scope_fingerprint: Fingerprint,
    pub policy_fingerprint: Fingerprint,
}

/// A run of CI.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    /// Only `pull_request`, `push` and `merge_group` can seal.
    pub event: Name,
    pub run_id: Name,
    pub run_attempt: Count,
    pub workflow: Name,
    #[serde(rename = "ref")]
    pub git_ref: Name,
    /// Where the tested commit comes from.
    pub head_repository: Name,
    pub pull_request_number: Option<Count>,
    pub base_commit: GitId,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProposalDraft {
    #[schemars(with = "String")]
    pub schema_version: ProposalDraftSchema,
    /// The file of `green-tree obligation create`, from the draft's folder.
    #[schemars(with = "String")]
    pub obligation: InnerPath,
    pub source: Source,
    pub valid_for_hours: Count,
    pub lanes: Named<LaneDraft>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaneDraft {
    pub outcome: LaneOutcome,
    pub tested_head: GitId,
    pub tested_tree: GitId,
    /// Files, from the artifact root.
    #[schemars(with = "Vec<String>")]
    pub artifacts: Vec<InnerPath>,
}

/// A claim that a run met its obligation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proposal {
    pub schema_version: ProposalSchema,
    pub obligation: Obligation,
    pub source: Source,
    pub validity: Validity,
    pub lanes: Named<LaneReceipt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LaneReceipt {
    pub outcome: LaneOutcome,
    pub tested_head: GitId,
    pub tested_tree: GitId,
    pub artifacts: ArtifactTable,
}

/// What the CI system says of the run that asks to seal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Authority {
    #[schemars(with = "String")]
    pub schema_version: AuthoritySchema,
    /// Only `same-dag-finalizer` can seal.
    pub authority_kind: Name,
    /// Only `in_progress` can seal.
    pub run_status: Name,
    pub repository: Name,
    pub tested_head: GitId,
    pub source: Source,
    pub protected_branch: Name,
    pub finalizer: Name,
    /// Whether the workflows, and the scripts that they call, are those of the protected branch.
    pub protected_definitions_unchanged: bool,
    /// The jobs that the finalizer waited for.
    pub needs: Named<LaneOutcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Verification {
    pub schema_version: VerificationSchema,
    pub proposal_fingerprint: Fingerprint,
    pub authority: Authority,
    pub verifier_identity: Name,
    pub verified_at_utc: Timestamp,
}

/// What the trusted store keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustedRecord {
    pub schema_version: RecordSchema,
    pub proposal: Proposal,
    pub verification: Verification,
}

/// All that a transport needs to publish a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SealPreparation {
    pub schema_version: SealSchema,
    pub disposition: Disposition,
    /// The folder in the store that takes the record, as `trusted-record.json`, and the copy candidates.
    pub publication_key: String,
    /// Of the record's file.
    pub record_sha256: Digest,
    pub record: TrustedRecord,
    pub copy_candidates: ArtifactTable,
}

codes! {
    pub enum Disposition {
        Publish = "publish",
        /// The existing record is this one.
        Identical = "already-present",
        /// The existing record is another run's, and settles the same obligation.
        Equivalent = "already-satisfied",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preparation {
    pub schema_version: PreparationSchema,
    pub decision: Verdict,
    /// Why the run must execute.
    pub refusal: Option<Refusal>,
    pub obligation: Obligation,
    /// From the folder of this file if it lies in there, and else absolute.
    pub artifact_root: Utf8PathBuf,
    /// Of the run root's plan. It ties later evidence to this one run, and is no part of the obligation.
    pub native_plan_sha256: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finalization {
    pub schema_version: FinalizationSchema,
    pub status: FinalStatus,
    pub identity: TreeIdentity,
    /// The run whose tests stand for this tree.
    pub source: Source,
    /// None unless a seal was prepared.
    pub publication_key: Option<String>,
    /// Why a green run was not sealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

codes! {
    pub enum FinalStatus {
        Reused = "reused",
        SealPrepared = "seal-prepared",
        NotSealed = "not-sealed",
    }
}

impl Proposal {
    /// Every file that it names.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        let lanes = self.lanes.0.values().flat_map(|lane| lane.artifacts.iter());
        lanes.chain([&self.obligation.selection_manifest, &self.obligation.partition_manifest])
    }
}
