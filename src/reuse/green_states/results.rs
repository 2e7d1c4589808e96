//! The recorded results in a store, and who may rely on them.
//!
//! A scope has one object for each key, to which a run adds only the results that it made itself. Those of a pull
//! request reach the default branch in one way: with a green state that the default branch may rely on.

use jiff::Timestamp;

use super::{Blob, JobStates, Known, LIFE};
use crate::{
    formats::results::SharedResults,
    reuse::shared_store::{Objects, Origin, Scope, SharedStore},
    sys::{self, Digest, Encoding, Error, Result},
};

const FOLDER: &str = "results/";

/// The results of one scope, for the runs with one key.
pub struct StoredResults {
    objects: Objects,
    key: Digest,
}

/// What a run has to say of its tests.
pub struct RecordedRun<'a> {
    /// Those that this run made.
    pub made: SharedResults,
    /// The results of proposed states that it was given.
    pub offered: &'a [Digest],
    pub is_green: bool,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
}

impl StoredResults {
    pub fn new(store: &SharedStore, repository: &str, scope: &Scope, key: Digest) -> Self {
        Self { objects: store.objects(repository, scope), key }
    }

    pub fn is_name(name: &str) -> bool {
        name.strip_prefix(FOLDER).is_some_and(|key| key.parse::<Digest>().is_ok())
    }

    /// Of an object that a listing has shown. None if it holds no results.
    pub fn named(objects: Objects, name: &str) -> Option<Self> {
        Some(Self { objects, key: name.strip_prefix(FOLDER)?.parse().ok()? })
    }

    /// Those that have not expired.
    pub fn read(&self, now: Timestamp) -> Result<SharedResults> {
        let Some(bytes) = self.objects.get(&self.name())? else { return Ok(SharedResults::empty(self.key)) };
        let results = decode(&bytes, now).filter(|results| results.key == self.key);
        results.ok_or_else(|| Error::file(self.objects.address(&self.name()), "is damaged; the next run replaces it"))
    }

    /// Returns all that the scope then holds. Every job downloads the results of the default branch, which seldom goes
    /// back to earlier content, so there a test that runs loses its earlier passes.
    fn add(&self, added: &SharedResults, run: &RecordedRun, origin: &Origin) -> Result<SharedResults> {
        let mut all = SharedResults::empty(self.key);
        self.objects.update(&self.name(), &mut |bytes| {
            let stored = bytes.and_then(|bytes| decode(bytes, run.ended_at)).filter(|stored| stored.key == self.key);
            all = stored.unwrap_or_else(|| SharedResults::empty(self.key));
            if *origin == Origin::DefaultBranch {
                all.make_way_for(&run.made);
            }
            all.merge(added);
            if run.is_green {
                all.unrecorded_failures.retain(|_, time| *time >= run.started_at.as_second());
            }
            Ok(Some(encode_results(&all)))
        })?;
        Ok(all)
    }

    fn name(&self) -> String {
        format!("{FOLDER}{}", self.key)
    }
}

impl JobStates {
    fn stored_results(&self, scope: &Scope, key: Digest) -> StoredResults {
        StoredResults::new(&self.store, &self.job.repository, scope, key)
    }

    /// All that this job may rely on. `offered` are the results of the proposed states that it has compared with. An
    /// object that cannot be read may have held a failure, so then none counts.
    pub fn results(&self, known: &Known, key: Digest, offered: &[Digest]) -> Result<SharedResults> {
        let mut results = self.stored_results(&Scope::DefaultBranch, key).read(known.now)?;
        if let own @ Scope::Own(_) = Scope::of(&self.job.origin) {
            results.merge(&self.stored_results(&own, key).read(known.now)?);
        }
        for &digest in offered {
            results.merge(&self.proposed_results(digest, key, known.now)?);
        }
        if let Some(withdrawn) = known.withdrawn_at() {
            results.forget_until(withdrawn.as_second());
        }
        results.insist_on_failed_tests();
        Ok(results)
    }

    /// Empty if they are of another key.
    fn proposed_results(&self, digest: Digest, key: Digest, now: Timestamp) -> Result<SharedResults> {
        let bytes = self.list(&Scope::Proposed).blob(Blob::Results(digest))?;
        Ok(decode(&bytes, now).filter(|results| results.key == key).unwrap_or_else(|| SharedResults::empty(key)))
    }

    /// Adds a run's results to its scope. Returns those to propose with its state, if it is green.
    pub fn add_results(&self, mut run: RecordedRun) -> Result<Option<Vec<u8>>> {
        let key = run.made.key;
        run.made.date_green_results(run.started_at.as_second());
        let mut added = SharedResults::empty(key);
        // A merge runs few tests or none, and later pull requests read only the default branch's results.
        for &digest in run.offered.iter().filter(|_| run.is_green) {
            added.merge(&self.proposed_results(digest, key, run.ended_at).unwrap_or_default());
        }
        added.merge(&run.made);

        let may_propose = run.is_green && matches!(self.job.origin, Origin::PullRequest(_) | Origin::MergeQueue);
        let own = self.stored_results(&Scope::of(&self.job.origin), key);
        let mut all = match self.job.origin {
            Origin::MergeQueue => added,
            _ if !added.is_empty() => own.add(&added, &run, &self.job.origin)?,
            _ if may_propose => own.read(run.ended_at)?,
            _ => added,
        };
        all.unrecorded_failures.clear();
        Ok((may_propose && !all.is_empty()).then(|| encode_results(&all)))
    }

    /// For those who read results and no states, as developers do.
    pub(super) fn withdraw_results(&self, key: Digest) -> Result<()> {
        let stored = self.stored_results(&Scope::DefaultBranch, key);
        stored.objects.put(&stored.name(), &encode_results(&SharedResults::empty(key)))
    }
}

fn encode_results(results: &SharedResults) -> Vec<u8> {
    sys::encode_document(Encoding::MessagePack, results)
}

/// Without what has expired. None if it is damaged.
fn decode(bytes: &[u8], now: Timestamp) -> Option<SharedResults> {
    let mut results = sys::decode_document("results".into(), bytes).ok().filter(SharedResults::is_consistent)?;
    results.forget_until(now.as_second() - LIFE.as_secs());
    Some(results)
}
