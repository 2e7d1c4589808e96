//! Entries of a cache that travel between machines as one piece.

use std::{
    collections::BTreeMap,
    fmt,
    io::{Read, Write},
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

const SIZE_LIMIT: u64 = 1 << 30;

type Entries = BTreeMap<u128, Vec<u8>>;

/// Answers for a cache that lacks an entry, and collects the entries that the cache is given.
pub struct Parcel {
    /// Called at the first miss, so that a machine with a full cache downloads nothing.
    fetch: Box<dyn Fn() -> Option<Vec<u8>> + Send + Sync>,
    received: OnceLock<Entries>,
    made: Mutex<Entries>,
    /// Whether the cache has answered with an entry that some earlier command left there.
    has_met_strangers: AtomicBool,
}

impl Parcel {
    /// `fetch` answers with what [`Parcel::pack`] once returned. A damaged parcel is an empty one.
    pub fn new(fetch: impl Fn() -> Option<Vec<u8>> + Send + Sync + 'static) -> Self {
        let has_met_strangers = AtomicBool::new(false);
        Self { fetch: Box::new(fetch), received: OnceLock::new(), made: Mutex::default(), has_met_strangers }
    }

    pub(super) fn get(&self, key: u128) -> Option<Vec<u8>> {
        self.received().get(&key).cloned()
    }

    pub(super) fn put(&self, key: u128, bytes: &[u8]) {
        self.made().insert(key, bytes.to_vec());
    }

    /// The cache has had this entry itself.
    pub(super) fn note_hit(&self, key: u128) {
        if !self.made().contains_key(&key) {
            self.has_met_strangers.store(true, Ordering::Relaxed);
        }
    }

    /// None if it has nothing new. None too if a new entry may stem from one that another job left on this machine.
    pub fn pack(&self) -> Option<Vec<u8>> {
        let made = self.made();
        if made.is_empty() || self.has_met_strangers.load(Ordering::Relaxed) {
            return None;
        }
        let all = BTreeMap::from_iter(self.received().iter().chain(made.iter()));
        let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
        zipped.write_all(&postcard::to_stdvec(&all).ok()?).ok()?;
        zipped.finish().ok()
    }

    fn received(&self) -> &Entries {
        self.received.get_or_init(|| (self.fetch)().and_then(|bytes| unpack(&bytes)).unwrap_or_default())
    }

    fn made(&self) -> MutexGuard<'_, Entries> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Parcel")
    }
}

fn unpack(bytes: &[u8]) -> Option<Entries> {
    // Reading to the end is what checks gzip's CRC.
    let mut plain = Vec::new();
    GzDecoder::new(bytes).take(SIZE_LIMIT).read_to_end(&mut plain).ok()?;
    let entries: Vec<(u128, &[u8])> = postcard::from_bytes(&plain).ok()?;
    Some(entries.into_iter().map(|(key, bytes)| (key, bytes.to_vec())).collect())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::sys::{Cache, TemporaryFolder};

    fn cache_with(folder: &TemporaryFolder, checkout: &str, bytes: Option<Vec<u8>>) -> (Cache, Arc<Parcel>) {
        let parcel = Arc::new(Parcel::new(move || bytes.clone()));
        (Cache::at(folder.path()).scoped(&checkout).with_parcel(parcel.clone()).scoped(&"inner"), parcel)
    }

    #[test]
    fn entries_reach_another_checkout_unless_they_are_damaged_or_of_doubtful_origin() {
        let folder = TemporaryFolder::new().unwrap();
        let (first, parcel) = cache_with(&folder, "first", None);
        first.put(&"key", &7u8);
        assert_eq!(first.get(&"key"), Some(7u8));
        let mut bytes = parcel.pack().unwrap();

        let (second, parcel) = cache_with(&folder, "second", Some(bytes.clone()));
        assert_eq!((second.get(&"key"), second.scoped(&"other").get::<u8>(&"key")), (Some(7u8), None));
        assert_eq!(parcel.pack(), None);

        let (again, parcel) = cache_with(&folder, "first", None);
        again.put(&"derived", &again.get::<u8>(&"key"));
        assert_eq!(parcel.pack(), None);

        bytes.pop();
        assert_eq!(cache_with(&folder, "third", Some(bytes)).0.get::<u8>(&"key"), None);
    }
}
