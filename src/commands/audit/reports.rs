//! Which tests failed, by the reports of a run that etp did not make.

use camino::{Utf8Path, Utf8PathBuf};

use super::observation::Observations;
use crate::{
    formats::scope::Scope,
    model::test_result::{TestOutcome, TestResult},
    run::{durations, results},
    sys::{Element, Error, Result},
};

/// `paths` may name folders, in which files of other kinds are passed over.
pub fn observe(scope: &Scope, paths: &[Utf8PathBuf]) -> Result<Observations> {
    let mut observations = Observations::default();
    for path in paths {
        let mut has_report = false;
        for file in durations::files(std::slice::from_ref(path))? {
            let is_xml = matches!(file.extension().map(str::to_ascii_lowercase).as_deref(), Some("trx" | "xml"));
            if is_xml || file == *path {
                has_report |= add_report(&mut observations, scope, &file)?;
            }
        }
        if !has_report {
            return Err(Error::file(path, "holds no TRX, xUnit, NUnit or JUnit report; check the path"));
        }
    }
    Ok(observations)
}

/// Returns whether the file is a report.
fn add_report(observations: &mut Observations, scope: &Scope, file: &Utf8Path) -> Result<bool> {
    let root = results::read_xml(file)?;
    let Some(rows) = results::parse(&root) else { return Ok(false) };
    for row in &rows {
        observations.add_row(scope, None, row);
    }
    if rows.iter().all(|row| row.outcome != TestOutcome::Failed) && has_failed(&root) {
        let project_of = |row: &TestResult| scope.find(&row.assembly, &row.class, &row.method).0;
        // The failure can be laid at one project only if every row comes from it.
        let project = rows.iter().map(project_of).reduce(|one, other| one.filter(|_| one == other)).flatten();
        observations.add_failed_process(scope, project, file.to_string(), "see the report");
    }
    Ok(true)
}

/// What the report says of the run as a whole. A test that kills its process has no row.
fn has_failed(root: &Element) -> bool {
    let trx = root.child("ResultSummary").and_then(|summary| summary.attribute("outcome"));
    let nunit = root.attribute("result");
    let mut xunit = root.descendants().filter(|element| element.is("errors"));
    matches!(trx.or(nunit), Some("Failed" | "Error" | "Aborted" | "Timeout"))
        || xunit.any(|errors| !errors.children.is_empty())
}
