//! Packages that are made in the repository, and packages whose targets may read its files.

use std::collections::BTreeSet;

use super::{
    OwnershipQuery, Side,
    kinds::{self, lies_in},
    ledger::Claim,
};
use crate::{
    formats::inputs::InputReason,
    libraries::{Role, runtime},
    model::{
        RepoPath,
        project::{Project, ProjectGraph, ProjectId},
    },
    sys::{Element, Result},
};

/// Each project whose package another takes, with that other. A reference to the project wins over its package.
pub fn taken_as_packages(graph: &ProjectGraph) -> Vec<(ProjectId, ProjectId)> {
    let id_of =
        |project: &Project| project.properties.get("PackageId").unwrap_or(&project.assembly_name).to_lowercase();
    let made: BTreeSet<(String, ProjectId)> = graph.ids().map(|id| (id_of(&graph[id]), id)).collect();
    let mut pairs = Vec::new();
    for user in graph.closure(graph.ids().filter(|&id| graph[id].is_test())) {
        for package in graph[user].packages.iter().map(|package| package.id.to_lowercase()) {
            let makers = made.range((package.clone(), ProjectId(0))..=(package, ProjectId(u32::MAX)));
            let unreferenced = makers.filter(|(_, maker)| !graph.closure([user]).contains(maker));
            pairs.extend(unreferenced.map(|&(_, maker)| (maker, user)));
        }
    }
    pairs
}

pub fn claims(request: &OwnershipQuery, nuspecs: &[RepoPath], path: &RepoPath) -> Result<Vec<Claim>> {
    let graph = request.graph;
    let mut claims = Vec::new();
    for nuspec in nuspecs.iter().filter(|nuspec| lies_in(path, nuspec.folder())) {
        let bytes = request.revisions.read(Side::Head, nuspec)?.unwrap_or_default();
        let Ok(root) = Element::parse(&bytes) else { continue };
        let Some(made) = root.descendants().find(|element| element.is("id")) else { continue };
        let takes = |id: &ProjectId| graph[*id].packages.iter().any(|it| it.id.eq_ignore_ascii_case(made.text.trim()));
        let claim = |id| Claim::new(id, InputReason::BuildTool, format!("takes the package of {nuspec}"));
        claims.extend(graph.ids().filter(takes).map(claim));
    }
    Ok(claims)
}

/// A package that etp does not know, and whose targets may thus embed, copy or compile this unused file of the project.
pub fn may_take<'g>(graph: &'g ProjectGraph, id: ProjectId, path: &RepoPath) -> Option<&'g str> {
    if kinds::SOURCE_AND_BUILD.hold(path) || Role::SnapshotFile.fits(path.file_stem()) {
        return None;
    }
    let packages = graph.closure([id]).into_iter().flat_map(|holder| {
        let flows = move |metadata: &[String]| {
            holder == id || !metadata.iter().any(|entry| entry.eq_ignore_ascii_case("PrivateAssets=all"))
        };
        graph[holder].packages.iter().filter(move |package| flows(&package.metadata))
    });
    packages.map(|package| package.id.as_str()).find(|package| runtime::may_take_files(package))
}
