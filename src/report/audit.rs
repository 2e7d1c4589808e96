//! Audits, evaluations and benchmarks, as a person reads them.

use super::{
    count,
    markdown::duration,
    summary::{range, section, some_of},
};
use crate::formats::{
    audit::{Audit, Miss, MissKind, Tally, Verdict},
    benchmark::Benchmark,
    evaluation::{Evaluation, Mode, Trial, TrialOutcome, WideningCause},
    selection::SelectionManifest,
};
use crate::sys::inert;

/// For a plan that was made earlier, and may not be the one that the reader has in mind.
pub fn of_plan(selection: &SelectionManifest, found: &Audit) -> String {
    format!("{}\n{}", inert(range(selection).trim_end()), audit(found))
}

pub fn audit(audit: &Audit) -> String {
    let run = audit.broad_run.map(|tally| evidence("broad run", "failed", "has no failure", tally));
    let coverage = audit.coverage.map(|tally| evidence("coverage", "ran changed code", "shows no changed code", tally));
    let verdict = match audit.verdict {
        Verdict::Missed if audit.misses.iter().all(|miss| miss.kind == MissKind::Unidentified) => {
            format!("POSSIBLY MISSED: the plan cannot be shown to hold {}", count(audit.misses.len(), "affected test"))
        }
        Verdict::Missed => format!("MISSED: the plan left out {}", count(audit.misses.len(), "affected test")),
        Verdict::Confirmed => "No miss: the plan holds every test that this evidence shows to be affected.".to_owned(),
        Verdict::Inconclusive => "Inconclusive: no miss was found, and none could have been.".to_owned(),
    };
    let misses = audit.misses.iter().map(|found| format!("  {}", miss(found)));
    inert(&Vec::from_iter(run.into_iter().chain(coverage).chain([verdict]).chain(misses)).join("\n")) + "\n"
}

fn evidence(name: &str, effect: &str, no_effect: &str, Tally { tests, affected, left_out }: Tally) -> String {
    let caveat = match (affected, left_out) {
        (0, _) => format!("\nIt {no_effect}, so it proves nothing."),
        (_, 0) => "\nIt has no test outside the plan, so it proves nothing.".to_owned(),
        _ => String::new(),
    };
    format!("The {name} has {}: {affected} {effect}, and the plan leaves out {left_out}.{caveat}", count(tests, "test"))
}

pub(super) fn miss(miss: &Miss) -> String {
    let project = miss.project_path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default();
    format!("{}{project} [{}] {}", miss.test, miss.kind, miss.detail).trim_end().to_owned()
}

pub fn evaluation(evaluation: &Evaluation) -> String {
    let width = |cell: &dyn Fn(&Trial) -> String| evaluation.trials.iter().map(|it| cell(it).chars().count()).max();
    let id = |trial: &Trial| trial_id(evaluation.mode, trial).to_owned();
    let [ids, amounts] = [width(&id), width(&amount)].map(Option::unwrap_or_default);
    let mut lines = Vec::new();
    for trial in &evaluation.trials {
        let share = percent(trial.selected_percent());
        let outcome = trial_outcome(trial);
        let outcome = if outcome.is_empty() { outcome } else { format!(": {outcome}") };
        lines.push(format!("{:ids$}  {share:>6}  {:>amounts$}  {}{outcome}", id(trial), amount(trial), trial.title));
        lines
            .extend(trial.misses.iter().map(miss).chain(trial.notes.iter().cloned()).map(|line| format!("    {line}")));
    }
    let causes = evaluation.widening_causes.iter().map(|it| format!("{}: {}", it.reason, cause(evaluation.mode, it)));
    let sections = section("Commonest causes of widening", causes)
        + &section("Failed with no mutation, and so not counted", evaluation.already_failing.iter().cloned());
    inert(&format!("{}\n{sections}\n{}", lines.join("\n"), conclusions(evaluation).join("\n"))) + "\n"
}

pub(super) fn trial_id(mode: Mode, trial: &Trial) -> &str {
    trial.id.get(..8).filter(|_| mode == Mode::History).unwrap_or(&trial.id)
}

pub(super) fn trial_outcome(trial: &Trial) -> String {
    match (trial.outcome, trial.failed_tests) {
        (TrialOutcome::Planned, _) => String::new(),
        (outcome, 0) => outcome.to_string(),
        (outcome, failed) => format!("{outcome}, {} failed", count(failed, "test")),
    }
}

pub(super) fn amount(trial: &Trial) -> String {
    format!("{} of {}", trial.selected_tests, trial.listed_tests)
}

pub(super) fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{share:.1}%"))
}

pub(super) fn cause(mode: Mode, cause: &WideningCause) -> String {
    format!("{}, through {}", count(cause.trials, noun(mode)), some_of(cause.files.iter().map(|file| file.as_str())))
}

pub(super) fn noun(mode: Mode) -> &'static str {
    match mode {
        Mode::Corpus => "case",
        Mode::History => "commit",
        Mode::Mutation => "mutation",
    }
}

pub(super) fn conclusions(evaluation: &Evaluation) -> Vec<String> {
    let outcomes = TrialOutcome::ALL.iter().map(|&outcome| (evaluation.count(outcome), outcome));
    let outcomes =
        Vec::from_iter(outcomes.filter(|&(trials, _)| trials > 0).map(|(trials, it)| format!("{trials} {it}")));
    let mut lines =
        vec![format!("{}: {}.", count(evaluation.trials.len(), noun(evaluation.mode)), outcomes.join(", "))];
    if evaluation.mean_selected_percent.is_some() {
        let [mean, median] = [evaluation.mean_selected_percent, evaluation.median_selected_percent].map(percent);
        lines.push(format!("The plans select {mean} of the tests on average; the median is {median}."));
    }
    if evaluation.trials.iter().any(|trial| trial.has_unlisted_tests) {
        lines.push("Some tests cannot be listed from their source. The shares leave them out.".to_owned());
    }
    if evaluation.mode == Mode::Mutation && evaluation.trials.iter().all(|trial| trial.failed_tests == 0) {
        lines.push("No mutation broke a test, so this proves nothing. Try more, or another --seed.".to_owned());
    }
    lines
}

pub fn benchmark(benchmark: &Benchmark) -> String {
    let lanes = benchmark.lanes.iter().map(|lane| {
        let selected = lane.plan.as_ref().map(|plan| format!(", {} selected", count(plan.selected_test_count, "test")));
        let time = duration(lane.elapsed_milliseconds);
        let parsed = count(lane.parsed_files, "file");
        format!("{:16}  {time:>10}  {parsed} parsed{}\n", lane.name, selected.unwrap_or_default())
    });
    let verdict = if benchmark.is_equivalent() {
        "The warm plans equal the cold one."
    } else {
        "A warm plan DIFFERS from the cold one: files changed meanwhile, or the cache is at fault."
    };
    format!("{}{verdict}\n", String::from_iter(lanes))
}
