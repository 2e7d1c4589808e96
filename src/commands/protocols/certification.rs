//! `etp build-certification`: checks and seals a claim that a tree built into certain files.

use camino::Utf8Path;
use jiff::Timestamp;

use super::{Answer, judging::Places};
use crate::{
    formats::{
        certification::{BuildIdentity, BuildProposal},
        trust::Name,
        workflow::Checked,
    },
    reuse::{
        certification,
        judge::{Judged, read_claim},
    },
    sys::Result,
};

/// Checks a proposal against its files, and spends nothing.
pub fn verify(proposal: &Utf8Path, verifier: &Name, places: &Places) -> Result<Answer> {
    let attempt = || -> Judged<_> {
        let proposal: BuildProposal = read_claim(proposal)?;
        certification::verify(&proposal, &places.artifact_root, verifier, Timestamp::now())?;
        Ok(proposal.identity())
    };
    places.answer(attempt())
}

/// Checks a proposal, spends its nonce, and prints the certification.
pub fn seal(proposal: &Utf8Path, verifier: &Name, nonces: &Utf8Path, places: &Places) -> Result<Answer> {
    let attempt = || -> Judged<_> {
        let proposal = read_claim(proposal)?;
        let sealed = certification::seal(proposal, &places.artifact_root, verifier, nonces, Timestamp::now())?;
        Ok(Checked::new(sealed))
    };
    places.answer(attempt())
}

/// Tells whether the certification in the file stands for the expected build.
pub fn decide(file: &Utf8Path, expected: BuildIdentity, nonces: &Utf8Path, places: &Places) -> Result<Answer> {
    places.decide(certification::decide(file, &places.artifact_root, nonces, expected, Timestamp::now()))
}
