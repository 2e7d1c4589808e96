//! What recorded results did for a test, in words.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    count,
    explain::{MOST_EXPLAINED, matcher},
    summary::section,
};
use crate::{
    formats::reuse::{Cause, Reuse, ReusedTest},
    model::TestId,
};

/// What the last run did with the tests that match. Empty if it looked for a result of none of them.
pub fn explain(reuse: &Reuse, query: &str) -> String {
    let matches = matcher(query);
    let ran = reuse.causes.iter().filter(|(test, _)| matches(&test.to_string()));
    let reused = reuse.reused.iter().filter(|reused| matches(&reused.test.to_string()));
    let ran = ran.map(|(test, why)| format!("\nThe last run could not reuse {test}: {}\n", cause(why)));
    let reused = reused.map(|it| format!("\nThe last run reused {}: {}\n", it.test, standing(it)));
    ran.chain(reused).take(MOST_EXPLAINED).collect()
}

pub fn expectation(to_run: usize) -> String {
    format!(
        "\nWith recorded results, `etp test` is expected to run about {}, or fewer once it has built them\n",
        count(to_run, "test")
    )
}

/// For the tests that ran some code when they were last recorded.
pub fn seen_running(tests: &BTreeSet<TestId>) -> String {
    let heading = format!("{} ran it when last recorded", count(tests.len(), "test"));
    section(&heading, tests.iter().map(TestId::to_string))
}

/// For `etp doctor`. `frameworks` are the test projects, each with a framework whose runtime takes no probes.
pub fn untraced(obstacle: Option<&str>, frameworks: Vec<String>) -> String {
    const MEANING: &str = "a result is reused only while no file and no variable has changed";
    match obstacle {
        Some(obstacle) => format!("\nNo test can be traced here, since {obstacle}. So {MEANING}.\n"),
        None => section(&format!("Only .NET 6 and later can be traced. For these, {MEANING}"), frameworks),
    }
}

/// For variables that may be secret, in a run whose results go to a store.
pub fn withheld(variables: &BTreeSet<String>) -> String {
    let names = Vec::from_iter(variables.iter().map(String::as_str)).join(", ");
    format!(
        "The store gets no result of a test that depends on {names}, since a hash could give a secret away. To keep \
         those too, give every job the same secret of 16 or more characters as ETP_STORE_KEY."
    )
}

/// Why the test need not run.
pub fn standing(reused: &ReusedTest) -> String {
    let ending = if reused.has_passed { "passed" } else { "was skipped" };
    let time = Timestamp::from_second(reused.time).unwrap_or_default();
    format!("it {ending} at {time}, and nothing that it used has changed")
}

/// Why no result could stand for it.
fn cause(cause: &Cause) -> String {
    match cause {
        Cause::NoResult => "it had no recorded result".to_owned(),
        Cause::Failed => "it had failed on this same content".to_owned(),
        Cause::Flaky => "it is flaky: it has both passed and failed on this same content".to_owned(),
        Cause::Overruled => {
            "it had failed in this checkout, or runs in an order with a test that had to run".to_owned()
        }
        Cause::Changed { count: all, first } => {
            let mut text = "since its last result, this had changed:".to_owned();
            for item in first {
                text += &format!("\n  {item}");
            }
            if *all > first.len() {
                text += &format!("\n  and {}", count(all - first.len(), "other item"));
            }
            text
        }
    }
}
