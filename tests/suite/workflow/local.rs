//! The local loop, and what collects its files.

use std::{fs, os::unix::fs::symlink};

use etp::{
    formats::{workflow::layout, workflow_receipt::Uncertified},
    reuse::run_root::RunRoot,
    sys::{ArtifactTable, Lock},
};

use super::{outputs, receipt};
use crate::support::{Outcome, Repo};

fn etp(repo: &Repo, words: &str) -> Outcome {
    Outcome::of(repo.command().args(words.split(' ')).env_remove("CI").env_remove("TF_BUILD"))
}

#[test]
fn a_local_run_builds_incrementally_and_certifies_nothing() {
    let repo = Repo::sample();
    repo.edit("src/Other/Greeter.cs", r#""Hello, " + name"#, r#"$"Hello, {name}""#).commit("change");
    let run = "workflow affected-tests run --local --base-ref HEAD~1 --keep-runs 1 --github-output ../outputs";
    let run_once = || {
        let receipt = receipt(&etp(&repo, run));
        assert_eq!((Vec::from_iter(receipt.reason_codes), receipt.tests.passed), (vec![Uncertified::Local], 1));
        assert!(receipt.artifacts.get(layout::DURATIONS).is_none());
        RunRoot::open(outputs(&repo)["run-root"].as_ref()).unwrap()
    };
    let first = run_once();
    let stable = first.state.build.clone().unwrap().output_root.unwrap();
    let files = ArtifactTable::scan(&stable, &["out/obj"]).unwrap();
    let compiled = stable.join(&*files.iter().find(|file| file.path.ends_with("debug/Other.dll")).unwrap().path);
    let compiled_at = || compiled.metadata().unwrap().modified().unwrap();
    let (before, second) = (compiled_at(), run_once());
    assert_eq!(compiled_at(), before);
    assert!(!first.path.exists() && !second.path.join(layout::OUTPUTS).exists());
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");

    let lease = Lock::try_acquire(&stable.join(".etp-lease.lock")).unwrap();
    etp(&repo, &format!("{run} --build-lease-timeout 0")).refuses_with("local-build-root-busy");
    assert!(etp(&repo, "local gc --max-bytes 0").succeeds().stdout.contains("a run is using it"));
    drop(lease);
    etp(&repo, &format!("{run} --build-output-root inside")).refuses_with("must lie apart");
    Outcome::of(repo.command().args(run.split(' ')).env("CI", "true")).refuses_with("leave out --local");

    etp(&repo, "local gc").succeeds();
    assert!(etp(&repo, "local gc --max-bytes 0 --dry-run").succeeds().stdout.contains(stable.as_str()));
    assert!(compiled.exists());
    etp(&repo, "local gc --max-bytes 0").succeeds();
    assert!(!compiled.exists() && second.path.exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_the_path_of_the_receipt() {
    let repo = Repo::evaluated_sample();
    let mut command = repo.isolate(std::process::Command::new("script"));
    let line = "\"$ETP\" workflow affected-tests run --base-ref HEAD --run-root ../run";
    command.args(["--quiet", "--return", "--command", line, "/dev/null"]).env("ETP", env!("CARGO_BIN_EXE_etp"));
    let screen = Outcome::of(command.env_remove("CI")).succeeds().stdout;
    let file = screen.trim_end().rsplit_once("The receipt is ").unwrap_or_else(|| panic!("{screen}")).1;
    assert!(file.ends_with(layout::RECEIPT) && repo.path().join(file).is_file(), "{screen}");
}

#[test]
fn gc_takes_only_what_carries_the_marker_and_follows_no_link() {
    let repo = Repo::empty();
    let builds = repo.scratch("work/local-build/key");
    let make = |name: &str, is_marked: bool| {
        let root = builds.join(name);
        fs::create_dir_all(root.join("out")).unwrap();
        fs::write(root.join("out/file"), "1234").unwrap();
        fs::write(root.join(".etp-root"), if is_marked { "etp.local-build-root.v1" } else { "mine" }).unwrap();
        root.join("out/file")
    };
    let (own, foreign, with_link) = (make("own", true), make("foreign", false), make("with-link", true));
    let elsewhere = make("../../elsewhere", true);
    symlink(repo.scratch("work/elsewhere"), builds.join("linked")).unwrap();
    symlink(repo.scratch("work/elsewhere"), builds.join("with-link/out/link")).unwrap();

    let report = etp(&repo, "local gc --max-bytes 0 --root ../work").succeeds().stdout;
    assert!(report.ends_with("8 bytes before, 4 after\n"), "{report}");
    assert_eq!([own, foreign, with_link, elsewhere].map(|file| file.exists()), [false, true, true, true]);
    etp(&repo, "local gc --root ..").refuses_with("is no work root");

    let empty = repo.cache().join("workspaces/empty");
    fs::create_dir_all(empty.join("runs")).unwrap();
    etp(&repo, "local gc").succeeds();
    assert!(!empty.exists());
}
