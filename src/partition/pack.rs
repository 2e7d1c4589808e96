//! Shares weights out among slots so that the fullest slot is as light as it can be.

use std::{cmp::Reverse, collections::BTreeMap};

use super::Load;

/// Work that pays `startup` in each slot that gets some of its atoms.
pub struct Item {
    pub atoms: Vec<u64>,
    pub max_slots: usize,
}

/// The slot of each atom of each item.
///
/// Items with the largest atoms go first. An item fills the slots that it has up to the target, and takes another only
/// if that saves more than the startup that it costs. So few items are split, and small atoms level the slots last.
pub fn pour(items: &[Item], slots: usize, target: u64, startup: u64) -> Vec<Vec<usize>> {
    let largest = |item: &Item| match item.max_slots {
        1 => item.atoms.iter().sum(),
        _ => item.atoms.iter().copied().max().unwrap_or(0),
    };
    let mut loads = vec![0; slots];
    let mut places = vec![Vec::new(); items.len()];
    for index in heaviest_first(&items.iter().map(largest).collect::<Vec<_>>()) {
        let item = &items[index];
        let mut own: Vec<usize> = Vec::new();
        places[index] = vec![0; item.atoms.len()];
        for atom in heaviest_first(&item.atoms) {
            let weight = item.atoms[atom];
            let lightest_own = own.iter().copied().min_by_key(|&slot| loads[slot]);
            let is_content = |slot: usize| loads[slot] + weight <= target || own.len() >= item.max_slots;
            let slot = lightest_own.filter(|&slot| is_content(slot)).unwrap_or_else(|| {
                let other = lightest(&loads);
                lightest_own.filter(|&slot| loads[slot] <= loads[other] + 2 * startup).unwrap_or(other)
            });
            if Some(slot) != lightest_own {
                own.push(slot);
                loads[slot] += startup;
            }
            loads[slot] += weight;
            places[index][atom] = slot;
        }
    }
    places
}

/// Assigns each load to a bin, and keeps the loads of one group together. With `start`, it improves that assignment
/// instead of making a new one.
pub fn balance(loads: &[Load], start: Option<&Vec<usize>>, bins: usize) -> Vec<usize> {
    let (bundle_of, count) = bundles(loads.iter().map(|load| load.group));
    let mut weights = vec![0; count];
    let mut places = vec![0; count];
    for (index, load) in loads.iter().enumerate() {
        weights[bundle_of[index]] += load.weight;
        places[bundle_of[index]] = start.map_or(0, |start| start[index]);
    }
    let mut totals = vec![0; bins];
    for bundle in heaviest_first(&weights) {
        if start.is_none() {
            places[bundle] = lightest(&totals);
        }
        totals[places[bundle]] += weights[bundle];
    }
    let ideal = weights.iter().copied().max().unwrap_or(0).max(weights.iter().sum::<u64>().div_ceil(bins as u64));
    for _ in 0..4 * bins {
        if !relieve_fullest(&weights, &mut places, &mut totals, ideal + ideal / 200) {
            break;
        }
    }
    bundle_of.into_iter().map(|bundle| places[bundle]).collect()
}

/// Numbers things so that those of one group get one number. Returns the numbers and their count.
pub fn bundles<'a>(groups: impl Iterator<Item = Option<&'a str>>) -> (Vec<usize>, usize) {
    let mut named = BTreeMap::new();
    let mut count = 0;
    let number = |group: Option<&'a str>| {
        let number = group.map_or(count, |group| *named.entry(group).or_insert(count));
        count += usize::from(number == count);
        number
    };
    (groups.map(number).collect(), count)
}

/// Makes the best move or swap out of the fullest bin. Returns false if no exchange helps, or if the bin is
/// light enough already.
fn relieve_fullest(weights: &[u64], places: &mut [usize], totals: &mut [u64], good_enough: u64) -> bool {
    let fullest = heaviest_first(totals)[0];
    let emptiest = lightest(totals);
    if totals[fullest] <= good_enough {
        return false;
    }
    let (inside, outside): (Vec<_>, Vec<_>) = (0..weights.len()).partition(|&index| places[index] == fullest);
    let partners = || outside.iter().map(|&back| (Some(back), places[back])).chain([(None, emptiest)]);
    let exchanges = inside.iter().flat_map(|&out| partners().map(move |(back, bin)| (out, back, bin)));
    let scored = exchanges.filter_map(|(out, back, bin)| {
        let moved = weights[out].checked_sub(back.map_or(0, |back| weights[back]))?;
        Some(((totals[fullest] - moved).max(totals[bin] + moved), out, back, bin, moved))
    });
    let Some((_, out, back, bin, moved)) = scored.min().filter(|&(peak, ..)| peak < totals[fullest]) else {
        return false;
    };
    places[out] = bin;
    if let Some(back) = back {
        places[back] = fullest;
    }
    totals[fullest] -= moved;
    totals[bin] += moved;
    true
}

fn heaviest_first(weights: &[u64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..weights.len()).collect();
    order.sort_by_key(|&index| Reverse(weights[index]));
    order
}

fn lightest(totals: &[u64]) -> usize {
    (0..totals.len()).min_by_key(|&index| totals[index]).expect("there is at least one slot")
}
