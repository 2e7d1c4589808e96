//! One more attempt at each fragment that failed, alone on the host.
//!
//! Only the failed tests run again where the first attempt is known to have run all the others. Otherwise the whole
//! fragment does, since a test that never started would count as passed.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    attempt::{Bench, Task, Tried},
    pool::Drained,
    test_host::Ending,
    verdict::counts,
};
use crate::{
    formats::{
        execution::{Outcome, Status},
        partitions::{ClassScope, Fragment},
        selection::SelectionKind,
    },
    model::{
        project::TestFramework,
        test_result::{TestOutcome, TestResult},
    },
    partition::filter::can_filter,
    sys,
};

/// The switches and settings by which a runner stops at a failure, in lower case.
const EARLY_STOPS: [&str; 5] = ["stoponfail", "stop-on-fail", "stoponerror", "fail-fast", "maximum-failed-tests"];
const SETTINGS_ENDINGS: [&str; 4] = ["runner.json", "testconfig.json", ".runsettings", ".rsp"];

pub fn retry(bench: &Bench, tasks: &[Task], drained: &mut Drained) {
    let stop = || sys::interrupted().then_some(Outcome::Interrupted);
    for (task, attempts) in tasks.iter().zip(&mut drained.attempts) {
        let (Some(first), Ok(module)) = (attempts.last(), task.module) else { continue };
        if first.attempt.outcome_reason.status() != Status::Failed || stop().is_some() {
            continue;
        }
        if !ran_all_others(bench, task.fragment, first) || may_stop_early(bench, task.fragment, module, first) {
            attempts.push(bench.attempt(task, 2, &stop));
            continue;
        }
        let fragment = of_failures(task.fragment, &first.results);
        let mut second =
            bench.attempt(&Task { fragment: &fragment, siblings: task.siblings.clone(), ..*task }, 2, &stop);
        let carried = carried_rows(&first.results, &second.results);
        second.attempt.carried_tests = Some(counts(&carried));
        second.results.splice(..0, carried);
        attempts.push(second);
    }
}

/// The rows of a first attempt that a retry of its failed tests has not replaced.
pub fn carried_rows(first: &[TestResult], second: &[TestResult]) -> Vec<TestResult> {
    let repeated = BTreeSet::from_iter(second.iter().map(|row| (&row.class, &row.method)));
    first.iter().filter(|row| !repeated.contains(&(&row.class, &row.method))).cloned().collect()
}

/// Whether the attempt failed for nothing but tests that a filter can name.
fn ran_all_others(bench: &Bench, fragment: &Fragment, Tried { attempt, results, ending, .. }: &Tried) -> bool {
    let is_plain = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.+".contains(c));
    let mut failed = results.iter().filter(|row| row.outcome == TestOutcome::Failed);
    // TUnit skips the tests that depend on a failed one.
    let may_have_skipped_dependants = fragment.runner.framework == TestFramework::TUnit && attempt.tests.skipped > 0;
    // A hook or a coverage report is of the run as a whole.
    let is_judged_whole = fragment.hook.is_some() || bench.executor.options.coverage;
    attempt.outcome_reason == Outcome::TestsFailed
        && (matches!(attempt.exit_code, Some(1 | 2)) || *ending == Some(Ending::Failed))
        && attempt.detail.is_none()
        && attempt.missing_tests.is_empty()
        && can_filter(fragment.runner)
        && failed.all(|row| is_plain(&row.class) && is_plain(&row.method))
        && !may_have_skipped_dependants
        && !is_judged_whole
}

/// Whether the runner's command line, or a file of settings that it could read, mentions a way to stop at a failure.
pub fn may_stop_early(bench: &Bench, fragment: &Fragment, module: &Utf8Path, first: &Tried) -> bool {
    let workspace = bench.executor.workspace;
    let project = fragment.project_path.under(workspace).with_file_name("");
    let evidence = first.attempt.evidence_directory.under(bench.results_directory);
    let mut files = Vec::from_iter(first.attempt.command.iter().map(|word| project.join(word)));
    for folder in [module.with_file_name(""), evidence] {
        files.extend(folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path()));
    }
    let is_settings = |file: &Utf8PathBuf| SETTINGS_ENDINGS.iter().any(|it| file.as_str().to_lowercase().ends_with(it));
    files.retain(is_settings);
    files.extend(fragment.run_settings.iter().map(|file| file.under(workspace)));

    let contents =
        files.iter().filter_map(|file| sys::read(file).ok()).map(|bytes| sys::decode_text(&bytes).to_lowercase());
    let mut texts = contents.chain(first.attempt.command.iter().map(|word| word.to_lowercase()));
    texts.any(|text| EARLY_STOPS.iter().any(|stop| text.contains(stop)))
}

fn of_failures(fragment: &Fragment, rows: &[TestResult]) -> Fragment {
    let mut failed = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows.iter().filter(|row| row.outcome == TestOutcome::Failed) {
        failed.entry(row.class.clone()).or_default().insert(row.method.clone());
    }
    let scope = |(name, methods)| ClassScope { name, methods: Vec::from_iter(methods), ..ClassScope::default() };
    let classes = failed.into_iter().map(scope).collect();
    Fragment { kind: SelectionKind::Method, classes, patterns: None, may_be_empty: false, ..fragment.clone() }
}
