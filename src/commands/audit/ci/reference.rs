//! The tests of a reference selection that a run did not execute.

use std::collections::HashSet;

use crate::{
    commands::audit::subject::Recorded,
    formats::{
        audit::{Miss, MissKind},
        execution::Outcome,
        partitions::Fragment,
        scope::{Held, Scope, listed},
        selection::{Selection, SelectionKind, SelectionManifest},
    },
    model::{RepoPath, TestId},
};

pub fn not_run(reference: &SelectionManifest, run: &Recorded) -> Vec<Miss> {
    let executed = executed(run);
    let ran = Scope::new(&[], &executed);
    let wanted = Scope::of(reference);
    let miss = |project: &RepoPath, test| Miss {
        test,
        project_path: Some(project.clone()),
        kind: MissKind::Expected,
        detail: "the reference selects it".to_owned(),
    };
    let by_name = reference.selections.iter().filter_map(Selection::test);
    let owned = listed(&reference.test_projects).filter(|test| wanted.holds_whole(&test.project, Some(&test.class)));
    let explicit = explicit(reference);
    let methods = by_name.chain(owned).filter(|test| ran.holds(test) != Held::Yes && !explicit.contains(test));

    let fully_listed = reference.test_projects.iter().filter(|project| project.inventory_complete);
    let fully_listed = HashSet::<_>::from_iter(fully_listed.map(|project| &project.path));
    let scopes = reference.selections.iter().filter(|selection| {
        selection.kind != SelectionKind::Method
            && !fully_listed.contains(&selection.project_path)
            && !ran.holds_whole(&selection.project_path, selection.class_name.as_deref())
    });
    let methods = methods.map(|test| miss(&test.project, test.to_string()));
    methods.chain(scopes.map(|selection| miss(&selection.project_path, selection.id.clone()))).collect()
}

/// The tests that are marked as explicit, which even a full run does not start.
fn explicit(selection: &SelectionManifest) -> HashSet<TestId> {
    let mut tests = HashSet::new();
    for project in &selection.test_projects {
        for class in &project.classes {
            tests.extend(class.explicit.iter().map(|method| TestId::new(&project.path, &class.name, method)));
        }
    }
    tests
}

/// What the processes that finished their tests were given, which may be more than was selected.
fn executed(run: &Recorded) -> Vec<Selection> {
    let finished = run.executions.iter().flat_map(|receipt| receipt.fragments()).filter(|fragment| {
        fragment
            .attempts
            .last()
            .is_some_and(|last| matches!(last.outcome_reason, Outcome::Passed | Outcome::TestsFailed))
    });
    let finished = HashSet::<_>::from_iter(finished.map(|fragment| &fragment.id));
    let fragments = run.partitions.partitions.iter().flat_map(|partition| &partition.fragments);
    fragments.filter(|fragment| finished.contains(&fragment.id)).flat_map(selections).collect()
}

fn selections(fragment: &Fragment) -> Vec<Selection> {
    let project = || fragment.project_path.clone();
    let mut selections = Vec::new();
    if fragment.kind == SelectionKind::Project {
        selections.push(Selection::project(project(), Vec::new()));
    }
    for class in fragment.filtered() {
        if class.whole {
            selections.push(Selection::class(project(), &class.name, Vec::new()));
        }
        for method in &class.methods {
            selections.push(Selection::method(TestId::new(&fragment.project_path, &class.name, method), Vec::new()));
        }
    }
    selections
}
