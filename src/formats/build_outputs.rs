//! `etp.build-outputs.v1`: what became of each call of the compiler, and the entries of a build-output store.

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::schema;
use crate::{
    model::{RepoPath, codes},
    sys::{Artifact, ArtifactTable, Digest},
};

schema!(pub OutputsSchema = "etp.build-outputs.v1");
schema!(pub EntrySchema = "etp.build-output-entry.v1");
schema!(pub InventorySchema = "etp.build-output-store.v1");

/// The `OutputManifest`, from a run root.
pub const MANIFEST: &str = "build/build-outputs.json";
/// The entries that a run's build made, until they are published.
pub const CANDIDATES: &str = "reusable-outputs";

codes! {
    #[derive(Default)]
    pub enum ReuseMode {
        /// Compile everything, and use no store
        #[default]
        Off = "off",
        /// Compile everything, and fail if the store holds other outputs for the same inputs
        Verify = "verify",
        /// Take from the store what it holds
        On = "on",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct OutputManifest {
    pub schema_version: OutputsSchema,
    pub mode: ReuseMode,
    pub store: Utf8PathBuf,
    /// By project.
    pub compilations: Vec<Compilation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Compilation {
    pub project: RepoPath,
    pub outcome: CompileOutcome,
    /// The hash of all its inputs.
    pub key: Option<Digest>,
    /// Why it cannot be reused.
    pub detail: Option<String>,
    /// The entry to publish, from the run root.
    pub candidate: Option<Artifact>,
}

codes! {
    pub enum CompileOutcome {
        /// The compiler did not run.
        Reused = "reused",
        /// It wrote what the store holds.
        Verified = "verified",
        Compiled = "compiled",
        NotReusable = "not-reusable",
        Failed = "failed",
        Mismatch = "mismatch",
    }
}

/// The table of contents of an entry, which is a ZIP file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct EntryHeader {
    pub schema_version: EntrySchema,
    pub key: Digest,
    pub project: RepoPath,
    /// Each is named by the compiler's option for it.
    pub files: ArtifactTable,
    /// The compiler's warnings, which a reuse prints again.
    pub messages: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Inventory {
    pub schema_version: InventorySchema,
    pub total_bytes: u64,
    /// The one that was used last comes first.
    pub entries: Vec<StoredEntry>,
    pub quarantined: Vec<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StoredEntry {
    pub key: Digest,
    /// None if the entry is damaged, or was not opened.
    pub project: Option<RepoPath>,
    pub bytes: u64,
    pub last_used_at_utc: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Pruning {
    pub removed: Vec<Digest>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct OutputPublication {
    pub published: usize,
    pub already_present: usize,
    pub quarantined: usize,
    /// One line for each entry that could not be published.
    pub failures: Vec<String>,
    pub reason_codes: Vec<super::publication::ItemReason>,
}
