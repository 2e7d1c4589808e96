//! `etp.publication-intent.v1` and `etp.publication-receipt.v1`: what a finalized run may publish, and what it has.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{schema, workflow_receipt::RunStatus};
use crate::{
    model::codes,
    sys::{ArtifactTable, Digest},
};

schema!(pub IntentSchema = "etp.publication-intent.v1");
schema!(pub PublicationSchema = "etp.publication-receipt.v1");
schema!(pub OwnFolder = ".");

/// Paths from a run root.
pub mod layout {
    pub const INTENT: &str = "publication-intent.json";
    pub const RECEIPT: &str = "publication-receipt.json";
    pub const LOCK: &str = "publication.lock";
    pub const CHECKPOINT: &str = "checkpoint-publication.json";
    pub const CHECKPOINT_STAGING: &str = "publication/checkpoint";
    pub const SNAPSHOT: &str = "snapshot-publication.json";
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub schema_version: IntentSchema,
    /// An intent describes the folder that holds it, wherever that is moved.
    pub run_root: OwnFolder,
    /// Of the run's receipt, which lists the hash of every other file.
    pub receipt_sha256: Digest,
    pub status: RunStatus,
    pub certified: bool,
    /// The small files that say what there is to publish.
    pub manifests: ArtifactTable,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PublicationReceipt {
    pub schema_version: PublicationSchema,
    pub intent_sha256: Digest,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub item: Item,
    pub status: ItemStatus,
    pub reason: Option<ItemReason>,
    pub message: String,
    /// Of what was published.
    pub sha256: Option<Digest>,
    /// Of the flags that said where to.
    pub identity_sha256: Option<Digest>,
    /// The files of an archive.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub entries: ArtifactTable,
    pub completed_at_utc: Timestamp,
}

codes! {
    /// In the order in which they are published.
    pub enum Item {
        GreenTree = "green-tree",
        Checkpoint = "checkpoint",
        Snapshot = "snapshot",
        BuildOutputs = "build-outputs",
        EvidenceArchive = "evidence-archive",
    }
}

codes! {
    pub enum ItemStatus {
        Published = "published",
        AlreadyPresent = "already-present",
        Skipped = "skipped-precondition",
        Incomplete = "published-incomplete",
        Failed = "failed",
    }
}

codes! {
    pub enum ItemReason {
        NotGreen = "certification-not-green",
        SnapshotIncomplete = "snapshot-not-certified-complete",
        ReuseOff = "build-output-reuse-off",
        InputMissing = "host-input-missing",
        SealMissing = "seal-preparation-missing",
        ReceiptMismatch = "certification-receipt-mismatch",
        PointerNeedsPromotion = "snapshot-pointer-update-requires-green-promotion",
        OutputManifestMissing = "build-output-manifest-missing",
        Unbound = "unbound-publication",
    }
}

impl Attempt {
    /// A skip for want of something that the host supplies says nothing of an earlier failure.
    fn is_decisive(&self) -> bool {
        self.status != ItemStatus::Skipped
            || !matches!(self.reason, Some(ItemReason::InputMissing | ItemReason::SealMissing))
    }
}

impl PublicationReceipt {
    /// The attempt that settles an item.
    pub fn settling(&self, item: Item) -> Option<&Attempt> {
        self.attempts.iter().rfind(|attempt| attempt.item == item && attempt.is_decisive())
    }

    /// The items that have failed, and have not succeeded since.
    pub fn unsettled(&self) -> impl Iterator<Item = &Attempt> {
        let settling = Item::ALL.iter().filter_map(|&item| self.settling(item));
        settling.filter(|attempt| matches!(attempt.status, ItemStatus::Failed | ItemStatus::Incomplete))
    }
}
