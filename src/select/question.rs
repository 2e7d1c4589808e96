//! Which tests of a batch reach a change or may read a changed file, and by which way.

use std::collections::BTreeMap;

use super::{Analysis, Change, inventory::Start, readers::Reading};
use crate::{
    formats::{CodeReason, inputs::DataImpact, selection::SymbolChange},
    graph::{Bits, Discovery, Graph, Node, Solver, Vertex},
    model::{RepoPath, project::ProjectId},
};

pub struct Question<'q> {
    analysis: &'q Analysis<'q>,
    pub graph: Graph,
    changes: &'q [Change],
    /// The vertices of each change.
    change_vertices: Vec<Vec<Vertex>>,
    readings: Vec<Reading<'q>>,
    data: &'q [DataImpact],
}

#[derive(Default)]
pub struct Answer {
    pub hits: Vec<Hit>,
    /// Indexes into the changes.
    pub reached: Vec<usize>,
}

pub struct Hit {
    pub class: String,
    /// Absent for the tests of the class that cannot be listed.
    pub method: Option<String>,
    pub body_edits_only: bool,
    pub reads_documentation: bool,
    /// The reasons of the indirect changes that it reaches.
    pub indirect: Vec<CodeReason>,
    pub cause: Cause,
    /// A shortest way from the test to the cause.
    pub(super) path: Vec<Node>,
    pub(super) test: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// An index into the changes.
    Change(usize),
    Data(RepoPath),
}

/// A vertex, and the tests that are selected because they reach it.
struct Goal {
    vertex: Vertex,
    tests: Bits,
    cause: Cause,
}

impl<'q> Question<'q> {
    pub fn new(
        analysis: &'q Analysis<'q>,
        found: Discovery,
        changes: &'q [Change],
        readings: Vec<Reading<'q>>,
        data: &'q [DataImpact],
    ) -> Self {
        let goals = changes.iter().flat_map(Change::goals).chain(readings.iter().flat_map(Reading::nodes));
        let goals = goals.chain(changes.iter().flat_map(|change| change.conditions.iter().copied()));
        let graph = Graph::towards(found, goals, |node| analysis.program().project_of(node));
        let vertices = |change: &Change| change.goals().filter_map(|node| graph.vertex(node)).collect();
        Self { analysis, change_vertices: changes.iter().map(vertices).collect(), graph, changes, readings, data }
    }

    /// `tests` are one batch of the project's.
    pub fn answer(&self, solver: &mut Solver, project: ProjectId, tests: &[usize]) -> Answer {
        let roots = self.analysis.run(solver, &self.graph, project, tests);
        let mut goals = self.changes_reached(solver, project);
        goals.extend(self.files_read(solver, project, &roots, tests));
        goals.retain(|goal| !goal.tests.is_empty());
        if goals.is_empty() {
            return Answer::default();
        }
        let reaching = |wanted: fn(Option<&Change>) -> bool| {
            let counted = goals.iter().filter(|goal| wanted(goal.change().map(|index| &self.changes[index])));
            counted.fold(Bits::default(), |all, goal| all | goal.tests)
        };
        let beyond_bodies = reaching(|change| change.is_none_or(|change| change.symbol.change != SymbolChange::Body));
        let documented = reaching(|change| change.is_some_and(|change| change.is_documentation));
        let mut indirect: BTreeMap<CodeReason, Bits> = BTreeMap::new();
        for goal in &goals {
            if let Some(reason) = goal.change().and_then(|index| self.changes[index].indirect) {
                *indirect.entry(reason).or_default() |= goal.tests;
            }
        }
        // A test that runs an edit is explained by that.
        let direct = reaching(|change| change.is_none_or(|change| change.indirect.is_none()));
        for goal in &mut goals {
            if goal.change().is_some_and(|index| self.changes[index].indirect.is_some()) {
                goal.tests = goal.tests.without(direct);
            }
        }
        let paths = solver.witnesses(&roots, &Vec::from_iter(goals.iter().map(|goal| (goal.vertex, goal.tests))));
        goals.sort_by_key(|goal| goal.vertex);
        let hit = |(bit, path): (usize, Vec<Vertex>)| {
            let &last = path.last()?;
            let at_end = &goals[goals.partition_point(|goal| goal.vertex < last)..];
            let (class, method) = self.name_of(tests[bit]);
            let indirect: Vec<_> = indirect.iter().filter(|(_, tests)| tests.has(bit)).map(|(&it, _)| it).collect();
            Some(Hit {
                class,
                method,
                body_edits_only: !beyond_bodies.has(bit) && indirect.is_empty(),
                indirect,
                reads_documentation: documented.has(bit),
                cause: at_end.iter().find(|goal| goal.tests.has(bit))?.cause.clone(),
                path: path.into_iter().map(|vertex| self.graph.nodes[vertex as usize]).collect(),
                test: tests[bit],
            })
        };
        let hits = paths.into_iter().enumerate().filter_map(hit).collect();
        Answer { hits, reached: goals.iter().filter_map(Goal::change).collect() }
    }

    fn changes_reached(&self, solver: &Solver, project: ProjectId) -> Vec<Goal> {
        let seen =
            (0..self.changes.len()).filter(|&index| self.analysis.program().sees(project, self.changes[index].project));
        let goals = |index: usize| {
            let conditions = &self.changes[index].conditions;
            let met = conditions.iter().filter_map(|&node| self.graph.vertex(node));
            let able = met.fold(Bits::default(), |all, vertex| all | solver.tests_at(vertex));
            let goal = move |&vertex| {
                let tests =
                    if conditions.is_empty() { solver.tests_at(vertex) } else { solver.tests_at(vertex) & able };
                Goal { vertex, tests, cause: Cause::Change(index) }
            };
            self.change_vertices[index].iter().map(goal)
        };
        seen.flat_map(goals).collect()
    }

    fn files_read(&self, solver: &Solver, project: ProjectId, roots: &[Vertex], tests: &[usize]) -> Vec<Goal> {
        let declared_in = |files: &[RepoPath]| -> Bits {
            let is_declared = |test| self.analysis.files_of(test).any(|file| files.contains(file));
            (0..tests.len()).filter(|&bit| !files.is_empty() && is_declared(tests[bit])).collect()
        };
        let tests_at = |node| self.graph.vertex(node).map_or(Bits::default(), |vertex| solver.tests_at(vertex));
        let mut goals = Vec::new();
        let readings = self.readings.iter().filter(|it| !it.is_left_to_code(self.analysis.program(), project));
        for Reading { data, goals: nodes, conditions, .. } in readings {
            let able = conditions.nodes().map(tests_at).reduce(|all, tests| all & tests);
            let readers = able.unwrap_or_default().without(declared_in(&data.spared_readers));
            for vertex in nodes.iter().filter_map(|&node| self.graph.vertex(node)) {
                goals.push(Goal {
                    vertex,
                    tests: solver.tests_at(vertex) & readers,
                    cause: Cause::Data(data.file.clone()),
                });
            }
        }
        for data in self.data.iter().filter(|data| !data.declared_readers.is_empty()) {
            let declared = declared_in(&data.declared_readers);
            for (bit, &vertex) in roots.iter().enumerate() {
                goals.push(Goal { vertex, tests: declared & Bits::one(bit), cause: Cause::Data(data.file.clone()) });
            }
        }
        goals
    }

    fn name_of(&self, test: usize) -> (String, Option<String>) {
        let program = self.analysis.program();
        match &self.analysis.inventory.tests[test].start {
            Start::Method { class, overloads } => {
                (program.clr_name(*class), Some(program[overloads[0]].text().to_owned()))
            }
            Start::UnseenInClass(class) => (program.clr_name(*class), None),
            Start::UnseenInProject(_) => (String::new(), None),
        }
    }
}

impl Goal {
    fn change(&self) -> Option<usize> {
        if let Cause::Change(index) = self.cause { Some(index) } else { None }
    }
}
