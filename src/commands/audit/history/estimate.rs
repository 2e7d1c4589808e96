//! How long a plan's tests and the whole suite would take, by the durations of earlier runs. Builds are not counted.

use crate::formats::{
    durations::{Durations, ProjectDurations},
    evaluation::{Times, Trial},
    scope::{Held, Scope},
    selection::TestProject,
};

/// A project with no known duration counts on neither side.
pub fn add_to(trial: &mut Trial, scope: &Scope, inventory: &[TestProject], known: &Durations) {
    let startup = known.calibrated_process_startup_milliseconds.unwrap_or(0) as f64;
    let mut estimates = Vec::new();
    for project in inventory {
        estimates.extend(known.projects.get(&project.path).and_then(|own| of_project(project, scope, own, startup)));
    }
    trial.has_untimed_tests = estimates.len() < inventory.len();
    trial.time = estimates.into_iter().reduce(Times::plus);
}

/// Whoever runs any test of a project pays for starting its processes. The rest of a whole run's time is shared out
/// among the tests by their durations, which allows for tests that overlap.
fn of_project(project: &TestProject, scope: &Scope, known: &ProjectDurations, startup: f64) -> Option<Times> {
    let tests = known.classes.values().flat_map(|class| class.tests.values());
    let durations = Vec::from_iter(tests.filter_map(|test| Some(test.duration?.milliseconds)));
    if known.runner.is_none() && durations.is_empty() {
        return None;
    }
    let mean = durations.iter().sum::<f64>() / durations.len().max(1) as f64;

    let mut all = 0.0;
    let mut selected = 0.0;
    for test in project.tests() {
        let own = known.classes.get(&test.class).and_then(|class| class.tests.get(&test.method)?.duration);
        // Runners round the time of a quick test to nothing.
        let duration = own.map_or(mean, |average| average.milliseconds).max(0.01);
        all += duration;
        if scope.holds(&test) == Held::Yes {
            selected += duration;
        }
    }

    let processes = project.targets.iter().filter(|target| target.runner.is_some()).count().max(1) as f64;
    let whole = known.runner.map_or((startup + all) * processes, |average| average.milliseconds);
    let starting = (startup * processes).min(whole);
    let planned = if scope.holds_whole(&project.path, None) {
        whole
    } else if selected > 0.0 {
        starting + (whole - starting) * selected / all
    } else {
        0.0
    };
    Some(Times { etp_milliseconds: planned.round() as u64, full_milliseconds: whole.round() as u64 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        formats::{
            durations::Average,
            selection::{Selection, TestClass},
        },
        model::TestId,
    };

    fn project(path: &str) -> TestProject {
        let methods = ["Quick", "Slow", "New"].map(String::from).into();
        let classes = vec![TestClass { name: "C".into(), methods, ..TestClass::default() }];
        TestProject { path: path.into(), inventory_complete: true, classes, ..TestProject::default() }
    }

    /// A starts in 1 s. Its tests take 100, 500 and an unknown time, and overlap so that all of it takes 1.45 s.
    fn known() -> Durations {
        let mut known = Durations { calibrated_process_startup_milliseconds: Some(1000), ..Durations::default() };
        for (method, time) in [("Quick", 100.0), ("Slow", 500.0)] {
            known.test_mut(TestId::new(&"A".into(), "C", method)).duration = Some(Average::once(time));
        }
        known.projects.get_mut("A").unwrap().runner = Some(Average::once(1450.0));
        known
    }

    fn estimate(selections: &[Selection], known: &Durations) -> (Option<(u64, u64)>, bool) {
        let inventory = [project("A"), project("Untimed")];
        let mut trial = Trial::default();
        add_to(&mut trial, &Scope::new(&inventory, selections), &inventory, known);
        (trial.time.map(|time| (time.etp_milliseconds, time.full_milliseconds)), trial.has_untimed_tests)
    }

    #[test]
    fn a_plan_pays_for_the_start_and_for_its_share_of_the_rest() {
        let only = |method| [Selection::method(TestId::new(&"A".into(), "C", method), Vec::new())];
        assert_eq!(estimate(&only("Slow"), &known()), (Some((1250, 1450)), true));
        assert_eq!(estimate(&only("New"), &known()).0, Some((1150, 1450)));
        assert_eq!(estimate(&[], &known()).0, Some((0, 1450)));
        assert_eq!(estimate(&[Selection::project("A".into(), Vec::new())], &known()).0, Some((1450, 1450)));
    }

    #[test]
    fn no_known_duration_gives_no_estimate() {
        assert_eq!(estimate(&[], &Durations::default()), (None, true));
    }
}
