//! `etp workflow affected-tests run`: all four stages, on one machine.

use super::{
    build::{self, BuildStageOptions},
    finalize::{self, Delivery},
    gc,
    local::Lease,
    plan::{self, PlanStageOptions},
    properties, test,
};
use crate::{
    formats::{
        workflow::BuildStatus,
        workflow_receipt::{RunStatus, WorkflowReceipt},
    },
    msbuild::Properties,
    pipeline::Events,
    reuse::run_root::RunRoot,
    run,
    sys::{self, Error, Result},
};

/// How many runs stay in the work root, if a local run is not told.
const LOCAL_RUNS_KEPT: usize = 3;

pub struct RunOptions {
    pub plan: PlanStageOptions,
    pub build: BuildStageOptions,
    pub running: run::Options,
    pub delivery: Delivery,
    pub keep_runs: Option<usize>,
}

pub fn run(options: &RunOptions, lease: &Lease) -> Result<(BuildStatus, WorkflowReceipt)> {
    let location = plan::plan(&options.plan)?;
    // From here on the properties stay in memory, so that no way of ending leaves their file behind.
    let state = RunRoot::open_state(&location.run_root)?.state;
    let properties = properties::restore(&state, &Properties::new())?;
    properties::forget(&state);
    let building = BuildStageOptions { stays: true, properties: properties.clone(), ..options.build.clone() };
    let built = build::build(&location, &building, lease)?;
    if built == BuildStatus::Succeeded {
        test::test(&location, &options.running, &properties, None, lease)?;
        if sys::interrupted() {
            return Err(Error::Interrupted);
        }
    }
    let finalized = finalize::finalize(&location, None, None, lease)?;

    let is_in_work_root = finalized.receipt.run.local && options.plan.run_root.is_none();
    let keep = options.keep_runs.or(is_in_work_root.then_some(LOCAL_RUNS_KEPT));
    if let Some(keep) = keep
        && finalized.receipt.status == RunStatus::Succeeded
    {
        let events = Events::to_ci_log("affected-tests-run");
        for error in gc::keep_runs(&location.run_root, keep) {
            events.warn(format!("an old run stays: {error}"));
        }
    }
    options.delivery.deliver(&finalized)?;
    Ok((built, finalized.receipt))
}
