//! etp's side of VSTest's protocol: agree on a version, name the adapters, start the run, and listen until it is complete.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, PipeWriter, Read, Write},
    net::TcpStream,
};

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::messages::Message;
use crate::{model::test_result::TestOutcome, run::runsettings::RunSettings};

const NEWEST_PROTOCOL: u32 = 7;
/// The host sends results when it has this many, or after this long.
const BATCH: (u32, &str) = (200, "00:00:00.2");

pub struct Request {
    pub module: Utf8PathBuf,
    pub adapters: Vec<Utf8PathBuf>,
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

pub struct Conversation<'a> {
    stream: &'a TcpStream,
    incoming: BufReader<&'a TcpStream>,
    request: &'a Request,
    transcript: BufWriter<File>,
    /// For the log, and for the count of tests that is shown meanwhile.
    lines: PipeWriter,
    /// Zero until both sides have agreed on one.
    version: u32,
}

impl<'a> Conversation<'a> {
    pub fn new(stream: &'a TcpStream, request: &'a Request, lines: PipeWriter) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let transcript = BufWriter::new(File::create(&request.transcript)?);
        Ok(Self { stream, incoming: BufReader::new(stream), request, transcript, lines, version: 0 })
    }

    pub fn hold(mut self) -> Ending {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        self.exchange().unwrap_or_else(|error| {
            let has_gone = matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof);
            if has_gone && self.version > 0 {
                return Ending::BrokenOff("it ended before its last test".to_owned());
            }
            tracing::debug!(%error, "the test host needs its console");
            Ending::NeedsConsole
        })
    }

    fn exchange(&mut self) -> io::Result<Ending> {
        self.write(&format!(r#"{{"MessageType":"ProtocolVersion","Payload":{NEWEST_PROTOCOL}}}"#))?;
        let mut has_failed = false;
        loop {
            let message = self.receive()?;
            let mut lines = String::new();
            for row in message.rows() {
                has_failed |= row.outcome == TestOutcome::Failed;
                let word = match row.outcome {
                    TestOutcome::Passed => "Passed",
                    TestOutcome::Failed => "Failed",
                    TestOutcome::Skipped => "Skipped",
                };
                lines += &format!("  {word} {} [{:.0} ms]\n", row.display.replace('\n', " "), row.milliseconds);
            }
            self.lines.write_all(lines.as_bytes())?;
            match message {
                Message::Version(version) => self.start(version)?,
                Message::Said(said) => {
                    has_failed |= said.is_error();
                    self.lines.write_all(format!("{}\n", said.message).as_bytes())?;
                }
                Message::Refusal => return Ok(Ending::NeedsConsole),
                Message::Progress(_) | Message::Other => {}
                Message::Completed(completed) => {
                    self.transcript.flush()?;
                    // The verdict is in, whether or not the host still listens.
                    let _ = self.send("TestSession.Terminate", Value::Null);
                    return Ok(match completed.fault() {
                        Some(fault) => Ending::BrokenOff(fault),
                        None if has_failed || completed.counts_failures() => Ending::Failed,
                        None => Ending::Succeeded,
                    });
                }
            }
        }
    }

    fn start(&mut self, version: u32) -> io::Result<()> {
        let Request { module, adapters, settings, .. } = self.request;
        self.version = version;
        self.send("TestExecution.Initialize", json!(adapters))?;
        let context = json!({
            "FrequencyOfRunStatsChangeEvent": BATCH.0,
            "RunStatsChangeEventTimeout": BATCH.1,
            "InIsolation": false,
            "KeepAlive": false,
            "AreTestCaseLevelEventsRequired": false,
            "IsDebug": false,
            "TestCaseFilter": settings.test_case_filter(),
            "FilterOptions": null,
        });
        let run = json!({
            "AdapterSourceMap": { "_none_": [module] },
            "RunSettings": settings.to_xml(),
            "TestExecutionContext": context,
            "Package": null,
        });
        self.send("TestExecution.StartWithSources", run)
    }

    fn send(&mut self, kind: &str, payload: Value) -> io::Result<()> {
        // The host looks for the version and the kind at the start of the text, before it parses the rest.
        self.write(&format!(r#"{{"Version":{},"MessageType":"{kind}","Payload":{payload}}}"#, self.version))
    }

    /// A message is its length and its text. The length has seven bits in a byte, as postcard writes a string.
    fn write(&mut self, message: &str) -> io::Result<()> {
        self.stream.write_all(&postcard::to_stdvec(message).map_err(io::Error::other)?)
    }

    fn receive(&mut self) -> io::Result<Message> {
        let (length, _) = postcard::from_io::<u32, _>((&mut self.incoming, &mut []))
            .map_err(|_| io::Error::from(io::ErrorKind::UnexpectedEof))?;
        let mut text = Vec::new();
        if (&mut self.incoming).take(length.into()).read_to_end(&mut text)? < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.transcript.write_all(&text)?;
        self.transcript.write_all(b"\n")?;
        Message::parse(&String::from_utf8_lossy(&text)).map_err(io::Error::other)
    }
}
