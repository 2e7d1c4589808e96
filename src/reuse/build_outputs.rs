//! Moves a certified run's compiler outputs into a store. A build only reads the store: nothing gets in by another way.

use camino::Utf8Path;

use super::{intent::Bound, run_root::RunRoot};
use crate::{
    build::reuse::{Added, OutputStore},
    formats::{
        build_outputs::{MANIFEST, OutputManifest, OutputPublication},
        publication::{ItemReason, layout},
    },
    sys::{Error, Result},
};

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// If there is none, the store that the run was built with is used.
    pub store: Option<&'a Utf8Path>,
    /// The size in bytes that the store is pruned to afterwards.
    pub capacity: u64,
}

/// Publishes from a run root alone, or says why not.
pub fn publish_run(
    folder: &Utf8Path,
    destination: Destination,
    allow_unbound: bool,
) -> Result<Result<OutputPublication, ItemReason>> {
    let (root, receipt) = if allow_unbound {
        let root = RunRoot::open(folder)?;
        let receipt = root.verdict()?;
        (root, receipt)
    } else if folder.join(layout::INTENT).exists() {
        Bound::read(folder)?.open(folder)?
    } else {
        return Ok(Err(ItemReason::OutputManifestMissing));
    };
    if !receipt.certified {
        return Ok(Err(ItemReason::NotGreen));
    }
    let Some(manifest) = root.read_optional(MANIFEST)? else { return Ok(Err(ItemReason::OutputManifestMissing)) };
    let reason_codes = Vec::from_iter(allow_unbound.then_some(ItemReason::Unbound));
    Ok(Ok(OutputPublication { reason_codes, ..publish(&root, &manifest, destination) }))
}

/// The caller vouches that the run is certified. An entry that fails does not keep the others out.
pub fn publish(root: &RunRoot, manifest: &OutputManifest, destination: Destination) -> OutputPublication {
    let store = OutputStore::at(destination.store.unwrap_or(&manifest.store));
    let mut publication = OutputPublication::default();
    for compilation in &manifest.compilations {
        let Some((key, candidate)) = compilation.key.zip(compilation.candidate.as_ref()) else { continue };
        match candidate.read(&root.path).map_err(Error::from).and_then(|zip| store.add(key, &zip)) {
            Ok(Added::New) => publication.published += 1,
            Ok(Added::Present) => publication.already_present += 1,
            Ok(Added::Quarantined) => publication.quarantined += 1,
            Err(error) => publication.failures.push(format!("{}: {error}", compilation.project)),
        }
    }
    if let Err(error) = store.prune(destination.capacity) {
        publication.failures.push(error.to_string());
    }
    publication
}
