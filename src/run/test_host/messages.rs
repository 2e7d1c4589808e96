//! What VSTest's test host says. A transcript of its messages is also the report of its run.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    model::test_result::{TestOutcome, TestResult},
    run::results::{clip, clip_start, clock_milliseconds, clr_class, split_name, stem},
};

pub const EXTENSION: &str = "testhost";

pub enum Message {
    /// The version of the protocol that both sides know.
    Version(u32),
    Refusal,
    Said(Said),
    Progress(Progress),
    Completed(Completed),
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope {
    message_type: String,
    #[serde(default)]
    payload: Value,
}

/// A line from the host or from an adapter.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Said {
    message_level: u8,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Progress {
    new_test_results: Option<Vec<Row>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Completed {
    test_run_complete_args: Summary,
    last_run_tests: Option<Progress>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Summary {
    test_run_statistics: Option<Statistics>,
    is_canceled: bool,
    is_aborted: bool,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Statistics {
    /// The number of tests, by the name of their outcome.
    stats: Option<BTreeMap<String, u64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Row {
    test_case: Case,
    outcome: u8,
    display_name: Option<String>,
    duration: Option<String>,
    error_message: Option<String>,
    error_stack_trace: Option<String>,
    messages: Option<Vec<Printed>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Case {
    fully_qualified_name: String,
    display_name: Option<String>,
    source: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    text: Option<String>,
}

/// The results in a transcript.
pub fn results(transcript: &str) -> serde_json::Result<Vec<TestResult>> {
    let mut rows = Vec::new();
    for line in transcript.lines() {
        rows.extend(Message::parse(line)?.rows());
    }
    Ok(rows)
}

impl Message {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let Envelope { message_type, payload } = serde_json::from_str(text)?;
        Ok(match message_type.as_str() {
            "ProtocolVersion" => Self::Version(u32::deserialize(payload)?),
            "ProtocolError" => Self::Refusal,
            "TestSession.Message" => Self::Said(Said::deserialize(payload)?),
            "TestExecution.StatsChange" => Self::Progress(Progress::deserialize(payload)?),
            "TestExecution.Completed" => Self::Completed(Completed::deserialize(payload)?),
            _ => Self::Other,
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = TestResult> {
        let progress = match self {
            Self::Progress(progress) => Some(progress),
            Self::Completed(completed) => completed.last_run_tests.as_ref(),
            _ => None,
        };
        progress.into_iter().flat_map(|it| it.new_test_results.iter().flatten()).map(Row::result)
    }
}

impl Said {
    /// The console fails a run for such a line, even if every test passes.
    pub fn is_error(&self) -> bool {
        self.message_level >= 2
    }
}

impl Completed {
    /// Why the run did not come to its end, if it did not.
    pub fn fault(&self) -> Option<String> {
        let Summary { test_run_statistics, is_canceled, is_aborted, error } = &self.test_run_complete_args;
        let cause = error["Message"].as_str().unwrap_or("it gave up the run");
        (*is_canceled || *is_aborted || test_run_statistics.is_none()).then(|| cause.to_owned())
    }

    pub fn counts_failures(&self) -> bool {
        let statistics = self.test_run_complete_args.test_run_statistics.as_ref();
        statistics.and_then(|it| it.stats.as_ref()?.get("Failed")).is_some_and(|&count| count > 0)
    }
}

impl Row {
    fn result(&self) -> TestResult {
        const NONE: u8 = 0;
        const PASSED: u8 = 1;
        const SKIPPED: u8 = 3;
        const NOT_FOUND: u8 = 4;
        let Case { fully_qualified_name: name, display_name, source } = &self.test_case;
        let (class, method) = split_name(name);
        let text = |text: &Option<String>| clip(text.as_deref().unwrap_or_default().trim_end());
        let printed = self.messages.iter().flatten().filter_map(|printed| printed.text.as_deref());
        TestResult {
            assembly: stem(source),
            class: clr_class(class),
            method: method.to_owned(),
            display: clip(self.display_name.as_ref().or(display_name.as_ref()).unwrap_or(name)),
            outcome: match self.outcome {
                PASSED => TestOutcome::Passed,
                NONE | SKIPPED | NOT_FOUND => TestOutcome::Skipped,
                _ => TestOutcome::Failed,
            },
            milliseconds: clock_milliseconds(self.duration.as_deref().unwrap_or_default()),
            message: text(&self.error_message),
            stack_trace: text(&self.error_stack_trace),
            output: clip_start(&Vec::from_iter(printed.map(str::trim_end)).join("\n")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(summary: &str) -> Completed {
        let text =
            format!(r#"{{"MessageType":"TestExecution.Completed","Payload":{{"TestRunCompleteArgs":{summary}}}}}"#);
        let Ok(Message::Completed(completed)) = Message::parse(&text) else { panic!("{text} is not read") };
        completed
    }

    #[test]
    fn a_transcript_gives_clr_names_and_an_unknown_outcome_fails() {
        let row = |name: &str, outcome: u8| {
            let case = serde_json::json!({ "FullyQualifiedName": name, "Source": "/bin/Shop.Tests.dll" });
            serde_json::json!({ "TestCase": case, "Outcome": outcome, "Duration": "00:00:01.5" })
        };
        let rows = [row("Shop.Cart+Inner.Sums", 1), row(r#"Shop.Box<Int32>.Holds("a.b")"#, 3), row("Till.Opens", 9)];
        let progress =
            serde_json::json!({ "MessageType": "TestExecution.StatsChange", "Payload": { "NewTestResults": rows } });
        let transcript = format!("{{\"MessageType\":\"Unknown\"}}\n{progress}\n");
        let read = results(&transcript).unwrap();
        let read = Vec::from_iter(read.iter().map(|it| format!("{} {} {}", it.class, it.method, it.outcome)));
        assert_eq!(read, ["Shop.Cart+Inner Sums passed", "Shop.Box`1 Holds skipped", "Till Opens failed"]);
        assert!(results(&transcript[..transcript.len() - 9]).is_err());
    }

    #[test]
    fn a_run_that_was_given_up_is_not_complete() {
        let whole = r#"{"TestRunStatistics":{"Stats":{"Failed":1}},"IsCanceled":false,"IsAborted":false}"#;
        assert_eq!((completed(whole).fault(), completed(whole).counts_failures()), (None, true));
        let aborted = r#"{"TestRunStatistics":{},"IsCanceled":false,"IsAborted":true,"Error":{"Message":"no room"}}"#;
        assert_eq!(completed(aborted).fault().unwrap(), "no room");
        assert!(completed(r#"{"IsCanceled":false,"IsAborted":false}"#).fault().is_some());
    }
}
