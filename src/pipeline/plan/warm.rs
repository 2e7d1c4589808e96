//! Keeps decoded code in memory, for a process that makes many plans.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::graph::unit::Unit;

/// Past this, the files of old commits are let go with all the rest.
const MOST_UNITS: usize = 100_000;
const UNPOISONED: &str = "nothing panics while it holds the units";

static UNITS: OnceLock<Mutex<FxHashMap<u128, Arc<Unit>>>> = OnceLock::new();

pub fn turn_on() {
    UNITS.get_or_init(Mutex::default);
}

/// `key` stands for a file's content, so what is kept never goes stale.
pub(super) fn unit(key: u128, decode: impl FnOnce() -> Arc<Unit>) -> Arc<Unit> {
    let Some(units) = UNITS.get() else { return decode() };
    if let Some(unit) = units.lock().expect(UNPOISONED).get(&key) {
        return unit.clone();
    }
    let unit = decode();
    let mut units = units.lock().expect(UNPOISONED);
    if units.len() >= MOST_UNITS {
        units.clear();
    }
    units.insert(key, unit.clone());
    unit
}
