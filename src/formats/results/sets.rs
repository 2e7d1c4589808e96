//! Many large sets of numbers that have much in common. Each distinct set, and each distinct block of one, is kept once.

use std::iter;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const WORDS: usize = 4;
const BLOCK_SIZE: usize = WORDS * 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SetId(u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sets {
    blocks: Vec<Block>,
    /// Indices into `blocks`.
    sets: Vec<Vec<u32>>,
    /// These two find what is there already. They are filled by the first [`Sets::add`].
    #[serde(skip)]
    block_ids: FxHashMap<Block, u32>,
    #[serde(skip)]
    set_ids: FxHashMap<Vec<u32>, SetId>,
}

/// The members of a set from `index * BLOCK_SIZE` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Block {
    index: u32,
    bits: [u64; WORDS],
}

/// Which sets have a member that was asked for.
pub struct Overlaps {
    sets: FixedBitSet,
    /// For each block, those of its members.
    blocks: Vec<Option<Block>>,
}

impl Overlaps {
    pub fn has(&self, set: SetId) -> bool {
        self.sets.contains(set.0 as usize)
    }
}

impl Sets {
    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// `members` must rise.
    pub fn add(&mut self, members: impl IntoIterator<Item = usize>) -> SetId {
        if self.set_ids.is_empty() {
            self.block_ids = self.blocks.iter().copied().zip(0..).collect();
            self.set_ids = self.sets.iter().cloned().zip((0..).map(SetId)).collect();
        }
        let block_id = |block: Block| {
            *self.block_ids.entry(block).or_insert_with(|| {
                self.blocks.push(block);
                self.blocks.len() as u32 - 1
            })
        };
        let set = Vec::from_iter(blocks_of(members).into_iter().map(block_id));
        *self.set_ids.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            SetId(self.sets.len() as u32 - 1)
        })
    }

    pub fn members(&self, set: SetId) -> impl Iterator<Item = usize> {
        self.sets[set.0 as usize].iter().flat_map(|&id| self.blocks[id as usize].members())
    }

    /// `members` must rise.
    pub fn overlaps(&self, members: impl IntoIterator<Item = usize>) -> Overlaps {
        let wanted: FxHashMap<_, _> = blocks_of(members).into_iter().map(|block| (block.index, block.bits)).collect();
        let shared = |block: &Block| {
            let wanted = wanted.get(&block.index)?;
            let bits = std::array::from_fn(|word| wanted[word] & block.bits[word]);
            (bits != [0; WORDS]).then_some(Block { index: block.index, bits })
        };
        let blocks = Vec::from_iter(self.blocks.iter().map(shared));
        let sets = self.sets.iter().enumerate().filter(|(_, set)| set.iter().any(|&id| blocks[id as usize].is_some()));
        Overlaps { sets: sets.map(|(index, _)| index).collect(), blocks }
    }

    /// The members of a set that were asked for. No set may have been added since.
    pub fn overlap(&self, set: SetId, overlaps: &Overlaps) -> impl Iterator<Item = usize> {
        self.sets[set.0 as usize].iter().filter_map(|&id| overlaps.blocks[id as usize]).flat_map(Block::members)
    }

    /// Whether every index points at something, and no set has a member from `limit` on.
    pub fn is_consistent(&self, limit: usize, used: impl IntoIterator<Item = SetId>) -> bool {
        self.blocks.iter().all(|block| block.last().is_some_and(|last| last < limit))
            && self.sets.iter().flatten().all(|&id| (id as usize) < self.blocks.len())
            && used.into_iter().all(|set| (set.0 as usize) < self.sets.len())
    }
}

impl Block {
    fn members(self) -> impl Iterator<Item = usize> {
        let start = self.index as usize * BLOCK_SIZE;
        (0..WORDS).flat_map(move |word| {
            // Each step clears the lowest bit.
            let rests = iter::successors(Some(self.bits[word]), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| start + word * 64 + rest.trailing_zeros() as usize)
        })
    }

    fn last(&self) -> Option<usize> {
        let word = self.bits.iter().rposition(|&bits| bits != 0)?;
        Some(self.index as usize * BLOCK_SIZE + word * 64 + self.bits[word].ilog2() as usize)
    }
}

fn blocks_of(members: impl IntoIterator<Item = usize>) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for member in members {
        let index = (member / BLOCK_SIZE) as u32;
        if blocks.last().is_none_or(|last| last.index != index) {
            blocks.push(Block { index, bits: [0; WORDS] });
        }
        let last = blocks.len() - 1;
        blocks[last].bits[member % BLOCK_SIZE / 64] |= 1 << (member % 64);
    }
    blocks
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{collection::btree_set, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn they_behave_as_plain_sets_after_being_stored(
            plain in prop::collection::vec(btree_set(0..2000usize, 0..60), 1..20),
            asked in btree_set(0..2000usize, 0..40),
        ) {
            let mut sets = Sets::default();
            let ids = Vec::from_iter(plain.iter().map(|set| sets.add(set.iter().copied())));
            let mut sets: Sets = postcard::from_bytes(&postcard::to_stdvec(&sets).unwrap()).unwrap();
            prop_assert!(sets.is_consistent(2000, ids.iter().copied()));

            let overlaps = sets.overlaps(asked.iter().copied());
            for (set, &id) in plain.iter().zip(&ids) {
                prop_assert_eq!(&BTreeSet::from_iter(sets.members(id)), set);
                prop_assert_eq!(overlaps.has(id), !set.is_disjoint(&asked));
                prop_assert_eq!(BTreeSet::from_iter(sets.overlap(id, &overlaps)), set & &asked);
                prop_assert_eq!(sets.add(set.iter().copied()), id);
            }
        }
    }
}
