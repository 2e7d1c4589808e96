//! Reads built assemblies into carriers, each distinct one once.

use std::{collections::BTreeMap, io::ErrorKind, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_128;

use super::{Assembly, Checkout};
use crate::{
    carrier::{self, SourceChecksum},
    formats::{
        carrier::Carrier,
        carrier_index::{Problem, Unusable},
    },
    model::{
        RepoPath,
        project::{Project, ProjectId},
    },
    select::refine::Program,
    sys::{self, Cache, Digest, Error},
};

const SIZE_LIMIT: u64 = 512 << 20;

/// A project, and the hashes of an assembly of it and of its PDB.
type Content = (ProjectId, u128, Option<u128>);

/// One result for each of `assemblies`. Every carrier is bound to the checkout.
pub fn read_programs(checkout: Checkout, assemblies: &[Assembly]) -> Vec<Result<Program, Problem>> {
    let identify = |(id, path): (ProjectId, Utf8PathBuf)| {
        let (assembly, pdb) = read_files(&path).map_err(|problem| about(checkout, id, problem))?;
        Ok(((id, xxh3_128(&assembly), pdb.as_deref().map(xxh3_128)), path))
    };
    let files: Vec<Result<Vec<(Content, _)>, Problem>> =
        assemblies.par_iter().map(|built| files_of(checkout, built)?.into_iter().map(identify).collect()).collect();
    let distinct: BTreeMap<Content, &Utf8PathBuf> =
        files.iter().flatten().flatten().map(|(content, path)| (*content, path)).collect();
    let cache = checkout.cache.scoped(&("carrier", checkout.cache.program_identity()));
    let carriers: BTreeMap<_, _> = distinct
        .into_par_iter()
        .map(|(content, path)| {
            let carrier = read_carrier(checkout, &cache, content, path);
            (content, carrier.map(Arc::new).map_err(|problem| about(checkout, content.0, problem)))
        })
        .collect();
    let program = |files: &Vec<(Content, _)>| {
        files.iter().map(|(content, _)| Ok((content.0, carriers[content].clone()?))).collect()
    };
    files.iter().map(|files| files.as_ref().map_err(Problem::clone).and_then(program)).collect()
}

fn about(checkout: Checkout, id: ProjectId, problem: Problem) -> Problem {
    problem.reason.because(format_args!("{}: {}", checkout.graph[id].assembly_name, problem.detail))
}

fn files_of(checkout: Checkout, built: &Assembly) -> Result<Vec<(ProjectId, Utf8PathBuf)>, Problem> {
    let graph = checkout.graph;
    let own =
        graph.find(&built.project).ok_or_else(|| Unusable::Missing.because(super::unknown_project(&built.project)))?;
    let mut files = vec![(own, built.path.clone())];
    if graph[own].is_test() {
        let loaded = graph.loaded_by([own]);
        files.extend(loaded.into_iter().filter(|&id| id != own).map(|id| (id, copy_beside(&built.path, &graph[id]))));
    }
    Ok(files)
}

fn copy_beside(assembly: &Utf8Path, project: &Project) -> Utf8PathBuf {
    let mut copies = project.targets.iter().map(|target| assembly.with_file_name(target.assembly.file_name()));
    copies
        .find(|copy| copy.is_file())
        .unwrap_or_else(|| assembly.with_file_name(format!("{}.dll", project.assembly_name)))
}

fn read_files(path: &Utf8Path) -> Result<(Vec<u8>, Option<Vec<u8>>), Problem> {
    // The details go into stored evidence, which names no folder of this machine.
    let read = |path: &Utf8Path, fault: Unusable| match sys::read_at_most(path, SIZE_LIMIT) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => Ok(None),
        Err(Error::Io { source, .. }) => Err(fault.because(source)),
        Err(_) => Err(fault.because(format_args!("it is larger than {} MiB", SIZE_LIMIT >> 20))),
    };
    let assembly = read(path, Unusable::AssemblyMalformed)?;
    let assembly = assembly.ok_or_else(|| Unusable::AssemblyMissing.because("it is not in the output folder"))?;
    Ok((assembly, read(&path.with_extension("pdb"), Unusable::PdbMalformed)?))
}

fn read_carrier(checkout: Checkout, cache: &Cache, content: Content, path: &Utf8Path) -> Result<Carrier, Problem> {
    let project = &checkout.graph[content.0];
    let extract = || {
        cache.get(&(content.1, content.2)).map(Ok).unwrap_or_else(|| {
            let (assembly, pdb) = read_files(path)?;
            // Keyed anew, since another build may have replaced the files meanwhile.
            let key = (xxh3_128(&assembly), pdb.as_deref().map(xxh3_128));
            carrier::extract(&assembly, pdb.as_deref()).inspect(|carrier| cache.put(&key, carrier))
        })
    };
    let (carrier, sources) = rayon::join(extract, || checksums(checkout, project));
    let mut carrier = carrier?;
    carrier::bind(&mut carrier, &sources, |path| path.under(checkout.workspace).exists())?;
    // With several frameworks, a condition may leave a file out of this one.
    if project.targets.len() == 1 && carrier.symbols.is_some() {
        let compiled: FxHashSet<_> = carrier.sources().collect();
        if let Some(absent) = project.sources.iter().find(|path| !compiled.contains(path)) {
            return Err(Unusable::AssemblyStale.because(format_args!("it was not compiled from {absent}")));
        }
    }
    Ok(carrier)
}

fn checksums(checkout: Checkout, project: &Project) -> Vec<SourceChecksum> {
    let files = project.sources.par_iter().chain(&project.markup);
    let checksum = |path: &RepoPath| {
        let sha256 = Digest::of(sys::read(&path.under(checkout.workspace)).ok()?);
        Some(SourceChecksum { path: path.clone(), sha256 })
    };
    files.filter_map(checksum).collect()
}
