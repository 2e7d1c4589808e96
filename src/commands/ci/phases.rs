//! Times the phases of a stage, and tells standard error of each as it starts and ends.

use std::{collections::BTreeMap, io::Write, sync::Mutex, time::Instant};

use jiff::Timestamp;

use crate::{
    formats::workflow::{Phase, PhaseTiming},
    report::run_events::{Field, event_line},
    sys::Result,
};

const UNPOISONED: &str = "nothing panics while it holds the timings";

pub struct Phases {
    source: &'static str,
    start: Instant,
    timings: Mutex<Vec<PhaseTiming>>,
}

/// What a phase has to say of itself.
#[derive(Default)]
pub struct Notes {
    pub failed: bool,
    details: BTreeMap<String, String>,
}

impl Notes {
    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.details.insert(name.to_owned(), value.to_string());
    }
}

impl Phases {
    pub fn start(source: &'static str) -> Self {
        Self { source, start: Instant::now(), timings: Mutex::default() }
    }

    pub fn time<T>(&self, phase: Phase, work: impl FnOnce(&mut Notes) -> Result<T>) -> Result<T> {
        self.tell_start(phase);
        let (start, mut notes) = (Instant::now(), Notes::default());
        let result = work(&mut notes);
        let elapsed_milliseconds = start.elapsed().as_millis() as u64;
        let details = Vec::from_iter(notes.details.iter().map(|(name, value)| (name.as_str(), value as &dyn ToString)));
        self.tell_end(phase, result.is_ok() && !notes.failed, elapsed_milliseconds, &details);
        self.timings.lock().expect(UNPOISONED).push(PhaseTiming {
            phase,
            elapsed_milliseconds,
            details: notes.details,
        });
        result
    }

    pub fn timings(&self) -> Vec<PhaseTiming> {
        self.timings.lock().expect(UNPOISONED).clone()
    }

    pub fn milliseconds(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub fn tell_start(&self, phase: Phase) {
        self.tell("phase-start", &[("phase", &phase), ("startedAtUtc", &Timestamp::now())]);
    }

    pub fn tell_end(&self, phase: Phase, succeeded: bool, milliseconds: u64, details: &[Field]) {
        let outcome = if succeeded { "succeeded" } else { "failed" };
        let fields: [Field; _] = [("phase", &phase), ("outcome", &outcome), ("elapsedMilliseconds", &milliseconds)];
        self.tell("phase-end", &[&fields, details].concat());
    }

    pub fn tell(&self, event: &str, fields: &[Field]) {
        let _ = std::io::stderr().write_all(event_line(self.source, event, fields).as_bytes());
    }
}
