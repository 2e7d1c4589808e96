use std::time::Instant;

use jiff::Timestamp;

use crate::formats::execution::Window;

/// Names times by the wall clock, and measures them by one that never steps.
#[derive(Clone, Copy)]
pub struct Stopwatch(Timestamp, Instant);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    pub fn milliseconds(self) -> u64 {
        self.1.elapsed().as_millis() as u64
    }

    pub fn window(self) -> Window {
        Window { started_at_utc: self.0, completed_at_utc: Timestamp::now(), elapsed_milliseconds: self.milliseconds() }
    }
}
