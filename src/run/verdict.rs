//! Decides an attempt by its runner's exit code and report. Both must say that all went well.

use std::process::ExitStatus;

use camino::Utf8Path;

use super::{
    absence::Comparison,
    attempt::Tried,
    dialect::Host,
    prepare::{NO_RUNTIME, Unrunnable},
    results,
    test_host::Ending,
    watch::Ended,
};
use crate::{
    formats::execution::{Outcome, TestCounts, TestFailure},
    model::test_result::{TestOutcome, TestResult},
};

/// Microsoft Testing Platform's exit code for "no test ran". Some versions give it when all were skipped.
const MTP_NO_TESTS: i32 = 8;
const MTP_BAD_ARGUMENTS: i32 = 5;
const MOST_FAILURES: usize = 50;
const RUNTIME_ERRORS: [&str; 3] =
    ["You must install or update .NET", "You must install .NET", "Could not find 'mono' host"];

/// How a runner ended by itself.
pub struct Exit<'a> {
    pub status: ExitStatus,
    pub host: Host,
    pub ended: &'a Ended,
    /// Where its report should be.
    pub report: &'a Utf8Path,
    /// Whether the user has told the runner that it may succeed though a test failed.
    pub forgives_failures: bool,
    /// Whether this is the very run that `dotnet test` would make, which fails if the platform finds nothing to run.
    pub must_run_a_test: bool,
}

impl Exit<'_> {
    /// Reads the report into `tried`, whose paths start from `results_directory`.
    pub fn judge(
        &self,
        comparison: &Comparison,
        results_directory: &Utf8Path,
        tried: &mut Tried,
    ) -> Result<(), Unrunnable> {
        let found_no_tests = self.host == Host::Mtp && self.status.code() == Some(MTP_NO_TESTS);
        let ending = tried.ending.clone();
        let has_succeeded = ending.as_ref().map_or(self.status.success(), |ending| *ending == Ending::Succeeded);
        // VSTest's console outlives its test host and notices a crash, so its success can be trusted without a report.
        let needs_no_report = found_no_tests || (self.host == Host::VsTest && has_succeeded);
        let mut read_error = None;
        if self.report.exists() || !needs_no_report {
            match results::read(self.report) {
                Ok(rows) => {
                    let report = self.report.strip_prefix(results_directory).ok();
                    tried.attempt.report = report.map(|path| path.as_str().into());
                    tried.results = rows;
                }
                Err(error) => read_error = Some(error),
            }
        }
        summarize(tried);
        let compared = compare(comparison, tried);
        let is_forgiven = self.forgives_failures && self.status.success();
        if tried.attempt.tests.failed > 0 && !is_forgiven {
            return Err((Outcome::TestsFailed, self.crash(ending.as_ref()).unwrap_or_default()));
        }
        if found_no_tests && self.must_run_a_test && compared.is_ok() {
            let detail = "no test of the project ran, which fails `dotnet test` too (exit code 8); to allow that, add \
                          --ignore-exit-code 8 to its TestingPlatformCommandLineArguments";
            return Err((Outcome::NoTests, detail.to_owned()));
        }
        let fault = if !has_succeeded && !found_no_tests {
            self.failure(ending.as_ref())
        } else if let Some(error) = read_error {
            (Outcome::NoReport, format!("the runner exited as if all went well, but left no proof: {error}"))
        } else {
            return compared;
        };
        // A runner that broke may have run tests that it did not report, so none of them is called missing.
        tried.attempt.missing_tests.clear();
        tried.attempt.excused_tests.clear();
        Err(fault)
    }

    fn crash(&self, ending: Option<&Ending>) -> Option<String> {
        // A process that a test started may have crashed too, and the runner then ends in its usual way.
        let cause = match ending {
            Some(Ending::BrokenOff(cause)) => self.ended.crash.as_ref().unwrap_or(cause),
            Some(_) => return None,
            None if self.host != Host::VsTest && matches!(self.status.code(), Some(0..=2)) => return None,
            None => self.ended.crash.as_ref()?,
        };
        Some(format!("the test host crashed: {cause}"))
    }

    fn failure(&self, ending: Option<&Ending>) -> Unrunnable {
        let Ended { first_line, last_lines, .. } = self.ended;
        let is_refusal = self.host == Host::Mtp && self.status.code() == Some(MTP_BAD_ARGUMENTS);
        // The runner prints the cause on its first line, and then its whole help text.
        if let Some(cause) = first_line.as_ref().filter(|_| is_refusal) {
            return (
                Outcome::RunnerFailed,
                format!("the runner refused its arguments, so check mtpArguments and those of the project: {cause}"),
            );
        }
        if last_lines.iter().any(|line| RUNTIME_ERRORS.iter().any(|error| line.contains(error))) {
            return (Outcome::RuntimeMissing, NO_RUNTIME.to_owned());
        }
        let what = match self.crash(ending) {
            Some(crash) if self.ended.crash.is_some() => return (Outcome::RunnerFailed, crash),
            Some(crash) => crash,
            None if ending.is_some() => "the test adapter told of an error".to_owned(),
            None => format!("the runner ended with {}", self.status),
        };
        let last = &last_lines[last_lines.len().saturating_sub(16)..];
        (Outcome::RunnerFailed, format!("{what}. Its last lines:\n{}", last.join("\n")))
    }
}

pub fn counts(rows: &[TestResult]) -> TestCounts {
    let with = |outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    TestCounts {
        passed: with(TestOutcome::Passed),
        failed: with(TestOutcome::Failed),
        skipped: with(TestOutcome::Skipped),
    }
}

fn summarize(Tried { attempt, results, .. }: &mut Tried) {
    attempt.tests = counts(results);
    let failed = results.iter().filter(|result| result.outcome == TestOutcome::Failed);
    let failure = |it: &TestResult| TestFailure {
        name: it.full_name(),
        message: it.message.clone(),
        stack_trace: it.stack_trace.clone(),
        output: it.output.clone(),
    };
    attempt.failures = failed.take(MOST_FAILURES).map(failure).collect();
    attempt.failures_truncated = attempt.tests.failed > MOST_FAILURES;
}

/// Checks that every planned test is in the report, and notes in the attempt those that are not.
pub fn compare(comparison: &Comparison, Tried { attempt, results, .. }: &mut Tried) -> Result<(), Unrunnable> {
    const ADVICE: &str = "if the plan or the build is out of date, make it again";
    if !results.is_empty() && results.iter().all(|result| result.class.is_empty()) {
        // A framework that names no classes can only be checked by the number of its tests.
        let ran = results.len();
        let fewest = comparison.fewest_tests();
        if ran < fewest {
            return Err((Outcome::TestsMissing, format!("the runner ran {ran} tests of at least {fewest}; {ADVICE}")));
        }
        return Ok(());
    }
    (attempt.missing_tests, attempt.excused_tests) = comparison.absent(results);
    if let [first, rest @ ..] = &attempt.missing_tests[..] {
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        return Err((Outcome::TestsMissing, format!("the runner did not run {first}{more}; {ADVICE}")));
    }
    if results.is_empty() && attempt.excused_tests.is_empty() && !comparison.may_be_empty() {
        let detail = "the runner found no test; check the project's test adapter, or set IsTestProject to false if it has no tests";
        return Err((Outcome::NoTests, detail.to_owned()));
    }
    Ok(())
}
