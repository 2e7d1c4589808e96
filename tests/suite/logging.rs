//! `--verbose` and `ETP_LOG`.

use crate::support::{Outcome, Repo};

fn edited_sample() -> Repo {
    let repo = Repo::sample();
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents >> 1");
    repo
}

fn has_line(log: &str, parts: &[&str]) -> bool {
    log.lines().any(|line| parts.iter().all(|part| line.contains(part)))
}

#[test]
fn the_log_goes_to_standard_error_and_only_when_asked_for() {
    let repo = edited_sample();
    let (verbose, quiet) = (repo.etp(&["plan", "-v"]).succeeds(), repo.etp(&["plan"]).succeeds());
    assert_eq!((quiet.stdout.as_str(), quiet.stderr.as_str()), (verbose.stdout.as_str(), ""));
    for parts in [&["starts: git", "status"], &["starts:", "evaluator.dll"], &["select: close", "time.busy="]] {
        assert!(has_line(&verbose.stderr, parts), "{parts:?} in {}", verbose.stderr);
    }
}

#[test]
fn every_process_of_a_test_run_is_shown_without_secrets() {
    let repo = edited_sample();
    let mut command = repo.command();
    command.args(["--verbose", "test", "-p", "ApiKey=hunter2"]).env("SOME_TOKEN", "hunter2");
    let log = Outcome::of(&mut command).succeeds().stderr;
    assert!(has_line(&log, &["starts:", " msbuild ", "-property:ApiKey=***"]), "{log}");
    assert!(has_line(&log, &["execute:", "starts:", "Lib.Tests"]) && has_line(&log, &["ended after", ": 0)"]), "{log}");
    assert_eq!(log.matches(" starts: ").count(), log.matches(" ended after ").count(), "{log}");
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn the_variable_filters_the_log() {
    let repo = edited_sample();
    let plan = |filter: &str| Outcome::of(repo.command().arg("plan").env("ETP_LOG", filter));
    let processes = plan("etp::sys::process=info").succeeds().stderr;
    assert!(processes.contains("starts: git") && !processes.contains("close"), "{processes}");
    assert_eq!(plan("").succeeds().stderr, "");
    plan("etp=loud").refuses_with("ETP_LOG");
}
