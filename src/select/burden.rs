//! How many tests a cause of wide selections adds to an edit. The edits are one for each method of the product.

use fixedbitset::FixedBitSet;

use super::{Analysis, inventory::Start, rules::Rules};
use crate::{
    graph::{
        Discovery, Edges, Fact, Graph, MemberAspect, Node, Solver,
        unit::{Flags, MemberKind},
    },
    model::project::ProjectId,
};

pub struct Burden<'a> {
    analysis: &'a Analysis<'a>,
    rules: &'a Rules<'a>,
    /// By member: whether it stands for an edit.
    is_edit: Vec<bool>,
    /// By project: how many of the edits are in it.
    edits: Vec<usize>,
    usual: Reached,
}

#[derive(Default)]
struct Reached {
    /// By test: how many of the edits select it.
    edits: Vec<usize>,
    /// The tests that may read any file.
    readers: FixedBitSet,
}

impl<'a> Burden<'a> {
    pub fn new(analysis: &'a Analysis<'a>, rules: &'a Rules<'a>) -> Self {
        let program = analysis.program();
        let mut edits = vec![0; program.projects.projects.len()];
        let mut is_edit = Vec::new();
        for member in &program.members {
            let project = program[member.source].project;
            let is_method = member.decl.kind == MemberKind::Method && member.is(Flags::HAS_BODY);
            let counts = is_method && !program.projects[project].is_test();
            edits[project.index()] += usize::from(counts);
            is_edit.push(counts);
        }
        let mut burden = Self { analysis, rules, is_edit, edits, usual: Reached::default() };
        burden.usual = burden.solve(|_| false);
        burden
    }

    /// The tests that an average edit would lose if no edge led to such a node.
    pub fn of_nodes(&self, is_cause: impl Fn(Node) -> bool + Sync) -> f64 {
        let total = |reached: &Reached| reached.edits.iter().sum::<usize>();
        self.per_edit(total(&self.usual).saturating_sub(total(&self.solve(is_cause))))
    }

    /// The tests that an average edit gains because these run for every edit that they can see in `edited` projects.
    pub fn of_tests(&self, tests: &FixedBitSet, is_edited: impl Fn(ProjectId) -> bool) -> f64 {
        let program = self.analysis.program();
        let added = tests.ones().map(|test| {
            let seen = program.closure(self.analysis.inventory.tests[test].project);
            let count = |project: &ProjectId| self.edits[project.index()];
            let edits: usize = seen.iter().filter(|&&project| is_edited(project)).map(count).sum();
            edits.saturating_sub(self.usual.edits[test])
        });
        self.per_edit(added.sum())
    }

    /// How many of these tests run for a change of any file that is not C#.
    pub fn readers_among(&self, tests: &FixedBitSet) -> usize {
        self.usual.readers.intersection_count(tests)
    }

    fn per_edit(&self, tests: usize) -> f64 {
        tests as f64 / self.edits.iter().sum::<usize>().max(1) as f64
    }

    fn solve(&self, is_cut: impl Fn(Node) -> bool + Sync) -> Reached {
        let analysis = self.analysis;
        let count = analysis.inventory.tests.len();
        let expand = |node: Node, out: &mut Edges| {
            let (direct, gated) = (out.direct.len(), out.gated.len());
            self.rules.expand(node, out);
            out.direct.extract_if(direct.., |to| is_cut(*to)).for_each(drop);
            out.gated.extract_if(gated.., |(_, then)| is_cut(*then)).for_each(drop);
        };
        let found = Discovery::new((0..count as u32).map(Node::Test), expand);
        let graph = Graph::whole(found, |node| analysis.program().project_of(node));
        let mut solver = Solver::new(&graph);
        let mut reached = Reached { edits: vec![0; count], readers: FixedBitSet::with_capacity(count) };
        for (project, tests) in analysis.test_projects.iter().flat_map(|&project| analysis.batches(project)) {
            analysis.run(&mut solver, &graph, project, &tests);
            let is_listed = |bit: &usize| matches!(analysis.inventory.tests[tests[*bit]].start, Start::Method { .. });
            for &vertex in solver.reached() {
                if let Node::Member(MemberAspect::Body, id) = graph.nodes[vertex as usize]
                    && self.is_edit[id.0 as usize]
                {
                    for bit in solver.tests_at(vertex).ones().filter(is_listed) {
                        reached.edits[tests[bit]] += 1;
                    }
                }
            }
            let at = |fact| graph.vertex(Node::Fact(fact)).map(|vertex| solver.tests_at(vertex)).unwrap_or_default();
            reached.readers.extend((at(Fact::ReadsAnyFile) & at(Fact::LeavesOutput)).ones().map(|bit| tests[bit]));
        }
        reached
    }
}
