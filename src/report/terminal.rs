//! Shows events to a person: results on standard output, warnings and progress on standard error.

use std::sync::Mutex;

use camino::Utf8Path;

use super::{
    console::{Styled, tell},
    count,
    events::{Event, Listener},
    progress::Progress,
    refinement,
    run_events::{self, RunEvent},
    tally::Tally,
    verdict,
};
use crate::formats::workflow::BuildStep;

#[derive(Default)]
pub struct Terminal(Mutex<Status>);

/// What the line of progress shows.
#[derive(Default)]
struct Status {
    spinner: Option<Progress>,
    tally: Option<Tally>,
}

impl Listener for Terminal {
    fn hear(&self, event: &Event) {
        let mut status = self.0.lock().expect("showing an event does not panic");
        status.follow(event);
        match (&status.spinner, event) {
            (_, Event::Run(RunEvent::TestsProgress { .. })) => {}
            (Some(spinner), _) => spinner.suspend(|| show(event)),
            (None, _) => show(event),
        }
    }
}

impl Status {
    fn follow(&mut self, event: &Event) {
        match *event {
            Event::BuildStart { roots } => {
                self.spinner = Some(Progress::start(format!("Building {}", count(roots, "project"))));
            }
            Event::ExecutionStart { fragments, .. } => {
                let tally = self.tally.insert(Tally::new(fragments));
                self.spinner = Some(Progress::start(tally.line()));
            }
            Event::PhaseEnd { .. } | Event::Run(RunEvent::ExecutionEnd { .. }) => *self = Self::default(),
            Event::Run(event) => self.count(event),
            _ => {}
        }
    }

    fn count(&mut self, event: &RunEvent) {
        let (Some(spinner), Some(tally)) = (&self.spinner, &mut self.tally) else { return };
        if !tally.count(event) {
            return;
        }
        spinner.set_text(tally.line());
        if spinner.is_hidden() && tally.is_due_in_log() {
            tell(tally.line());
        }
    }
}

fn show(event: &Event) {
    match *event {
        Event::Warning { text } | Event::Run(&RunEvent::Warning { text }) => tell(format!("warning: {text}")),
        Event::Note { text } => tell(text),
        Event::BuildEnd { step, compiled, log } => print(&build_result(step, compiled, log)),
        Event::Narrowed { receipt } => print(&refinement::savings(receipt)),
        Event::ExecutionStart { explicit_tests: tests @ 1.., .. } => {
            print(&format!("Not started, as in a full run: {}\n", count(tests, "explicit test")));
        }
        Event::Run(&RunEvent::TestFailing { fragment, name }) => verdict::failing(fragment, name).tell(),
        Event::Run(&RunEvent::WaitsForDebugger { fragment, process_id }) => {
            tell(format!("{} waits for a debugger; attach to process {process_id}", fragment.id));
        }
        Event::Run(&RunEvent::FragmentEnd { fragment, attempt, folder, .. }) => {
            verdict::of_process(fragment, attempt, folder).print();
        }
        Event::Run(&RunEvent::Collected { file, .. }) => print(&format!("Wrote {file}\n")),
        Event::Concluded(verdict) => verdict.last_line().print(),
        _ => {}
    }
}

fn build_result(step: &BuildStep, compiled: Option<usize>, log: &Utf8Path) -> String {
    if step.errors.is_empty() {
        let time = run_events::seconds(step.milliseconds());
        let projects = count(step.projects.len(), "project");
        return match compiled {
            None => format!("\nBuilt {projects} in {time}\n"),
            Some(0) => format!("\nUp to date: {projects}\n"),
            Some(compiled) => format!("\nBuilt {projects} in {time}, compiling {compiled}\n"),
        };
    }
    format!("\nThe build failed, so no test ran:\n  {}\nThe log is {log}\n", step.errors.join("\n  "))
}

fn print(text: &str) {
    Styled::default().plain(text).print();
}
