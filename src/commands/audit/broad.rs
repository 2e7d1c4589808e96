//! `etp audit` and `etp test --shadow`: a selection against a run of more than it selects.

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Finding, coverage,
    observation::{Observations, judge},
    reports,
};
use crate::{
    commands::{
        output,
        test::{Finished, TestRun},
    },
    formats::{
        audit::{Audit, Verdict},
        inputs::InputReason,
        scope::Scope,
        selection::{Selection, SelectionManifest, TestProject},
    },
    model::TestId,
    pipeline::{plan, plan::suite},
    report,
    run::Execution,
    sys::{self, Error, Result},
};

pub struct AuditOptions {
    /// The selection manifest. If there is none, the last plan made in this checkout is audited.
    pub manifest: Option<Utf8PathBuf>,
    pub broad_results: Vec<Utf8PathBuf>,
    pub coverage_maps: Vec<Utf8PathBuf>,
    pub output: Option<Utf8PathBuf>,
}

/// `etp audit`.
pub fn run(options: &AuditOptions) -> Result<Finding> {
    let selection = plan::read_selection(options.manifest.as_deref())?;
    let audit = audit(&selection, &options.broad_results, &options.coverage_maps)?;
    output::write(options.output.as_deref(), &audit)?;
    report::print(report::audit::of_plan(&selection, &audit))?;
    Ok(Finding::faulty_if(audit.verdict == Verdict::Missed))
}

/// Judges a selection by test reports and coverage maps. `reports` may name folders.
pub fn audit(selection: &SelectionManifest, reports: &[Utf8PathBuf], maps: &[Utf8PathBuf]) -> Result<Audit> {
    if selection.inputs.changes_assumed {
        return Err(Error::usage(
            "this plan is a what-if from --assume-changed; plan the real changes, and audit that",
        ));
    }
    let scope = Scope::of(selection);
    let run = if reports.is_empty() { None } else { Some(reports::observe(&scope, reports)?) };
    let coverage = if maps.is_empty() { None } else { Some(coverage::observe(selection, &scope, maps)?) };
    Ok(judge(selection, run.as_ref(), coverage.as_ref()))
}

/// Runs every test, in place of the plan's.
pub(super) fn run_all(run: TestRun) -> Result<Finished> {
    TestRun { broad: Some(&suite::whole(&run.plan.manifest, InputReason::ForcedFull)), ..run }.run()
}

/// Runs these tests of the inventory, in place of the plan's.
pub(super) fn run_only(run: TestRun, tests: &[TestId], inventory: &[TestProject]) -> Result<Finished> {
    let selection = |test: &TestId| Selection::method(test.clone(), vec![InputReason::ForcedFull.into()]);
    let selections = tests.iter().map(selection).collect();
    let only = SelectionManifest { selections, test_projects: inventory.to_vec(), ..run.plan.manifest.clone() };
    TestRun { broad: Some(&only), ..run }.run()
}

/// `etp test --shadow`: runs the whole suite, and audits the plan against that run. The status is that of the suite.
pub fn shadow(run: TestRun, file: Option<&Utf8Path>) -> Result<Finished> {
    let finished = run_all(run)?;
    // A run that never started, or was cut short, shows nothing about the plan.
    if let Some(execution) = &finished.execution
        && !sys::interrupted()
    {
        let audit = of_executions(&finished.selection, std::slice::from_ref(execution));
        output::write(file, &audit)?;
        report::print(format!("\n{}", report::audit::audit(&audit)))?;
    }
    Ok(finished)
}

/// Judges a selection by a broader run, which may have been shared out among several executions.
pub fn of_executions(selection: &SelectionManifest, executions: &[Execution]) -> Audit {
    let scope = Scope::of(selection);
    let mut observed = Observations::default();
    for execution in executions {
        observed.add_execution(&scope, execution);
    }
    judge(selection, Some(&observed), None)
}
