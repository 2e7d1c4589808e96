//! The recorded results of one test assembly: how each test ended, and all that it used, by content.
//!
//! A result *holds* while every item of its trace has the digest that it had. This is a cache: another build of etp
//! starts anew.

mod item;
mod sets;
mod shared;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::sets::Sets;
pub use self::{
    item::{Item, Part, Place, TypeKey},
    sets::{Overlaps, SetId},
    shared::SharedResults,
};
use crate::model::test_result::TestOutcome;

/// Enough to undo a few edits, or to switch between a few branches, and run nothing.
const RESULTS_FOR_A_TEST: usize = 8;

/// A class and a method.
pub type TestName = (String, String);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// An item stands once for each digest that it has had.
    pub versions: Vec<(Item, u128)>,
    /// Of indices into `versions`.
    traces: Sets,
    /// The results of each test. The one that was last made, or last found to hold, comes first.
    pub tests: BTreeMap<TestName, Vec<RecordedResult>>,
    pub roster: Option<Roster>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedResult {
    pub ending: Ending,
    pub trace: SetId,
    /// The members of `trace` that the test surely ran itself, and the files of the workspace that it or its set-up surely read.
    pub own_part: SetId,
    /// Seconds since 1970.
    pub time: i64,
    /// Of all its cases together.
    pub milliseconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Passed,
    Skipped,
    Failed,
    /// It has both passed and failed on this content.
    Flaky,
}

/// The tests that a run of the whole assembly reported. While its trace holds, another would report the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roster {
    /// Sorted.
    pub tests: Vec<TestName>,
    pub trace: SetId,
}

impl Ending {
    /// How a test ended whose cases had these outcomes.
    pub fn of(outcomes: impl IntoIterator<Item = TestOutcome>) -> Self {
        let mut ending = Self::Skipped;
        for outcome in outcomes {
            match outcome {
                TestOutcome::Failed => return Self::Failed,
                TestOutcome::Passed => ending = Self::Passed,
                TestOutcome::Skipped => {}
            }
        }
        ending
    }

    pub fn is_green(self) -> bool {
        matches!(self, Self::Passed | Self::Skipped)
    }
}

impl Record {
    /// The traces that hold any of the versions for which this is true.
    pub fn traces_with(&self, is_wanted: impl Fn(usize, &Item) -> bool) -> Overlaps {
        let wanted = self.versions.iter().enumerate().filter(|(index, (item, _))| is_wanted(*index, item));
        self.traces.overlaps(wanted.map(|(index, _)| index))
    }

    /// The indices of a trace's versions.
    pub fn trace(&self, trace: SetId) -> impl Iterator<Item = usize> {
        self.traces.members(trace)
    }

    /// Those of them that `overlaps` was made for.
    pub fn overlap(&self, trace: SetId, overlaps: &Overlaps) -> impl Iterator<Item = usize> {
        self.traces.overlap(trace, overlaps)
    }

    /// The result that spares a test from running: a green one that holds, while no other does.
    pub fn reusable(&self, test: &TestName, stale: &Overlaps) -> Option<&RecordedResult> {
        let mut holding = self.tests.get(test)?.iter().filter(|result| !stale.has(result.trace));
        holding.next().filter(|first| first.ending.is_green() && holding.all(|other| other.ending.is_green()))
    }

    /// The index of each version, which is added if it is new.
    pub fn add_versions(&mut self, versions: impl IntoIterator<Item = (Item, u128)>) -> Vec<usize> {
        let mut known: FxHashMap<_, _> = self.versions.iter().cloned().zip(0..).collect();
        let index_of = |version: (Item, u128)| {
            *known.entry(version).or_insert_with_key(|version| {
                self.versions.push(version.clone());
                self.versions.len() - 1
            })
        };
        versions.into_iter().map(index_of).collect()
    }

    /// `versions` must rise.
    pub fn add_trace(&mut self, versions: Vec<usize>) -> SetId {
        self.traces.add(versions)
    }

    /// Puts first the results that hold, so that those which have long been of no use go first.
    pub fn favour_holding(&mut self, stale: &Overlaps) {
        for results in self.tests.values_mut() {
            results.sort_by_key(|result| stale.has(result.trace));
        }
    }

    /// The result takes the place of those that hold. It turns flaky if one of those ended the other way.
    /// `stale` may be from before its trace was added.
    pub fn add_result(&mut self, test: TestName, mut result: RecordedResult, stale: &Overlaps) -> Ending {
        let results = self.tests.entry(test).or_default();
        let is_green = result.ending.is_green();
        for earlier in results.extract_if(.., |earlier| !stale.has(earlier.trace)) {
            if earlier.ending == Ending::Flaky || earlier.ending.is_green() != is_green {
                result.ending = Ending::Flaky;
            }
        }
        results.insert(0, result);
        results.truncate(RESULTS_FOR_A_TEST);
        result.ending
    }

    /// Drops the traces and versions that no result has any more, once they are the greater part.
    pub fn compact(&mut self) {
        let mut moved: FxHashMap<SetId, SetId> = self.used_traces().map(|trace| (trace, trace)).collect();
        if self.traces.count() <= 2 * moved.len() {
            return;
        }
        let mut is_used = vec![false; self.versions.len()];
        moved.keys().flat_map(|&trace| self.trace(trace)).for_each(|version| is_used[version] = true);
        let mut new_indices = Vec::new();
        let mut versions = Vec::new();
        for (version, is_used) in self.versions.drain(..).zip(is_used) {
            new_indices.push(versions.len());
            versions.extend(is_used.then_some(version));
        }
        let mut traces = Sets::default();
        for (&old, new) in &mut moved {
            *new = traces.add(self.trace(old).map(|version| new_indices[version]));
        }
        let of_results = self.tests.values_mut().flatten().flat_map(|it| [&mut it.trace, &mut it.own_part]);
        of_results.chain(self.roster.iter_mut().map(|roster| &mut roster.trace)).for_each(|it| *it = moved[it]);
        self.versions = versions;
        self.traces = traces;
    }

    /// Whether every index points at something. A record is checked before use.
    pub fn is_consistent(&self) -> bool {
        self.traces.is_consistent(self.versions.len(), self.used_traces())
    }

    fn used_traces(&self) -> impl Iterator<Item = SetId> {
        let of_results = self.tests.values().flatten().flat_map(|result| [result.trace, result.own_part]);
        of_results.chain(self.roster.iter().map(|roster| roster.trace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test() -> TestName {
        ("Cart".into(), "Totals".into())
    }

    /// The record is of one variable, which now has this digest.
    fn stale(record: &Record, digest: u128) -> Overlaps {
        record.traces_with(|index, _| record.versions[index].1 != digest)
    }

    fn run(record: &mut Record, digest: u128, ending: Ending) -> Ending {
        let stale = stale(record, digest);
        let versions = record.add_versions([(Item::Variable("RATE".into()), digest)]);
        let trace = record.add_trace(versions);
        let ending = record.add_result(
            test(),
            RecordedResult { ending, trace, own_part: trace, time: 0, milliseconds: 1.0 },
            &stale,
        );
        record.compact();
        ending
    }

    fn is_reused(record: &Record, digest: u128) -> bool {
        record.reusable(&test(), &stale(record, digest)).is_some()
    }

    #[test]
    fn a_result_serves_again_when_its_content_returns() {
        let mut record = Record::default();
        run(&mut record, 1, Ending::Passed);
        run(&mut record, 2, Ending::Failed);
        assert_eq!([1, 2, 3].map(|digest| is_reused(&record, digest)), [true, false, false]);
    }

    #[test]
    fn a_test_that_ends_both_ways_on_one_content_stays_flaky() {
        for endings in [[Ending::Failed, Ending::Passed], [Ending::Passed, Ending::Failed]] {
            let mut record = Record::default();
            run(&mut record, 1, endings[0]);
            assert_eq!(run(&mut record, 1, endings[1]), Ending::Flaky);
            assert_eq!(run(&mut record, 1, Ending::Passed), Ending::Flaky);
            assert!(!is_reused(&record, 1));
        }
    }

    #[test]
    fn a_long_history_keeps_the_last_results_and_does_not_grow() {
        let mut record = Record::default();
        (0..500).for_each(|digest| _ = run(&mut record, digest, Ending::Passed));
        assert!(record.is_consistent());
        assert!(record.versions.len() <= 2 * RESULTS_FOR_A_TEST);
        assert_eq!(Vec::from_iter((0..500).filter(|&digest| is_reused(&record, digest))), Vec::from_iter(492..500));
    }
}
