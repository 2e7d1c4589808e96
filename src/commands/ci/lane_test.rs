//! `etp ci lane-test`: the execute stage alone, for one lane's share of a lane plan. It builds nothing.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::{lane_plan::name_of, require_head};
use crate::{
    commands::output,
    formats::{
        execution::{RECEIPT_FILE, Status},
        lanes::{Lane, LaneManifest, LanePlan, LaneReceipt},
        partition_settings::ExecutionStrategy,
        workflow::layout,
    },
    model::RepoPath,
    pipeline::{self, Context, ContextOptions, Events, Job},
    report, run,
    sys::{self, Error, Result},
};

pub struct LaneTestOptions {
    /// Its properties are those of the lane's build, which tell where the assemblies lie.
    pub context: ContextOptions,
    pub lane_plan: Utf8PathBuf,
    pub lane_manifest: Utf8PathBuf,
    pub run_root: Utf8PathBuf,
    pub running: run::Options,
    pub report_trx: bool,
}

pub fn test(options: &LaneTestOptions) -> Result<Status> {
    let context = Context::open(&options.context, Events::to_ci_log("ci-lane-test"))?;
    let mut lane = planned_lane(&context, &options.lane_plan, &options.lane_manifest)?;
    let run_root = fresh_root(&options.run_root, &context.workspace)?;
    for fragment in lane.partitions.fragments_mut() {
        fragment.report_trx |= options.report_trx;
        fragment.execution_strategy = ExecutionStrategy::PrebuiltNoBuild;
        fragment.required_build_projects.clear();
    }
    sys::write_document(&run_root.join("partitions.mpack"), &lane.partitions)?;

    let job = Job {
        recorder: None,
        partitions: &lane.partitions,
        run_root: &run_root,
        module_root: None,
        assemblies: Vec::new(),
        options: &options.running,
    };
    let execution = pipeline::execute(&context, job)?.receipt;

    let projects = BTreeSet::from_iter(execution.fragments().map(|fragment| fragment.project_path.clone()));
    let receipt = LaneReceipt {
        schema_version: Default::default(),
        lane: lane.name,
        decision: lane.decision,
        status: execution.status,
        head_commit: execution.head_commit.clone(),
        elapsed_milliseconds: execution.window.elapsed_milliseconds,
        tests: execution.test_counts(),
        projects: projects.into_iter().collect(),
        execution_receipt: RepoPath::between(&run_root, &execution.results_directory.join(RECEIPT_FILE)),
    };
    sys::write_atomic(&run_root.join(layout::SUMMARY), report::workflow::lane_summary(&receipt).as_bytes())?;
    output::print_and_write(Some(&run_root.join("lane-test-receipt.json")), &receipt)?;
    Ok(receipt.status)
}

/// The lane of a manifest, as a plan for this checkout decided it.
fn planned_lane(context: &Context, plan_file: &Utf8Path, manifest_file: &Utf8Path) -> Result<Lane> {
    let plan: LanePlan = sys::read_document(plan_file)?;
    let manifest: LaneManifest = sys::read_settings(manifest_file)?;
    require_head(context.repository()?, &plan.head_commit)?;
    let is_same = |lane: &Lane| {
        lane.name == name_of(manifest_file)
            && lane.manifest_fingerprint == manifest.fingerprint()
            && lane.partitions.fragments().all(|fragment| manifest.holds(&fragment.project_path))
    };
    plan.lanes.into_iter().find(is_same).ok_or_else(|| {
        Error::file(manifest_file, format!("{plan_file} was not made with this lane; run `etp ci lane-plan` again"))
    })
}

fn fresh_root(run_root: &Utf8Path, workspace: &Utf8Path) -> Result<Utf8PathBuf> {
    let root = sys::future_path(run_root)?;
    if !root.starts_with(workspace) {
        return Err(Error::file(root, format!("lies outside {workspace}; name a --run-root in it")));
    }
    if sys::has_entries(&root) {
        return Err(Error::file(root, "holds files already; name a new --run-root"));
    }
    Ok(root)
}
