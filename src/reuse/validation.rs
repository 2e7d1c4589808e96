//! Validation receipts: portable proof that files are those of a finished run. Who made one is the caller's to know.

use camino::Utf8Path;
use jiff::Timestamp;

use super::judge::{read_stamped, same_repository, table_of};
use crate::{
    formats::{
        trust::{Decision, Fingerprint, LaneOutcome, Objection, Refusal, Validity},
        validation::{ReceiptDraft, ValidationIdentity, ValidationReceipt, ValidationSchema},
    },
    sys::InnerPath,
};

const MOST_FILES: usize = 128;
const LARGEST_FILE: u64 = 64 << 20;
const LARGEST_TOTAL: u64 = 128 << 20;

pub fn create(draft: ReceiptDraft, root: &Utf8Path, now: Timestamp) -> Result<ValidationReceipt, Refusal> {
    let size = |path: &InnerPath| path.find(root).ok().and_then(|file| file.metadata().ok()).map_or(0, |it| it.len());
    within_limits(draft.artifacts.iter().map(|path| (path, size(path))))?;
    let receipt = ValidationReceipt {
        schema_version: ValidationSchema::Current,
        repository: draft.repository,
        tested_head: draft.tested_head,
        tested_tree: draft.tested_tree,
        outcome: draft.outcome,
        validation_fingerprint: Fingerprint::of(&draft.contract),
        scope_fingerprint: Fingerprint::of(&draft.scope),
        contract: draft.contract,
        scope: draft.scope,
        validity: Validity::new(draft.completed_at_utc.unwrap_or(now), draft.valid_for_hours),
        artifacts: table_of(root, &draft.artifacts)?,
    };
    check_content(&receipt, now)?;
    Ok(receipt)
}

pub fn verify(receipt: &ValidationReceipt, root: &Utf8Path, now: Timestamp) -> Result<(), Refusal> {
    check_content(receipt, now)?;
    within_limits(receipt.artifacts.iter().map(|artifact| (&artifact.path, artifact.size)))?;
    Ok(receipt.artifacts.verify(root)?)
}

pub fn decide(
    file: &Utf8Path,
    root: &Utf8Path,
    expected: ValidationIdentity,
    now: Timestamp,
) -> Decision<ValidationIdentity> {
    let receipt = read_stamped::<ValidationReceipt>(file);
    let actual = receipt.as_ref().ok().map(ValidationReceipt::identity);
    let finding = receipt.and_then(|receipt| {
        compare(&receipt.identity(), &expected)?;
        verify(&receipt, root, now)
    });
    Decision::new(expected, actual, finding)
}

pub(super) fn compare(actual: &ValidationIdentity, expected: &ValidationIdentity) -> Result<(), Refusal> {
    same_repository(&actual.repository, &expected.repository)?;
    Objection::Tree.unless_equal("tested tree", &actual.tree, &expected.tree)?;
    Objection::Contract.unless_equal("contract", &actual.validation_fingerprint, &expected.validation_fingerprint)?;
    Objection::Scope.unless_equal("scope", &actual.scope_fingerprint, &expected.scope_fingerprint)
}

fn check_content(receipt: &ValidationReceipt, now: Timestamp) -> Result<(), Refusal> {
    let contract = Fingerprint::of(&receipt.contract);
    let scope = Fingerprint::of(&receipt.scope);
    Objection::Altered.unless_equal("contract's fingerprint", &contract, &receipt.validation_fingerprint)?;
    Objection::Altered.unless_equal("scope's fingerprint", &scope, &receipt.scope_fingerprint)?;
    Objection::NotSuccessful.unless_equal("outcome", &receipt.outcome, &LaneOutcome::Success)?;
    receipt.validity.check(now)
}

/// Goes by sizes alone, so that nothing large is read.
fn within_limits<'a>(files: impl ExactSizeIterator<Item = (&'a InnerPath, u64)>) -> Result<(), Refusal> {
    Objection::TooLarge
        .unless(files.len() <= MOST_FILES, format_args!("a receipt holds at most {MOST_FILES} files"))?;
    let mut total = 0;
    for (path, size) in files {
        Objection::TooLarge.unless(size <= LARGEST_FILE, format_args!("{path} is over {} MiB", LARGEST_FILE >> 20))?;
        total += size;
    }
    Objection::TooLarge.unless(total <= LARGEST_TOTAL, format_args!("the files total over {} MiB", LARGEST_TOTAL >> 20))
}
