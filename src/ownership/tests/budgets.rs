use clap::Parser;

use super::*;
use crate::formats::selection::{Selection, SelectionManifest, TestClass, TestProject};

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
        selections: ["A", "B"].map(|method| Selection::method(TESTS.into(), "C", method, Vec::new())).into(),
        ..SelectionManifest::default()
    }
}

/// The reason for which the flags widen the selection, if they do.
fn widened_by(flags: &str) -> Option<String> {
    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        budgets: Budgets,
    }
    let mut widened = manifest();
    let budgets = Flags::parse_from(format!("etp {flags}").split_whitespace()).budgets;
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
    assert_eq!(widened_by(""), None);
    for (budget, enough, short) in [
        ("methods", "2", "1"),
        ("classes", "1", "0"),
        ("method-coverage", "0.5", "0.4"),
        ("class-coverage", "0.5", "0.4"),
    ] {
        let flag = format!("--max-selected-{budget}-before-fallback");
        assert_eq!(widened_by(&format!("{flag} {enough}")), None);
        assert_eq!(widened_by(&format!("{flag} {short}")).unwrap(), "semantic-fallback-candidate-scope");
    }
}

#[test]
fn guardrails_need_as_many_signals_as_the_threshold() {
    for (signal, enough, short) in [
        ("affected-projects", "2", "1"),
        ("candidate-test-projects", "1", "0"),
        ("project-test-impact-edges", "1", "0"),
        ("project-test-impact-edge-ratio", "0.6", "0.5"),
        ("tests-per-affected-project", "1", "0"),
    ] {
        let flag = format!("--max-{signal}-before-project-fallback");
        let alone = format!("--project-impact-fallback-signal-threshold 1 {flag}");
        assert_eq!(widened_by(&format!("{flag} {short}")), None);
        assert_eq!(widened_by(&format!("{alone} {enough}")), None);
        assert_eq!(widened_by(&format!("{alone} {short}")).unwrap(), "project-impact-budget-fallback-candidate-scope");
    }
}

#[test]
fn lists_hold_the_affected_projects_and_keep_paths_as_text() {
    let (world, mut manifest) = (World::new(), manifest());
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
