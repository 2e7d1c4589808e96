//! `etp.ci-post-build-refinement.v1`: what the compiled assemblies took out of a plan, and why the rest stayed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Reason, carrier_index::Problem, schema, selection::SelectionManifest};
use crate::model::{CommitId, RepoPath, codes};

schema!(pub RefinementSchema = "etp.ci-post-build-refinement.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RefinementReceipt {
    pub schema_version: RefinementSchema,
    pub decision: Decision,
    pub reason_codes: BTreeSet<RefinementReason>,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    /// How many test methods were taken out.
    pub dropped_tests: usize,
    /// The tests that a recorded result stands for. They are not among the dropped.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reused_tests: usize,
    pub diagnostic_evidence: DiagnosticEvidence,
    /// Milliseconds by stage.
    pub stage_timings: BTreeMap<Stage, u64>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl RefinementReceipt {
    /// Takes in what one more source of evidence found.
    pub fn add(&mut self, later: Self) {
        if later.decision != Decision::Retained {
            self.decision = later.decision;
        }
        self.reason_codes.extend(later.reason_codes);
        self.dropped_tests += later.dropped_tests;
        self.reused_tests += later.reused_tests;
        for (stage, milliseconds) in later.stage_timings {
            *self.stage_timings.entry(stage).or_default() += milliseconds;
        }
        let evidence = &mut self.diagnostic_evidence;
        let found = later.diagnostic_evidence;
        evidence.compiler_decided_test_projects.extend(found.compiler_decided_test_projects);
        evidence.undecided_test_projects.extend(found.undecided_test_projects);
        evidence.superseded_source_scopes.extend(found.superseded_source_scopes);
        // The last source saw every scope that remains.
        evidence.widening_scopes = found.widening_scopes;
    }

    /// Of a plan that stays as it is.
    pub fn of(plan: &SelectionManifest) -> Self {
        Self { base_commit: plan.base_commit.clone(), head_commit: plan.head_commit.clone(), ..Self::default() }
    }
}

codes! {
    #[derive(Default)]
    pub enum Decision {
        Narrowed = "narrowed",
        #[default]
        Retained = "retained",
        /// The plan may not run as it is.
        Rejected = "rejected",
    }
}

codes! {
    pub enum RefinementReason {
        Narrowed = "post-build-strict-narrowing",
        SupersedesSource = "post-build-compiler-supersedes-source",
        Equivalent = "post-build-candidate-equivalent",
        NothingToRefine = "post-build-nothing-to-refine",
        EvidenceUnusable = "post-build-impact-index-unusable",
        ComparedWithBase = "build-impact-index-base-compared",
        PredecessorComposed = "build-impact-index-predecessor-composed",
        EvidenceMismatch = "post-build-source-scope-evidence-mismatch",
        /// No change since another green commit can break the tests that were taken out.
        KnownGreen = "known-green-state",
        /// The tests that were taken out have passed before, and nothing that they used has changed.
        ResultsHold = "recorded-results-hold",
        ForcedFullRetained = "post-build-source-scope-forced-full",
        ForcedFullRejected = "post-build-forced-full-not-allowed",
    }
}

codes! {
    pub enum Stage {
        RootLoad = "build-impact-snapshot-load",
        Extraction = "build-impact-assembly-impact-read",
        Refine = "build-impact-index-refine",
        Partitioning = "candidate-partitioning",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DiagnosticEvidence {
    /// The drop proof: for these projects, every test was listed and solved from complete compiled evidence.
    pub compiler_decided_test_projects: Vec<DecidedProject>,
    /// The test projects that keep the source plan.
    pub undecided_test_projects: Vec<UndecidedProject>,
    /// The ids of the whole projects and classes that fewer tests replace.
    pub superseded_source_scopes: Vec<String>,
    /// The whole projects and classes that remain.
    pub widening_scopes: Vec<WideningScope>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DecidedProject {
    pub path: RepoPath,
    /// The tests in its assemblies.
    pub tests: usize,
    /// The ids of the tests that were taken out.
    pub dropped: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct UndecidedProject {
    pub path: RepoPath,
    pub reason: Kept,
    pub detail: String,
    /// What is wrong with the evidence, if that is the cause.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WideningScope {
    pub id: String,
    pub kept_because: Kept,
    pub reasons: Vec<Reason>,
    /// Up to ten of the changed files that cause it.
    pub changed_inputs: Vec<RepoPath>,
}

codes! {
    /// Why a part of the source plan stays.
    pub enum Kept {
        NotDecided = "post-build-source-scope-not-compiler-decided",
        InventoryIncomplete = "post-build-source-scope-inventory-incomplete",
        InventoryEmpty = "post-build-source-scope-inventory-empty",
        /// What its tests load differs from the base in more than code.
        OutputChanged = "post-build-source-scope-output-changed",
        /// It has a cause that assemblies do not show.
        Unsupported = "post-build-source-scope-unsupported",
        SourceUnindexed = "build-impact-index-changed-source-unindexed",
        /// Every test in it reaches a change.
        Reached = "post-build-source-scope-reached",
    }
}
