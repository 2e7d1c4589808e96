//! The five steps. They read an artifact root, and write nothing.

use camino::Utf8Path;
use jiff::Timestamp;

use super::{
    authority::{self, Finalizer},
    records,
};
use crate::{
    formats::{
        green_tree::{
            Authority, Disposition, LaneDraft, LaneReceipt, Obligation, ObligationDraft, ObligationSchema, Proposal,
            ProposalSchema, RecordSchema, SealPreparation, SealSchema, Source, TreeIdentity, TrustedRecord,
            Verification, VerificationSchema,
        },
        trust::{Decision, Fingerprint, GitId, LaneOutcome, Name, Named, Objection, Refusal, Validity},
        validation::ValidationIdentity,
    },
    reuse::{
        judge::{artifact_of, read_stamped, table_of},
        stamp::stamped,
        validation,
    },
    sys::Digest,
};

pub fn create_obligation(draft: ObligationDraft, root: &Utf8Path) -> Result<Obligation, Refusal> {
    let ObligationDraft { repository, tested_head, tested_tree, contract, scope, policy, .. } = draft;
    let parts = [Fingerprint::of(&contract), Fingerprint::of(&scope), Fingerprint::of(&policy)];
    let obligation = Obligation {
        schema_version: ObligationSchema::Current,
        identity: identify(repository, tested_head, tested_tree, parts, policy.allow_tree_equivalence),
        contract,
        scope,
        policy,
        selection_manifest: artifact_of(root, &draft.selection_manifest)?,
        partition_manifest: artifact_of(root, &draft.partition_manifest)?,
    };
    check_obligation(&obligation)?;
    Ok(obligation)
}

pub fn propose(
    obligation: Obligation,
    source: Source,
    lanes: Named<LaneDraft>,
    validity: Validity,
    root: &Utf8Path,
) -> Result<Proposal, Refusal> {
    let receipt = |(name, LaneDraft { outcome, tested_head, tested_tree, artifacts })| {
        Ok((name, LaneReceipt { outcome, tested_head, tested_tree, artifacts: table_of(root, &artifacts)? }))
    };
    let lanes = Named(lanes.0.into_iter().map(receipt).collect::<Result<_, Refusal>>()?);
    let proposal = Proposal { schema_version: ProposalSchema::Current, obligation, source, validity, lanes };
    check_proposal(&proposal, root, validity.from_utc)?;
    Ok(proposal)
}

pub fn verify(
    proposal: &Proposal,
    authority: Authority,
    finalizer: &Finalizer,
    root: &Utf8Path,
    now: Timestamp,
) -> Result<Verification, Refusal> {
    check_proposal(proposal, root, now)?;
    finalizer.check(&authority)?;
    authority::check_seal(&authority, proposal)?;
    Ok(Verification {
        schema_version: VerificationSchema::Current,
        proposal_fingerprint: Fingerprint::of(proposal),
        authority,
        verifier_identity: finalizer.verifier.clone(),
        verified_at_utc: now,
    })
}

/// `existing` is the file of a record that the transport has found for the same obligation.
pub fn seal(
    proposal: Proposal,
    verification: Verification,
    existing: Option<&Utf8Path>,
    root: &Utf8Path,
    now: Timestamp,
) -> Result<SealPreparation, Refusal> {
    let record = TrustedRecord { schema_version: RecordSchema::Current, proposal, verification };
    check_record(&record, root, now)?;
    let record_sha256 = Digest::of(stamped(&record));
    let disposition = match existing {
        Some(file) => classify(file, &record, now)?,
        None => Disposition::Publish,
    };
    Ok(SealPreparation {
        schema_version: SealSchema::Current,
        disposition,
        publication_key: records::key(&record),
        record_sha256,
        copy_candidates: record.proposal.artifacts().cloned().collect(),
        record,
    })
}

pub fn decide(file: &Utf8Path, root: &Utf8Path, expected: TreeIdentity, now: Timestamp) -> Decision<TreeIdentity> {
    let record = read_record(file);
    let actual = record.as_ref().ok().map(|record| record.proposal.obligation.identity.clone());
    let finding = record.and_then(|record| settles(&record, root, &expected, now));
    Decision::new(expected, actual, finding)
}

/// A record holds the statement of the job that may seal, so an edited record is a forgery and not mere damage.
pub(super) fn read_record(file: &Utf8Path) -> Result<TrustedRecord, Refusal> {
    read_stamped(file).map_err(|refusal| match refusal.reason {
        Objection::Altered => Objection::AuthorityInvalid.because(refusal.detail),
        _ => refusal,
    })
}

/// Whether the record makes it needless to run `expected`.
pub(super) fn settles(
    record: &TrustedRecord,
    root: &Utf8Path,
    expected: &TreeIdentity,
    now: Timestamp,
) -> Result<(), Refusal> {
    check_record(record, root, now)?;
    let Obligation { identity: actual, policy, .. } = &record.proposal.obligation;
    let validation = |identity: &TreeIdentity| ValidationIdentity {
        repository: identity.repository.clone(),
        tree: identity.tested_tree.clone(),
        validation_fingerprint: identity.validation_fingerprint.clone(),
        scope_fingerprint: identity.scope_fingerprint.clone(),
    };
    validation::compare(&validation(actual), &validation(expected))?;
    Objection::Policy.unless_equal("policy", &actual.policy_fingerprint, &expected.policy_fingerprint)?;
    if !policy.allow_tree_equivalence {
        Objection::Head.unless_equal("tested head", &actual.tested_head, &expected.tested_head)?;
    }
    Objection::Obligation.unless_equal("obligation", &actual.obligation_id, &expected.obligation_id)
}

fn identify(repository: Name, head: GitId, tree: GitId, parts: [Fingerprint; 3], any_head: bool) -> TreeIdentity {
    let bound_head = (!any_head).then_some(&head);
    let obligation_id =
        Fingerprint::of(&(ObligationSchema::Current, repository.to_ascii_lowercase(), bound_head, &tree, &parts));
    let [validation_fingerprint, scope_fingerprint, policy_fingerprint] = parts;
    TreeIdentity {
        obligation_id,
        repository,
        tested_head: head,
        tested_tree: tree,
        validation_fingerprint,
        scope_fingerprint,
        policy_fingerprint,
    }
}

pub(super) fn check_obligation(obligation: &Obligation) -> Result<(), Refusal> {
    let Obligation { identity, contract, scope, policy, .. } = obligation;
    let TreeIdentity { repository, tested_head, tested_tree, .. } = identity.clone();
    let parts = [Fingerprint::of(contract), Fingerprint::of(scope), Fingerprint::of(policy)];
    let derived = identify(repository, tested_head, tested_tree, parts, policy.allow_tree_equivalence);
    Objection::Altered.unless(derived == *identity, "the obligation's fingerprints are not those of its content")?;
    let selection = &obligation.selection_manifest;
    let partitions = &obligation.partition_manifest;
    Objection::Scope.unless_equal("selection's hash", &selection.sha256.into(), &scope.selection_sha256)?;
    Objection::Scope.unless_equal("partitions' hash", &partitions.sha256.into(), &scope.partition_sha256)?;
    Objection::Scope.unless(selection.path != partitions.path, "the selection and the partitions must be two files")
}

fn check_proposal(proposal: &Proposal, root: &Utf8Path, now: Timestamp) -> Result<(), Refusal> {
    let Obligation { identity, scope, .. } = &proposal.obligation;
    check_obligation(&proposal.obligation)?;
    let required = Vec::from_iter(scope.lanes.iter().map(Name::to_string)).join(", ");
    Objection::Lanes.unless(proposal.lanes.0.keys().eq(&scope.lanes), format_args!("the lanes must be: {required}"))?;
    for (name, lane) in &proposal.lanes.0 {
        Objection::NotSuccessful.unless_equal(&format!("outcome of {name}"), &lane.outcome, &LaneOutcome::Success)?;
        Objection::Head.unless_equal(&format!("head of {name}"), &lane.tested_head, &identity.tested_head)?;
        Objection::Tree.unless_equal(&format!("tree of {name}"), &lane.tested_tree, &identity.tested_tree)?;
    }
    proposal.validity.check(now)?;
    for artifact in proposal.artifacts() {
        artifact.verify(root)?;
    }
    Ok(())
}

pub(super) fn check_record(record: &TrustedRecord, root: &Utf8Path, now: Timestamp) -> Result<(), Refusal> {
    check_certified(record)?;
    check_proposal(&record.proposal, root, now)
}

fn check_certified(TrustedRecord { proposal, verification, .. }: &TrustedRecord) -> Result<(), Refusal> {
    let verified = &verification.proposal_fingerprint;
    Objection::AuthorityInvalid.unless_equal("verified proposal", verified, &Fingerprint::of(proposal))?;
    authority::check_seal(&verification.authority, proposal)
}

/// Says what to do with a new record, given the one that the store already holds in `file`.
fn classify(file: &Utf8Path, record: &TrustedRecord, now: Timestamp) -> Result<Disposition, Refusal> {
    let existing = match read_record(file) {
        Ok(existing) => existing,
        Err(refusal) if refusal.reason == Objection::Missing => return Ok(Disposition::Publish),
        Err(refusal) => return Err(Objection::Collision.because(refusal)),
    };
    check_certified(&existing).map_err(|refusal| Objection::Collision.because(refusal))?;
    let [theirs, ours] = [&existing, record].map(|record| &record.proposal.obligation.identity.obligation_id);
    Objection::Collision.unless_equal("existing record's obligation", theirs, ours)?;
    Ok(match existing.proposal.validity.check(now) {
        Ok(()) if existing == *record => Disposition::Identical,
        Ok(()) => Disposition::Equivalent,
        Err(_) => Disposition::Publish,
    })
}
