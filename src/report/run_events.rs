//! What an execution tells as it goes, and the two ways to show it: lines for a CI log, and text for a person.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use camino::Utf8Path;

use crate::formats::{
    execution::{Attempt, ExecutionReceipt, Outcome, Stage, StageTiming, Status, TestCounts},
    partitions::Fragment,
};

const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const STACK_LINES: usize = 8;

/// Called from several threads.
pub type Events<'a> = &'a (dyn Fn(&RunEvent) + Sync);

pub enum RunEvent<'a> {
    Warning {
        text: &'a str,
    },
    StageStart {
        stage: Stage,
    },
    StageEnd {
        timing: StageTiming,
    },
    PartitionStart {
        partition: u32,
    },
    /// By first attempts.
    PartitionEnd {
        partition: u32,
        status: Status,
    },
    FragmentStart {
        partition: u32,
        fragment: &'a Fragment,
        attempt: usize,
    },
    /// The runner has printed that a test failed. The details come with the fragment's end.
    TestFailing {
        fragment: &'a Fragment,
        name: &'a str,
    },
    FragmentEnd {
        partition: u32,
        fragment: &'a Fragment,
        attempt: &'a Attempt,
        folder: &'a Utf8Path,
    },
    FailFastStop {
        failures: usize,
    },
    ExecutionEnd {
        receipt: &'a ExecutionReceipt,
    },
}

/// Writes `etp test-execution event="..." key="value"` lines to standard error.
pub fn log(event: &RunEvent) {
    let _ = std::io::stderr().write_all(log_lines(event).as_bytes());
}

fn log_lines(event: &RunEvent) -> String {
    match *event {
        RunEvent::Warning { text } => line("warning", &[("message", &text)]),
        RunEvent::StageStart { stage } => line(&format!("{}-start", stage_name(stage)), &[]),
        // The last line of all is the end of the execution.
        RunEvent::StageEnd { timing } if timing.stage == Stage::Execution => String::new(),
        RunEvent::StageEnd { timing } => {
            line(&format!("{}-end", stage_name(timing.stage)), &[("elapsedMs", &timing.elapsed_milliseconds)])
        }
        RunEvent::PartitionStart { partition } => line("partition-start", &[("partition", &partition)]),
        RunEvent::PartitionEnd { partition, status } => {
            line("partition-end", &[("partition", &partition), ("status", &status)])
        }
        RunEvent::FragmentStart { partition, fragment, attempt } => {
            line("fragment-start", &[("partition", &partition), ("fragment", &fragment.id), ("attempt", &attempt)])
        }
        RunEvent::TestFailing { fragment, name } => {
            line("test-failing", &[("fragment", &fragment.id), ("test", &name)])
        }
        RunEvent::FragmentEnd { partition, fragment, attempt, folder } => {
            fragment_end(partition, &fragment.id, attempt, folder)
        }
        RunEvent::FailFastStop { failures } => line("fail-fast-stop", &[("failedFragments", &failures)]),
        RunEvent::ExecutionEnd { receipt } => {
            let mut fields: Vec<Field> =
                vec![("status", &receipt.status), ("elapsedMs", &receipt.window.elapsed_milliseconds)];
            if let Some(makespan) = &receipt.makespan {
                fields.push(("lowerBoundMs", &makespan.lower_bound_milliseconds));
                fields.push(("bindingConstraint", &makespan.binding_constraint));
                fields.push(("excessMs", &makespan.excess_over_lower_bound_milliseconds));
                fields.extend(makespan.longest_fragment.as_ref().map(|id| ("longestFragment", id as _)));
            }
            fields.push(("results", &receipt.results_directory));
            line("execution-end", &fields)
        }
    }
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Preparation => "preparation",
        Stage::Execution => "execution",
        Stage::Retry | Stage::ManifestLoad => stage.code(),
    }
}

fn fragment_end(partition: u32, id: &str, attempt: &Attempt, folder: &Utf8Path) -> String {
    let (outcome, status) = (attempt.outcome_reason, attempt.outcome_reason.status());
    let mut lines = String::new();
    for failure in &attempt.failures {
        let fields: [Field; _] = [
            ("fragment", &id),
            ("test", &failure.name),
            ("message", &failure.message),
            ("stackTrace", &failure.stack_trace),
        ];
        lines += &line("test-failure", &fields);
    }
    if attempt.failures_truncated {
        lines += &line("test-failures-truncated", &[("fragment", &id), ("shown", &attempt.failures.len())]);
    }
    if let Some(detail) = &attempt.detail {
        let name = if attempt.watchdog.is_some() { "fragment-watchdog" } else { "failure-evidence" };
        lines += &line(name, &[("fragment", &id), ("status", &status), ("message", detail), ("logs", &folder)]);
    }
    let mut fields: Vec<Field> = vec![
        ("partition", &partition),
        ("fragment", &id),
        ("status", &status),
        ("outcome", &outcome),
        ("passed", &attempt.tests.passed),
        ("failed", &attempt.tests.failed),
        ("skipped", &attempt.tests.skipped),
        ("elapsedMs", &attempt.window.elapsed_milliseconds),
    ];
    if let Some(used) = &attempt.resources {
        fields.push(("treeCpuMs", &used.process_tree_cpu_milliseconds));
        fields.push(("treePeakBytes", &used.process_tree_peak_memory_bytes));
    }
    lines + &line("fragment-end", &fields)
}

pub type Field<'a> = (&'a str, &'a dyn ToString);

fn line(event: &str, fields: &[Field]) -> String {
    event_line("test-execution", event, fields)
}

/// Values are JSON strings, so a test's text cannot start a line. `##` is broken up, as CI agents obey it anywhere.
pub fn event_line(source: &str, event: &str, fields: &[Field]) -> String {
    let quoted =
        |value: &dyn ToString| serde_json::Value::from(value.to_string()).to_string().replace("##", r"#\u0023");
    let fields: String = fields.iter().map(|&(key, value)| format!(" {key}={}", quoted(value))).collect();
    format!("etp {source} event=\"{event}\"{fields}\n")
}

/// Writes results to standard output, and what is only news of progress to standard error.
pub fn show(event: &RunEvent) {
    let _ = match *event {
        RunEvent::Warning { text } => writeln!(anstream::stderr(), "warning: {text}"),
        RunEvent::TestFailing { fragment, name } => {
            writeln!(anstream::stderr(), "{BAD}failing{BAD:#} {} in {}", plain(name), fragment.id)
        }
        RunEvent::FragmentEnd { fragment, attempt, folder, .. } => {
            anstream::stdout().write_all(describe(fragment, attempt, folder).as_bytes())
        }
        RunEvent::ExecutionEnd { receipt } => writeln!(anstream::stdout(), "\n{}", conclusion(receipt)),
        _ => Ok(()),
    };
}

fn describe(fragment: &Fragment, attempt: &Attempt, folder: &Utf8Path) -> String {
    let indented =
        |text: &str, most| plain(text).lines().take(most).map(|line| format!("    {line}\n")).collect::<String>();
    let (name, outcome) = (&fragment.id, attempt.outcome_reason);
    let news = match outcome {
        Outcome::Passed | Outcome::TestsFailed => counts(attempt.tests),
        _ => outcome.to_string(),
    };
    let mut text =
        format!("{} {name}: {news} in {}\n", label(outcome.status()), seconds(attempt.window.elapsed_milliseconds));
    for failure in &attempt.failures {
        text += &format!("  {BAD}{}{BAD:#}\n", plain(&failure.name).replace('\n', " "));
        text += &(indented(&failure.message, usize::MAX) + &indented(&failure.stack_trace, STACK_LINES));
    }
    if attempt.failures_truncated {
        text += &format!("  and {} more\n", attempt.tests.failed - attempt.failures.len());
    }
    if let [first, rest @ ..] = &attempt.excused_tests[..] {
        let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
        text += &format!("  not run: {} ({}){more}\n", first.name, first.reason);
    }
    text += &indented(attempt.detail.as_deref().unwrap_or_default(), usize::MAX);
    if outcome.status() == Status::Failed && !attempt.command.is_empty() {
        text += &format!("  logs: {folder}\n");
    }
    text
}

fn conclusion(receipt: &ExecutionReceipt) -> String {
    let unfinished = |attempt: &&Attempt| !matches!(attempt.outcome_reason, Outcome::Passed | Outcome::TestsFailed);
    let broken = receipt.fragments().filter_map(|fragment| fragment.attempts.last()).filter(unfinished).count();
    let broken = broken + receipt.fail_fast.as_ref().map_or(0, |stop| stop.not_started_fragments.len());
    let note =
        if broken > 0 { format!("; test processes that did not finish their tests: {broken}") } else { String::new() };
    format!(
        "{} {} in {}{note}",
        label(receipt.status),
        counts(receipt.test_counts()),
        seconds(receipt.window.elapsed_milliseconds)
    )
}

fn label(status: Status) -> String {
    match status {
        Status::Succeeded => format!("{GOOD}PASS{GOOD:#}"),
        Status::Failed => format!("{BAD}FAIL{BAD:#}"),
        Status::Cancelled => "STOP".to_owned(),
    }
}

fn counts(TestCounts { passed, failed, skipped }: TestCounts) -> String {
    let others = [(failed, "failed"), (skipped, "skipped")].into_iter().filter(|&(count, _)| count > 0);
    others.fold(format!("{passed} passed"), |text, (count, word)| format!("{text}, {count} {word}"))
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1} s", milliseconds as f64 / 1000.0)
}

/// A test's text without the characters that steer a terminal.
fn plain(text: &str) -> String {
    text.chars().filter(|&c| !c.is_control() || c == '\n' || c == '\t').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tests_text_stays_within_its_value() {
        let logged = log_lines(&RunEvent::Warning { text: "a\"\n::error::b ##vso[c]" });
        assert_eq!(logged, "etp test-execution event=\"warning\" message=\"a\\\"\\n::error::b #\\u0023vso[c]\"\n");
    }
}
