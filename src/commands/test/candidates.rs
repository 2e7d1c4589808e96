//! Adds to a plan the tests that earlier runs give cause to look at. A recorded result may still spare them.

use std::collections::BTreeSet;

use super::{failed::Failure, request::Request};
use crate::{
    formats::{
        inputs::InputReason,
        scope::{Held, Scope},
        selection::{Selection, SelectionManifest, TestProject},
    },
    model::TestId,
    pipeline::{
        Context,
        plan::{Plan, traced},
        results,
    },
    reuse::results::Records,
    sys::Result,
};

/// Those that failed last time, and those with a trace that touches a change that the plan sees no way to.
pub(super) fn add(context: &Context, plan: &mut Plan, failures: &BTreeSet<Failure>) -> Result<()> {
    let traced = missed_by(&plan.manifest, &results::records(context));
    add_all(plan, &traced, failures)
}

/// The tests with a trace that touches one of the plan's changes, and that the plan lacks.
pub fn missed_by(plan: &SelectionManifest, records: &Records) -> BTreeSet<TestId> {
    let scope = Scope::of(plan);
    let mut traced = traced::tests_touching(records, plan);
    traced.retain(|test| scope.holds(test) != Held::Yes);
    traced
}

pub fn add_traced(plan: &mut Plan, traced: &BTreeSet<TestId>) -> Result<()> {
    add_all(plan, traced, &BTreeSet::new())
}

fn add_all(plan: &mut Plan, traced: &BTreeSet<TestId>, failures: &BTreeSet<Failure>) -> Result<()> {
    let scope = Scope::of(&plan.manifest);
    let failures = Vec::from_iter(failures.iter().filter(|failure| !failure.is_held_by(&scope)));
    if traced.is_empty() && failures.is_empty() {
        return Ok(());
    }

    plan.list_all_tests()?;
    let manifest = &mut plan.manifest;
    let mut request = Request::default();
    failures
        .iter()
        .for_each(|it| request.add(&manifest.test_projects, &it.project, it.class.as_ref(), it.method.as_ref()));
    include(manifest, request.selections(InputReason::FailedLastTime));
    let mut request = Request::default();
    traced.iter().for_each(|it| request.add(&manifest.test_projects, &it.project, Some(&it.class), Some(&it.method)));
    include(manifest, request.selections(InputReason::TraceTouchesChange));
    Ok(())
}

fn include(manifest: &mut SelectionManifest, mut more: Vec<Selection>) {
    more.extend(ordered_with(&manifest.test_projects, &more));
    let scope = Scope::of(manifest);
    more.retain(|selection| match selection.test() {
        Some(test) => scope.holds(&test) != Held::Yes,
        None => !scope.holds_whole(&selection.project_path, None),
    });
    let whole = BTreeSet::from_iter(more.iter().filter(|it| it.class_name.is_none()).map(|it| it.project_path.clone()));
    manifest.selections.extend(more);
    manifest.selections.retain(|it| it.class_name.is_none() || !whole.contains(&it.project_path));
    let key = |it: &Selection| (it.project_path.clone(), it.class_name.clone(), it.method_name.clone());
    manifest.selections.sort_by_cached_key(key);
    manifest.selections.dedup_by(|next, last| key(next) == key(last));
}

/// A test that runs in an order needs the others before it.
fn ordered_with(inventory: &[TestProject], selections: &[Selection]) -> Vec<Selection> {
    let mut others = Vec::new();
    for project in inventory {
        let is_ordered = |name: &String| project.classes.iter().any(|class| class.is_ordered && class.name == *name);
        let mut own = selections.iter().filter(|selection| selection.project_path == project.path);
        if let Some(first) = own.find(|selection| selection.class_name.as_ref().is_some_and(is_ordered)) {
            let tests = project.tests().filter(|test| is_ordered(&test.class));
            others.extend(tests.map(|test| Selection::method(test, first.reasons.clone())));
        }
    }
    others
}
