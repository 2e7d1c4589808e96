//! Which green states a job may rely on, and who may rely on the one that it earns.
//!
//! These rules ask nothing of git or MSBuild, so a model can run them over thousands of histories.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{Blob, StateList, has_expired, list::DURATIONS};
use crate::{
    formats::{
        durations::Durations,
        green_states::{Conditions, GreenState, GreenStates, StatePack, StoreStart},
    },
    git::Packed,
    model::{CommitId, RepoPath},
    reuse::shared_store::{CiJob, Origin, Scope, SharedStore, defines_ci},
    sys::{self, Digest, Error, Result},
};

/// Each comparison costs a plan, so only the likeliest states are tried.
const MOST_COMPARISONS: usize = 3;
/// Enough to recognise a pull request by, and few enough that a list of states stays small.
const MOST_FILES_LISTED: usize = 20;
const LARGEST_PACK: usize = 64 << 20;

/// A repository's states, as one job sees them.
pub struct JobStates {
    pub store: SharedStore,
    pub job: CiJob,
}

/// The default branch's list, as it bears on a run with these conditions at this time.
pub struct Known<'a> {
    pub default_branch: GreenStates,
    pub conditions: &'a Conditions,
    pub now: Timestamp,
}

/// Why no state of the default branch spares a test.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Miss {
    #[error("none of its green commits is in this clone's history; fetch all of that")]
    NotInHistory,
    #[error("its last run of every test failed")]
    Withdrawn,
    #[error("it is over a week since all tests ran there")]
    Expired,
    #[error("its last green run differs from this one in {}", .0.join(", "))]
    OtherConditions(Vec<String>),
    #[error("the store has no green run of it")]
    Empty,
}

/// A run whose every test passed, or was spared by a recorded result or by one of the states that it relied on.
pub struct GreenRun<'a> {
    pub head: &'a CommitId,
    pub conditions: &'a Conditions,
    pub relied_on: &'a [GreenState],
    /// When the oldest of the recorded results that spared a test was made.
    pub oldest_result: Option<Timestamp>,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    /// The head's files, against its merge base with the default branch. The default branch itself needs none.
    pub packed: Option<Packed>,
    pub snapshot: Option<Vec<u8>>,
    /// From [`JobStates::add_results`].
    pub results: Option<Vec<u8>>,
}

impl Known<'_> {
    /// `ancestors` are the head and the commits before it, newest first.
    pub fn last_green(&self, ancestors: &[CommitId]) -> Result<&GreenState, Miss> {
        let listed = &self.default_branch.states;
        let usable = Vec::from_iter(listed.iter().filter(|state| self.counts(state)));
        if let Some(state) = ancestors.iter().find_map(|commit| usable.iter().find(|state| state.commit == *commit)) {
            return Ok(state);
        }
        let nearest = listed.iter().map(|state| differences(&state.conditions, self.conditions)).min_by_key(Vec::len);
        Err(match nearest {
            _ if !usable.is_empty() => Miss::NotInHistory,
            _ if self.withdrawn_at().is_some() => Miss::Withdrawn,
            Some(names) if names.is_empty() => Miss::Expired,
            Some(names) => Miss::OtherConditions(names.into_iter().map(str::to_owned).collect()),
            None => Miss::Empty,
        })
    }

    fn counts(&self, state: &GreenState) -> bool {
        state.conditions == *self.conditions
            && !has_expired(state, self.now)
            && self.withdrawn_at().is_none_or(|withdrawn| withdrawn < state.all_tested_since_utc)
    }

    pub(super) fn withdrawn_at(&self) -> Option<Timestamp> {
        self.default_branch.withdrawn_at_utc.get(&Digest::of_value(self.conditions)).copied()
    }
}

impl JobStates {
    pub fn list(&self, scope: &Scope) -> StateList {
        StateList::new(&self.store, &self.job.repository, scope)
    }

    /// The scope beside the default branch's that this job reads.
    fn other_scope(&self) -> Scope {
        if self.job.origin == Origin::DefaultBranch { Scope::Proposed } else { Scope::of(&self.job.origin) }
    }

    /// The states beside the default branch that are worth comparing the head with, likeliest first. `changed` are the
    /// files that differ from the last green commit, from the top of the repository.
    pub fn comparable(&self, known: &Known, changed: &BTreeSet<RepoPath>) -> Result<Vec<GreenState>> {
        let scope = self.other_scope();
        let mut states = self.list(&scope).read()?.states;
        states.retain(|state| known.counts(state));
        if scope == Scope::Proposed {
            // The pull requests that have been merged are those whose files have changed.
            let overlap = |state: &GreenState| {
                let files = state.pack.iter().flat_map(|pack| &pack.changed_files);
                files.filter(|file| changed.contains(*file)).count()
            };
            states.retain(|state| state.is_shared && (changed.is_empty() || overlap(state) > 0));
            states.sort_by_cached_key(|state| Reverse(overlap(state)));
        }
        states.truncate(MOST_COMPARISONS);
        Ok(states)
    }

    /// Of one of the [`comparable`](Self::comparable) states.
    pub fn pack(&self, pack: &StatePack) -> Result<Vec<u8>> {
        self.list(&self.other_scope()).blob(Blob::Pack(pack.sha256))
    }

    /// Of a state that this job may rely on.
    pub fn snapshot(&self, state: &GreenState) -> Result<Option<Vec<u8>>> {
        let scope = if state.pack.is_none() { Scope::DefaultBranch } else { self.other_scope() };
        state.snapshot.map(|digest| self.list(&scope).blob(Blob::Snapshot(digest))).transpose()
    }

    /// The default branch's, which balance the partitions of every run.
    pub fn durations(&self) -> Result<Option<Durations>> {
        let objects = self.list(&Scope::DefaultBranch).objects;
        objects.get(DURATIONS)?.map(|bytes| sys::decode_document(&objects.address(DURATIONS), &bytes)).transpose()
    }

    /// Only the default branch's are kept.
    pub fn keep_durations(&self, bytes: &[u8]) -> Result<()> {
        if self.job.origin != Origin::DefaultBranch {
            return Ok(());
        }
        self.list(&Scope::DefaultBranch).objects.put(DURATIONS, bytes)
    }

    pub fn add(&self, run: GreenRun) -> Result<()> {
        let oldest = run.relied_on.iter().map(|state| state.all_tested_since_utc).chain(run.oldest_result).min();
        let mut state = GreenState {
            commit: run.head.clone(),
            conditions: run.conditions.clone(),
            run: self.job.run.clone(),
            created_at_utc: run.ended_at,
            all_tested_since_utc: oldest.unwrap_or(run.started_at),
            is_shared: true,
            pack: None,
            snapshot: run.snapshot.as_ref().map(Digest::of),
            results: None,
        };
        let mut blobs = Vec::from_iter(state.snapshot.map(Blob::Snapshot).zip(run.snapshot.as_deref()));
        if self.job.origin == Origin::DefaultBranch {
            return self.list(&Scope::DefaultBranch).add(&state, &blobs);
        }

        let packed = run.packed.as_ref().expect("a run off the default branch packs its files");
        if packed.bytes.len() > LARGEST_PACK {
            return Err(Error::usage(format!("its changed files take more than {} MB", LARGEST_PACK >> 20)));
        }
        let sha256 = Digest::of(&packed.bytes);
        blobs.push((Blob::Pack(sha256), &packed.bytes));
        state.commit = packed.commit.clone();
        state.pack = Some(StatePack {
            sha256,
            base: packed.base.clone(),
            changed_files: packed.changed_files.iter().take(MOST_FILES_LISTED).cloned().collect(),
        });
        state.is_shared = matches!(self.job.origin, Origin::PullRequest(_) | Origin::MergeQueue)
            && !packed.changed_files.iter().any(defines_ci)
            && run.relied_on.iter().all(|earlier| earlier.is_shared);
        if let own @ Scope::Own(_) = Scope::of(&self.job.origin) {
            self.list(&own).add(&state, &blobs)?;
        }
        if state.is_shared {
            state.results = run.results.as_ref().map(Digest::of);
            blobs.extend(state.results.map(Blob::Results).zip(run.results.as_deref()));
            self.list(&Scope::Proposed).add(&state, &blobs)?;
        }
        Ok(())
    }

    /// A run of every test on the default branch can fail with no change of a file, as when a package floats. The states
    /// and results before it would then spare a test that fails, so they stop counting.
    pub fn note_failure(&self, start: &StoreStart, now: Timestamp) -> Result<()> {
        if self.job.origin != Origin::DefaultBranch || !start.relied_on.is_empty() {
            return Ok(());
        }
        self.list(&Scope::DefaultBranch).withdraw(&start.conditions, now)?;
        start.results.as_ref().map_or(Ok(()), |results| self.withdraw_results(results.key))
    }
}

/// The names of the conditions in which two runs differ.
pub fn differences<'a>(one: &'a Conditions, other: &'a Conditions) -> Vec<&'a str> {
    let names = BTreeSet::from_iter(one.keys().chain(other.keys()));
    names.into_iter().filter(|name| one.get(*name) != other.get(*name)).map(String::as_str).collect()
}
