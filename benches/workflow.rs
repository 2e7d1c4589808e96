//! The share of a workflow run that is etp's own: its wall time, less that of MSBuild and of the test processes.
//!
//! `ETP_BENCH_REPOSITORY` names a repository whose last commit is the change. Without it, the sample shop is used.

#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::{fs, time::Instant};

use etp::{formats::workflow_receipt::WorkflowReceipt, sys};
use support::{Outcome, Repo};

const WARM_ROUNDS: usize = 3;

fn main() {
    let repo = Repo::from_fixture("sample");
    repo.write("Directory.Build.targets", "<Project />").commit("a change that affects every project");
    let named = std::env::var("ETP_BENCH_REPOSITORY").map(|path| sys::real_path(path.as_ref()).unwrap());
    let workspace = named.unwrap_or(repo.path().to_owned());
    for round in 0..=WARM_ROUNDS {
        // As on a new runner, the build starts from nothing. The first round has not even etp's compiled evaluator.
        let checkout = repo.scratch("checkout");
        let _ = fs::remove_dir_all(&checkout);
        repo.git(&["clone", "--quiet", workspace.as_str(), checkout.as_str()]);
        let mut run = repo.command();
        run.current_dir(checkout).env("ETP_CACHE_DIR", repo.scratch("empty cache"));
        // With one process at a time, their times add up to wall time. The build is as a user's would be.
        run.args(["workflow", "affected-tests", "run", "--base-ref", "HEAD~1", "--max-parallelism", "1"]);
        run.env_remove("UseSharedCompilation").env_remove("RunAnalyzers");
        let start = Instant::now();
        let outcome = Outcome::of(&mut run);
        let wall = start.elapsed().as_millis() as u64;
        let receipt: WorkflowReceipt = serde_json::from_str(&outcome.succeeds().stdout).unwrap();
        let (build, tests) = (receipt.build_milliseconds, receipt.savings.tests.unwrap().actual_milliseconds);
        let own = wall - build - tests;
        println!(
            "{} cache, {} tests: {wall} ms, of which MSBuild {build}, test processes {tests}, etp {own} ({:.1}%): \
             planning {}, around the build {}",
            if round == 0 { "cold" } else { "warm" },
            receipt.tests.passed,
            100.0 * own as f64 / wall as f64,
            receipt.planning_milliseconds,
            receipt.build_phase_elapsed_milliseconds - build,
        );
    }
}
