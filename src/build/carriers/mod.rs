//! Carrier roots: the compiled evidence of one build, kept in a folder.

mod assemblies;
mod binlog;
mod foresee;
mod inputs;
mod inspect;
mod output;
mod root;

use std::{collections::BTreeMap, sync::Arc};

use camino::Utf8Path;
use rayon::prelude::*;

pub use self::{
    assemblies::read_programs,
    binlog::assemblies_of_binlog,
    inspect::{Requirements, test_closure},
    root::Root,
};
use super::Assembly;
use crate::{
    formats::{
        carrier::Carrier,
        carrier_index::{CarrierIndex, EvidenceVersion, Problem, ProjectEvidence, TargetEvidence, Unusable},
    },
    git::Repository,
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    select::refine::Program,
    sys::{Cache, Digest, Error, Result},
};

/// The files that a build was made from, or that evidence is held against.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub workspace: &'a Utf8Path,
    pub graph: &'a ProjectGraph,
    pub cache: &'a Cache,
}

/// The assemblies that lie where the project graph says that a build puts them.
pub fn assemblies_of_graph(checkout: Checkout) -> Vec<Assembly> {
    let expected = checkout.graph.projects.iter().flat_map(|project| {
        project.targets.iter().map(|target| Assembly {
            project: project.path.clone(),
            framework: target.framework.clone(),
            path: target.assembly.under(checkout.workspace),
        })
    });
    expected.filter(|built| built.path.is_file()).collect()
}

/// Writes a root with the evidence of these assemblies, in place of the index that the folder had.
/// An assembly that gives no evidence is no error: its project's entry says why.
pub fn extract(checkout: Checkout, assemblies: &[Assembly], folder: &Utf8Path) -> Result<Root> {
    let root = read_build(checkout, assemblies)?;
    root.write_to(folder)?;
    Root::open(folder)
}

/// The same as [`extract`], held in memory.
pub fn read_build(checkout: Checkout, assemblies: &[Assembly]) -> Result<Root> {
    let mut by_project = BTreeMap::<ProjectId, Vec<_>>::new();
    let programs = read_programs(checkout, assemblies);
    let stored =
        root::encode_once(programs.iter().flatten().flat_map(|program| program.iter().map(|(_, carrier)| carrier)));
    let address = |carrier: &Arc<Carrier>| stored[&Arc::as_ptr(carrier).addr()].0;
    let targets: Vec<_> = assemblies
        .par_iter()
        .zip(&programs)
        .map(|(built, program)| target_evidence(checkout, built, program, &address))
        .collect();
    for (built, target) in assemblies.iter().zip(targets) {
        by_project
            .entry(checkout.graph.find(&built.project).ok_or_else(|| unknown_project(&built.project))?)
            .or_default()
            .push(target);
    }
    let repository = Repository::open(Some(checkout.workspace))?;
    let inputs = inputs::fingerprints(checkout, by_project.keys().copied());
    let projects = by_project.into_iter().map(|(id, targets)| {
        let (mut targets, problem) = match targets.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(targets) => (targets, None),
            Err(problem) => (Vec::new(), Some(problem)),
        };
        targets.sort_by(|a, b| a.framework.cmp(&b.framework));
        let evidence =
            ProjectEvidence { evidence_version: EvidenceVersion::CURRENT, inputs: inputs[&id], problem, targets };
        (checkout.graph[id].path.clone(), evidence)
    });
    let commit = if repository.is_dirty()? { None } else { repository.resolve("HEAD")? };
    let index = CarrierIndex { commit, projects: projects.collect(), ..CarrierIndex::default() };
    Ok(Root::in_memory(index, stored.into_values()))
}

pub fn unknown_project(path: &RepoPath) -> Error {
    Error::usage(format!("{path} is no project of this workspace; give its path from the workspace"))
}

fn target_evidence(
    checkout: Checkout,
    built: &Assembly,
    program: &Result<Program, Problem>,
    address: &impl Fn(&Arc<Carrier>) -> Digest,
) -> Result<TargetEvidence, Problem> {
    let program = program.as_ref().map_err(Problem::clone)?;
    let ((id, own), loaded) = program.split_first().expect("a program starts with its own assembly");
    let other_files = checkout.graph[*id].is_test().then(|| output::other_files(checkout, built, program));
    let mut generated_sources: Vec<_> = own.generated_sources().cloned().collect();
    generated_sources.sort();
    Ok(TargetEvidence {
        framework: built.framework.clone(),
        carrier: address(own),
        loads: loaded.iter().map(|(id, carrier)| (checkout.graph[*id].path.clone(), address(carrier))).collect(),
        other_files: other_files.transpose().map_err(|error| Unusable::AssemblyMissing.because(error))?,
        generated_sources,
    })
}
