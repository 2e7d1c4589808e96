//! The results of `etp test` as a person reads them: each test process as it ends, and the last line.

use anstyle::{AnsiColor, Style};
use camino::Utf8Path;

use super::{console::Styled, count, run_events::seconds};
use crate::formats::{
    execution::{Attempt, ExecutionReceipt, Status, TestCounts, TestFailure},
    partitions::Fragment,
    reuse::ReusedTest,
    workflow::{Phase, PhaseTiming},
};

pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
const STACK_LINES: usize = 8;
const OUTPUT_LINES: usize = 40;

/// How a whole command ended.
pub struct Verdict<'a> {
    pub status: Status,
    /// None if no test process was started.
    pub receipt: Option<&'a ExecutionReceipt>,
    /// How many test methods the cases that ran belong to.
    pub methods: usize,
    pub reused: &'a [ReusedTest],
    pub timings: &'a [PhaseTiming],
    /// Since the command began.
    pub milliseconds: u64,
}

impl Verdict<'_> {
    pub(super) fn last_line(&self) -> Styled {
        let mut line = Styled::default();
        label(line.plain("\n"), self.status).plain(format!(" {}; {}\n", self.outcome(), self.times()));
        line
    }

    pub(super) fn outcome(&self) -> String {
        let Some(receipt) = self.receipt else {
            let has_passed = self.status == Status::Succeeded;
            return if has_passed {
                format!("no test had to run{}", self.savings())
            } else {
                "the build failed".to_owned()
            };
        };
        let tests = receipt.test_counts();
        let cases = count(tests.passed + tests.failed + tests.skipped, "test case");
        let mut outcome = format!("{}: {cases} of {}", counts(tests), count(self.methods, "method"));
        let last_attempts = receipt.fragments().filter_map(|fragment| fragment.attempts.last());
        let broken = last_attempts.filter(|attempt| !attempt.outcome_reason.is_finished()).count();
        let unfinished = broken + receipt.fail_fast.as_ref().map_or(0, |stop| stop.not_started_fragments.len());
        if unfinished > 0 {
            outcome += &format!("; {} did not finish", count(unfinished, "test process"));
        }
        let flaky = Vec::from_iter(receipt.flaky_tests());
        if !flaky.is_empty() {
            outcome += &format!("; passed only on retry: {}", flaky.join(", "));
        }
        outcome + &self.savings()
    }

    fn savings(&self) -> String {
        if self.reused.is_empty() {
            return String::new();
        }
        let saved = self.reused.iter().map(|test| test.milliseconds).sum::<f64>();
        format!("; {} reused, saving {}", count(self.reused.len(), "method"), seconds(saved as u64))
    }

    fn times(&self) -> String {
        let spent_in = |phases: &[Phase]| {
            let timings = self.timings.iter().filter(|timing| phases.contains(&timing.phase));
            seconds(timings.map(|timing| timing.elapsed_milliseconds).sum())
        };
        let plan = spent_in(&[Phase::PlanResolution, Phase::PostBuildRefinement]);
        let build = spent_in(&[Phase::BootstrapBuild, Phase::SelectedBuild]);
        let tests = seconds(self.receipt.map_or(0, |receipt| receipt.window.elapsed_milliseconds));
        format!("{} in all (plan {plan}, build {build}, tests {tests})", seconds(self.milliseconds))
    }
}

pub(super) fn failing(fragment: &Fragment, name: &str) -> Styled {
    let mut text = Styled::default();
    text.styled(BAD, "failing").plain(format!(" {name} in {}\n", fragment.id));
    text
}

pub(super) fn of_process(fragment: &Fragment, attempt: &Attempt, folder: &Utf8Path) -> Styled {
    let outcome = attempt.outcome_reason;
    let news = if outcome.is_finished() { counts(attempt.tests) } else { outcome.to_string() };
    let time = seconds(attempt.window.elapsed_milliseconds);
    let mut text = Styled::default();
    label(&mut text, outcome.status()).plain(format!(" {}: {news} in {time}\n", fragment.id));
    for failure in &attempt.failures {
        text.plain("  ").styled(BAD, failure.name.replace('\n', " ")).plain(format!("\n{}", evidence(failure)));
    }
    if attempt.failures_truncated {
        text.plain(format!("  and {} more\n", attempt.tests.failed - attempt.failures.len()));
    }
    if let [first, rest @ ..] = &attempt.excused_tests[..] {
        let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
        text.plain(format!("  not run: {} ({}){more}\n", first.name, first.reason));
    }
    text.plain(indented(4, attempt.detail.as_deref().unwrap_or_default().lines()));
    if outcome.status() == Status::Failed && !attempt.command.is_empty() {
        text.plain(format!("  logs: {folder}\n"));
    }
    text
}

fn evidence(failure: &TestFailure) -> String {
    let mut text = indented(4, failure.message.lines()) + &indented(4, failure.stack_trace.lines().take(STACK_LINES));
    let output = Vec::from_iter(failure.output.lines());
    if output.len() > OUTPUT_LINES {
        text += &format!("    output, the last {OUTPUT_LINES} lines:\n");
    } else if !output.is_empty() {
        text += "    output:\n";
    }
    text + &indented(6, output[output.len().saturating_sub(OUTPUT_LINES)..].iter().copied())
}

fn indented<'a>(width: usize, lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("{:width$}{line}\n", "")).collect()
}

fn label(text: &mut Styled, status: Status) -> &mut Styled {
    match status {
        Status::Succeeded => text.styled(GOOD, "PASS"),
        Status::Failed => text.styled(BAD, "FAIL"),
        Status::Cancelled => text.plain("STOP"),
    }
}

fn counts(TestCounts { passed, failed, skipped }: TestCounts) -> String {
    let mut text = format!("{passed} passed");
    for (number, word) in [(failed, "failed"), (skipped, "skipped")] {
        if number > 0 {
            text += &format!(", {number} {word}");
        }
    }
    text
}
