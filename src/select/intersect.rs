//! Two plans of one head, each from another green base. A test that either leaves out cannot have been broken.

use std::collections::BTreeSet;

use crate::{
    formats::{
        scope::{Held, Scope},
        selection::{Selection, SelectionKind, SelectionManifest, roots},
    },
    model::{RepoPath, project::ProjectGraph},
};

/// The part of `plan` that `other` holds too. Its base, changes and reasons stay those of `plan`.
pub fn intersect(graph: &ProjectGraph, plan: &SelectionManifest, other: &SelectionManifest) -> SelectionManifest {
    let held = Scope::of(other);
    let mut both = SelectionManifest { selections: Vec::new(), ..plan.clone() };
    for selection in &plan.selections {
        let project = &selection.project_path;
        if let Some(test) = selection.test() {
            if held.holds(&test) != Held::No {
                both.selections.push(selection.clone());
            }
        } else if held.holds_whole(project, selection.class_name.as_deref()) {
            both.selections.push(selection.clone());
        } else {
            both.selections.extend(parts_in(other, selection));
            take_inventory(&mut both, other, project);
        }
    }

    let whole = both.selections.iter().filter(|selection| selection.kind == SelectionKind::Project);
    let whole = BTreeSet::from_iter(whole.map(|selection| selection.project_path.clone()));
    both.widenings.retain_mut(|widening| {
        let named_some = !widening.test_projects.is_empty();
        widening.test_projects.retain(|project| whole.contains(project));
        !named_some || !widening.test_projects.is_empty()
    });

    // A project can fail to compile only if both plans would build it, as a root or as what a root references.
    let built_by = |plan| graph.closure(roots(plan).iter().filter_map(|path| graph.find(path)));
    let closures = [built_by(plan), built_by(other)];
    let may_break = |path: &RepoPath| {
        graph.find(path).is_none_or(|id| closures.iter().all(|closure| closure.binary_search(&id).is_ok()))
    };
    let to_build = BTreeSet::from_iter(roots(plan).into_iter().chain(roots(other)).filter(may_break));
    both.build_projects = Vec::from_iter(to_build);
    both
}

/// The classes and methods that `other` selects inside a whole class or project. They take over the cause of the whole.
fn parts_in<'a>(other: &'a SelectionManifest, whole: &'a Selection) -> impl Iterator<Item = Selection> {
    let parts = other.selections.iter().filter(|part| {
        part.project_path == whole.project_path && (whole.class_name.is_none() || part.class_name == whole.class_name)
    });
    parts.map(|part| Selection {
        reasons: whole.reasons.clone(),
        witness: whole.witness,
        body_edits_only: whole.body_edits_only,
        ..part.clone()
    })
}

/// Exact filters need the list of a project's tests, which a plan that selects the project whole may lack.
fn take_inventory(plan: &mut SelectionManifest, other: &SelectionManifest, project: &RepoPath) {
    let own = plan.test_projects.iter_mut().find(|own| own.path == *project);
    let listed = other.test_projects.iter().find(|listed| listed.path == *project && !listed.classes.is_empty());
    if let Some((own, listed)) = own.zip(listed) {
        own.classes = listed.classes.clone();
        own.inventory_complete = listed.inventory_complete;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        formats::selection::{TestClass, TestProject},
        model::{
            TestId,
            project::{Project, ProjectReference, ReferenceKind},
        },
    };

    /// `T` tests `Lib`, and `App` stands alone.
    fn graph() -> ProjectGraph {
        let project = |path: &str| Project { path: path.into(), ..Project::default() };
        let references = vec![ProjectReference { path: "Lib".into(), kind: ReferenceKind::Assembly }];
        ProjectGraph { projects: vec![project("App"), project("Lib"), Project { references, ..project("T") }] }
    }

    /// Each word is `*` for all of `T`, a class, or `Class.method`.
    fn plan(words: &str, builds: &[&str]) -> SelectionManifest {
        let selection = |word: &str| match word.split_once('.') {
            Some((class, method)) => Selection::method(TestId::new(&"T".into(), class, method), Vec::new()),
            None if word == "*" => Selection::project("T".into(), Vec::new()),
            None => Selection::class("T".into(), word, Vec::new()),
        };
        let class =
            |name: &str| TestClass { name: name.into(), methods: vec!["x".into(), "y".into()], ..Default::default() };
        let classes = vec![class("A"), class("B")];
        SelectionManifest {
            test_projects: vec![TestProject {
                path: "T".into(),
                inventory_complete: true,
                classes,
                ..Default::default()
            }],
            selections: words.split_whitespace().map(selection).collect(),
            build_projects: builds.iter().map(|&path| path.into()).collect(),
            ..SelectionManifest::default()
        }
    }

    #[test]
    fn a_test_stays_exactly_if_both_plans_hold_it() {
        let shapes = ["", "*", "A", "B", "A B", "A.x", "A.y", "A.x B", "A.x A.y B.y"];
        for one in shapes.map(|words| plan(words, &[])) {
            for other in shapes.map(|words| plan(words, &[])) {
                let both = intersect(&graph(), &one, &other);
                for test in one.test_projects[0].tests() {
                    let holds = |plan| Scope::of(plan).holds(&test) == Held::Yes;
                    assert_eq!(holds(&both), holds(&one) && holds(&other), "{test} of {one:?} and {other:?}");
                }
            }
        }
    }

    #[test]
    fn a_project_is_built_if_neither_plan_shows_that_it_compiles() {
        let built = |one, other| intersect(&graph(), &one, &other).build_projects;
        assert_eq!(built(plan("A.x", &["App"]), plan("", &["Lib"])), ["Lib".into()]);
        assert_eq!(built(plan("A.x", &[]), plan("B.x", &[])), ["T".into()]);
        assert_eq!(built(plan("*", &["App"]), plan("", &[])), []);
    }
}
