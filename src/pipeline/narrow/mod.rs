//! The narrow stage: takes out of a selection the tests that some source of evidence can prove to be unaffected.
//!
//! A source gathers its evidence and answers for each test: keep, or drop with a proof. `select::refine` rewrites the
//! selection by those answers. The sources are asked in order, each about the tests that the ones before it kept.

mod carriers;
mod edits;
mod green;
mod recorded;

pub use carriers::Carriers;
pub use green::GreenCommit;
pub use recorded::RecordedResults;

use super::Context;
use crate::{
    build::carriers::Checkout,
    formats::{
        carrier_index::Problem,
        refinement::{Decision, RefinementReason, RefinementReceipt},
        selection::SelectionManifest,
        workflow::Phase,
    },
    model::RepoPath,
    pipeline::plan::suite,
    report::events::Event,
    sys::Result,
};

pub trait EvidenceSource {
    /// The selection without the tests that this source has a drop proof for. Missing or stale evidence drops nothing.
    fn narrow(&self, checkout: Checkout, selection: &SelectionManifest) -> Result<Refinement>;

    /// Whether what it has kept is so surely needed, or so quick, that asking the later sources would take longer.
    fn has_last_word(&self) -> bool {
        false
    }

    /// Why later runs would find no evidence here of a test project, if they look to this source at all.
    fn gap(&self, project: &RepoPath) -> Option<Problem>;
}

pub struct Narrowing<'a> {
    pub checkout: Checkout<'a>,
    pub selection: &'a SelectionManifest,
    pub sources: &'a [&'a dyn EvidenceSource],
    /// Whether a selection that was forced to hold every test may go on though it leaves gaps in the evidence.
    pub allow_gaps: bool,
}

pub struct Refinement {
    pub manifest: SelectionManifest,
    pub receipt: RefinementReceipt,
}

impl Refinement {
    pub fn unchanged(selection: &SelectionManifest, decision: Decision, reason: RefinementReason) -> Self {
        let receipt = RefinementReceipt { decision, reason_codes: [reason].into(), ..RefinementReceipt::of(selection) };
        Self { manifest: selection.clone(), receipt }
    }
}

pub fn narrow(context: &Context, narrowing: &Narrowing) -> Result<Refinement> {
    let refinement = context.events.phase(Phase::PostBuildRefinement, |notes| {
        let refinement = narrowing.decide(context)?;
        notes.add("decision", refinement.receipt.decision);
        notes.add("droppedTests", refinement.receipt.dropped_tests);
        Ok(refinement)
    })?;
    context.events.tell(&Event::Narrowed { receipt: &refinement.receipt });
    Ok(refinement)
}

impl Narrowing<'_> {
    /// The work of [`narrow`], for a caller that tells of it as a part of another phase.
    pub fn decide(&self, context: &Context) -> Result<Refinement> {
        if suite::is_forced_full(self.selection) {
            return Ok(self.judge_forced_full(context));
        }
        let mut narrowed: Option<SelectionManifest> = None;
        let mut receipt = RefinementReceipt::of(self.selection);
        for source in self.sources {
            let refinement = source.narrow(self.checkout, narrowed.as_ref().unwrap_or(self.selection))?;
            receipt.add(refinement.receipt);
            narrowed = Some(refinement.manifest);
            if source.has_last_word() {
                break;
            }
        }
        Ok(Refinement { manifest: narrowed.unwrap_or_else(|| self.selection.clone()), receipt })
    }

    /// A forced run loses no test. Later runs start from it, so it must also leave evidence of every test project.
    fn judge_forced_full(&self, context: &Context) -> Refinement {
        let mut has_gaps = false;
        for selected in &self.selection.selections {
            let project = &selected.project_path;
            for problem in self.sources.iter().filter_map(|source| source.gap(project)) {
                context.events.note(format!("{project} gives no carrier: {}", problem.detail));
                has_gaps = true;
            }
        }
        if has_gaps && !self.allow_gaps {
            Refinement::unchanged(self.selection, Decision::Rejected, RefinementReason::ForcedFullRejected)
        } else {
            Refinement::unchanged(self.selection, Decision::Retained, RefinementReason::ForcedFullRetained)
        }
    }
}
