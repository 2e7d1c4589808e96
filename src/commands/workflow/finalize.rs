//! The last stage: decides whether the results certify the commit, and writes the receipt and the summary.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::{
    Run, RunLocation,
    duration_store::{DurationStore, age_in_days},
    local::Lease,
    outcomes, properties,
    results::Results,
    savings, store,
};
use crate::{
    commands::output,
    formats::{
        audit::Audit,
        durations::Durations,
        execution::{ExecutionReceipt, Status, TestCounts},
        partitions::PartitionManifest,
        savings::{Savings, SavingsGap},
        selection::{SelectionKind, SelectionManifest},
        trust::Refusal,
        workflow::{BuildRecord, BuildStep, RunIdentity, layout},
        workflow_receipt::{Coverage, ExecutionMetrics, ResultsUsed, RunStatus, Uncertified, WorkflowReceipt},
    },
    pipeline::{Events, plan::suite},
    report::{self, ci_page, console, github},
    reuse::{
        green_tree::native::{self, Reuse},
        intent,
        shared_store::SharedStore,
    },
    run::durations::{self, Export},
    sys::{self, ArtifactTable, Digest, Encoding, Error, Result},
};

const SOURCE: &str = "affected-tests-finalize";

pub struct Finalized {
    pub run: Run,
    pub receipt: WorkflowReceipt,
    /// Markdown.
    pub summary: String,
    results: Results,
    /// What a shadow run found of its plan.
    audit: Option<Audit>,
}

/// Where a verdict goes, beyond the run root.
#[derive(Clone, Debug, Default)]
pub struct Delivery {
    /// Whether to print the summary in place of the receipt.
    pub summary: bool,
    /// Whether to write the intent that lets `publish` work on the run later.
    pub defer_publication: bool,
    /// Where to publish the durations of a certified run.
    pub duration_store: Option<DurationStore>,
    pub junit: Option<Utf8PathBuf>,
    pub shadow_output: Option<Utf8PathBuf>,
    /// Where to add the green state of a certified run.
    pub store: Option<SharedStore>,
    pub github_output: Option<Utf8PathBuf>,
}

impl Delivery {
    pub fn deliver(&self, Finalized { run, receipt, summary, results, audit }: &Finalized) -> Result<()> {
        let events = Events::to_ci_log(SOURCE);
        if let Some(audit) = audit {
            events.note(report::audit::audit(audit));
            output::write(self.shadow_output.as_deref(), audit)?;
        } else if let Some(file) = &self.shadow_output {
            events
                .warn(format!("{file} is not written; that takes a run that was planned with --shadow and ran tests"));
        }
        if let Some(filter) = &receipt.run.filter
            && receipt.status == RunStatus::Succeeded
            && receipt.tests == TestCounts::default()
        {
            events.warn(format!("no selected test matches {filter}"));
        }
        ci_page::annotate(&outcomes::annotations(run, results, receipt));
        events.note(report::workflow::conclusion(receipt));
        if let Some(file) = &self.junit {
            outcomes::write_junit(file, run, results, receipt)?;
        }
        if self.defer_publication {
            intent::write(&run.root, receipt)?;
        }
        if let Some(store) = &self.duration_store
            && !store.publish(&run.root, receipt)?
        {
            events.note("No durations were published; that takes a certified run with tests.");
        }
        if let Some(store) = &self.store {
            store::publish(store, run, receipt, &events);
            // A script that asks for the summary puts it on the page itself.
            if !self.summary
                && let Err(error) = ci_page::attach_summary(summary, &run.path(layout::SUMMARY))
            {
                events.warn(format!("the job's page has no summary: {error}"));
            }
        }
        let outputs = [("status", receipt.status.to_string()), ("certified", receipt.certified.to_string())];
        github::append(self.github_output.as_deref(), &outputs)?;
        if self.summary {
            return report::print(summary);
        }
        // A page of JSON would push the verdict off a person's screen.
        if io::stdout().is_terminal() && sys::ci_variable().is_none() {
            return report::print(format!("The receipt is {}\n", run.path(layout::RECEIPT)));
        }
        console::begin_fold();
        output::print(receipt)
    }
}

/// A run with its verified files.
struct Evidence<'a> {
    run: &'a Run,
    build: BuildRecord,
    /// What was to run.
    selection: SelectionManifest,
    partitions: PartitionManifest,
    history: Option<Durations>,
    results: Results,
    /// Set if a green-tree preparation was offered in place of tests that never started.
    reuse: Option<Result<Reuse, Refusal>>,
}

/// Closes the build attempt. A run that failed is no error; one whose files cannot be trusted is.
pub fn finalize(
    location: &RunLocation,
    upstream_failure: Option<&str>,
    preparation: Option<&Utf8Path>,
    lease: &Lease,
) -> Result<Finalized> {
    let _lock = location.lock()?;
    let mut run = Run::resume(location)?;
    lease.hold(&run)?;
    run.reopen()?;
    let evidence = Evidence::read(&run, preparation)?;
    evidence.tell_what_is_unused(&Events::to_ci_log(SOURCE));
    let mut receipt = evidence.receipt()?;
    let is_blamed = |step: &&str| !step.is_empty() && receipt.reason_codes.contains(&Uncertified::TestsNotStarted);
    receipt.upstream_failure = upstream_failure.map(str::trim).filter(is_blamed).map(str::to_owned);
    let audit = outcomes::audit(&run, &evidence.results)?;
    let start = run.root.read_optional(layout::STORE_START)?;
    let summary = report::workflow::run_summary(&receipt, &evidence.selection, start.as_ref(), audit.as_ref());
    let results = evidence.results;
    let bytes = sys::encode_document(Encoding::Json, &receipt);
    sys::write_atomic(&run.path(layout::SUMMARY), summary.as_bytes())?;
    // The receipt comes last: whoever finds one may rely on all the rest.
    run.root.state.receipt_sha256 = Some(Digest::of(&bytes));
    run.save()?;
    sys::write_atomic(&run.path(layout::RECEIPT), &bytes)?;
    properties::forget(&run.root.state);
    Ok(Finalized { run, receipt, summary, results, audit })
}

impl<'a> Evidence<'a> {
    fn read(run: &'a Run, preparation: Option<&Utf8Path>) -> Result<Self> {
        let root = &run.root;
        root.verify_build()?;
        let (selection, partitions) = match run.finished_build() {
            Some(_) => (root.read(layout::SELECTION)?, root.read(layout::PARTITIONS)?),
            None => (root.read(layout::PLANNED_SELECTION)?, root.read(layout::PLANNED_PARTITIONS)?),
        };
        let results = run.finished_build().map(|build| Results::gather(&root.path, &build.attempt_id, &partitions));
        let results = results.transpose()?.unwrap_or_default();
        let history = root.read_optional(layout::HISTORY)?;
        let lacks_tests = !results.has_started && partitions.fragments().next().is_some();
        let reuse = preparation.filter(|_| lacks_tests).map(|file| native::reuse(root, file, Timestamp::now()));
        let build = root.state.build.clone().unwrap_or_default();
        Ok(Self { run, build, selection, partitions, history, results, reuse })
    }

    fn tell_what_is_unused(&self, events: &Events) {
        for folder in &self.results.of_other_builds {
            events.warn(format!("the results in {folder} belong to another build, and do not count"));
        }
        if let Some(Err(refusal)) = &self.reuse {
            events.note(format!("Nothing is reused: {refusal}"));
        }
    }

    fn reused(&self) -> Option<&Reuse> {
        self.reuse.as_ref()?.as_ref().ok()
    }

    fn receipt(&self) -> Result<WorkflowReceipt> {
        let state = &self.run.root.state;
        let coverage = self.reused().map_or_else(|| self.results.coverage(&self.partitions), |it| it.coverage.clone());
        let changed_files = BTreeSet::from_iter(self.build.changed_files.iter().chain(&self.results.changed_files));
        let run = RunIdentity { dirty: state.run.dirty || !changed_files.is_empty(), ..state.run.clone() };
        let reason_codes = self.reasons(&coverage, &run);
        let is_green = !reason_codes.iter().any(|reason| reason.fails_the_run());
        let artifacts = self.artifacts(is_green && !run.local && !run.is_limited())?;
        Ok(WorkflowReceipt {
            status: if is_green { RunStatus::Succeeded } else { RunStatus::Failed },
            certified: reason_codes.is_empty(),
            reason_codes,
            run,
            attempt_id: state.build.as_ref().map(|build| build.attempt_id.clone()),
            planned_selection_count: state.plan.selection_count,
            selection_count: self.selection.selections.len(),
            partition_count: self.partitions.github_matrix.include.len(),
            completed_partitions: coverage.succeeded.len(),
            partition_coverage: coverage,
            tests: self.test_counts(),
            recorded_results: ResultsUsed::of(&outcomes::reused_tests(self.run)?),
            reused: self.reused().map(|reuse| reuse.result.clone()),
            failures: self.results.failures(),
            flaky_tests: self.results.receipts().flat_map(ExecutionReceipt::flaky_tests).map(str::to_owned).collect(),
            unplanned_test_environments: self.results.unplanned_test_environments.clone(),
            changed_files: changed_files.into_iter().cloned().collect(),
            execution_metrics: self.run.finished_build().map(|_| self.metrics()),
            effective_plan_inputs: state.plan.effective_plan_inputs.clone(),
            savings: self.savings(is_green)?,
            artifacts,
            ..self.timings()?
        })
    }

    fn reasons(&self, coverage: &Coverage, run: &RunIdentity) -> BTreeSet<Uncertified> {
        let is_built = self.run.finished_build().is_some() || self.run.needs_no_build();
        let was_stopped = |index| self.results.stopped().any(|receipt| receipt.requested_partitions.contains(index));
        let has_gaps = !coverage.missing.iter().all(was_stopped);
        let never_started = is_built && !self.results.has_started;
        // A plan from a store leaves a test out only for a green state, whatever its base.
        let is_from_store = self.run.root.artifact(layout::STORE_START).is_some();
        let has_no_base =
            run.base_commit == run.head_commit && !run.dirty && !is_from_store && !suite::is_whole(&self.selection);
        let found = [
            (Uncertified::BuildIncomplete, !is_built),
            (Uncertified::TestsNotStarted, has_gaps && never_started),
            (Uncertified::CoverageIncomplete, has_gaps && !never_started),
            (Uncertified::PartitionFailed, self.results.receipts().any(has_failed_partition)),
            (Uncertified::Stopped, self.results.stopped().next().is_some()),
            (Uncertified::PartitionDuplicated, !coverage.duplicated.is_empty()),
            (Uncertified::ReuseRejected, matches!(self.reuse, Some(Err(_)))),
            (Uncertified::Dirty, run.dirty),
            (Uncertified::SelfComparison, has_no_base),
            (Uncertified::Local, run.local),
            (Uncertified::LocalBaseline, run.local_baseline.is_some()),
            (Uncertified::Limited, run.is_limited()),
        ];
        found.into_iter().filter_map(|(reason, holds)| holds.then_some(reason)).collect()
    }

    /// A receipt with only its times filled in.
    fn timings(&self) -> Result<WorkflowReceipt> {
        let state = &self.run.root.state;
        let now = Timestamp::now();
        let elapsed = u64::try_from(now.duration_since(state.run.started_at_utc).as_millis());
        let backwards = |_| Error::usage("this machine's clock is behind that of the planning one; set both right");
        let build_milliseconds = self.build.steps.iter().map(BuildStep::milliseconds).sum();
        let test_milliseconds = self.results.receipts().map(|it| it.window.elapsed_milliseconds).max().unwrap_or(0);
        Ok(WorkflowReceipt {
            completed_at_utc: now,
            elapsed_milliseconds: elapsed.map_err(backwards)?,
            planning_milliseconds: state.plan.elapsed_milliseconds,
            build_milliseconds,
            test_milliseconds,
            recorded_stage_milliseconds: state.plan.elapsed_milliseconds + build_milliseconds + test_milliseconds,
            build_phase_elapsed_milliseconds: self.build.elapsed_milliseconds,
            build_steps: self.build.steps.clone(),
            plan_phase_timings: state.plan.phase_timings.clone(),
            build_phase_timings: self.build.phase_timings.clone(),
            ..WorkflowReceipt::default()
        })
    }

    fn test_counts(&self) -> TestCounts {
        self.results.receipts().map(ExecutionReceipt::test_counts).sum()
    }

    fn metrics(&self) -> ExecutionMetrics {
        let scopes = |kind| self.selection.selections.iter().filter(|selected| selected.kind == kind).count();
        let attempts = || self.results.receipts().flat_map(ExecutionReceipt::fragments).flat_map(|it| &it.attempts);
        ExecutionMetrics {
            method_scopes: scopes(SelectionKind::Method),
            class_scopes: scopes(SelectionKind::Class),
            project_scopes: scopes(SelectionKind::Project),
            whole_project_commands: self.partitions.fragments().filter(|it| it.kind == SelectionKind::Project).count(),
            execution_attempts: attempts().count(),
            attempts_with_command: attempts().filter(|attempt| !attempt.command.is_empty()).count(),
            maximum_observed_concurrency: self
                .results
                .receipts()
                .map(|it| it.scheduling.peak_concurrent_fragments)
                .max(),
            weight_accounting: self.partitions.accounting.clone(),
        }
    }

    fn savings(&self, is_green: bool) -> Result<Savings> {
        if !is_green {
            return Ok(Savings { reason_codes: [SavingsGap::RunFailed].into(), ..Savings::default() });
        }
        let fragments = self.results.receipts().flat_map(ExecutionReceipt::fragments);
        let processes =
            Vec::from_iter(fragments.map(|fragment| (&fragment.project_path, fragment.elapsed_milliseconds)));
        let graph = self.run.root.read(layout::GRAPH)?;
        Ok(Savings {
            duration_baseline_age_days: self.run.root.state.plan.duration_baseline_created_at_utc.map(age_in_days),
            ..savings::measure(&graph, self.history.as_ref(), &self.build.steps, &processes)
        })
    }

    fn artifacts(&self, with_durations: bool) -> Result<ArtifactTable> {
        if with_durations && !self.results.executions.is_empty() {
            self.write_durations()?;
        }
        let durations = ArtifactTable::scan(&self.run.root.path, &[layout::DURATIONS])?;
        let root = &self.run.root;
        let sealed = self.reused().map(|reuse| reuse.keep_in(&root.path)).transpose()?.unwrap_or_default();
        let tables = [&*root.state.plan.artifacts, &self.build.artifacts, &self.results.artifacts, &durations, &sealed];
        Ok(tables.concat().into_iter().collect())
    }

    /// The baseline that the run started from, with what it measured blended in.
    fn write_durations(&self) -> Result<()> {
        let folders = self.results.executions.iter().map(|(folder, _)| self.run.path(folder));
        let baseline = durations::export(Export {
            results: &Vec::from_iter(folders.chain([self.run.path(layout::BUILD)])),
            partitions: Some(&self.partitions),
            selection: Some(&self.selection),
            baseline: self.history.clone().unwrap_or_default(),
            alpha: durations::DEFAULT_ALPHA,
            calibrate: true,
        })?;
        sys::write_document(&self.run.path(layout::DURATIONS), &baseline)
    }
}

fn has_failed_partition(receipt: &ExecutionReceipt) -> bool {
    receipt.partitions.iter().any(|partition| partition.status == Status::Failed)
}
