//! Compares the machine time and the builds of a run with those of the full suite.

use std::collections::BTreeSet;

use crate::{
    build::carriers::test_closure,
    formats::{
        durations::Durations,
        savings::{BuildSavings, Savings, SavingsGap, SavingsStatus, TestSavings},
        workflow::BuildStep,
    },
    model::{RepoPath, project::ProjectGraph},
};

/// `processes` has the project and the wall time of each test process. Their sum ignores any overlap.
pub fn measure(
    graph: &ProjectGraph,
    history: Option<&Durations>,
    steps: &[BuildStep],
    processes: &[(&RepoPath, u64)],
) -> Savings {
    let tests = tests(graph, history, processes);
    let gap = match history {
        None => Some(SavingsGap::NoBaseline),
        Some(_) => (tests.compared_projects < tests.test_projects).then_some(SavingsGap::ProjectsUnobserved),
    };
    Savings {
        status: if gap.is_some() { SavingsStatus::Partial } else { SavingsStatus::Measured },
        reason_codes: gap.into_iter().collect(),
        tests: Some(tests),
        build: Some(build(graph, steps)),
        ..Savings::default()
    }
}

fn tests(graph: &ProjectGraph, history: Option<&Durations>, processes: &[(&RepoPath, u64)]) -> TestSavings {
    let whole_run = |project: &RepoPath| Some(history?.projects.get(project)?.runner?.milliseconds as u64);
    let projects = Vec::from_iter(graph.projects.iter().filter(|project| project.is_test()));
    let observed = Vec::from_iter(projects.iter().filter_map(|project| whole_run(&project.path)));
    let compared = processes.iter().filter(|(project, _)| whole_run(project).is_some()).map(|(_, time)| time).sum();
    let full = observed.iter().copied().fold(0, u64::saturating_add);
    TestSavings {
        test_projects: projects.len(),
        compared_projects: observed.len(),
        full_suite_milliseconds: full,
        compared_milliseconds: compared,
        actual_milliseconds: processes.iter().map(|(_, time)| time).sum(),
        saved_percent: saved_percent(compared, full),
    }
}

/// A project that snapshot completion built was not spared.
fn build(graph: &ProjectGraph, steps: &[BuildStep]) -> BuildSavings {
    let closure = BTreeSet::from_iter(test_closure(graph));
    let built = BTreeSet::from_iter(steps.iter().flat_map(|step| &step.projects));
    let within = built.iter().filter(|project| closure.contains(**project)).count();
    BuildSavings {
        full_suite_projects: closure.len(),
        built_projects: within,
        outside_test_closure_projects_built: built.len() - within,
        saved_percent: saved_percent(within as u64, closure.len() as u64),
    }
}

/// Rounded down, so that it never claims too much.
fn saved_percent(spent: u64, full: u64) -> Option<i64> {
    (full > 0).then(|| 100 - spent.saturating_mul(100).div_ceil(full) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        formats::{
            durations::{Average, ProjectDurations},
            workflow::Phase,
        },
        model::project::{Project, Runner, Target, TestFramework, TestPlatform},
    };

    #[test]
    fn overlapping_processes_are_summed_and_unmeasured_projects_left_out() {
        let runner = Some(Runner { framework: TestFramework::XunitV3, platform: TestPlatform::Mtp });
        let [a, b, c] = ["a.csproj", "b.csproj", "c.csproj"].map(RepoPath::new);
        let targets = vec![Target { runner, ..Target::default() }];
        let project = |path: &RepoPath| Project { path: path.clone(), targets: targets.clone(), ..Project::default() };
        let graph = ProjectGraph { projects: [&a, &b, &c].map(project).into() };
        let took = |time| ProjectDurations { runner: Some(Average::once(time)), ..ProjectDurations::default() };
        let history =
            Durations { projects: [(a.clone(), took(600.0)), (b, took(400.0))].into(), ..Durations::default() };
        let step = BuildStep {
            phase: Phase::SelectedBuild,
            roots: Vec::new(),
            projects: vec![a.clone(), c.clone(), "tool.csproj".into()],
            restore_milliseconds: 0,
            build_milliseconds: 0,
            errors: Vec::new(),
        };

        let savings = measure(&graph, Some(&history), &[step], &[(&a, 300), (&a, 301), (&c, 50)]);
        let tests = savings.tests.unwrap();
        let build = savings.build.unwrap();
        assert_eq!(
            (savings.status, tests.saved_percent, tests.actual_milliseconds),
            (SavingsStatus::Partial, Some(39), 651)
        );
        assert_eq!((build.saved_percent, build.outside_test_closure_projects_built), (Some(33), 1));
        assert_eq!(measure(&graph, None, &[], &[]).tests.unwrap().saved_percent, None);
    }
}
