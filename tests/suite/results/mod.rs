//! Recorded results, with real runners.

mod rewriter;

use std::fs;

use etp::sys::Element;

use crate::support::{Outcome, Repo};

/// The names of the cases of one run, by what became of them.
#[derive(Debug)]
struct Run {
    outcome: Outcome,
    passed: Vec<String>,
    failed: Vec<String>,
    reused: Vec<String>,
}

fn run(repo: &Repo, flags: &[&str], variables: &[(&str, &str)]) -> Run {
    let junit = repo.scratch("junit.xml");
    let mut command = repo.command();
    command.arg("test").args(flags).arg("--junit").arg(&junit).envs(variables.iter().copied());
    let outcome = Outcome::of(&mut command);
    let report = Element::parse(&fs::read(junit).unwrap_or_else(|_| panic!("{outcome:#?}"))).unwrap();
    let mut run = Run { outcome, passed: Vec::new(), failed: Vec::new(), reused: Vec::new() };
    for case in report.descendants().filter(|element| element.is("testcase")) {
        let list = match case.children.first() {
            None => &mut run.passed,
            Some(skip) if skip.attribute("message").is_some_and(|why| why.starts_with("reused: ")) => &mut run.reused,
            Some(_) => &mut run.failed,
        };
        list.push(case.attribute("name").unwrap().to_owned());
        list.sort();
    }
    run
}

/// On main with nothing uncommitted the plan holds every test, so that results alone decide what runs.
fn run_after_commit(repo: &Repo) -> Run {
    repo.commit("edit");
    run(repo, &[], &[])
}

fn recorded(layout: &str) -> Repo {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests"]);
    repo.lay_out(layout).commit("more");
    let first = run(&repo, &["--all"], &[]);
    assert!(first.outcome.code == 0 && first.reused.is_empty(), "{first:#?}");
    repo
}

#[test]
fn each_edit_fails_all_the_tests_that_depend_on_it_and_spares_the_others() {
    let repo = recorded(include_str!("../../../fixtures/recorded/traps.txt"));
    let shop = "src/Lib/Shop.cs";
    let edits: [(&str, &str, &str, &[&str]); 14] = [
        (shop, "=> 395", "=> 400", &["Posts", "PostsToo"]),
        (shop, "=> 17", "=> 18", &["Finds", "FindsAgain", "FindsByLabel"]),
        (shop, "Merci", "Mercy", &["SpeaksFrench"]),
        (shop, "Grazie", "Gracie", &["SpeaksItalian", "SpeaksItalianAgain"]),
        (shop, "=> 21", "=> 22", &["PaysDuty", "PaysDutyAgain"]),
        (shop, "=> 340", "=> 341", &["Weighs", "WeighsAgain"]),
        (shop, "Danke", "Dunk", &["Paints", "PaintsAgain"]),
        (shop, "=> 2;", "=> 1;", &["Opens", "OpensAgain"]),
        (shop, "\"Receipt\"", "\"Bill\"", &["Prints", "PrintsAgain"]),
        (shop, "Vase : Parcel { }", "Vase : Parcel { public override bool IsFragile() => true; }", &["Packs"]),
        (
            shop,
            "public string Street",
            "[System.Text.Json.Serialization.JsonIgnore] public string Street",
            &["Labels", "LabelsAgain"],
        ),
        ("src/Lib/Words.nl.resx", "Bedankt", "Dank", &["ThanksInDutch"]),
        ("data/fee.txt", "3", "4", &["ReadsTheFee"]),
        ("src/Lib/Lib.csproj", "1.0.0", "2.0.0", &["KnowsItsVersion"]),
    ];
    for (file, old, new, broken) in edits {
        let before = repo.read(file);
        let edited = run_after_commit(repo.edit(file, old, new));
        assert_eq!(edited.failed, broken, "{new}: {edited:#?}");
        // The printer's worker outlives its test, and so is credited to whichever tests ran beside that.
        assert!(broken[0] == "Prints" || edited.reused.contains(&"Taxes".to_owned()), "{new}: {edited:#?}");
        // The French of one class stays in a phrasebook that no other class has.
        assert!(old != "Merci" || edited.reused.contains(&"SpeaksPlainly".to_owned()), "{edited:#?}");
        repo.write(file, before);
    }
    let undone = run_after_commit(&repo);
    assert!(undone.outcome.code == 0 && undone.reused.contains(&"PostsToo".to_owned()), "{undone:#?}");

    let closed = run(&repo, &[], &[("SHOP_CLOSED", "until Monday")]);
    assert_eq!((closed.failed, closed.passed.len()), (vec!["IsOpen".to_owned()], 0));
    for entry in walkdir::WalkDir::new(repo.cache().join("etp-entries")).min_depth(1) {
        let bytes = fs::read(entry.unwrap().path()).unwrap();
        assert!(memchr::memmem::find(&bytes, b"until Monday").is_none());
    }
}

#[test]
fn every_runner_is_traced_while_its_tests_run_side_by_side() {
    let repo = Repo::sample();
    repo.git(&["rm", "-r", "--quiet", "src/Other", "tests/Other.Tests", "tests/Lib.Tests"]);
    repo.lay_out(include_str!("../../../fixtures/recorded/runners.txt")).commit("more");
    assert_eq!(run(&repo, &["-c", "Release"], &[]).passed.len(), 8);

    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3").commit("edit");
    let edited = run(&repo, &["-c", "Release"], &[]);
    assert_eq!(edited.failed, ["Halves"; 4], "{edited:#?}");
    assert_eq!(edited.reused, ["Taxes"; 4], "{edited:#?}");
}

#[test]
fn the_commands_tell_what_results_do() {
    let repo = recorded("");
    let idle = run(&repo, &["-v"], &[]);
    assert_eq!((idle.reused.len(), idle.passed.len()), (2, 0), "{idle:#?}");
    assert!(idle.outcome.stdout.contains("no test had to run; 2 methods reused"), "{idle:#?}");
    assert!(!idle.outcome.stderr.contains("dotnet"), "{idle:#?}");
    assert!(
        repo.etp(&["explain", "Taxes"]).succeeds().stdout.contains("reused Lib.Tests.PricesTests.Taxes: it passed at")
    );
    assert!(repo.etp(&["why", "Prices.Halved"]).succeeds().stdout.contains("1 test ran it when last recorded"));
    assert_eq!(run(&repo, &["--no-reuse"], &[]).passed.len(), 2);

    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents >> 1");
    assert_eq!(run(&repo, &["--no-record"], &[]).passed, ["Halves"]);
    assert_eq!(run(&repo, &[], &[]).passed, ["Halves"]);
    assert!(repo.etp(&["explain", "Halves"]).succeeds().stdout.contains("had changed:\n  Lib.Prices.Halved"));
    assert!(repo.etp(&["plan"]).succeeds().stdout.contains("expected to run about 0 tests"));
    assert_eq!(run(&repo, &[], &[]).reused, ["Halves"]);

    assert!(repo.etp(&["cache"]).succeeds().stdout.contains("recorded results"));
    repo.etp(&["cache", "clear"]).succeeds();
    assert!(!repo.etp(&["plan"]).succeeds().stdout.contains("expected to run"));
}

#[test]
fn a_flaky_test_is_named_and_never_reused() {
    let repo = recorded(
        r#"
-- tests/Lib.Tests/Moody.cs --
public class Moody
{
    // The temporary folder is not traced, so this stands for anything that is out of sight.
    [Fact] public void Sulks() => Assert.False(File.Exists(Path.Combine(AppContext.BaseDirectory, "../../../../../../sulk")));
}
"#,
    );
    fs::write(repo.scratch("sulk"), "").unwrap();
    let failing = run(&repo, &["--all"], &[]);
    assert!(failing.outcome.stderr.contains("Moody.Sulks is flaky"), "{failing:#?}");
    fs::remove_file(repo.scratch("sulk")).unwrap();
    assert_eq!(run(&repo, &[], &[]).passed, ["Halves", "Sulks", "Taxes"], "the others may have made it fail");
    assert_eq!(run(&repo, &[], &[]).passed, ["Sulks"]);
}

#[test]
fn what_cannot_be_traced_rests_on_everything() {
    let repo = recorded(
        r#"
-- tests/Lib.Tests/Outside.cs --
using System.Diagnostics;
public class Outside
{
    [Fact] public void StartsAProcess() => Process.Start("git", "--version").WaitForExit();
    [Fact] public void SeesNoHook() => Assert.DoesNotContain(AppDomain.CurrentDomain.GetAssemblies(), it => it.FullName.StartsWith("etp_"));
}
"#,
    );
    assert_eq!(run(&repo, &[], &[]).reused.len(), 4);
    let edited = run_after_commit(repo.write("notes.txt", "new"));
    assert_eq!(edited.passed, ["SeesNoHook", "StartsAProcess"], "{edited:#?}");
    assert!(edited.outcome.stderr.contains("runs again without probes"), "{edited:#?}");
}

#[test]
fn a_crash_or_a_damaged_cache_costs_a_run_and_not_the_verdict() {
    let repo = recorded("");
    repo.write(
        "tests/Lib.Tests/Crash.cs",
        "public class Crash { [Fact] public void Dies() => Environment.FailFast(\"down\"); }",
    );
    repo.commit("crash");
    for _ in 0..2 {
        assert_eq!(run(&repo, &[], &[]).outcome.code, 1);
    }

    repo.delete("tests/Lib.Tests/Crash.cs").commit("mend");
    for entry in walkdir::WalkDir::new(repo.cache().join("etp-entries")).min_depth(1).into_iter().map(Result::unwrap) {
        let bytes = fs::read(entry.path()).unwrap();
        fs::write(entry.path(), &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(run(&repo, &[], &[]).passed, ["Halves", "Taxes"]);
}
