//! `etp.compiler-baseline.v1`: the green build that a run started from. Also the reasons of snapshots and checkpoints.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{checkpoint::CheckpointPointer, schema};
use crate::{
    model::{CommitId, RepoPath, codes},
    sys::{ArtifactTable, Digest},
};

schema!(pub BaselineSchema = "etp.compiler-baseline.v1");
schema!(pub PartialReuseSchema = "etp.partial-graph-reuse.v1");
schema!(pub ImportSchema = "etp.local-baseline-import.v1");

/// Paths from a run root.
pub mod layout {
    pub const RECORD: &str = "inputs/baseline-restore.json";
    /// The index of the snapshot that the run's checkpoint is to be a delta of.
    pub const SNAPSHOT_INDEX: &str = "inputs/snapshot-index.mpack";
    pub const PARTIAL_REUSE: &str = "plan/partial-graph-reuse.json";
}

/// A repository's `OWNER/NAME`, in lower case, since git hosts ignore case in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RepositoryName(String);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BaselineRecord {
    pub schema_version: BaselineSchema,
    pub source: BaselineSource,
    /// The commit that the base carriers were built from.
    pub commit: Option<CommitId>,
    /// The hash of their index.
    pub content_sha256: Option<Digest>,
    pub reason_codes: Vec<BaselineReason>,
    /// Of the system, the build properties, the input policy and the partition settings.
    /// A green run vouches for these alone.
    pub settings_fingerprint: Digest,
    /// The part of that which comes from `--scope`, `--test-environment` and the variables of the build, if any is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Digest>,
    /// The hash of the plan's `--test-environment`, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_environment: Option<Digest>,
    /// The checkpoint whose head the plan starts from.
    pub parent: Option<CheckpointPointer>,
    pub local_baseline: Option<LocalBaseline>,
}

codes! {
    #[derive(Default)]
    pub enum BaselineSource {
        #[default]
        None = "none",
        /// A carrier root with no receipt.
        Supplied = "supplied",
        Snapshot = "snapshot",
        /// A snapshot of another build graph. Nothing of it is published again.
        PartialSnapshot = "partial-snapshot",
        Checkpoint = "checkpoint",
        /// A checkpoint's head, without its carriers.
        SourceOnly = "source-only",
        Local = "local-baseline",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalBaseline {
    pub zip_sha256: Digest,
    pub durations_use: DurationsUse,
}

codes! {
    pub enum DurationsUse {
        PartitionOnly = "partition-only",
        StaleIgnored = "stale-ignored",
        Superseded = "superseded",
        Absent = "absent",
    }
}

/// The receipt in an imported baseline's folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportReceipt {
    pub schema_version: ImportSchema,
    pub tool_version: String,
    pub zip_sha256: Digest,
    pub commit: CommitId,
    /// The hash of the carriers' index.
    pub input_fingerprint: Digest,
    pub carrier_count: usize,
    /// When the run that used the durations started.
    pub durations_generated_at: Option<Timestamp>,
    pub artifacts: ArtifactTable,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartialReuse {
    pub schema_version: PartialReuseSchema,
    pub reused: Vec<RepoPath>,
    /// Each with an `Invalidation`, a colon and the file at fault.
    pub invalidated: BTreeMap<RepoPath, String>,
}

codes! {
    pub enum Invalidation {
        ProjectAdded = "project-added",
        ProjectFileChanged = "project-file-changed",
        Dependency = "dependency-invalidated",
        CompilerReference = "compiler-reference-invalidated",
        InputRemoved = "graph-input-removed",
        InputChanged = "graph-input-changed",
        ImportChanged = "graph-import-changed",
        Unattributed = "graph-input-unattributed",
        AttributesChanged = "checkout-attributes-changed",
        Uncommitted = "working-tree-graph-input-changed",
    }
}

codes! {
    pub enum BaselineReason {
        Unavailable = "build-impact-baseline-unavailable",
        Ancestor = "build-impact-baseline-ancestor",
        NotSupplied = "not-supplied",
        PrecompileNarrowed = "precompile-narrowed",

        RunInvalid = "affected-tests-run-invalid",
        RunNotGreen = "affected-tests-run-not-green",
        BaseUnproven = "snapshot-base-unproven",
        RunUntested = "affected-tests-run-tested-nothing",
        RunDirty = "affected-tests-workspace-dirty",
        RunLocal = "local-incremental-not-certifiable",
        RunLocalBaseline = "local-baseline-not-certifiable",
        CheckoutDiffers = "checkout-not-tested-commit",
        CoverageIncomplete = "carrier-coverage-incomplete",
        GraphMismatch = "graph-fingerprint-mismatch",
        ExistingIdentical = "existing-object-identical",
        ExistingValidated = "existing-object-validated",
        ExistingDiffers = "existing-object-differs",

        SnapshotNotFound = "snapshot-not-found",
        SnapshotIncomplete = "snapshot-incomplete",
        SnapshotSettingsMismatch = "snapshot-settings-mismatch",
        SnapshotDamaged = "snapshot-damaged",
        SourceCommitMismatch = "snapshot-source-commit-mismatch",
        AncestorRestored = "snapshot-ancestor-restored",
        AncestorNotFound = "snapshot-ancestor-not-found",
        AncestorLineageUnavailable = "snapshot-ancestor-lineage-unavailable",
        GraphFingerprintChanged = "snapshot-graph-fingerprint-changed",
        CompatibleVersionRestored = "snapshot-compatible-version-restored",
        CompatibilityUnproven = "snapshot-evidence-compatibility-unproven",
        MetadataLimit = "snapshot-compatibility-metadata-limit",
        VersionScanTruncated = "snapshot-version-scan-truncated",
        PartialReuse = "snapshot-partial-reuse",
        PartialInvalidated = "snapshot-partial-reuse-invalidated",
        PartialNotFound = "snapshot-partial-reuse-not-found",
        PartialGraphUnchanged = "snapshot-partial-reuse-graph-unchanged",
        PartialWorkspaceUnproven = "snapshot-partial-reuse-workspace-graph-unproven",
        PartialCommitUnavailable = "snapshot-partial-reuse-commit-graph-unavailable",
        PartialLineageUnavailable = "snapshot-partial-reuse-lineage-unavailable",
        PartialValidationLimit = "snapshot-partial-reuse-validation-limit",
        PartialScanTruncated = "snapshot-partial-reuse-fingerprint-scan-truncated",
        PromotionUnproven = "snapshot-green-promotion-unproven",
        GreenPointerNewer = "snapshot-green-pointer-newer",
        GreenLineageUnrelated = "snapshot-green-pointer-lineage-unrelated",

        StoreUnavailable = "checkpoint-store-unavailable",
        CheckpointNotFound = "checkpoint-not-found",
        ObjectUnavailable = "checkpoint-object-unavailable",
        SnapshotUnavailable = "checkpoint-base-snapshot-unavailable",
        SnapshotMismatch = "checkpoint-base-snapshot-mismatch",
        PointerInvalid = "checkpoint-pointer-invalid",
        ManifestInvalid = "checkpoint-manifest-invalid",
        ReceiptInvalid = "checkpoint-receipt-invalid",
        ReceiptNotGreen = "checkpoint-receipt-not-green",
        RepositoryMismatch = "checkpoint-repository-mismatch",
        PullRequestMismatch = "checkpoint-pull-request-mismatch",
        WorkspaceMismatch = "checkpoint-workspace-mismatch",
        HeadNotAncestor = "checkpoint-head-not-ancestor",
        HeadNotCurrent = "checkpoint-head-not-current",
        BaseMismatch = "checkpoint-base-mismatch",
        BaseAdvanced = "checkpoint-base-advanced",
        SchemaMismatch = "checkpoint-schema-mismatch",
        ToolMismatch = "checkpoint-tool-mismatch",
        CompilerMismatch = "checkpoint-compiler-mismatch",
        SettingsMismatch = "checkpoint-settings-mismatch",
        PlanBaseUnproven = "checkpoint-plan-base-unproven",
        ParentMismatch = "checkpoint-parent-mismatch",
        NothingExecuted = "checkpoint-nothing-executed",
        HeadAlreadyCertified = "checkpoint-head-already-certified",
        Superseded = "checkpoint-superseded",
    }
}

codes! {
    pub enum PublicationDecision {
        /// A snapshot's candidate was written.
        Create = "create",
        /// A checkpoint may take the place of the current one.
        Publish = "publish",
        NoOp = "no-op",
        Published = "published",
        AlreadyPublished = "already-published",
        Reject = "reject",
    }
}

/// Why something was, or was not, done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grounds {
    pub reason_codes: Vec<BaselineReason>,
    pub details: Vec<String>,
}

impl BaselineReason {
    pub fn because(self, detail: impl ToString) -> Grounds {
        Grounds { reason_codes: vec![self], details: vec![detail.to_string()] }
    }

    pub fn unless(self, holds: bool, detail: impl ToString) -> Result<(), Grounds> {
        if holds { Ok(()) } else { Err(self.because(detail)) }
    }
}

impl Grounds {
    pub fn add(&mut self, more: Self) {
        self.reason_codes.extend(more.reason_codes);
        self.details.extend(more.details);
    }
}

impl From<BaselineReason> for Grounds {
    fn from(reason: BaselineReason) -> Self {
        Self { reason_codes: vec![reason], details: Vec::new() }
    }
}

impl std::error::Error for Grounds {}

impl fmt::Display for Grounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let codes = Vec::from_iter(self.reason_codes.iter().map(|reason| reason.code())).join(", ");
        if self.details.is_empty() { f.write_str(&codes) } else { write!(f, "{} [{codes}]", self.details.join("; ")) }
    }
}

impl std::str::FromStr for RepositoryName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.split('/').any(|step| step.trim().is_empty()) || text.contains(char::is_control) {
            Err("expected a repository's name, such as OWNER/NAME")
        } else {
            Ok(Self(text.to_lowercase()))
        }
    }
}

impl TryFrom<String> for RepositoryName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl RepositoryName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
