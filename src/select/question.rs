//! Which tests of a batch reach a change or may read a changed file, and by which way.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use rayon::prelude::*;

use super::{Analysis, Change, inventory::Start, readers::Reading, state::Leak};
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
    /// The shared state that a test of the batch writes.
    written: Vec<State>,
    /// The shared state that a test of the batch reads, and that none is known to write.
    awaited: Vec<State>,
}

/// An index into the changes, and one into the holders of that change's leak.
type State = (usize, usize);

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
        let goals = goals.chain(changes.iter().filter_map(|change| change.leak.as_ref()).flat_map(Leak::nodes));
        let graph = Graph::towards(found, goals, |node| analysis.program().project_of(node));
        let vertices = |change: &Change| change.goals().filter_map(|node| graph.vertex(node)).collect();
        Self { analysis, change_vertices: changes.iter().map(vertices).collect(), graph, changes, readings, data }
    }

    /// One for each batch of a project's tests.
    pub fn answers(&self, batches: &[(ProjectId, Vec<usize>)]) -> Vec<Answer> {
        let mut answers = Vec::from_iter(batches.iter().map(|_| Answer::default()));
        // A few batches take nearly all the time: those that see the most code. They start first, and each thread takes
        // one batch at a time.
        let mut queue = Vec::from_iter(answers.iter_mut().zip(batches));
        queue.sort_by_key(|(_, (project, _))| Reverse(self.analysis.program().closure(*project).len()));
        queue.into_iter().par_bridge().for_each_init(
            || Solver::new(&self.graph),
            |solver, (answer, (project, tests))| *answer = self.answer(solver, *project, tests, &BTreeSet::new()),
        );
        let mut written: BTreeMap<ProjectId, BTreeSet<State>> = BTreeMap::new();
        for ((project, _), answer) in batches.iter().zip(&answers) {
            written.entry(*project).or_default().extend(&answer.written);
        }
        // A test of one batch may read what only a test of another writes.
        answers.par_iter_mut().zip(batches).for_each(|(answer, (project, tests))| {
            if answer.awaited.iter().any(|state| written[project].contains(state)) {
                *answer = self.answer(&mut Solver::new(&self.graph), *project, tests, &written[project]);
            }
        });
        answers
    }

    /// `tests` are one batch of the project's. `written` is the shared state that its other batches write.
    fn answer(&self, solver: &mut Solver, project: ProjectId, tests: &[usize], written: &BTreeSet<State>) -> Answer {
        let roots = self.analysis.run(solver, &self.graph, project, tests);
        let mut answer = Answer::default();
        let mut goals = self.changes_reached(solver, project, written, &mut answer);
        goals.extend(self.files_read(solver, project, &roots, tests));
        goals.retain(|goal| !goal.tests.is_empty());
        if goals.is_empty() {
            return answer;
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
        Answer { hits, reached: goals.iter().filter_map(Goal::change).collect(), ..answer }
    }

    fn changes_reached(
        &self,
        solver: &Solver,
        project: ProjectId,
        written: &BTreeSet<State>,
        answer: &mut Answer,
    ) -> Vec<Goal> {
        let mut goals = Vec::new();
        for (index, change) in self.changes.iter().enumerate() {
            if !self.analysis.program().sees(project, change.project) {
                continue;
            }
            let vertices = &self.change_vertices[index];
            let mut able = vertices.iter().fold(Bits::default(), |all, &vertex| all | solver.tests_at(vertex));
            if !change.conditions.is_empty() {
                able = able & self.tests_at_any(solver, &change.conditions);
            }
            if let Some(leak) = &change.leak {
                let readers = std::mem::take(&mut able).without(self.tests_at_any(solver, leak.writer.as_slice()));
                for (place, (is_written, holding)) in self.sharers(solver, leak).into_iter().enumerate() {
                    let state = (index, place);
                    let readers = holding.map_or(readers, |holding| readers & holding);
                    answer.written.extend(is_written.then_some(state));
                    if is_written || written.contains(&state) {
                        able |= readers;
                    } else if !readers.is_empty() {
                        answer.awaited.push(state);
                    }
                }
            }
            let goal = |&vertex| Goal { vertex, tests: solver.tests_at(vertex) & able, cause: Cause::Change(index) };
            goals.extend(vertices.iter().filter(|_| !able.is_empty()).map(goal));
        }
        goals
    }

    /// For each holder of the state: whether a test of the batch writes to it, and which tests reach it.
    fn sharers(&self, solver: &Solver, leak: &Leak) -> Vec<(bool, Option<Bits>)> {
        let running = leak.needs.iter().map(|nodes| self.tests_at_any(solver, nodes)).reduce(|all, tests| all & tests);
        let is_run = running.is_none_or(|tests| !tests.is_empty());
        if leak.holders.is_empty() {
            return vec![(is_run, None)];
        }
        let sharers = leak.holders.iter().map(|holder| {
            let holding = self.tests_at_any(solver, &[holder.node]);
            let has_object = holding & self.tests_at_any(solver, &[holder.object]);
            let writes = running.is_none_or(|tests| !(tests & has_object).is_empty());
            (is_run && (writes || leak.is_dropped), Some(holding))
        });
        sharers.collect()
    }

    fn tests_at_any(&self, solver: &Solver, nodes: &[Node]) -> Bits {
        let vertices = nodes.iter().filter_map(|&node| self.graph.vertex(node));
        vertices.fold(Bits::default(), |all, vertex| all | solver.tests_at(vertex))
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
