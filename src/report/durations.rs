//! A baseline of durations, for a person.

use std::fmt::Write;

use super::run_events::seconds;
use crate::formats::durations::{Average, Durations};

const SLOWEST: usize = 10;

pub fn render(durations: &Durations) -> String {
    let time =
        |average: Option<Average>| average.map_or("-".to_owned(), |average| seconds(average.milliseconds as u64));
    let total = seconds(durations.total_duration_milliseconds as u64);
    let mut text = format!("Tests: {}, with {total} of test time\n", durations.tests().count());
    if let Some(startup) = durations.calibrated_process_startup_milliseconds {
        let _ = writeln!(text, "Process startup: {startup} ms");
    }
    let _ = writeln!(text, "\n{:>7} {:>10} {:>10} {:>10}  project", "tests", "test time", "whole run", "build");
    for (path, project) in &durations.projects {
        let tests = || project.classes.values().flat_map(|class| class.tests.values());
        let own =
            seconds(tests().filter_map(|test| test.duration).map(|average| average.milliseconds).sum::<f64>() as u64);
        let name = if path.is_empty() { "(unknown)" } else { path };
        let _ = writeln!(
            text,
            "{:>7} {own:>10} {:>10} {:>10}  {name}",
            tests().count(),
            time(project.runner),
            time(project.build)
        );
    }
    let mut timed: Vec<_> = durations.tests().filter_map(|(test, history)| Some((history.duration?, test))).collect();
    timed.sort_by(|one, other| other.0.milliseconds.total_cmp(&one.0.milliseconds));
    let slowest = timed.iter().take(SLOWEST).map(|(average, test)| format!("{:>8.0} ms  {test}", average.milliseconds));
    let failed = durations.tests().filter(|(_, history)| history.recent_failure);
    let failed = failed.map(|(test, history)| format!("{test}{}", if history.flaky { " (flaky)" } else { "" }));
    for (title, lines) in [("Slowest", slowest.collect::<Vec<_>>()), ("Failed in their last run", failed.collect())] {
        if !lines.is_empty() {
            let _ = writeln!(text, "\n{title}:\n  {}", lines.join("\n  "));
        }
    }
    text
}
