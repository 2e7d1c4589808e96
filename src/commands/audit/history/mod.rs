//! `etp evaluate --last`: what etp would have done for each of the last commits.
//!
//! `past` copies the commits to a temporary repository. Without `--run`, each is planned there, and `estimate` turns
//! the plan into seconds. With it, `race` has two `side`s build and test each commit, one with `etp test` and one with
//! `dotnet test`, and `compare` finds the failures on which they differ.

mod compare;
mod dotnet_test;
mod estimate;
mod etp_test;
mod past;
mod race;
mod side;

use self::past::Past;
use super::evaluate::{attempt, summarize};
use crate::{
    formats::evaluation::{Evaluation, Mode, TrialOutcome},
    git::Range,
    pipeline::{Context, durations, plan::PlanOptions},
    report::progress::Progress,
    sys::{self, Error, ProcessScope, Result},
};

/// Which commits to try, and how.
pub struct History {
    /// The newest commit.
    pub head: String,
    pub commits: usize,
    /// Whether to build and test the commits, and not only plan them.
    pub run: bool,
    /// The value of `--shared-cache-root`, for `etp test`.
    pub shared_cache: Option<String>,
}

pub fn evaluate(context: &Context, planning: &PlanOptions, history: &History) -> Result<Evaluation> {
    // Ctrl-C must wait until the copies are deleted.
    let _signals = ProcessScope::new()?;
    let evaluation = Past::copy(context, &history.head, history.commits).and_then(|past| {
        if history.run {
            race::run(context, planning, &past, history.shared_cache.as_deref())
        } else {
            plan_each(context, planning, &past)
        }
    });
    // Ctrl-C reaches git too, whose failure is then no news.
    if sys::interrupted() { Err(Error::Interrupted) } else { evaluation }
}

fn plan_each(original: &Context, planning: &PlanOptions, past: &Past) -> Result<Evaluation> {
    let known = durations::recall(original);
    let mut context = past.sandbox.context_like(original)?;
    // Parsed files and evaluated projects are found by their content, so those of the user's checkout serve here too.
    context.cache = original.cache.clone();

    let progress = Progress::counting("Replaying commits", past.steps().count());
    let mut trials = Vec::new();
    for (parent, commit) in past.steps() {
        past.sandbox.switch_to(&commit.copy)?;
        let range = Range { base_ref: Some(parent.copy.to_string()), ..Range::default() };
        let trial = attempt(&context, planning, range, |trial, scope, inventory| {
            estimate::add_to(trial, scope, inventory, &known);
        })?;
        trials.push(commit.label(trial));
        progress.advance();
    }
    original.require_cache()?;
    trials.reverse();
    if trials.iter().all(|trial| trial.outcome == TrialOutcome::NotPlanned) {
        return Err(Error::usage(format!("no commit could be planned: {}", trials[0].notes.concat())));
    }
    Ok(summarize(Mode::History, trials))
}
