//! What one run shows about durations.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::{
        durations::{Average, BuildTimings, Durations, ProjectDurations},
        execution::{Attempt, Outcome},
        partitions::{Fragment, PartitionManifest},
        selection::{SelectionKind, SelectionManifest, TestProject},
    },
    model::{
        RepoPath,
        test_result::{TestOutcome, TestResult},
    },
};

/// Gathers the reports and processes of one run. What it sees twice, as under two frameworks, is averaged.
#[derive(Default)]
pub struct Observer {
    durations: Durations,
    /// The processes that passed and ran something, by fragment id.
    processes: BTreeMap<String, Process>,
}

struct Process {
    milliseconds: f64,
    /// The summed durations of each class's tests.
    classes: BTreeMap<String, f64>,
}

impl Observer {
    /// One report. `is_retry` says that the same fragment has just failed.
    pub fn tests<'r>(&mut self, project: &RepoPath, rows: impl IntoIterator<Item = &'r TestResult>, is_retry: bool) {
        let mut methods = BTreeMap::<_, (f64, bool)>::new();
        for row in rows.into_iter().filter(|row| row.outcome != TestOutcome::Skipped) {
            let (time, failed) = methods.entry(row.test_in(project)).or_default();
            *time += row.milliseconds;
            *failed |= row.outcome == TestOutcome::Failed;
        }
        for (id, (time, failed)) in methods {
            let test = self.durations.test_mut(id);
            average_in(&mut test.duration, time);
            test.flaky |= is_retry && test.recent_failure && !failed;
            test.recent_failure |= failed;
        }
    }

    /// The last attempt at a fragment.
    pub fn process(&mut self, id: &str, attempt: &Attempt, rows: &[TestResult]) {
        // A retry of the failed tests says nothing of the time that the whole fragment takes.
        if attempt.outcome_reason == Outcome::Passed && attempt.tests.passed > 0 && attempt.carried_tests.is_none() {
            let mut classes = BTreeMap::new();
            for row in rows {
                *classes.entry(row.class.clone()).or_default() += row.milliseconds;
            }
            self.processes
                .insert(id.to_owned(), Process { milliseconds: attempt.window.elapsed_milliseconds as f64, classes });
        }
    }

    /// The roots of a graph were built together, so each gets an equal share of its time.
    pub fn builds(&mut self, timings: &BuildTimings) {
        let mut sizes = BTreeMap::<_, f64>::new();
        for entry in &timings.entries {
            *sizes.entry(&entry.graph).or_default() += 1.0;
        }
        for entry in &timings.entries {
            let project = self.project(&entry.project_path);
            average_in(&mut project.restore, entry.restore_duration_milliseconds as f64 / sizes[&entry.graph]);
            average_in(&mut project.build, entry.build_duration_milliseconds as f64 / sizes[&entry.graph]);
        }
    }

    /// Takes as the cost of a process the median time that one spent outside its tests.
    pub fn calibrate(&mut self) {
        let reported = self.processes.values().filter(|process| !process.classes.is_empty());
        let outside = reported.map(|process| process.milliseconds - process.classes.values().sum::<f64>());
        let mut outside: Vec<_> = outside.filter(|&time| time >= 0.0).map(|time| time as u64).collect();
        outside.sort_unstable();
        self.durations.calibrated_process_startup_milliseconds =
            outside.get(outside.len().saturating_sub(1) / 2).copied();
    }

    /// Credits the processes' wall time to the classes and projects that they ran whole.
    pub fn attribute(
        &mut self,
        manifest: &PartitionManifest,
        selection: Option<&SelectionManifest>,
        previous: &Durations,
    ) {
        let planned = manifest.accounting.process_startup_milliseconds;
        let startup = self.durations.calibrated_process_startup_milliseconds.unwrap_or(planned) as f64;
        let mut by_project = BTreeMap::<_, Vec<_>>::new();
        for fragment in manifest.fragments() {
            by_project.entry(&fragment.project_path).or_default().push(fragment);
        }
        for (path, fragments) in by_project {
            let inventory = selection
                .into_iter()
                .flat_map(|it| &it.test_projects)
                .find(|it| it.path == *path && it.inventory_complete);
            let runner = self.runner_time(&fragments, inventory, startup);
            let class_times =
                |fragment: &&Fragment| self.class_times(fragment, inventory, previous.projects.get(path), startup);
            let class_times: Vec<_> = fragments.iter().flat_map(class_times).collect();
            for (class, time) in class_times {
                average_in(&mut self.project(path).classes.entry(class).or_default().process, time);
            }
            if let Some(time) = runner {
                self.project(path).runner = Some(Average::once(time));
            }
        }
    }

    pub fn finish(self) -> Durations {
        self.durations
    }

    fn project(&mut self, path: &RepoPath) -> &mut ProjectDurations {
        self.durations.projects.entry(path.clone()).or_default()
    }

    /// What one process for each framework would take to run everything. None unless everything ran and passed.
    fn runner_time(&self, fragments: &[&Fragment], inventory: Option<&TestProject>, startup: f64) -> Option<f64> {
        let frameworks: BTreeSet<_> = fragments.iter().map(|fragment| &fragment.target_framework).collect();
        let of_framework = |framework: &String| {
            let own: Vec<_> = fragments.iter().filter(|fragment| fragment.target_framework == *framework).collect();
            let times = own.iter().map(|fragment| Some(self.processes.get(&fragment.id)?.milliseconds));
            let times: Vec<_> = times.collect::<Option<_>>()?;
            if let ([only], [time]) = (&own[..], &times[..])
                && only.kind == SelectionKind::Project
            {
                return Some(*time);
            }
            let ran: BTreeSet<_> =
                own.iter().flat_map(|it| &it.classes).filter(|it| it.whole).map(|it| &it.name).collect();
            let is_covered = runnable_classes(inventory?).all(|class| ran.contains(class));
            is_covered.then(|| times.iter().map(|time| (time - startup).max(0.0)).sum::<f64>() + startup)
        };
        frameworks.into_iter().map(of_framework).sum()
    }

    fn class_times(
        &self,
        fragment: &Fragment,
        inventory: Option<&TestProject>,
        previous: Option<&ProjectDurations>,
        startup: f64,
    ) -> Vec<(String, f64)> {
        let Some(process) = self.processes.get(&fragment.id) else { return Vec::new() };
        let classes: BTreeSet<_> = match fragment.kind {
            SelectionKind::Method => return Vec::new(),
            SelectionKind::Class => fragment.classes.iter().map(|class| &class.name).collect(),
            SelectionKind::Project => {
                inventory.into_iter().flat_map(runnable_classes).chain(process.classes.keys()).collect()
            }
        };
        let evidence = |class: &&String| {
            process.classes.get(*class).copied().or_else(|| {
                let known = previous?.classes.get(*class)?;
                let tests = known.tests.values().filter_map(|test| test.duration).map(|average| average.milliseconds);
                known.process.map(|average| average.milliseconds).or(tests.reduce(|sum, time| sum + time))
            })
        };
        let known: Vec<_> = classes.iter().filter_map(evidence).collect();
        let mean = known.iter().sum::<f64>() / known.len().max(1) as f64;
        let shares: Vec<_> = classes.iter().map(|class| evidence(class).unwrap_or(mean).max(1e-6)).collect();
        let scale = (process.milliseconds - startup).max(0.0) / shares.iter().sum::<f64>();
        classes.into_iter().zip(shares).map(|(class, share)| (class.clone(), share * scale)).collect()
    }
}

fn runnable_classes(project: &TestProject) -> impl Iterator<Item = &String> {
    project.classes.iter().filter(|class| class.methods.len() > class.explicit.len()).map(|class| &class.name)
}

fn average_in(average: &mut Option<Average>, milliseconds: f64) {
    let Average { milliseconds: mean, observations } = average.get_or_insert(Average { milliseconds, observations: 0 });
    *observations += 1;
    *mean += (milliseconds - *mean) / f64::from(*observations);
}
