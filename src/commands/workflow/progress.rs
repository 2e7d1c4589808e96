//! Tells the executor's events, and the phases of the test stage that they make up.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{
    commands::ci::phases::Phases,
    formats::{
        execution::{Stage, Status},
        workflow::Phase,
    },
    report::run_events::{self, Field, RunEvent},
};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);

pub struct Progress<'a> {
    phases: &'a Phases,
    total: usize,
    counts: Mutex<Counts>,
}

/// Of first attempts.
struct Counts {
    completed: usize,
    failed: usize,
    is_open: bool,
    told_at: Instant,
}

impl Counts {
    fn fields<'a>(&'a self, total: &'a usize) -> [Field<'a>; 3] {
        [("completedFragments", &self.completed), ("failedFragments", &self.failed), ("totalFragments", total)]
    }
}

impl<'a> Progress<'a> {
    pub fn new(phases: &'a Phases, total: usize) -> Self {
        let counts = Counts { completed: 0, failed: 0, is_open: true, told_at: Instant::now() };
        Self { phases, total, counts: Mutex::new(counts) }
    }

    pub fn tell(&self, event: &RunEvent) {
        let mut counts = self.counts.lock().expect("telling an event does not panic");
        match *event {
            RunEvent::StageStart { stage: Stage::Preparation } => self.phases.tell_start(Phase::Preparation),
            RunEvent::StageStart { stage: Stage::Execution } => self.phases.tell_start(Phase::Execution),
            RunEvent::StageEnd { timing } if timing.stage == Stage::Preparation => {
                self.phases.tell_end(Phase::Preparation, true, timing.elapsed_milliseconds, &[]);
            }
            RunEvent::StageEnd { timing } if timing.stage == Stage::Execution => {
                counts.is_open = false;
                let passed = counts.failed == 0 && counts.completed == self.total;
                self.phases.tell_end(
                    Phase::Execution,
                    passed,
                    timing.elapsed_milliseconds,
                    &counts.fields(&self.total),
                );
            }
            RunEvent::FragmentEnd { attempt, .. } if counts.is_open => {
                run_events::log(event);
                self.count(&mut counts, attempt.outcome_reason.status());
            }
            _ => run_events::log(event),
        }
    }

    fn count(&self, counts: &mut Counts, status: Status) {
        counts.completed += usize::from(status != Status::Cancelled);
        counts.failed += usize::from(status == Status::Failed);
        if counts.told_at.elapsed() >= PROGRESS_INTERVAL {
            counts.told_at = Instant::now();
            let head: [Field; _] = [("phase", &Phase::Execution), ("elapsedMilliseconds", &self.phases.milliseconds())];
            self.phases.tell("phase-progress", &[&head[..], &counts.fields(&self.total)].concat());
        }
    }
}
