//! Recorded results as a source of evidence: a test need not run while a green result of it holds in every framework.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use rayon::prelude::*;

use super::{EvidenceSource, Refinement};
use crate::{
    build::carriers::Checkout,
    formats::{
        carrier_index::Problem,
        inputs::InputReason,
        refinement::{Decision, RefinementReason},
        results::{Ending, TestName},
        reuse::{Cause, Reuse, ReusedTest},
        selection::{Selection, SelectionManifest, TestProject},
    },
    model::{RepoPath, TestId},
    pipeline::results::Results,
    reuse::results::{Checked, Subject},
    sys::Result,
};

/// How many changed items an explanation keeps.
const MOST_CHANGES: usize = 3;

/// About what it takes to read one compiled method into a code graph, and to start and report one test.
const READING_A_METHOD_MILLISECONDS: f64 = 0.03;
const STARTING_A_TEST_MILLISECONDS: f64 = 1.0;

/// Lists every test of the workspace.
type ListTests<'r> = &'r (dyn Fn() -> Result<Vec<TestProject>> + Sync);

pub struct RecordedResults<'r, 'a> {
    results: &'r Results<'a>,
    list_tests: ListTests<'r>,
    /// Whether a test must run whatever its record says.
    must_run: &'r (dyn Fn(&TestId) -> bool + Sync),
    /// The tests that the source shows. They are listed only if a class or a project cannot be judged without.
    listed: OnceLock<Vec<TestProject>>,
    found: OnceLock<Found>,
}

struct Found {
    reuse: Reuse,
    has_last_word: bool,
}

/// What the records say of one test.
enum Answer {
    MustRun,
    Reused(ReusedTest),
    /// No framework has the test.
    Absent,
}

/// A test project's record in each framework that is to run.
struct Frameworks<'r, 'a> {
    project: &'r RepoPath,
    checked: Vec<(&'r Subject<'a>, Checked)>,
}

/// What has been decided for one project.
#[derive(Default)]
struct Decided {
    selections: Vec<Selection>,
    /// The list of tests that classes and projects were taken apart by, if any was.
    inventory: Option<TestProject>,
    reuse: Reuse,
}

impl<'r, 'a> RecordedResults<'r, 'a> {
    pub fn new(
        results: &'r Results<'a>,
        list_tests: ListTests<'r>,
        must_run: &'r (dyn Fn(&TestId) -> bool + Sync),
    ) -> Self {
        Self { results, list_tests, must_run, listed: OnceLock::new(), found: OnceLock::new() }
    }

    /// What narrowing has found.
    pub fn into_reuse(self) -> Reuse {
        self.found.into_inner().map(|found| found.reuse).unwrap_or_default()
    }

    /// None if some framework has no result to offer.
    fn frameworks(&self, project: &'r TestProject) -> Option<Frameworks<'r, 'a>> {
        let mut checked = Vec::new();
        for target in project.targets.iter().filter(|target| target.runner.is_some()) {
            let subject = self.results.subjects.iter().find(|subject| {
                let assembly = &subject.output.assembly;
                assembly.project == project.path && assembly.framework == target.framework
            })?;
            checked.push((subject, subject.check(&self.results.records)));
        }
        checked
            .iter()
            .any(|(_, it)| !it.record.tests.is_empty())
            .then_some(Frameworks { project: &project.path, checked })
    }

    fn inventory<'s>(&'s self, project: &'s TestProject) -> Result<Option<&'s TestProject>> {
        if !project.classes.is_empty() {
            return Ok(Some(project));
        }
        if self.listed.get().is_none() {
            let _ = self.listed.set((self.list_tests)()?);
        }
        Ok(self.listed.get().into_iter().flatten().find(|listed| listed.path == project.path))
    }

    fn decide(&self, project: &TestProject, frameworks: &Frameworks, selections: &[&Selection]) -> Result<Decided> {
        let mut decided = Decided::default();
        if let Some(reused) = frameworks.reuse_by_roster(selections, self.must_run) {
            decided.reuse.reused = reused;
            return Ok(decided);
        }
        let Some(inventory) = self.inventory(project)? else {
            return Ok(Decided { selections: selections.iter().copied().cloned().collect(), ..decided });
        };
        let classes: BTreeMap<_, _> = inventory.classes.iter().map(|class| (&class.name, class)).collect();
        let mut answers = Vec::new();
        for &selection in selections {
            let Some(tests) = tests_in(inventory, selection) else {
                decided.selections.push(selection.clone());
                continue;
            };
            let answer = |test: TestId| {
                let may_be_absent = classes.get(&test.class).is_some_and(|it| it.conditional.contains(&test.method));
                let answer =
                    if (self.must_run)(&test) { Answer::MustRun } else { frameworks.answer(&test, may_be_absent) };
                (test, answer)
            };
            answers.push((selection, Vec::from_iter(tests.into_iter().map(answer))));
        }

        // Tests that run in an order may rely on what earlier ones left, so all of them run or none does.
        let is_ordered = |test: &TestId| classes.get(&test.class).is_some_and(|class| class.is_ordered);
        let mut all = answers.iter().flat_map(|(_, tests)| tests);
        let keeps_ordered = !decided.selections.is_empty()
            || all.any(|(test, answer)| matches!(answer, Answer::MustRun) && is_ordered(test));
        for (selection, tests) in answers {
            let count = tests.len();
            let mut kept = Vec::new();
            for (test, answer) in tests {
                match answer {
                    _ if keeps_ordered && is_ordered(&test) => kept.push(test),
                    Answer::MustRun => kept.push(test),
                    Answer::Reused(reused) => decided.reuse.reused.push(reused),
                    Answer::Absent => {}
                }
            }
            decided.reuse.causes.extend(kept.iter().map(|test| (test.clone(), frameworks.cause(test))));
            // The assemblies may show no way to code that a test is known to have run, and must then not drop it.
            let with_evidence = |mut selection: Selection, tests: &[TestId]| {
                if tests.iter().any(|test| frameworks.ran_changed_code(test)) {
                    selection.reasons.push(InputReason::TraceTouchesChange.into());
                    selection.reasons.dedup();
                    selection.body_edits_only = false;
                }
                selection
            };
            if kept.len() == count {
                decided.selections.push(with_evidence(selection.clone(), &kept));
                continue;
            }
            let method = |test: TestId| {
                let alone = Selection::method(test.clone(), selection.reasons.clone());
                with_evidence(Selection { witness: selection.witness, ..alone }, &[test])
            };
            decided.selections.extend(kept.into_iter().map(method));
            decided.inventory = Some(inventory.clone());
        }
        Ok(decided)
    }
}

impl EvidenceSource for RecordedResults<'_, '_> {
    fn narrow(&self, _: Checkout, selection: &SelectionManifest) -> Result<Refinement> {
        let of_project = |project: &TestProject| {
            Vec::from_iter(selection.selections.iter().filter(|selected| selected.project_path == project.path))
        };
        let selected = Vec::from_iter(selection.test_projects.iter().filter(|it| !of_project(it).is_empty()));
        let checked: Vec<_> = selected.par_iter().filter_map(|&it| Some((it, self.frameworks(it)?))).collect();

        let mut manifest = selection.clone();
        let mut reuse = Reuse::default();
        let mut has_last_word = checked.len() == selected.len();
        for (project, frameworks) in checked {
            let decided = self.decide(project, &frameworks, &of_project(project))?;
            has_last_word &= !frameworks.could_gain_from_carriers(&decided.selections);
            manifest.selections.retain(|selected| selected.project_path != project.path);
            manifest.selections.extend(decided.selections);
            if let Some(listed) = decided.inventory
                && let Some(own) = manifest.test_projects.iter_mut().find(|own| own.path == listed.path)
            {
                own.inventory_complete = listed.inventory_complete;
                own.classes = listed.classes;
            }
            reuse.reused.extend(decided.reuse.reused);
            reuse.causes.extend(decided.reuse.causes);
        }
        manifest.selections.sort_by(|one, other| one.project_path.cmp(&other.project_path));

        let mut refinement = Refinement::unchanged(selection, Decision::Retained, RefinementReason::Equivalent);
        if !reuse.reused.is_empty() {
            refinement = Refinement::unchanged(&manifest, Decision::Narrowed, RefinementReason::ResultsHold);
            refinement.receipt.reused_tests = reuse.reused.len();
        }
        let _ = self.found.set(Found { reuse, has_last_word });
        Ok(refinement)
    }

    fn has_last_word(&self) -> bool {
        self.found.get().is_some_and(|found| found.has_last_word)
    }

    fn gap(&self, _: &RepoPath) -> Option<Problem> {
        None
    }
}

impl Frameworks<'_, '_> {
    /// All the tests of the selections, if whole runs have shown which they are and every one of them can be reused.
    /// This needs no list from the source, and so serves for generated tests and other languages too.
    fn reuse_by_roster(
        &self,
        selections: &[&Selection],
        must_run: &dyn Fn(&TestId) -> bool,
    ) -> Option<Vec<ReusedTest>> {
        if !matches!(selections, [whole] if whole.class_name.is_none()) {
            return None;
        }
        let mut reused = BTreeMap::new();
        for (_, checked) in &self.checked {
            for name in checked.roster()? {
                let test = TestId::new(self.project, &name.0, &name.1);
                let result = checked.reusable(name).filter(|_| !must_run(&test))?;
                let entry = reused.entry(name).or_insert_with(|| ReusedTest::new(test));
                entry.add(result);
            }
        }
        (!reused.is_empty()).then(|| reused.into_values().collect())
    }

    fn answer(&self, test: &TestId, may_be_absent: bool) -> Answer {
        let name = name_of(test);
        let mut reused = None;
        for (subject, checked) in &self.checked {
            if let Some(result) = checked.reusable(&name) {
                reused.get_or_insert_with(|| ReusedTest::new(test.clone())).add(result);
                continue;
            }
            let is_unreported = checked.roster().is_some_and(|roster| roster.binary_search(&name).is_err());
            let is_not_compiled = || {
                may_be_absent && !subject.output.probed.is_empty() && !subject.analysed().has_method(&name.0, &name.1)
            };
            if !is_unreported && !is_not_compiled() {
                return Answer::MustRun;
            }
        }
        reused.map_or(Answer::Absent, Answer::Reused)
    }

    fn ran_changed_code(&self, test: &TestId) -> bool {
        let name = name_of(test);
        self.checked.iter().any(|(_, checked)| checked.closest(&name).is_some_and(|it| checked.ran_changed_code(it)))
    }

    /// Whether reading the assemblies could save more time than it takes. No reading spares a test that ran changed code.
    fn could_gain_from_carriers(&self, kept: &[Selection]) -> bool {
        let mut cost = 0.0;
        let mut gain = 0.0;
        let mut must_start = false;
        for (subject, checked) in &self.checked {
            let methods: usize = subject.output.probed.iter().map(|probed| probed.anatomy.methods.len()).sum();
            cost += methods as f64 * READING_A_METHOD_MILLISECONDS;
            for selection in kept {
                match selection.test().and_then(|test| checked.closest(&name_of(&test))) {
                    None => return true,
                    Some(result) if checked.ran_changed_code(result) => must_start = true,
                    Some(result) => gain += result.milliseconds + STARTING_A_TEST_MILLISECONDS,
                }
            }
        }
        !kept.is_empty() && (!must_start || gain > cost)
    }

    fn cause(&self, test: &TestId) -> Cause {
        let name = name_of(test);
        let Some((_, checked)) = self.checked.iter().find(|(_, checked)| checked.reusable(&name).is_none()) else {
            return Cause::Overruled;
        };
        match checked.closest(&name).map(|result| (checked.changes(result), result)) {
            None => Cause::NoResult,
            Some((changes, result)) if changes.is_empty() && result.ending != Ending::Failed => Cause::Flaky,
            Some((changes, _)) if changes.is_empty() => Cause::Failed,
            Some((changes, _)) => Cause::Changed {
                count: changes.len(),
                first: changes.into_iter().take(MOST_CHANGES).cloned().collect(),
            },
        }
    }
}

fn name_of(test: &TestId) -> TestName {
    (test.class.clone(), test.method.clone())
}

/// The tests that a full run would start. None if the source does not show them all.
fn tests_in(inventory: &TestProject, selection: &Selection) -> Option<Vec<TestId>> {
    if let Some(test) = selection.test() {
        return Some(vec![test]);
    }
    let classes =
        inventory.classes.iter().filter(|it| selection.class_name.as_ref().is_none_or(|name| *name == it.name));
    let mut tests = BTreeSet::new();
    for class in classes {
        let started = class.methods.iter().filter(|method| !class.explicit.contains(method));
        tests.extend(started.map(|method| TestId::new(&inventory.path, &class.name, method)));
    }
    (inventory.inventory_complete && !tests.is_empty()).then(|| tests.into_iter().collect())
}
