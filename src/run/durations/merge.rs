use crate::formats::durations::{Average, Durations, TestHistory};

/// How much a new observation counts against the average so far.
pub const DEFAULT_ALPHA: f64 = 0.3;

/// Blends one run's observations into a baseline. What the run did not observe stays as it was.
pub fn merge(mut baseline: Durations, run: Durations, alpha: f64) -> Durations {
    let blend = |old: &mut Option<Average>, new: Option<Average>| {
        let both = old.zip(new).map(|(old, new)| Average {
            milliseconds: old.milliseconds + alpha * (new.milliseconds - old.milliseconds),
            observations: old.observations.saturating_add(new.observations),
        });
        *old = both.or(new).or(*old);
    };
    for (path, new) in run.projects {
        let project = baseline.projects.entry(path).or_default();
        blend(&mut project.runner, new.runner);
        blend(&mut project.restore, new.restore);
        blend(&mut project.build, new.build);
        for (name, new) in new.classes {
            let class = project.classes.entry(name).or_default();
            blend(&mut class.process, new.process);
            for (method, TestHistory { duration, recent_failure, flaky, exclusive_group }) in new.tests {
                let test = class.tests.entry(method).or_default();
                blend(&mut test.duration, duration);
                test.recent_failure = recent_failure;
                test.flaky |= flaky;
                test.exclusive_group = exclusive_group.or(test.exclusive_group.take());
            }
        }
    }
    let startup = run.calibrated_process_startup_milliseconds.or(baseline.calibrated_process_startup_milliseconds);
    let durations = baseline.tests().filter_map(|(_, test)| test.duration);
    let total = durations.fold(0.0, |total, average| total + average.milliseconds.max(0.0));
    Durations { total_duration_milliseconds: total, calibrated_process_startup_milliseconds: startup, ..baseline }
}
