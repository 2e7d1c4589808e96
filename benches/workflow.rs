//! etp's own time in a pull request's job on a hosted runner, against `dotnet test`. Its own time is its wall time, less
//! that of MSBuild and of the test processes.
//!
//! Each job has a new clone and an empty cache, and the store holds one run of the default branch.
//! `ETP_BENCH_REPOSITORY` names a repository whose last commit is the change, and `ETP_BENCH_SOLUTION` what `dotnet test`
//! is to be given there. Without them, the sample shop is used.

#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::{env, fs, process::Command, time::Instant};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{formats::workflow_receipt::WorkflowReceipt, sys};
use support::{Outcome, Repo};

const ROUNDS: usize = 3;

fn main() {
    let repo = Repo::from_fixture("sample");
    repo.write("Directory.Build.targets", "<Project />").commit("a change that affects every project");
    let named = env::var("ETP_BENCH_REPOSITORY").map(|path| sys::real_path(path.as_ref()).unwrap());
    let source = named.unwrap_or(repo.path().to_owned());

    let first = job(&repo, &clone(&repo, &source, "HEAD~1"), None);
    let mut shares = Vec::new();
    for round in 1..=ROUNDS {
        let mut plain = repo.isolate(support::dotnet().command());
        plain.arg("test").args(env::var("ETP_BENCH_SOLUTION"));
        let (_, dotnet_test) = timed(&mut plain, &clone(&repo, &source, "HEAD"));
        println!("dotnet test: {dotnet_test} ms");
        if round == 1 {
            first.tell("the first run of the default branch", dotnet_test);
        }
        let request = job(&repo, &clone(&repo, &source, "HEAD"), Some(round));
        shares.push(request.tell("a pull request", dotnet_test));
    }
    shares.sort_by(f64::total_cmp);
    println!("etp's own time in a pull request is {:.1}% of dotnet test, by the median", shares[ROUNDS / 2]);
}

/// The default branch is at the commit before the change.
fn clone(repo: &Repo, source: &Utf8Path, revision: &str) -> Utf8PathBuf {
    let checkout = repo.scratch("checkout");
    let _ = fs::remove_dir_all(&checkout);
    repo.git(&["clone", "--quiet", source.as_str(), checkout.as_str()]);
    repo.git(&["-C", checkout.as_str(), "update-ref", "refs/remotes/origin/main", "HEAD~1"]);
    repo.git(&["-C", checkout.as_str(), "checkout", "--quiet", "--detach", revision]);
    checkout
}

/// The build is as a user's would be.
fn timed(command: &mut Command, checkout: &Utf8Path) -> (Outcome, u64) {
    command.current_dir(checkout).env_remove("UseSharedCompilation").env_remove("RunAnalyzers");
    let start = Instant::now();
    let outcome = Outcome::of(command).succeeds();
    (outcome, start.elapsed().as_millis() as u64)
}

struct Job {
    receipt: WorkflowReceipt,
    wall: u64,
}

/// Of a pull request with that number, or else of the default branch.
fn job(repo: &Repo, checkout: &Utf8Path, pull_request: Option<usize>) -> Job {
    let cache = repo.scratch("empty cache");
    let _ = fs::remove_dir_all(&cache);
    let mut run = repo.command();
    // With one process at a time, their times add up to wall time.
    run.args(["workflow", "affected-tests", "run", "--store", "../store", "--max-parallelism", "1"]);
    run.env("ETP_CACHE_DIR", cache).env("CI_COMMIT_SHA", repo.git(&["-C", checkout.as_str(), "rev-parse", "HEAD"]));
    run.env("GITLAB_CI", "true").envs(["CI_DEFAULT_BRANCH", "CI_COMMIT_BRANCH"].map(|name| (name, "main")));
    let projects = ["CI_PROJECT_PATH", "CI_MERGE_REQUEST_PROJECT_PATH", "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH"];
    run.envs(projects.map(|name| (name, "acme/shop")));
    run.envs(pull_request.map(|number| ("CI_MERGE_REQUEST_IID", number.to_string())));
    let (outcome, wall) = timed(&mut run, checkout);
    Job { receipt: serde_json::from_str(&outcome.stdout).unwrap(), wall }
}

impl Job {
    /// Returns etp's own time, in percent of that of `dotnet test`.
    fn tell(&self, what: &str, dotnet_test: u64) -> f64 {
        let Self { receipt, wall } = self;
        let build = receipt.build_milliseconds;
        let tests = receipt.savings.tests.as_ref().map_or(0, |tests| tests.actual_milliseconds);
        let own = wall - build - tests;
        let share = 100.0 * own as f64 / dotnet_test as f64;
        println!(
            "{what}, {} tests run and {} methods reused: {wall} ms, of which MSBuild {build}, test processes {tests}, \
             etp {own} ({share:.1}%): planning {}, around the build {}",
            receipt.tests.passed,
            receipt.recorded_results.as_ref().map_or(0, |used| used.reused_methods),
            receipt.planning_milliseconds,
            receipt.build_phase_elapsed_milliseconds.saturating_sub(build),
        );
        share
    }
}
