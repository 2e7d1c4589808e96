//! What finalization makes of the rows of the runners' reports: a JUnit report, and the audit of a shadow run.

use camino::Utf8Path;

use super::{Run, results::Results};
use crate::{
    commands::audit::broad,
    formats::{
        audit::Audit,
        selection::SelectionManifest,
        workflow::layout,
        workflow_receipt::{Uncertified, WorkflowReceipt},
    },
    report::junit,
    run::Execution,
    sys::{self, Result},
};

/// Judges the plan that a shadow run stood in for. None for any other run, and for one that started no test.
pub fn audit(run: &Run, results: &Results) -> Result<Option<Audit>> {
    let plan: Option<SelectionManifest> = run.root.read_optional(layout::SHADOWED_SELECTION)?;
    let Some(plan) = plan.filter(|_| !results.executions.is_empty()) else { return Ok(None) };
    Ok(Some(broad::of_executions(&plan, &executions(run, results)?)))
}

/// The report is red whenever the run is, though no test may have failed.
pub fn write_junit(file: &Utf8Path, run: &Run, results: &Results, receipt: &WorkflowReceipt) -> Result<()> {
    let build_errors = Vec::from_iter(receipt.build_steps.iter().flat_map(|step| &step.errors).cloned());
    let report = if build_errors.is_empty() {
        let is_fault = |reason: &&Uncertified| reason.fails_the_run() && **reason != Uncertified::PartitionFailed;
        let faults = Vec::from_iter(receipt.reason_codes.iter().filter(is_fault).map(|reason| reason.code()));
        let executions = executions(run, results)?;
        junit::of_executions(executions.iter().map(|it| (&it.receipt, &it.results)), &faults)
    } else {
        junit::without_tests(&build_errors)
    };
    sys::write_atomic(file, report.as_bytes())
}

fn executions(run: &Run, results: &Results) -> Result<Vec<Execution>> {
    results.executions.iter().map(|(folder, receipt)| Execution::read(receipt.clone(), &run.path(folder))).collect()
}
