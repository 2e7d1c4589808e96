//! What `etp evaluate` found, as a person reads it.

use std::collections::BTreeSet;

use super::{
    audit::miss,
    count,
    run_events::seconds,
    summary::{section, some_of},
};
use crate::{
    formats::evaluation::{Evaluation, Mode, Times, Trial, TrialOutcome, TrialRun, WideningCause},
    sys::inert,
};

pub fn render(evaluation: &Evaluation) -> String {
    let mode = evaluation.mode;
    let heading = heading(evaluation);
    let rows = Vec::from_iter(evaluation.trials.iter().map(|trial| cells(evaluation, trial)));
    let total = total(evaluation);
    let all_rows = || heading.iter().chain(&rows).chain(&total);
    let line = |cells: &[String]| {
        let padded = cells.iter().enumerate().map(|(column, cell)| {
            let width = all_rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
            if column == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        });
        Vec::from_iter(padded).join("  ").trim_end().to_owned()
    };

    let mut lines = Vec::from_iter(heading.as_deref().map(line));
    for (trial, cells) in evaluation.trials.iter().zip(&rows) {
        let outcome = trial_outcome(trial);
        let outcome = if outcome.is_empty() { outcome } else { format!(": {outcome}") };
        lines.push(format!("{}  {}{outcome}", line(cells), trial.title));
        let remarks = trial.misses.iter().map(miss).chain(remarks(trial));
        lines.extend(remarks.map(|remark| format!("    {remark}")));
    }
    lines.extend(total.as_deref().map(line));
    let causes = evaluation.widening_causes.iter().map(|it| format!("{}: {}", it.reason, cause(mode, it)));
    let sections = section("Commonest causes of widening", causes)
        + &section("Failed with no mutation, and so not counted", evaluation.already_failing.iter().cloned());
    inert(&format!("{}\n{sections}\n{}", lines.join("\n"), conclusions(evaluation).join("\n"))) + "\n"
}

/// One line for a commit that both sides have just run.
pub fn progress(label: &str, trial: &Trial) -> String {
    let mut line = format!("{label}: {:.8} {}", trial.id, trial.outcome);
    if let Some(time) = trial.time {
        let [etp, full] = both(time);
        line += &format!("; etp ran {} tests in {etp}, and dotnet test took {full}", amount(trial));
    }
    if let Some(note) = trial.notes.first() {
        line += &format!("; {note}");
    }
    inert(&line)
}

/// Only a table with times has one.
fn heading(evaluation: &Evaluation) -> Option<Vec<String>> {
    let names: &[&str] = match evaluation.mode {
        Mode::HistoryRun => &["Commit", "Share", "Tests run", "Reused", "etp test", "dotnet test"],
        _ if evaluation.total_time.is_some() => &["Commit", "Share", "Tests", "Plan", "All tests"],
        _ => return None,
    };
    Some(names.iter().map(|&name| name.to_owned()).collect())
}

fn cells(evaluation: &Evaluation, trial: &Trial) -> Vec<String> {
    let mut cells = vec![trial_id(evaluation.mode, trial).to_owned(), percent(trial.selected_percent())];
    match (&trial.run, evaluation.mode) {
        (Some(run), _) => cells.extend([amount(trial), run.reused_tests.to_string()]),
        (None, Mode::HistoryRun) => cells.extend(["-", "-"].map(String::from)),
        (None, _) => cells.push(amount(trial)),
    }
    if heading(evaluation).is_some() {
        cells.extend(trial.time.map_or(["-", "-"].map(String::from), both));
    }
    cells
}

fn total(evaluation: &Evaluation) -> Option<Vec<String>> {
    let mut sum = Trial { id: "Total".to_owned(), time: Some(evaluation.total_time?), ..Trial::default() };
    for trial in &evaluation.trials {
        sum.selected_tests += trial.selected_tests;
        sum.listed_tests += trial.listed_tests;
        if let Some(run) = &trial.run {
            sum.run.get_or_insert_default().reused_tests += run.reused_tests;
        }
    }
    Some(cells(evaluation, &sum))
}

/// The tests on which the two sides differ without a miss, and then the notes.
pub(super) fn remarks(trial: &Trial) -> Vec<String> {
    let mut remarks = Vec::new();
    for (label, tests) in trial.run.iter().flat_map(differences).filter(|(_, tests)| !tests.is_empty()) {
        remarks.push(format!("{label}: {}", some_of(tests.iter().map(String::as_str))));
    }
    remarks.extend(trial.notes.iter().cloned());
    remarks
}

pub(super) fn differences(run: &TrialRun) -> [(&'static str, &[String]); 3] {
    [
        ("Flaky", &run.flaky),
        ("Already failing, though not under etp", &run.already_failing),
        ("Failed only under etp", &run.failed_only_in_etp),
    ]
}

pub(super) fn trial_id(mode: Mode, trial: &Trial) -> &str {
    trial.id.get(..8).filter(|_| mode.is_history()).unwrap_or(&trial.id)
}

pub(super) fn trial_outcome(trial: &Trial) -> String {
    match (trial.outcome, trial.failed_tests) {
        (TrialOutcome::Planned | TrialOutcome::Passed, _) => String::new(),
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

/// etp's time, and then that of the whole suite.
pub(super) fn both(time: Times) -> [String; 2] {
    [time.etp_milliseconds, time.full_milliseconds].map(seconds)
}

pub(super) fn cause(mode: Mode, cause: &WideningCause) -> String {
    format!("{}, through {}", count(cause.trials, noun(mode)), some_of(cause.files.iter().map(|file| file.as_str())))
}

pub(super) fn noun(mode: Mode) -> &'static str {
    match mode {
        Mode::Corpus => "case",
        Mode::History | Mode::HistoryRun => "commit",
        Mode::Mutation => "mutation",
    }
}

pub(super) fn conclusions(evaluation: &Evaluation) -> Vec<String> {
    let mode = evaluation.mode;
    let outcomes = TrialOutcome::ALL.iter().map(|&outcome| (evaluation.count(outcome), outcome));
    let outcomes =
        Vec::from_iter(outcomes.filter(|&(trials, _)| trials > 0).map(|(trials, it)| format!("{trials} {it}")));
    let mut lines = vec![format!("{}: {}.", count(evaluation.trials.len(), noun(mode)), outcomes.join(", "))];
    lines.extend(missing_sdks(evaluation));
    if evaluation.mean_selected_percent.is_some() {
        let [mean, median] = [evaluation.mean_selected_percent, evaluation.median_selected_percent].map(percent);
        let subject = if mode == Mode::HistoryRun { "etp ran" } else { "The plans select" };
        lines.push(format!("{subject} {mean} of the tests on average; the median is {median}."));
    }
    if evaluation.trials.iter().any(|trial| trial.has_unlisted_tests) {
        lines.push("Some tests cannot be listed from their source. The shares leave them out.".to_owned());
    }
    match mode {
        Mode::History => lines.extend(estimate(evaluation)),
        Mode::HistoryRun => lines.extend(measurement(evaluation)),
        Mode::Mutation if evaluation.trials.iter().all(|trial| trial.failed_tests == 0) => {
            lines.push("No mutation broke a test, so this proves nothing. Try more, or another --seed.".to_owned());
        }
        Mode::Mutation | Mode::Corpus => {}
    }
    lines
}

fn missing_sdks(evaluation: &Evaluation) -> Option<String> {
    let pinned = Vec::from_iter(evaluation.trials.iter().filter(|trial| !trial.missing_sdks.is_empty()));
    let versions = BTreeSet::from_iter(pinned.iter().flat_map(|trial| &trial.missing_sdks).map(String::as_str));
    (!pinned.is_empty()).then(|| {
        format!(
            "In {}, global.json pins an SDK that is not installed ({}). The newest installed one was used.",
            count(pinned.len(), "commit"),
            some_of(versions.into_iter())
        )
    })
}

fn estimate(evaluation: &Evaluation) -> Vec<String> {
    let Some(time) = evaluation.total_time else {
        let advice = "Run `etp test --all` once to get estimates, or add --run to measure.";
        return vec![format!("No durations of these tests are known, so there are no seconds. {advice}")];
    };
    let [plans, all] = both(time);
    let mut lines = vec![
        format!("By the durations of earlier runs, the plans' tests take about {plans}, and all tests {all}."),
        "That leaves out builds and reused results. Add --run to measure it all.".to_owned(),
    ];
    if evaluation.trials.iter().any(|trial| trial.has_untimed_tests) {
        lines.push("Some test projects have no known durations. The seconds leave them out.".to_owned());
    }
    lines
}

fn measurement(evaluation: &Evaluation) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(time) = evaluation.total_time {
        let [etp, full] = both(time);
        let timed = count(evaluation.trials.iter().filter(|trial| trial.time.is_some()).count(), "commit");
        lines.push(format!("Over {timed}, etp test took {etp} and dotnet test {full}: etp was {}.", speed(time)));
    }
    if let Some([etp, full]) = evaluation.warm_up_time.map(both) {
        lines.push(format!("The first, cold run is not counted. It took etp test {etp}, and dotnet test {full}."));
    }
    let hidden: usize = evaluation.trials.iter().map(|trial| trial.misses.len()).sum();
    let has_failure = evaluation.trials.iter().any(|trial| trial.failed_tests > 0);
    lines.push(match hidden {
        0 if has_failure => "etp would have hidden no new failure.".to_owned(),
        0 => "No test failed, so there was none to hide. `etp evaluate --mutate` makes some fail.".to_owned(),
        _ => format!("MISSED: etp would have hidden {}.", count(hidden, "failure")),
    });
    lines
}

pub(super) fn speed(time: Times) -> String {
    let ratio = time.full_milliseconds.max(1) as f64 / time.etp_milliseconds.max(1) as f64;
    if ratio >= 1.0 { format!("{ratio:.1} times as fast") } else { format!("{:.1} times as slow", 1.0 / ratio) }
}
