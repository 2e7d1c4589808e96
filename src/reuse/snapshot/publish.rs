//! Makes a snapshot, and either stages it for a host's own transport or adds it to a store.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Keys, Snapshot, promotion::Promotion};
use crate::{
    build::carriers::Requirements,
    formats::{
        baseline::{BaselineReason as Reason, Grounds, PublicationDecision as Decision},
        selection::{SelectionKind, SelectionManifest},
        snapshot::{GreenPointer, SnapshotKey, SnapshotMetadata, SnapshotPublication},
        workflow::layout,
    },
    model::project::Project,
    reuse::{
        archive::{self, Files},
        built::{Built, GreenRun, Halt, Surveyed, settle},
        history,
        stamp::{read_checked, stamped},
        store::{Put, Store, put_folder},
    },
    sys::{self, Digest, Error, Result},
};

/// Asks for the snapshot of the commit that is checked out.
pub struct SnapshotRequest {
    pub source: Source,
    /// Its commit must be checked out.
    pub key: SnapshotKey,
    pub require_complete: bool,
}

/// Where the carriers of a snapshot come from.
pub enum Source {
    Run {
        run_root: Utf8PathBuf,
        workspace: Option<Utf8PathBuf>,
    },
    /// Carrier roots, oldest first. The caller vouches that the tests passed.
    Roots {
        folders: Vec<Utf8PathBuf>,
        checkout: Box<Surveyed>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Staging {
    pub candidate_root: Utf8PathBuf,
    pub pointer_output: Option<Utf8PathBuf>,
    pub existing_object: Option<Utf8PathBuf>,
    pub existing_pointer: Option<Utf8PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Publishing {
    /// Keep a valid snapshot that the store has for this key, though its bytes differ.
    pub reuse_existing: bool,
    /// Move `latest.txt`.
    pub update_pointer: bool,
    pub promotion: Option<Promotion>,
}

struct Candidate {
    built: Built,
    metadata: SnapshotMetadata,
    files: Files,
}

/// Writes the snapshot into a folder for a host's own transport. A rejection is told in the receipt, and is no error.
pub fn prepare(request: &SnapshotRequest, staging: &Staging) -> Result<SnapshotPublication> {
    settle(Candidate::new(request, None).and_then(|candidate| candidate.stage(staging)), rejection)
}

/// Adds the snapshot to a store. A rejection is told in the receipt, and is no error.
///
/// The object is written before the pointers, so that a rerun can finish what a killed publisher began.
pub fn publish(request: &SnapshotRequest, store: &Store, options: &Publishing) -> Result<SnapshotPublication> {
    if options.promotion.is_some() && !(request.require_complete && matches!(request.source, Source::Run { .. })) {
        return Err(Error::usage("a green branch takes --affected-tests-run-root and --require-complete-workspace"));
    }
    settle(Candidate::new(request, Some(store)).and_then(|candidate| candidate.publish(store, options)), rejection)
}

fn rejection(grounds: Grounds) -> SnapshotPublication {
    SnapshotPublication::new(Decision::Reject, grounds, None)
}

/// A snapshot stands for the tests that its run left out too, so those must be known to pass at the run's base.
/// Otherwise a test that fails on main would never run again.
fn require_green_base(run: &GreenRun, key: &SnapshotKey, store: Option<&Store>) -> Result<(), Halt> {
    let base = &run.receipt.run.base_commit;
    // A run that needed no build has no narrowed selection, and ran nothing.
    let ran: SelectionManifest = run.files.read_optional(layout::SELECTION)?.unwrap_or_default();
    let is_whole = |project: &Project| {
        ran.selections.iter().any(|it| it.kind == SelectionKind::Project && it.project_path == project.path)
    };
    let left_nothing_out = run.built.graph.projects.iter().filter(|project| project.is_test()).all(is_whole);
    let started_green = run.baseline.commit.as_ref() == Some(base) || run.files.artifact(layout::STORE_START).is_some();
    if left_nothing_out || started_green {
        return Ok(());
    }
    let advice = "give the run --store-root, so that it starts from a green commit, or --force-full";
    Reason::RunUntested
        .unless(*base != run.built.commit, format_args!("the run compared the commit with itself; {advice}"))?;
    let base_key = SnapshotKey { commit: base.clone(), ..key.clone() };
    let is_stored = match store {
        Some(store) => has_snapshot(store, &base_key, run.baseline.settings_fingerprint)?,
        None => false,
    };
    Ok(Reason::BaseUnproven.unless(is_stored, format_args!("nothing shows that {base:.12} was green; {advice}"))?)
}

/// Whether the store has a snapshot of the key's commit from a run with these settings, under any graph fingerprint.
fn has_snapshot(store: &Store, key: &SnapshotKey, settings: Digest) -> Result<bool> {
    for input_fingerprint in store.list(&Keys::of(key).version)?.iter().filter_map(|name| name.parse().ok()) {
        let key = SnapshotKey { input_fingerprint, ..key.clone() };
        if let Some(folder) = store.find(&Keys::of(&key).object(&key.commit))?
            && let Ok(snapshot) = Snapshot::open_as(&folder, &key)
            && snapshot.metadata.settings_fingerprint.is_none_or(|then| then == settings)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Candidate {
    /// `store` is where the snapshot will go, if etp puts it there itself.
    fn new(
        SnapshotRequest { source, key, require_complete }: &SnapshotRequest,
        store: Option<&Store>,
    ) -> Result<Self, Halt> {
        let (settings, built) = match source {
            Source::Run { run_root, workspace } => {
                let run = GreenRun::open(run_root, workspace.as_deref())?;
                require_green_base(&run, key, store)?;
                (Some(run.baseline.settings_fingerprint), run.built)
            }
            Source::Roots { folders, checkout } => {
                (None, Built::of_roots(Surveyed::clone(checkout), Vec::new(), folders)?)
            }
        };
        let detail = format_args!("{} is checked out, not {}", built.commit, key.commit);
        Reason::CheckoutDiffers.unless(built.commit == key.commit, detail)?;
        let requirements = Requirements { complete_workspace: *require_complete, ..Requirements::default() };
        let is_complete = built.require(&built.root, &requirements)?;
        let (metadata, files) = super::encode(key.clone(), &built.root, settings, is_complete)?;
        Ok(Self { built, metadata, files })
    }

    fn stage(self, staging: &Staging) -> Result<SnapshotPublication, Halt> {
        let (decision, grounds, folder) = match staging.existing_object.as_ref().filter(|folder| folder.exists()) {
            Some(folder) => (Decision::NoOp, self.keep(folder, false)?, folder),
            None if put_folder(&staging.candidate_root, &self.files)? == Put::Different => {
                return Err(archive::not_ours(&staging.candidate_root).into());
            }
            None => (Decision::Create, Grounds::default(), &staging.candidate_root),
        };
        let pointer_path = staging.pointer_output.clone().filter(|_| self.metadata.complete_workspace);
        if let Some(file) = &pointer_path {
            sys::write_atomic(file, &self.latest_bytes())?;
        }
        let existing_pointer = staging.existing_pointer.as_deref().filter(|file| file.exists());
        Ok(SnapshotPublication {
            object_root: Some(sys::absolute(folder)?),
            pointer_path,
            existing_pointer_sha256: existing_pointer.map(Digest::of_file).transpose()?,
            ..SnapshotPublication::new(decision, grounds, Some(self.metadata))
        })
    }

    fn publish(self, store: &Store, options: &Publishing) -> Result<SnapshotPublication, Halt> {
        let key = &self.metadata.key;
        let keys = Keys::of(key);
        // The promotion is proved first, so that a run which may not promote leaves nothing in the store.
        let promotion = match &options.promotion {
            Some(asked) => Some((asked, self.prove(asked)?)),
            None => None,
        };
        let object = keys.object(&key.commit);
        let folder = store.path(&object)?;
        let (decision, grounds) = match store.put(&object, &self.files)? {
            Put::Created => (Decision::Published, Grounds::default()),
            _ => (Decision::AlreadyPublished, self.keep(&folder, options.reuse_existing)?),
        };
        let snapshot = Snapshot::open_as(&folder, key)?;
        let mut receipt = SnapshotPublication::new(decision, grounds, Some(snapshot.metadata.clone()));
        if let Some((asked, run_id)) = promotion {
            let pointer = GreenPointer {
                schema_version: Default::default(),
                key: key.clone(),
                branch: asked.branch.clone(),
                metadata_sha256: snapshot.metadata_sha256,
                provider: asked.provider,
                run_id,
            };
            self.promote(store, &pointer, &mut receipt)?;
        }
        if options.update_pointer && receipt.pointer_eligible && receipt.decision != Decision::Reject {
            receipt.pointer_path = self.advance_latest(store, &keys.latest())?;
        }
        Ok(SnapshotPublication { object_root: Some(folder), ..receipt })
    }

    fn prove(&self, promotion: &Promotion) -> Result<String, Halt> {
        let detail = format_args!("the checkout's graph fingerprint is {}", promotion.graph_fingerprint);
        Reason::GraphMismatch.unless(promotion.graph_fingerprint == self.metadata.key.input_fingerprint, detail)?;
        promotion.verify(&self.built.repository, &self.metadata.key)
    }

    /// Rejects the snapshot that is already in the folder, unless it can take the place of this one. Returns why it can.
    fn keep(&self, folder: &Utf8Path, may_differ: bool) -> Result<Grounds, Halt> {
        let damaged = |error| Reason::SnapshotDamaged.because(error);
        let existing = Snapshot::open_as(folder, &self.metadata.key).map_err(damaged)?;
        let root = existing.root().map_err(damaged)?;
        if existing.metadata == self.metadata {
            return Ok(Reason::ExistingIdentical.into());
        }
        Reason::ExistingDiffers.unless(may_differ, "another snapshot of this commit is there, and stays")?;
        let complete = Requirements { complete_workspace: true, ..Requirements::default() };
        self.built.require(&self.built.usable(root), &complete)?;
        Ok(Reason::ExistingValidated.into())
    }

    fn latest_bytes(&self) -> Vec<u8> {
        format!("{}\n", self.built.commit).into_bytes()
    }

    /// Moves `latest.txt` to this commit if that follows the one it names. Returns its path if it moved.
    fn advance_latest(&self, store: &Store, key: &str) -> Result<Option<Utf8PathBuf>> {
        let has_moved = store.update(key, |current| {
            let is_newer = match current {
                Some(bytes) => {
                    let latest = sys::decode_text(bytes).trim().into();
                    history::precedes(&self.built.repository, &latest, &self.built.commit)?
                }
                None => true,
            };
            Ok((is_newer.then(|| self.latest_bytes()), is_newer))
        })?;
        if has_moved { store.path(key).map(Some) } else { Ok(None) }
    }

    fn promote(&self, store: &Store, pointer: &GreenPointer, receipt: &mut SnapshotPublication) -> Result<()> {
        let key = Keys::of(&pointer.key).green_pointer(&pointer.branch);
        let Built { repository, commit, .. } = &self.built;
        let file = store.path(&key)?;
        let obstacle = store.update(&key, |current| {
            let current = if current.is_some() { Some(read_green_pointer(&file)?.key.commit) } else { None };
            let obstacle = match &current {
                None => None,
                Some(current) if history::was_tip(repository, current, commit)? => None,
                Some(current) if history::was_tip(repository, commit, current)? => Some(Reason::GreenPointerNewer),
                Some(_) => Some(Reason::GreenLineageUnrelated),
            };
            Ok((obstacle.is_none().then(|| stamped(pointer)), obstacle))
        })?;
        match obstacle {
            None => receipt.green_pointer_path = Some(file),
            Some(reason @ Reason::GreenPointerNewer) => receipt.grounds.add(reason.into()),
            Some(reason) => {
                receipt.decision = Decision::Reject;
                receipt.grounds.add(reason.because(format_args!("if the branch was rewritten, delete {file}")));
            }
        }
        Ok(())
    }
}

pub(super) fn read_green_pointer(file: &Utf8Path) -> Result<GreenPointer> {
    read_checked(file, "delete it, and publish the branch again")
}
