//! Snapshots and checkpoints. Only `story` builds anything; the rest run on the made-up projects of `world`.

mod checkpoints;
mod model;
mod storage;
mod story;
mod world;

use std::fs;

use camino::Utf8Path;
use etp::sys::ArtifactTable;
use serde_json::Value;

use crate::support::{Outcome, Repo};

/// Runs a command line whose words hold no space. `~/` stands for the folder beside the repository.
fn etp(repo: &Repo, line: &str) -> Outcome {
    Outcome::of(&mut command(repo, line))
}

fn command(repo: &Repo, line: &str) -> std::process::Command {
    let word = |word: &str| word.strip_prefix("~/").map_or(word.to_owned(), |name| repo.scratch(name).to_string());
    let mut command = repo.command();
    command.args(line.split_whitespace().map(word)).env_remove("CI").env_remove("TF_BUILD");
    command
}

#[track_caller]
fn receipt(outcome: Outcome, code: i32) -> Value {
    assert_eq!(outcome.code, code, "{outcome:#?}");
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{error}: {outcome:#?}"))
}

#[track_caller]
fn assert_reason(receipt: &Value, code: &str) {
    assert!(receipt["reasonCodes"].as_array().unwrap().iter().any(|found| found == code), "no {code}: {receipt:#}");
}

/// Calls `check` with one bit flipped in turn in every `step`th byte of each file, and mends the file again.
fn flip_bytes(folder: &Utf8Path, step: usize, mut check: impl FnMut(&str)) {
    for artifact in ArtifactTable::scan(folder, &[""]).unwrap().iter() {
        let file = folder.join(&*artifact.path);
        let whole = fs::read(&file).unwrap();
        for at in (0..whole.len()).step_by(step) {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            fs::write(&file, damaged).unwrap();
            check(&format!("byte {at} of {}", &*artifact.path));
        }
        fs::write(&file, whole).unwrap();
    }
}
