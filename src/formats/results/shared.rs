//! `etp.shared-results.v1`: the records of all test assemblies as one document, for a store or a run root.

use std::{cmp::Reverse, collections::BTreeMap};

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{RESULTS_FOR_A_TEST, Record, RecordedResult, Roster, SetId};
use crate::{formats::schema, model::RepoPath, sys::Digest};

schema!(pub SharedResultsSchema = "etp.shared-results.v1");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SharedResults {
    pub schema_version: SharedResultsSchema,
    /// The hash of what no trace shows. Results count only for a run with the same.
    pub key: Digest,
    /// By project and target framework.
    pub records: BTreeMap<(RepoPath, String), Record>,
    /// When a project last failed in a way that no result shows, as by a crash, in seconds since 1970.
    pub unrecorded_failures: BTreeMap<RepoPath, i64>,
}

impl SharedResults {
    pub fn empty(key: Digest) -> Self {
        Self { key, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.test_count() == 0 && self.unrecorded_failures.is_empty()
    }

    /// A test counts once for each target framework.
    pub fn test_count(&self) -> usize {
        self.records.values().map(|record| record.tests.len()).sum()
    }

    pub fn is_consistent(&self) -> bool {
        self.records.values().all(Record::is_consistent)
    }

    pub fn merge(&mut self, other: &Self) {
        for (assembly, record) in &other.records {
            self.records.entry(assembly.clone()).or_default().merge(record);
        }
        for (project, &time) in &other.unrecorded_failures {
            let latest = self.unrecorded_failures.entry(project.clone()).or_insert(time);
            *latest = time.max(*latest);
        }
    }

    /// Drops all that is no later than that second.
    pub fn forget_until(&mut self, second: i64) {
        for record in self.records.values_mut() {
            record.tests.values_mut().for_each(|results| results.retain(|result| result.time > second));
            record.tests.retain(|_, results| !results.is_empty());
        }
        self.records.retain(|_, record| !record.tests.is_empty());
        self.unrecorded_failures.retain(|_, time| *time > second);
    }

    /// Drops the green results of the tests that `newer` has.
    pub fn make_way_for(&mut self, newer: &Self) {
        for (assembly, record) in &mut self.records {
            let Some(newer) = newer.records.get(assembly) else { continue };
            for (_, results) in record.tests.iter_mut().filter(|(test, _)| newer.tests.contains_key(*test)) {
                results.retain(|result| !result.ending.is_green());
            }
        }
    }

    /// Drops the green results of the tests that failed last time, so that they run until they pass.
    pub fn insist_on_failed_tests(&mut self) {
        for results in self.records.values_mut().flat_map(|record| record.tests.values_mut()) {
            if results.first().is_some_and(|newest| !newest.ending.is_green()) {
                results.retain(|result| !result.ending.is_green());
            }
        }
    }

    /// A green result says only that its test passed at some time after the run began.
    pub fn date_green_results(&mut self, run_began: i64) {
        let results = self.records.values_mut().flat_map(|record| record.tests.values_mut()).flatten();
        for result in results.filter(|result| result.ending.is_green()) {
            result.time = result.time.min(run_began);
        }
    }
}

impl Record {
    /// Each test keeps its newest results of both. So no failure is dropped while an earlier pass stays.
    fn merge(&mut self, other: &Self) {
        if self.tests.is_empty() {
            self.clone_from(other);
            return;
        }
        let new_indices = self.add_versions(other.versions.iter().cloned());
        let mut moved: FxHashMap<SetId, SetId> = FxHashMap::default();
        for trace in other.used_traces() {
            moved.entry(trace).or_insert_with(|| {
                let mut members = FixedBitSet::with_capacity(self.versions.len());
                members.extend(other.trace(trace).map(|version| new_indices[version]));
                self.traces.add(members.ones())
            });
        }

        for (test, added) in &other.tests {
            let move_over =
                |it: &RecordedResult| RecordedResult { trace: moved[&it.trace], own_part: moved[&it.own_part], ..*it };
            let results = self.tests.entry(test.clone()).or_default();
            let mut all = Vec::from_iter(added.iter().map(move_over).chain(results.drain(..)));
            all.sort_by_key(|result| (Reverse(result.time), result.ending.is_green()));
            for result in all {
                if !results.iter().any(|newer| (newer.trace, newer.ending) == (result.trace, result.ending)) {
                    results.push(result);
                }
            }
            results.truncate(RESULTS_FOR_A_TEST);
        }
        if let Some(roster) = &other.roster {
            self.roster = Some(Roster { tests: roster.tests.clone(), trace: moved[&roster.trace] });
        }
        self.compact();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::results::{Ending, Item, TestName};

    fn test() -> TestName {
        ("Cart".into(), "Totals".into())
    }

    /// Of a test that read one variable, which had this digest.
    fn one_result(digest: u128, ending: Ending, time: i64) -> Record {
        let mut record = Record::default();
        let versions = record.add_versions([(Item::Variable("RATE".into()), digest)]);
        let trace = record.add_trace(versions);
        record.tests.insert(test(), vec![RecordedResult { ending, trace, own_part: trace, time, milliseconds: 1.0 }]);
        record
    }

    fn is_reused(record: &Record, digest: u128) -> bool {
        record.reusable(&test(), &record.traces_with(|index, _| record.versions[index].1 != digest)).is_some()
    }

    #[test]
    fn a_failure_outweighs_a_pass_on_the_same_content_in_either_order() {
        let parts =
            [one_result(1, Ending::Passed, 1), one_result(1, Ending::Failed, 2), one_result(2, Ending::Passed, 3)];
        for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
            let mut merged = Record::default();
            order.iter().for_each(|&index| merged.merge(&parts[index]));
            assert_eq!([1, 2, 3].map(|digest| is_reused(&merged, digest)), [false, true, false]);
        }
    }

    #[test]
    fn many_merges_keep_the_newest_results_and_do_not_grow() {
        let mut merged = Record::default();
        for time in 0..200 {
            let part = one_result(time as u128, Ending::Passed, time);
            merged.merge(&part);
            merged.merge(&part);
        }
        assert!(merged.is_consistent() && merged.versions.len() <= 2 * RESULTS_FOR_A_TEST + 1);
        assert_eq!(Vec::from_iter((0..200).filter(|&digest| is_reused(&merged, digest))), Vec::from_iter(192..200));
    }
}
