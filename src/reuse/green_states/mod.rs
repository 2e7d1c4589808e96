//! The green states in a store: commits whose every test is known to pass.
//!
//! A test that no change since a green state can break need not run, whether or not that state is an ancestor of the
//! head. So a pull request's last green push spares tests after a rebase, and again when it is squashed into main.
//!
//! Each [`Scope`] is a folder of the store, so that its permissions can say who writes there. A scope has one list of
//! states, which is replaced under a lock, and a pack of git objects for each state that is not on the default branch.

mod job;

use std::fs;

use camino::Utf8PathBuf;
use jiff::{SignedDuration, Timestamp};
pub use job::{CiJob, Origin, defines_ci};

use serde_json::Value;

use super::{
    stamp::{read_checked, stamped},
    store::{Store, key_step},
};
use crate::{
    formats::{
        green_states::{Conditions, GreenState, GreenStates, GreenStatesSchema, StatePack},
        workflow::Checked,
    },
    sys::{self, Digest, Error, IoContext, Result},
};

/// After this long without a run of every test, a state proves nothing: packages and services change too.
const LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
pub const LARGEST_PACK: u64 = 64 << 20;
const LIST: &str = "states.json";
const PACK: &str = "objects.pack";

/// Who wrote a state, and so who may rely on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Read by everyone.
    DefaultBranch,
    /// The states of pull requests and merge queues that the default branch may rely on.
    Proposed,
    /// Read only by the pull request, fork or branch that writes it. Holds its folder.
    Own(String),
}

impl Scope {
    pub fn of(origin: &Origin) -> Self {
        match origin {
            Origin::DefaultBranch => Self::DefaultBranch,
            Origin::MergeQueue => Self::Proposed,
            Origin::PullRequest(number) => Self::Own(format!("pull-requests/{}", key_step(number))),
            Origin::Fork(number) => Self::Own(format!("forks/{}", key_step(number))),
            // A branch's name can be longer than a folder's may be.
            Origin::Other(name) => Self::Own(format!("branches/{:.16}", Digest::of(name))),
        }
    }

    pub fn folder(&self) -> &str {
        match self {
            Self::DefaultBranch => "default-branch",
            Self::Proposed => "proposed",
            Self::Own(folder) => folder,
        }
    }

    /// Jobs with different conditions, such as Debug and Release, share a list.
    fn most_states(&self) -> usize {
        match self {
            Self::DefaultBranch => 256,
            Self::Proposed => 96,
            Self::Own(_) => 16,
        }
    }
}

pub fn has_expired(state: &GreenState, now: Timestamp) -> bool {
    now.duration_since(state.all_tested_since_utc) >= LIFE
}

/// One repository's part of a store.
#[derive(Clone, Debug)]
pub struct StateStore {
    store: Store,
    prefix: String,
}

impl StateStore {
    const FOLDER: &str = "green-states";

    pub fn new(store: Store, repository: &str) -> Self {
        Self { store, prefix: format!("{}/{}", Self::FOLDER, key_step(repository)) }
    }

    /// The parts of every repository, each with the name of its folder.
    pub fn all(store: &Store) -> Result<Vec<(String, Self)>> {
        let part = |name: &String| Self { store: store.clone(), prefix: format!("{}/{name}", Self::FOLDER) };
        Ok(store.list(Self::FOLDER)?.iter().map(|name| (name.clone(), part(name))).collect())
    }

    pub fn scopes(&self) -> Result<Vec<Scope>> {
        let mut scopes = vec![Scope::DefaultBranch, Scope::Proposed];
        for kind in ["pull-requests", "forks", "branches"] {
            let names = self.store.list(&format!("{}/{kind}", self.prefix))?;
            scopes.extend(names.iter().map(|name| Scope::Own(format!("{kind}/{name}"))));
        }
        Ok(scopes)
    }

    /// Newest first.
    pub fn states(&self, scope: &Scope) -> Result<Vec<GreenState>> {
        let Some(file) = self.store.find(&self.key(scope, LIST))? else { return Ok(Vec::new()) };
        Ok(read_checked::<GreenStates>(&file, "the next green run replaces it")?.states)
    }

    pub fn pack(&self, scope: &Scope, pack: &StatePack) -> Result<Vec<u8>> {
        let file = self.store.path(&self.pack_key(scope, pack))?.join(PACK);
        let bytes = sys::read_at_most(&file, LARGEST_PACK)?;
        if Digest::of(&bytes) != pack.sha256 {
            return Err(Error::file(file, "has changed since it was written; delete its folder"));
        }
        Ok(bytes)
    }

    /// `objects` are the bytes of the state's pack. They are written first, so that no listed state lacks them.
    pub fn add(&self, scope: &Scope, state: &GreenState, objects: &[u8]) -> Result<()> {
        // A store may lie in the checkout, where its files must not count as changes.
        let ignore = format!("{}/.gitignore", Self::FOLDER);
        if self.store.find(&ignore)?.is_none() {
            sys::write_atomic(&self.store.path(&ignore)?, b"*\n")?;
        }
        if let Some(pack) = &state.pack {
            self.store.put(&self.pack_key(scope, pack), &[(PACK, objects)])?;
        }
        self.rewrite(scope, |states| {
            states.retain(|old| old.commit != state.commit || old.conditions != state.conditions);
            states.insert(0, state.clone());
            states.retain(|old| !has_expired(old, state.created_at_utc));
            states.truncate(scope.most_states());
        })?;
        Ok(())
    }

    /// Removes the states that have expired, and returns how many they were.
    /// A list that cannot be read is an error, and stays as it is.
    pub fn prune(&self, scope: &Scope, now: Timestamp) -> Result<usize> {
        self.remove(scope, |state| has_expired(state, now))
    }

    /// Removes the states of runs with these conditions.
    pub fn withdraw(&self, scope: &Scope, conditions: &Conditions) -> Result<usize> {
        self.remove(scope, |state| state.conditions == *conditions)
    }

    fn remove(&self, scope: &Scope, is_unwanted: impl Fn(&GreenState) -> bool) -> Result<usize> {
        if !self.states(scope)?.iter().any(&is_unwanted) {
            return Ok(0);
        }
        self.rewrite(scope, |states| states.retain(|state| !is_unwanted(state)))
    }

    /// The default branch's durations, which balance the partitions of every run.
    pub fn durations_file(&self) -> Result<Utf8PathBuf> {
        self.store.path(&self.key(&Scope::DefaultBranch, "durations.mpack"))
    }

    /// Edits a scope's list, deletes the packs that it no longer names, and returns how many states it lost.
    fn rewrite(&self, scope: &Scope, edit: impl FnOnce(&mut Vec<GreenState>)) -> Result<usize> {
        let (before, after) = self.store.update(&self.key(scope, LIST), |bytes| {
            // A damaged list is replaced, since its states are lost either way. One of a later release is not.
            let document: Value = bytes.and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default();
            if let Some(label) = document["SchemaVersion"].as_str()
                && label != GreenStatesSchema::Current.code()
            {
                let problem = format!("is {label:?}, which this etp does not write; use one version in every job");
                return Err(Error::file(self.store.path(&self.key(scope, LIST))?, problem));
            }
            let listed = bytes.and_then(|bytes| sys::decode_document::<Checked<GreenStates>>(LIST.into(), bytes).ok());
            let mut list = listed.and_then(Checked::intact).unwrap_or_default();
            let before = list.states.clone();
            edit(&mut list.states);
            Ok((Some(stamped(&list)), (before, list.states)))
        })?;
        let lost = Vec::from_iter(before.iter().filter(|state| !after.contains(state)));
        for pack in lost.iter().filter_map(|state| state.pack.as_ref()) {
            let is_needed = after.iter().filter_map(|state| state.pack.as_ref()).any(|own| own.sha256 == pack.sha256);
            if !is_needed && let Some(folder) = self.store.find(&self.pack_key(scope, pack))? {
                fs::remove_file(folder.join(PACK)).and_then(|()| fs::remove_dir(&folder)).doing("delete", &folder)?;
            }
        }
        Ok(lost.len())
    }

    fn key(&self, scope: &Scope, name: &str) -> String {
        format!("{}/{}/{name}", self.prefix, scope.folder())
    }

    fn pack_key(&self, scope: &Scope, pack: &StatePack) -> String {
        self.key(scope, &format!("packs/{}", pack.sha256))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::sys::TemporaryFolder;

    fn state(name: &str, age_in_days: i64) -> GreenState {
        let now = Timestamp::now();
        GreenState {
            commit: name.into(),
            conditions: Default::default(),
            run: String::new(),
            created_at_utc: now - SignedDuration::from_hours(24 * age_in_days),
            all_tested_since_utc: now - SignedDuration::from_hours(24 * age_in_days),
            is_shared: false,
            pack: Some(StatePack { sha256: Digest::of(name), base: "base".into(), changed_files: Vec::new() }),
        }
    }

    #[test]
    fn eight_writers_at_once_lose_nothing() {
        let folder = TemporaryFolder::new().unwrap();
        let store = &StateStore::new(Store::at(folder.path()), "acme/shop");
        thread::scope(|threads| {
            for name in ["a", "b", "c", "d", "e", "f", "g", "h"] {
                threads.spawn(move || store.add(&Scope::Proposed, &state(name, 0), name.as_bytes()).unwrap());
            }
        });
        let states = store.states(&Scope::Proposed).unwrap();
        assert_eq!(states.len(), 8);
        for state in states {
            assert_eq!(store.pack(&Scope::Proposed, &state.pack.unwrap()).unwrap(), state.commit.as_bytes());
        }
    }

    #[test]
    fn pruning_takes_an_expired_state_and_its_pack() {
        let folder = TemporaryFolder::new().unwrap();
        let store = StateStore::new(Store::at(folder.path()), "acme/shop");
        let old = state("old", 8);
        store.add(&Scope::Proposed, &old, b"old").unwrap();
        store.add(&Scope::Proposed, &state("new", 6), b"new").unwrap();

        assert_eq!(store.prune(&Scope::Proposed, Timestamp::now()).unwrap(), 1);
        assert_eq!(store.states(&Scope::Proposed).unwrap()[0].commit.as_str(), "new");
        assert!(store.pack(&Scope::Proposed, &old.pack.unwrap()).is_err());
    }

    #[test]
    fn the_list_of_a_later_release_is_not_overwritten() {
        let folder = TemporaryFolder::new().unwrap();
        let store = StateStore::new(Store::at(folder.path()), "acme/shop");
        let list = store.store.path(&store.key(&Scope::Proposed, LIST)).unwrap();
        sys::write_atomic(&list, br#"{"SchemaVersion": "etp.green-states.v2"}"#).unwrap();

        assert!(store.add(&Scope::Proposed, &state("one", 0), b"one").is_err());
        assert!(fs::read_to_string(list).unwrap().contains("v2"));
    }

    #[test]
    fn a_damaged_list_is_refused_and_then_replaced() {
        let folder = TemporaryFolder::new().unwrap();
        let store = StateStore::new(Store::at(folder.path()), "acme/shop");
        store.add(&Scope::Proposed, &state("one", 0), b"one").unwrap();
        let list = store.store.path(&store.key(&Scope::Proposed, LIST)).unwrap();
        fs::write(&list, fs::read_to_string(&list).unwrap().replace("\"one\"", "\"two\"")).unwrap();

        assert!(store.states(&Scope::Proposed).is_err());
        assert!(store.prune(&Scope::Proposed, Timestamp::now()).is_err());
        store.add(&Scope::Proposed, &state("three", 0), b"three").unwrap();
        assert_eq!(store.states(&Scope::Proposed).unwrap().len(), 1);
    }
}
