//! Gathers whole projects and single tests into the manifest's selections.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{
    Analysis, Change, Hit, Reach,
    witness::{self, Witnesses},
};
use crate::{
    formats::{
        CodeReason, Reason,
        inputs::InputReason,
        selection::{ChangedSymbol, Selection, SelectionManifest, TestProject, Widening},
    },
    model::{
        RepoPath, TestId,
        project::{ProjectGraph, ProjectId},
    },
};

pub struct Outcome<'a> {
    graph: &'a ProjectGraph,
    /// By file and reason: the cause in words, and the projects that are affected whole, with their dependants.
    widenings: BTreeMap<(RepoPath, Reason), (String, Vec<ProjectId>)>,
    to_build: BTreeSet<ProjectId>,
}

impl<'a> Outcome<'a> {
    pub fn new(graph: &'a ProjectGraph) -> Self {
        Self { graph, widenings: BTreeMap::new(), to_build: BTreeSet::new() }
    }

    pub fn widen_dependants(&mut self, project: ProjectId, file: &RepoPath, reason: Reason, detail: &str) {
        self.widenings.entry((file.clone(), reason)).or_insert_with(|| (detail.to_owned(), Vec::new())).1.push(project);
    }

    pub fn build(&mut self, projects: impl IntoIterator<Item = ProjectId>) {
        self.to_build.extend(projects);
    }

    pub fn write(mut self, analysis: &Analysis, changes: Vec<Change>, reach: &Reach, manifest: &mut SelectionManifest) {
        let graph = self.graph;
        for ((_, reason), (_, projects)) in &mut self.widenings {
            let dependants = graph.dependants(projects.iter().copied());
            self.to_build.extend(&dependants);
            // An analyzer's packages stay with it. If it generates code, its users have a widening of their own.
            let is_package = matches!(
                reason,
                Reason::Input(InputReason::CentralPackageConsumer | InputReason::CentralPackagePinning)
            );
            *projects =
                if is_package { graph.dependants_beyond_analysis(projects.iter().copied()) } else { dependants };
        }
        for found in &reach.projects {
            for (file, reason) in &found.whole {
                self.widen_dependants(found.project, file, (*reason).into(), detail(*reason));
            }
        }
        let mut whole: BTreeMap<ProjectId, BTreeSet<Reason>> = BTreeMap::new();
        for ((file, reason), (detail, mut projects)) in self.widenings {
            projects.retain(|&id| graph[id].is_test());
            for &id in projects.iter() {
                whole.entry(id).or_default().insert(reason);
            }
            let test_projects = projects.into_iter().map(|id| graph[id].path.clone()).collect();
            manifest.widenings.push(Widening { file, reason, detail, test_projects });
        }
        let is_widened = |change: &Change| {
            whole.keys().any(|&id| !analysis.lists_all_tests(id) && analysis.program().sees(id, change.project))
        };
        let symbols = changes.iter().zip(&reach.reached).filter(|(change, _)| change.indirect.is_none()).map(
            |(change, &reached)| ChangedSymbol {
                reached: reached || change.widening.is_some() || is_widened(change),
                ..change.symbol.clone()
            },
        );
        manifest.changed_symbols = symbols.collect();
        manifest.changed_symbols.sort_by(|a, b| {
            (&a.file, a.line, &a.label, &a.project_path).cmp(&(&b.file, b.line, &b.label, &b.project_path))
        });

        let mut witnesses = Witnesses::default();
        for found in &reach.projects {
            match whole.get_mut(&found.project) {
                Some(reasons) => {
                    reasons.extend(found.hits.iter().flat_map(|hit| witness::reasons(analysis, &changes, hit)))
                }
                None => manifest.selections.extend(narrow_selections(
                    analysis,
                    &changes,
                    &graph[found.project].path,
                    &found.hits,
                    &mut witnesses,
                )),
            }
        }
        manifest.symbol_impact_graph = witnesses.steps;
        manifest.selections.extend(
            whole
                .into_iter()
                .map(|(id, reasons)| Selection::project(graph[id].path.clone(), reasons.into_iter().collect())),
        );
        manifest.selections.sort_by(|a, b| a.project_path.cmp(&b.project_path));
        manifest.build_projects = self.to_build.into_iter().map(|id| graph[id].path.clone()).collect();
        let tests: Vec<ProjectId> = graph.ids().filter(|&id| graph[id].is_test()).collect();
        let listed = tests.into_par_iter().map(|id| TestProject {
            path: graph[id].path.clone(),
            targets: graph[id].targets.clone(),
            inventory_complete: analysis.lists_all_tests(id),
            classes: analysis.classes(id),
            hook: graph[id].test_hook.clone(),
        });
        manifest.test_projects = listed.collect();
    }
}

fn narrow_selections<'w>(
    analysis: &Analysis,
    changes: &[Change],
    project: &RepoPath,
    hits: &'w [Hit],
    witnesses: &mut Witnesses<'w>,
) -> Vec<Selection> {
    let mut selections = Vec::new();
    for of_class in hits.chunk_by(|a, b| a.class == b.class) {
        // A class with tests that cannot be listed is selected whole, and that hit comes first.
        let is_whole = of_class[0].method.is_none();
        for hit in if is_whole { &of_class[..1] } else { of_class } {
            let mut reasons = witness::reasons(analysis, changes, hit);
            let (selection, body_edits_only) = match &hit.method {
                Some(method) => {
                    (Selection::method(TestId::new(project, &hit.class, method), reasons), hit.body_edits_only)
                }
                None => {
                    reasons.push(CodeReason::UnlistedTests.into());
                    (Selection::class(project.clone(), &hit.class, reasons), false)
                }
            };
            selections.push(Selection {
                witness: Some(witnesses.record(analysis, changes, hit)),
                body_edits_only,
                ..selection
            });
        }
    }
    selections
}

fn detail(reason: CodeReason) -> &'static str {
    match reason {
        CodeReason::Unparsed => "its declarations do not parse as C#",
        CodeReason::AssemblyAttribute => "an assembly attribute changed, which can steer the compiler or the runtime",
        CodeReason::DocumentationRead => "tests that cannot be listed may read its documentation comments",
        CodeReason::Woven => "a weaver rewrites a project that can call it",
        CodeReason::SharedState => "tests that cannot be listed may read shared state that it writes",
        CodeReason::LineRead => "tests that cannot be listed may read its line numbers",
        CodeReason::OtherLanguage => "a project in another language can call it",
        _ => "the project has tests that cannot be listed from its source",
    }
}
