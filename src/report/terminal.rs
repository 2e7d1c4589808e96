//! Shows events to a person: results on standard output, warnings and progress on standard error.

use std::{io::Write, sync::Mutex};

use camino::Utf8Path;

use super::{
    count,
    events::{Event, Listener},
    progress::Progress,
    refinement, run_events,
};
use crate::formats::workflow::BuildStep;

#[derive(Default)]
pub struct Terminal {
    spinner: Mutex<Option<Progress>>,
}

impl Listener for Terminal {
    fn hear(&self, event: &Event) {
        match *event {
            Event::Warning { text } => to_stderr(&format!("warning: {text}\n")),
            Event::Note { text } => to_stderr(&format!("{text}\n")),
            Event::BuildStart { roots } => {
                self.spin(Some(Progress::start(format!("Building {}", count(roots, "project")))));
            }
            Event::PhaseEnd { .. } => self.spin(None),
            Event::BuildEnd { step, log } => to_stdout(&build_result(step, log)),
            Event::Narrowed { receipt } => to_stdout(&refinement::savings(receipt)),
            Event::ExecutionStart { explicit_tests: tests @ 1.., .. } => {
                to_stdout(&format!("Not started, as in a full run: {}\n", count(tests, "explicit test")));
            }
            Event::Run(event) => run_events::show(event),
            Event::Milestone { .. } | Event::PhaseStart { .. } | Event::ExecutionStart { .. } => {}
        }
    }
}

impl Terminal {
    fn spin(&self, spinner: Option<Progress>) {
        *self.spinner.lock().expect("showing an event does not panic") = spinner;
    }
}

fn build_result(step: &BuildStep, log: &Utf8Path) -> String {
    if step.errors.is_empty() {
        let time = run_events::seconds(step.milliseconds());
        return format!("\nBuilt {} in {time}\n", count(step.projects.len(), "project"));
    }
    format!("\nThe build failed, so no test ran:\n  {}\nThe log is {log}\n", step.errors.join("\n  "))
}

// A stream that cannot be written must not stop a build or a test half way, so these two drop their errors.

fn to_stdout(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub(super) fn to_stderr(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
