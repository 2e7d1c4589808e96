//! Rewrites a plan without the tests that have a drop proof.

use std::collections::BTreeSet;

use super::{
    Doubt,
    causes::{Causes, Proof},
    evidence::{Answer, Evidence, Solved},
    verdict::Verdict,
};
use crate::{
    formats::{
        refinement::{DecidedProject, DiagnosticEvidence, Kept, UndecidedProject, WideningScope},
        selection::{Selection, SelectionKind, SelectionManifest},
    },
    model::TestId,
};

const MOST_INPUTS_LISTED: usize = 10;

type Decided<'a> = (Causes<'a>, Result<Vec<(Proof, Verdict)>, Doubt>);

pub fn narrow(plan: &SelectionManifest, projects: &[Decided]) -> (SelectionManifest, DiagnosticEvidence) {
    let mut narrowing = Narrowing { plan: plan.clone(), evidence: DiagnosticEvidence::default() };
    let known: BTreeSet<_> = projects.iter().map(|(causes, _)| causes.path).collect();
    narrowing.plan.selections.retain(|selection| !known.contains(&selection.project_path));
    for (causes, verdicts) in projects {
        match verdicts {
            Ok(verdicts) => narrowing.decided(causes, &Solved { causes, verdicts }),
            Err(doubt) => narrowing.undecided(causes, doubt),
        }
    }
    narrowing.plan.selections.sort_by(|a, b| a.project_path.cmp(&b.project_path));
    (narrowing.plan, narrowing.evidence)
}

struct Narrowing {
    plan: SelectionManifest,
    evidence: DiagnosticEvidence,
}

impl Narrowing {
    fn undecided(&mut self, causes: &Causes, doubt: &Doubt) {
        for selection in &causes.selections {
            self.keep(causes, selection, doubt.reason);
        }
        let Doubt { reason, detail, problem } = doubt.clone();
        self.evidence.undecided_test_projects.push(UndecidedProject {
            path: causes.path.clone(),
            reason,
            detail,
            problem,
        });
    }

    fn decided(&mut self, causes: &Causes, evidence: &dyn Evidence) {
        let inventory = evidence.inventory();
        let gap = self.gap_in(causes, inventory);
        let mut dropped = Vec::new();
        for &selection in &causes.selections {
            if !evidence.can_judge(selection) {
                self.keep(causes, selection, Kept::Unsupported);
                continue;
            }
            if let Some(gap) = gap
                && selection.kind != SelectionKind::Method
            {
                self.keep(causes, selection, gap);
                continue;
            }
            let is_spared = |test: &TestId| evidence.answer(selection, test) != Answer::Keep;
            let (spared, reached): (Vec<_>, Vec<_>) = inventory.tests_in(selection).into_iter().partition(is_spared);
            if spared.is_empty() {
                self.keep(causes, selection, Kept::Reached);
                continue;
            }
            dropped.extend(spared.iter().map(Selection::id_of));
            for test in reached {
                let method = Selection::method(test, selection.reasons.clone());
                self.plan.selections.push(Selection { witness: selection.witness, ..method });
            }
            self.supersede(causes, selection, inventory);
        }
        let tests = inventory.classes.values().map(|class| class.methods.len()).sum();
        self.evidence.compiler_decided_test_projects.push(DecidedProject { path: causes.path.clone(), tests, dropped });
    }

    /// Why the compiled inventory cannot stand for a whole class or project.
    fn gap_in(&self, causes: &Causes, inventory: &Verdict) -> Option<Kept> {
        let from_source = self.plan.test_projects.iter().filter(|project| project.path == *causes.path);
        let lacks_one = from_source.flat_map(|project| &project.classes).any(|class| {
            let mut certain = class.methods.iter().filter(|method| !class.conditional.contains(method));
            certain.any(|method| !inventory.lists(&class.name, method))
        });
        if inventory.classes.is_empty() {
            Some(Kept::InventoryEmpty)
        } else {
            (lacks_one || !inventory.is_complete).then_some(Kept::InventoryIncomplete)
        }
    }

    fn keep(&mut self, causes: &Causes, selection: &Selection, kept_because: Kept) {
        self.plan.selections.push(selection.clone());
        if selection.kind != SelectionKind::Method {
            let files =
                causes.widenings().map(|widening| &widening.file).chain(causes.inputs().map(|input| &input.path));
            self.evidence.widening_scopes.push(WideningScope {
                id: selection.id.clone(),
                kept_because,
                reasons: selection.reasons.clone(),
                changed_inputs: BTreeSet::from_iter(files).into_iter().take(MOST_INPUTS_LISTED).cloned().collect(),
            });
        }
    }

    /// A class or project selection has been replaced by single methods, so the plan takes over the compiled list of
    /// tests that they come from.
    fn supersede(&mut self, causes: &Causes, selection: &Selection, inventory: &Verdict) {
        if selection.kind == SelectionKind::Method {
            return;
        }
        self.evidence.superseded_source_scopes.push(selection.id.clone());
        for project in self.plan.test_projects.iter_mut().filter(|project| project.path == *causes.path) {
            if selection.kind == SelectionKind::Project {
                project.classes = inventory.classes.values().cloned().collect();
                project.inventory_complete = true;
            }
            for class in project.classes.iter_mut().filter(|class| selection.class_name.as_ref() == Some(&class.name)) {
                *class = inventory.classes[&class.name].clone();
            }
        }
        if selection.kind == SelectionKind::Project {
            self.plan.widenings.retain_mut(|widening| {
                let was_alone = widening.test_projects == [causes.path.clone()];
                widening.test_projects.retain(|path| path != causes.path);
                !was_alone
            });
        }
    }
}
