//! Grows the graph outwards from the tests, so that code which no test can reach costs nothing.

use rayon::prelude::*;

use super::{
    Edges, Node,
    tables::{NONE, NodeMap},
};

/// The most nodes that are expanded at a time, and by one thread.
const ROUND: usize = 4096;
const CHUNK: usize = 32;

/// Every node that some test may reach, numbered as it was found. The roots come first.
#[derive(Default)]
pub struct Discovery {
    pub(super) nodes: Vec<Node>,
    pub(super) numbers: NodeMap,
    pub(super) roots: u32,
    /// A source and a target.
    pub(super) edges: Vec<[u32; 2]>,
    /// A cause, a condition and a consequence.
    pub(super) gates: Vec<[u32; 3]>,
    /// By node: the last source that was given an edge to it.
    last_source: Vec<u32>,
    /// For a condition that no test has reached yet: its newest entry in `closed`.
    awaited: NodeMap,
    closed: Vec<ClosedGate>,
}

#[derive(Clone, Copy)]
struct ClosedGate {
    cause: u32,
    then: Node,
    /// The one before it with the same condition.
    earlier: u32,
}

/// The edges of several nodes.
struct Expanded {
    edges: Edges,
    /// Each node's number, and where its direct and its gated edges end.
    ends: Vec<(u32, usize, usize)>,
}

impl Discovery {
    pub fn new(roots: impl IntoIterator<Item = Node>, rules: impl Fn(Node, &mut Edges) + Sync) -> Self {
        let mut found = Self::default();
        for root in roots {
            found.add(root);
        }
        found.roots = found.nodes.len() as u32;
        // From outside the thread pool, each round would wait for one thread to wake another, and then for the way back.
        rayon::scope(|_| found.grow(&rules));
        found
    }

    fn grow(&mut self, rules: &(impl Fn(Node, &mut Edges) + Sync)) {
        let mut queued = 0;
        let mut queue = Vec::new();
        let mut expanded = Vec::new();
        loop {
            if queue.is_empty() {
                queue = self.by_neighbourhood(queued);
                queued = self.nodes.len();
            }
            if queue.is_empty() && expanded.is_empty() {
                break;
            }
            // Numbering takes one thread, so the others go on to the next nodes.
            let next = queue.split_off(queue.len().saturating_sub(ROUND));
            let number = || expanded.iter().for_each(|chunk| self.append_all(chunk));
            // Chunks differ much in cost, so each is a job that an idle thread can take.
            let chunks = next.par_chunks(CHUNK).with_max_len(1);
            expanded = rayon::join(number, || chunks.map(|nodes| expand(nodes, rules)).collect()).1;
        }
    }

    /// The nodes from that number on, with their numbers. Those of neighbouring declarations read the same memory, so
    /// expanding them together saves cache misses.
    fn by_neighbourhood(&self, from: usize) -> Vec<(Node, u32)> {
        // Plain numbers sort several times faster than nodes by a key.
        let key = |number: usize| u64::from(self.nodes[number].neighbourhood()) << 32 | number as u64;
        let mut keys: Vec<u64> = (from..self.nodes.len()).map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| key as u32).map(|number| (self.nodes[number as usize], number)).collect()
    }

    fn add(&mut self, node: Node) -> u32 {
        let number = self.numbers.entry(node);
        if *number == NONE {
            *number = self.nodes.len() as u32;
            self.nodes.push(node);
            self.last_source.push(NONE);
        }
        *number
    }

    fn append_all(&mut self, Expanded { edges, ends }: &Expanded) {
        let mut start = (0, 0);
        for &(number, direct, gated) in ends {
            self.append(number, &edges.direct[start.0..direct], &edges.gated[start.1..gated]);
            start = (direct, gated);
        }
    }

    fn append(&mut self, source: u32, direct: &[Node], gated: &[(Node, Node)]) {
        for &node in direct {
            let target = self.add(node);
            if std::mem::replace(&mut self.last_source[target as usize], source) != source {
                self.edges.push([source, target]);
            }
        }
        for &(condition, then) in gated {
            match self.numbers.get(condition) {
                NONE => {
                    let earlier = std::mem::replace(self.awaited.entry(condition), self.closed.len() as u32);
                    self.closed.push(ClosedGate { cause: source, then, earlier });
                }
                condition => self.open(source, condition, then),
            }
        }
        let mut next = self.awaited.get(self.nodes[source as usize]);
        while let Some(&ClosedGate { cause, then, earlier }) = self.closed.get(next as usize) {
            self.open(cause, source, then);
            next = earlier;
        }
    }

    fn open(&mut self, cause: u32, condition: u32, then: Node) {
        let then = self.add(then);
        self.gates.push([cause, condition, then]);
    }
}

fn expand(nodes: &[(Node, u32)], rules: impl Fn(Node, &mut Edges)) -> Expanded {
    let mut edges = Edges { direct: Vec::with_capacity(8 * nodes.len()), gated: Vec::with_capacity(nodes.len()) };
    let ends = nodes.iter().map(|&(node, number)| {
        rules(node, &mut edges);
        (number, edges.direct.len(), edges.gated.len())
    });
    Expanded { ends: ends.collect(), edges }
}
