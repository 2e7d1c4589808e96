//! Tells how far a run got, from whatever its replay still holds.

use camino::Utf8Path;

use crate::{
    formats::{
        replay::{ObservedPartition, Presence, ReplayInspection},
        selection::SelectionManifest,
        workflow::{BuildStatus, BuildStep, Checked, WorkflowState, layout},
        workflow_receipt::{Coverage, WorkflowReceipt},
    },
    pipeline::plan::replay::Replay,
    sys::{Error, Result},
};

pub fn inspect(file: &Utf8Path) -> Result<ReplayInspection> {
    let mut replay = Replay::open(file)?;
    let state = replay.read::<Checked<WorkflowState>>(layout::STATE).and_then(|state| state.ok()?.intact());
    let receipt = replay.read::<WorkflowReceipt>(layout::RECEIPT);
    let mut found = match (presence(&receipt), receipt.and_then(Result::ok), state) {
        (_, Some(receipt), Some(state)) if is_superseded(&receipt, &state) => of_state(state, Presence::Superseded),
        (_, Some(receipt), state) => {
            ReplayInspection { build_status: state.and_then(|it| Some(it.build?.status)), ..of_receipt(receipt) }
        }
        (receipt_status, None, Some(state)) => of_state(state, receipt_status),
        (_, None, None) => return Err(Error::file(file, "holds no intact state or receipt; download it again")),
    };
    found.effective_scope_status = presence(&replay.read::<SelectionManifest>(layout::SELECTION));
    let selections = replay.names().filter(|name| [layout::PLANNED_SELECTION, layout::SELECTION].contains(name));
    found.selection_artifacts = selections.map(str::to_owned).collect();
    observe_partitions(&mut replay, &mut found);
    Ok(found)
}

fn presence<T>(read: &Option<Result<T>>) -> Presence {
    read.as_ref().map_or(Presence::Absent, |read| if read.is_ok() { Presence::Valid } else { Presence::Invalid })
}

fn is_superseded(receipt: &WorkflowReceipt, state: &WorkflowState) -> bool {
    receipt.run.run_id != state.run.run_id
        || receipt.attempt_id.as_ref() != state.build.as_ref().map(|it| &it.attempt_id)
}

fn unobserved(mut indexes: Vec<u32>) -> Vec<ObservedPartition> {
    indexes.sort_unstable();
    indexes.into_iter().map(|index| ObservedPartition { index, status: None, elapsed_milliseconds: None }).collect()
}

fn of_receipt(receipt: WorkflowReceipt) -> ReplayInspection {
    let Coverage { succeeded, failed, missing, duplicated } = receipt.partition_coverage;
    ReplayInspection {
        receipt_status: Presence::Valid,
        run: receipt.run,
        attempt_id: receipt.attempt_id,
        status: Some(receipt.status),
        reason_codes: receipt.reason_codes,
        selection_count: receipt.selection_count,
        partitions: unobserved([succeeded, failed, missing, duplicated].concat()),
        build_process_milliseconds: receipt.build_milliseconds,
        build_stage_milliseconds: receipt.build_phase_elapsed_milliseconds,
        plan_phase_timings: receipt.plan_phase_timings,
        build_phase_timings: receipt.build_phase_timings,
        ..ReplayInspection::default()
    }
}

fn of_state(WorkflowState { run, plan, build, .. }: WorkflowState, receipt_status: Presence) -> ReplayInspection {
    let (attempt_id, build_status) = build.as_ref().map(|build| (build.attempt_id.clone(), build.status)).unzip();
    let build = build.unwrap_or_default();
    let (selection_count, partitions) = match build.status {
        BuildStatus::Succeeded => (build.selection_count, build.partitions),
        _ => (plan.selection_count, plan.partitions),
    };
    ReplayInspection {
        receipt_status,
        run,
        attempt_id,
        build_status,
        selection_count,
        partitions: unobserved(partitions),
        build_process_milliseconds: build.steps.iter().map(BuildStep::milliseconds).sum(),
        build_stage_milliseconds: build.elapsed_milliseconds,
        plan_phase_timings: plan.phase_timings,
        build_phase_timings: build.phase_timings,
        ..ReplayInspection::default()
    }
}

fn observe_partitions(replay: &mut Replay, found: &mut ReplayInspection) {
    for receipt in replay.executions(found.attempt_id.as_deref()) {
        for ran in receipt.partitions {
            for planned in found.partitions.iter_mut().filter(|planned| planned.index == ran.index) {
                planned.status = planned.status.max(Some(ran.status));
                planned.elapsed_milliseconds = Some(ran.window.elapsed_milliseconds);
            }
        }
    }
}
