//! Carriers as a source of evidence: reads them for the test projects that they could narrow.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use rayon::prelude::*;

use super::{EvidenceSource, Refinement, edits};
use crate::{
    build::{
        Assembly,
        carriers::{Checkout, Root, read_programs},
    },
    formats::{
        carrier::Carrier,
        carrier_index::{EvidenceVersion, Problem, TargetEvidence, Unusable},
        refinement::{Decision, DiagnosticEvidence, Kept, RefinementReason, RefinementReceipt, Stage},
        selection::SelectionManifest,
    },
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId, Target},
    },
    select::refine::{self, Build, Program},
    sys::{Digest, Result},
};

/// What the compiler wrote, as a source of evidence.
pub enum Carriers<'a> {
    /// The assemblies that a build has just made.
    Assemblies(&'a [Assembly]),
    /// Carriers that were extracted earlier.
    Stored {
        /// Only those that describe the checkout are used.
        head: &'a Root,
        /// Trusted as it is: the caller vouches that the tests passed on the build that it came from, and that the
        /// selection holds every change since.
        base: Option<&'a Root>,
    },
}

impl EvidenceSource for Carriers<'_> {
    fn narrow(&self, checkout: Checkout, selection: &SelectionManifest) -> Result<Refinement> {
        match *self {
            Self::Assemblies(assemblies) => from_assemblies(checkout, selection, assemblies),
            Self::Stored { head, base } => from_roots(checkout, selection, head.clone(), base),
        }
    }

    fn gap(&self, project: &RepoPath) -> Option<Problem> {
        // Assemblies that are only read in passing are kept for no later run.
        let Self::Stored { head, .. } = self else { return None };
        match head.index.projects.get(project) {
            Some(evidence) => evidence.problem.clone(),
            None => Some(Unusable::Missing.because("no root holds it")),
        }
    }
}

type Builds = BTreeMap<ProjectId, Result<Vec<Build>, Problem>>;

fn from_assemblies(checkout: Checkout, plan: &SelectionManifest, assemblies: &[Assembly]) -> Result<Refinement> {
    let start = Instant::now();
    let mut builds = Builds::new();
    let mut wanted = Vec::new();
    for id in refine::candidates(checkout.graph, plan, false) {
        let path = &checkout.graph[id].path;
        let targets =
            plan.test_projects.iter().filter(|project| project.path == *path).flat_map(|project| &project.targets);
        let built = |target: &Target| {
            let found = assemblies.iter().find(|built| built.project == *path && built.framework == target.framework);
            found.ok_or_else(|| {
                Unusable::AssemblyMissing.because(format_args!("it was not built for {}", target.framework))
            })
        };
        let found: Result<Vec<_>, _> = targets.filter(|target| target.runner.is_some()).map(built).collect();
        wanted.extend(found.iter().flatten().map(|&built| (id, built.clone())));
        builds.insert(id, found.map(|_| Vec::new()));
    }
    let (ids, assemblies): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    for (id, program) in ids.into_iter().zip(read_programs(checkout, &assemblies)) {
        match (builds.get_mut(&id), program) {
            (Some(Ok(found)), Ok(program)) => found.push(Build { program, base: None }),
            (Some(found), Err(problem)) => *found = Err(problem),
            _ => {}
        }
    }
    conclude(checkout, plan, &builds, (Stage::Extraction, start))
}

fn from_roots(checkout: Checkout, plan: &SelectionManifest, mut head: Root, base: Option<&Root>) -> Result<Refinement> {
    let start = Instant::now();
    let graph = checkout.graph;
    let candidates = refine::candidates(graph, plan, base.is_some());
    head.index.projects.retain(|path, _| graph.find(path).is_some_and(|id| candidates.contains(&id)));
    let head = head.checked(checkout);
    let mut wanted: BTreeMap<_, _> = head.index.carriers().into_iter().map(|digest| (digest, &head)).collect();
    if let Some(base) = base {
        let evidence = head.index.projects.keys().filter_map(|path| base.index.projects.get(path));
        evidence.flat_map(|evidence| evidence.carriers()).for_each(|digest| _ = wanted.entry(digest).or_insert(base));
    }
    let carriers = wanted.into_par_iter().map(|(digest, root)| (digest, root.carrier(digest).map(Arc::new))).collect();
    let stored = Stored { graph, head: &head, base, carriers };
    let builds = candidates.iter().map(|&id| (id, stored.builds(id))).collect();
    conclude(checkout, plan, &builds, (Stage::RootLoad, start))
}

struct Stored<'a> {
    graph: &'a ProjectGraph,
    head: &'a Root,
    base: Option<&'a Root>,
    carriers: BTreeMap<Digest, Result<Arc<Carrier>, Problem>>,
}

impl Stored<'_> {
    fn builds(&self, id: ProjectId) -> Result<Vec<Build>, Problem> {
        let path = &self.graph[id].path;
        let evidence =
            self.head.index.projects.get(path).ok_or_else(|| Unusable::Missing.because("no root holds it"))?;
        evidence.problem.clone().map_or(Ok(()), Err)?;
        let base = self.base.and_then(|base| base.index.projects.get(path));
        let base = base.filter(|base| base.evidence_version == EvidenceVersion::CURRENT);
        let build = |target: &TargetEvidence| {
            let before = base.and_then(|base| base.targets.iter().find(|other| other.framework == target.framework));
            let base = before
                .and_then(|before| Some((self.program(id, before).ok()?, [before.other_files, target.other_files])));
            Ok(Build { program: self.program(id, target)?, base })
        };
        evidence.targets.iter().map(build).collect()
    }

    fn program(&self, id: ProjectId, target: &TargetEvidence) -> Result<Program, Problem> {
        let mut program = vec![(id, self.carriers[&target.carrier].clone()?)];
        for (path, digest) in &target.loads {
            let id = self
                .graph
                .find(path)
                .ok_or_else(|| Unusable::InputsChanged.because(format_args!("{path} has gone")))?;
            program.push((id, self.carriers[digest].clone()?));
        }
        Ok(program)
    }
}

fn conclude(
    checkout: Checkout,
    plan: &SelectionManifest,
    builds: &Builds,
    (stage, start): (Stage, Instant),
) -> Result<Refinement> {
    let reading = start.elapsed();
    let start = Instant::now();
    let files =
        if builds.values().any(Result::is_ok) { edits::edited_files(checkout.workspace, plan)? } else { Vec::new() };
    let (manifest, evidence) =
        refine::refine(&refine::CompiledPlan { graph: checkout.graph, plan, builds, files: &files });
    let dropped_tests = evidence.compiler_decided_test_projects.iter().map(|project| project.dropped.len()).sum();
    let receipt = RefinementReceipt {
        decision: if dropped_tests > 0 { Decision::Narrowed } else { Decision::Retained },
        reason_codes: reasons(builds, &evidence, dropped_tests),

        dropped_tests,
        diagnostic_evidence: evidence,
        stage_timings: [(stage, reading), (Stage::Refine, start.elapsed())]
            .map(|(stage, time)| (stage, time.as_millis() as u64))
            .into(),
        ..RefinementReceipt::of(plan)
    };
    Ok(Refinement { manifest, receipt })
}

fn reasons(builds: &Builds, evidence: &DiagnosticEvidence, dropped_tests: usize) -> BTreeSet<RefinementReason> {
    let has_base = builds.values().flatten().flatten().any(|build| build.base.is_some());
    let is_decided = !evidence.compiler_decided_test_projects.is_empty();
    let found = [
        (RefinementReason::NothingToRefine, builds.is_empty()),
        (RefinementReason::Narrowed, dropped_tests > 0),
        (RefinementReason::Equivalent, dropped_tests == 0 && is_decided),
        (RefinementReason::SupersedesSource, !evidence.superseded_source_scopes.is_empty()),
        (
            RefinementReason::EvidenceUnusable,
            evidence.undecided_test_projects.iter().any(|found| found.reason != Kept::Unsupported),
        ),
        (RefinementReason::ComparedWithBase, has_base),
    ];
    found.into_iter().filter_map(|(reason, holds)| holds.then_some(reason)).collect()
}
