//! What people and CI systems read.

pub mod audit;
pub mod baseline;
pub mod ci_evaluation;
pub mod ci_log;
pub mod diagnosis;
pub mod durations;
pub mod events;
pub mod explain;
pub mod github;
pub mod html;
pub mod inputs;
pub mod junit;
pub mod markdown;
pub mod progress;
pub mod reach;
pub mod refinement;
pub mod run_events;
pub mod summary;
pub mod terminal;
pub mod workflow;

use std::io::{ErrorKind, Write};

use crate::sys::{IoContext, Result};

/// Writes a command's result to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut output = std::io::stdout().lock();
    match output.write_all(text.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.doing("write to", "standard output"),
    }
}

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
