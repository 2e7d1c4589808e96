//! Deltas with their carriers, and overlays: deltas that are ready to be laid over one snapshot.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    built::Halt,
    checkpoint::{self, resolve::Object},
    history,
};
use crate::{
    build::carriers::Root,
    formats::{
        baseline::{BaselineReason as Reason, Grounds, RepositoryName},
        carrier_index::CarrierIndex,
        checkpoint::ValidationRequest,
        delta::{Bundle, Delta, Overlay, OverlaySchema, Prepared},
        prepare::PrepareManifest,
        selection::SelectionManifest,
        workflow::Checked,
    },
    git::Repository,
    model::CommitId,
    msbuild::Properties,
    sys::{self, Digest, Encoding, Error, Result},
};

/// A document and the carriers that travel with it.
#[derive(Clone, Debug)]
pub struct Bundled<T> {
    pub document: T,
    carriers: BTreeMap<Digest, Vec<u8>>,
}

/// What an overlay gives over its base.
pub struct Layers {
    /// The last green build.
    pub green: Root,
    /// The last green build, with the carriers of the current head laid over it.
    pub newest: Root,
}

/// The overlay that a command was given, if any.
#[derive(Clone, Debug, Default)]
pub struct OverlayOptions {
    pub overlay: Option<Utf8PathBuf>,
    /// The manifest of `etp prepare` that the overlay must have been made for.
    pub prepare_manifest: Option<Utf8PathBuf>,
}

/// What `materialize-ephemeral` is given.
pub struct Ephemeral {
    pub repository: RepositoryName,
    pub merge_base: CommitId,
    pub head: CommitId,
    pub base_root: Utf8PathBuf,
    pub prepare_manifest: Utf8PathBuf,
    pub parent: Option<Utf8PathBuf>,
    /// Carrier roots, built from the head.
    pub fragments: Vec<Utf8PathBuf>,
}

impl OverlayOptions {
    /// Lays the overlay over `base`, once it is known to fit the plan and the properties. None if there is no overlay.
    pub fn layers(
        &self,
        base: Option<&Root>,
        plan: &SelectionManifest,
        properties: &Properties,
    ) -> Result<Option<Layers>> {
        let Some(file) = &self.overlay else { return Ok(None) };
        let prepared = self.prepare_manifest.as_deref();
        let overlay = Bundled::<Overlay>::read_for(file, &plan.head_commit, Digest::of_value(properties), prepared)?;
        Ok(Some(overlay.layers(base)?))
    }
}

impl<T: Serialize + DeserializeOwned> Bundled<T> {
    /// Bundles the document with those of the `named` carriers that the base lacks. They are read from `source`.
    pub fn new(document: T, named: &BTreeSet<Digest>, base: &CarrierIndex, source: &Root) -> Result<Self> {
        let held = base.carriers();
        let carriers = named.difference(&held).map(|&digest| Ok((digest, source.carrier_bytes(digest)?.into_owned())));
        Ok(Self { document, carriers: carriers.collect::<Result<_>>()? })
    }

    pub fn read(file: &Utf8Path) -> Result<Self> {
        let Bundle { document, carriers } = sys::read_document::<Bundle<T>>(file)?;
        let altered = || Error::file(file, "has changed since it was written; fetch or make it again");
        let mut bundled = Self { document: document.intact().ok_or_else(altered)?, carriers: BTreeMap::new() };
        for (digest, text) in carriers {
            let bytes = hex::decode(text).map_err(|_| altered())?;
            if Digest::of(&bytes) != digest {
                return Err(altered());
            }
            bundled.carriers.insert(digest, bytes);
        }
        Ok(bundled)
    }

    pub fn encode(&self, encoding: Encoding) -> Vec<u8> {
        let carriers = self.carriers.iter().map(|(digest, bytes)| (*digest, hex::encode(bytes))).collect();
        sys::encode_document(encoding, &Bundle { document: Checked::new(&self.document), carriers })
    }

    pub fn write(&self, file: &Utf8Path) -> Result<()> {
        sys::write_atomic(file, &self.encode(Encoding::of(file)))
    }

    /// Returns a root with the index of `base`, which can read the bundled carriers as well as those of `base`.
    ///
    /// That index must have the `expected` hash. If no hash is expected, no base is needed and the index is empty.
    pub fn over(&self, base: Option<&Root>, expected: Option<Digest>) -> Result<Root, Grounds> {
        let base = match (expected, base) {
            (None, _) => Root::default(),
            (Some(_), None) => return Err(Reason::SnapshotUnavailable.because("its snapshot is not at hand")),
            (Some(expected), Some(base)) if Digest::of_value(&base.index) == expected => base.clone(),
            (Some(_), Some(_)) => return Err(Reason::SnapshotMismatch.because("it was made for another snapshot")),
        };
        Ok(Root::compose([Root::in_memory(CarrierIndex::default(), self.carriers.clone()), base]))
    }
}

impl Bundled<Overlay> {
    pub fn layers(&self, base: Option<&Root>) -> Result<Layers, Grounds> {
        let overlay = &self.document;
        let mut green = self.over(base, overlay.base_content_sha256)?;
        if let Some(delta) = &overlay.certified {
            delta.apply(&mut green.index);
        }
        let mut newest = green.clone();
        if let Some(delta) = &overlay.current {
            delta.apply(&mut newest.index);
        }
        Ok(Layers { green, newest })
    }

    /// Reads an overlay for a plan of this head and these build properties.
    pub fn read_for(file: &Utf8Path, head: &CommitId, properties: Digest, prepared: Option<&Utf8Path>) -> Result<Self> {
        let overlay = Self::read(file)?;
        let made_for = overlay.document.prepared;
        let given = prepared.map(Digest::of_file).transpose()?;
        let problem = match &overlay.document.current {
            _ if given.is_some() && given != made_for.map(|it| it.sha256) => "another manifest of `etp prepare`",
            Some(current) if current.commit.as_ref() != Some(head) => "another head",
            Some(_) if made_for.map(|it| it.build_properties_fingerprint) != Some(properties) => "other properties",
            _ => return Ok(overlay),
        };
        Err(Error::file(file, format!("was made for {problem}; materialize it again")))
    }
}

/// The overlay of a checkpoint that passes validation.
pub fn materialize(
    repository: &Repository,
    manifest: &Utf8Path,
    request: &ValidationRequest,
    base: Option<&Root>,
    prepare_manifest: Option<&Utf8Path>,
) -> Result<Bundled<Overlay>, Halt> {
    let checkpoint =
        checkpoint::validate(repository, &Object::new(manifest, Some(&request.artifact_root)), &request.now)?;
    // An overlay that does not fit this base would be refused later, so it is rejected now.
    checkpoint.root(base)?;
    let checkpoint_fingerprint = Some(checkpoint.document.pointer().checkpoint_fingerprint);
    let Bundled { document, carriers } = checkpoint;
    let overlay = Overlay {
        schema_version: OverlaySchema::Certified,
        repository: document.claim.position.lineage.repository,
        base_or_merge_base_sha: document.claim.position.base_or_merge_base_sha,
        base_content_sha256: document.claim.base_content_sha256,
        checkpoint_fingerprint,
        certified: Some(document.delta),
        current: None,
        prepared: prepare_manifest.map(|file| read_prepared(file, &request.now.head_sha)).transpose()?,
    };
    Ok(Bundled { document: overlay, carriers })
}

impl Ephemeral {
    pub fn materialize(&self, repository: &Repository) -> Result<Bundled<Overlay>, Halt> {
        let detail = format_args!("{} does not precede the head", self.merge_base);
        Reason::BaseMismatch.unless(history::precedes(repository, &self.merge_base, &self.head)?, detail)?;
        let base = Root::open(&self.base_root)?;
        let parent = self.parent.as_deref().map(|file| self.read_parent(repository, file)).transpose()?;
        let green = match &parent {
            Some(parent) => parent.layers(Some(&base))?.green,
            None => base.clone(),
        };
        let certified = parent.is_some().then(|| Delta::between(&base.index, &green.index));
        let fragments =
            self.fragments.iter().map(|folder| self.read_fragment(folder)).collect::<Result<Vec<_>, _>>()?;
        let newest = Root::compose([green.clone()].into_iter().chain(fragments));
        let current = Delta { commit: Some(self.head.clone()), ..Delta::between(&green.index, &newest.index) };
        let named = certified.iter().chain([&current]).flat_map(Delta::carriers).collect();
        let overlay = Overlay {
            schema_version: OverlaySchema::Ephemeral,
            repository: self.repository.clone(),
            base_or_merge_base_sha: self.merge_base.clone(),
            base_content_sha256: Some(Digest::of_value(&base.index)),
            checkpoint_fingerprint: parent.and_then(|parent| parent.document.checkpoint_fingerprint),
            certified,
            current: Some(current),
            prepared: Some(read_prepared(&self.prepare_manifest, &self.head)?),
        };
        Ok(Bundled::new(overlay, &named, &base.index, &newest)?)
    }

    fn read_parent(&self, repository: &Repository, file: &Utf8Path) -> Result<Bundled<Overlay>, Halt> {
        let parent = Bundled::<Overlay>::read(file)?;
        let overlay = &parent.document;
        let certified = overlay.certified.as_ref().filter(|_| overlay.current.is_none());
        let head = certified.and_then(|delta| delta.commit.as_ref());
        let head = head.ok_or_else(|| Reason::ParentMismatch.because("the parent overlay is no checkpoint's"))?;
        let detail = "the parent overlay is of another pull request or history";
        Reason::RepositoryMismatch.unless(overlay.repository == self.repository, detail)?;
        Reason::BaseMismatch.unless(overlay.base_or_merge_base_sha == self.merge_base, detail)?;
        Reason::HeadNotAncestor.unless(history::precedes(repository, head, &self.head)?, detail)?;
        Ok(parent)
    }

    fn read_fragment(&self, folder: &Utf8Path) -> Result<Root, Halt> {
        let root = Root::open(folder)?;
        let detail = format_args!("{folder} was not built from {}", self.head);
        Reason::SourceCommitMismatch.unless(root.index.commit.as_ref() == Some(&self.head), detail)?;
        Ok(root)
    }
}

/// Fails if a manifest of `etp prepare` is given and was made for another head, or for another base where one is named.
pub fn check_prepared(file: Option<&Utf8Path>, base: Option<&CommitId>, head: &CommitId) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let prepared: PrepareManifest = sys::read_document(file)?;
    if prepared.head_commit != *head || base.is_some_and(|base| prepared.base_commit != *base) {
        let range = format!("{:.12}..{:.12}", prepared.base_commit, prepared.head_commit);
        return Err(Error::file(file, format!("was prepared for other commits ({range}); run `etp prepare` again")));
    }
    Ok(())
}

fn read_prepared(file: &Utf8Path, head: &CommitId) -> Result<Prepared> {
    let manifest: PrepareManifest = sys::read_document(file)?;
    if manifest.head_commit != *head {
        return Err(Error::file(file, format!("was not prepared for {head}; run `etp prepare` again")));
    }
    Ok(Prepared { sha256: Digest::of_file(file)?, build_properties_fingerprint: manifest.build_properties_fingerprint })
}
