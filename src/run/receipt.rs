//! Turns the attempts of an execution into its receipt.

use camino::Utf8PathBuf;

use super::{
    Executor,
    attempt::{Task, Tried},
    execute::processor_count,
    pool::{Drained, Pool},
    settings::Applied,
};
use crate::{
    formats::{
        execution::{
            Attempt, ExecutionReason, ExecutionReceipt, FailFast, FragmentResult, Makespan, Outcome, PartitionResult,
            Scheduling, SchedulingMode, Stage, StageTiming, Status, WatchdogSummary, Window,
        },
        partitions::{Fragment, Partition, PartitionManifest},
    },
    partition::{Load, lower_bound},
    sys,
};

pub struct Ledger<'a> {
    pub executor: &'a Executor<'a>,
    pub requested: &'a [&'a Partition],
    pub pool: &'a Pool<'a>,
    pub drained: &'a Drained,
    pub applied: &'a Applied,
}

impl Ledger<'_> {
    pub fn receipt(
        &self,
        manifest: &PartitionManifest,
        results_directory: Utf8PathBuf,
        window: Window,
        stage_timings: Vec<StageTiming>,
    ) -> ExecutionReceipt {
        let options = self.executor.options;
        let is_pooled = options.partition.is_none();
        let execution = stage_timings.iter().find(|timing| timing.stage == Stage::Execution);
        let execution = execution.map_or(0, |timing| timing.elapsed_milliseconds);
        let partitions: Vec<_> =
            self.requested.iter().filter_map(|partition| self.partition(partition, window)).collect();
        ExecutionReceipt {
            schema_version: Default::default(),
            status: self.status(|_| true),
            reason_codes: self.reasons(is_pooled),
            partition_manifest_fingerprint: manifest.fingerprint(),
            head_commit: manifest.head_commit.clone(),
            local: options.local,
            results_directory,
            scheduling_mode: if is_pooled { SchedulingMode::FragmentPool } else { SchedulingMode::PartitionSequential },
            requested_partitions: self.requested.iter().map(|partition| partition.index).collect(),
            processor_count: processor_count(),
            max_parallelism: options.max_parallelism(),
            test_environment_names: options.test_environment.iter().map(|(name, _)| name.clone()).collect(),
            window,
            critical_path_milliseconds: stage_timings.iter().map(|timing| timing.elapsed_milliseconds).sum(),
            stage_timings,
            scheduling: self.scheduling(execution),
            makespan: is_pooled.then(|| self.makespan(execution)),
            fail_fast: self.fail_fast(),
            watchdog: self.watchdog(),
            partitions,
        }
    }

    fn tasks(&self) -> impl Iterator<Item = (&Task<'_>, &Vec<Tried>)> {
        self.pool.tasks.iter().zip(&self.drained.attempts)
    }

    fn first_attempts(&self) -> impl Iterator<Item = (&Task<'_>, &Attempt)> {
        self.tasks().filter_map(|(task, attempts)| Some((task, &attempts.first()?.attempt)))
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.drained
            .attempts
            .iter()
            .filter(|attempts| attempts.iter().any(|it| it.attempt.outcome_reason == outcome))
            .count()
    }

    fn status(&self, includes: impl Fn(&Task) -> bool) -> Status {
        let statuses = self.tasks().filter(|(task, _)| includes(task)).map(|(_, attempts)| fragment_status(attempts));
        statuses.max().unwrap_or(Status::Succeeded)
    }

    fn reasons(&self, is_pooled: bool) -> Vec<ExecutionReason> {
        let passed_on_retry =
            self.tasks().any(|(_, tried)| tried.len() > 1 && fragment_status(tried) == Status::Succeeded);
        let reasons = [
            (is_pooled, ExecutionReason::FragmentPool),
            (
                self.pool.max_failures.is_some_and(|most| self.drained.failures >= most),
                ExecutionReason::StoppedAfterMaxFailures,
            ),
            (sys::interrupted(), ExecutionReason::Interrupted),
            (self.count(Outcome::Stalled) > 0, ExecutionReason::WatchdogStalled),
            (self.count(Outcome::TimedOut) > 0, ExecutionReason::WatchdogTimedOut),
            (passed_on_retry, ExecutionReason::PassedOnRetry),
        ];
        let own = reasons.into_iter().filter(|&(applies, _)| applies).map(|(_, reason)| reason);
        own.chain(self.applied.reasons.iter().copied()).collect()
    }

    /// None if it has work and never got a slot.
    fn partition(&self, partition: &Partition, execution: Window) -> Option<PartitionResult> {
        let is_own = |task: &Task| task.partition == partition.index;
        let started = self.tasks().filter(|(task, attempts)| is_own(task) && !attempts.is_empty());
        let fragments: Vec<_> = started.map(|(task, attempts)| fragment_result(task, attempts)).collect();
        let instant = Window { completed_at_utc: execution.started_at_utc, elapsed_milliseconds: 0, ..execution };
        let mut window = self.first_window(partition).or(partition.fragments.is_empty().then_some(instant))?;
        for retry in fragments.iter().flat_map(|fragment| &fragment.attempts[1..]) {
            window.completed_at_utc = retry.window.completed_at_utc;
            window.elapsed_milliseconds += retry.window.elapsed_milliseconds;
        }
        Some(PartitionResult { index: partition.index, status: self.status(is_own), window, fragments })
    }

    /// From the start of the partition's first fragment to the end of its last, retries aside.
    fn first_window(&self, partition: &Partition) -> Option<Window> {
        let windows =
            || self.first_attempts().filter(|(task, _)| task.partition == partition.index).map(|(_, it)| it.window);
        let started_at_utc = windows().map(|window| window.started_at_utc).min()?;
        let completed_at_utc = windows().map(|window| window.completed_at_utc).max()?;
        let elapsed_milliseconds = completed_at_utc.duration_since(started_at_utc).as_millis().max(0) as u64;
        Some(Window { started_at_utc, completed_at_utc, elapsed_milliseconds })
    }

    fn scheduling(&self, execution: u64) -> Scheduling {
        let windows = self.requested.iter().filter_map(|partition| self.first_window(partition));
        let durations: Vec<_> = windows.map(|window| window.elapsed_milliseconds).collect();
        let total = durations.iter().sum::<u64>();
        let longest = durations.iter().copied().max().unwrap_or(0);
        let capacity = execution * self.pool.slots as u64;
        let busy = self.first_attempts().map(|(_, attempt)| attempt.window.elapsed_milliseconds).sum();
        Scheduling {
            total_partition_busy_milliseconds: total,
            parallel_capacity_milliseconds: capacity,
            idle_parallel_capacity_milliseconds: capacity.saturating_sub(busy),
            partition_duration_balance_percent: (100 * total)
                .checked_div(longest * durations.len() as u64)
                .unwrap_or(100),
            peak_concurrent_partitions: self.drained.peak_partitions,
            peak_concurrent_fragments: self.drained.peak_fragments,
        }
    }

    fn makespan(&self, execution: u64) -> Makespan {
        // The fragments of one assembly take turns, as those of a group do.
        let lane = |fragment: &Fragment| {
            let module = || format!("{} ({})", fragment.project_path, fragment.target_framework);
            fragment.exclusive_group.clone().or((!fragment.process_isolated_safe).then(module))
        };
        let lanes: Vec<_> = self.first_attempts().map(|(task, _)| lane(task.fragment)).collect();
        let loads = self.first_attempts().zip(&lanes).map(|((task, attempt), lane)| Load {
            weight: attempt.window.elapsed_milliseconds,
            group: lane.as_deref(),
            ..Load::estimated(task.fragment)
        });
        let loads: Vec<_> = loads.collect();
        let bound = lower_bound(loads.iter().copied(), self.pool.slots as u32);
        Makespan {
            lower_bound_milliseconds: bound.total(),
            excess_over_lower_bound_milliseconds: execution.saturating_sub(bound.total()),
            binding_constraint: bound.binding_constraint,
            longest_fragment: loads.iter().max_by_key(|load| load.weight).map(|load| load.id.to_owned()),
        }
    }

    fn fail_fast(&self) -> Option<FailFast> {
        let not_started = self.tasks().filter(|(_, attempts)| attempts.is_empty());
        Some(FailFast {
            max_failures: self.pool.max_failures?,
            failed_fragments: self.drained.failures,
            interrupted_fragments: self.count(Outcome::Stopped),
            not_started_fragments: not_started.map(|(task, _)| task.fragment.id.clone()).collect(),
        })
    }

    fn watchdog(&self) -> Option<WatchdogSummary> {
        let stalled_fragments = self.count(Outcome::Stalled);
        let timed_out_fragments = self.count(Outcome::TimedOut);
        let summary = WatchdogSummary { policy: self.applied.watchdog, stalled_fragments, timed_out_fragments };
        (stalled_fragments + timed_out_fragments > 0).then_some(summary)
    }
}

/// That of the last attempt that came to an end: a retry that was cut short leaves the failure standing.
fn fragment_status(attempts: &[Tried]) -> Status {
    let mut statuses = attempts.iter().map(|tried| tried.attempt.outcome_reason.status());
    statuses.rfind(|&status| status != Status::Cancelled).unwrap_or(Status::Cancelled)
}

fn fragment_result(Task { fragment, .. }: &Task, attempts: &[Tried]) -> FragmentResult {
    FragmentResult {
        id: fragment.id.clone(),
        selection_id: fragment.selection_id.clone(),
        project_path: fragment.project_path.clone(),
        target_framework: fragment.target_framework.clone(),
        status: fragment_status(attempts),
        elapsed_milliseconds: attempts.iter().map(|tried| tried.attempt.window.elapsed_milliseconds).sum(),
        attempts: attempts.iter().map(|tried| tried.attempt.clone()).collect(),
    }
}
