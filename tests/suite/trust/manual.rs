//! Runs the examples of docs/advanced/trust.md. What they leave is the sound evidence that the other tests spoil.

use std::{collections::BTreeMap, fs, process::Command};

use camino::Utf8PathBuf;
use etp::sys::{self, Digest, TemporaryFolder};
use jiff::{Timestamp, ToSpan};

use super::{json_of, read_json};
use crate::support::Outcome;

const PAGE: &str = include_str!("../../../docs/advanced/trust.md");

pub struct Manual {
    folder: TemporaryFolder,
    variables: BTreeMap<String, String>,
    commands: Vec<String>,
}

impl Manual {
    pub fn followed() -> Self {
        let mut manual = Self { folder: TemporaryFolder::new().unwrap(), variables: BTreeMap::new(), commands: vec![] };
        manual.provide();
        for block in PAGE.replace("\r\n", "\n").split("```").skip(1).step_by(2) {
            if let Some((name, text)) = block.strip_prefix("jsonc\n// ").and_then(|rest| rest.split_once('\n')) {
                let text = manual.expand(text);
                fs::write(manual.path(name), &text).unwrap();
                manual.set(&name.replace('.', "_").to_uppercase(), text);
            } else if let Some(script) = block.strip_prefix("sh\n") {
                script.replace("\\\n", "").lines().for_each(|line| manual.follow(line));
            }
        }
        manual
    }

    fn provide(&mut self) {
        let files = [
            ("SELECTION", "artifacts/selection.json"),
            ("PARTITIONS", "artifacts/partitions.json"),
            ("REPORT", "artifacts/tests.trx"),
            ("DLL", "built/Shop.dll"),
        ];
        for (name, file) in files {
            sys::write_atomic(&self.path(file), name.as_bytes()).unwrap();
            self.set(&format!("{name}_SHA256"), Digest::of(name));
            self.set(&format!("{name}_SIZE"), name.len());
        }
        [("BASE", "b"), ("HEAD", "c"), ("TREE", "d")].iter().for_each(|(name, digit)| self.set(name, digit.repeat(40)));
        self.set("TOMORROW", Timestamp::now() + 24.hours());
    }

    fn follow(&mut self, line: &str) {
        let outcome = self.etp(line).succeeds();
        match line.split_whitespace().nth(1).unwrap() {
            "validation-contract" => self.set("VALIDATION_FINGERPRINT", outcome.stdout.trim()),
            "validation-scope" => self.set("SCOPE_FINGERPRINT", outcome.stdout.trim()),
            _ if line.contains("obligation create") => {
                let identity = &json_of(&outcome)["identity"];
                self.set("OBLIGATION_ID", identity["obligationId"].as_str().unwrap());
                self.set("POLICY_FINGERPRINT", identity["policyFingerprint"].as_str().unwrap());
            }
            _ => {}
        }
        self.commands.push(line.to_owned());
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(format!("${name}"), value.to_string());
    }

    fn expand(&self, text: &str) -> String {
        self.variables.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        self.folder.path().join(name)
    }

    pub fn etp(&self, line: &str) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_etp"));
        Outcome::of(command.current_dir(self.folder.path()).args(self.expand(line).split_whitespace().skip(1)))
    }

    /// The page's line for a command.
    pub fn line(&self, command: &str) -> &str {
        self.commands.iter().find(|line| line.contains(command)).unwrap()
    }

    pub fn again(&self, command: &str) -> Outcome {
        self.etp(self.line(command))
    }

    /// Runs a command while a file has `new` in place of `old`.
    #[track_caller]
    pub fn with_edit(&self, command: &str, file: &str, old: &str, new: &str) -> Outcome {
        let original = fs::read_to_string(self.path(file)).unwrap();
        assert!(original.contains(old), "{file} lacks {old}");
        fs::write(self.path(file), original.replace(old, new)).unwrap();
        let outcome = self.again(command);
        fs::write(self.path(file), original).unwrap();
        outcome
    }
}

#[test]
fn the_examples_end_in_reuse() {
    let manual = Manual::followed();
    for command in ["validation-receipt decide", "green-tree decide", "build-certification decide"] {
        let decision = json_of(&manual.again(command).succeeds());
        assert!(decision["decision"] == "reuse" && decision["expected"] == decision["actual"], "{decision}");
    }
    let seal = read_json(&manual.path("seal.json"));
    assert_eq!(seal["recordSha256"], Digest::of_file(&manual.path("trusted-record.json")).unwrap().to_string());
    assert_eq!(seal["copyCandidates"].as_array().unwrap().len(), 3);
}
