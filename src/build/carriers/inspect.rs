//! Holds a root against a checkout.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{Checkout, Root, inputs};
use crate::{
    formats::carrier_index::{
        EvidenceVersion, InspectedProject, Inspection, InspectionSchema, Problem, ProjectEvidence, Shortfall, Unusable,
    },
    model::{
        RepoPath,
        project::{Project, ProjectGraph},
    },
    msbuild::is_project_file,
    sys::Digest,
};

#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// Accept unusable evidence of projects that are not required.
    pub allow_partial: bool,
    pub projects: Vec<RepoPath>,
    /// Require every project of [`test_closure`].
    pub complete_workspace: bool,
}

/// Every test project, and the C#, F# and Visual Basic projects that they reference at any depth.
pub fn test_closure(graph: &ProjectGraph) -> Vec<RepoPath> {
    let closure = graph.closure(graph.ids().filter(|&id| graph[id].is_test()));
    let paths = closure.into_iter().map(|id| graph[id].path.clone());
    paths.filter(is_project_file).collect()
}

impl Root {
    /// The same root, in which each project whose evidence does not describe this checkout has a problem and no targets.
    pub fn checked(mut self, checkout: Checkout) -> Self {
        let graph = checkout.graph;
        let known = self.index.projects.keys().filter_map(|path| graph.find(path));
        let inputs = inputs::fingerprints(checkout, known);
        let damaged: BTreeSet<_> =
            self.index.carriers().into_par_iter().filter(|&digest| self.carrier_bytes(digest).is_err()).collect();
        for (path, evidence) in self.index.projects.iter_mut().filter(|(_, evidence)| evidence.problem.is_none()) {
            evidence.problem = problem_of(evidence, graph.find(path).map(|id| (&graph[id], inputs[&id])), &damaged);
            if evidence.problem.is_some() {
                evidence.targets.clear();
            }
        }
        self
    }

    /// The projects whose evidence describes the checkout.
    pub fn usable(self, checkout: Checkout) -> Self {
        let mut root = self.checked(checkout);
        root.index.projects.retain(|_, evidence| evidence.problem.is_none());
        root
    }

    /// Judges a root that has been [`checked`](Self::checked).
    pub fn inspect(&self, graph: &ProjectGraph, requirements: &Requirements) -> Inspection {
        let held = &self.index.projects;
        let closure = test_closure(graph);
        let required: BTreeSet<_> =
            requirements.projects.iter().chain(closure.iter().filter(|_| requirements.complete_workspace)).collect();
        let mut reasons = Vec::new();
        if held.is_empty() && required.is_empty() {
            reasons.push(Shortfall::Empty.to_string());
        }
        let mut projects = Vec::new();
        for path in BTreeSet::from_iter(held.keys().chain(required.iter().copied())) {
            let shortfall = match held.get(path).map(|evidence| evidence.problem.is_some()) {
                None => Some(Shortfall::RequiredMissing),
                Some(true) if required.contains(path) => Some(Shortfall::RequiredUnusable),
                Some(true) if !requirements.allow_partial => Some(Shortfall::Unusable),
                Some(_) => None,
            };
            reasons.extend(shortfall.map(|shortfall| format!("{shortfall}:{path}")));
            projects.push(inspected(path, held.get(path)));
        }
        Inspection {
            schema_version: InspectionSchema::Current,
            accepted: reasons.is_empty(),
            complete_workspace: closure.iter().all(|path| held.get(path).is_some_and(|found| found.problem.is_none())),
            reasons,
            projects,
        }
    }
}

fn problem_of(
    evidence: &ProjectEvidence,
    now: Option<(&Project, Digest)>,
    damaged: &BTreeSet<Digest>,
) -> Option<Problem> {
    let Some((project, inputs)) = now else { return Some(Unusable::InputsChanged.because("the project has gone")) };
    if evidence.evidence_version != EvidenceVersion::CURRENT {
        return Some(Unusable::OtherVersion.because("another release of etp wrote it"));
    }
    if evidence.inputs != inputs {
        return Some(
            Unusable::InputsChanged.because("a file of the project, or of one that it references, has changed"),
        );
    }
    if let Some(digest) = evidence.carriers().find(|digest| damaged.contains(digest)) {
        return Some(Unusable::Damaged.because(format_args!("{} is missing or damaged", Root::carrier_file(digest))));
    }
    let mut tested = project.targets.iter().filter(|target| target.runner.is_some());
    let unbuilt = tested.find(|target| evidence.targets.iter().all(|built| built.framework != target.framework))?;
    Some(Unusable::AssemblyMissing.because(format_args!("it was not built for {}", unbuilt.framework)))
}

fn inspected(path: &RepoPath, evidence: Option<&ProjectEvidence>) -> InspectedProject {
    let targets = evidence.iter().flat_map(|evidence| &evidence.targets);
    let generated = BTreeSet::from_iter(targets.clone().flat_map(|target| target.generated_sources.iter().cloned()));
    InspectedProject {
        path: path.clone(),
        problem: evidence
            .map_or_else(|| Some(Unusable::Missing.because("it was not built")), |found| found.problem.clone()),
        frameworks: targets.map(|target| target.framework.clone()).collect(),
        generated_sources: generated.into_iter().collect(),
    }
}
