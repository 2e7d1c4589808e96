//! Writes events to standard error as `etp SOURCE event="NAME" key="value"` lines, which scripts can read.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    events::{Event, Listener},
    markdown::inert,
    run_events::{self, Field, RunEvent, event_line},
    terminal::to_stderr,
    workflow::build_failure,
};
use crate::formats::{
    execution::{Stage, StageTiming, Status},
    workflow::Phase,
};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);

pub struct CiLog {
    source: &'static str,
    start: Instant,
    /// Set where the executor's stages are told as phases of a workflow.
    tally: Option<Mutex<Tally>>,
}

/// Counts the first attempts of the test processes.
struct Tally {
    total: usize,
    completed: usize,
    failed: usize,
    /// Retries come after the execution phase has ended, and are not counted.
    has_ended: bool,
    told_at: Instant,
}

impl Tally {
    fn fields(&self) -> [Field<'_>; 3] {
        [("completedFragments", &self.completed), ("failedFragments", &self.failed), ("totalFragments", &self.total)]
    }
}

impl Listener for CiLog {
    fn hear(&self, event: &Event) {
        match *event {
            Event::Warning { text } => to_stderr(&format!("warning: {}\n", inert(text))),
            Event::Note { text } => to_stderr(&format!("{}\n", inert(text))),
            Event::Milestone { name, fields } => self.line(name, fields),
            Event::PhaseStart { phase } => self.phase_start(phase),
            Event::PhaseEnd { timing, succeeded } => {
                let details = Vec::from_iter(timing.details.iter().map(|(name, value)| (name.as_str(), value as _)));
                self.phase_end(timing.phase, succeeded, timing.elapsed_milliseconds, &details);
            }
            Event::BuildEnd { step, log } => to_stderr(&build_failure(step, log.parent().unwrap_or(log).as_str())),
            Event::ExecutionStart { fragments, .. } => {
                if let Some(mut tally) = self.tally() {
                    tally.total = fragments;
                }
            }
            Event::Run(event) => match self.tally() {
                Some(mut tally) => self.tell_as_phases(event, &mut tally),
                None => run_events::log(event),
            },
            Event::BuildStart { .. } | Event::Narrowed { .. } => {}
        }
    }
}

impl CiLog {
    pub fn new(source: &'static str) -> Self {
        Self { source, start: Instant::now(), tally: None }
    }

    /// For the test stage of a workflow, where preparing and running the tests are phases too.
    pub fn with_test_phases(source: &'static str) -> Self {
        let tally = Tally { total: 0, completed: 0, failed: 0, has_ended: false, told_at: Instant::now() };
        Self { tally: Some(Mutex::new(tally)), ..Self::new(source) }
    }

    fn tally(&self) -> Option<MutexGuard<'_, Tally>> {
        Some(self.tally.as_ref()?.lock().expect("telling an event does not panic"))
    }

    fn tell_as_phases(&self, event: &RunEvent, tally: &mut Tally) {
        match *event {
            RunEvent::StageStart { stage: Stage::Preparation } => self.phase_start(Phase::Preparation),
            RunEvent::StageStart { stage: Stage::Execution } => self.phase_start(Phase::Execution),
            RunEvent::StageEnd { timing: StageTiming { stage: Stage::Preparation, elapsed_milliseconds } } => {
                self.phase_end(Phase::Preparation, true, elapsed_milliseconds, &[]);
            }
            RunEvent::StageEnd { timing: StageTiming { stage: Stage::Execution, elapsed_milliseconds } } => {
                tally.has_ended = true;
                let passed = tally.failed == 0 && tally.completed == tally.total;
                self.phase_end(Phase::Execution, passed, elapsed_milliseconds, &tally.fields());
            }
            RunEvent::FragmentEnd { attempt, .. } if !tally.has_ended => {
                run_events::log(event);
                self.count(tally, attempt.outcome_reason.status());
            }
            _ => run_events::log(event),
        }
    }

    fn count(&self, tally: &mut Tally, status: Status) {
        tally.completed += usize::from(status != Status::Cancelled);
        tally.failed += usize::from(status == Status::Failed);
        if tally.told_at.elapsed() >= PROGRESS_INTERVAL {
            tally.told_at = Instant::now();
            let elapsed = self.start.elapsed().as_millis();
            let head: [Field; _] = [("phase", &Phase::Execution), ("elapsedMilliseconds", &elapsed)];
            self.line("phase-progress", &[&head[..], &tally.fields()].concat());
        }
    }

    fn phase_start(&self, phase: Phase) {
        self.line("phase-start", &[("phase", &phase), ("startedAtUtc", &Timestamp::now())]);
    }

    fn phase_end(&self, phase: Phase, succeeded: bool, milliseconds: u64, details: &[Field]) {
        let outcome = if succeeded { "succeeded" } else { "failed" };
        let fields: [Field; _] = [("phase", &phase), ("outcome", &outcome), ("elapsedMilliseconds", &milliseconds)];
        self.line("phase-end", &[&fields, details].concat());
    }

    fn line(&self, event: &str, fields: &[Field]) {
        to_stderr(&event_line(self.source, event, fields));
    }
}
