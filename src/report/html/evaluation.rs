//! The parts of the page that show a replay, a corpus or mutations.

use std::collections::BTreeMap;

use super::markup::{Html, bar, classed, code, section, table, tag, text, tiles};
use crate::{
    formats::evaluation::{Evaluation, Mode, Trial},
    report::{
        audit::miss,
        evaluation::{amount, both, cause, conclusions, differences, noun, percent, remarks, trial_id, trial_outcome},
    },
};

pub fn render(evaluation: &Evaluation) -> Html {
    let mode = evaluation.mode;
    let class = if evaluation.has_failed() { "verdict failed" } else { "verdict" };
    let causes = evaluation.widening_causes.iter().map(|it| [code(it.reason), text(cause(mode, it))]);
    let misses = evaluation
        .trials
        .iter()
        .flat_map(|trial| trial.misses.iter().map(move |found| [code(trial_id(mode, trial)), text(miss(found))]));
    Html::from_iter([
        classed("p", class, [text(conclusions(evaluation).join("\n"))]),
        figures(evaluation),
        section("Misses", "Tests that etp had to catch, and did not.", table(["Found by", "Test"], misses)),
        plot(evaluation),
        section(
            "Flaky tests and other differences",
            "None of these is a miss.",
            table(["Test", "What", "Commits"], other_differences(evaluation)),
        ),
        section("Commonest causes of widening", "", table(["Reason", "Where"], causes)),
        section(
            "Failed with no mutation",
            "These count in no trial.",
            table(["Test"], evaluation.already_failing.iter().map(|name| [code(name)])),
        ),
    ])
}

/// What the two times stand for.
fn sides(mode: Mode) -> [&'static str; 2] {
    if mode == Mode::HistoryRun { ["etp test", "dotnet test"] } else { ["the plan, estimated", "all tests, estimated"] }
}

fn figures(evaluation: &Evaluation) -> Html {
    let Some([etp, full]) = evaluation.total_time.map(both) else { return Html::default() };
    let [etp_label, full_label] = sides(evaluation.mode);
    tiles([
        (etp, etp_label),
        (full, full_label),
        (percent(evaluation.mean_selected_percent), "of the tests, on average"),
        (percent(evaluation.median_selected_percent), "of the tests, at the median"),
    ])
}

/// A row for each trial, with its tests as one bar and its two times as two more.
fn plot(evaluation: &Evaluation) -> Html {
    let mode = evaluation.mode;
    let times = evaluation.trials.iter().filter_map(|trial| trial.time);
    let longest = times.map(|time| time.etp_milliseconds.max(time.full_milliseconds)).max();

    let mut keys = match mode {
        Mode::HistoryRun => vec![("narrow", "tests run"), ("reused", "results reused")],
        _ => vec![("narrow", "tests selected")],
    };
    keys.push(("wide", "widened to whole projects"));
    if longest.is_some() {
        keys.extend(["etp", "full"].into_iter().zip(sides(mode)));
    }
    let legend = keys.into_iter().map(|(class, label)| tag("span", [classed("i", class, []), text(label)]));
    let rows = evaluation.trials.iter().map(|trial| {
        classed("div", "trial", [title(mode, trial), tests(trial)].into_iter().chain(longest.map(|it| time(trial, it))))
    });
    let what = if longest.is_some() { "Tests and seconds" } else { "Tests" };
    let heading = format!("{what} for each {}", noun(mode));
    let note = if mode.is_history() { "The newest is first." } else { "" };
    section(&heading, note, [classed("div", "legend", legend)].into_iter().chain(rows).collect())
}

fn title(mode: Mode, trial: &Trial) -> Html {
    let outcome = trial_outcome(trial);
    let class = if trial.misses.is_empty() { "remark" } else { "remark failed" };
    let mut parts = vec![code(trial_id(mode, trial)), text(format!(" {}", trial.title))];
    if !outcome.is_empty() {
        parts.push(classed("div", class, [text(outcome)]));
    }
    parts.extend(remarks(trial).into_iter().map(|remark| classed("div", "remark", [text(remark)])));
    tag("div", parts)
}

fn tests(trial: &Trial) -> Html {
    let Some(share) = trial.selected_percent() else { return tag("div", []) };
    let class = if trial.widenings.is_empty() { "narrow" } else { "wide" };
    let mut bars = vec![bar(class, 0.0, share, &amount(trial), "")];
    let mut caption = format!("{}: {}", percent(Some(share)), amount(trial));
    if let Some(reused) = trial.run.as_ref().map(|run| run.reused_tests).filter(|&reused| reused > 0) {
        let length = (100.0 * reused as f64 / trial.listed_tests as f64).min(100.0 - share);
        bars.push(bar("reused", share, length, &format!("{reused} reused"), ""));
        caption += &format!(", {reused} reused");
    }
    tag("div", [classed("div", "track", bars), classed("div", "remark", [text(caption)])])
}

/// `longest` is the time that fills a track.
fn time(trial: &Trial, longest: u64) -> Html {
    let Some(time) = trial.time else { return tag("div", []) };
    let lanes = ["etp", "full"].into_iter().zip([time.etp_milliseconds, time.full_milliseconds]).zip(both(time));
    let lanes = lanes.map(|((class, milliseconds), label)| {
        let length = 100.0 * milliseconds as f64 / longest.max(1) as f64;
        classed(
            "div",
            "lane",
            [classed("div", "track", [bar(class, 0.0, length, &label, "")]), tag("span", [text(&label)])],
        )
    });
    tag("div", lanes)
}

fn other_differences(evaluation: &Evaluation) -> impl Iterator<Item = [Html; 3]> {
    let mut commits = BTreeMap::<_, Vec<&str>>::new();
    for trial in &evaluation.trials {
        for (label, tests) in trial.run.iter().flat_map(differences) {
            for test in tests {
                commits.entry((label, test)).or_default().push(trial_id(evaluation.mode, trial));
            }
        }
    }
    commits.into_iter().map(|((label, test), ids)| [code(test), text(label), code(ids.join(" "))])
}
