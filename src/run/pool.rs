//! Runs tasks on a number of slots, most urgent first, keeping apart those that may not overlap.

use std::{
    collections::BTreeSet,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use super::attempt::{Task, Tried};
use crate::{
    formats::{
        execution::{Outcome, Status},
        partitions::Fragment,
    },
    report::run_events::{Events, RunEvent},
    sys,
};

pub struct Pool<'a> {
    pub tasks: &'a [Task<'a>],
    pub slots: usize,
    pub max_failures: Option<usize>,
    pub events: Events<'a>,
}

#[derive(Default)]
pub struct Drained {
    /// The attempts at each task. One that never started has none.
    pub attempts: Vec<Vec<Tried>>,
    pub failures: usize,
    pub peak_fragments: usize,
    pub peak_partitions: usize,
}

/// Why the run is stopping, if it is.
pub type Stop<'a> = &'a dyn Fn() -> Option<Outcome>;

#[derive(Default)]
struct State {
    waiting: Vec<usize>,
    running: Vec<usize>,
    started_partitions: BTreeSet<u32>,
    drained: Drained,
}

impl Pool<'_> {
    pub fn drain(&self, run: &(dyn Fn(&Task, Stop) -> Tried + Sync)) -> Drained {
        let mut state = State { waiting: (0..self.tasks.len()).collect(), ..State::default() };
        state.waiting.sort_by_key(|&index| self.tasks[index].fragment.urgency());
        state.drained.attempts.resize_with(self.tasks.len(), Vec::new);
        let state = Mutex::new(state);
        let changed = Condvar::new();
        let failed_enough = AtomicBool::new(false);
        let stop = || {
            if sys::interrupted() {
                Some(Outcome::Interrupted)
            } else if failed_enough.load(Ordering::Relaxed) {
                Some(Outcome::Stopped)
            } else {
                None
            }
        };
        let work = || {
            let mut guard = lock(&state);
            while stop().is_none() && !guard.waiting.is_empty() {
                let Some(index) = self.start_next(&mut guard) else {
                    guard = changed.wait(guard).unwrap_or_else(PoisonError::into_inner);
                    continue;
                };
                drop(guard);
                let tried = run(&self.tasks[index], &stop);
                guard = lock(&state);
                if self.finish(&mut guard, index, tried) {
                    failed_enough.store(true, Ordering::Relaxed);
                }
                changed.notify_all();
            }
        };
        // The workers' log lines belong to the caller's stage.
        let span = tracing::Span::current();
        thread::scope(|threads| {
            for _ in 0..self.slots.min(self.tasks.len()) {
                threads.spawn(|| span.in_scope(work));
            }
        });
        state.into_inner().unwrap_or_else(PoisonError::into_inner).drained
    }

    fn start_next(&self, state: &mut State) -> Option<usize> {
        let fragment = |index: &usize| self.tasks[*index].fragment;
        // Host-exclusive fragments stand first, so they are all done before any other starts.
        let is_free = |index: &usize| state.running.iter().all(|other| may_overlap(fragment(index), fragment(other)));
        let index = state.waiting.remove(state.waiting.iter().position(is_free)?);
        state.running.push(index);
        let partition = self.tasks[index].partition;
        if state.started_partitions.insert(partition) {
            (self.events)(&RunEvent::PartitionStart { partition });
        }
        let partitions: BTreeSet<_> = state.running.iter().map(|&index| self.tasks[index].partition).collect();
        state.drained.peak_fragments = state.drained.peak_fragments.max(state.running.len());
        state.drained.peak_partitions = state.drained.peak_partitions.max(partitions.len());
        Some(index)
    }

    /// Returns whether this failure is the one that stops the run.
    fn finish(&self, state: &mut State, index: usize, tried: Tried) -> bool {
        let has_failed = tried.attempt.outcome_reason.status() == Status::Failed;
        state.running.retain(|&other| other != index);
        state.drained.failures += usize::from(has_failed);
        state.drained.attempts[index].push(tried);

        let partition = self.tasks[index].partition;
        let own = self.tasks.iter().zip(&state.drained.attempts).filter(|(task, _)| task.partition == partition);
        let statuses = own.map(|(_, attempts)| Some(attempts.first()?.attempt.outcome_reason.status()));
        if let Some(status) = statuses.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()) {
            (self.events)(&RunEvent::PartitionEnd { partition, status });
        }
        let stops = has_failed && self.max_failures == Some(state.drained.failures);
        if stops {
            (self.events)(&RunEvent::FailFastStop { failures: state.drained.failures });
        }
        stops
    }
}

/// Two processes of one assembly would share its files and ports, which a full run never asks of it.
fn may_overlap(one: &Fragment, other: &Fragment) -> bool {
    let needs_host = one.requires_exclusive_host || other.requires_exclusive_host;
    let share_group = one.exclusive_group.is_some() && one.exclusive_group == other.exclusive_group;
    let share_module = one.shares_module(other) && !(one.process_isolated_safe && other.process_isolated_safe);
    !(needs_host || share_group || share_module)
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
