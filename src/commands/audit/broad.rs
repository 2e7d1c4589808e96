//! `etp audit` and `etp test --shadow`: a selection against a run of more than it selects.

use camino::Utf8PathBuf;

use super::{
    coverage,
    observation::{Observations, judge},
    reports,
};
use crate::{
    commands::{
        ci::plan::whole_suite,
        test::{Finished, TestRun},
    },
    formats::{audit::Audit, inputs::InputReason, scope::Scope, selection::SelectionManifest},
    sys::{Error, Result},
};

/// `reports` may name folders.
pub fn audit(selection: &SelectionManifest, reports: &[Utf8PathBuf], maps: &[Utf8PathBuf]) -> Result<Audit> {
    if selection.inputs.changes_assumed {
        return Err(Error::usage(
            "this plan is a what-if from --assume-changed; plan the real changes, and audit that",
        ));
    }
    let scope = Scope::of(selection);
    let run = (!reports.is_empty()).then(|| reports::observe(&scope, reports)).transpose()?;
    let coverage = (!maps.is_empty()).then(|| coverage::observe(selection, &scope, maps)).transpose()?;
    Ok(judge(selection, run.as_ref(), coverage.as_ref()))
}

/// Runs every test, in place of the plan's.
pub(super) fn run_all(run: TestRun) -> Result<Finished> {
    TestRun { broad: Some(&whole_suite(&run.plan.manifest, InputReason::ForcedFull)), ..run }.run()
}

/// There is no audit unless tests ran.
pub fn shadow(run: TestRun) -> Result<(Finished, Option<Audit>)> {
    let finished = run_all(run)?;
    let observed = finished.execution.as_ref().map(|ran| Observations::of_execution(&finished.selection, ran));
    let audit = observed.map(|observed| judge(&finished.selection, Some(&observed), None));
    Ok((finished, audit))
}
