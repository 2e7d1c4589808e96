//! `etp report`.

use std::process::Command;

use etp::{
    formats::{
        CodeReason,
        audit::Audit,
        evaluation::{Evaluation, Mode, Times, Trial, TrialOutcome, TrialRun},
        inputs::InputReason,
        selection::{
            ChangedSymbol, EdgeKind, Selection, SelectionManifest, SymbolChange, TestClass, TestProject, Widening,
            WitnessStep,
        },
    },
    model::TestId,
    report::{evaluation, html},
    sys,
};

use crate::support::{Outcome, Repo};

/// It would end any element or attribute that it is written in.
const MARKUP: &str = r#""'></code></pre></title></svg><marquee>&amp;"#;

/// 10,000 tests in 500 classes of 25 projects, which reach 40 changes.
fn large_plan() -> SelectionManifest {
    let step = |label, via, next| WitnessStep {
        label,
        file: Some("src/Shop/Cart.cs".into()),
        line: 7,
        end_line: 7,
        via,
        rule: None,
        assumed: false,
        next,
    };
    let mut plan =
        SelectionManifest { base_ref: MARKUP.into(), base_commit: "0123456789".into(), ..Default::default() };
    plan.symbol_impact_graph
        .extend((0..40).map(|number| step(format!("Cart.Step{number}{MARKUP}"), EdgeKind::Calls, None)));
    for project in 0..25 {
        let mut listed =
            TestProject { path: format!("tests/Area{project:02}.csproj").as_str().into(), ..Default::default() };
        for class in 0..20 {
            let name = format!("Area{project}.Suite{class}");
            let methods = Vec::from_iter((0..20).map(|method| format!("Case{method}<T>")));
            for method in &methods {
                let reasons = vec![CodeReason::ReferencedByTest.into()];
                let witness = Some(plan.symbol_impact_graph.len() as u32);
                plan.symbol_impact_graph.push(step(method.clone(), EdgeKind::Test, Some((project + class) % 40)));
                plan.selections.push(Selection {
                    witness,
                    ..Selection::method(TestId::new(&listed.path, &name, method), reasons)
                });
            }
            listed.classes.push(TestClass { name, methods, ..TestClass::default() });
        }
        plan.test_projects.push(listed);
    }
    let (file, reason) = ("src/Shop/Shop.csproj".into(), InputReason::ProjectFile.into());
    plan.widenings.push(Widening {
        file,
        reason,
        detail: MARKUP.into(),
        test_projects: vec!["tests/Whole.csproj".into()],
    });
    plan.changed_symbols.push(ChangedSymbol {
        label: format!("Cart.Forgotten{MARKUP}"),
        project_path: "src/Shop/Shop.csproj".into(),
        file: "src/Shop/Cart.cs".into(),
        line: 9,
        end_line: 9,
        change: SymbolChange::Body,
        reached: false,
    });
    plan
}

fn page_of_large_plan(repo: &Repo) -> String {
    sys::write_document(&repo.scratch("plan.mpack"), &large_plan()).unwrap();
    repo.etp(&["report", "../plan.mpack"]).succeeds().stdout
}

#[track_caller]
fn assert_is_whole_and_inert(page: &str) {
    assert_eq!(page.matches("<details>").count(), 10_000 + 500 + 25);
    assert_eq!(page.matches("<rect").count(), 2 + 20, "two files on the left, and a full column on the right");
    assert!(
        page.contains("<b>10000</b>") && page.contains("Cart.Forgotten") && page.contains("&lt;marquee&gt;&amp;amp;")
    );
    for active in ["<marquee", "<script", "<link", " src=", " href=", "url("] {
        assert!(!page.contains(active), "{active}");
    }
}

#[test]
fn a_page_holds_ten_thousand_tests_and_users_text_stays_text() {
    let repo = Repo::empty();
    let page = page_of_large_plan(&repo);
    assert_is_whole_and_inert(&page);
    assert!(page.len() < 5 << 20, "{} bytes", page.len());
}

/// An evaluation as the released version wrote it, with none of the fields for times.
const OLD_EVALUATION: &str = r#"{"SchemaVersion": "etp.evaluation.v1", "Mode": "history", "MeanSelectedPercent": 25.0,
    "MedianSelectedPercent": 25.0, "WideningCauses": [], "AlreadyFailing": [], "Trials": [{"Id": "0123456789",
    "Title": "Edit", "Outcome": "planned", "SelectedTests": 1, "ListedTests": 4, "HasUnlistedTests": false,
    "Widenings": [], "FailedTests": 0, "Misses": [], "Notes": []}]}"#;

fn timed_evaluation() -> Evaluation {
    let mut found: Evaluation = serde_json::from_str(OLD_EVALUATION).unwrap();
    found.mode = Mode::HistoryRun;
    found.total_time = Some(Times { etp_milliseconds: 2500, full_milliseconds: 10_000 });
    let run =
        TrialRun { full_tests: 4, reused_tests: 2, flaky: vec![format!("C.Moody{MARKUP}")], ..Default::default() };
    found.trials[0] =
        Trial { outcome: TrialOutcome::Passed, time: found.total_time, run: Some(run), ..found.trials[0].clone() };
    let title = "Break".to_owned();
    found.trials.push(Trial { id: "abcdefabcdef".into(), title, outcome: TrialOutcome::NotBuilt, ..Trial::default() });
    found
}

#[test]
fn an_evaluation_without_times_keeps_its_lines() {
    let text = evaluation::render(&serde_json::from_str(OLD_EVALUATION).unwrap());
    assert!(text.starts_with("01234567  25.0%  1 of 4  Edit\n") && text.contains("`etp test --all`"), "{text}");
}

#[test]
fn a_timed_evaluation_is_a_table_with_a_total() {
    let text = evaluation::render(&timed_evaluation());
    let table = Vec::from_iter(text.lines().filter(|line| !line.contains("Flaky: C.Moody")).take(4));
    let expected = [
        "Commit    Share  Tests run  Reused  etp test  dotnet test",
        "01234567  25.0%     1 of 4       2     2.5 s       10.0 s  Edit",
        "abcdefab      -          -       -         -            -  Break: not-built",
        "Total     25.0%     1 of 4       2     2.5 s       10.0 s",
    ];
    assert_eq!(table, expected);
    assert!(text.contains("Over 1 commit,") && text.contains("etp was 4.0 times as fast"), "{text}");
}

#[test]
fn a_timed_evaluation_is_plotted_with_its_reused_and_flaky_tests() {
    let page = html::render(&html::Subject { evaluation: Some(timed_evaluation()), ..Default::default() });
    for part in [
        r#"class="bar etp" style="left:0.00%;width:25.00%""#,
        r#"class="bar full" style="left:0.00%;width:100.00%""#,
        r#"class="bar reused" style="left:25.00%;width:50.00%""#,
        "<td><code>C.Moody",
    ] {
        assert!(page.contains(part), "{part} in {page}");
    }
    assert!(!page.contains("<marquee"));
}

#[test]
fn files_that_make_no_page_are_refused() {
    let repo = Repo::empty();
    sys::write_document(&repo.scratch("plan.mpack"), &SelectionManifest::default()).unwrap();
    repo.etp(&["report", "../plan.mpack", "../plan.mpack"]).refuses_with("second of its kind");
    repo.etp(&["report", "../gitconfig"]).refuses_with("not the kind of file");
    sys::write_document(&repo.scratch("audit.json"), &Audit::default()).unwrap();
    repo.etp(&["report", "../audit.json"]).refuses_with("has no page");
    repo.etp(&["report", "--last-run"]).refuses_with("etp test");
}

#[test]
#[ignore = "needs `chromium` on PATH; .ci/run runs it"]
fn chromium_reads_the_page_as_it_was_meant() {
    let repo = Repo::empty();
    sys::write_atomic(&repo.scratch("page.html"), page_of_large_plan(&repo).as_bytes()).unwrap();
    let mut chromium = Command::new("chromium");
    // Chromium's sandbox refuses to start as root, which is who runs tests in a container.
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    chromium.arg(format!("--user-data-dir={}", repo.scratch("profile"))).arg(repo.scratch("page.html"));
    assert_is_whole_and_inert(&Outcome::of(&mut chromium).succeeds().stdout);
}
