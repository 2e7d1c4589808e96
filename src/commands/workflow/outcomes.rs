//! What finalization makes of the rows of the runners' reports: a JUnit report, annotations, and the audit of a shadow run.

use camino::Utf8Path;

use super::{Run, results::Results};
use crate::{
    commands::audit::broad,
    formats::{
        audit::Audit,
        execution::Status,
        reuse::ReusedTest,
        selection::SelectionManifest,
        workflow::layout,
        workflow_receipt::{Uncertified, WorkflowReceipt},
    },
    model::{
        RepoPath,
        source_place::{SourcePlace, place_of_error, places_in_trace},
    },
    pipeline,
    report::ci_page::Annotation,
    run::Execution,
    sys::{InnerPath, Result},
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
    let is_fault = |reason: &&Uncertified| {
        reason.fails_the_run() && !matches!(reason, Uncertified::PartitionFailed | Uncertified::Stopped)
    };
    let faults = Vec::from_iter(receipt.reason_codes.iter().filter(is_fault).map(|reason| reason.code()));
    pipeline::write_junit(file, &build_errors, &executions(run, results)?, &reused_tests(run)?, &faults)
}

/// Those that did not run, because a recorded result stands for each.
pub fn reused_tests(run: &Run) -> Result<Vec<ReusedTest>> {
    Ok(run.root.read_optional(layout::REUSED_TESTS)?.unwrap_or_default())
}

/// The errors of the build and the failures of the tests, each on its line if the checkout has that.
pub fn annotations(run: &Run, results: &Results, receipt: &WorkflowReceipt) -> Vec<Annotation> {
    let locate = |place: SourcePlace| Some((in_checkout(place.file, run)?, place.line));
    let mut annotations = Vec::new();
    for error in receipt.build_steps.iter().flat_map(|step| &step.errors) {
        let place = place_of_error(error).and_then(locate);
        annotations.push(Annotation { title: "The build failed".to_owned(), message: error.clone(), place });
    }
    let fragments = results.receipts().flat_map(|receipt| receipt.fragments());
    for fragment in fragments.filter(|fragment| fragment.status == Status::Failed) {
        let Some(attempt) = fragment.attempts.last() else { continue };
        for failure in &attempt.failures {
            let place = places_in_trace(&failure.stack_trace).find_map(locate);
            annotations.push(Annotation { title: failure.name.clone(), message: failure.message.clone(), place });
        }
        if let Some(detail) = &attempt.detail {
            annotations.push(Annotation { title: fragment.id.clone(), message: detail.clone(), place: None });
        }
    }
    annotations
}

/// The file's path from the top of the repository. The build may have had another checkout, or have mapped its paths
/// to `/_/`, so this is the longest ending of the path that names a file here.
fn in_checkout(file: &str, run: &Run) -> Option<RepoPath> {
    let root = run.repository.root();
    let steps = Vec::from_iter(file.split(['/', '\\']));
    let endings = (0..steps.len()).filter_map(|start| InnerPath::new(&steps[start..].join("/")).ok());
    let mut found = endings.flat_map(|ending| [ending.find(root), ending.find(run.workspace())]).flatten();
    found.find(|path| path.is_file()).map(|path| RepoPath::between(root, &path))
}

fn executions(run: &Run, results: &Results) -> Result<Vec<Execution>> {
    results.executions.iter().map(|(folder, receipt)| Execution::read(receipt.clone(), &run.path(folder))).collect()
}
