//! From changed code to the tests that can reach it.

mod analysis;
mod changes;
mod diagnosis;
mod documentation;
mod inventory;
mod outcome;
mod query;
mod question;
mod readers;
pub mod refine;
mod rules;
mod traits;
mod witness;

use std::sync::Arc;

use rayon::prelude::*;

pub use analysis::{Analysis, ProjectReach, Reach};
pub use changes::Change;
pub use diagnosis::diagnose;
pub use query::Target;
pub use question::{Cause, Hit};

use self::outcome::Outcome;
use crate::{
    formats::{
        CodeReason,
        inputs::Impact,
        selection::{AnalysisDepth, SelectionManifest},
    },
    graph::{Facts, unit::Unit},
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
};

const AT_PROJECTS: &str = "the analysis stops at projects";

pub struct Request<'a> {
    pub graph: &'a ProjectGraph,
    pub impact: &'a Impact,
    pub depth: AnalysisDepth,
    /// By project id. Filled for the projects that [`projects_to_read`] names.
    pub code: &'a [ProjectCode],
}

#[derive(Clone, Debug, Default)]
pub struct ProjectCode {
    /// Every C# and markup file at the head, and the project's global usings.
    pub head: Vec<SourceFile>,
    /// The files of `Impact::sources` as they were at the base.
    pub base: Vec<SourceFile>,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: RepoPath,
    pub unit: Arc<Unit>,
}

/// The projects whose code [`select`] needs. `reads_outside` tells whether any file of a project can leave the
/// output folder, which a cache can answer without loading the project's code.
pub fn projects_to_read(
    graph: &ProjectGraph,
    impact: &Impact,
    reads_outside: impl Fn(ProjectId) -> bool + Sync,
) -> Vec<ProjectId> {
    let edited = impact.sources.iter().map(|source| source.project);
    graph.closure(candidates(graph, impact, reads_outside).into_iter().chain(edited))
}

/// The test projects that depend on a change, or may read one.
fn candidates(
    graph: &ProjectGraph,
    impact: &Impact,
    reads_outside: impl Fn(ProjectId) -> bool + Sync,
) -> Vec<ProjectId> {
    let declares_reader = |id: ProjectId| {
        impact
            .data
            .iter()
            .flat_map(|data| &data.declared_readers)
            .any(|file| graph[id].sources.binary_search(file).is_ok())
    };
    let tested =
        if impact.data.is_empty() { Vec::new() } else { graph.closure(graph.ids().filter(|&id| graph[id].is_test())) };
    let readers: Vec<_> = tested
        .into_par_iter()
        .filter(|&id| !graph[id].is_csharp() || reads_outside(id) || declares_reader(id))
        .collect();
    let mut found = graph.dependants(holders(impact).chain(readers));
    found.retain(|&id| graph[id].is_test());
    found
}

fn holders(impact: &Impact) -> impl Iterator<Item = ProjectId> {
    impact.projects.iter().map(|whole| whole.project).chain(impact.sources.iter().map(|source| source.project))
}

/// Whether code in the file can read from outside a test's output folder.
pub fn reads_outside(unit: &Unit) -> bool {
    unit.facts.intersects(Facts::LEAVES_OUTPUT | Facts::SHORTENS_PATH)
}

/// Fills in the manifest's projects, selections, widenings, changed symbols and witnesses.
pub fn select(request: &Request, manifest: &mut SelectionManifest) {
    let Request { graph, impact, depth, code } = *request;
    let analysis = Analysis::new(graph, code, depth);
    let mut outcome = Outcome::new(graph);
    for whole in &impact.projects {
        outcome.widen_dependants(whole.project, &whole.file, whole.reason.into(), &whole.detail);
    }
    let mut changes = Vec::new();
    if depth == AnalysisDepth::FastProject {
        for source in &impact.sources {
            outcome.widen_dependants(source.project, &source.file, CodeReason::ProjectDepth.into(), AT_PROJECTS);
        }
    } else {
        changes = analysis.changes(impact);
    }
    // Even a change of comments can fail a build, where warnings are errors.
    outcome.build(impact.sources.iter().map(|source| source.project));
    outcome.build(graph.dependants(changes.iter().filter(|change| change.is_api).map(|change| change.project)));
    let is_read = |id: ProjectId| code[id.index()].head.iter().any(|file| reads_outside(&file.unit));
    let reach = analysis.reach(&candidates(graph, impact, is_read), &changes, &impact.data);
    for found in reach.projects.iter().filter(|_| depth == AnalysisDepth::FastProject) {
        for hit in &found.hits {
            if let Cause::Data(file) = &hit.cause {
                outcome.widen_dependants(found.project, file, CodeReason::ProjectDepth.into(), AT_PROJECTS);
            }
        }
    }
    manifest.affected_projects =
        graph.dependants(holders(impact)).into_iter().map(|id| graph[id].path.clone()).collect();
    outcome.write(&analysis, changes, &reach, manifest);
}

/// Selects the tests that reach a target, as if it had changed. Returns false if the target names no code.
pub fn select_reaching(analysis: &Analysis, target: &Target, manifest: &mut SelectionManifest) -> bool {
    let (graph, changes) = (analysis.program().projects, target.changes(analysis));
    let tests: Vec<ProjectId> = graph.ids().filter(|&id| graph[id].is_test()).collect();
    let (reach, found) = (analysis.reach(&tests, &changes, &[]), !changes.is_empty());
    Outcome::new(graph).write(analysis, changes, &reach, manifest);
    found
}
