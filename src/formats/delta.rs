//! How one set of carriers differs from another, the overlays that say so, and the envelope that carries a set.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    baseline::RepositoryName,
    carrier_index::{CarrierIndex, ProjectEvidence},
    schema,
    workflow::Checked,
};
use crate::{
    model::{CommitId, RepoPath, codes},
    sys::{Artifact, Digest},
};

schema!(pub EnvelopeSchema = "etp.build-impact-delta-archive.v1");
schema!(pub EnvelopeReceiptSchema = "etp.build-impact-delta-archive-receipt.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delta {
    /// The commit that the result was built from.
    pub commit: Option<CommitId>,
    pub upserts: BTreeMap<RepoPath, ProjectEvidence>,
    /// Projects of the base that the result lacks.
    pub tombstones: BTreeSet<RepoPath>,
}

/// A document, with the carriers that its deltas name and their base lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle<T> {
    pub document: Checked<T>,
    /// By hash, in hexadecimal.
    pub carriers: BTreeMap<Digest, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overlay {
    pub schema_version: OverlaySchema,
    pub repository: RepositoryName,
    pub base_or_merge_base_sha: CommitId,
    /// The hash of the index that it is laid over. None if it needs no base.
    pub base_content_sha256: Option<Digest>,
    /// The checkpoint that `certified` comes from.
    pub checkpoint_fingerprint: Option<Digest>,
    pub certified: Option<Delta>,
    /// A build of the current head that no test has vouched for, laid over the rest.
    pub current: Option<Delta>,
    pub prepared: Option<Prepared>,
}

codes! {
    pub enum OverlaySchema {
        Certified = "etp.build-impact-overlay.v2",
        Ephemeral = "etp.build-impact-ephemeral-overlay.v3",
    }
}

/// The manifest of `etp prepare` that an overlay was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prepared {
    pub sha256: Digest,
    pub build_properties_fingerprint: Digest,
}

/// The `manifest.json` of an envelope. A fragment is one project's evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub schema_version: EnvelopeSchema,
    pub archive: Artifact,
    pub uncompressed_length: u64,
    pub file_count: usize,
    pub fragment_count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvelopeReceipt {
    pub schema_version: EnvelopeReceiptSchema,
    pub fragment_count: usize,
    pub excluded_fragments: Vec<RepoPath>,
    /// None if there was nothing to pack.
    pub envelope: Option<Envelope>,
}

impl Delta {
    pub fn between(base: &CarrierIndex, result: &CarrierIndex) -> Self {
        let differing = result.projects.iter().filter(|(path, evidence)| base.projects.get(*path) != Some(evidence));
        Self {
            commit: result.commit.clone(),
            upserts: differing.map(|(path, evidence)| (path.clone(), evidence.clone())).collect(),
            tombstones: base.projects.keys().filter(|path| !result.projects.contains_key(*path)).cloned().collect(),
        }
    }

    pub fn apply(&self, base: &mut CarrierIndex) {
        base.commit.clone_from(&self.commit);
        base.projects.retain(|path, _| !self.tombstones.contains(path));
        base.projects.extend(self.upserts.clone());
    }

    pub fn carriers(&self) -> BTreeSet<Digest> {
        self.upserts.values().flat_map(ProjectEvidence::carriers).collect()
    }
}
