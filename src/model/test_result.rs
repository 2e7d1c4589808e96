//! One row of a test runner's report.

use super::{RepoPath, TestId, codes};

#[derive(Clone, Debug, PartialEq)]
pub struct TestResult {
    /// The test assembly's file name without its extension. Empty if the report does not say.
    pub assembly: String,
    /// The CLR name of the class that ran the test. Empty if the framework names none.
    pub class: String,
    pub method: String,
    /// The runner's name for this row, with its arguments.
    pub display: String,
    pub outcome: TestOutcome,
    pub milliseconds: f64,
    /// Why it failed or was skipped.
    pub message: String,
    pub stack_trace: String,
    /// The end of what the test printed, as far as its framework captures that.
    pub output: String,
}

codes! {
    pub enum TestOutcome {
        Passed = "passed",
        Failed = "failed",
        /// Skipped, explicit or inconclusive.
        Skipped = "skipped",
    }
}

impl TestResult {
    /// The test that this is a row of. A report does not say which project it comes from.
    pub fn test_in(&self, project: &RepoPath) -> TestId {
        TestId::new(project, &self.class, &self.method)
    }

    /// The method, and in parentheses whatever tells its rows apart.
    pub fn name(&self) -> String {
        let Self { method, display, .. } = self;
        let rest = display.strip_prefix(&self.class).and_then(|rest| rest.strip_prefix('.')).unwrap_or(display);
        match rest.strip_prefix(method).map(str::trim_start) {
            Some("") => method.clone(),
            Some(arguments) if arguments.starts_with('(') => format!("{method}{arguments}"),
            _ => format!("{method}({rest})"),
        }
    }

    pub fn full_name(&self) -> String {
        if self.class.is_empty() { self.name() } else { TestId::qualified_name(&self.class, &self.name()) }
    }
}
