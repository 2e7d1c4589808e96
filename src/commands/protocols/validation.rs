//! `etp validation-receipt`, and the fingerprints of the contract and the scope that a receipt names.

use camino::Utf8Path;
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Answer,
    judging::{self, Places},
};
use crate::{
    formats::{
        trust::Fingerprint,
        validation::{ValidationIdentity, ValidationReceipt},
        workflow::Checked,
    },
    report,
    reuse::{
        judge::{Judged, read_stamped},
        validation,
    },
    sys::{self, Result},
};

/// Makes a receipt from a draft, and hashes the files that it names.
pub fn create(draft: &Utf8Path, places: &Places) -> Result<Answer> {
    let draft = sys::read_settings(draft)?;
    let receipt = validation::create(draft, &places.artifact_root, Timestamp::now());
    places.answer(receipt.map(Checked::new))
}

/// Checks a receipt, its files and its age.
pub fn verify(receipt: &Utf8Path, artifact_root: &Utf8Path) -> Result<Answer> {
    let attempt = || -> Judged<_> {
        let receipt: ValidationReceipt = read_stamped(receipt)?;
        validation::verify(&receipt, artifact_root, Timestamp::now())?;
        Ok(receipt.identity())
    };
    judging::answer(None, attempt())
}

/// Tells whether the receipt stands for the expected run.
pub fn decide(receipt: &Utf8Path, expected: ValidationIdentity, places: &Places) -> Result<Answer> {
    places.decide(validation::decide(receipt, &places.artifact_root, expected, Timestamp::now()))
}

/// Prints a receipt without looking at its files or its age.
pub fn inspect(receipt: &Utf8Path) -> Result<Answer> {
    judging::answer(None, read_stamped::<ValidationReceipt>(receipt))
}

/// Prints the fingerprint of what the file means as a `Format`, so that its layout does not count.
pub fn fingerprint<Format: Serialize + DeserializeOwned>(file: &Utf8Path) -> Result<Answer> {
    let fingerprint = Fingerprint::of(&sys::read_settings::<Format>(file)?);
    report::print(format!("{fingerprint}\n"))?;
    Ok(Answer::Accepted)
}
