//! What evidence says of single tests, and the verdict on a selection that follows.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::{
        audit::{Audit, Miss, MissKind, Tally, Verdict},
        execution::Status,
        scope::{Held, Scope},
        selection::{SelectionManifest, TestProject},
    },
    model::{
        RepoPath, TestId,
        test_result::{TestOutcome, TestResult},
    },
    run::Execution,
};

/// What a report or a coverage map speaks of. This is less than a [`TestId`]: the evidence may not show the project,
/// and a process that crashed names no test.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reported {
    pub project: Option<RepoPath>,
    pub name: String,
}

#[derive(Default)]
pub struct Observations(BTreeMap<Reported, Observation>);

struct Observation {
    held: Held,
    /// How the change affected the test, if it did.
    effect: Option<String>,
}

impl Observations {
    pub fn add(&mut self, project: Option<&RepoPath>, name: String, held: Held, effect: Option<String>) {
        let known =
            self.0.entry(Reported { project: project.cloned(), name }).or_insert(Observation { held, effect: None });
        known.effect = known.effect.take().or(effect);
    }

    /// `project` is where the row is known to come from.
    pub fn add_row(&mut self, scope: &Scope, project: Option<&RepoPath>, row: &TestResult) {
        let (project, held) = match project {
            Some(project) => (Some(project), scope.holds(&row.test_in(project))),
            None => scope.find(&row.assembly, &row.class, &row.method),
        };
        if row.outcome != TestOutcome::Skipped {
            let failure = (row.outcome == TestOutcome::Failed).then(|| gist(&row.message));
            self.add(project, TestId::qualified_name(&row.class, &row.method), held, failure);
        }
    }

    pub fn of_execution(selection: &SelectionManifest, execution: &Execution) -> Self {
        let mut found = Self::default();
        found.add_execution(&Scope::of(selection), execution);
        found
    }

    pub fn add_execution(&mut self, scope: &Scope, execution: &Execution) {
        for fragment in execution.receipt.fragments() {
            let rows = execution.rows_of(&fragment.id);
            for row in rows {
                self.add_row(scope, Some(&fragment.project_path), row);
            }
            let outcome = fragment.attempts.last().map(|attempt| attempt.outcome_reason);
            if let Some(outcome) = outcome.filter(|it| it.status() == Status::Failed && !it.is_infrastructure())
                && rows.iter().all(|row| row.outcome != TestOutcome::Failed)
            {
                let name = format!("{} ({})", fragment.project_path.file_stem(), fragment.target_framework);
                self.add_failed_process(scope, Some(&fragment.project_path), name, outcome.code());
            }
        }
    }

    /// A process that dies names no test, so only a whole project is sure to hold the one that killed it.
    pub fn add_failed_process(&mut self, scope: &Scope, project: Option<&RepoPath>, name: String, cause: &str) {
        let effect = format!("the process failed without naming a test: {cause}");
        self.add(project, name, scope.holds_some_test_of(project), Some(effect));
    }

    /// Settles the failures that name no test by a run of the plan alone: if their project fails there too, it is held.
    pub fn settle(&mut self, planned: &Self) {
        let failing = BTreeSet::from_iter(planned.affected().map(|reported| &reported.project));
        for (Reported { project, .. }, observed) in &mut self.0 {
            if observed.held == Held::Unknown && failing.contains(project) {
                observed.held = Held::Yes;
            }
        }
    }

    /// The tests of each project where a held test failed and another did too, without the held ones that failed.
    pub fn all_but_caught(&self, inventory: &[TestProject]) -> Vec<TestId> {
        let failed = |held| self.0.iter().filter(move |(_, it)| it.effect.is_some() && it.held == held).map(|it| it.0);
        let caught = BTreeSet::from_iter(failed(Held::Yes));
        let is_in = |project: &TestProject, test: &Reported| test.project.as_ref() == Some(&project.path);
        let has_both = |project: &&TestProject| {
            failed(Held::No).any(|it| is_in(project, it)) && caught.iter().any(|it| is_in(project, it))
        };
        let is_caught =
            |test: &TestId| caught.contains(&Reported { project: Some(test.project.clone()), name: test.to_string() });
        inventory.iter().filter(has_both).flat_map(TestProject::tests).filter(|test| !is_caught(test)).collect()
    }

    /// Takes back the failure of each test that was left out and that has passed in the other run. Returns their names.
    pub fn excuse(&mut self, other: &Self) -> Vec<String> {
        let mut excused = Vec::new();
        for (test, observed) in self.0.iter_mut().filter(|(_, it)| it.held == Held::No && it.effect.is_some()) {
            if other.0.get(test).is_some_and(|again| again.effect.is_none()) {
                observed.effect = None;
                excused.push(test.name.clone());
            }
        }
        excused
    }

    pub fn affected(&self) -> impl Iterator<Item = &Reported> {
        self.0.iter().filter(|(_, observed)| observed.effect.is_some()).map(|(id, _)| id)
    }

    pub fn forget(&mut self, test: &Reported) {
        self.0.remove(test);
    }

    pub fn tally(&self) -> Tally {
        let left_out = self.0.values().filter(|observed| observed.held != Held::Yes).count();
        Tally { tests: self.0.len(), affected: self.affected().count(), left_out }
    }

    pub fn misses(&self, kind: MissKind) -> impl Iterator<Item = Miss> {
        self.0.iter().filter(|(_, observed)| observed.held != Held::Yes).filter_map(
            move |(Reported { project, name }, observed)| {
                let kind = if observed.held == Held::No { kind } else { MissKind::Unidentified };
                Some(Miss { test: name.clone(), project_path: project.clone(), kind, detail: observed.effect.clone()? })
            },
        )
    }
}

/// The first line, and the next if the first only leads up to it, as MSTest's does.
pub fn gist(message: &str) -> String {
    let mut lines = message.lines().map(str::trim);
    let first = lines.next().unwrap_or_default();
    match lines.next() {
        Some(next) if first.ends_with(':') => format!("{first} {next}"),
        _ => first.to_owned(),
    }
}

pub fn judge(selection: &SelectionManifest, run: Option<&Observations>, coverage: Option<&Observations>) -> Audit {
    let failed = run.into_iter().flat_map(|run| run.misses(MissKind::Failed));
    let misses = Vec::from_iter(failed.chain(coverage.into_iter().flat_map(|map| map.misses(MissKind::Covering))));
    let broad_run = run.map(Observations::tally);
    let coverage = coverage.map(Observations::tally);
    let verdict = if !misses.is_empty() {
        Verdict::Missed
    } else if broad_run.iter().chain(&coverage).any(Tally::could_show_a_miss) {
        Verdict::Confirmed
    } else {
        Verdict::Inconclusive
    };
    let base_commit = selection.base_commit.clone();
    let head_commit = selection.head_commit.clone();
    Audit { base_commit, head_commit, verdict, broad_run, coverage, misses, ..Audit::default() }
}
