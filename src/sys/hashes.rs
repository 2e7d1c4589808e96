//! The hashes of files, remembered between runs so that an untouched file need not be read.

use std::{
    fs::{self, Metadata},
    sync::{
        PoisonError, RwLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use camino::Utf8Path;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Cache;

const KEY: &str = "file hashes";
/// Past this many, most are of files that are long gone, and all are forgotten.
const MOST_FILES: usize = 500_000;

/// What the file system says of a file. It differs after any write, unless that came within one tick of its clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    written: Duration,
    /// When the file was put in its place. Unlike the time of writing, no tool carries this over to a copy.
    placed: Duration,
    size: u64,
    inode: u64,
}

impl Stamp {
    /// None if there is no such file or folder.
    pub fn of(path: &Utf8Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let (placed, inode) = placement(&found);
        Some(Self { written: since_epoch(found.modified().ok()?), placed, size: found.len(), inode })
    }

    /// When the file was last written or put in its place.
    pub fn touched(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.written.max(self.placed)
    }

    /// Whether a write after `moment` is sure to give another stamp.
    fn is_settled_at(&self, moment: SystemTime) -> bool {
        let counts_whole_seconds = self.written.max(self.placed).subsec_nanos() == 0;
        let tick = Duration::from_millis(if counts_whole_seconds { 2500 } else { 50 });
        self.touched() + tick < moment
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[cfg(unix)]
fn placement(found: &Metadata) -> (Duration, u64) {
    use std::os::unix::fs::MetadataExt;
    (Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32), found.ino())
}

#[cfg(not(unix))]
fn placement(found: &Metadata) -> (Duration, u64) {
    (found.created().map(since_epoch).unwrap_or_default(), 0)
}

/// Every call looks at the disk anew. What it has learned is saved when it is dropped.
pub struct FileHashes {
    cache: Cache,
    known: RwLock<FxHashMap<String, (Stamp, u128)>>,
    has_grown: AtomicBool,
}

impl FileHashes {
    pub fn open(cache: Cache) -> Self {
        let known: FxHashMap<_, _> = cache.get(&KEY).unwrap_or_default();
        let known = if known.len() > MOST_FILES { FxHashMap::default() } else { known };
        Self { cache, known: RwLock::new(known), has_grown: AtomicBool::new(false) }
    }

    /// A fast hash of the file's content, or none if it cannot be read.
    pub fn of(&self, path: &Utf8Path) -> Option<u128> {
        let now = SystemTime::now();
        let stamp = Stamp::of(path)?;
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner).get(path.as_str()).copied();
        if let Some((_, hash)) = known.filter(|(noted, _)| *noted == stamp) {
            return Some(hash);
        }
        // Reading a pipe or a device could take for ever.
        if !path.is_file() {
            return None;
        }
        let hash = xxh3_128(&fs::read(path).ok()?);
        if stamp.is_settled_at(now) {
            self.known.write().unwrap_or_else(PoisonError::into_inner).insert(path.to_string(), (stamp, hash));
            self.has_grown.store(true, Ordering::Relaxed);
        }
        Some(hash)
    }
}

impl Drop for FileHashes {
    fn drop(&mut self) {
        if *self.has_grown.get_mut() {
            self.cache.put(&KEY, self.known.get_mut().unwrap_or_else(PoisonError::into_inner));
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::sys::TemporaryFolder;

    #[test]
    fn an_edit_is_seen_though_it_keeps_the_size_and_the_time() {
        let folder = TemporaryFolder::new().unwrap();
        let file = folder.path().join("A.cs");
        let save = |text: &str| {
            fs::write(&file, text).unwrap();
            fs::File::options().write(true).open(&file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        };
        let hash = || FileHashes::open(Cache::at(folder.path())).of(&file);
        save("one");
        std::thread::sleep(Duration::from_millis(80));
        let first = hash();
        // These two follow each other within a tick of the clock.
        for text in ["two", "six"] {
            save(text);
            assert_eq!(hash(), Some(xxh3_128(text.as_bytes())));
        }
        save("one");
        assert_eq!(hash(), first);
    }
}
