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
}

/// A test that reaches both this gate's vertex and `with` reaches `to`.
#[derive(Clone, Copy, Default)]
pub struct Gate {
    pub with: Vertex,
    pub to: Vertex,
    /// Whether this gate's vertex is the cause, which explanations follow, and `with` only the condition.
    pub is_cause: bool,
}

impl Graph {
    /// `owner` gives the project that a node belongs to.
    pub fn whole(found: Discovery, owner: impl Fn(Node) -> Option<ProjectId>) -> Self {
        let all = 0..found.nodes.len() as u32;
        Self::ending_at(found, all, owner)
    }

    /// Only the roots, the goals, and what bears on which tests reach a goal.
    pub fn towards(
        found: Discovery,
        goals: impl Iterator<Item = Node>,
        owner: impl Fn(Node) -> Option<ProjectId>,
    ) -> Self {
        let goals: Vec<u32> = goals.map(|node| found.numbers.get(node)).filter(|&number| number != NONE).collect();
        Self::ending_at(found, goals.into_iter(), owner)
    }

    fn ending_at(found: Discovery, ends: impl Iterator<Item = u32>, owner: impl Fn(Node) -> Option<ProjectId>) -> Self {
        let order = sources_first(&found, ends);
        let mut vertices = vec![NONE; found.nodes.len()];
        for (vertex, &number) in (0..).zip(&order) {
            vertices[number as usize] = vertex;
        }
        let vertex = |number: u32| vertices[number as usize];
        let edges = found.edges.iter().map(|edge| edge.map(vertex)).filter(|edge| !edge.contains(&NONE));
        let gates = found.gates.iter().map(|gate| gate.map(vertex)).filter(|gate| !gate.contains(&NONE));
        let from_both_inputs = |[cause, condition, to]: [Vertex; 3]| {
            [
                (cause, Gate { with: condition, to, is_cause: true }),
                (condition, Gate { with: cause, to, is_cause: false }),
            ]
        };
        let (targets, gates) = rayon::join(
            || Lists::group(order.len(), edges.map(|[from, to]| (from, to))),
            || Lists::group(order.len(), gates.flat_map(from_both_inputs)),
        );
        let nodes: Vec<Node> = order.iter().map(|&number| found.nodes[number as usize]).collect();
        Self {
            owners: nodes.iter().map(|&node| owner(node)).collect(),
            nodes,
            numbers: found.numbers,
            vertices,
            targets,
            gates,
        }
    }

    /// Absent if no test can reach the node, or it does not matter here.
    pub fn vertex(&self, node: Node) -> Option<Vertex> {
        self.vertices.get(self.numbers.get(node) as usize).copied().filter(|&vertex| vertex != NONE)
    }
}

/// The roots, then all that leads to one of the ends, in the postorder of a search backwards.
fn sources_first(found: &Discovery, ends: impl Iterator<Item = u32>) -> Vec<u32> {
    let plain = found.edges.iter().map(|&[from, to]| (to, from));
    let gated = found.gates.iter().flat_map(|&[cause, condition, to]| [(to, cause), (to, condition)]);
    let sources = Lists::group(found.nodes.len(), plain.chain(gated));
    let mut seen = vec![false; found.nodes.len()];
    let mut order = Vec::from_iter(0..found.roots);
    let mut stack = Vec::new();
    let mut is_new = |number: &u32| !std::mem::replace(&mut seen[*number as usize], true);
    for end in ends {
        stack.extend(is_new(&end).then(|| (end, sources[end].iter().copied())));
        while let Some((_, rest)) = stack.last_mut() {
            match rest.find(&mut is_new) {
                Some(source) => stack.push((source, sources[source].iter().copied())),
                None => order.extend(stack.pop().map(|(number, _)| number).filter(|&number| number >= found.roots)),
            }
        }
    }
    order
}
