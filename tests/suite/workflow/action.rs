//! The script behind action.yml.

use std::fs;

use camino::Utf8Path;
use etp::sys::{self, Digest};

use super::{Checkout, outputs};
use crate::support::{Outcome, Repo};

const ETP: &str = env!("CARGO_BIN_EXE_etp");
const COMMIT: &str = "0123456789012345678901234567890123456789";

fn action(checkout: &Checkout, command: &str, variables: &[(&str, &str)]) -> Outcome {
    let repo = checkout.repo;
    fs::write(repo.scratch("outputs"), "").unwrap();
    let mut shell = checkout.shell(&format!("{}/scripts/action {command}", env!("CARGO_MANIFEST_DIR")));
    shell.env("PACKAGE_SOURCE", Utf8Path::new(ETP).parent().unwrap()).env("GITHUB_PATH", repo.scratch("path"));
    shell.env("GITHUB_SHA", repo.git(&["rev-parse", "HEAD"])).envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", "push"),
        ("GITHUB_REF", "refs/heads/main"),
        ("GITHUB_BASE_REF", ""),
        ("GITHUB_REPOSITORY", "acme/shop"),
        ("GITHUB_WORKFLOW", "Tests, nightly"),
        ("GITHUB_JOB", "test"),
        ("RUNNER_OS", "Linux"),
        ("RUNNER_ARCH", "X64"),
    ]);
    Outcome::of(shell.envs(variables.iter().copied()))
}

/// As actions/checkout makes it by default.
fn shallow_clone<'a>(repo: &'a Repo, name: &str) -> Checkout<'a> {
    let path = repo.scratch(name);
    repo.git(&["clone", "--quiet", "--depth=1", &format!("file://{}", repo.path()), path.as_str()]);
    Checkout { repo, path }
}

#[test]
fn with_no_inputs_the_action_keeps_a_store_for_the_cache() {
    let repo = Repo::sample();
    let first = shallow_clone(&repo, "first");
    action(&first, "pin", &[("ACTION_REF", "main")]).refuses_with("full commit id");
    action(&first, "pin", &[("COMMAND", "run")]).succeeds();
    assert!(outputs(&repo)["cache-key"].starts_with("etp-store-"));
    action(&first, "pin", &[("COMMAND", "run"), ("STORE", "../store")]).succeeds();
    assert!(!outputs(&repo).contains_key("cache-key"));
    action(&first, "install", &[("WANTED_VERSION", "latest")]).refuses_with("correct etp-version");

    let inputs = [("PARTITIONS", "2"), ("ARGUMENTS", "\n-p 'Note=two $words'\n"), ("BUILD_CONFIGURATION", "Release")];
    action(&first, "plan", &inputs).succeeds();
    assert_eq!((&*outputs(&repo)["outcome"], &*outputs(&repo)["partition-count"]), ("forced-full", "2"));
    action(&first, "run", &[("OUTPUTS_COPY", "../new/outputs")]).succeeds();
    assert!(repo.scratch("new/outputs").is_file());
    assert_eq!((&*outputs(&repo)["outcome"], &*outputs(&repo)["save-default"]), ("conservative-fallback", "true"));

    repo.write("notes.md", "text").commit("notes");
    let branch = [("GITHUB_REF", "refs/heads/other")];
    action(&shallow_clone(&repo, "second"), "run", &branch).succeeds();
    assert_eq!((&*outputs(&repo)["outcome"], &*outputs(&repo)["save-own"]), ("empty", "true"));
    assert!(!outputs(&repo).contains_key("save-default"));
}

#[test]
fn the_action_takes_a_released_program_only_if_it_matches_its_hash() {
    let repo = Repo::bare_folder();
    repo.commit("base");
    let checkout = Checkout::of(&repo, "runner");
    let version = env!("CARGO_PKG_VERSION");
    let asset = repo.scratch(&format!("host/acme/etp/releases/download/v{version}/etp-{COMMIT}-Linux-X64"));
    let program = format!("#!/bin/sh\necho etp {version}\n");
    let host = format!("file://{}", repo.scratch("host"));
    let install = |hashed: &str| {
        sys::write_atomic(&asset, program.as_bytes()).unwrap();
        fs::write(format!("{asset}.sha256"), format!("{}  name\n", Digest::of(hashed))).unwrap();
        let release = [("ACTION_REF", COMMIT), ("ACTION_REPOSITORY", "acme/etp"), ("GITHUB_SERVER_URL", &host)];
        action(&checkout, "install", &[&release[..], &[("PACKAGE_SOURCE", ""), ("WANTED_VERSION", version)]].concat())
    };
    install("another").refuses_with("does not match its SHA-256");
    install(&program).succeeds();
    assert_eq!(fs::read_to_string(repo.scratch(&format!("etp-{COMMIT}/bin/etp"))).unwrap(), program);
}
