//! The conclude stage: a build and its test results to a verdict.

use camino::Utf8Path;

use crate::{
    formats::execution::Status,
    report::junit,
    run::Execution,
    sys::{self, Result},
};

/// `execution` is none if the build failed, or if there was nothing to build. The JUnit report is written either way.
pub fn conclude(build_errors: &[String], execution: Option<&Execution>, junit: Option<&Utf8Path>) -> Result<Status> {
    let _span = tracing::info_span!("conclude").entered();
    if let Some(file) = junit {
        let report = match execution {
            Some(execution) => junit::of_executions([(&execution.receipt, &execution.results)], &[]),
            None => junit::without_tests(build_errors),
        };
        sys::write_atomic(file, report.as_bytes())?;
    }
    Ok(match execution {
        Some(execution) => execution.receipt.status,
        None if build_errors.is_empty() => Status::Succeeded,
        None => Status::Failed,
    })
}
