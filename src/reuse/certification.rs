//! Build certification. Only `seal` writes: it spends the proposal's nonce by filing the certification under it.

use camino::Utf8Path;
use jiff::Timestamp;

use super::{
    judge::{Judged, read_stamped, same_repository},
    stamp::stamped,
};
use crate::{
    formats::{
        certification::{BuildIdentity, BuildProposal, Certification, CertificationSchema},
        trust::{Decision, Name, Objection, Refusal},
    },
    sys::{self, Digest},
};

pub fn verify(proposal: &BuildProposal, root: &Utf8Path, verifier: &Name, now: Timestamp) -> Result<(), Refusal> {
    Objection::Verifier.unless_equal("verifier", &proposal.verifier_identity, verifier)?;
    let expiry = proposal.expires_at_utc;
    Objection::Expired.unless(now < expiry, format_args!("it expired at {expiry}"))?;
    Objection::Artifact.unless(!proposal.artifacts.is_empty(), "the proposal lists no file")?;
    Ok(proposal.artifacts.verify_exactly(root, &[""])?)
}

pub fn seal(
    proposal: BuildProposal,
    root: &Utf8Path,
    verifier: &Name,
    nonces: &Utf8Path,
    now: Timestamp,
) -> Judged<Certification> {
    verify(&proposal, root, verifier, now)?;
    let certification = Certification { schema_version: CertificationSchema::Current, proposal, sealed_at_utc: now };
    let file = nonces.join(nonce_file(&certification.proposal));
    let is_first = sys::write_new(&file, &stamped(&certification))?;
    Objection::NonceReused.unless(is_first, format_args!("this nonce is spent; its certification is {file}"))?;
    Ok(certification)
}

pub fn decide(
    file: &Utf8Path,
    root: &Utf8Path,
    nonces: &Utf8Path,
    expected: BuildIdentity,
    now: Timestamp,
) -> Decision<BuildIdentity> {
    let certification = read_stamped::<Certification>(file);
    let actual = certification.as_ref().ok().map(|certification| certification.proposal.identity());
    let finding = certification.and_then(|certification| {
        let proposal = &certification.proposal;
        let filed = read_stamped::<Certification>(&nonces.join(nonce_file(proposal)));
        let is_sealed = filed.is_ok_and(|filed| filed == certification);
        Objection::NotSealed.unless(is_sealed, format_args!("{nonces} does not hold this certification"))?;
        same_repository(&proposal.repository, &expected.repository)?;
        Objection::Tree.unless_equal("built tree", &proposal.built_tree, &expected.tree)?;
        verify(proposal, root, &expected.verifier_identity, now)
    });
    Decision::new(expected, actual, finding)
}

fn nonce_file(proposal: &BuildProposal) -> String {
    format!("{}.json", Digest::of(&*proposal.nonce))
}
