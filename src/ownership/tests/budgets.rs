use super::*;
use crate::{
    formats::selection::{Selection, SelectionManifest, TestClass, TestProject},
    model::TestId,
};

const TESTS: &str = "tests/Lib.Tests/Lib.Tests.csproj";

/// Lib is affected, and two of its four test methods, in one of two classes, are selected.
fn manifest() -> SelectionManifest {
    let class =
        |name: &str| TestClass { name: name.into(), methods: vec!["A".into(), "B".into()], ..Default::default() };
    SelectionManifest {
        affected_projects: vec!["src/Lib/Lib.csproj".into(), TESTS.into()],
        test_projects: vec![TestProject {
            path: TESTS.into(),
            classes: vec![class("C"), class("D")],
            ..Default::default()
        }],
        selections: ["A", "B"]
            .map(|method| Selection::method(TestId::new(&TESTS.into(), "C", method), Vec::new()))
            .into(),
        ..SelectionManifest::default()
    }
}

/// The reason for which the budgets widen the selection, if they do.
fn widened_by(budgets: Budgets) -> Option<String> {
    let mut widened = manifest();
    apply_budgets(&budgets, &World::new().graph, &mut widened);
    let Some(widening) = widened.widenings.first() else {
        assert_eq!(widened, manifest());
        return None;
    };
    assert_eq!(widened.selections, [Selection::project(TESTS.into(), vec![widening.reason])]);
    Some(widening.reason.to_string())
}

#[test]
fn a_budget_widens_only_once_it_is_exceeded() {
    let none = Budgets::default;
    assert_eq!(widened_by(none()), None);
    for (enough, short) in [
        (Budgets { methods: Some(2), ..none() }, Budgets { methods: Some(1), ..none() }),
        (Budgets { classes: Some(1), ..none() }, Budgets { classes: Some(0), ..none() }),
        (Budgets { method_coverage: Some(0.5), ..none() }, Budgets { method_coverage: Some(0.4), ..none() }),
        (Budgets { class_coverage: Some(0.5), ..none() }, Budgets { class_coverage: Some(0.4), ..none() }),
    ] {
        assert_eq!(widened_by(enough), None);
        assert_eq!(widened_by(short).unwrap(), "semantic-fallback-candidate-scope");
    }
}

#[test]
fn guardrails_need_as_many_signals_as_the_threshold() {
    let none = Guardrails::default;
    let widened_at = |threshold, guardrails: &Guardrails| {
        widened_by(Budgets { guardrails: Guardrails { threshold, ..guardrails.clone() }, ..Budgets::default() })
    };
    for (enough, short) in [
        (Guardrails { affected_projects: Some(2), ..none() }, Guardrails { affected_projects: Some(1), ..none() }),
        (Guardrails { candidates: Some(1), ..none() }, Guardrails { candidates: Some(0), ..none() }),
        (Guardrails { edges: Some(1), ..none() }, Guardrails { edges: Some(0), ..none() }),
        (Guardrails { edge_ratio: Some(0.6), ..none() }, Guardrails { edge_ratio: Some(0.5), ..none() }),
        (Guardrails { tests_per_project: Some(1), ..none() }, Guardrails { tests_per_project: Some(0), ..none() }),
    ] {
        assert_eq!(widened_at(None, &short), None);
        assert_eq!(widened_at(Some(1), &enough), None);
        assert_eq!(widened_at(Some(1), &short).unwrap(), "project-impact-budget-fallback-candidate-scope");
    }
}

#[test]
fn lists_hold_the_affected_projects_and_keep_paths_as_text() {
    let world = World::new();
    let mut manifest = manifest();
    manifest.affected_projects.clear();
    assert_eq!(Listing::new(&world.graph, &manifest, false).text(), format!("{TESTS}\n"));
    let listing = Listing::new(&world.graph, &manifest, true);
    let traversal = listing.traversal(|path| RepoPath::new(&format!("a&b;$(c)/{path}")));
    assert!(traversal.contains(r#"Include="a%26b%3B%24(c)/src/Lib/Lib.csproj""#), "{traversal}");

    let solution = br#"<Solution><Project Path="Lib/Lib.csproj" /></Solution>"#;
    let (filter, left_out) =
        listing.filter(&"src/App.slnx".into(), solution, |path| RepoPath::new(&format!("../{path}"))).unwrap();
    let expected = serde_json::json!({ "solution": { "path": "../src/App.slnx", "projects": [r"Lib\Lib.csproj"] } });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&filter).unwrap(), expected);
    assert_eq!(left_out, [&RepoPath::new(TESTS)]);
}
