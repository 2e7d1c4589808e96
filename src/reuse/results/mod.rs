//! Recorded results: which tests need not run because all that they used is as it was. docs/results.md has the rules.
//!
//! `built` reads the output folders. A [`Subject`] is one test assembly with its record: `present` says what the
//! record's items hash to now, and `learn` adds what a run has shown.

mod built;
mod learn;
mod machine;
mod present;
mod sharing;

use std::{
    collections::BTreeMap,
    mem,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use camino::Utf8Path;

use self::present::Present;
pub use self::{
    built::{Output, read_outputs},
    learn::Ran,
    present::Setting,
    sharing::{Sharing, may_be_secret},
};
use crate::{
    formats::results::{Item, Overlaps, Record, RecordedResult, TestName},
    model::RepoPath,
    msbuild::Properties,
    run::Conditions,
    select::traced::{Analysed, Program},
    sys::Cache,
};

/// The records of a repository's test assemblies.
pub struct Records {
    cache: Cache,
    /// In place of the cache, for records that come from a store or go to one.
    memory: Option<Mutex<ByAssembly>>,
}

/// By project and target framework.
type ByAssembly = BTreeMap<(RepoPath, String), Record>;

impl Records {
    /// Builds with other properties have records of their own, so that they do not push each other's results out.
    pub fn open(cache: &Cache, properties: &Properties) -> Self {
        Self { cache: cache.scoped(&("results", cache.program_identity(), properties)), memory: None }
    }

    /// Each must be consistent.
    pub fn in_memory(records: ByAssembly) -> Self {
        Self { cache: Cache::default(), memory: Some(Mutex::new(records)) }
    }

    /// Those in memory.
    pub fn take(&self) -> ByAssembly {
        self.memory().map(|mut records| mem::take(&mut *records)).unwrap_or_default()
    }

    fn memory(&self) -> Option<MutexGuard<'_, ByAssembly>> {
        Some(self.memory.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Empty if there is none, or if it is damaged.
    pub fn load(&self, project: &RepoPath, framework: &str) -> Record {
        if let Some(records) = self.memory() {
            return records.get(&(project.clone(), framework.to_owned())).cloned().unwrap_or_default();
        }
        self.cache.get(&(project, framework)).filter(Record::is_consistent).unwrap_or_default()
    }

    fn save(&self, project: &RepoPath, framework: &str, record: &Record) {
        match self.memory() {
            Some(mut records) => drop(records.insert((project.clone(), framework.to_owned()), record.clone())),
            None => self.cache.put(&(project, framework), record),
        }
    }
}

/// A test assembly as it is built now.
pub struct Subject<'a> {
    pub output: &'a Output,
    setting: &'a Setting<'a>,
    conditions: Conditions,
    analysed: OnceLock<Analysed<'a>>,
}

/// A record, with the knowledge of which of its results hold.
pub struct Checked {
    pub record: Record,
    stale: Overlaps,
}

impl<'a> Subject<'a> {
    pub fn new(output: &'a Output, setting: &'a Setting<'a>, conditions: Conditions) -> Self {
        Self { output, setting, conditions, analysed: OnceLock::new() }
    }

    pub fn module(&self) -> &Utf8Path {
        &self.output.assembly.path
    }

    pub fn analysed(&self) -> &Analysed<'a> {
        self.analysed.get_or_init(|| Analysed::of(Program::new(self.output.probed.iter().map(|it| &*it.anatomy))))
    }

    pub fn check(&self, records: &Records) -> Checked {
        let _span = tracing::debug_span!("check_results", module = %self.module()).entered();
        let record = records.load(&self.output.assembly.project, &self.output.assembly.framework);
        let items = Vec::from_iter(record.versions.iter().map(|(item, _)| item));
        let digests = Present::of(self, None).digests(&items);
        Checked::of(record, &digests)
    }
}

impl Checked {
    /// `digests` are those that the items of the record's versions have now.
    pub fn of(record: Record, digests: &[Option<u128>]) -> Self {
        Self { stale: record.traces_with(|index, _| Some(record.versions[index].1) != digests[index]), record }
    }

    pub fn reusable(&self, test: &TestName) -> Option<&RecordedResult> {
        self.record.reusable(test, &self.stale)
    }

    /// Every test of the assembly, if a whole run has shown them and nothing that decides them has changed since.
    pub fn roster(&self) -> Option<&[TestName]> {
        self.record.roster.as_ref().filter(|roster| !self.stale.has(roster.trace)).map(|roster| &roster.tests[..])
    }

    /// What has changed since a result was recorded. What the test used by itself comes first.
    pub fn changes(&self, result: &RecordedResult) -> Vec<&Item> {
        let own = Vec::from_iter(self.record.overlap(result.own_part, &self.stale));
        let others = self.record.overlap(result.trace, &self.stale).filter(|index| own.binary_search(index).is_err());
        own.iter().copied().chain(others).map(|index| &self.record.versions[index].0).collect()
    }

    /// The result of a test since which the least has changed.
    pub fn closest(&self, test: &TestName) -> Option<&RecordedResult> {
        self.record.tests.get(test)?.iter().min_by_key(|result| self.record.overlap(result.trace, &self.stale).count())
    }

    /// Whether the test itself ran a member that has changed since.
    pub fn ran_changed_code(&self, result: &RecordedResult) -> bool {
        self.stale.has(result.own_part)
    }
}
