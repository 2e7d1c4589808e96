//! etp's side of a run in VSTest's protocol: start it, and listen until it is complete.

use std::{
    fs::File,
    io::{self, BufWriter, PipeWriter, Write},
};

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::{channel::Channel, messages::Message};
use crate::{model::test_result::TestOutcome, run::runsettings::RunSettings};

/// The host sends results when it has this many, or after this long.
const BATCH: (u32, &str) = (200, "00:00:00.2");

pub struct Request {
    pub module: Utf8PathBuf,
    pub settings: RunSettings,
    /// Where the host's messages are kept, one a line.
    pub transcript: Utf8PathBuf,
}

/// What the console makes its exit code of. The host's own says nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    /// The run is complete, and a test failed or an adapter told of an error.
    Failed,
    /// The run is not complete.
    BrokenOff(String),
    /// The host did not come as far as its tests, or etp could not follow it. The run proves nothing.
    NeedsConsole,
}

/// `lines` gets one for each test: for the log, and for the count that is shown meanwhile.
pub fn hold(channel: io::Result<Channel>, request: &Request, lines: PipeWriter) -> Ending {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    let has_greeted = channel.is_ok();
    channel.and_then(|channel| exchange(channel, request, lines)).unwrap_or_else(|error| {
        if has_greeted && matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) {
            return Ending::BrokenOff("it ended before its last test".to_owned());
        }
        tracing::debug!(%error, "the test host needs its console");
        Ending::NeedsConsole
    })
}

fn exchange(mut channel: Channel, request: &Request, mut lines: PipeWriter) -> io::Result<Ending> {
    let mut transcript = BufWriter::new(File::create(&request.transcript)?);
    channel.send("TestExecution.StartWithSources", request.payload())?;
    let mut has_failed = false;
    loop {
        let text = channel.receive()?;
        writeln!(transcript, "{text}")?;
        let message = Message::parse(&text).map_err(io::Error::other)?;
        let mut finished = String::new();
        for row in message.rows() {
            has_failed |= row.outcome == TestOutcome::Failed;
            let word = match row.outcome {
                TestOutcome::Passed => "Passed",
                TestOutcome::Failed => "Failed",
                TestOutcome::Skipped => "Skipped",
            };
            finished += &format!("  {word} {} [{:.0} ms]\n", row.display.replace('\n', " "), row.milliseconds);
        }
        lines.write_all(finished.as_bytes())?;
        match message {
            Message::Said(said) => {
                has_failed |= said.is_error();
                lines.write_all(format!("{}\n", said.message).as_bytes())?;
            }
            Message::Refusal => return Ok(Ending::NeedsConsole),
            Message::Version(_) | Message::Progress(_) | Message::Other => {}
            Message::Completed(completed) => {
                transcript.flush()?;
                // The verdict is in, whether or not the host still listens.
                let _ = channel.send("TestSession.Terminate", Value::Null);
                return Ok(match completed.fault() {
                    Some(fault) => Ending::BrokenOff(fault),
                    None if has_failed || completed.counts_failures() => Ending::Failed,
                    None => Ending::Succeeded,
                });
            }
        }
    }
}

impl Request {
    fn payload(&self) -> Value {
        let context = json!({
            "FrequencyOfRunStatsChangeEvent": BATCH.0,
            "RunStatsChangeEventTimeout": BATCH.1,
            "InIsolation": false,
            "KeepAlive": false,
            "AreTestCaseLevelEventsRequired": false,
            "IsDebug": false,
            "TestCaseFilter": self.settings.test_case_filter(),
            "FilterOptions": null,
        });
        json!({
            "AdapterSourceMap": { "_none_": [self.module] },
            "RunSettings": self.settings.to_xml(),
            "TestExecutionContext": context,
            "Package": null,
        })
    }
}
