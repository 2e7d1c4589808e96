//! Takes out of a plan the tests that the compiled assemblies show cannot reach a change.
//!
//! A test goes only on a *drop proof*: every cause of its selection is one that assemblies show (`causes`), all the code
//! that its project loads has a carrier, and in every framework the solver finds no way from it to what changed.
//! What changed is known in one of two ways. Against a base build, it is whatever hashes differently. Without one, it
//! is the members that hold edits inside bodies (`bodies`, `hunks`). Either proof is enough.

mod bodies;
mod causes;
mod evidence;
mod hunks;
mod narrow;
mod solve;
mod verdict;

use std::{collections::BTreeMap, sync::Arc};

pub use hunks::{EditedFile, Hunk};
use rayon::prelude::*;

use self::{
    causes::{Causes, Proof},
    solve::Units,
    verdict::Verdict,
};
use crate::{
    formats::{
        carrier::Carrier,
        carrier_index::Problem,
        refinement::{DiagnosticEvidence, Kept},
        selection::SelectionManifest,
    },
    model::project::{ProjectGraph, ProjectId},
    sys::Digest,
};

/// A project's own assembly. For a test project, the copies of other projects' assemblies in its output folder follow:
/// its tests run those copies, whichever framework or build they came from.
pub type Program = Vec<(ProjectId, Arc<Carrier>)>;

/// A test project as built for one framework.
#[derive(Clone, Debug)]
pub struct Build {
    pub program: Program,
    /// The program of the base build, and the hashes of the output folder's other files at the base and at the head.
    pub base: Option<(Program, [Option<Digest>; 2])>,
}

/// A source plan, with the assemblies that were built for it.
pub struct CompiledPlan<'a> {
    pub graph: &'a ProjectGraph,
    pub plan: &'a SelectionManifest,
    /// For each of the [`candidates`], a build for every framework that will run.
    pub builds: &'a BTreeMap<ProjectId, Result<Vec<Build>, Problem>>,
    /// The changed files that hold code.
    pub files: &'a [EditedFile],
}

/// Why a test project keeps the selections of the source plan.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Doubt {
    reason: Kept,
    detail: String,
    problem: Option<Problem>,
}

impl Doubt {
    fn new(reason: Kept, detail: impl ToString) -> Self {
        Self { reason, detail: detail.to_string(), problem: None }
    }
}

/// The test projects from which refinement could take a test. Only their assemblies need to be read.
pub fn candidates(graph: &ProjectGraph, plan: &SelectionManifest, with_base: bool) -> Vec<ProjectId> {
    let can_drop = |id: &ProjectId| {
        let causes = Causes::of(graph, plan, *id);
        causes.allow(Proof::Bodies) || with_base && causes.allow(Proof::Base)
    };
    selected_projects(graph, plan).into_iter().filter(can_drop).collect()
}

/// The plan without the tests that have a drop proof. It never gains one.
pub fn refine(compiled: &CompiledPlan) -> (SelectionManifest, DiagnosticEvidence) {
    let units = Units::of(compiled);
    let decided: Vec<_> = selected_projects(compiled.graph, compiled.plan)
        .into_par_iter()
        .map(|id| {
            let causes = Causes::of(compiled.graph, compiled.plan, id);
            let verdicts = decide(compiled, &units, &causes);
            (causes, verdicts)
        })
        .collect();
    narrow::narrow(compiled.plan, &decided)
}

fn selected_projects(graph: &ProjectGraph, plan: &SelectionManifest) -> Vec<ProjectId> {
    let projects = plan.selections.chunk_by(|a, b| a.project_path == b.project_path);
    let mut ids: Vec<_> = projects.filter_map(|run| graph.find(&run[0].project_path)).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// At least one verdict, or the doubt that stopped the last proof.
fn decide(compiled: &CompiledPlan, units: &Units, causes: &Causes) -> Result<Vec<(Proof, Verdict)>, Doubt> {
    let unsupported = || {
        Doubt::new(
            Kept::Unsupported,
            "its tests are selected for changes that need a base build to compare with, or that no assembly shows",
        )
    };
    let builds = compiled
        .builds
        .get(&causes.project)
        .ok_or_else(unsupported)?
        .as_ref()
        .map_err(|problem| Doubt { problem: Some(problem.clone()), ..Doubt::new(Kept::NotDecided, problem) })?;
    let has_base = builds.iter().all(|build| build.base.is_some());
    let mut verdicts = Vec::new();
    let mut doubt = unsupported();
    for proof in [Proof::Base, Proof::Bodies] {
        if causes.allow(proof) && (has_base || proof == Proof::Bodies) {
            match solve::solve(compiled, units, causes, builds, proof) {
                Ok(verdict) => verdicts.push((proof, verdict)),
                Err(found) => doubt = found,
            }
        }
    }
    if verdicts.is_empty() { Err(doubt) } else { Ok(verdicts) }
}
