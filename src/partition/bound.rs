//! The least time in which any order of a set of fragments can finish.

use std::collections::BTreeMap;

use crate::formats::partitions::{Fragment, LowerBound};

/// What scheduling knows of a fragment.
#[derive(Clone, Copy, Debug)]
pub struct Load<'a> {
    pub id: &'a str,
    pub weight: u64,
    pub group: Option<&'a str>,
    pub needs_host: bool,
}

impl<'a> Load<'a> {
    pub fn estimated(fragment: &'a Fragment) -> Self {
        Self {
            id: &fragment.selection_id,
            weight: fragment.estimated_weight,
            group: fragment.exclusive_group.as_deref(),
            needs_host: fragment.requires_exclusive_host,
        }
    }
}

/// Host-exclusive work runs alone. The rest takes as long as its longest fragment, its busiest group, or its share of
/// the slots.
pub fn lower_bound<'a>(loads: impl IntoIterator<Item = Load<'a>>, slots: u32) -> LowerBound {
    let (host, shared): (Vec<_>, Vec<_>) = loads.into_iter().partition(|load| load.needs_host);
    let sum = |loads: &[Load]| loads.iter().map(|load| load.weight).sum::<u64>();
    let mut groups = BTreeMap::<_, u64>::new();
    for (group, weight) in shared.iter().filter_map(|load| Some((load.group?, load.weight))) {
        *groups.entry(group).or_default() += weight;
    }
    // Of equal constraints the last one wins, and that is the most telling.
    let (shared, kind, name) = [(sum(&shared).div_ceil(slots.max(1).into()), "slot-capacity", "")]
        .into_iter()
        .chain(groups.into_iter().map(|(group, weight)| (weight, "exclusive-group:", group)))
        .chain(shared.iter().map(|load| (load.weight, "indivisible-fragment:", load.id)))
        .max_by_key(|&(weight, ..)| weight)
        .expect("slot capacity is always a constraint");
    LowerBound { slots, host_exclusive: sum(&host), shared, binding_constraint: format!("{kind}{name}") }
}
