//! The conclude stage: a build and its test results to a verdict.

use camino::Utf8Path;

use crate::{
    formats::{execution::Status, reuse::ReusedTest},
    report::junit,
    run::Execution,
    sys::{self, Result},
};

/// `execution` is none if the build failed, or if there was nothing to build. The JUnit report is written either way.
pub fn conclude(
    build_errors: &[String],
    execution: Option<&Execution>,
    reused: &[ReusedTest],
    junit: Option<&Utf8Path>,
) -> Result<Status> {
    let _span = tracing::info_span!("conclude").entered();
    if let Some(file) = junit {
        write_junit(file, build_errors, execution, reused, &[])?;
    }
    Ok(match execution {
        Some(execution) => execution.receipt.status,
        None if build_errors.is_empty() => Status::Succeeded,
        None => Status::Failed,
    })
}

/// Of the tests that ran, or of the errors that kept them from running. `faults` are the codes of what else fails the run.
pub fn write_junit<'a>(
    file: &Utf8Path,
    build_errors: &[String],
    executions: impl IntoIterator<Item = &'a Execution>,
    reused: &[ReusedTest],
    faults: &[&str],
) -> Result<()> {
    let report = if build_errors.is_empty() {
        junit::of_executions(executions.into_iter().map(|it| (&it.receipt, &it.results)), reused, faults)
    } else {
        junit::without_tests(build_errors)
    };
    sys::write_atomic(file, report.as_bytes())
}
