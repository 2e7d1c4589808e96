//! Decides whether a checkpoint takes the place of the current one, and stages it or adds it to a store.

use camino::{Utf8Path, Utf8PathBuf};

use super::{PullRequest, certify, object_key, pointer_key, read_pointer, resolve::Object, standing};
use crate::{
    formats::{
        baseline::{BaselineReason as Reason, Grounds, PublicationDecision as Decision},
        checkpoint::{CheckpointPointer, CheckpointPublication, Fingerprints, Lineage, Position},
    },
    git::Repository,
    reuse::{
        archive::{self, Files},
        built::{GreenRun, Halt, settle},
        history,
        stamp::stamped,
        store::{Put, Store, put_folder},
    },
    sys::{self, Digest, Error, Result},
};

/// Asks for the checkpoint of a finalized run.
#[derive(Clone, Debug)]
pub struct CheckpointRequest {
    pub run_root: Utf8PathBuf,
    pub workspace: Option<Utf8PathBuf>,
    pub pull_request: PullRequest,
    /// The merge base, or the target branch. If there is none, the default branch is used.
    pub fallback_target: Option<String>,
    /// The fingerprints of the checkout, computed by this command and not taken from flags.
    pub fingerprints: Fingerprints,
    /// The commit that the caller expects the run to have tested. Any other is rejected.
    pub head: Option<String>,
    /// The graph fingerprint that the caller expects the checkout to have. Any other is rejected.
    pub graph_fingerprint: Option<Digest>,
    /// The commit of the snapshot that the run must have started from. Naming the head itself asks for a seed.
    pub base_snapshot: Option<String>,
}

struct Candidate {
    repository: Repository,
    pointer: CheckpointPointer,
    files: Files,
}

/// What a store has for a lineage.
#[derive(Default)]
struct Current {
    /// A pointer that is damaged, or whose object is damaged, counts as none.
    pointer: Option<CheckpointPointer>,
    sha256: Option<Digest>,
}

/// Writes the object and its pointer for a host's own transport, if the decision is `publish`. The store is only read.
/// A rejection is a receipt, and no error.
pub fn prepare(
    request: &CheckpointRequest,
    store: Option<&Store>,
    candidate_root: &Utf8Path,
    pointer_output: &Utf8Path,
) -> Result<CheckpointPublication> {
    let stage = |candidate: Candidate| {
        let mut receipt = match store {
            Some(store) => candidate.judge(&Current::in_store(store, candidate.lineage())?)?,
            None => candidate.receipt(Decision::Publish, Grounds::default()),
        };
        if receipt.decision == Decision::Publish {
            if put_folder(candidate_root, &candidate.files)? == Put::Different {
                return Err(archive::not_ours(candidate_root));
            }
            sys::write_atomic(pointer_output, &candidate.pointer_bytes())?;
            receipt.object_root = Some(candidate_root.into());
            receipt.pointer_path = Some(pointer_output.into());
        }
        Ok(receipt)
    };
    settle(Candidate::new(request, store).and_then(|candidate| Ok(stage(candidate)?)), refusal)
}

/// Adds the object, and then moves the pointer, all under the pointer's lock. A rejection is a receipt, and no error.
pub fn publish(request: &CheckpointRequest, store: &Store) -> Result<CheckpointPublication> {
    let commit = |candidate: Candidate| {
        let lineage = candidate.lineage();
        let object = object_key(lineage, candidate.pointer.checkpoint_fingerprint);
        let pointer = pointer_key(lineage);
        store.update(&pointer, |_| {
            let mut receipt = candidate.judge(&Current::in_store(store, lineage)?)?;
            if receipt.decision != Decision::Publish {
                return Ok((None, receipt));
            }
            if store.put(&object, &candidate.files)? == Put::Different {
                return Err(Error::file(store.path(&object)?, "this checkpoint is damaged; delete the folder"));
            }
            receipt.object_root = Some(store.path(&object)?);
            receipt.pointer_path = Some(store.path(&pointer)?);
            Ok((Some(candidate.pointer_bytes()), CheckpointPublication { decision: Decision::Published, ..receipt }))
        })
    };
    settle(Candidate::new(request, Some(store)).and_then(|candidate| Ok(commit(candidate)?)), refusal)
}

/// Whether a candidate, which must be the checkpoint of `now`, may replace the existing one.
pub fn decide(
    repository: &Repository,
    candidate: &Object,
    existing: Option<&Object>,
    now: &Position,
) -> Result<CheckpointPublication> {
    let attempt = || -> Result<CheckpointPublication, Halt> {
        let pointer = candidate.open()?.document.pointer();
        Reason::HeadNotCurrent.unless(*pointer.head() == now.head_sha, "the pull request has moved on")?;
        let doubts = standing(repository, &pointer.claim.position, now)?;
        if !doubts.reason_codes.is_empty() {
            return Err(doubts.into());
        }
        let existing = existing.and_then(|object| object.open().ok()).map(|existing| existing.document.pointer());
        let candidate = Candidate { repository: repository.clone(), pointer, files: Files::new() };
        Ok(candidate.judge(&Current { pointer: existing, sha256: None })?)
    };
    settle(attempt(), refusal)
}

fn refusal(grounds: Grounds) -> CheckpointPublication {
    let is_harmless = matches!(grounds.reason_codes[..], [Reason::NothingExecuted | Reason::ExistingIdentical]);
    CheckpointPublication::new(if is_harmless { Decision::NoOp } else { Decision::Reject }, grounds, None)
}

impl Current {
    fn in_store(store: &Store, lineage: &Lineage) -> Result<Self> {
        let Some(file) = store.find(&pointer_key(lineage))? else { return Ok(Self::default()) };
        let sha256 = Some(Digest::of_file(&file)?);
        let Ok(pointer) = read_pointer(&file) else { return Ok(Self { pointer: None, sha256 }) };
        let object = Object::in_folder(&store.path(&object_key(lineage, pointer.checkpoint_fingerprint))?);
        Ok(Self { pointer: object.open_as(&pointer).is_ok().then_some(pointer), sha256 })
    }
}

impl Candidate {
    fn new(request: &CheckpointRequest, store: Option<&Store>) -> Result<Self, Halt> {
        let run = GreenRun::open(&request.run_root, request.workspace.as_deref())?;
        let repository = &run.built.repository;
        let head = &run.built.commit;
        let is_head = |name: &String| repository.commit(name).map(|commit| commit == *head);
        if let Some(expected) = &request.head {
            Reason::HeadNotCurrent.unless(is_head(expected)?, format_args!("the run tested {head}"))?;
        }
        let graph = request.fingerprints.graph_fingerprint;
        let detail = format_args!("the checkout's graph fingerprint is {graph}");
        Reason::GraphMismatch.unless(request.graph_fingerprint.is_none_or(|given| given == graph), detail)?;
        Reason::NothingExecuted.unless(run.receipt.completed_partitions > 0, "the run had no test to run")?;

        let position =
            request.pull_request.at(repository, request.fallback_target.as_deref(), head, request.fingerprints)?;
        let current = match store {
            Some(store) => Current::in_store(store, &position.lineage)?,
            None => Current::default(),
        };
        // When a publication is repeated, the store holds this run's checkpoint in place of its parent.
        let is_done = |it: &CheckpointPointer| {
            it.claim.position == position && it.claim.started_at_utc == Some(run.receipt.run.started_at_utc)
        };
        Reason::ExistingIdentical.unless(!current.pointer.as_ref().is_some_and(is_done), "it is already published")?;
        let as_seed = match &request.base_snapshot {
            Some(commit) => is_head(commit)?,
            None => false,
        };
        let (pointer, files) = certify::of_run(&run, position, as_seed, current.pointer.as_ref())?;
        let is_based =
            as_seed || request.base_snapshot.as_ref().is_none_or(|it| it == pointer.claim.base_snapshot_sha.as_str());
        Reason::SnapshotMismatch.unless(is_based, "the run did not start from that snapshot")?;
        Ok(Self { repository: repository.clone(), pointer, files })
    }

    fn lineage(&self) -> &Lineage {
        &self.pointer.claim.position.lineage
    }

    fn pointer_bytes(&self) -> Vec<u8> {
        stamped(&self.pointer)
    }

    fn judge(&self, current: &Current) -> Result<CheckpointPublication> {
        let existing = current.pointer.as_ref().filter(|existing| existing.claim.position.lineage == *self.lineage());
        let new = &self.pointer.claim;
        let parent = new.parent_checkpoint_fingerprint;
        let (decision, reason) = match existing {
            Some(old) if *old == self.pointer => (Decision::NoOp, Some(Reason::ExistingIdentical)),
            Some(CheckpointPointer { claim: old, .. })
                if old.position == new.position && old.settings_fingerprint == new.settings_fingerprint =>
            {
                (Decision::NoOp, Some(Reason::HeadAlreadyCertified))
            }
            Some(old) if self.is_later(old)? => (Decision::Reject, Some(Reason::Superseded)),
            _ if parent.is_some() && parent != existing.map(|old| old.checkpoint_fingerprint) => {
                (Decision::Reject, Some(Reason::ParentMismatch))
            }
            _ => (Decision::Publish, None),
        };
        let receipt = self.receipt(decision, reason.map(Grounds::from).unwrap_or_default());
        Ok(CheckpointPublication { existing_pointer_sha256: current.sha256, ..receipt })
    }

    /// Whether the existing checkpoint is newer than this one.
    ///
    /// History alone cannot always tell. The clone of a run that ends late lacks the newer head, and a clone made after
    /// a force-push lacks the older one. The times at which the two runs started tell these cases apart.
    fn is_later(&self, existing: &CheckpointPointer) -> Result<bool> {
        if history::precedes(&self.repository, existing.head(), self.pointer.head())? {
            return Ok(false);
        }
        let starts = existing.claim.started_at_utc.zip(self.pointer.claim.started_at_utc);
        Ok(starts.is_some_and(|(existing, own)| existing > own)
            || history::precedes(&self.repository, self.pointer.head(), existing.head())?)
    }

    fn receipt(&self, decision: Decision, grounds: Grounds) -> CheckpointPublication {
        CheckpointPublication {
            object_key: Some(object_key(self.lineage(), self.pointer.checkpoint_fingerprint)),
            pointer_key: Some(pointer_key(self.lineage())),
            ..CheckpointPublication::new(decision, grounds, Some(self.pointer.clone()))
        }
    }
}
