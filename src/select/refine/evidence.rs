//! The question that narrowing puts to a source of evidence about each test, and how carriers answer it.

use super::{
    causes::{Causes, Proof},
    verdict::Verdict,
};
use crate::{formats::selection::Selection, model::TestId};

/// What one source knows about the tests of one project.
pub trait Evidence {
    /// The tests that it can answer for.
    fn inventory(&self) -> &Verdict;

    /// Whether it can see every cause for which the plan holds this selection. If not, no test of it is asked about.
    fn can_judge(&self, selection: &Selection) -> bool;

    fn answer(&self, selection: &Selection, test: &TestId) -> Answer;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Keep,
    Drop(Proof),
}

/// What the solver found in a project's carriers, for each kind of proof that they allow. There is at least one.
pub struct Solved<'a> {
    pub causes: &'a Causes<'a>,
    pub verdicts: &'a [(Proof, Verdict)],
}

impl Solved<'_> {
    fn verdicts_on(&self, selection: &Selection) -> impl Iterator<Item = &(Proof, Verdict)> {
        self.verdicts.iter().filter(|(proof, _)| self.causes.allow_for(selection, *proof))
    }
}

impl Evidence for Solved<'_> {
    fn inventory(&self) -> &Verdict {
        // Every proof lists the tests of the same assemblies.
        &self.verdicts[0].1
    }

    fn can_judge(&self, selection: &Selection) -> bool {
        self.verdicts_on(selection).next().is_some()
    }

    fn answer(&self, selection: &Selection, test: &TestId) -> Answer {
        let sparing = self.verdicts_on(selection).find(|(_, verdict)| !verdict.reaches(test));
        sparing.map_or(Answer::Keep, |(proof, _)| Answer::Drop(*proof))
    }
}
