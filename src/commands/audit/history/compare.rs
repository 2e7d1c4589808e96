//! Holds a run of `etp test` against a run of `dotnet test` on the same commit. It does no I/O.
//!
//! A failure of `dotnet test` that `etp test` does not have is a *suspect*, unless it was there before the commit. A
//! suspect that passes when `dotnet test` is repeated is flaky. Any other is a miss.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use crate::{
    commands::audit::observation::{Reported, gist},
    formats::{
        audit::{Miss, MissKind},
        evaluation::{Times, Trial, TrialOutcome, TrialRun},
        selection::Widening,
    },
    model::{
        RepoPath, TestId,
        test_result::{TestOutcome, TestResult},
    },
};

/// Failures that are no test's go by these names.
const BUILD: &str = "(the build)";
const PROCESS: &str = "(a test process)";

#[derive(Default)]
pub struct EtpRun {
    pub elapsed: Duration,
    pub has_passed: bool,
    /// Why it reached no verdict.
    pub error: Option<String>,
    /// Why it failed before any test had a result, as when its build fails.
    pub failure_without_tests: Option<String>,
    /// Each with its project.
    pub rows: Vec<(RepoPath, TestResult)>,
    pub reused: Vec<TestId>,
    /// The tests that it knows to have both passed and failed on the same content.
    pub flaky: Vec<TestId>,
    pub widenings: Vec<Widening>,
}

#[derive(Default)]
pub struct SuiteRun {
    pub elapsed: Duration,
    /// The first error of the build.
    pub build_error: Option<String>,
    /// How it ended, if it failed with no failed test.
    pub unnamed_failure: Option<String>,
    pub rows: Vec<TestResult>,
}

pub fn times(etp: &EtpRun, suite: &SuiteRun) -> Times {
    Times { etp_milliseconds: etp.elapsed.as_millis() as u64, full_milliseconds: suite.elapsed.as_millis() as u64 }
}

pub fn has_failed(row: &TestResult) -> bool {
    row.outcome == TestOutcome::Failed
}

/// The tests that ran, each with its message if it failed.
type Outcomes = BTreeMap<Reported, Option<String>>;

/// What the earlier commits have shown.
#[derive(Default)]
pub struct Judge {
    names: Names,
    /// What failed the last time that `dotnet test` ran it.
    failing: BTreeSet<Reported>,
    has_built: bool,
}

/// One commit's trial, before its suspects are settled.
pub struct Comparison {
    trial: Trial,
    run: TrialRun,
    /// Whether both sides got as far as testing.
    is_complete: bool,
    suspects: BTreeMap<Reported, Miss>,
    flaky: BTreeSet<String>,
    has_flaky_failure: bool,
}

impl Judge {
    pub fn compare(&mut self, etp: &EtpRun, suite: &SuiteRun) -> Comparison {
        let mut ran = Outcomes::new();
        for (project, row) in &etp.rows {
            self.names.learn(project, row);
            add_row(&mut ran, reported(&row.test_in(project)), row);
        }
        let reused = BTreeSet::from_iter(etp.reused.iter().map(reported).filter(|test| !ran.contains_key(test)));
        let full = self.outcomes(suite);
        let etp_has_tested = etp.error.is_none() && etp.failure_without_tests.is_none();

        let mut comparison = Comparison::new(etp, suite);
        for (test, message) in &full {
            let Some(message) = message else { continue };
            let is_a_test = ![BUILD, PROCESS].contains(&test.name.as_str());
            let fails_in_etp = if is_a_test { matches!(ran.get(test), Some(Some(_))) } else { !etp.has_passed };
            comparison.trial.failed_tests += usize::from(is_a_test);
            // A run of etp that stops before its tests is red, and so hides nothing.
            if fails_in_etp || !etp_has_tested {
                continue;
            }
            // Until some commit has built, nothing is known to have passed.
            if self.failing.contains(test) || !self.has_built {
                comparison.run.already_failing.push(test.name.clone());
                continue;
            }
            let kind = if ran.contains_key(test) {
                MissKind::Passed
            } else if reused.contains(test) {
                MissKind::Reused
            } else {
                MissKind::Failed
            };
            let miss =
                Miss { test: test.name.clone(), project_path: test.project.clone(), kind, detail: message.clone() };
            comparison.suspects.insert(test.clone(), miss);
        }

        if comparison.is_complete {
            let failed_alone = ran.iter().filter(|(test, message)| message.is_some() && full.get(test) == Some(&None));
            comparison.run.failed_only_in_etp = failed_alone.map(|(test, _)| test.name.clone()).collect();
            comparison.run.reused_tests = reused.len();
            let tests = BTreeSet::from_iter(full.keys().filter(|test| ![BUILD, PROCESS].contains(&test.name.as_str())));
            comparison.run.full_tests = tests.len();
            comparison.trial.selected_tests = ran.len();
            if !tests.is_empty() {
                comparison.trial.listed_tests = tests.len() + ran.keys().filter(|test| !tests.contains(test)).count();
            }
        }
        self.remember(&full);
        self.has_built |= suite.build_error.is_none();
        comparison
    }

    /// Takes in one more run of `dotnet test` on the same commit.
    pub fn add_repeat(&mut self, comparison: &mut Comparison, repeat: &SuiteRun) {
        for (test, _) in self.outcomes(repeat).iter().filter(|(_, message)| message.is_none()) {
            self.failing.remove(test);
            if comparison.suspects.remove(test).is_some() {
                comparison.flaky.insert(test.name.clone());
                comparison.has_flaky_failure = true;
            }
        }
    }

    fn outcomes(&self, suite: &SuiteRun) -> Outcomes {
        let mut outcomes = Outcomes::new();
        for row in &suite.rows {
            add_row(&mut outcomes, self.names.identify(row), row);
        }
        let named = |name: &str| Reported { project: None, name: name.to_owned() };
        outcomes.insert(named(BUILD), suite.build_error.clone());
        if suite.build_error.is_none() {
            outcomes.insert(named(PROCESS), suite.unnamed_failure.clone());
        }
        outcomes
    }

    fn remember(&mut self, outcomes: &Outcomes) {
        for (test, message) in outcomes {
            if message.is_some() {
                self.failing.insert(test.clone());
            } else {
                self.failing.remove(test);
            }
        }
    }
}

impl Comparison {
    /// With the outcome that the two verdicts alone give.
    fn new(etp: &EtpRun, suite: &SuiteRun) -> Self {
        let suite_has_passed = suite.unnamed_failure.is_none() && !suite.rows.iter().any(has_failed);
        let outcome = match (etp.has_passed, suite_has_passed) {
            _ if suite.build_error.is_some() => TrialOutcome::NotBuilt,
            _ if etp.error.is_some() => TrialOutcome::NotPlanned,
            (true, true) => TrialOutcome::Passed,
            (true, false) => TrialOutcome::AlreadyFailing,
            (false, true) => TrialOutcome::FailedOnlyInEtp,
            (false, false) => TrialOutcome::Failed,
        };
        let mut notes = Vec::new();
        let of_suite = suite.build_error.as_ref().or(suite.unnamed_failure.as_ref());
        notes.extend(of_suite.map(|cause| format!("dotnet test: {cause}")));
        let of_etp = etp.error.as_ref().or(etp.failure_without_tests.as_ref());
        notes.extend(of_etp.filter(|_| suite.build_error.is_none()).map(|cause| format!("etp test: {cause}")));
        Self {
            trial: Trial { outcome, notes, ..Trial::default() },
            run: TrialRun::default(),
            is_complete: suite.build_error.is_none() && of_etp.is_none(),
            suspects: BTreeMap::new(),
            flaky: etp.flaky.iter().map(TestId::to_string).collect(),
            has_flaky_failure: false,
        }
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// The suspects that are left are misses.
    pub fn into_trial(self) -> Trial {
        let outcome = match self.trial.outcome {
            _ if self.has_suspects() => TrialOutcome::Missed,
            TrialOutcome::AlreadyFailing if self.has_flaky_failure => TrialOutcome::Flaky,
            outcome => outcome,
        };
        let run = self.is_complete.then(|| TrialRun { flaky: Vec::from_iter(self.flaky), ..self.run });
        Trial { outcome, run, misses: self.suspects.into_values().collect(), ..self.trial }
    }
}

/// A method has failed if any of its rows has, in any target framework.
fn add_row(outcomes: &mut Outcomes, test: Reported, row: &TestResult) {
    if row.outcome != TestOutcome::Skipped {
        let message = outcomes.entry(test).or_default();
        if message.is_none() && has_failed(row) {
            *message = Some(gist(&row.message));
        }
    }
}

fn reported(test: &TestId) -> Reported {
    Reported { project: Some(test.project.clone()), name: test.to_string() }
}

/// Finds the method behind a row of `dotnet test`, whose reports name no project and, for NUnit, often no method. It
/// goes by the rows that etp has had, which name both.
#[derive(Default)]
struct Names {
    /// Each test with its assembly, by class and method.
    by_method: HashMap<(String, String), BTreeSet<(TestId, String)>>,
    by_display: HashMap<String, BTreeSet<(TestId, String)>>,
}

impl Names {
    fn learn(&mut self, project: &RepoPath, row: &TestResult) {
        let known = (row.test_in(project), row.assembly.clone());
        self.by_method.entry((dotted(&row.class), row.method.clone())).or_default().insert(known.clone());
        self.by_display.entry(row.display.clone()).or_default().insert(known);
    }

    fn identify(&self, row: &TestResult) -> Reported {
        let class = dotted(&row.class);
        let is_of_assembly = |(_, assembly): &&(TestId, String)| {
            assembly.is_empty() || row.assembly.is_empty() || assembly.eq_ignore_ascii_case(&row.assembly)
        };
        // TRX takes what stands before a dot in a display name for a part of the class.
        let is_of_class = |(test, _): &&(TestId, String)| {
            class.strip_prefix(&dotted(&test.class)).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let by_method = self.by_method.get(&(class.clone(), row.method.clone())).into_iter().flatten();
        let by_display = self.by_display.get(&row.display).into_iter().flatten().rev().filter(is_of_class);
        match by_method.chain(by_display).find(is_of_assembly) {
            Some((test, _)) => reported(test),
            None => Reported { project: None, name: TestId::qualified_name(&row.class, &row.method) },
        }
    }
}

fn dotted(class: &str) -> String {
    class.replace('+', ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name that ends in `!` fails.
    fn row(word: &str) -> TestResult {
        let method = word.trim_end_matches('!');
        TestResult {
            assembly: "Tests".into(),
            class: "C".into(),
            method: method.into(),
            display: method.into(),
            outcome: if word.ends_with('!') { TestOutcome::Failed } else { TestOutcome::Passed },
            milliseconds: 0.0,
            message: "wrong".into(),
            stack_trace: String::new(),
            output: String::new(),
        }
    }

    fn etp(ran: &str, reused: &str) -> EtpRun {
        let project = RepoPath::new("Tests.csproj");
        EtpRun {
            has_passed: !ran.contains('!'),
            rows: ran.split_whitespace().map(|word| (project.clone(), row(word))).collect(),
            reused: reused.split_whitespace().map(|method| TestId::new(&project, "C", method)).collect(),
            ..EtpRun::default()
        }
    }

    fn suite(ran: &str) -> SuiteRun {
        SuiteRun { rows: ran.split_whitespace().map(row).collect(), ..SuiteRun::default() }
    }

    fn unbuilt() -> SuiteRun {
        SuiteRun { build_error: Some("CS0103".into()), ..SuiteRun::default() }
    }

    fn warmed_up(ran: &str) -> Judge {
        let mut judge = Judge::default();
        judge.compare(&etp(ran, ""), &suite(ran));
        judge
    }

    fn misses(trial: &Trial) -> Vec<(&str, MissKind)> {
        trial.misses.iter().map(|miss| (miss.test.as_str(), miss.kind)).collect()
    }

    #[test]
    fn a_new_failure_that_etp_lacks_is_a_miss_however_etp_spared_it() {
        let trial = warmed_up("A B C D").compare(&etp("A D!", "B"), &suite("A! B! C! D!")).into_trial();
        assert_eq!(misses(&trial), [("C.A", MissKind::Passed), ("C.B", MissKind::Reused), ("C.C", MissKind::Failed)]);
        assert_eq!((trial.outcome, trial.selected_tests, trial.listed_tests), (TrialOutcome::Missed, 2, 4));
    }

    #[test]
    fn a_failure_of_the_parent_is_no_miss_until_it_has_passed() {
        let mut judge = warmed_up("A B!");
        let trial = judge.compare(&etp("A", ""), &suite("A B!")).into_trial();
        assert_eq!(
            (trial.outcome, trial.run.unwrap().already_failing),
            (TrialOutcome::AlreadyFailing, vec!["C.B".into()])
        );
        judge.compare(&etp("B", ""), &suite("A B"));
        assert!(judge.compare(&etp("A", ""), &suite("A B!")).has_suspects());
    }

    #[test]
    fn a_failure_that_passes_on_a_repeat_is_flaky_and_excuses_no_later_one() {
        let mut judge = warmed_up("A B");
        let mut comparison = judge.compare(&etp("A", ""), &suite("A B!"));
        judge.add_repeat(&mut comparison, &suite("A"));
        assert!(comparison.has_suspects(), "a test that did not run has not passed");
        judge.add_repeat(&mut comparison, &suite("A B"));
        let trial = comparison.into_trial();
        assert_eq!((trial.outcome, trial.run.unwrap().flaky), (TrialOutcome::Flaky, vec!["C.B".into()]));
        assert!(judge.compare(&etp("A", ""), &suite("A B!")).has_suspects());
    }

    #[test]
    fn the_two_verdicts_give_the_outcome() {
        let outcome = |etp: EtpRun, suite: SuiteRun| {
            let trial = warmed_up("A B").compare(&etp, &suite).into_trial();
            (trial.outcome, trial.run.is_some())
        };
        let red = || EtpRun { failure_without_tests: Some("CS0103".into()), ..EtpRun::default() };
        let crashed = || SuiteRun { unnamed_failure: Some("aborted".into()), ..suite("A") };
        assert_eq!(outcome(etp("A", "B"), suite("A B")), (TrialOutcome::Passed, true));
        assert_eq!(outcome(etp("A!", ""), suite("A! B")), (TrialOutcome::Failed, true));
        assert_eq!(outcome(etp("A!", ""), suite("A B")), (TrialOutcome::FailedOnlyInEtp, true));
        assert_eq!(outcome(red(), suite("A B")), (TrialOutcome::FailedOnlyInEtp, false));
        assert_eq!(outcome(red(), unbuilt()), (TrialOutcome::NotBuilt, false));
        assert_eq!(outcome(etp("", ""), unbuilt()), (TrialOutcome::Missed, false));
        assert_eq!(outcome(etp("A", ""), crashed()), (TrialOutcome::Missed, true));
    }

    #[test]
    fn a_commit_that_does_not_build_excuses_no_test_after_it() {
        let mut judge = warmed_up("A B");
        judge.compare(&EtpRun::default(), &unbuilt());
        assert_eq!(misses(&judge.compare(&etp("A", ""), &suite("A B!")).into_trial()), [("C.B", MissKind::Failed)]);
    }

    #[test]
    fn rows_with_only_a_display_name_count_as_their_method() {
        let mut ran = etp("Cases Cases!", "");
        ran.rows[0].1.display = "first".into();
        ran.rows[1].1.display = "v1.second".into();
        let mut full = suite("first second!");
        full.rows[1].class = "C.v1".into();
        full.rows[1].display = "v1.second".into();
        let trial = warmed_up("").compare(&ran, &full).into_trial();
        assert_eq!((trial.outcome, trial.selected_tests, trial.listed_tests), (TrialOutcome::Failed, 1, 1));
    }
}
