//! The hash of all that goes into a project's build, which tells whether stored evidence still describes a checkout.
//!
//! It leaves the build's properties out, since each run of CI may build into another folder.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::Checkout;
use crate::{model::project::ProjectId, msbuild, sys::Digest};

/// For each of `projects`, the hash of its own input files and those of all that it references.
pub fn fingerprints(
    Checkout { workspace, graph, .. }: Checkout,
    projects: impl Iterator<Item = ProjectId> + Clone,
) -> BTreeMap<ProjectId, Digest> {
    let files: BTreeMap<_, _> = graph
        .closure(projects.clone())
        .into_par_iter()
        .map(|id| (id, msbuild::input_files(&graph[id], workspace)))
        .collect();
    let distinct: BTreeSet<_> = files.values().flatten().collect();
    let contents: BTreeMap<_, _> = distinct
        .into_par_iter()
        .filter_map(|path| Some((path, Digest::of_file(&path.under(workspace)).ok()?)))
        .collect();
    let own: BTreeMap<_, _> = files
        .par_iter()
        .map(|(id, paths)| {
            (*id, Digest::of_value(&Vec::from_iter(paths.iter().filter_map(|path| contents.get_key_value(path)))))
        })
        .collect();
    projects.map(|id| (id, Digest::of_value(&Vec::from_iter(graph.closure([id]).iter().map(|id| own[id]))))).collect()
}
