//! `etp audit`, `evaluate`, `benchmark`, `test --shadow` and `ci evaluate`.

use std::fs;

use etp::{
    formats::{
        audit::{Audit, Miss, MissKind, Tally, Verdict},
        benchmark::Benchmark,
        ci_evaluation::{CiEvaluation, Judgement},
        evaluation::{Evaluation, TrialOutcome},
        index::ProfileStatus,
    },
    model::RepoPath,
    sys,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::support::{
    Repo,
    runners::{Trial, one_of_each, selection},
};

const TAXES: &str = "Lib.Tests.PricesTests.Taxes";
const HALVES: &str = "Lib.Tests.PricesTests.Halves";
const GREETS: &str = "Other.Tests.GreeterTests.Greets";

fn edit_taxed(repo: &Repo) -> &Repo {
    repo.edit("src/Lib/Prices.cs", "cents + cents / 5", "cents / 5 + cents")
}

fn beside(repo: &Repo, name: &str, content: &str) {
    sys::write_atomic(&repo.scratch(name), content.as_bytes()).unwrap();
}

/// What a command prints, and the document that it writes.
#[track_caller]
fn run<T: DeserializeOwned>(repo: &Repo, line: &str, code: i32) -> (String, T) {
    let outcome = repo.etp(&Vec::from_iter(line.split(' ').chain(["--output", "../output.json"])));
    assert_eq!(outcome.code, code, "{outcome:#?}");
    (outcome.stdout, sys::read_document(&repo.scratch("output.json")).unwrap())
}

fn names(misses: &[Miss]) -> Vec<&str> {
    misses.iter().map(|miss| miss.test.as_str()).collect()
}

fn trx(failed: &[&str]) -> String {
    let row = |name: &str| {
        let outcome = if failed.contains(&name) { "Failed" } else { "Passed" };
        format!(r#"<UnitTestResult testName="{name}" outcome="{outcome}"/>"#)
    };
    format!("<TestRun><Results>{}</Results></TestRun>", [TAXES, HALVES, GREETS].map(row).concat())
}

/// The name, size and time of every file, those of git too. `git status` may refresh the index, so there only
/// what is staged counts.
fn state(repo: &Repo) -> Vec<String> {
    let describe = |entry: walkdir::DirEntry| {
        let found = entry.metadata().unwrap();
        format!("{:?} {} {:?}", entry.path(), found.len(), found.modified().unwrap())
    };
    let entries = walkdir::WalkDir::new(repo.path()).sort_by_file_name().into_iter().map(Result::unwrap);
    let stable = entries.filter(|entry| !entry.path().ends_with(".git") && !entry.path().ends_with(".git/index"));
    stable.map(describe).chain([repo.git(&["ls-files", "--stage"])]).collect()
}

/// The sample, whose last plan selects `Taxes` alone.
fn planned_sample() -> Repo {
    let repo = Repo::evaluated_sample();
    edit_taxed(&repo).plan(&[]);
    repo
}

/// Audits the last plan against a run of all tests, in which these failed.
#[track_caller]
fn audit_run(repo: &Repo, failed: &[&str], code: i32) -> (String, Audit) {
    beside(repo, "results/a/broad.TRX", &trx(failed));
    beside(repo, "results/coverage.xml", "<coverage/>");
    run(repo, "audit --broad-results ../results", code)
}

/// What a test did with the line of `Taxed`, as a Windows machine would write it.
fn lcov_record(test: &str, hits: u32) -> String {
    format!("TN:{test}\r\nSF:C:\\ci\\src\\lib\\Prices.cs\r\nDA:5,{hits}\r\nend_of_record\r\n")
}

#[test]
fn a_failed_test_that_was_left_out_is_a_miss() {
    let (text, audit) = audit_run(&planned_sample(), &[TAXES, HALVES, GREETS], 1);
    assert_eq!(audit.verdict, Verdict::Missed);
    assert_eq!(names(&audit.misses), [GREETS, HALVES]);
    assert!(text.contains(HALVES), "{text}");
}

#[test]
fn a_plan_that_holds_every_failed_test_is_confirmed() {
    let (_, audit) = audit_run(&planned_sample(), &[TAXES], 0);
    assert_eq!(audit.verdict, Verdict::Confirmed);
}

#[test]
fn a_green_run_proves_nothing() {
    let (text, audit) = audit_run(&planned_sample(), &[], 0);
    assert_eq!(audit.verdict, Verdict::Inconclusive);
    assert!(text.contains("proves nothing"), "{text}");
}

#[test]
fn a_failure_that_names_no_test_is_a_miss() {
    let repo = planned_sample();
    beside(&repo, "results/crashed.trx", r#"<TestRun><Results/><ResultSummary outcome="Failed"/></TestRun>"#);
    let (_, audit) = audit_run(&repo, &[TAXES], 1);
    assert_eq!(audit.misses[0].kind, MissKind::Unidentified);
    assert!(audit.misses[0].test.ends_with("crashed.trx"), "{:?}", audit.misses);
}

#[test]
fn a_test_that_covers_only_other_lines_may_be_left_out() {
    let repo = planned_sample();
    let covers =
        |test: &str, line: u32| json!({"name": test, "files": [{"path": r"src\Lib\Prices.cs", "lines": [line]}]});
    beside(&repo, "map.json", &json!({"tests": [covers(TAXES, 5), covers(HALVES, 7)]}).to_string());
    let (_, audit) = run::<Audit>(&repo, "audit --coverage-map ../map.json", 0);
    assert_eq!(audit.coverage, Some(Tally { tests: 2, affected: 1, left_out: 1 }));
}

#[test]
fn a_test_that_covers_a_changed_line_and_was_left_out_is_a_miss() {
    let repo = planned_sample();
    beside(&repo, "map.info", &(lcov_record(HALVES, 2) + &lcov_record(GREETS, 0)));
    let (_, audit) = run::<Audit>(&repo, "audit --coverage-map ../map.info", 1);
    assert_eq!(names(&audit.misses), [HALVES]);
    assert_eq!(audit.misses[0].kind, MissKind::Covering);
}

#[test]
fn evidence_that_says_nothing_of_single_tests_is_refused() {
    let repo = planned_sample();
    beside(&repo, "merged.info", &lcov_record("", 1));
    beside(&repo, "coverage.xml", "<coverage/>");
    repo.etp(&["audit", "--coverage-map", "../merged.info"]).refuses_with("names the test");
    repo.etp(&["audit", "--coverage-map", "../coverage.xml"]).refuses_with("is XML");
    repo.etp(&["audit", "--broad-results", "src"]).refuses_with("holds no TRX");
}

#[test]
fn a_what_if_plan_cannot_be_audited() {
    let repo = Repo::evaluated_sample();
    repo.plan(&["--assume-changed", "src/Lib"]);
    beside(&repo, "results/broad.trx", &trx(&[TAXES]));
    repo.etp(&["audit", "--broad-results", "../results"]).refuses_with("what-if");
}

#[test]
fn an_audit_reads_the_reports_of_every_runner() {
    let projects = one_of_each();
    let pick = |tests: &'static [&'static str]| selection(&projects.each_ref().map(|project| (project, tests)));
    let trial = Trial::new(&pick(&["Shop.Sums Fails", "Shop.Sums+Inner Add", "Shop.Derived Inherited"]), "{}", &[]);
    trial.run(&[], 1);
    let audit = |tests, code| {
        sys::write_document(&trial.repo.scratch("narrow.json"), &pick(tests)).unwrap();
        run::<Audit>(&trial.repo, "audit --manifest ../narrow.json --broad-results results", code).1
    };
    let missed = audit(&["Shop.Sums+Inner Add", "Shop.Derived Inherited"], 1);
    assert_eq!(missed.broad_run, Some(Tally { tests: 15, affected: 5, left_out: 5 }));
    assert_eq!(names(&missed.misses), ["Shop.Sums.Fails"; 5]);
    assert_eq!(audit(&["Shop.Sums Fails"], 0).verdict, Verdict::Confirmed);
}

/// Two commits after the base, and an uncommitted edit that has been planned.
fn sample_with_history() -> Repo {
    let repo = Repo::evaluated_sample();
    edit_taxed(&repo).commit("Reorder the sum");
    let property = "<PropertyGroup><Nullable>enable</Nullable></PropertyGroup></Project>";
    repo.edit("src/Lib/Lib.csproj", "</Project>", property).commit("Enable nullable");
    repo.edit("src/Other/Greeter.cs", "Hello", "Uncommitted").plan(&[]);
    repo
}

#[track_caller]
fn assert_untouched(repo: &Repo, before: &[String]) {
    assert_eq!(state(repo), before);
    let explained = repo.etp(&["explain", "Greets"]).succeeds().stdout;
    assert!(explained.contains("Greeter.cs"), "the last plan is no longer the user's: {explained}");
}

#[test]
fn past_commits_are_planned_without_touching_the_checkout() {
    let repo = sample_with_history();
    let before = state(&repo);
    let (text, history) = run::<Evaluation>(&repo, "evaluate --last 9", 0);
    let shares: Vec<_> =
        history.trials.iter().map(|trial| (trial.title.as_str(), trial.selected_tests, trial.listed_tests)).collect();
    assert_eq!(shares, [("Enable nullable", 2, 3), ("Reorder the sum", 1, 3)]);
    assert!(text.contains("50.0%") && text.contains("project-file: 1 commit, through src/Lib/Lib.csproj"), "{text}");
    assert!(text.contains("No durations of these tests are known"), "{text}");
    assert_untouched(&repo, &before);
}

/// No SDK has this version. The runner must still be read from the file.
const PIN: &str = r#"{"sdk": {"version": "99.0.100"}, "test": {"runner": "Microsoft.Testing.Platform"}}"#;

#[test]
fn the_pin_of_a_missing_sdk_is_a_change_only_where_it_was_edited() {
    let repo = Repo::evaluated_sample();
    repo.write("global.json", PIN).commit("Pin the SDK");
    edit_taxed(&repo).commit("Reorder the sum");
    repo.edit("global.json", "99.0.100", "99.0.200").commit("Move the pin");
    let (text, history) = run::<Evaluation>(&repo, "evaluate --last 2", 0);
    assert_eq!(Vec::from_iter(history.trials.iter().map(|trial| trial.selected_tests)), [3, 1], "{text}");
    assert!(
        text.contains("In 2 commits, global.json pins an SDK that is not installed (99.0.100, 99.0.200)"),
        "{text}"
    );
}

#[test]
fn past_commits_are_run_on_both_sides_and_a_hidden_failure_is_a_miss() {
    use TrialOutcome::{Missed, NotBuilt, Passed};

    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests"]);
    // Only the full suite's runner is told to write a log, so this test fails there alone once the file is gone.
    let moody = r#"public class Moody
        {
            [Fact] public void NeedsTheFile() => Assert.True(
                Environment.GetEnvironmentVariable("TESTINGPLATFORM_DIAGNOSTIC") is null
                    || File.Exists(Path.Combine(AppContext.BaseDirectory, "../../../../../notes.md")));
        }"#;
    repo.write("tests/Lib.Tests/Moody.cs", moody).write("notes.md", "").write("global.json", PIN).commit("Start");
    edit_taxed(&repo).commit("Reorder the sum");
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / two").commit("Break the build");
    repo.edit("src/Lib/Prices.cs", "cents / two", "cents >> 1").delete("notes.md").commit("Mend it");
    let before = state(&repo);

    let (text, found) = run::<Evaluation>(&repo, "evaluate --last 3 --run", 1);
    let trials = Vec::from_iter(found.trials.iter().map(|it| (it.outcome, it.selected_tests, it.listed_tests)));
    assert_eq!(trials, [(Missed, 1, 3), (NotBuilt, 0, 0), (Passed, 1, 3)], "{text}");
    assert_eq!(names(&found.trials[0].misses), ["Moody.NeedsTheFile"]);
    let timed = found.trials.iter().filter_map(|trial| trial.time);
    assert_eq!(found.total_time.unwrap().full_milliseconds, timed.map(|time| time.full_milliseconds).sum::<u64>());
    assert!(text.contains("Over 2 commits") && text.contains("CS0103") && text.contains("99.0.100"), "{text}");
    assert_eq!(state(&repo), before);
    assert!(!repo.cache().join(etp::run::RUNS_FOLDER).exists(), "the user's cache has heard of a run");
}

#[test]
fn each_case_of_a_corpus_is_judged_without_touching_the_checkout() {
    use TrialOutcome::{Met, Missed, NotPlanned, Unmet};

    let repo = sample_with_history();
    let before = state(&repo);
    let corpus = json!({"cases": [
        {
            "id": "met",
            "headRef": "main~1",
            "mustSelect": [format!("{TAXES}()")],
            "mustNotSelect": ["tests/Other.Tests/Other.Tests.csproj"],
        },
        {"id": "missed", "headRef": "main~1", "mustSelect": ["Lib.Tests.PricesTests"]},
        {"id": "misspelled", "headRef": "main~1", "mustNotSelect": ["Lib.Tests.Prices"]},
        {"id": "too many", "headRef": "main~1", "maxSelectedTests": 0},
        {"id": "gone", "headRef": "main~1", "baseRef": "deleted-branch"},
    ]});
    beside(&repo, "corpus.json", &corpus.to_string());
    let (_, evaluation) = run::<Evaluation>(&repo, "evaluate --corpus ../corpus.json", 1);
    let outcomes: Vec<_> = evaluation.trials.iter().map(|trial| trial.outcome).collect();
    assert_eq!(outcomes, [Met, Missed, Unmet, Unmet, NotPlanned]);
    assert_eq!(names(&evaluation.trials[1].misses), [HALVES]);
    assert_untouched(&repo, &before);
}

#[test]
fn an_evaluation_that_cannot_start_is_refused() {
    let repo = Repo::sample();
    repo.etp(&["evaluate", "--last", "3"]).refuses_with("no parent");
    repo.etp(&["evaluate", "--last", "1", "--max-parallelism", "1"]).refuses_with("cannot be used with");
    repo.etp(&["evaluate", "--mutate", "1", "--run"]).refuses_with("cannot be used with");
    beside(&repo, "corpus.json", r#"{"cases": [{"id": "one", "baseRef": "main", "headRef": "main"}]}"#);
    repo.etp(&["evaluate", "--corpus", "../corpus.json", "--input-policy", "gone.json"]).refuses_with("gone.json");
}

#[test]
fn mutations_are_run_in_a_copy_and_a_failure_outside_the_plan_is_a_miss() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests", ".gitignore"]);
    repo.write(".gitattributes", "*.cs text eol=crlf\n");
    repo.edit("src/Lib/Prices.cs", "=> cents / 2;", "{ return cents / 2; }").write(
        "tests/Lib.Tests/Moody.cs",
        r#"public class Moody
        {
            static int runs = Directory.GetFiles(".", "*.run").Length;
            [Fact] public void AlwaysFails() => Assert.Fail("as before");
            [Fact] public void FailsWithTheFirstMutation() { var run = runs; File.WriteAllText(run + ".run", ""); Assert.False(run is 1 or 2); }
        }"#,
    );
    let before = state(&repo);

    let (text, found) = run::<Evaluation>(&repo, "evaluate --mutate 5", 1);
    let trials = Vec::from_iter(found.trials.iter().map(|it| (it.outcome, it.selected_tests, it.failed_tests)));
    assert_eq!(trials, [(TrialOutcome::Missed, 1, 2), (TrialOutcome::Caught, 1, 1)], "{text}");
    assert_eq!(names(&found.trials[0].misses), ["Moody.FailsWithTheFirstMutation"]);
    assert_eq!(found.already_failing, ["Moody.AlwaysFails"]);
    assert_eq!(state(&repo), before);
}

#[test]
fn a_test_that_fails_only_beside_a_caught_one_is_named_and_is_no_miss() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests", "tests/Lib.Tests/PricesTests.cs"]);
    repo.write("src/Lib/Prices.cs", "public static class Prices { public static int Free() => default; }").write(
        "tests/Lib.Tests/Sharing.cs",
        r#"public class Borrower
        {
            [Fact] public void Borrows() { try { Prices.Free(); } catch { AppContext.SetSwitch("lost", true); throw; } }
        }
        public class Owner
        {
            [Fact] public void HasItBack() => Assert.False(SpinWait.SpinUntil(() => AppContext.TryGetSwitch("lost", out _), 4000));
        }"#,
    );
    repo.write("tests/Lib.Tests/Together.cs", "[assembly: CollectionBehavior(MaxParallelThreads = 2)]");
    let (text, found) = run::<Evaluation>(&repo, "evaluate --mutate 1", 0);
    assert_eq!((found.trials[0].outcome, found.trials[0].failed_tests), (TrialOutcome::Caught, 2), "{text}");
    assert!(text.contains("Owner.HasItBack failed too, and passes without the caught tests"), "{text}");
}

#[test]
fn a_mutation_that_kills_the_test_process_is_caught_if_it_kills_that_of_the_plan_too() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests", "tests/Lib.Tests/PricesTests.cs"]);
    repo.write("src/Lib/Prices.cs", "public static class Prices { public static int Free() => default; }").write(
        "tests/Lib.Tests/Fragile.cs",
        r#"public class Fragile
        {
            [Fact] public void Passes() { }
            [Fact] public void Dies() { try { Prices.Free(); } catch { Environment.Exit(9); } }
        }"#,
    );
    let (text, found) = run::<Evaluation>(&repo, "evaluate --mutate 1", 0);
    assert_eq!((found.trials[0].outcome, found.trials[0].selected_tests), (TrialOutcome::Caught, 1), "{text}");
}

#[test]
fn a_shadow_run_reports_the_failure_that_the_plan_leaves_out() {
    let repo = Repo::sample();
    repo.edit("src/Other/Greeter.cs", "Hello", "Bye").commit("break a test before the change");
    repo.edit("src/Lib/Prices.cs", "cents / 5", "cents / 4");

    let outcome = repo.etp(&["test", "--shadow", "--shadow-output", "../audit.json"]);
    assert!(outcome.code == 1 && outcome.stdout.contains("MISSED"), "{outcome:#?}");
    let audit: Audit = sys::read_document(&repo.scratch("audit.json")).unwrap();
    assert_eq!(audit.broad_run, Some(Tally { tests: 3, affected: 2, left_out: 2 }));
    assert_eq!(names(&audit.misses), [GREETS]);

    let page = repo.etp(&["report", "--last-run"]).succeeds().stdout;
    assert!(page.contains("<h2>Failures") && page.matches("bar failed").count() == 2, "{page}");
}

#[test]
fn recorded_runs_are_held_against_a_baseline_and_a_reference() {
    let repo = Repo::sample();
    edit_taxed(&repo).commit("Reorder the sum");
    repo.etp(&["workflow", "affected-tests", "run", "--base-ref", "HEAD~1", "--run-root", "../records/one"]).succeeds();
    beside(&repo, "corpus.json", r#"{"cases": [{"id": "one"}, {"id": "lost"}]}"#);
    beside(&repo, "runs.csv", "caseId,totalMilliseconds\none,900000\n");
    let evaluate = |depth, code| {
        repo.plan(&["--base-ref", "HEAD~1", "--analysis-depth", depth]);
        let line = "ci evaluate --corpus ../corpus.json --records ../records --baseline-csv ../runs.csv \
                    --reference-selection one=../selection.json --output ../evaluation";
        let outcome = repo.etp(&Vec::from_iter(line.split_whitespace()));
        assert_eq!(outcome.code, code, "{outcome:#?}");
        assert_eq!(outcome.stdout, fs::read_to_string(repo.scratch("evaluation/ci-evaluation-report.md")).unwrap());
        sys::read_document::<CiEvaluation>(&repo.scratch("evaluation/ci-evaluation-report.json")).unwrap()
    };
    let same = evaluate("balanced", 0);
    assert_eq!((same.status, same.missing_records), (Judgement::InsufficientData, vec!["lost".to_owned()]));
    assert_eq!(same.records[0].baseline.total_milliseconds, Some(900_000));
    let wider = evaluate("fast-project", 1);
    assert_eq!(names(wider.records[0].possible_misses.as_ref().unwrap()), [HALVES]);

    let page = repo.etp(&["report", "../records/one"]).succeeds().stdout;
    assert!(page.contains("bar succeeded") && page.contains("<code>Taxes</code>"), "{page}");

    let files = etp::run::durations::files(&[repo.scratch("records")]).unwrap();
    let entries = files.iter().map(|file| (RepoPath::between(&repo.scratch("records"), file).to_string(), file));
    let entries = entries.filter(|(name, _)| name.ends_with(".json") || name.ends_with(".mpack"));
    let archive = sys::write_zip(entries.map(|(name, file)| (name, fs::read(file).unwrap()))).unwrap();
    fs::write(repo.scratch("replay.zip"), archive).unwrap();
    assert_eq!(repo.etp(&["report", "../replay.zip"]).succeeds().stdout, page);
}

#[test]
fn a_benchmark_starts_cold_and_ends_with_nothing_to_parse() {
    let repo = Repo::sample();
    edit_taxed(&repo);
    let benchmark: Benchmark = run(&repo, "benchmark --cache-directory ../fresh", 0).1;
    let statuses = [0, 1, 3].map(|lane| benchmark.lanes[lane].cache_status);
    assert_eq!(statuses, [ProfileStatus::Computed, ProfileStatus::Computed, ProfileStatus::CacheHit]);
    let plans = benchmark.lanes.iter().flat_map(|lane| &lane.plan);
    assert_eq!(Vec::from_iter(plans.map(|plan| plan.selection_ids.concat())), vec![format!("method:{TAXES}()"); 3]);
    repo.etp(&["benchmark", "--cache-directory", "../fresh"]).refuses_with("not empty");
}
