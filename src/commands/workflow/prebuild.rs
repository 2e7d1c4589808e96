//! The pre-build split: the changed projects are built first, and a test project that they cannot affect is not built.

use super::build::Attempt;
use crate::{
    formats::{
        inputs::{InputReason, Outcome},
        selection::{SelectionManifest, SymbolChange},
        workflow::{Phase, PrebuildDecision},
    },
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    pipeline::{
        build::roots,
        narrow::{Carriers, Narrowing},
    },
    sys::Result,
};

#[derive(Debug, PartialEq, Eq)]
struct Split {
    producers: Vec<RepoPath>,
    /// The test projects that may turn out to need no build.
    doubtful: Vec<ProjectId>,
    /// Those, and the projects that only they need.
    avoidable: usize,
    /// All that the plan would build.
    candidates: usize,
}

impl Attempt<'_> {
    /// The selection to build for. None if the producers did not build.
    pub(super) fn prebuild(&mut self, planned: &SelectionManifest) -> Result<Option<SelectionManifest>> {
        if !self.context.settings.values.enable_pre_build_refinement {
            return Ok(Some(planned.clone()));
        }
        let (decision, split) = self.decide(planned)?;
        self.record.prebuild_decision = decision;
        let Some((split, base)) = split.zip(self.comparable_base().cloned()) else { return Ok(Some(planned.clone())) };
        self.build(Phase::PrebuildProducerBuild, &split.producers)?;
        if !self.built.succeeded() {
            return Ok(None);
        }
        self.context.events.phase(Phase::PrebuildRefinement, |notes| {
            let built = self.read_build()?;
            if !split.producers.iter().all(|project| built.index.projects.contains_key(project)) {
                return Ok(Some(planned.clone()));
            }
            let foreseen = base.foresee(self.checkout, built, &split.doubtful);
            let narrowing = Narrowing {
                checkout: self.checkout,
                selection: planned,
                sources: &[&Carriers::Stored { head: &foreseen, base: Some(&base) }],
                allow_gaps: true,
            };
            let refinement = narrowing.decide(self.context)?;
            notes.add("droppedTests", refinement.receipt.dropped_tests);
            notes.add("avoidedRoots", roots(planned).len() - roots(&refinement.manifest).len());
            Ok(Some(refinement.manifest))
        })
    }

    fn decide(&self, planned: &SelectionManifest) -> Result<(PrebuildDecision, Option<Split>)> {
        self.context.events.phase(Phase::PrebuildDecision, |notes| {
            let is_worth_it = |split: &Split| {
                split.avoidable >= self.options.split_min_projects.max(1)
                    && split.avoidable as f64 >= self.options.split_min_fraction * split.candidates as f64
            };
            let split = Split::of(self.checkout.graph, planned);
            notes.add("avoidableProjects", split.as_ref().map_or(0, |split| split.avoidable));
            let decided = match split.filter(is_worth_it) {
                _ if self.comparable_base().is_none() => (PrebuildDecision::NoBaseline, None),
                None => (PrebuildDecision::TooLittleToAvoid, None),
                split => (PrebuildDecision::Split, split),
            };
            notes.add("decision", decided.0);
            Ok(decided)
        })
    }
}

impl Split {
    /// None unless every change lies inside a C# body: only then does the base show what the others compile to.
    fn of(graph: &ProjectGraph, plan: &SelectionManifest) -> Option<Self> {
        let inputs = || plan.inputs.input_outcomes.iter().filter(|input| input.outcome >= Outcome::Code);
        let only_bodies = plan.widenings.is_empty()
            && inputs().all(|input| input.reasons == [InputReason::Source])
            && plan.changed_symbols.iter().all(|symbol| symbol.change == SymbolChange::Body);
        let changed = inputs().flat_map(|input| &input.projects).chain(&plan.build_projects);
        let mut producers = Vec::from_iter(changed.cloned());
        producers.sort();
        producers.dedup();
        let closure = |paths: Vec<&RepoPath>| graph.closure(paths.into_iter().filter_map(|path| graph.find(path)));
        let certain = plan.selections.iter().filter(|it| !it.body_edits_only).map(|it| &it.project_path);
        let needed = closure(certain.chain(&producers).collect());
        let all = closure(plan.selections.iter().map(|it| &it.project_path).chain(&producers).collect());
        let avoidable = Vec::from_iter(all.iter().copied().filter(|id| needed.binary_search(id).is_err()));
        let doubtful = avoidable.iter().copied().filter(|&id| graph[id].is_test()).collect();
        only_bodies.then_some(Self { producers, doubtful, avoidable: avoidable.len(), candidates: all.len() })
    }
}
