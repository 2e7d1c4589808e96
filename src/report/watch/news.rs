//! The events of one run, as lines of JSON in a file that its watch follows.

use std::{
    fs::File,
    io::{Read, Write},
    sync::Mutex,
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{
    formats::execution::{Attempt, Status},
    model::source_place::places_in_trace,
    report::{
        count,
        events::{Event, Listener},
        run_events::{RunEvent, seconds},
        tally::Tally,
    },
    sys::{IoContext, Result},
};

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// What the run is doing now.
    Progress(String),
    Warning(String),
    BuildErrors(Vec<String>),
    /// A test has failed, and its process goes on.
    Failing(Failure),
    /// All the failures of a process that has ended. They replace what it told before.
    ProcessEnd {
        process: String,
        failures: Vec<Failure>,
    },
    Verdict {
        has_passed: bool,
        text: String,
    },
}

/// Of a test, or of a process that has no test to blame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub process: String,
    pub name: String,
    pub message: String,
    /// A file and a line.
    pub place: Option<String>,
}

pub struct NewsWriter(Mutex<(File, Tally)>);

impl NewsWriter {
    pub fn open(path: &Utf8Path) -> Result<Self> {
        Ok(Self(Mutex::new((File::options().append(true).open(path).doing("write", path)?, Tally::new(0)))))
    }
}

impl Listener for NewsWriter {
    fn hear(&self, event: &Event) {
        let (file, tally) = &mut *self.0.lock().expect("writing news does not panic");
        let has_counted = match event {
            Event::ExecutionStart { fragments, .. } => {
                *tally = Tally::new(*fragments);
                true
            }
            Event::Run(event) => tally.count(event),
            _ => false,
        };
        for news in news_of(event).into_iter().chain(has_counted.then(|| News::Progress(tally.line()))) {
            let line = serde_json::to_string(&news).expect("news is plain data") + "\n";
            // A watch that gets no verdict says so.
            let _ = file.write_all(line.as_bytes());
        }
    }
}

fn news_of(event: &Event) -> Option<News> {
    Some(match *event {
        Event::Warning { text } | Event::Run(&RunEvent::Warning { text }) => News::Warning(text.to_owned()),
        Event::Run(&RunEvent::WaitsForDebugger { fragment, process_id }) => {
            News::Warning(format!("{} waits for a debugger; attach to process {process_id}", fragment.id))
        }
        Event::BuildStart { roots } => News::Progress(format!("Building {}", count(roots, "project"))),
        Event::BuildEnd { step, .. } if !step.errors.is_empty() => News::BuildErrors(step.errors.clone()),
        Event::Run(&RunEvent::TestFailing { fragment, name }) => News::Failing(Failure {
            process: fragment.id.clone(),
            name: name.to_owned(),
            message: String::new(),
            place: None,
        }),
        Event::Run(&RunEvent::FragmentEnd { fragment, attempt, .. }) => {
            News::ProcessEnd { process: fragment.id.clone(), failures: failures(&fragment.id, attempt) }
        }
        Event::Concluded(verdict) => News::Verdict {
            has_passed: verdict.status == Status::Succeeded,
            text: format!("{}; {}", verdict.outcome(), seconds(verdict.milliseconds)),
        },
        _ => return None,
    })
}

fn failures(process: &str, attempt: &Attempt) -> Vec<Failure> {
    let failure = |name: &str, message: &str, place| Failure {
        process: process.to_owned(),
        name: name.to_owned(),
        message: message.to_owned(),
        place,
    };
    let mut failures = Vec::new();
    for test in &attempt.failures {
        let place = places_in_trace(&test.stack_trace).find(|place| Utf8Path::new(place.file).is_file());
        failures.push(failure(&test.name, &test.message, place.map(|place| place.to_string())));
    }
    if attempt.failures_truncated {
        let rest = attempt.tests.failed - attempt.failures.len();
        failures.push(failure(process, &format!("{rest} more failed"), None));
    }
    if let Some(detail) = attempt.detail.as_ref().filter(|_| attempt.outcome_reason.status() == Status::Failed) {
        failures.push(failure(process, detail, None));
    }
    failures
}

pub struct NewsReader {
    path: Utf8PathBuf,
    file: File,
    /// The start of a line that is still being written.
    pending: Vec<u8>,
}

impl NewsReader {
    pub fn create(path: &Utf8Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), file: File::create_new(path).doing("write", path)?, pending: Vec::new() })
    }

    /// What has been written since the last call.
    pub fn read(&mut self) -> Result<Vec<News>> {
        self.file.read_to_end(&mut self.pending).doing("read", &self.path)?;
        let whole = self.pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let lines = Vec::from_iter(self.pending.drain(..whole));
        Ok(serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok).collect())
    }
}
