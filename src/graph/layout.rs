//! The discovered nodes that matter to a question, laid out for the solver.

use super::{
    Discovery, Node,
    tables::{Lists, NONE, NodeMap},
};
use crate::model::project::ProjectId;

/// A node's place in a [`Graph`].
pub type Vertex = u32;

/// Most edges lead to a later vertex, so tests gather before they enter the code that they share.
pub struct Graph {
    pub nodes: Vec<Node>,
    pub(super) owners: Vec<Option<ProjectId>>,
    /// A node's number in the discovery, and the vertex of that.
    numbers: NodeMap,
    vertices: Vec<Vertex>,
    pub(super) targets: Lists<Vertex>,
    /// Each gate twice, once from each of its inputs.
    pub(super) gates: Lists<Gate>,
    pub(super) ways_in: Lists<WayIn>,
}

/// The cause and the condition of a gate. The source of a plain edge is both.
type WayIn = [u32; 2];

/// A test that reaches both this gate's vertex and `with` reaches `to`.
#[derive(Clone, Copy, Default)]
pub struct Gate {
    pub with: Vertex,
    pub to: Vertex,
}

impl Graph {
    /// `owner` gives the project that a node belongs to.
    pub fn whole(found: Discovery, owner: impl Fn(Node) -> Option<ProjectId> + Sync) -> Self {
        let all = 0..found.nodes.len() as u32;
        Self::ending_at(found, all, owner)
    }

    /// Only the roots, the goals, and what bears on which tests reach a goal.
    pub fn towards(
        found: Discovery,
        goals: impl Iterator<Item = Node>,
        owner: impl Fn(Node) -> Option<ProjectId> + Sync,
    ) -> Self {
        let goals: Vec<u32> = goals.map(|node| found.numbers.get(node)).filter(|&number| number != NONE).collect();
        Self::ending_at(found, goals.into_iter(), owner)
    }

    fn ending_at(
        found: Discovery,
        ends: impl Iterator<Item = u32>,
        owner: impl Fn(Node) -> Option<ProjectId> + Sync,
    ) -> Self {
        let plain = found.edges.iter().map(|&[from, to]| (to, [from, from]));
        let gated = found.gates.iter().map(|&[cause, condition, to]| (to, [cause, condition]));
        let by_number = Lists::group(found.nodes.len(), plain.chain(gated));
        let order = sources_first(&found, &by_number, ends);
        let mut vertices = vec![NONE; found.nodes.len()];
        for (vertex, &number) in (0..).zip(&order) {
            vertices[number as usize] = vertex;
        }
        let ways_in = Lists::of(order.iter().map(|&number| {
            let ways = by_number[number].iter().map(|way| way.map(|number| vertices[number as usize]));
            ways.filter(|way| !way.contains(&NONE))
        }));

        let ways = (0..order.len() as Vertex).flat_map(|to| ways_in[to].iter().map(move |&way| (way, to)));
        let plain = ways.clone().filter(|([cause, condition], _)| cause == condition);
        let gated = ways.filter(|([cause, condition], _)| cause != condition);
        let from_both_inputs = |([cause, condition], to): (WayIn, Vertex)| {
            [(cause, Gate { with: condition, to }), (condition, Gate { with: cause, to })]
        };
        let nodes: Vec<Node> = order.iter().map(|&number| found.nodes[number as usize]).collect();
        let (targets, (gates, owners)) = rayon::join(
            || Lists::group(order.len(), plain.map(|([from, _], to)| (from, to))),
            || {
                (
                    Lists::group(order.len(), gated.flat_map(from_both_inputs)),
                    nodes.iter().copied().map(&owner).collect(),
                )
            },
        );
        Self { nodes, owners, numbers: found.numbers, vertices, targets, gates, ways_in }
    }

    /// Absent if no test can reach the node, or it does not matter here.
    pub fn vertex(&self, node: Node) -> Option<Vertex> {
        self.vertices.get(self.numbers.get(node) as usize).copied().filter(|&vertex| vertex != NONE)
    }
}

/// The roots, then all that leads to one of the ends, in the postorder of a search backwards.
fn sources_first(found: &Discovery, ways_in: &Lists<WayIn>, ends: impl Iterator<Item = u32>) -> Vec<u32> {
    let sources = |number: u32| ways_in[number].as_flattened().iter().copied();
    let mut seen = vec![false; found.nodes.len()];
    let mut order = Vec::from_iter(0..found.roots);
    let mut stack = Vec::new();
    let mut is_new = |number: &u32| !std::mem::replace(&mut seen[*number as usize], true);
    for end in ends {
        stack.extend(is_new(&end).then(|| (end, sources(end))));
        while let Some((_, rest)) = stack.last_mut() {
            match rest.find(&mut is_new) {
                Some(source) => stack.push((source, sources(source))),
                None => order.extend(stack.pop().map(|(number, _)| number).filter(|&number| number >= found.roots)),
            }
        }
    }
    order
}
