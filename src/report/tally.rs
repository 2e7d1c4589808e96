//! Counts tests while they run.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{count, run_events::RunEvent};

/// How often a log, which cannot redraw a line, gets the counts.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// The test cases that one process has finished so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Finished {
    pub tests: usize,
    /// Those of `tests` that failed.
    pub failed: usize,
}

pub struct Tally {
    processes: usize,
    /// By fragment, with whether its process has ended. A retry starts again from nothing.
    fragments: HashMap<String, (Finished, bool)>,
    logged_at: Instant,
}

impl Tally {
    pub fn new(processes: usize) -> Self {
        Self { processes, fragments: HashMap::new(), logged_at: Instant::now() }
    }

    /// Returns whether the event changed a count.
    pub fn count(&mut self, event: &RunEvent) -> bool {
        let (fragment, state) = match *event {
            RunEvent::TestsProgress { fragment, finished } => (fragment, (finished, false)),
            RunEvent::FragmentEnd { fragment, attempt, .. } => {
                let counts = attempt.tests;
                let tests = counts.passed + counts.failed + counts.skipped;
                (fragment, (Finished { tests, failed: counts.failed }, true))
            }
            _ => return false,
        };
        self.fragments.insert(fragment.id.clone(), state);
        true
    }

    pub fn finished(&self) -> Finished {
        let mut sum = Finished::default();
        for (finished, _) in self.fragments.values() {
            sum.tests += finished.tests;
            sum.failed += finished.failed;
        }
        sum
    }

    /// True at most once in each interval.
    pub fn is_due_in_log(&mut self) -> bool {
        let is_due = self.logged_at.elapsed() >= LOG_INTERVAL;
        if is_due {
            self.logged_at = Instant::now();
        }
        is_due
    }

    pub fn line(&self) -> String {
        let Finished { tests, failed } = self.finished();
        let ended = self.fragments.values().filter(|(_, has_ended)| *has_ended).count();
        let processes = count(self.processes, "process");
        format!("Testing: {} done, {failed} failed; {ended} of {processes} ended", count(tests, "test case"))
    }
}
