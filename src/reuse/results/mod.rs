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
pub enum Records {
    Cached(Cache),
    /// They come from a store, or go to one.
    InMemory(Mutex<ByAssembly>),
}

/// By project and target framework.
type ByAssembly = BTreeMap<(RepoPath, String), Record>;

impl Records {
    /// Builds with other properties have records of their own, so that they do not push each other's results out.
    pub fn open(cache: &Cache, properties: &Properties) -> Self {
        Self::Cached(cache.scoped(&("results", cache.program_identity(), properties)))
    }

    /// Each must be consistent.
    pub fn in_memory(records: ByAssembly) -> Self {
        Self::InMemory(Mutex::new(records))
    }

    /// Those in memory.
    pub fn take(&self) -> ByAssembly {
        match self {
            Self::Cached(_) => ByAssembly::new(),
            Self::InMemory(records) => mem::take(&mut *lock(records)),
        }
    }

    /// Empty if there is none, or if it is damaged.
    pub fn load(&self, project: &RepoPath, framework: &str) -> Record {
        let record = match self {
            Self::Cached(cache) => cache.get(&(project, framework)).filter(Record::is_consistent),
            Self::InMemory(records) => lock(records).get(&(project.clone(), framework.to_owned())).cloned(),
        };
        record.unwrap_or_default()
    }

    fn save(&self, project: &RepoPath, framework: &str, record: Record) {
        match self {
            Self::Cached(cache) => cache.put(&(project, framework), &record),
            Self::InMemory(records) => drop(lock(records).insert((project.clone(), framework.to_owned()), record)),
        }
    }
}

fn lock(records: &Mutex<ByAssembly>) -> MutexGuard<'_, ByAssembly> {
    records.lock().unwrap_or_else(PoisonError::into_inner)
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
