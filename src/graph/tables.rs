//! The flat tables that graphs are made of.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::Node;

/// A list for each of the numbers from 0, all in one allocation.
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    pub fn of(lists: impl Iterator<Item = impl Iterator<Item = T>>) -> Self {
        let mut all = Self { starts: vec![0], items: Vec::new() };
        for list in lists {
            all.items.extend(list);
            all.starts.push(all.items.len() as u32);
        }
        all
    }

    /// Sorts the entries into `count` lists, and keeps their order within each.
    pub fn group(count: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; count + 2];
        // The entries come from chained and flattened iterators, which `for_each` walks faster than a loop does.
        entries.clone().for_each(|(list, _)| starts[list as usize + 2] += 1);
        for list in 2..starts.len() {
            starts[list] += starts[list - 1];
        }
        let mut items = vec![T::default(); starts[count + 1] as usize];
        entries.for_each(|(list, item)| {
            let free = &mut starts[list as usize + 1];
            items[*free as usize] = item;
            *free += 1;
        });
        Self { starts, items }
    }
}

impl<T> Index<u32> for Lists<T> {
    type Output = [T];

    fn index(&self, list: u32) -> &[T] {
        &self.items[self.starts[list as usize] as usize..self.starts[list as usize + 1] as usize]
    }
}

/// A number for some nodes. Those of types and members, which are nearly all, are found without hashing.
#[derive(Default)]
pub struct NodeMap {
    /// By aspect, then by id.
    dense: Vec<Vec<u32>>,
    sparse: FxHashMap<Node, u32>,
}

/// The number of a node that has been given none.
pub const NONE: u32 = u32::MAX;

impl NodeMap {
    pub fn get(&self, node: Node) -> u32 {
        let found = match place(node) {
            Some((table, id)) => self.dense.get(table).and_then(|table| table.get(id)),
            None => self.sparse.get(&node),
        };
        found.copied().unwrap_or(NONE)
    }

    pub fn entry(&mut self, node: Node) -> &mut u32 {
        let Some((table, id)) = place(node) else { return self.sparse.entry(node).or_insert(NONE) };
        if self.dense.len() <= table {
            self.dense.resize(table + 1, Vec::new());
        }
        let table = &mut self.dense[table];
        if table.len() <= id {
            table.resize(id + 1, NONE);
        }
        &mut table[id]
    }
}

fn place(node: Node) -> Option<(usize, usize)> {
    match node {
        Node::Test(test) => Some((0, test as usize)),
        Node::Type(aspect, ty) => Some((1 + 2 * aspect as usize, ty.0 as usize)),
        Node::Member(aspect, member) => Some((2 + 2 * aspect as usize, member.0 as usize)),
        _ => None,
    }
}
