//! Checkpoints: the last green head of a pull request, kept in a store under `REPOSITORY/pull-requests/NUMBER`.
//!
//! A checkpoint says that every test which the pull request can break passed at its head. That holds by induction: its
//! run planned from the merge base, or from the head of an earlier checkpoint. `certify` allows no other run.

pub mod certify;
pub mod publish;
pub mod resolve;

use camino::Utf8Path;
use serde::Deserialize;

use self::resolve::Object;
use super::{
    built::{Halt, settle},
    history,
    overlay::Bundled,
    stamp::read_checked,
    store::key_step,
};
use crate::{
    build::carriers::Root,
    formats::{
        baseline::{BaselineReason as Reason, Grounds, RepositoryName},
        checkpoint::{
            Checkpoint, CheckpointPointer, ExecutionKind, ExternalExecution, Fingerprints, Lineage, Position, Receipts,
            Validation,
        },
        ci::PlanOutcome,
    },
    git::Repository,
    model::{CommitId, RepoPath},
    sys::{self, Artifact, Digest, Error, Result},
};

/// A pull request, by the names that CI has for it.
#[derive(Clone, Debug)]
pub struct PullRequest {
    pub repository: RepositoryName,
    pub number: u64,
}

/// What a checkpoint needs to know of `etp ci plan`'s receipt, or of a selection manifest.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PlanReceipt {
    base_commit: CommitId,
    head_commit: CommitId,
    outcome: Option<PlanOutcome>,
    #[serde(default)]
    dirty: bool,
    #[serde(default)]
    changes_assumed: bool,
}

impl PullRequest {
    /// Where it stands at `head`. The base is the merge base with `target`, else with the default branch.
    pub fn at(
        &self,
        clone: &Repository,
        target: Option<&str>,
        head: &str,
        fingerprints: Fingerprints,
    ) -> Result<Position> {
        let head = clone.commit(head)?;
        let workspace = RepoPath::between(clone.root(), clone.workspace());
        Ok(Position {
            lineage: Lineage { repository: self.repository.clone(), pull_request_number: self.number, workspace },
            base_or_merge_base_sha: clone.base(target, &head)?.1,
            head_sha: head,
            fingerprints,
        })
    }
}

impl Bundled<Checkpoint> {
    /// The carriers of its head. A *seed* is a checkpoint that holds them all, and so needs no snapshot.
    pub fn root(&self, snapshot: Option<&Root>) -> Result<Root, Grounds> {
        let mut root = self.over(snapshot, self.document.claim.base_content_sha256)?;
        self.document.delta.apply(&mut root.index);
        Ok(root)
    }
}

/// Reads a checkpoint, and checks the bytes and the verdict of each of its receipts.
fn open(manifest: &Utf8Path, artifact_root: &Utf8Path) -> Result<Bundled<Checkpoint>, Grounds> {
    let checkpoint = Bundled::<Checkpoint>::read(manifest).map_err(|error| Reason::ManifestInvalid.because(error))?;
    let Checkpoint { receipts, claim, .. } = &checkpoint.document;
    check_receipts(receipts, &claim.position.head_sha, |receipt| Ok(receipt.read(artifact_root)?))?;
    Ok(checkpoint)
}

/// Opens a checkpoint that a plan at `now` may start from, carriers and all.
pub fn validate(repository: &Repository, object: &Object, now: &Position) -> Result<Bundled<Checkpoint>, Halt> {
    let checkpoint = object.open()?;
    let standing = standing(repository, &checkpoint.document.claim.position, now)?;
    if standing.reason_codes.is_empty() { Ok(checkpoint) } else { Err(standing.into()) }
}

/// Makes the receipt of a validation, whose outcome is either the certified head or a rejection.
pub fn validation(outcome: Result<CommitId, Halt>, now: &Position) -> Result<Validation> {
    let receipt = Validation { fallback_target_sha: now.base_or_merge_base_sha.clone(), ..Validation::default() };
    let accepted = outcome.map(|head| Validation { accepted: true, certified_head_sha: Some(head), ..receipt.clone() });
    settle(accepted, |grounds| Validation { grounds, ..receipt })
}

/// Rejects a checkpoint that was made at `then`, if a plan at `now` may not start from its head.
///
/// Otherwise it returns the reasons, if there are any, for which the plan may not use the carriers of that checkpoint.
pub fn standing(repository: &Repository, then: &Position, now: &Position) -> Result<Grounds, Halt> {
    let old = &then.fingerprints;
    let new = &now.fingerprints;
    let precedes = |earlier, later| history::precedes(repository, earlier, later);
    let old_base = &then.base_or_merge_base_sha;
    let base = &now.base_or_merge_base_sha;
    let failed = |checks: &[(Reason, bool)]| Grounds {
        reason_codes: checks.iter().filter(|(_, holds)| !holds).map(|(reason, _)| *reason).collect(),
        details: Vec::new(),
    };
    let objections = failed(&[
        (Reason::RepositoryMismatch, then.lineage.repository == now.lineage.repository),
        (Reason::PullRequestMismatch, then.lineage.pull_request_number == now.lineage.pull_request_number),
        (Reason::WorkspaceMismatch, then.lineage.workspace == now.lineage.workspace),
        (Reason::HeadNotAncestor, precedes(&then.head_sha, &now.head_sha)?),
        (Reason::BaseMismatch, precedes(old_base, base)? && precedes(old_base, &then.head_sha)?),
        (Reason::SchemaMismatch, old.schema_fingerprint == new.schema_fingerprint),
        (Reason::ToolMismatch, old.tool_fingerprint == new.tool_fingerprint),
        (Reason::CompilerMismatch, old.compiler_fingerprint == new.compiler_fingerprint),
    ]);
    if !objections.reason_codes.is_empty() {
        return Err(objections.into());
    }
    let same_graph = old.graph_fingerprint == new.graph_fingerprint;
    Ok(failed(&[(Reason::BaseAdvanced, old_base == base), (Reason::GraphMismatch, same_graph)]))
}

fn check_receipts(
    receipts: &Receipts,
    head: &CommitId,
    read: impl Fn(&Artifact) -> Result<Vec<u8>>,
) -> Result<PlanReceipt, Grounds> {
    let invalid = |error: Error| Reason::ReceiptInvalid.because(error);
    let read = |receipt| read(receipt).map_err(invalid);
    if let Some(receipt) = &receipts.native_workflow {
        // Reading a receipt checks its hash.
        read(receipt)?;
    }
    let native = receipts.native_workflow.as_ref().map(|receipt| receipt.sha256);
    for (receipt, kind) in [(&receipts.build, ExecutionKind::Build), (&receipts.test, ExecutionKind::Test)] {
        let found: ExternalExecution =
            sys::decode_settings((*receipt.path).as_ref(), &read(receipt)?).map_err(invalid)?;
        let fits = found.kind == kind && found.head_sha == *head && found.native_workflow_sha256 == native;
        Reason::ReceiptInvalid.unless(fits, format_args!("{} is not the {kind} receipt of {head}", &*receipt.path))?;
        Reason::ReceiptNotGreen.unless(found.exit_code == 0, format_args!("the {kind} failed"))?;
    }
    let plan = sys::decode_document((*receipts.plan.path).as_ref(), &read(&receipts.plan)?);
    let plan: PlanReceipt = plan.map_err(invalid)?;
    let fits = plan.head_commit == *head && !plan.dirty && !plan.changes_assumed;
    Reason::ReceiptInvalid.unless(fits, format_args!("the plan is not that of {head} alone"))?;
    Ok(plan)
}

pub fn read_pointer(file: &Utf8Path) -> Result<CheckpointPointer, Grounds> {
    read_checked(file, "the next green run replaces it").map_err(|error| Reason::PointerInvalid.because(error))
}

pub fn pointer_key(lineage: &Lineage) -> String {
    format!("{}/current.json", lineage_key(lineage))
}

pub fn object_key(lineage: &Lineage, fingerprint: Digest) -> String {
    format!("{}/objects/{fingerprint}", lineage_key(lineage))
}

fn lineage_key(Lineage { repository, pull_request_number, workspace }: &Lineage) -> String {
    let folder = if workspace.is_empty() { String::new() } else { format!("-{}", key_step(workspace)) };
    format!("{}/pull-requests/{pull_request_number}{folder}", key_step(repository.as_str()))
}
