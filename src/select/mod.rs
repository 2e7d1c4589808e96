//! From changed code to the tests that can reach it.
//!
//! A test is selected if it can run, or look at, something that changed. Following calls alone cannot decide that: one
//! call of an interface would lead to every implementation, and soon every test would reach everything. So the graph
//! records what a test can *do* with each declaration, and it is solved for each test separately.
//!
//! # Terms
//!
//! A **node** is something that may be true of a test. A test *reaches* the node if it is.
//!
//! An **aspect** is one such statement about a type, a member, a name or a project, and each has its own node. A type
//! may be merely mentioned (`Used`), have an instance (`Present`), have one that is no mock (`Created`), or have its
//! properties read by reflection (`Read`). A member may be named by a call (`Named`), or really run (`Body`).
//!
//! A **fact** is a statement about code outside the repository, which etp never reads: "this test calls something that
//! reads the properties of objects" is `Fact::Reads`. The tables in `libraries` say which names bring which facts. A
//! fact is one node for the whole program, and does not say which objects are read.
//!
//! An **edge** says that a test which reaches one node reaches another. A **gate** is an edge with a second condition:
//! it lets through only the tests that reach both nodes. Gates are what keeps tests apart.
//!
//! A **grant** says what code does with a type that it is given, as a type argument or a `typeof`. It picks the aspect
//! that the edge leads to: `List<Card>` only uses `Card`, while an unknown `Load<Card>()` may create and read it.
//!
//! # An example
//!
//! ```csharp
//! interface IPayment { int Fee(); }
//! class Cash : IPayment { public int Fee() => 0; }
//! class Card : IPayment { public int Fee() => 2; public string Label => "card"; }
//! static class Till { public static int Total(IPayment payment) => 10 + payment.Fee(); }
//!
//! [Fact] public void Pays_cash() => Assert.Equal(10, Till.Total(new Cash()));
//! [Fact] public void Pays_by_card() => Assert.Equal(12, Till.Total(new Card()));
//! [Fact] public void Saves_a_card() => Assert.NotEmpty(JsonSerializer.Serialize(new Card()));
//! ```
//!
//! The rules give these edges, among others. `and` marks a gate.
//!
//! ```text
//! Body(Pays_cash)                       -> Body(Till.Total), Created(Cash)
//! Body(Pays_by_card)                    -> Body(Till.Total), Created(Card)
//! Body(Saves_a_card)                    -> Fact::Reads, Created(Card)
//! Body(Till.Total)                      -> Named(IPayment.Fee)
//! Named(IPayment.Fee)                   -> Named(Cash.Fee), Named(Card.Fee)
//! Created(Card)                         -> Present(Card)
//! Named(Card.Fee)   and Present(Card)   -> Body(Card.Fee)
//! Present(Card)     and Fact::Reads     -> Read(Card)
//! Read(Card)                            -> Named(Card.Label)
//! Named(Card.Label) and Present(Card)   -> Body(Card.Label)
//! ```
//!
//! Edit the body of `Card.Fee`, and the changed node is `Body(Card.Fee)`. `Pays_cash` names that method through the
//! interface but has no card, and `Saves_a_card` has a card but never names the method. Only `Pays_by_card` passes the
//! gate, so only it is selected.
//!
//! Edit `Card.Label`, which no line names. `Saves_a_card` has both a card and the fact that a serializer brings, so it
//! reaches `Read(Card)` and is selected. `Pays_by_card` has a card but not the fact.
//!
//! Every rule errs towards more edges: a node that is reached needlessly costs time, and one that is missed hides a
//! failing test.
//!
//! # The steps
//!
//! 1. `analysis` joins the summaries of all files into a [`Program`](crate::graph::Program), and `inventory` lists its
//!    tests.
//! 2. `changes` compares the declarations of the base and the head, and names the nodes that each difference touches.
//!    `readers` does the same for files that tests may read as data. `state` and `lines` add what an edit changes for
//!    tests that do not run it, or that run it unchanged.
//! 3. `rules` gives a node its edges when some test first gets there, so code that no test reaches costs nothing.
//! 4. `question` solves the graph for a batch of tests at a time, with one bit for each test on each node.
//! 5. `witness` turns a shortest path from each selected test to a change into steps and reason codes, and `outcome`
//!    writes the selection.
//!
//! After a build, `refine` asks the same question of the compiled assemblies.

mod analysis;
mod burden;
mod changes;
mod data_readers;
mod diagnosis;
mod documentation;
mod edits;
pub mod file_names;
mod identity;
mod intersect;
mod inventory;
mod lines;
mod order;
mod outcome;
mod query;
mod question;
mod readers;
pub mod refine;
mod rules;
mod snapshots;
mod state;
pub mod traced;
mod traits;
mod witness;

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use analysis::{Analysis, ProjectReach, Reach};
pub use changes::Change;
pub use diagnosis::diagnose;
pub use intersect::intersect;
pub use query::Target;
pub use question::{Cause, Hit};

use self::outcome::Outcome;
use crate::{
    formats::{
        CodeReason,
        inputs::{Impact, InputReason, ProjectImpact},
        selection::{AnalysisDepth, SelectionManifest},
    },
    graph::{Fact, unit::Unit},
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
};

const AT_PROJECTS: &str = "the analysis stops at projects";

/// All that [`select`] decides from.
pub struct SelectionInput<'a> {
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
    let by_inputs = impact.projects.iter().chain(described(impact)).map(|found| found.project);
    by_inputs.chain(impact.sources.iter().map(|source| source.project))
}

/// The projects whose assemblies get another version or description.
fn described(impact: &Impact) -> impl Iterator<Item = &ProjectImpact> {
    impact.rebuilt.iter().filter(|found| found.reason == InputReason::AssemblyInformation)
}

/// Whether code in the file can read from outside a test's output folder.
pub fn reads_outside(unit: &Unit) -> bool {
    unit.facts.intersects(Fact::LeavesOutput | Fact::ShortensPath | Fact::LoadsAssembly)
}

/// Fills in the manifest's projects, selections, widenings, changed symbols and witnesses.
pub fn select(input: &SelectionInput, manifest: &mut SelectionManifest) {
    let SelectionInput { graph, impact, depth, code } = *input;
    let analysis = Analysis::new(graph, code, depth);
    let mut outcome = Outcome::new(graph);
    for whole in &impact.projects {
        outcome.widen_dependants(whole.project, &whole.file, whole.reason.into(), &whole.detail);
    }
    let mut changes = analysis.changes(impact);
    if depth == AnalysisDepth::FastProject {
        for source in &impact.sources {
            outcome.widen_dependants(source.project, &source.file, CodeReason::ProjectDepth.into(), AT_PROJECTS);
        }
        for found in described(impact) {
            outcome.widen_dependants(found.project, &found.file, CodeReason::ProjectDepth.into(), AT_PROJECTS);
        }
        // Narrowing must learn of the effects that no assembly shows, or it would drop the tests that they reach.
        changes.retain(|change| change.indirect.is_some());
    } else {
        changes.extend(described(impact).map(|found| identity::change(graph, found)));
    }
    let rebuilt = || impact.rebuilt.iter().map(|found| found.project);
    // A restore passes a project's warnings on to its dependants. A source that is also packed is built as any other.
    let packed_sources: FxHashSet<&RepoPath> = impact.sources.iter().map(|source| &source.file).collect();
    let by_settings = impact.rebuilt.iter().filter(|found| !packed_sources.contains(&found.file));
    outcome.build(graph.dependants(by_settings.map(|found| found.project)).into_iter().chain(rebuilt()));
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
        graph.dependants(holders(impact).chain(rebuilt())).into_iter().map(|id| graph[id].path.clone()).collect();
    outcome.write(&analysis, changes, &reach, manifest);
}

/// Selects the tests that reach a target, as if it had changed. Returns false if the target names no code.
pub fn select_reaching(analysis: &Analysis, target: &Target, manifest: &mut SelectionManifest) -> bool {
    let graph = analysis.program().projects;
    let changes = target.changes(analysis);
    let tests: Vec<ProjectId> = graph.ids().filter(|&id| graph[id].is_test()).collect();
    let reach = analysis.reach(&tests, &changes, &[]);
    let found = !changes.is_empty();
    Outcome::new(graph).write(analysis, changes, &reach, manifest);
    found
}
