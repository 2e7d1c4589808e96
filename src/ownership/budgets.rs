//! Limits past which a selection is widened to whole test projects. None applies unless it is asked for.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    formats::{
        inputs::{InputReason, Outcome},
        selection::{Selection, SelectionKind, SelectionManifest, Widening},
    },
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
};

/// The candidates are the affected test projects, and those that hold a selected test.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Budgets {
    /// The most methods that may be selected before the candidates run whole.
    pub methods: Option<u32>,
    /// The most classes that may hold a selected test.
    pub classes: Option<u32>,
    /// The largest share of the candidates' methods that may be selected.
    pub method_coverage: Option<f64>,
    /// The largest share of the candidates' classes that may hold a selected test.
    pub class_coverage: Option<f64>,
    pub guardrails: Guardrails,
}

/// Limits on the size of a change. Each one that is passed gives a signal. Setting any turns them all on, the others
/// at their defaults.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Guardrails {
    pub changed_files: Option<u32>,
    pub input_files: Option<u32>,
    pub input_file_ratio: Option<f64>,
    pub affected_projects: Option<u32>,
    pub candidates: Option<u32>,
    /// An edge is a pair of an affected project and a candidate that depends on it.
    pub edges: Option<u32>,
    pub edge_ratio: Option<f64>,
    pub tests_per_project: Option<u32>,
    /// At this many signals the candidates run whole.
    pub threshold: Option<u32>,
}

/// Only ever adds tests.
pub fn apply_budgets(budgets: &Budgets, graph: &ProjectGraph, manifest: &mut SelectionManifest) {
    if *budgets == Budgets::default() {
        return;
    }
    let mut candidates: BTreeSet<ProjectId> = ids(graph, &manifest.affected_projects).collect();
    candidates.retain(|&id| graph[id].is_test());
    candidates.extend(ids(graph, manifest.selections.iter().map(|selection| &selection.project_path)));
    let signals = budgets.guardrails.signals(graph, manifest, &candidates);
    let candidates: BTreeSet<RepoPath> = candidates.into_iter().map(|id| graph[id].path.clone()).collect();
    let exceeded = budgets.exceeded(manifest, &candidates);
    if signals.len() >= budgets.guardrails.threshold.unwrap_or(2) as usize {
        widen(manifest, candidates, InputReason::ProjectBudget, signals.join("; "));
    } else if !exceeded.is_empty() {
        widen(manifest, candidates, InputReason::SelectionBudget, exceeded.join("; "));
    }
}

fn ids<'a>(graph: &ProjectGraph, paths: impl IntoIterator<Item = &'a RepoPath>) -> impl Iterator<Item = ProjectId> {
    paths.into_iter().filter_map(|path| graph.find(path))
}

fn over(count: usize, limit: Option<u32>, what: &str) -> Option<String> {
    limit.filter(|&limit| count > limit as usize).map(|limit| format!("{count} {what}, over the limit of {limit}"))
}

/// `passes` compares the share with the limit.
fn share_over(
    part: usize,
    whole: usize,
    limit: Option<f64>,
    passes: fn(&f64, &f64) -> bool,
    what: &str,
) -> Option<String> {
    let passed = limit.filter(|limit| part > 0 && passes(&(part as f64 / whole.max(part) as f64), limit));
    passed.map(|limit| format!("{part} of {whole} {what}, against a limit of {limit}"))
}

impl Budgets {
    fn exceeded(&self, manifest: &SelectionManifest, candidates: &BTreeSet<RepoPath>) -> Vec<String> {
        let projects = manifest.test_projects.iter().filter(|project| candidates.contains(&project.path));
        let sizes: BTreeMap<(&RepoPath, &str), usize> = projects
            .flat_map(|project| {
                project.classes.iter().map(|class| ((&project.path, &*class.name), class.methods.len()))
            })
            .collect();
        let mut selected: BTreeMap<(&RepoPath, &str), usize> = BTreeMap::new();
        for Selection { kind, project_path, class_name, .. } in &manifest.selections {
            let class = (project_path, class_name.as_deref().unwrap_or_default());
            match kind {
                SelectionKind::Method => *selected.entry(class).or_default() += 1,
                SelectionKind::Class => drop(selected.insert(class, sizes.get(&class).copied().unwrap_or(1))),
                SelectionKind::Project => selected.extend(sizes.range(class..).take_while(|(key, _)| key.0 == class.0)),
            }
        }
        let methods = selected.values().sum();
        let classes = selected.len();
        let exceeded = [
            over(methods, self.methods, "methods selected"),
            over(classes, self.classes, "classes selected"),
            share_over(methods, sizes.values().sum(), self.method_coverage, f64::gt, "methods selected"),
            share_over(classes, sizes.len(), self.class_coverage, f64::gt, "classes selected"),
        ];
        exceeded.into_iter().flatten().collect()
    }
}

impl Guardrails {
    fn signals(
        &self,
        graph: &ProjectGraph,
        manifest: &SelectionManifest,
        candidates: &BTreeSet<ProjectId>,
    ) -> Vec<String> {
        if *self == Self::default() {
            return Vec::new();
        }
        let outcomes = || manifest.inputs.input_outcomes.iter().map(|input| input.outcome);
        let changed = outcomes().filter(|outcome| *outcome != Outcome::Ignored).count();
        let inputs = outcomes().filter(|outcome| matches!(outcome, Outcome::Code | Outcome::Projects)).count();
        let mut tests_of: BTreeMap<ProjectId, usize> =
            ids(graph, &manifest.affected_projects).map(|id| (id, 0)).collect();
        let mut all_edges = 0;
        for test in graph.ids().filter(|&id| graph[id].is_test()) {
            for project in graph.closure([test]).into_iter().filter(|&project| project != test) {
                all_edges += 1;
                tests_of.entry(project).and_modify(|count| *count += 1);
            }
        }
        let edges = tests_of.values().sum();
        let fan_out = tests_of.values().copied().max().unwrap_or(0);
        let signals = [
            over(changed, self.changed_files.or(Some(150)), "files changed"),
            over(inputs, self.input_files.or(Some(60)), "project inputs changed"),
            share_over(
                inputs,
                input_count(graph),
                self.input_file_ratio.or(Some(0.25)),
                f64::ge,
                "project inputs changed",
            ),
            over(tests_of.len(), self.affected_projects.or(Some(20)), "projects affected"),
            over(candidates.len(), self.candidates.or(Some(10)), "candidate test projects"),
            over(edges, self.edges.or(Some(16)), "edges from affected projects to tests"),
            share_over(edges, all_edges, self.edge_ratio, f64::ge, "edges from projects to tests"),
            over(fan_out, self.tests_per_project.or(Some(5)), "test projects on one affected project"),
        ];
        signals.into_iter().flatten().collect()
    }
}

fn input_count(graph: &ProjectGraph) -> usize {
    let inputs = graph.projects.iter().flat_map(|project| {
        project.sources.iter().chain(&project.markup).chain(&project.imports).chain([&project.path])
    });
    inputs.collect::<BTreeSet<_>>().len()
}

fn widen(manifest: &mut SelectionManifest, candidates: BTreeSet<RepoPath>, reason: InputReason, detail: String) {
    let mut whole: BTreeMap<RepoPath, Selection> =
        candidates.into_iter().map(|path| (path.clone(), Selection::project(path, vec![reason.into()]))).collect();
    let mut widened: BTreeSet<RepoPath> = whole.keys().cloned().collect();
    for selection in manifest.selections.drain(..) {
        let path = selection.project_path.clone();
        if selection.kind == SelectionKind::Project {
            widened.remove(&path);
            whole.insert(path, selection);
        } else {
            whole.entry(path.clone()).or_insert_with(|| Selection::project(path, vec![reason.into()]));
        }
    }
    manifest.selections = whole.into_values().collect();
    if !widened.is_empty() {
        let test_projects = widened.into_iter().collect();
        manifest.widenings.push(Widening { file: RepoPath::default(), reason: reason.into(), detail, test_projects });
    }
}
