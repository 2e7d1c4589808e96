//! Another green commit as a source of evidence: a test that no change since that commit can break need not run.

use super::{EvidenceSource, Refinement};
use crate::{
    build::carriers::Checkout,
    formats::{
        carrier_index::Problem,
        refinement::{Decision, RefinementReason, RefinementReceipt},
        scope::{Held, Scope, listed},
        selection::SelectionManifest,
    },
    git::Range,
    model::{CommitId, RepoPath},
    pipeline::{
        Context,
        build::roots,
        plan::{PlanOptions, Survey, select_from},
    },
    select,
    sys::Result,
};

pub struct GreenCommit {
    /// The plan from that commit to the head.
    pub since: SelectionManifest,
}

impl GreenCommit {
    /// The caller vouches that every test passes at the commit. It need not be an ancestor of the head.
    pub fn compare(context: &Context, planning: &PlanOptions, commit: &CommitId) -> Result<Self> {
        let range = Range { base_ref: Some(commit.to_string()), is_exact: true, ..planning.range.clone() };
        Ok(Self { since: select_from(Survey::take(context, &range)?, planning)?.manifest })
    }
}

impl EvidenceSource for GreenCommit {
    fn narrow(&self, checkout: Checkout, selection: &SelectionManifest) -> Result<Refinement> {
        let manifest = select::intersect(checkout.graph, selection, &self.since);
        let still_built = roots(&manifest);
        if manifest.selections == selection.selections && roots(selection).iter().all(|root| still_built.contains(root))
        {
            return Ok(Refinement::unchanged(selection, Decision::Retained, RefinementReason::Equivalent));
        }

        let before = Scope::of(selection);
        let after = Scope::of(&manifest);
        let is_dropped = |test: &_| before.holds(test) == Held::Yes && after.holds(test) == Held::No;
        let receipt = RefinementReceipt {
            decision: Decision::Narrowed,
            reason_codes: [RefinementReason::KnownGreen].into(),
            dropped_tests: listed(&manifest.test_projects).filter(is_dropped).count(),
            ..RefinementReceipt::of(selection)
        };
        Ok(Refinement { manifest, receipt })
    }

    fn gap(&self, _: &RepoPath) -> Option<Problem> {
        None
    }
}
