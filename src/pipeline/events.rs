//! The one stream of events of a command. It hands each event to a listener, and keeps the timings for the receipts.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Instant,
};

use crate::{
    formats::workflow::{Phase, PhaseTiming},
    report::{
        ci_log::CiLog,
        events::{Event, Listener},
        run_events::{Field, RunEvent},
        terminal::Terminal,
    },
    sys::Result,
};

const UNPOISONED: &str = "nothing panics while it holds the record of events";

/// Clones share one stream.
#[derive(Clone)]
pub struct Events {
    listener: Option<Arc<dyn Listener>>,
    start: Instant,
    record: Arc<Mutex<Record>>,
}

#[derive(Default)]
struct Record {
    timings: Vec<PhaseTiming>,
    /// Two stages can meet the same fault, and the user should hear of it once.
    warnings: BTreeSet<String>,
}

/// What a phase adds to its timing.
#[derive(Default)]
pub struct Notes {
    /// Whether it failed in a way that is a result and not an error, as a build can.
    pub failed: bool,
    details: BTreeMap<String, String>,
}

impl Notes {
    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.details.insert(name.to_owned(), value.to_string());
    }
}

impl Events {
    pub fn to(listener: impl Listener + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::silent() }
    }

    pub fn to_terminal() -> Self {
        Self::to(Terminal::default())
    }

    /// `source` names the command in each line.
    pub fn to_ci_log(source: &'static str) -> Self {
        Self::to(CiLog::new(source))
    }

    pub fn silent() -> Self {
        Self { listener: None, start: Instant::now(), record: Arc::default() }
    }

    pub fn tell(&self, event: &Event) {
        let is_news = match *event {
            Event::Warning { text } | Event::Run(&RunEvent::Warning { text }) => {
                self.record.lock().expect(UNPOISONED).warnings.insert(text.to_owned())
            }
            Event::PhaseEnd { timing, .. } => {
                self.record.lock().expect(UNPOISONED).timings.push(timing.clone());
                true
            }
            _ => true,
        };
        if is_news && let Some(listener) = &self.listener {
            listener.hear(event);
        }
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        self.tell(&Event::Warning { text: text.as_ref() });
    }

    pub fn note(&self, text: impl AsRef<str>) {
        self.tell(&Event::Note { text: text.as_ref() });
    }

    pub fn milestone(&self, name: &str, fields: &[Field]) {
        self.tell(&Event::Milestone { name, fields });
    }

    /// Tells of the start and the end of `work`, and times it.
    pub fn phase<T>(&self, phase: Phase, work: impl FnOnce(&mut Notes) -> Result<T>) -> Result<T> {
        self.tell(&Event::PhaseStart { phase });
        let _span = tracing::info_span!("stage", name = %phase).entered();
        let start = Instant::now();
        let mut notes = Notes::default();
        let result = work(&mut notes);
        let succeeded = result.is_ok() && !notes.failed;
        let elapsed_milliseconds = start.elapsed().as_millis() as u64;
        let timing = PhaseTiming { phase, elapsed_milliseconds, details: notes.details };
        self.tell(&Event::PhaseEnd { timing: &timing, succeeded });
        result
    }

    /// Of the phases that have ended, in that order.
    pub fn timings(&self) -> Vec<PhaseTiming> {
        self.record.lock().expect(UNPOISONED).timings.clone()
    }

    /// Since the command began.
    pub fn milliseconds(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Error;

    #[derive(Clone, Default)]
    struct Heard(Arc<Mutex<Vec<String>>>);

    impl Listener for Heard {
        fn hear(&self, event: &Event) {
            let line = match event {
                Event::Warning { text } => (*text).to_owned(),
                Event::PhaseEnd { timing, succeeded } => format!("{} {succeeded}", timing.phase),
                _ => return,
            };
            self.0.lock().unwrap().push(line);
        }
    }

    #[test]
    fn a_warning_is_told_once() {
        let heard = Heard::default();
        let events = Events::to(heard.clone());
        for text in ["one", "two", "one"] {
            events.warn(text);
        }
        assert_eq!(*heard.0.lock().unwrap(), ["one", "two"]);
    }

    #[test]
    fn a_phase_that_fails_is_told_and_recorded() {
        let heard = Heard::default();
        let events = Events::to(heard.clone());
        let failed: Result<()> = events.phase(Phase::Partitioning, |notes| {
            notes.add("fragments", 3);
            Err(Error::Interrupted)
        });
        assert!(failed.is_err());
        assert_eq!(*heard.0.lock().unwrap(), ["partitioning false"]);
        assert_eq!(events.timings()[0].details["fragments"], "3");
    }
}
