//! The green states of one scope: one list, and the packs and snapshots that it names by their hashes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::{StoredResults, has_expired, is_past_life};
use crate::{
    formats::{
        green_states::{Conditions, GreenState, GreenStates, GreenStatesSchema},
        workflow::Checked,
    },
    reuse::{
        shared_store::{Entry, Objects, Scope, SharedStore},
        stamp::stamped,
    },
    sys::{Digest, Error, Result},
};

const LIST: &str = "states.json";
pub(super) const DURATIONS: &str = "durations.mpack";
/// Snapshots are large, and most runs start from one of the newest states.
const MOST_SNAPSHOTS: usize = 16;

/// Of the object with the evaluated projects and the parsed code for one kind of job.
pub fn analysis_name(key: Digest) -> String {
    format!("analysis/{key}")
}

/// Whether etp writes an object of this name, besides the list.
fn is_own_name(name: &str) -> bool {
    let is_analysis =
        name.rsplit('/').next().and_then(|key| key.parse().ok()).is_some_and(|key| analysis_name(key) == name);
    Blob::is_name(name) || StoredResults::is_name(name) || name == DURATIONS || is_analysis
}

/// An object that a state names by its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blob {
    Pack(Digest),
    Snapshot(Digest),
    Results(Digest),
}

impl Blob {
    fn name(self) -> String {
        match self {
            Self::Pack(digest) => format!("packs/{digest}/objects.pack"),
            Self::Snapshot(digest) => format!("snapshots/{digest}"),
            Self::Results(digest) => format!("proposed-results/{digest}"),
        }
    }

    fn is_name(name: &str) -> bool {
        let digest = name.split('/').nth(1).and_then(|step| step.parse().ok());
        digest.is_some_and(|digest| {
            [Self::Pack, Self::Snapshot, Self::Results].iter().any(|of| of(digest).name() == name)
        })
    }
}

#[derive(Clone, Debug)]
pub struct StateList {
    pub(super) objects: Objects,
    most_states: usize,
}

impl StateList {
    pub fn new(store: &SharedStore, repository: &str, scope: &Scope) -> Self {
        // Jobs with different conditions, such as Debug and Release, share a list.
        let most_states = match scope {
            Scope::DefaultBranch => 256,
            Scope::Proposed => 96,
            Scope::Own(_) => 16,
        };
        Self { objects: store.objects(repository, scope), most_states }
    }

    pub fn read(&self) -> Result<GreenStates> {
        let Some(bytes) = self.objects.get(LIST)? else { return Ok(GreenStates::default()) };
        self.decode(&bytes)?.ok_or_else(|| self.damaged(LIST))
    }

    /// None if it is damaged. The list of a later release is an error, so that it is never written over.
    fn decode(&self, bytes: &[u8]) -> Result<Option<GreenStates>> {
        if let Ok(list) = serde_json::from_slice::<Checked<GreenStates>>(bytes) {
            return Ok(list.intact());
        }
        let document: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let label = document["SchemaVersion"].as_str().unwrap_or_default();
        let version = label.strip_prefix("etp.green-states.v").and_then(|version| version.parse::<u32>().ok());
        if version.is_some() && label != GreenStatesSchema::Current.code() {
            let problem = format!("is {label:?}, which this etp does not know; use one version in every job");
            return Err(Error::file(self.objects.address(LIST), problem));
        }
        Ok(None)
    }

    pub fn blob(&self, blob: Blob) -> Result<Vec<u8>> {
        let (Blob::Pack(digest) | Blob::Snapshot(digest) | Blob::Results(digest)) = blob;
        let name = blob.name();
        self.objects.get(&name)?.filter(|bytes| Digest::of(bytes) == digest).ok_or_else(|| self.damaged(&name))
    }

    fn damaged(&self, name: &str) -> Error {
        Error::file(self.objects.address(name), "is missing or damaged; the next green run takes its place")
    }

    /// `blobs` are those that the state names. They are written first, so that no listed state lacks them.
    pub fn add(&self, state: &GreenState, blobs: &[(Blob, &[u8])]) -> Result<()> {
        for (blob, bytes) in blobs {
            self.objects.put(&blob.name(), bytes)?;
        }
        self.rewrite(|list| {
            list.states.retain(|old| old.commit != state.commit || old.conditions != state.conditions);
            list.states.insert(0, state.clone());
            list.states.truncate(self.most_states);
            for older in list.states.iter_mut().filter(|it| it.snapshot.is_some()).skip(MOST_SNAPSHOTS) {
                older.snapshot = None;
            }
            drop_expired(list, state.created_at_utc);
        })
    }

    /// Notes that with these conditions nothing that was tested before `now` counts, in any scope.
    pub fn withdraw(&self, conditions: &Conditions, now: Timestamp) -> Result<()> {
        self.rewrite(|list| {
            list.states.retain(|state| state.conditions != *conditions);
            list.withdrawn_at_utc.insert(Digest::of_value(conditions), now);
        })
    }

    /// Removes the states that have expired and returns how many they were. Of the scope's `entries`, deletes those of
    /// its own that are older than any state can be. A list that cannot be read is an error, and all stays as it is.
    pub fn prune(&self, entries: &[Entry], now: Timestamp) -> Result<usize> {
        let states = self.read()?.states;
        let expired = states.iter().filter(|state| has_expired(state, now)).count();
        if expired > 0 {
            self.rewrite(|list| drop_expired(list, now))?;
        }
        for entry in entries.iter().filter(|entry| is_past_life(entry.written_at, now)) {
            let name = entry.name.as_str();
            // A green run may have written the list since the entries were listed.
            let is_spent_list = name == LIST && expired == states.len();
            if is_own_name(name) || is_spent_list {
                self.objects.delete(&entry.name)?;
            }
        }
        Ok(expired)
    }

    /// Edits the list, and deletes the blobs that it no longer names.
    fn rewrite(&self, edit: impl Fn(&mut GreenStates)) -> Result<()> {
        let mut unnamed = BTreeSet::new();
        self.objects.update(LIST, &mut |bytes| {
            // A damaged list is replaced, since its states are lost either way.
            let mut list = bytes.map(|bytes| self.decode(bytes)).transpose()?.flatten().unwrap_or_default();
            let before = blobs_of(&list);
            edit(&mut list);
            unnamed = &before - &blobs_of(&list);
            Ok(Some(stamped(&list)))
        })?;
        for blob in unnamed {
            // A job need not be allowed to delete. What stays behind goes with the next prune.
            if self.objects.delete(&blob.name()).is_err() {
                break;
            }
        }
        Ok(())
    }
}

fn drop_expired(list: &mut GreenStates, now: Timestamp) {
    list.states.retain(|state| !has_expired(state, now));
    list.withdrawn_at_utc.retain(|_, since| !is_past_life(*since, now));
}

fn blobs_of(list: &GreenStates) -> BTreeSet<Blob> {
    let of_state = |state: &GreenState| {
        [
            state.pack.as_ref().map(|pack| Blob::Pack(pack.sha256)),
            state.snapshot.map(Blob::Snapshot),
            state.results.map(Blob::Results),
        ]
    };
    list.states.iter().flat_map(of_state).flatten().collect()
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::{
        formats::green_states::StatePack,
        sys::{self, TemporaryFolder},
    };

    fn list_in(folder: &TemporaryFolder) -> StateList {
        StateList::new(&SharedStore::open(folder.path().as_str()).unwrap(), "acme/shop", &Scope::Proposed)
    }

    fn add(list: &StateList, name: &str, age_in_days: i64) -> Result<()> {
        let created_at_utc = Timestamp::now() - SignedDuration::from_hours(24 * age_in_days);
        let state = GreenState {
            commit: name.into(),
            created_at_utc,
            all_tested_since_utc: created_at_utc,
            pack: Some(StatePack { sha256: Digest::of(name), base: "base".into(), changed_files: Vec::new() }),
            ..GreenState::default()
        };
        list.add(&state, &[(Blob::Pack(Digest::of(name)), name.as_bytes())])
    }

    #[test]
    fn pruning_takes_what_has_expired_and_nothing_that_etp_did_not_write() {
        let folder = TemporaryFolder::new().unwrap();
        let list = list_in(&folder);
        add(&list, "old", 8).unwrap();
        add(&list, "new", 6).unwrap();
        list.objects.put("packs/notes.txt", b"mine").unwrap();

        assert_eq!(list.prune(&list.objects.list().unwrap(), Timestamp::now()).unwrap(), 1);
        assert_eq!(list.read().unwrap().states[0].commit.as_str(), "new");
        assert_eq!(["old", "new"].map(|name| list.blob(Blob::Pack(Digest::of(name))).is_ok()), [false, true]);

        list.prune(&list.objects.list().unwrap(), Timestamp::now() + SignedDuration::from_hours(24 * 8)).unwrap();
        assert_eq!(Vec::from_iter(list.objects.list().unwrap().into_iter().map(|it| it.name)), ["packs/notes.txt"]);
    }

    #[test]
    fn the_list_of_a_later_release_is_not_overwritten() {
        let folder = TemporaryFolder::new().unwrap();
        let list = list_in(&folder);
        let later = br#"{"SchemaVersion": "etp.green-states.v2"}"#;
        list.objects.put(LIST, later).unwrap();

        assert!(add(&list, "one", 0).is_err());
        assert_eq!(list.objects.get(LIST).unwrap().unwrap(), later);
    }

    #[test]
    fn a_damaged_list_is_refused_and_then_replaced() {
        let folder = TemporaryFolder::new().unwrap();
        let list = list_in(&folder);
        add(&list, "one", 0).unwrap();
        let text = sys::decode_text(&list.objects.get(LIST).unwrap().unwrap()).replace("\"one\"", "\"two\"");
        list.objects.put(LIST, text.as_bytes()).unwrap();

        assert!(list.read().is_err() && list.prune(&[], Timestamp::now()).is_err());
        add(&list, "three", 0).unwrap();
        assert_eq!(list.read().unwrap().states.len(), 1);
    }
}
