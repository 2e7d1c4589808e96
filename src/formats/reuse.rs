//! What recorded results did for one run. The checkout's last is kept for `etp explain`.

use serde::{Deserialize, Serialize};

use super::results::{Ending, Item, RecordedResult};
use crate::model::TestId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reuse {
    pub reused: Vec<ReusedTest>,
    /// For the tests that were looked at and not reused.
    pub causes: Vec<(TestId, Cause)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReusedTest {
    pub test: TestId,
    /// Whether it passed in some framework, and was not skipped in all.
    pub has_passed: bool,
    /// Of the oldest result that stands for it, in seconds since 1970.
    pub time: i64,
    /// What it took, in all frameworks together.
    pub milliseconds: f64,
}

/// Why no result could stand for a test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cause {
    NoResult,
    /// How many items have changed since the result that is closest, and the first few.
    Changed {
        count: usize,
        first: Vec<Item>,
    },
    Failed,
    Flaky,
    /// A result holds, but the test failed last time or runs in an order with one that must run.
    Overruled,
}

impl ReusedTest {
    pub fn new(test: TestId) -> Self {
        Self { test, has_passed: false, time: i64::MAX, milliseconds: 0.0 }
    }

    /// Its result in one more framework.
    pub fn add(&mut self, result: &RecordedResult) {
        self.has_passed |= result.ending == Ending::Passed;
        self.time = self.time.min(result.time);
        self.milliseconds += result.milliseconds;
    }
}
