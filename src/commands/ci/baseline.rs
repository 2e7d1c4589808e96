//! What snapshots and checkpoints need to know of a checkout's build graph.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::{fingerprint::is_graph_input, graph_fingerprint};
use crate::{
    formats::{
        baseline::{Invalidation, PartialReuse},
        carrier_index::CarrierIndex,
        checkpoint::Fingerprints,
    },
    git::Repository,
    model::{ChangeKind, FileChange, RepoPath, project::ProjectGraph},
    msbuild::{Dotnet, is_project_file},
    sys::{Digest, Result},
};

/// Those of the checkout, with this etp on this machine.
pub fn fingerprints(workspace: &Utf8Path, dotnet: &Dotnet) -> Result<Fingerprints> {
    graph_fingerprint(workspace, dotnet).map(|graph| Fingerprints::of(&graph))
}

/// The graph fingerprint of a clean checkout of the commit, with the SDKs of this machine.
pub fn commit_fingerprint(repository: &Repository, dotnet: &Dotnet, commit: &str) -> Result<Digest> {
    let export = repository.export(&repository.commit(commit)?)?;
    Ok(graph_fingerprint(export.workspace(), dotnet)?.fingerprint)
}

/// Takes out of a snapshot of another build graph each project that the difference may reach.
///
/// Solution files count for nothing here, since etp never builds through one.
pub fn prune<'a>(
    index: &mut CarrierIndex,
    graph: &ProjectGraph,
    changes: &[FileChange],
    mut uncommitted: impl Iterator<Item = &'a RepoPath>,
) -> PartialReuse {
    let changes = Vec::from_iter(changes.iter().filter(|change| shapes_graph(&change.path)));
    let of_all = match uncommitted.find(|path| shapes_graph(path)) {
        Some(path) => Some((Invalidation::Uncommitted, path)),
        None => changes.iter().find_map(|change| Some((reaches_all(change, graph)?, &change.path))),
    };
    let cause_of = |project: &RepoPath| {
        let Some(id) = graph.find(project) else { return Some((Invalidation::InputRemoved, project.clone())) };
        if let Some((cause, file)) = of_all {
            return Some((cause, file.clone()));
        }
        let change_of = |path: &RepoPath| changes.iter().find(|change| change.path == *path);
        if let Some(change) = change_of(project) {
            let cause = match change.kind {
                ChangeKind::Added => Invalidation::ProjectAdded,
                _ => Invalidation::ProjectFileChanged,
            };
            return Some((cause, change.path.clone()));
        }
        if let Some(change) = graph.closure([id]).into_iter().find_map(|other| change_of(&graph[other].path)) {
            return Some((Invalidation::Dependency, change.path.clone()));
        }
        let change =
            index.projects[project].targets.iter().flat_map(|target| target.loads.keys()).find_map(change_of)?;
        Some((Invalidation::CompilerReference, change.path.clone()))
    };
    let describe =
        |project: &RepoPath| cause_of(project).map(|(cause, file)| (project.clone(), format!("{cause}:{file}")));
    let invalidated = BTreeMap::from_iter(index.projects.keys().filter_map(describe));
    index.projects.retain(|project, _| !invalidated.contains_key(project));
    PartialReuse { reused: index.projects.keys().cloned().collect(), invalidated, ..PartialReuse::default() }
}

fn shapes_graph(path: &RepoPath) -> bool {
    let is_solution = path.has_extension("sln") || path.has_extension("slnx");
    is_graph_input(path) && !is_solution || path.file_name() == ".gitattributes"
}

fn reaches_all(FileChange { path, kind }: &FileChange, graph: &ProjectGraph) -> Option<Invalidation> {
    match kind {
        _ if path.file_name() == ".gitattributes" => Some(Invalidation::AttributesChanged),
        ChangeKind::Deleted => Some(Invalidation::InputRemoved),
        _ if is_project_file(path) => graph.find(path).is_none().then_some(Invalidation::Unattributed),
        _ if path.has_extension("props") || path.has_extension("targets") => Some(Invalidation::ImportChanged),
        _ => Some(Invalidation::InputChanged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        formats::carrier_index::{EvidenceVersion, ProjectEvidence},
        model::project::{Project, ProjectReference, ReferenceKind},
    };

    /// B references A, and C stands alone.
    fn invalidated(path: &str, kind: ChangeKind, uncommitted: &[RepoPath]) -> Vec<String> {
        let mut projects =
            ["A.csproj", "B.csproj", "C.csproj"].map(|it| Project { path: it.into(), ..Project::default() });
        projects[1].references.push(ProjectReference { path: "A.csproj".into(), kind: ReferenceKind::Assembly });
        let evidence = ProjectEvidence {
            evidence_version: EvidenceVersion::CURRENT,
            inputs: Digest::default(),
            problem: None,
            targets: Vec::new(),
        };
        let held = projects.iter().map(|project| (project.path.clone(), evidence.clone()));
        let mut index = CarrierIndex { projects: held.collect(), ..CarrierIndex::default() };
        let graph = ProjectGraph { projects: projects.into() };
        let report = prune(&mut index, &graph, &[FileChange { path: path.into(), kind }], uncommitted.iter());
        assert_eq!(index.projects.len() + report.invalidated.len(), 3);
        report.invalidated.into_values().collect()
    }

    #[test]
    fn a_project_file_invalidates_its_project_and_the_dependants() {
        let expected = ["project-file-changed:A.csproj", "dependency-invalidated:A.csproj"];
        assert_eq!(invalidated("A.csproj", ChangeKind::Modified, &[]), expected);
        assert!(invalidated("All.slnx", ChangeKind::Modified, &[]).is_empty());
    }

    #[test]
    fn any_other_graph_input_invalidates_every_project() {
        let cases = [
            ("x/Directory.Build.props", ChangeKind::Added, "graph-import-changed"),
            ("global.json", ChangeKind::Modified, "graph-input-changed"),
            ("Old.csproj", ChangeKind::Deleted, "graph-input-removed"),
            ("Stray.csproj", ChangeKind::Added, "graph-input-unattributed"),
            (".gitattributes", ChangeKind::Modified, "checkout-attributes-changed"),
        ];
        for (path, kind, cause) in cases {
            assert_eq!(invalidated(path, kind, &[]), vec![format!("{cause}:{path}"); 3]);
        }
        assert_eq!(invalidated("C.csproj", ChangeKind::Modified, &["C.csproj".into()]).len(), 3);
    }
}
