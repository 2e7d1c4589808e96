//! `etp.build-impact-index.v1`: the index of a carrier root, and the receipt of its inspection.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::schema;
use crate::{
    model::{CommitId, RepoPath, codes},
    sys::Digest,
};

schema!(pub IndexSchema = "etp.build-impact-index.v1");
schema!(pub InspectionSchema = "etp.build-impact-inspection.v1");

/// What a carrier's graph and hashes mean. Any version can be opened and copied; only the current one narrows a plan.
///
/// Raise it when the same assembly would give a carrier that compares or links differently.
/// 1: the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EvidenceVersion(pub u32);

impl EvidenceVersion {
    pub const CURRENT: Self = Self(1);
}

/// It holds no time and no absolute path, so equal builds give equal bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CarrierIndex {
    pub schema_version: IndexSchema,
    /// The commit that was built, if the checkout had no uncommitted change.
    pub commit: Option<CommitId>,
    pub projects: BTreeMap<RepoPath, ProjectEvidence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ProjectEvidence {
    pub evidence_version: EvidenceVersion,
    /// The hash of every file that went into the project and into the projects that it references.
    pub inputs: Digest,
    /// Why the build gave no evidence. `targets` is then empty.
    pub problem: Option<Problem>,
    pub targets: Vec<TargetEvidence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TargetEvidence {
    pub framework: String,
    /// The hash of the carrier's file, which is also its name.
    pub carrier: Digest,
    /// For a test project, the carriers of the copies of other projects that lie beside it: the code that its tests run.
    pub loads: BTreeMap<RepoPath, Digest>,
    /// For a test project, the hash of the rest of its output folder: packages, content and runtime settings.
    pub other_files: Option<Digest>,
    pub generated_sources: Vec<GeneratedSource>,
}

/// A source file that a generator added to the compilation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct GeneratedSource {
    /// The generator's assembly, its type and the name that it gave the file.
    pub path: String,
    pub sha256: Digest,
    pub bytes: u32,
}

/// Why there is no usable evidence for a project.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Problem {
    pub reason: Unusable,
    pub detail: String,
}

codes! {
    pub enum Unusable {
        Missing = "carrier-missing",
        Damaged = "carrier-damaged",
        OtherVersion = "carrier-evidence-version-differs",
        InputsChanged = "carrier-inputs-changed",
        AssemblyMissing = "assembly-missing",
        AssemblyMalformed = "assembly-malformed",
        AssemblyNative = "assembly-native",
        AssemblyRewritten = "assembly-rewritten",
        AssemblyStale = "assembly-stale",
        PdbMissing = "pdb-missing",
        PdbForeign = "pdb-foreign",
        PdbMalformed = "pdb-malformed",
        ChecksumUnsupported = "source-checksum-unsupported",
    }
}

impl Unusable {
    pub fn because(self, detail: impl ToString) -> Problem {
        Problem { reason: self, detail: detail.to_string() }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.reason, self.detail)
    }
}

impl ProjectEvidence {
    pub fn carriers(&self) -> impl Iterator<Item = Digest> {
        self.targets.iter().flat_map(|target| target.loads.values().copied().chain([target.carrier]))
    }
}

impl CarrierIndex {
    pub fn carriers(&self) -> BTreeSet<Digest> {
        self.projects.values().flat_map(ProjectEvidence::carriers).collect()
    }

    /// Each project of `newer` replaces the one here whole, even if its evidence is unusable.
    pub fn overlay(&mut self, newer: Self) {
        self.commit = newer.commit;
        self.projects.extend(newer.projects);
    }
}

/// A root, held against a checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Inspection {
    pub schema_version: InspectionSchema,
    /// Whether the root meets what was required of it.
    pub accepted: bool,
    /// Whether every test project, and all that they reference, has usable evidence.
    pub complete_workspace: bool,
    /// Why it was not accepted: a `Shortfall`, a colon and a project.
    pub reasons: Vec<String>,
    /// The projects of the root, and the required ones that it lacks.
    pub projects: Vec<InspectedProject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct InspectedProject {
    pub path: RepoPath,
    pub problem: Option<Problem>,
    pub frameworks: Vec<String>,
    pub generated_sources: Vec<GeneratedSource>,
}

codes! {
    pub enum Shortfall {
        RequiredMissing = "required-project-carrier-missing",
        RequiredUnusable = "required-project-carrier-unusable",
        Unusable = "project-carrier-unusable",
        Empty = "build-impact-index-empty",
    }
}
