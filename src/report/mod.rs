//! What people and CI systems read.

pub mod audit;
pub mod baseline;
pub mod ci_evaluation;
pub mod ci_log;
pub mod ci_page;
pub mod console;
pub mod diagnosis;
pub mod durations;
pub mod evaluation;
pub mod events;
pub mod explain;
pub mod github;
pub mod html;
pub mod inputs;
pub mod junit;
pub mod markdown;
pub mod progress;
pub mod reach;
mod reasons;
pub mod refinement;
pub mod reuse;
pub mod run_events;
pub mod summary;
pub mod tally;
pub mod terminal;
pub mod verdict;
pub mod watch;
pub mod workflow;

pub use console::{print, print_exactly, print_json, tell};

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{number} {noun}{ending}")
}
