//! Tells the store how a run ended.

use jiff::Timestamp;

use super::{results, states_of_job, tolerate};
use crate::{
    build::carriers::{Checkout, Root},
    commands::workflow::Run,
    formats::{
        green_states::StoreStart,
        results::SharedResults,
        workflow::{BuildStatus, layout},
        workflow_receipt::{RunStatus, Uncertified, WorkflowReceipt},
    },
    git::Packed,
    model::{CommitId, project::ProjectGraph},
    pipeline::Events,
    reuse::{
        green_states::{GreenRun, JobStates, RecordedRun, decode_snapshot, encode_snapshot},
        shared_store::{LARGEST_OBJECT, Origin, SharedStore},
    },
    sys::{self, Cache, Error, Result},
};

/// Adds a run's results, and its state if it is certified. A store that cannot be written is a warning.
pub fn publish(store: &SharedStore, run: &Run, receipt: &WorkflowReceipt, events: &Events) {
    let proposed = tolerate(store, events, "lacks this run's results", add_results(store, run, receipt)).flatten();
    if receipt.status == RunStatus::Failed {
        tolerate(store, events, "may still call this branch green", note_failure(store, run, receipt));
    } else if !receipt.flaky_tests.is_empty() {
        events.note("The store is not told of this run, since some tests passed only when they were tried again");
    } else if receipt.certified && receipt.reused.is_none() {
        let cost = "lacks this run, so later runs will repeat its tests";
        tolerate(store, events, cost, add_state(store, run, receipt, proposed, events));
    }
}

/// Returns the results to propose with the run's state.
fn add_results(store: &SharedStore, run: &Run, receipt: &WorkflowReceipt) -> Result<Option<Vec<u8>>> {
    let Some(start) = results::start_of(&run.root)? else { return Ok(None) };
    // Uncommitted files do not speak for the branch, and a local build may hold outputs from anywhere.
    if receipt.run.dirty || receipt.run.local {
        return Ok(None);
    }
    let mut made = SharedResults::empty(start.key);
    let is_made = |path: &str| path.rsplit('/').next() == Some(layout::MADE_RESULTS);
    for file in receipt.artifacts.iter().filter(|file| file.path.is_in(layout::TEST) && is_made(&file.path)) {
        let of_job: SharedResults = sys::decode_document(&run.path(&file.path), &file.read(&run.root.path)?)?;
        if of_job.key == start.key && of_job.is_consistent() {
            made.merge(&of_job);
        }
    }
    states_of_job(store, &run.repository)?.add_results(RecordedRun {
        made,
        offered: &start.offered,
        is_green: receipt.certified,
        started_at: receipt.run.started_at_utc,
        ended_at: receipt.completed_at_utc,
    })
}

fn note_failure(store: &SharedStore, run: &Run, receipt: &WorkflowReceipt) -> Result<()> {
    let Some(start) = run.root.read_optional::<StoreStart>(layout::STORE_START)? else { return Ok(()) };
    let build_failed = run.root.state.build.as_ref().is_some_and(|build| build.status == BuildStatus::Failed);
    let found_a_fault = build_failed || receipt.reason_codes.contains(&Uncertified::PartitionFailed);
    // A failure in uncommitted files says nothing of the branch.
    if !found_a_fault || receipt.run.dirty {
        return Ok(());
    }
    states_of_job(store, &run.repository)?.note_failure(&start, Timestamp::now())
}

fn add_state(
    store: &SharedStore,
    run: &Run,
    receipt: &WorkflowReceipt,
    results: Option<Vec<u8>>,
    events: &Events,
) -> Result<()> {
    let start: Option<StoreStart> = run.root.read_optional(layout::STORE_START)?;
    let start = start.ok_or_else(|| Error::usage("it was not planned from a store; give `plan` the same --store"))?;
    let states = states_of_job(store, &run.repository)?;
    let head = &receipt.run.head_commit;
    let is_default_branch = states.job.origin == Origin::DefaultBranch;
    states.add(GreenRun {
        head,
        conditions: &start.conditions,
        relied_on: &start.relied_on,
        oldest_result: receipt.recorded_results.as_ref().map(|used| used.oldest_at_utc),
        started_at: receipt.run.started_at_utc,
        ended_at: receipt.completed_at_utc,
        packed: if is_default_branch { None } else { Some(pack(&states, run, head)?) },
        snapshot: snapshot(&states, run, &start, events)?,
        results,
    })?;
    match receipt.artifacts.get(layout::DURATIONS) {
        Some(durations) => states.keep_durations(&durations.read(&run.root.path)?),
        None => Ok(()),
    }
}

/// Against the default branch and not a pull request's target, which may itself have edited the definitions of CI.
fn pack(states: &JobStates, run: &Run, head: &CommitId) -> Result<Packed> {
    let (_, base) = run.repository.base(Some(&run.repository.on_origin(&states.job.default_branch)?), head)?;
    run.repository.pack(&base, head)
}

/// The carriers that describe the checkout. A merge often builds nothing, so the default branch gathers them from the
/// states that spared its work. A pull request keeps what its own runs have built, for that day.
fn snapshot(states: &JobStates, run: &Run, start: &StoreStart, events: &Events) -> Result<Option<Vec<u8>>> {
    let is_default_branch = states.job.origin == Origin::DefaultBranch;
    if !is_default_branch && !matches!(states.job.origin, Origin::PullRequest(_) | Origin::MergeQueue) {
        return Ok(None);
    }
    let mut roots = Vec::new();
    for state in start.relied_on.iter().filter(|state| is_default_branch || state.pack.is_some()) {
        let found = states.snapshot(state).and_then(|bytes| bytes.as_deref().map(decode_snapshot).transpose());
        roots.extend(tolerate(&states.store, events, "has lost a snapshot", found).flatten());
    }
    roots.extend(run.root.carriers(layout::CARRIERS)?);

    let graph: ProjectGraph = run.root.read(layout::GRAPH)?;
    let cache = Cache::default();
    let checkout = Checkout { workspace: run.workspace(), graph: &graph, cache: &cache };
    let mut root = Root::compose(roots.into_iter().map(|root| root.usable(checkout)));
    root.index.commit = None;
    if root.index.projects.is_empty() {
        return Ok(None);
    }
    Ok(Some(encode_snapshot(&root)?).filter(|bytes| bytes.len() as u64 <= LARGEST_OBJECT))
}
