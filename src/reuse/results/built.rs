//! Reads the repository's assemblies in the output folders of test projects, each distinct one once.

use std::{collections::BTreeSet, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::Setting;
use crate::{
    build::{Assembly, carriers::Checkout},
    carrier::{self, anatomy::Anatomy},
    sys,
};

const SIZE_LIMIT: u64 = 512 << 20;

/// The output folder of a test assembly.
pub struct Output {
    pub assembly: Assembly,
    /// Its real path.
    pub folder: Utf8PathBuf,
    /// The assemblies that get probes, with the test assembly first. Empty if that one cannot be read. Any other that
    /// cannot be read is taken for a package, and counts by its bytes.
    pub probed: Vec<Probed>,
}

pub struct Probed {
    pub path: Utf8PathBuf,
    /// The hash of its bytes.
    pub content: u128,
    pub anatomy: Arc<Anatomy>,
}

/// One for each assembly whose folder exists.
pub fn read_outputs(checkout: Checkout, setting: &Setting, assemblies: &[&Assembly]) -> Vec<Output> {
    let _span = tracing::debug_span!("read_outputs").entered();
    let names = checkout.graph.projects.iter().map(|project| format!("{}.dll", project.assembly_name));
    let names = BTreeSet::from_iter(names);
    let identify = |assembly: &&Assembly| {
        let folder = sys::real_path(assembly.path.parent()?).ok()?;
        let own = assembly.path.file_name()?;
        let others = names.iter().map(String::as_str).filter(|name| *name != own);
        let paths = [own].into_iter().chain(others).map(|name| folder.join(name));
        let files = Vec::from_iter(paths.filter_map(|path| Some((setting.hashes.of(&path)?, path))));
        Some(((*assembly).clone(), folder, files))
    };
    let folders: Vec<_> = assemblies.par_iter().filter_map(identify).collect();

    let distinct: FxHashMap<_, _> =
        folders.iter().flat_map(|it| &it.2).map(|(content, path)| (*content, path)).collect();
    let sources = checkout.workspace.join("");
    let cache = checkout.cache.scoped(&("anatomy", checkout.cache.program_identity(), &sources));
    let anatomy = |(content, path): (u128, &Utf8PathBuf)| {
        let extract = || {
            // Another build may have replaced the file meanwhile.
            let bytes = read(path).filter(|bytes| xxh3_128(bytes) == content)?;
            let mut anatomy = carrier::anatomy(&bytes, sources.as_str())
                .inspect_err(|fault| tracing::debug!(%path, %fault, "it gets no probes"))
                .ok()?;
            if let Some(pdb) = read(&path.with_extension("pdb")) {
                // The compiled code alone decides how a test ends, so a PDB that cannot be read does no harm.
                let _ = carrier::add_statements(&mut anatomy, &pdb);
            }
            cache.put(&content, &anatomy);
            Some(anatomy)
        };
        Some((content, Arc::new(cache.get(&content).or_else(extract)?)))
    };
    let anatomies: FxHashMap<u128, Arc<Anatomy>> = distinct.into_par_iter().filter_map(anatomy).collect();

    let output = |(assembly, folder, files): (Assembly, Utf8PathBuf, Vec<(u128, Utf8PathBuf)>)| {
        let with_anatomy = |(content, path)| Some(Probed { anatomy: anatomies.get(&content)?.clone(), content, path });
        let mut probed = Vec::from_iter(files.into_iter().filter_map(with_anatomy));
        if probed.first().is_none_or(|first| first.path.file_name() != assembly.path.file_name()) {
            probed.clear();
        }
        Output { assembly, folder, probed }
    };
    folders.into_iter().map(output).collect()
}

pub fn read(assembly: &Utf8Path) -> Option<Vec<u8>> {
    sys::read_at_most(assembly, SIZE_LIMIT).ok()
}
