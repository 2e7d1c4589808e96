//! Reachability for a batch of tests at once, with one bit for each test on each vertex.
//!
//! A gate passes only the tests that reach both its inputs. That is what keeps one test's call of an interface from
//! reaching an implementation that only another test creates.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use super::{Graph, Vertex, tables::Lists};
use crate::model::project::ProjectId;

const WORDS: usize = 4;

/// The most tests in one batch.
pub const BATCH: usize = WORDS * 64;

/// A set of the tests of one batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits([u64; WORDS]);

impl Bits {
    pub fn one(test: usize) -> Self {
        let mut bits = Self::default();
        bits.0[test / 64] = 1 << (test % 64);
        bits
    }

    pub fn has(self, test: usize) -> bool {
        self.0[test / 64] >> (test % 64) & 1 == 1
    }

    pub fn ones(self) -> impl Iterator<Item = usize> {
        (0..BATCH).filter(move |&test| self.has(test))
    }

    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl BitAnd for Bits {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Bits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for Bits {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl FromIterator<usize> for Bits {
    fn from_iter<I: IntoIterator<Item = usize>>(tests: I) -> Self {
        tests.into_iter().map(Self::one).fold(Self::default(), BitOr::bitor)
    }
}

/// Solves one batch after another. Its work is in proportion to what a batch reaches, not to the graph.
pub struct Solver<'a> {
    graph: &'a Graph,
    /// By vertex: its place in `reached`, or 0, whose bits stay empty.
    slots: Vec<u32>,
    reached: Vec<Vertex>,
    bits: Vec<Bits>,
    /// One bit for each vertex that has tests to pass on.
    pending: Vec<u64>,
}

impl<'a> Solver<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut bits = Vec::with_capacity(graph.nodes.len() + 1);
        bits.push(Bits::default());
        Self {
            graph,
            slots: vec![0; graph.nodes.len()],
            reached: vec![0],
            bits,
            pending: vec![0; graph.nodes.len().div_ceil(64)],
        }
    }

    /// Test `n` starts at `roots[n]`, and no test enters a project that `allowed` refuses.
    pub fn solve(&mut self, roots: &[Vertex], allowed: impl Fn(ProjectId) -> bool) {
        for vertex in self.reached.drain(1..) {
            self.slots[vertex as usize] = 0;
        }
        self.bits.truncate(1);

        for (test, &root) in roots.iter().enumerate() {
            self.give(root, Bits::one(test), &allowed);
        }
        let mut word = 0;
        while let Some(vertex) = self.take_pending(&mut word) {
            let bits = self.tests_at(vertex);
            for &target in &self.graph.targets[vertex] {
                self.give(target, bits, &allowed);
            }
            for gate in &self.graph.gates[vertex] {
                if self.slots[gate.with as usize] != 0 {
                    self.give(gate.to, bits & self.tests_at(gate.with), &allowed);
                }
            }
        }
    }

    /// Sweeps the vertices from `word` upwards, and then again from the start.
    fn take_pending(&mut self, word: &mut usize) -> Option<Vertex> {
        *word = (*word..self.pending.len()).chain(0..*word).find(|&word| self.pending[word] != 0)?;
        let bit = self.pending[*word].trailing_zeros() as usize;
        self.pending[*word] &= !(1 << bit);
        Some((*word * 64 + bit) as Vertex)
    }

    #[inline(always)]
    fn give(&mut self, vertex: Vertex, bits: Bits, allowed: &impl Fn(ProjectId) -> bool) {
        let mut slot = self.slots[vertex as usize] as usize;
        if bits.without(self.bits[slot]).is_empty() {
            return;
        }
        if slot == 0 {
            if !self.graph.owners[vertex as usize].is_none_or(allowed) {
                return;
            }
            slot = self.reached.len();
            self.slots[vertex as usize] = slot as u32;
            self.reached.push(vertex);
            self.bits.push(Bits::default());
        }
        self.bits[slot] |= bits;
        self.pending[vertex as usize / 64] |= 1 << (vertex % 64);
    }

    pub fn tests_at(&self, vertex: Vertex) -> Bits {
        self.bits[self.slots[vertex as usize] as usize]
    }

    /// The vertices that any test of the batch reaches.
    pub fn reached(&self) -> &[Vertex] {
        &self.reached[1..]
    }

    /// For each test, a shortest path from its root to a goal that counts for it. Empty if there is none.
    pub fn witnesses(&self, roots: &[Vertex], goals: &[(Vertex, Bits)]) -> Vec<Vec<Vertex>> {
        let steps = self.search_backwards(roots, goals);
        let by_slot = Lists::group(self.reached.len(), steps.iter().map(|step| step.0).zip(0..steps.len()));
        let path = |(test, &root): (usize, &Vertex)| {
            let mut path = Vec::new();
            let mut slot = self.slots[root as usize];
            while let Some(&(_, next, _)) = by_slot[slot].iter().map(|&step| &steps[step]).find(|step| step.2.has(test))
            {
                path.push(self.reached[slot as usize]);
                slot = next;
            }
            path
        };
        roots.iter().enumerate().map(path).collect()
    }

    /// Searches breadth first from the goals, for all tests at once. Each step that it returns is a slot, the next slot
    /// on the way to a goal (0 at the goal itself), and the tests for which that way is a shortest one.
    fn search_backwards(&self, roots: &[Vertex], goals: &[(Vertex, Bits)]) -> Vec<(u32, u32, Bits)> {
        let mut steps = Vec::new();
        let mut unsettled = self.bits.clone();
        let mut fresh = vec![Bits::default(); self.reached.len()];
        let mut offers: Vec<(u32, u32, Bits)> =
            goals.iter().map(|&(vertex, tests)| (self.slots[vertex as usize], 0, tests)).collect();
        while !offers.is_empty() {
            let mut level = Vec::new();
            for (slot, next, tests) in offers.drain(..) {
                let tests = tests & unsettled[slot as usize];
                if !tests.is_empty() {
                    if fresh[slot as usize].is_empty() {
                        level.push(slot);
                    }
                    fresh[slot as usize] |= tests;
                    unsettled[slot as usize] = unsettled[slot as usize].without(tests);
                    steps.push((slot, next, tests));
                }
            }
            let is_searching = |&test: &usize| unsettled[self.slots[roots[test] as usize] as usize].has(test);
            let searching: Bits = (0..roots.len()).filter(is_searching).collect();
            for slot in level {
                let tests = std::mem::take(&mut fresh[slot as usize]) & searching;
                if tests.is_empty() {
                    continue;
                }
                for &[cause, condition] in &self.graph.ways_in[self.reached[slot as usize]] {
                    let source = self.slots[cause as usize];
                    let tests = tests & self.tests_at(condition) & unsettled[source as usize];
                    if !tests.is_empty() {
                        offers.push((source, slot, tests));
                    }
                }
            }
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::graph::{Discovery, Node};

    /// A cause, a condition and a consequence. A rule whose condition is its cause is a plain edge.
    type Rule = (u32, u32, u32);

    const NODES: u32 = 150;
    const TESTS: u32 = 70;

    fn is_allowed(node: u32) -> bool {
        node < TESTS || !node.is_multiple_of(13)
    }

    fn slow_reach(rules: &[Rule], test: u32) -> BTreeSet<u32> {
        let mut reached = BTreeSet::from([test]);
        while let Some(rule) = rules
            .iter()
            .find(|(a, b, to)| reached.contains(a) && reached.contains(b) && !reached.contains(to) && is_allowed(*to))
        {
            reached.insert(rule.2);
        }
        reached
    }

    fn slow_distance(rules: &[Rule], reached: &BTreeSet<u32>, test: u32, goal: u32) -> Option<usize> {
        let mut distance = BTreeMap::from([(test, 1)]);
        for length in 1..reached.len() {
            let open = rules
                .iter()
                .filter(|(a, b, to)| distance.get(a) == Some(&length) && reached.contains(b) && reached.contains(to));
            open.map(|rule| rule.2)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|to| _ = distance.entry(to).or_insert(length + 1));
        }
        distance.get(&goal).copied()
    }

    fn rule() -> impl Strategy<Value = Rule> {
        (0..NODES, TESTS..NODES, TESTS..NODES, any::<bool>())
            .prop_map(|(a, b, to, plain)| (a, if plain { a } else { b }, to))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn equals_solving_each_test_alone(rules in prop::collection::vec(rule(), 100..500), goal in TESTS..NODES, is_whole: bool) {
            let found = Discovery::new((0..TESTS).map(Node::Test), |node, edges| {
                for &(a, b, to) in rules.iter().filter(|rule| Node::Test(rule.0) == node) {
                    if a == b { edges.to(Node::Test(to)) } else { edges.when(Node::Test(b), Node::Test(to)) }
                }
            });
            let owner = |node| if let Node::Test(number) = node { Some(ProjectId(number)) } else { None };
            let goals = [Node::Test(goal)].into_iter();
            let graph = if is_whole { Graph::whole(found, owner) } else { Graph::towards(found, goals, owner) };
            let number = |vertex: Vertex| match graph.nodes[vertex as usize] {
                Node::Test(number) => number,
                other => panic!("no rule leads to {other:?}"),
            };
            let roots: Vec<Vertex> = (0..TESTS).collect();
            let mut solver = Solver::new(&graph);
            solver.solve(&roots[5..9], |_| true);
            solver.solve(&roots, |owner| is_allowed(owner.0));
            let goals = graph.vertex(Node::Test(goal)).map(|vertex| (vertex, solver.tests_at(vertex)));
            let paths = solver.witnesses(&roots, goals.as_slice());
            for test in 0..TESTS {
                let expected = slow_reach(&rules, test);
                let reached = solver.reached().iter().filter(|&&vertex| solver.tests_at(vertex).has(test as usize));
                let kept = expected.iter().copied().filter(|&node| is_whole || graph.vertex(Node::Test(node)).is_some());
                prop_assert_eq!(reached.map(|&vertex| number(vertex)).collect::<BTreeSet<_>>(), kept.collect::<BTreeSet<_>>());
                prop_assert_eq!(paths[test as usize].len(), slow_distance(&rules, &expected, test, goal).unwrap_or(0));
            }
        }
    }
}
