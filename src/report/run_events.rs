//! What an execution tells as it goes, and its lines in a CI log.

use camino::Utf8Path;

use super::{console, tally::Finished};
use crate::formats::{
    execution::{Attempt, ExecutionReceipt, Stage, StageTiming, Status},
    partitions::Fragment,
};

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
    /// The runner has printed that more tests have ended.
    TestsProgress {
        fragment: &'a Fragment,
        finished: Finished,
    },
    WaitsForDebugger {
        fragment: &'a Fragment,
        process_id: u32,
    },
    /// A collector's file, such as a coverage report, has been put where `dotnet test` leaves it.
    Collected {
        fragment: &'a Fragment,
        file: &'a Utf8Path,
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
    console::tell_folded(log_lines(event));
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
        // A log gets the sum over all processes, now and then.
        RunEvent::TestsProgress { .. } => String::new(),
        RunEvent::Collected { fragment, file } => line("collected", &[("fragment", &fragment.id), ("file", &file)]),
        RunEvent::WaitsForDebugger { fragment, process_id } => {
            line("waits-for-debugger", &[("fragment", &fragment.id), ("processId", &process_id)])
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
    let outcome = attempt.outcome_reason;
    let status = attempt.outcome_reason.status();
    let mut lines = String::new();
    for failure in &attempt.failures {
        let fields: [Field; _] = [
            ("fragment", &id),
            ("test", &failure.name),
            ("message", &failure.message),
            ("stackTrace", &failure.stack_trace),
            ("output", &failure.output),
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

pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1} s", milliseconds as f64 / 1000.0)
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
