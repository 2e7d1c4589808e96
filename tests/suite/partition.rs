//! The partitioner: its laws, its policies and where it finds its settings.

use std::collections::BTreeSet;

use etp::{
    formats::{
        durations::{Average, Durations},
        partition_settings::{PartitionSettings, SettingsKind},
        partitions::{
            Fragment, PartitionManifest,
            PartitionReason::{self, *},
        },
        selection::{Selection, SelectionKind, SelectionManifest, TestClass, TestProject},
    },
    model::{
        TestId,
        project::{Target, TestFramework, TestPlatform},
    },
    partition::partition,
    sys,
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::support::{
    Outcome, Repo,
    runners::{self, selection},
};

/// Classes `C0`, `C1` and so on, each with methods `M0`, `M1` and so on.
fn project(name: &str, classes: usize, methods: usize) -> TestProject {
    let class = |index| TestClass {
        name: format!("C{index}"),
        methods: (0..methods).map(|method| format!("M{method}")).collect(),
        ..TestClass::default()
    };
    let base = runners::project(name, TestFramework::MsTest, TestPlatform::Mtp);
    TestProject { inventory_complete: true, classes: (0..classes).map(class).collect(), ..base }
}

fn settings(json: &str) -> PartitionSettings {
    sys::decode_settings("settings.json".into(), json.as_bytes()).unwrap()
}

fn ran_in(project: &TestProject, milliseconds: f64, history: &mut Durations) {
    history.projects.entry(project.path.clone()).or_default().runner = Some(Average::once(milliseconds));
}

type Test = (String, String, String, String);

/// The tests of the inventory that `runs` takes, for each framework.
fn tests(project: &TestProject, runs: impl Fn(&Target, &str, &String) -> bool) -> Vec<Test> {
    let mut tests = Vec::new();
    for (target, class) in
        project.targets.iter().flat_map(|target| project.classes.iter().map(move |class| (target, class)))
    {
        let started =
            class.methods.iter().filter(|method| !class.explicit.contains(method) && runs(target, &class.name, method));
        tests
            .extend(started.map(|method| {
                (project.path.to_string(), target.framework.clone(), class.name.clone(), method.clone())
            }));
    }
    tests
}

fn selected(plan: &SelectionManifest) -> Vec<Test> {
    let covers = |selection: &Selection, class: &str, method: &String| {
        selection.class_name.as_ref().is_none_or(|own| own == class)
            && selection.method_name.as_ref().is_none_or(|own| own == method)
    };
    let of_project = |project: &TestProject| {
        tests(project, |_, class, method| {
            plan.selections.iter().any(|it| it.project_path == project.path && covers(it, class, method))
        })
    };
    sorted(plan.test_projects.iter().flat_map(of_project))
}

fn run_by(manifest: &PartitionManifest, plan: &SelectionManifest) -> Vec<Test> {
    let of_fragment = |fragment: &Fragment| {
        let project = plan.test_projects.iter().find(|project| project.path == fragment.project_path).unwrap();
        tests(project, |target, class, method| {
            let is_named =
                fragment.classes.iter().any(|it| it.name == class && (it.whole || it.methods.contains(method)));
            target.framework == fragment.target_framework && (fragment.kind == SelectionKind::Project || is_named)
        })
    };
    sorted(manifest.fragments().flat_map(of_fragment))
}

fn sorted(tests: impl Iterator<Item = Test>) -> Vec<Test> {
    let mut tests: Vec<_> = tests.collect();
    tests.sort();
    tests
}

prop_compose! {
    fn any_plan()(
        shapes in vec((1..7usize, 1..9usize, any::<[bool; 4]>()), 1..5),
        picks in vec((0..4usize, 0..30u8, 0..6usize, 0..8usize, 0..5000u32), 0..40),
    ) -> (SelectionManifest, Durations) {
        let (mut plan, mut history) = (SelectionManifest::default(), Durations::default());
        for (index, (classes, methods, [complete, two_frameworks, explicit, shared])) in shapes.into_iter().enumerate() {
            let mut project = TestProject { inventory_complete: complete, ..project(&format!("P{index}"), classes, methods) };
            project.targets.extend(two_frameworks.then(|| Target { framework: "net9.0".into(), ..project.targets[0].clone() }));
            project.classes[0].explicit.extend(explicit.then(|| "M0".to_owned()));
            project.classes.iter_mut().step_by(2).for_each(|class| class.shares_collection = shared);
            plan.test_projects.push(project);
        }
        for (project, kind, class, method, time) in picks {
            let project = &plan.test_projects[project % plan.test_projects.len()];
            let (path, class) = (project.path.clone(), &project.classes[class % project.classes.len()]);
            let method = &class.methods[method % class.methods.len()];
            let known = history.projects.entry(path.clone()).or_default().classes.entry(class.name.clone()).or_default();
            known.tests.entry(method.clone()).or_default().duration = (time > 500).then(|| Average::once(f64::from(time) / 3.0));
            plan.selections.push(match kind {
                0 => Selection::project(path, Vec::new()),
                1..6 => Selection::class(path, &class.name, Vec::new()),
                _ => Selection::method(TestId::new(&path, &class.name, method), Vec::new()),
            });
        }
        (plan, history)
    }
}

prop_compose! {
    /// Settings that split and group, and never widen.
    fn exact_settings()([grouped, host, merged, expand] in any::<[bool; 4]>(), startup in 0..2000u64, slots in 0..5u32,
                        processes in 0..4usize, length in prop_oneof![Just(0), 150..400usize]) -> PartitionSettings {
        let groups = format!(r#"[{{"name": "a", "classGlob": "C1", "requiresExclusiveHost": {host}}}, {{"name": "b", "project": "P1/*"}}]"#);
        PartitionSettings {
            process_startup_milliseconds: Some(startup),
            execution_slot_count: slots,
            max_filter_length: length,
            max_command_fragments: 0,
            economic_coalescing: false,
            coalesce_exclusive_host_fragments: merged,
            expand_project_fragments_to_classes: expand,
            expanded_class_process_count: processes,
            ..settings(&format!(r#"{{"processIsolatedSafeProjects": ["P[02]/*"], "exclusiveGroups": {}}}"#, if grouped { &groups } else { "[]" }))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_selected_test_runs_once_and_no_other((plan, history) in any_plan(), settings in exact_settings(), count in 1..6u32) {
        let manifest = partition(&plan, &settings, &history, count).unwrap();
        prop_assert_eq!(run_by(&manifest, &plan), selected(&plan));
        prop_assert_eq!(manifest.partitions.len(), count as usize);
        prop_assert_eq!(manifest.fragments().map(|it| &it.id).collect::<BTreeSet<_>>().len(), manifest.fragments().count());
        let length = |fragment: &Fragment| fragment.arguments_after_double_dash.join(" ").len();
        prop_assert!(settings.max_filter_length == 0 || manifest.fragments().all(|it| length(it) <= settings.max_filter_length));
    }

    #[test]
    fn widening_loses_no_test_and_repeats_none((plan, history) in any_plan(), limits in any::<[bool; 4]>(), count in 1..6u32) {
        let [methods, classes, method_share, class_share] = limits.map(u8::from);
        let json = format!(
            r#"{{"maxMethodFragmentsPerClass": {}, "maxClassFragmentsPerProject": {}, "defaultTestDurationMilliseconds": 9,
                 "methodSelectionClassCoverageThreshold": 0.{}, "classSelectionProjectCoverageThreshold": 0.{}}}"#,
            2 * methods, 3 * classes, 5 * method_share, 7 * class_share,
        );
        let run = run_by(&partition(&plan, &settings(&json), &history, count).unwrap(), &plan);
        prop_assert!(run.windows(2).all(|pair| pair[0] != pair[1]));
        prop_assert!(selected(&plan).iter().all(|test| run.contains(test)));
    }

    #[test]
    fn the_order_of_the_input_does_not_matter((plan, history) in any_plan(), settings in exact_settings(), count in 1..6u32) {
        let mut reversed = plan.clone();
        reversed.selections.reverse();
        reversed.test_projects.reverse();
        prop_assert_eq!(partition(&plan, &settings, &history, count).unwrap(), partition(&reversed, &settings, &history, count).unwrap());
    }

    #[test]
    fn no_weight_is_lost((plan, history) in any_plan(), settings in exact_settings(), count in 1..6u32) {
        let plain = PartitionSettings { economic_coalescing: false, ..PartitionSettings::default() };
        let unsplit = partition(&plan, &plain, &history, 1).unwrap();
        let manifest = partition(&plan, &settings, &history, count).unwrap();
        let startups = manifest.fragments().count() as u64 * settings.process_startup_milliseconds.unwrap();
        let total: u64 = manifest.partitions.iter().map(|partition| partition.estimated_weight).sum();
        prop_assert_eq!((total, manifest.accounting.total_weight), (unsplit.accounting.total_weight + startups, total));
    }

    #[test]
    fn what_shares_state_shares_a_partition((plan, history) in any_plan(), settings in exact_settings(), count in 1..6u32) {
        let manifest = partition(&plan, &settings, &history, count).unwrap();
        let homes = |holds: &dyn Fn(&Fragment) -> bool| manifest.partitions.iter().filter(|it| it.fragments.iter().any(holds)).count();
        if !settings.exclusive_groups.is_empty() {
            prop_assert!(homes(&|it| it.classes.iter().any(|class| class.name == "C1")) <= 1);
            prop_assert!(homes(&|it| it.project_path.starts_with("P1/")) <= 1);
        }
        for project in plan.test_projects.iter().filter(|project| project.classes[0].shares_collection) {
            let is_shared = |name: &str| project.classes.iter().any(|class| class.name == name && class.shares_collection);
            let is_own = |it: &Fragment| it.project_path == project.path && it.target_framework == "net10.0";
            prop_assert!(homes(&|it| is_own(it) && it.classes.iter().any(|class| is_shared(&class.name))) <= 1);
        }
    }
}

fn shapes(manifest: &PartitionManifest) -> Vec<(&str, Vec<PartitionReason>)> {
    manifest.fragments().map(|fragment| (fragment.selection_id.as_str(), fragment.reasons.clone())).collect()
}

#[test]
fn a_selection_widens_only_by_policy_or_measurement() {
    let project = project("P", 3, 3);
    let plan = selection(&[(&project, &["C0 M0", "C0 M1", "C1 M0"])]);
    let mut history = Durations::default();
    let check = |json: &str, history: &Durations, id: &str, reasons: &[PartitionReason]| {
        assert_eq!(shapes(&partition(&plan, &settings(json), history, 1).unwrap()), [(id, reasons.to_vec())], "{json}");
    };
    check(r#"{"defaultWeight": 900, "processStartupMilliseconds": 1000}"#, &history, "method:C0.M0()", &[]);
    check(r#"{"maxMethodFragmentsPerClass": 1}"#, &history, "class:C0", &[MethodCount]);
    check(r#"{"methodSelectionClassCoverageThreshold": 0.6}"#, &history, "class:C0", &[MethodCoverage]);
    check(r#"{"maxClassFragmentsPerProject": 1}"#, &history, "project:P/P.csproj", &[ClassCount]);
    check(r#"{"classSelectionProjectCoverageThreshold": 0.6}"#, &history, "project:P/P.csproj", &[ClassCoverage]);

    ran_in(&project, 900.0, &mut history);
    check(r#"{"processStartupMilliseconds": 1000}"#, &history, "method:C0.M0()", &[]);
    check(
        r#"{"processStartupMilliseconds": 1000, "maxFilterLength": 100}"#,
        &history,
        "project:P/P.csproj",
        &[EconomicProject],
    );
}

#[test]
fn too_many_commands_are_an_error_and_not_a_wider_run() {
    let plan = selection(&[(&project("P", 3, 3), &["C0 M0", "C1 M0", "C2 M0"])]);
    let count =
        |json| partition(&plan, &settings(json), &Durations::default(), 3).map(|manifest| manifest.fragments().count());
    assert_eq!(count("{}").unwrap(), 3);
    assert!(count(r#"{"maxCommandFragments": 2}"#).unwrap() <= 2);
    assert!(
        count(r#"{"maxCommandFragments": 2, "maxFilterLength": 100}"#)
            .unwrap_err()
            .to_string()
            .contains("takes 3 commands")
    );
}

#[test]
fn a_long_project_is_split_only_where_that_is_safe_and_pays() {
    let (long, short) = (project("Long", 12, 1), project("Short", 12, 1));
    let plan = selection(&[(&long, &["*"]), (&short, &["*"])]);
    let check = |long_time: f64, more: &str, expected: &[PartitionReason]| {
        let mut history = Durations::default();
        ran_in(&long, long_time, &mut history);
        ran_in(&short, 100.0, &mut history);
        let json =
            format!(r#"{{"expandProjectFragmentsToClasses": true, "processStartupMilliseconds": 1000, {more}}}"#);
        let manifest = partition(&plan, &settings(&json), &history, 4).unwrap();
        let own = manifest.fragments().filter(|fragment| fragment.project_path == long.path);
        assert_eq!(own.flat_map(|fragment| fragment.reasons.clone()).collect::<Vec<_>>(), expected, "{more}");
    };
    let safe = r#""processIsolatedSafeProjects": ["**"]"#;
    check(60_000.0, safe, &[Sharded; 4]);
    check(60_000.0, &format!(r#"{safe}, "expandedClassProcessCount": 2"#), &[Sharded; 2]);
    check(60_000.0, &format!(r#"{safe}, "maxExpandedClassFragments": 3"#), &[ShardingOverBudget]);
    check(60_000.0, &format!(r#"{safe}, "exclusiveGroups": [{{"name": "db"}}]"#), &[ShardingExclusiveGroup]);
    check(60_000.0, "", &[ShardingNotSafe]);
    check(900.0, safe, &[ShardingNoGain]);
    check(200.0, safe, &[ShardingWithinTarget]);
}

#[test]
fn the_bound_names_what_sets_it() {
    let projects = ["A", "B", "C"].map(|name| project(name, 1, 1));
    let plan = selection(&projects.each_ref().map(|project| (project, &["*"][..])));
    let json = r#"{"weights": [{"project": "A/*", "weight": 50}], "defaultWeight": 7, "exclusiveGroups": [
        {"name": "host", "selectionId": "project:A/A.csproj", "requiresExclusiveHost": true},
        {"name": "db", "projects": ["b/b.csproj", "C\\C.csproj"]}]}"#;
    let manifest = partition(&plan, &settings(json), &Durations::default(), 3).unwrap();
    assert!(manifest.summary.contains("3 slots: host-exclusive 50 + shared 14 = 64 (bound by exclusive-group:db)"));
    let matrix = r#"{"include":[{"partition":1,"fragments":1,"weight":50},{"partition":2,"fragments":2,"weight":14}]}"#;
    assert_eq!(serde_json::to_string(&manifest.github_matrix).unwrap(), matrix);
}

#[test]
fn a_trait_weighs_each_test_that_has_it() {
    let repo = Repo::sample();
    let tests = r#"public static class Kinds { public const string Long = "Slow"; }
        [Xunit.Trait("Area", "Tax")] public class Labelled {
            [Xunit.Fact, Xunit.Trait("Category", Kinds.Long)] public void Waits() { }
            [Xunit.Fact] public void Hurries() { }
        }"#;
    let planned = repo.write("tests/Lib.Tests/Labelled.cs", tests).plan(&[]);
    let project = planned.test_projects.iter().find(|project| project.path.contains("Lib.Tests")).unwrap();
    let weight = |test: &str, rules: &str| {
        let (plan, settings) = (selection(&[(project, &[test])]), settings(&format!(r#"{{"weights": [{rules}]}}"#)));
        partition(&plan, &settings, &Durations::default(), 1).unwrap().accounting.total_weight
    };
    let rules = r#"{"trait": "category=slow", "weight": 500}, {"trait": "Tax", "weight": 20}, {"weight": 3}"#;
    assert_eq!(["Labelled Waits", "Labelled Hurries", "Labelled"].map(|test| weight(test, rules)), [500, 20, 520]);
    assert_eq!(weight("*", rules), 523);
    assert_eq!(weight("*", r#"{"trait": "Area=Slow", "weight": 500}, {"weight": 3}"#), 3);
}

#[test]
fn settings_are_found_in_order_and_discovered_ones_change_no_test() {
    let repo = Repo::empty();
    sys::write_document(&repo.path().join("plan.json"), &selection(&[(&project("P", 2, 2), &["C0 M0"])])).unwrap();
    let file = |group| format!(r#"{{"wholeProjectFragments": true, "exclusiveGroups": [{{"name": "{group}"}}]}}"#);
    let run = |variable: &str, flags: &[&str]| {
        Outcome::of(
            repo.command()
                .args(["partition", "--manifest", "plan.json"])
                .args(flags)
                .env("ETP_PARTITION_SETTINGS", variable),
        )
    };
    let found = |variable: &str, flags: &[&str]| {
        let manifest: PartitionManifest = serde_json::from_str(&run(variable, flags).succeeds().stdout).unwrap();
        let fragment = manifest.fragments().next().unwrap().clone();
        (manifest.partition_settings_source.map(|source| source.kind), fragment.exclusive_group, fragment.kind)
    };
    assert_eq!(found("", &[]), (None, None, SelectionKind::Method));
    repo.write(".etp/partition-settings.json", file("d")).write("e.json", file("e")).write("x.json", file("x"));
    assert_eq!(found("absent.json", &[]), (Some(SettingsKind::Discovered), Some("d".into()), SelectionKind::Method));
    assert_eq!(found("e.json", &[]), (Some(SettingsKind::Environment), Some("e".into()), SelectionKind::Method));
    assert_eq!(
        found("e.json", &["--settings", "x.json"]),
        (Some(SettingsKind::Explicit), Some("x".into()), SelectionKind::Project)
    );
    let off = ["--settings", "x.json", "--no-partition-settings"];
    assert_eq!(found("e.json", &off), (Some(SettingsKind::Disabled), None, SelectionKind::Method));

    repo.write("e.json", r#"{"testEnvironmentVariables": {"ETP_WORKSPACE": "/"}}"#);
    run("e.json", &[]).refuses_with("environment partition settings").refuses_with("e.json: line 1");
    run("", &["--settings", "absent.json"]).refuses_with("absent.json");
    run("", &["--partition-count", "0"]).refuses_with("1 to 1024");
}

#[test]
fn classes_of_one_order_stay_in_one_process_past_the_filter_limit() {
    let mut project = project("P", 5, 1);
    for class in &mut project.classes[..3] {
        (class.shares_collection, class.shares_order) = (true, true);
    }
    let plan = selection(&[(&project, &["C0", "C1", "C2", "C3"])]);
    let manifest = partition(&plan, &settings(r#"{"maxFilterLength": 100}"#), &Durations::default(), 1).unwrap();
    let mut sizes = Vec::from_iter(manifest.fragments().map(|fragment| fragment.classes.len()));
    sizes.sort();
    assert_eq!(sizes, [1, 3]);
}

/// 4,000 tests in 4 namespaces of 50 classes, with no limit on the filter.
fn large(
    framework: TestFramework,
    is_picked: impl Fn(usize, usize) -> bool,
    history: &Durations,
) -> (TestProject, Fragment) {
    let base = runners::project("Large", framework, TestPlatform::VsTest);
    let mut project = TestProject { targets: base.targets, ..project("Large", 200, 20) };
    let mut plan = SelectionManifest::default();
    for (index, class) in project.classes.iter_mut().enumerate() {
        class.name = format!("Shop.N{}.C{index}", index / 50);
        let picked = class.methods.iter().enumerate().filter(|(method, _)| is_picked(index, *method));
        let ids = picked.map(|(_, method)| TestId::new(&project.path, &class.name, method));
        plan.selections.extend(ids.map(|id| Selection::method(id, Vec::new())));
    }
    plan.test_projects.push(project.clone());
    let manifest = partition(&plan, &settings(r#"{"maxFilterLength": 0}"#), history, 1).unwrap();
    (project, manifest.fragments().next().unwrap().clone())
}

#[test]
fn a_slow_xunit_filter_is_shortened_and_runs_the_same_tests() {
    type Choice = fn(usize, usize) -> bool;
    let choices: [(Choice, _); 3] = [
        (|class, method| class >= 20 || method > 0, (true, 20)),
        (|class, method| class < 50 || (class < 150 && method < 3), (false, 301)),
        (|class, method| (class * 7 + method * 13) % 5 < 2, (false, 1600)),
    ];
    for (is_picked, expected) in choices {
        let (project, fragment) = large(TestFramework::XunitV3, is_picked, &Durations::default());
        let patterns = fragment.patterns.unwrap();
        assert_eq!((patterns.are_excluded, patterns.names.len()), expected);
        for (index, class) in project.classes.iter().enumerate() {
            for (number, method) in class.methods.iter().enumerate() {
                let name = TestId::qualified_name(&class.name, method);
                let names_it = |it: &String| it.strip_suffix('*').map_or(*it == name, |start| name.starts_with(start));
                assert_eq!(patterns.names.iter().any(names_it) != patterns.are_excluded, is_picked(index, number));
            }
        }
    }

    let (_, fragment) = large(TestFramework::XunitV2, choices[0].0, &Durations::default());
    assert!(!etp::partition::filter::test_case_filter(TestFramework::XunitV2, &fragment.classes).contains('~'));
}

#[test]
fn only_tests_that_are_known_to_be_quick_run_to_spare_a_filter() {
    let kind_at = |milliseconds| {
        let mut history = Durations::default();
        ran_in(&project("Large", 0, 0), milliseconds, &mut history);
        large(TestFramework::XunitV3, |_, method| method % 2 == 0, &history).1.kind
    };
    assert_eq!([kind_at(100.0), kind_at(60_000.0)], [SelectionKind::Project, SelectionKind::Method]);
}
