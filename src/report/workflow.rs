//! The summaries of a workflow run: what ran, why, and what that saved.

use super::{
    audit, count,
    markdown::{block, code, duration, table},
    summary,
};
use crate::formats::{
    audit::Audit,
    build_outputs::{Compilation, CompileOutcome, OutputManifest},
    execution::TestCounts,
    green_states::StoreStart,
    lanes::LaneReceipt,
    refinement::Decision,
    savings::Savings,
    selection::SelectionManifest,
    workflow::{BuildStep, EffectivePlanInputs, PhaseTiming},
    workflow_receipt::{Coverage, ExecutionMetrics, RunStatus, Uncertified, WorkflowReceipt},
};

const MOST_FAILURES: usize = 20;

pub fn plan_summary(selection: &SelectionManifest, inputs: &EffectivePlanInputs) -> String {
    format!("## Affected tests: planned\n\n{}{}", block(&summary::render(selection)), plan_inputs(inputs))
}

/// `selection` is the one that was to run, `start` what a store gave it, and `shadow` what a shadow run found of its plan.
pub fn run_summary(
    receipt: &WorkflowReceipt,
    selection: &SelectionManifest,
    start: Option<&StoreStart>,
    shadow: Option<&Audit>,
) -> String {
    let reasons: String = diagnosis(receipt).iter().map(|line| format!("- {line}\n")).collect();
    let details = [
        times(receipt),
        build_steps(&receipt.build_steps),
        receipt.execution_metrics.as_ref().map(metrics).unwrap_or_default(),
        phases("Plan phase timings", &receipt.plan_phase_timings),
        phases("Build phase timings", &receipt.build_phase_timings),
        plan_inputs(&receipt.effective_plan_inputs),
    ];
    [
        format!("## Affected tests: {}\n\n{}\n", verdict(receipt), outcome(receipt)),
        failures(receipt),
        flaky_tests(&receipt.flaky_tests),
        if reasons.is_empty() { reasons } else { format!("\n### What to do\n\n{reasons}") },
        shadow
            .map(|found| format!("\n### The plan against the whole suite\n\n{}", block(&audit::audit(found))))
            .unwrap_or_default(),
        start.map(|start| reuse(start, receipt)).unwrap_or_default(),
        savings(&receipt.savings),
        format!("\n### What was selected, and why\n\n{}", block(&summary::render(selection))),
        format!("\n<details><summary>Timings and inputs</summary>\n{}\n</details>\n", details.concat()),
    ]
    .concat()
}

/// What a store spared a run, or why it spared nothing. Each is one line.
pub fn store_use(start: &StoreStart) -> Vec<String> {
    let mut lines = Vec::from_iter(start.miss.iter().map(|miss| format!("The default branch spares no test: {miss}")));
    for state in &start.relied_on {
        lines.push(match state.pack {
            None => {
                format!("The last green commit of the default branch is {:.12}, in run {}", state.commit, state.run)
            }
            Some(_) => format!("Run {} was green, and spares what has not changed since", state.run),
        });
    }
    lines
}

pub fn reused_methods(methods: usize) -> String {
    format!("Recorded results stand for {}, which did not have to run.", count(methods, "test method"))
}

fn reuse(start: &StoreStart, receipt: &WorkflowReceipt) -> String {
    let mut lines = store_use(start);
    if let Some(used) = &receipt.recorded_results {
        let methods = count(used.reused_methods, "test method");
        let time = duration(used.recorded_milliseconds);
        lines.push(format!("Results recorded since {:.0} stand for {methods}, which took {time}", used.oldest_at_utc));
    }
    if lines.is_empty() { String::new() } else { format!("\n### What was reused\n\n{}", block(&lines.join("\n"))) }
}

fn flaky_tests(names: &[String]) -> String {
    if names.is_empty() {
        return String::new();
    }
    let listed = String::from_iter(names.iter().take(MOST_FAILURES).map(|name| format!("- {}\n", code(name))));
    format!("\n### Flaky: {} passed only on retry\n\n{listed}", count(names.len(), "test"))
}

pub fn lane_summary(receipt: &LaneReceipt) -> String {
    let projects: String = receipt.projects.iter().map(|project| format!("- {}\n", code(project))).collect();
    let counts = counts(receipt.tests);
    let time = duration(receipt.elapsed_milliseconds);
    let lane = code(&receipt.lane);
    let status = receipt.status;
    let decision = receipt.decision;
    format!("## Lane {lane}: {status}\n\nDecision: {decision}. {counts} in {time}.\n\n{projects}")
}

/// For standard error.
pub fn conclusion(receipt: &WorkflowReceipt) -> String {
    let reasons: String = diagnosis(receipt).iter().map(|line| format!("  {line}\n")).collect();
    let flaky = String::from_iter(receipt.flaky_tests.iter().map(|name| format!("  Passed only on retry: {name}\n")));
    format!("The run {}. {}\n{reasons}{flaky}{}\n", verdict(receipt), outcome(receipt), savings_line(&receipt.savings))
}

/// For standard error. Empty if the step succeeded.
pub fn build_failure(step: &BuildStep, logs: &str) -> String {
    let Some(first) = step.errors.first() else { return String::new() };
    let more = if step.errors.len() > 1 { format!(", and {} more", step.errors.len() - 1) } else { String::new() };
    format!("The build failed in {}{more}:\n  {first}\nThe logs are in {logs}\n", step.phase)
}

/// For standard error.
pub fn output_reuse(OutputManifest { mode, compilations, .. }: &OutputManifest) -> String {
    let tally = |&outcome| format!(" {outcome}={}", compilations.iter().filter(|it| it.outcome == outcome).count());
    let cause = |it: &Compilation| Some(format!("  {} is not reusable: {}\n", it.project, it.detail.as_ref()?));
    let causes = String::from_iter(compilations.iter().filter_map(cause));
    format!("etp-build-outputs: mode={mode}{}\n{causes}", String::from_iter(CompileOutcome::ALL.iter().map(tally)))
}

fn verdict(receipt: &WorkflowReceipt) -> &'static str {
    match receipt.status {
        RunStatus::Succeeded if receipt.certified => "passed",
        RunStatus::Succeeded => "passed, but certifies nothing",
        RunStatus::Failed => "failed",
    }
}

fn outcome(receipt: &WorkflowReceipt) -> String {
    match &receipt.recorded_results {
        Some(used) => format!("{} {}", what_ran(receipt), reused_methods(used.reused_methods)),
        None => what_ran(receipt),
    }
}

fn what_ran(receipt: &WorkflowReceipt) -> String {
    let commit = format!("{:.12}", receipt.run.head_commit);
    if receipt.partition_count == 0 {
        return format!("No test had to run at {commit}.");
    }
    if let Some(reused) = &receipt.reused {
        let run = code(&reused.run_id);
        let head = &reused.tested_head;
        return format!(
            "No test ran at {commit}: run {run} tested the same tree at {head:.12}. {}.",
            counts(reused.tests)
        );
    }
    let done = receipt.completed_partitions;
    let all = count(receipt.partition_count, "partition");
    // Results take whole projects apart, so that the selections may be more and the tests fewer.
    let refined = if receipt.planned_selection_count == receipt.selection_count || receipt.recorded_results.is_some() {
        String::new()
    } else {
        format!(
            " The assemblies narrowed {} to {}.",
            count(receipt.planned_selection_count, "selection"),
            receipt.selection_count
        )
    };
    format!("{} at {commit}; {done} of {all} succeeded.{refined}", counts(receipt.tests))
}

fn counts(TestCounts { passed, failed, skipped }: TestCounts) -> String {
    format!("{} passed, {failed} failed, {skipped} skipped", count(passed, "test"))
}

/// Each reason with its next step.
fn diagnosis(receipt: &WorkflowReceipt) -> Vec<String> {
    let advice = |reason: Uncertified| match reason {
        Uncertified::BuildIncomplete => match receipt.build_steps.iter().find_map(|step| step.errors.first()) {
            Some(error) => format!("the build failed with {}. Fix that, then run the workflow again.", code(error)),
            None if is_rejected(&receipt.build_phase_timings) => {
                "some test assemblies give no carrier. Mend what the build stage's log names, or pass \
                 `--allow-retained-forced-full`."
                    .to_owned()
            }
            None => "no build stage ended well. See its log, then build, test and finalize again.".to_owned(),
        },
        Uncertified::TestsNotStarted => {
            let step = receipt.upstream_failure.as_ref().map(|step| format!("the step {}", code(step)));
            let cause = step.unwrap_or("the first error before the test step".to_owned());
            format!("no partition of this build started. Fix {cause}, then run the workflow again.")
        }
        Uncertified::CoverageIncomplete => {
            "some partitions have no final result. Find what stopped them, then build, test and finalize again.".into()
        }
        Uncertified::PartitionFailed => "tests failed. Fix them, then build, test and finalize again.".into(),
        Uncertified::Stopped => "Stopped early, as --fail-fast or --max-failures asked. More tests may fail.".into(),
        Uncertified::PartitionDuplicated => {
            "a partition has two results. Gather the test folder of each job once, then finalize again.".into()
        }
        Uncertified::ReuseRejected => "no sealed result stands for these tests. Run them, then finalize again.".into(),
        Uncertified::Dirty => match receipt.changed_files.first() {
            Some(file) => format!("{} changed during the run. Commit or ignore it to certify a run.", code(file)),
            None => "the checkout had uncommitted files. Commit or ignore them to certify a run.".into(),
        },
        Uncertified::Limited => "it left tests out. Plan without --filter and --framework to certify a run.".into(),
        Uncertified::SelfComparison => {
            "the commit was compared with itself. Name an earlier --base-ref, or pass --force-full.".into()
        }
        Uncertified::LocalBaseline => "it started from an imported baseline.".into(),
        Uncertified::Local => "this was a local run. Leave out --local to certify one.".into(),
    };
    let reasons = receipt.reason_codes.iter().map(|&reason| format!("{}: {}", code(reason), advice(reason)));
    let has_gaps = receipt.status == RunStatus::Failed && receipt.partition_count > 0;
    reasons.chain(has_gaps.then(|| coverage(&receipt.partition_coverage))).collect()
}

fn is_rejected(phases: &[PhaseTiming]) -> bool {
    phases.iter().filter_map(|phase| phase.details.get("decision")).any(|it| it == Decision::Rejected.code())
}

fn coverage(Coverage { succeeded, failed, missing, duplicated }: &Coverage) -> String {
    let groups = [("succeeded", succeeded), ("failed", failed), ("missing", missing), ("duplicated", duplicated)];
    let groups = groups.iter().filter(|(_, partitions)| !partitions.is_empty());
    format!("Partition coverage: {}", Vec::from_iter(groups.map(|(name, list)| format!("{name} {list:?}"))).join(", "))
}

fn failures(receipt: &WorkflowReceipt) -> String {
    let shown = receipt.failures.iter().take(MOST_FAILURES).map(|failure| {
        let name = code(failure.test.as_ref().unwrap_or(&failure.fragment));
        let evidence = code(&failure.evidence);
        format!(
            "\n{name} in partition {} ({}; see {evidence})\n\n{}",
            failure.partition,
            failure.outcome,
            block(&failure.message)
        )
    });
    match receipt.failures.len() {
        0 => String::new(),
        all if all > MOST_FAILURES => format!("\n### The first of {all} failures\n{}", String::from_iter(shown)),
        _ => format!("\n### Failures\n{}", String::from_iter(shown)),
    }
}

fn percent(saved: Option<i64>) -> String {
    saved.map_or("unavailable".to_owned(), |saved| format!("{saved}%"))
}

fn savings(savings: &Savings) -> String {
    let tests = savings.tests.as_ref().map(|tests| match tests.compared_projects {
        0 => ["Test machine time".into(), "unavailable".into(), duration(tests.actual_milliseconds), percent(None)],
        compared => [
            format!("Test machine time, in {compared} of {}", count(tests.test_projects, "project")),
            duration(tests.full_suite_milliseconds),
            duration(tests.compared_milliseconds),
            percent(tests.saved_percent),
        ],
    });
    let build = savings.build.as_ref().map(|build| {
        let full = build.full_suite_projects.to_string();
        let built = build.built_projects.to_string();
        ["Projects built".to_owned(), full, built, percent(build.saved_percent)]
    });
    let rows =
        table("CI savings vs full suite", ["", "Full suite", "This run", "Saved"], tests.into_iter().chain(build));
    let gaps: String = savings.reason_codes.iter().map(|gap| format!(" {}", code(gap))).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("{rows}\nMachine time is summed over processes, and is no wall time.{gaps}\n")
    }
}

fn savings_line(savings: &Savings) -> String {
    let tests = percent(savings.tests.as_ref().and_then(|tests| tests.saved_percent));
    let projects = percent(savings.build.as_ref().and_then(|build| build.saved_percent));
    let gaps: String = savings.reason_codes.iter().map(|gap| format!(" reason={gap}")).collect();
    format!("etp-savings: status={} tests={tests} projects={projects}{gaps}", savings.status)
}

fn times(receipt: &WorkflowReceipt) -> String {
    let rows = [
        ("From planning to finalization, with all waits", receipt.elapsed_milliseconds),
        ("Planning", receipt.planning_milliseconds),
        ("MSBuild", receipt.build_milliseconds),
        (
            "etp's overhead in the build stage",
            receipt.build_phase_elapsed_milliseconds.saturating_sub(receipt.build_milliseconds),
        ),
        ("The longest test job", receipt.test_milliseconds),
    ];
    table("Time", ["", "Elapsed"], rows.map(|(name, time)| [name.to_owned(), duration(time)]))
}

fn build_steps(steps: &[BuildStep]) -> String {
    let row = |step: &BuildStep| {
        let restore = duration(step.restore_milliseconds);
        let build = duration(step.build_milliseconds);
        [step.phase.to_string(), step.roots.len().to_string(), step.projects.len().to_string(), restore, build]
    };
    table("Builds", ["Step", "Roots", "Projects", "Restore", "Build"], steps.iter().map(row))
}

fn metrics(metrics: &ExecutionMetrics) -> String {
    let rows = [
        ("Methods selected", Some(metrics.method_scopes)),
        ("Classes selected", Some(metrics.class_scopes)),
        ("Projects selected", Some(metrics.project_scopes)),
        ("Commands that run a whole project", Some(metrics.whole_project_commands)),
        ("Attempts, with retries", Some(metrics.execution_attempts)),
        ("Most processes at once in one job", metrics.maximum_observed_concurrency),
    ];
    let row =
        |(name, number): (&str, Option<usize>)| [name.into(), number.map_or("unavailable".into(), |n| n.to_string())];
    table("Execution", ["", "Count"], rows.map(row))
}

fn phases(heading: &str, timings: &[PhaseTiming]) -> String {
    let row = |timing: &PhaseTiming| {
        let details = Vec::from_iter(timing.details.iter().map(|(name, value)| code(format!("{name}={value}"))));
        [timing.phase.to_string(), duration(timing.elapsed_milliseconds), details.join(" ")]
    };
    table(heading, ["Phase", "Elapsed", "Details"], timings.iter().map(row))
}

fn plan_inputs(inputs: &EffectivePlanInputs) -> String {
    let hashes = [
        ["inputsSha256".to_owned(), code(inputs.inputs_sha256)],
        ["cacheState".to_owned(), code(&inputs.cache_state)],
        ["budgetOutcome".to_owned(), code(&inputs.budget_outcome)],
        ["effectiveInputsSha256".to_owned(), code(inputs.effective_inputs_sha256)],
        ["selectionSha256".to_owned(), code(inputs.selection_sha256)],
    ];
    let rows = inputs.inputs.iter().map(|(name, value)| [name.clone(), code(value)]);
    table("Effective plan inputs", ["Input", "Value"], rows.chain(hashes))
}
