//! The parts of the page that show a replay, a corpus or mutations.

use super::markup::{Html, bar, classed, code, section, table, tag, text};
use crate::{
    formats::evaluation::{Evaluation, Mode, Trial},
    report::audit::{amount, cause, conclusions, miss, noun, percent, trial_id, trial_outcome},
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
        section("Misses", "Tests that had to be selected, and were not.", table(["Found by", "Test"], misses)),
        section(
            &format!("Tests selected for each {}", noun(mode)),
            "An orange bar marks a plan that was widened to whole projects.",
            table(
                ["Id", "Title", "Selected", "Share", "Tests"],
                evaluation.trials.iter().map(|trial| row(mode, trial)),
            ),
        ),
        section("Commonest causes of widening", "", table(["Reason", "Where"], causes)),
        section(
            "Failed with no mutation",
            "These count in no trial.",
            table(["Test"], evaluation.already_failing.iter().map(|name| [code(name)])),
        ),
    ])
}

fn row(mode: Mode, trial: &Trial) -> [Html; 5] {
    let share = trial.selected_percent();
    let outcome = trial_outcome(trial);
    let remarks = [&outcome].into_iter().chain(&trial.notes).filter(|remark| !remark.is_empty());
    let title = remarks.map(|remark| classed("div", "note", [text(remark)]));
    let class = if trial.widenings.is_empty() { "narrow" } else { "wide" };
    [
        code(trial_id(mode, trial)),
        tag("div", [text(&trial.title)].into_iter().chain(title)),
        classed("div", "track", [bar(class, 0.0, share.unwrap_or(0.0), &amount(trial), "")]),
        text(percent(share)),
        text(amount(trial)),
    ]
}
