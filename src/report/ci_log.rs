//! Writes events to standard error as `etp SOURCE event="NAME" key="value"` lines, which scripts can read.
//! Results and warnings get lines for people too.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    console::{tell, tell_folded},
    events::{Event, Listener},
    run_events::{self, Field, RunEvent, event_line},
    tally::Tally,
    verdict,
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
    processes: Option<Mutex<Processes>>,
    tests: Mutex<Tally>,
}

/// Counts the first attempts of the test processes.
struct Processes {
    total: usize,
    completed: usize,
    failed: usize,
    /// Retries come after the execution phase has ended, and are not counted.
    has_ended: bool,
    told_at: Instant,
}

impl Processes {
    fn fields(&self) -> [Field<'_>; 3] {
        [("completedFragments", &self.completed), ("failedFragments", &self.failed), ("totalFragments", &self.total)]
    }
}

impl Listener for CiLog {
    fn hear(&self, event: &Event) {
        if let Event::Run(event) = event {
            self.count_tests(event);
            tell_people(event);
        }
        match *event {
            Event::Warning { text } => tell(format!("warning: {text}")),
            Event::Note { text } => tell(text),
            Event::Milestone { name, fields } => self.line(name, fields),
            Event::PhaseStart { phase } => self.phase_start(phase),
            Event::PhaseEnd { timing, succeeded } => {
                let details = Vec::from_iter(timing.details.iter().map(|(name, value)| (name.as_str(), value as _)));
                self.phase_end(timing.phase, succeeded, timing.elapsed_milliseconds, &details);
            }
            Event::BuildEnd { step, log, .. } => tell(build_failure(step, log.parent().unwrap_or(log).as_str())),
            Event::ExecutionStart { fragments, .. } => {
                if let Some(mut processes) = self.processes() {
                    processes.total = fragments;
                }
            }
            Event::Run(event) => match self.processes() {
                Some(mut processes) => self.tell_as_phases(event, &mut processes),
                None => run_events::log(event),
            },
            Event::BuildStart { .. } | Event::Narrowed { .. } | Event::Concluded(_) => {}
        }
    }
}

/// What a reader of the log must not have to unfold.
fn tell_people(event: &RunEvent) {
    match *event {
        RunEvent::Warning { text } => tell(format!("warning: {text}")),
        RunEvent::FragmentEnd { fragment, attempt, folder, .. } => {
            verdict::of_process(fragment, attempt, folder).tell()
        }
        _ => {}
    }
}

impl CiLog {
    pub fn new(source: &'static str) -> Self {
        Self { source, start: Instant::now(), processes: None, tests: Mutex::new(Tally::new(0)) }
    }

    /// For the test stage of a workflow, where preparing and running the tests are phases too.
    pub fn with_test_phases(source: &'static str) -> Self {
        let processes = Processes { total: 0, completed: 0, failed: 0, has_ended: false, told_at: Instant::now() };
        Self { processes: Some(Mutex::new(processes)), ..Self::new(source) }
    }

    fn processes(&self) -> Option<MutexGuard<'_, Processes>> {
        Some(self.processes.as_ref()?.lock().expect("telling an event does not panic"))
    }

    fn count_tests(&self, event: &RunEvent) {
        let mut tests = self.tests.lock().expect("telling an event does not panic");
        if tests.count(event) && matches!(event, RunEvent::TestsProgress { .. }) && tests.is_due_in_log() {
            let finished = tests.finished();
            let fields: [Field; _] = [("finishedTests", &finished.tests), ("failedTests", &finished.failed)];
            self.line("test-progress", &fields);
        }
    }

    fn tell_as_phases(&self, event: &RunEvent, processes: &mut Processes) {
        match *event {
            RunEvent::StageStart { stage: Stage::Preparation } => self.phase_start(Phase::Preparation),
            RunEvent::StageStart { stage: Stage::Execution } => self.phase_start(Phase::Execution),
            RunEvent::StageEnd { timing: StageTiming { stage: Stage::Preparation, elapsed_milliseconds } } => {
                self.phase_end(Phase::Preparation, true, elapsed_milliseconds, &[]);
            }
            RunEvent::StageEnd { timing: StageTiming { stage: Stage::Execution, elapsed_milliseconds } } => {
                processes.has_ended = true;
                let passed = processes.failed == 0 && processes.completed == processes.total;
                self.phase_end(Phase::Execution, passed, elapsed_milliseconds, &processes.fields());
            }
            RunEvent::FragmentEnd { attempt, .. } if !processes.has_ended => {
                run_events::log(event);
                self.count(processes, attempt.outcome_reason.status());
            }
            _ => run_events::log(event),
        }
    }

    fn count(&self, processes: &mut Processes, status: Status) {
        processes.completed += usize::from(status != Status::Cancelled);
        processes.failed += usize::from(status == Status::Failed);
        if processes.told_at.elapsed() >= PROGRESS_INTERVAL {
            processes.told_at = Instant::now();
            let elapsed = self.start.elapsed().as_millis();
            let head: [Field; _] = [("phase", &Phase::Execution), ("elapsedMilliseconds", &elapsed)];
            self.line("phase-progress", &[&head[..], &processes.fields()].concat());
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
        tell_folded(event_line(self.source, event, fields));
    }
}
