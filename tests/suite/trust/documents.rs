//! Fingerprints, validation receipts and build certification.

use std::{convert::identity, fs, thread};

use etp::{
    formats::{certification::Certification, trust::Objection, validation::ValidationReceipt},
    reuse::{certification, judge::read_stamped, validation},
};
use jiff::{Timestamp, ToSpan};

use super::{NONE, accepted_edits, assert_refused, json_of, manual::Manual, restamped, unguarded_files};

#[test]
fn a_fingerprint_follows_the_meaning_of_its_file() {
    let manual = Manual::followed();
    let contract = |old, new| manual.with_edit("validation-contract", "contract.json", old, new);
    let scope = |old, new| manual.with_edit("validation-scope", "scope.json", old, new);
    let usual = contract("0.8", "0.8").succeeds().stdout;
    for (old, new) in [("0.8", "80e-2"), (": 30", ": 3.0E1"), ("\n", "\r\n"), ("\"workflow\"", "\"Workflow\"")] {
        assert_eq!(contract(old, new).stdout, usual, "{new}");
    }
    for (old, new) in [("0.8", "0.81"), ("\"sdk\"", "\"SDK\""), ("24.04", "26.04")] {
        assert_ne!(contract(old, new).succeeds().stdout, usual, "{new}");
    }
    assert_eq!(
        scope(": 12,", ": 1.2e1,").succeeds().stdout,
        scope("\"build\", \"tests\"", "\"tests\", \"build\"").stdout
    );

    contract("\"image\"", "\"sdk\"").refuses_with("`sdk` is given twice");
    contract("\"sdk\": \"10.0.401\", \"image\": \"ubuntu-24.04\"", "").refuses_with("at least one input");
    contract("\"workflow\": \"CI\",", "").refuses_with("`workflow` is missing");
    contract("\"limits\"", "\"budgets\"").refuses_with("unknown key `budgets`");
    contract(": 30", ": 9007199254740993").refuses_with("too large");
    contract(".v1", ".v2").refuses_with("unknown value");
    scope(": 12,", ": 1.5,").refuses_with("whole number");
    scope("\"build\"", "\"tests\"").refuses_with("none twice");
}

#[test]
fn no_change_to_a_receipt_or_its_files_is_reused() {
    let manual = Manual::followed();
    let (file, root) = (manual.path("receipt.json"), manual.path("artifacts"));
    let expected = read_stamped::<ValidationReceipt>(&file).unwrap().identity();
    let reason_at = |now| validation::decide(&file, &root, expected.clone(), now).reason;
    let is_reused = || reason_at(Timestamp::now()).is_none();
    assert_eq!(accepted_edits(&file, identity, is_reused), NONE);
    assert_eq!(unguarded_files(&root, &["tests.trx"], is_reused), NONE);
    // Hashes do not stop a forger, but even a forger cannot make a receipt stand for another tree, contract or scope.
    assert_eq!(
        accepted_edits(&file, restamped, is_reused),
        ["/artifacts/0 removed", "/testedHead", "/validity/fromUtc"]
    );
    assert_eq!(reason_at(Timestamp::now() + 24.hours()), Some(Objection::Expired));
    assert_eq!(reason_at(Timestamp::now() - 1.hour()), Some(Objection::NotYetValid));

    let decide = "validation-receipt decide";
    assert_refused(&manual.etp(&manual.line(decide).replace("$TREE", "$HEAD")), 2, "tested-tree-mismatch");
    assert_refused(&manual.with_edit(decide, "receipt.json", "{", "["), 2, "evidence-malformed");
    assert_refused(&manual.with_edit("receipt verify", "artifacts/tests.trx", "R", "r"), 2, "artifact-mismatch");
    fs::remove_file(&file).unwrap();
    assert_refused(&manual.again(decide), 2, "evidence-missing");
}

#[test]
fn a_receipt_is_made_only_of_a_success_within_the_limits() {
    let manual = Manual::followed();
    let create = |old: &str, new: &str| manual.with_edit("receipt create", "receipt-draft.json", old, new);
    let of_sizes = |sizes: &[u64]| {
        let file = |(index, &size): (usize, &u64)| {
            fs::File::create(manual.path(&format!("artifacts/{index}"))).unwrap().set_len(size).unwrap();
            format!("\"{index}\"")
        };
        create("\"tests.trx\"", &Vec::from_iter(sizes.iter().enumerate().map(file)).join(","))
    };
    of_sizes(&[1; 128]).succeeds();
    for sizes in [&[1; 129][..], &[(64 << 20) + 1], &[64 << 20, 64 << 20, 1]] {
        assert_refused(&of_sizes(sizes), 2, "artifact-limit-exceeded");
    }
    assert_refused(&create("success", "cancelled"), 2, "validation-not-successful");
    create("tests.trx", "../receipt.json").refuses_with("not a plain relative path");

    let dated = format!("\"completedAtUtc\": \"{}\", \"outcome\"", Timestamp::now());
    assert_eq!(create("\"outcome\"", &dated).succeeds().stdout, create("\"outcome\"", &dated).stdout);
}

#[test]
fn only_a_valid_seal_spends_a_nonce_and_only_once() {
    let manual = Manual::followed();
    let (verify, seal) = ("certification verify", "certification seal");
    fs::remove_dir_all(manual.path("nonces")).unwrap();
    manual.again(verify).succeeds();
    assert_refused(&manual.again("certification decide"), 3, "certification-not-sealed");
    assert_refused(&manual.with_edit(seal, "built/Shop.dll", "D", "d"), 2, "artifact-mismatch");
    assert_refused(&manual.with_edit(seal, "build-proposal.json", "release", "other"), 3, "verifier-identity-mismatch");
    assert!(!manual.path("nonces").exists());

    let sealers =
        thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| manual.again(seal))).map(|it| it.join().unwrap()));
    let (sealed, refused): (Vec<_>, Vec<_>) = sealers.iter().partition(|outcome| outcome.code == 0);
    refused.iter().for_each(|outcome| assert_refused(outcome, 3, "nonce-reused"));
    assert!(matches!(sealed[..], [only] if json_of(only)["proposal"]["nonce"] == "4711-1-build"));
    manual.again(verify).succeeds();
}

#[test]
fn no_change_to_a_certification_or_its_files_is_reused() {
    let manual = Manual::followed();
    let [file, root, nonces] = ["certification.json", "built", "nonces"].map(|name| manual.path(name));
    let expected = read_stamped::<Certification>(&file).unwrap().proposal.identity();
    let reason_at = |now| certification::decide(&file, &root, &nonces, expected.clone(), now).reason;
    let is_reused = || reason_at(Timestamp::now()).is_none();
    assert_eq!(accepted_edits(&file, restamped, is_reused), NONE);
    assert_eq!(unguarded_files(&root, &[""], is_reused), NONE);
    assert_eq!(reason_at(Timestamp::now() + 25.hours()), Some(Objection::Expired));
    fs::write(root.join("Extra.dll"), "").unwrap();
    assert!(!is_reused());
}
