//! Decides where a pull request's plan starts. When anything is in doubt, it starts at the merge base.

use camino::{Utf8Path, Utf8PathBuf};

use super::{object_key, pointer_key, read_pointer, standing};
use crate::{
    build::carriers::Root,
    formats::{
        baseline::{BaselineReason as Reason, Grounds},
        carrier_index::CarrierIndex,
        checkpoint::{Checkpoint, CheckpointPointer, Claim, Position, Resolution, ResolutionMode, files},
    },
    git::Repository,
    reuse::{
        built::{Halt, settle},
        overlay::Bundled,
        store::Store,
    },
    sys::Result,
};

/// Where the files of a checkpoint lie.
#[derive(Clone, Debug)]
pub struct Object {
    pub manifest: Utf8PathBuf,
    pub artifact_root: Utf8PathBuf,
}

#[derive(Default)]
pub struct Resolved {
    pub receipt: Resolution,
    /// The carriers of the checkpoint's head, if they can be used.
    pub carriers: Option<Root>,
    /// The index of the snapshot that those carriers are laid over.
    pub snapshot: Option<CarrierIndex>,
}

pub struct Resolver<'a> {
    pub repository: &'a Repository,
    pub now: &'a Position,
}

impl Object {
    pub fn in_folder(folder: &Utf8Path) -> Self {
        Self { manifest: folder.join(files::MANIFEST), artifact_root: folder.to_owned() }
    }

    /// Without a root, the receipts lie beside the manifest.
    pub fn new(manifest: &Utf8Path, artifact_root: Option<&Utf8Path>) -> Self {
        let beside = manifest.parent().filter(|folder| !folder.as_str().is_empty()).unwrap_or(".".into());
        Self { manifest: manifest.to_owned(), artifact_root: artifact_root.unwrap_or(beside).to_owned() }
    }

    pub fn open(&self) -> Result<Bundled<Checkpoint>, Grounds> {
        super::open(&self.manifest, &self.artifact_root)
    }

    /// Opens the checkpoint, which must be the one that the pointer names. Returns none if its manifest is absent.
    pub(super) fn open_as(&self, pointer: &CheckpointPointer) -> Result<Option<Bundled<Checkpoint>>, Grounds> {
        if !self.manifest.exists() {
            return Ok(None);
        }
        let checkpoint = self.open()?;
        Reason::ManifestInvalid
            .unless(checkpoint.document.pointer() == *pointer, "the pointer names another checkpoint")?;
        Ok(Some(checkpoint))
    }
}

impl Resolver<'_> {
    /// Resolves from the store's pointer. `snapshot` fetches the snapshot that a checkpoint was made for.
    pub fn in_store(&self, store: &Store, snapshot: impl FnOnce(&Claim) -> Option<Root>) -> Result<Resolved> {
        let lineage = &self.now.lineage;
        let object = |pointer: &CheckpointPointer| {
            let folder = store.path(&object_key(lineage, pointer.checkpoint_fingerprint))?;
            Ok(Object::in_folder(&folder))
        };
        self.resolve(&store.path(&pointer_key(lineage))?, object, snapshot)
    }

    pub fn resolve(
        &self,
        pointer: &Utf8Path,
        object: impl FnOnce(&CheckpointPointer) -> Result<Object>,
        snapshot: impl FnOnce(&Claim) -> Option<Root>,
    ) -> Result<Resolved> {
        let attempt = || -> Result<Resolved, Halt> {
            let (pointer, mut doubts) = self.accept(pointer)?;
            let checkpoint = object(&pointer)?.open_as(&pointer)?;
            if checkpoint.is_none() {
                doubts.reason_codes.push(Reason::ObjectUnavailable);
            }
            let Some(checkpoint) = checkpoint.filter(|_| doubts.reason_codes.is_empty()) else {
                return Ok(self.start_at(pointer, doubts, None));
            };
            let snapshot = pointer.claim.base_content_sha256.and_then(|_| snapshot(&pointer.claim));
            Ok(match checkpoint.root(snapshot.as_ref()) {
                Ok(root) => {
                    Resolved { snapshot: snapshot.map(|it| it.index), ..self.start_at(pointer, doubts, Some(root)) }
                }
                Err(doubts) => self.start_at(pointer, doubts, None),
            })
        };
        settle(attempt(), |grounds| self.fall_back(grounds))
    }

    /// For a host that could not fetch all of a checkpoint.
    pub fn unavailable(&self, reason: Reason, pointer: Option<&Utf8Path>) -> Result<Resolution> {
        let mut resolved = match pointer {
            Some(file) => {
                let started = self.accept(file).map(|(pointer, doubts)| self.start_at(pointer, doubts, None));
                settle(started, |grounds| self.fall_back(grounds))?
            }
            None => self.fall_back(Grounds::default()),
        };
        resolved.receipt.grounds.reason_codes.insert(0, reason);
        Ok(resolved.receipt)
    }

    /// Reads a pointer whose head the plan may start from, with the reasons that speak against using its carriers.
    fn accept(&self, file: &Utf8Path) -> Result<(CheckpointPointer, Grounds), Halt> {
        Reason::CheckpointNotFound.unless(file.exists(), "this pull request has no green run yet")?;
        let pointer = read_pointer(file)?;
        let doubts = standing(self.repository, &pointer.claim.position, self.now)?;
        Ok((pointer, doubts))
    }

    fn fall_back(&self, grounds: Grounds) -> Resolved {
        let receipt = Resolution {
            grounds,
            base_ref: self.now.base_or_merge_base_sha.to_string(),
            fallback_target_sha: self.now.base_or_merge_base_sha.clone(),
            head_sha: self.now.head_sha.clone(),
            ..Resolution::default()
        };
        Resolved { receipt, ..Resolved::default() }
    }

    fn start_at(&self, pointer: CheckpointPointer, grounds: Grounds, carriers: Option<Root>) -> Resolved {
        let receipt = Resolution {
            mode: if carriers.is_some() { ResolutionMode::Checkpoint } else { ResolutionMode::SourceOnly },
            base_ref: pointer.head().to_string(),
            baseline_usable: carriers.is_some(),
            checkpoint: Some(pointer),
            ..self.fall_back(grounds).receipt
        };
        Resolved { receipt, carriers, snapshot: None }
    }
}
