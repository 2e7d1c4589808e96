//! Tells the store how a run ended.

use super::job_in;
use crate::{
    commands::workflow::Run,
    formats::{
        green_states::{GreenState, StatePack, StoreStart},
        workflow::{BuildStatus, layout},
        workflow_receipt::{RunStatus, Uncertified, WorkflowReceipt},
    },
    pipeline::Events,
    reuse::{
        green_states::{LARGEST_PACK, Origin, Scope, defines_ci},
        store::Store,
    },
    sys::{self, Digest, Error, Result},
};

/// Enough to recognise a pull request by, and few enough that a list of states stays small.
const MOST_FILES_LISTED: usize = 20;

/// Adds the state of a certified run whose tests really ran. A store that cannot be written is a warning.
pub fn publish(store: &Store, run: &Run, receipt: &WorkflowReceipt, events: &Events) {
    if receipt.status == RunStatus::Failed
        && let Err(error) = withdraw_states(store, run, receipt)
    {
        events.warn(format!("the store may still call this branch green: {error}"));
    }
    if !receipt.certified || receipt.reused.is_some() {
        return;
    }
    let metrics = receipt.execution_metrics.as_ref();
    if metrics.is_some_and(|metrics| metrics.execution_attempts > metrics.weight_accounting.emitted_fragment_count) {
        events.note("The store is not told of this run, since some tests passed only when they were tried again");
        return;
    }
    if let Err(error) = add_state(store, run, receipt) {
        events.warn(format!("this run is not in the store, so later runs will repeat its tests: {error}"));
    }
}

/// A full run of the default branch can fail with no change of a file, as when a package floats. The states before it
/// then spare a test that fails, so they go.
fn withdraw_states(store: &Store, run: &Run, receipt: &WorkflowReceipt) -> Result<()> {
    let Some(start) = run.root.read_optional::<StoreStart>(layout::STORE_START)? else { return Ok(()) };
    let build_failed = run.root.state.build.as_ref().is_some_and(|build| build.status == BuildStatus::Failed);
    let found_a_fault = build_failed || receipt.reason_codes.contains(&Uncertified::PartitionFailed);
    if !found_a_fault || !start.relied_on.is_empty() {
        return Ok(());
    }
    let (job, states) = job_in(store, &run.repository)?;
    if job.origin == Origin::DefaultBranch {
        for scope in [Scope::DefaultBranch, Scope::Proposed] {
            states.withdraw(&scope, &start.conditions)?;
        }
    }
    Ok(())
}

fn add_state(store: &Store, run: &Run, receipt: &WorkflowReceipt) -> Result<()> {
    let start: Option<StoreStart> = run.root.read_optional(layout::STORE_START)?;
    let start = start.ok_or_else(|| Error::usage("it was not planned from a store; give `plan` the same --store"))?;
    let (job, states) = job_in(store, &run.repository)?;
    let head = &receipt.run.head_commit;
    let oldest = start.relied_on.iter().map(|state| state.all_tested_since_utc).min();
    let mut state = GreenState {
        commit: head.clone(),
        conditions: start.conditions,
        run: job.run,
        created_at_utc: receipt.completed_at_utc,
        all_tested_since_utc: oldest.unwrap_or(receipt.run.started_at_utc),
        is_shared: true,
        pack: None,
    };

    if job.origin == Origin::DefaultBranch {
        states.add(&Scope::DefaultBranch, &state, &[])?;
        if let Some(durations) = receipt.artifacts.get(layout::DURATIONS) {
            sys::write_atomic(&states.durations_file()?, &durations.read(&run.root.path)?)?;
        }
        return Ok(());
    }

    let (_, base) = run.repository.base(None, head)?;
    let mut packed = run.repository.pack(&base, head)?;
    if packed.bytes.len() as u64 > LARGEST_PACK {
        return Err(Error::usage(format!("its changed files take more than {} MB", LARGEST_PACK >> 20)));
    }
    state.is_shared = matches!(job.origin, Origin::PullRequest(_) | Origin::MergeQueue)
        && !packed.changed_files.iter().any(defines_ci)
        && start.relied_on.iter().all(|earlier| earlier.is_shared);
    state.commit = packed.commit;
    packed.changed_files.truncate(MOST_FILES_LISTED);
    state.pack = Some(StatePack { sha256: Digest::of(&packed.bytes), base, changed_files: packed.changed_files });

    if let own @ Scope::Own(_) = Scope::of(&job.origin) {
        states.add(&own, &state, &packed.bytes)?;
    }
    if state.is_shared {
        states.add(&Scope::Proposed, &state, &packed.bytes)?;
    }
    Ok(())
}
