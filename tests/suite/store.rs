//! `--store`: the life of a repository on a CI system where every job runs the same one command.

#[cfg(target_os = "linux")]
mod clouds;
mod hosts;
mod model;
mod results;
#[cfg(target_os = "linux")]
mod servers;

use std::fs;

use etp::sys::CiSystem;
use walkdir::WalkDir;

use self::hosts::{Event, selection, stage};
use crate::support::{Outcome, Repo};

const PRICES: &str = "src/Lib/Prices.cs";
const EVERYTHING: [&str; 2] =
    ["project:tests/Lib.Tests/Lib.Tests.csproj", "project:tests/Other.Tests/Other.Tests.csproj"];
const TAXES: &str = "method:Lib.Tests.PricesTests.Taxes()";
const HALVES: &str = "method:Lib.Tests.PricesTests.Halves()";

/// Runs a stage of the workflow with the variables of GitHub Actions and these others.
fn job(repo: &Repo, event: Event, words: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut command = stage(repo, CiSystem::GitHub, event, &format!("{words} --store ../store --run-root ../run"));
    Outcome::of(command.envs(variables.iter().copied()))
}

#[track_caller]
fn planned(repo: &Repo, event: Event) -> Vec<String> {
    job(repo, event, "plan", &[]).succeeds();
    selection(repo)
}

/// One story, since each green run costs a build and every later step needs those before it.
#[test]
fn a_store_spares_only_what_a_trusted_green_run_has_tested() {
    let repo = Repo::sample();
    job(&repo, Event::Push, "run", &[]).succeeds();
    assert_eq!(selection(&repo), EVERYTHING, "nothing is known of the first commit");
    other_conditions_share_nothing(&repo);

    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit(PRICES, "cents + cents / 5", "cents / 5 + cents").commit("taxes");
    job(&repo, Event::PullRequest, "run", &[]).succeeds();
    assert_eq!(selection(&repo), [TAXES]);
    assert_eq!(planned(&repo, Event::Fork), [TAXES], "a fork does not read another pull request's runs");

    // The rewritten commit is no descendant of the one that was tested, and that one is then collected.
    repo.edit(PRICES, "cents / 2", "cents >> 1").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    repo.git(&["reflog", "expire", "--expire=now", "--all"]);
    repo.git(&["gc", "--quiet", "--prune=now"]);
    job(&repo, Event::Fork, "run", &[]).succeeds();
    assert_eq!(planned(&repo, Event::PullRequest), [HALVES]);

    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--squash", "topic"]);
    repo.commit("squashed");
    assert_eq!(planned(&repo, Event::Push), [HALVES], "main trusts the pull request, and not the fork");

    a_red_main_stays_red(&repo);
    a_failed_full_run_withdraws_what_was_green(&repo);
    a_damaged_store_costs_only_time(&repo);
}

fn other_conditions_share_nothing(repo: &Repo) {
    assert!(planned(repo, Event::Push).is_empty());
    let release = job(repo, Event::Push, "plan", &[("Configuration", "Release")]).succeeds();
    assert!(release.stderr.contains("differs from this one in the variable CONFIGURATION"), "{release:#?}");
    assert_eq!(selection(repo), EVERYTHING);
    for flags in ["--scope nightly", "--test-environment MODE=strict", "-p Optimize=true"] {
        job(repo, Event::Push, &format!("plan {flags}"), &[]).succeeds();
        assert_eq!(selection(repo), EVERYTHING, "{flags}");
    }
}

fn a_red_main_stays_red(repo: &Repo) {
    repo.edit(PRICES, "cents >> 1", "cents >> 2").commit("broken");
    fs::remove_file(repo.scratch("summary.md")).unwrap();
    let red = job(repo, Event::Push, "run --fail-fast", &[]);
    assert_eq!(red.code, 1);
    assert!(red.stdout.contains("stopped-after-max-failures") && !red.stdout.contains("coverage-incomplete"));
    a_reviewer_sees_the_failure_first(repo, &red.stderr);
    repo.write("notes.md", "unrelated").commit("notes");
    assert_eq!(planned(repo, Event::Push), [HALVES]);
    assert_eq!(planned(repo, Event::PullRequest), [HALVES]);
}

fn a_reviewer_sees_the_failure_first(repo: &Repo, log: &str) {
    let mut is_folded = false;
    let mut shown = String::new();
    for line in log.lines() {
        if line.starts_with("::group::") || line == "::endgroup::" {
            assert_eq!(is_folded, line == "::endgroup::", "{log}");
            is_folded = !is_folded;
            continue;
        }
        assert_eq!(is_folded, line.contains(" event=\""), "{line}");
        if !is_folded {
            shown += &format!("{line}\n");
        }
    }
    assert!(!is_folded && shown.contains("\n  Lib.Tests.PricesTests.Halves\n"), "{log}");
    let annotation = "\n::error file=tests/Lib.Tests/PricesTests.cs,line=9,title=Lib.Tests.PricesTests.Halves::";
    assert!(shown.contains(annotation), "{shown}");

    let summary = fs::read_to_string(repo.scratch("summary.md")).unwrap();
    let headings = Vec::from_iter(summary.lines().filter_map(|line| line.strip_prefix("### ")));
    assert_eq!(headings[..3], ["Failures", "What to do", "What was reused"]);
}

fn a_failed_full_run_withdraws_what_was_green(repo: &Repo) {
    assert_eq!(job(repo, Event::Push, "run --force-full", &[]).code, 1);
    assert_eq!(planned(repo, Event::Push), EVERYTHING);

    let mut build = repo.command();
    build.args(["workflow", "affected-tests", "build", "--run-root", "../run"]).env("DefineConstants", "OTHER");
    Outcome::of(&mut build).refuses_with("differs from its plan in the variable DEFINECONSTANTS");
}

fn a_damaged_store_costs_only_time(repo: &Repo) {
    assert!(repo.etp(&["store", "inspect", "../store"]).succeeds().stdout.contains("forks/7: 1 green state"));
    for entry in WalkDir::new(repo.scratch("store")).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        fs::write(entry.path(), "damaged").unwrap();
    }
    let outcome = job(repo, Event::Push, "plan", &[]).succeeds();
    assert_eq!(outcome.stderr.matches("warning: the store").count(), 1, "{outcome:#?}");
    assert_eq!(selection(repo), EVERYTHING);
}

#[test]
fn a_run_root_holds_neither_a_secret_property_nor_a_variable_that_the_build_read() {
    let repo = Repo::sample();
    let uses = "<PropertyGroup><Feed>$(ApiKey)</Feed><Login>$(FEED_TOKEN)</Login></PropertyGroup>\
                <Target Name=\"Push\"><Exec Command=\"push --key $(ApiKey) --token $(FEED_TOKEN)\" /></Target></Project>";
    repo.edit("src/Lib/Lib.csproj", "</Project>", uses).commit("feed");
    repo.edit(PRICES, "cents + cents / 5", "cents / 5 + cents").commit("taxes");
    let stage = |words: &str, machine: &str| {
        fs::create_dir_all(repo.scratch(machine)).unwrap();
        let mut command = repo.command();
        command.args(["workflow", "affected-tests"]).args(words.split_whitespace()).args(["--run-root", "../run"]);
        command.envs(["TMPDIR", "TMP"].map(|name| (name, repo.scratch(machine))));
        Outcome::of(command.env("FEED_TOKEN", "hush-vari/able"))
    };
    stage("plan --base-ref HEAD~1 -p ApiKey=hush-pro/perty", "planner").succeeds();
    stage("build", "builder").refuses_with("pass -p ApiKey=");
    stage("build -p ApiKey=other", "builder").refuses_with("planned with other properties");
    stage("build", "planner").succeeds();
    stage("test -p ApiKey=hush-pro/perty", "tester").succeeds();
    stage("finalize", "planner").succeeds();

    for entry in WalkDir::new(repo.scratch("run")).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let bytes = fs::read(entry.path()).unwrap();
        let mut unzipped = Vec::new();
        let _ = std::io::copy(&mut flate2::read::GzDecoder::new(&bytes[..]), &mut unzipped);
        let leaks = [&bytes, &unzipped].iter().any(|bytes| memchr::memmem::find(bytes, b"hush-").is_some());
        assert!(!leaks, "{} holds a secret", entry.path().display());
    }
}
