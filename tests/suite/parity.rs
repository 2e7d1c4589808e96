//! `etp test --all` against `dotnet test`, over a matrix of runners, versions and settings.
//!
//! fixtures/parity has a folder for each mode of `dotnet test`, and in it a project for each runner.

use std::{collections::BTreeMap, fs, process::Command};

use camino::Utf8Path;
use etp::sys::Element;
use rayon::prelude::*;

use crate::support::{self, Outcome, Repo};

const TESTS: [&str; 6] = ["Breaks", "Passes", "Posts", "Skips", "Waits", "Weighs"];

/// What each test that ran saw, by `Project.Method`.
fn witnessed(folder: &Utf8Path) -> BTreeMap<String, String> {
    let notes = folder.read_dir_utf8().unwrap().map(Result::unwrap);
    notes.map(|note| (note.file_name().to_owned(), fs::read_to_string(note.path()).unwrap())).collect()
}

#[track_caller]
fn assert_same(by_etp: &BTreeMap<String, String>, by_dotnet: &BTreeMap<String, String>) {
    for test in by_etp.keys().chain(by_dotnet.keys()) {
        assert_eq!(by_etp.get(test), by_dotnet.get(test), "{test} under etp, and under dotnet test");
    }
}

fn run(command: &mut Command, witness: &Utf8Path) -> Outcome {
    fs::create_dir_all(witness).unwrap();
    Outcome::of(command.env("WITNESS_FOLDER", witness).env("SHOP_CURRENCY", "EUR").env("DOTNET_CLI_UI_LANGUAGE", "en"))
}

/// The tests that `dotnet test` calls failed, as `Project.Method`. It is started in the folder of the project's mode.
fn failed_under_dotnet(repo: &Repo, project: &Utf8Path) -> Vec<String> {
    let mode = project.parent().unwrap();
    let mut command = repo.isolate(support::dotnet().command());
    command.current_dir(mode).args(["test", "--no-build"]).args(mode.ends_with("platform").then_some("--project"));
    let outcome = run(command.arg(project), &repo.scratch("dotnet"));
    let is_failed = |test: &&&str| {
        let names_it = |line: &str| line.split([' ', '.']).any(|word| word == **test);
        let mut lines = outcome.stdout.lines().map(str::trim_start);
        lines.any(|line| {
            let told = line.strip_prefix("failed ").or(line.strip_prefix("Failed "));
            told.or(line.split_once("error test failed: ").map(|(_, rest)| rest)).is_some_and(names_it)
        })
    };
    TESTS.iter().filter(is_failed).map(|test| format!("{}.{test}", project.file_name().unwrap())).collect()
}

fn failed_in_junit(repo: &Repo) -> Vec<String> {
    let report = Element::parse(&fs::read(repo.scratch("junit.xml")).unwrap()).unwrap();
    assert!(!report.descendants().any(|element| element.is("error")), "a runner broke, or a test was called missing");
    let mut failed = Vec::new();
    for suite in &report.children {
        let project = suite.attribute("name").unwrap().split(' ').next().unwrap();
        for case in suite.children.iter().filter(|case| case.child("failure").is_some()) {
            failed.push(format!("{project}.{}", case.attribute("name").unwrap()));
        }
    }
    failed.sort();
    failed
}

#[test]
fn every_test_sees_and_ends_as_under_dotnet_test() {
    let repo = Repo::from_fixture("parity");
    let etp_test = |flags: &[&str], witness: &str| {
        let mut command = repo.command();
        command.env_remove("UseSharedCompilation").args(["test", "--junit", "../junit.xml"]).args(flags);
        let outcome = run(&mut command, &repo.scratch(witness));
        assert_eq!(outcome.code, 1, "{}{}", outcome.stdout, outcome.stderr);
        (witnessed(&repo.scratch(witness)), failed_in_junit(&repo))
    };
    let (seen, failed) = etp_test(&["--all"], "all");

    let modes = ["bridge", "platform", "vstest"].map(|mode| repo.path().join(mode).read_dir_utf8().unwrap());
    let entries = modes.into_iter().flatten().map(|entry| entry.unwrap().into_path());
    let projects = Vec::from_iter(entries.filter(|path| path.is_dir() && !path.ends_with("TestResults")));
    let mut expected: Vec<_> = projects.par_iter().flat_map(|project| failed_under_dotnet(&repo, project)).collect();
    expected.sort();
    let expected_to_see = witnessed(&repo.scratch("dotnet"));
    assert_eq!(expected.iter().filter(|test| test.ends_with(".Breaks")).count(), projects.len(), "{expected:?}");
    assert_same(&seen, &expected_to_see);
    assert_eq!(failed, expected);

    // Now etp adds a filter of its own to each project's. Only `Breaks` and `Posts` reach this edit.
    repo.edit("Witness.cs", "on purpose", "as planned");
    let (seen, failed) = etp_test(&["--no-reuse"], "some");
    let is_reached = |test: &String| test.ends_with(".Breaks") || test.ends_with(".Posts");
    assert_same(&seen, &expected_to_see.into_iter().filter(|(test, _)| is_reached(test)).collect());
    assert_eq!(failed, Vec::from_iter(expected.into_iter().filter(is_reached)));
}
