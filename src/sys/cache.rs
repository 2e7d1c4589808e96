//! Results that are kept only to save time. An entry that is missing, damaged or cannot be written costs time alone.

use std::{
    env,
    fs::{self, File},
    io::Write,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use etcetera::BaseStrategy;
use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Digest, Error, IoContext, Parcel, Result};

const EXTENSION: &str = "etp";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_UNUSED: Duration = DAY.saturating_mul(30);
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(10 * 60);

/// A folder of checksummed entries. The default one is off: it finds nothing and keeps nothing.
#[derive(Clone, Debug, Default)]
pub struct Cache {
    folder: Option<Utf8PathBuf>,
    /// Keeps apart the entries of several users of one folder.
    scope: u128,
    /// What came of the first write, which sets the folder up.
    opened: Arc<OnceLock<Result<()>>>,
    /// Why the first entry that was lost could not be written.
    write_fault: Arc<OnceLock<Error>>,
    shared: Option<Arc<Cache>>,
    /// With the part of the scope that came after it, which is the same on every machine.
    parcel: Option<(Arc<Parcel>, u128)>,
}

/// A fast hash of plain data, for the keys of caches. It is no proof against someone who seeks a collision.
pub fn quick_hash(value: &impl Serialize) -> u128 {
    xxh3_128(&postcard::to_stdvec(value).expect("keys are plain data"))
}

/// Where etp keeps this user's caches: `ETP_CACHE_DIR`, else the system's cache folder.
pub fn user_cache_folder() -> Option<Utf8PathBuf> {
    match env::var("ETP_CACHE_DIR") {
        Ok(folder) if !folder.is_empty() => camino::absolute_utf8(folder).ok(),
        _ => etcetera::choose_base_strategy().ok()?.cache_dir().join("etp").try_into().ok(),
    }
}

/// The same, for a command that cannot do without it.
pub fn require_user_cache_folder() -> Result<Utf8PathBuf> {
    user_cache_folder().ok_or_else(|| Error::usage("this user has no cache folder; set ETP_CACHE_DIR"))
}

impl Cache {
    pub const FOLDER: &str = "etp-entries";
    pub const MOST_BYTES: u64 = 2 << 30;

    pub fn at(directory: &Utf8Path) -> Self {
        Self { folder: Some(directory.join(Self::FOLDER)), ..Self::default() }
    }

    pub fn of_user() -> Self {
        user_cache_folder().map(|folder| Self::at(&folder)).unwrap_or_default()
    }

    pub fn scoped(&self, scope: &impl Serialize) -> Self {
        let parcel = self.parcel.clone().map(|(parcel, outer)| (parcel, quick_hash(&(outer, scope))));
        Self { scope: quick_hash(&(self.scope, scope)), parcel, ..self.clone() }
    }

    pub fn with_parcel(self, parcel: Arc<Parcel>) -> Self {
        Self { parcel: Some((parcel, 0)), ..self }
    }

    pub fn without_parcel(self) -> Self {
        Self { parcel: None, ..self }
    }

    pub fn sharing(self, shared: Self) -> Self {
        Self { shared: Some(shared.into()), ..self }
    }

    /// Where the entries go that hold for any checkout.
    pub fn shareable(&self) -> &Self {
        self.shared.as_deref().unwrap_or(self)
    }

    pub fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &impl Serialize) -> Option<T> {
        postcard::from_bytes(&self.get_bytes(key)?).ok()
    }

    pub fn put(&self, key: &impl Serialize, value: &impl Serialize) {
        if self.is_on() {
            self.put_bytes(key, &postcard::to_stdvec(value).expect("entries are plain data"));
        }
    }

    pub fn get_bytes(&self, key: &impl Serialize) -> Option<Vec<u8>> {
        let own = self.read(key);
        let Some((parcel, key)) = self.in_parcel(key) else { return own };
        own.inspect(|_| parcel.note_hit(key)).or_else(|| parcel.get(key))
    }

    fn in_parcel(&self, key: &impl Serialize) -> Option<(&Parcel, u128)> {
        let (parcel, scope) = self.parcel.as_ref().filter(|_| self.is_on())?;
        Some((parcel, quick_hash(&(scope, key))))
    }

    fn read(&self, key: &impl Serialize) -> Option<Vec<u8>> {
        let path = self.path(key)?;
        let mut bytes = fs::read(&path).ok()?;
        let (content, checksum) = bytes.split_last_chunk()?;
        if xxh3_64(content) != u64::from_le_bytes(*checksum) {
            return None;
        }
        bytes.truncate(content.len());
        if age(&path).is_some_and(|age| age > DAY) {
            let _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(bytes)
    }

    pub fn put_bytes(&self, key: &impl Serialize, bytes: &[u8]) {
        if let Some((parcel, key)) = self.in_parcel(key) {
            parcel.put(key, bytes);
        }
        let (Some(path), Some(folder), Ok(())) = (self.path(key), &self.folder, self.open()) else { return };
        // No fsync: the checksum catches what a crash leaves behind.
        let mut staging = tempfile::Builder::new();
        let staged = staging.suffix(&format!(".{EXTENSION}")).make_in(folder, |name| File::create_new(name));
        let written = staged.and_then(|mut file| {
            file.write_all(bytes)?;
            file.write_all(&xxh3_64(bytes).to_le_bytes())?;
            Ok(file)
        });
        match written.doing("write in", folder) {
            // Windows does not replace an entry that another etp is reading.
            Ok(file) => drop(file.persist(&path)),
            Err(fault) => drop(self.write_fault.set(fault)),
        }
    }

    /// Deletes the entries of every scope.
    pub fn clear(&self) {
        if let Some(folder) = &self.folder {
            prune(folder, 0);
        }
    }

    /// Makes the folder ready for writing, or says why it cannot be.
    pub fn open(&self) -> Result<(), &Error> {
        self.opened.get_or_init(|| self.folder.as_deref().map_or(Ok(()), set_up)).as_ref().copied()
    }

    /// Why something was not kept, if it was to be.
    pub fn fault(&self) -> Option<&Error> {
        self.opened.get()?.as_ref().err().or(self.write_fault.get())
    }

    /// The hash of this program, for entries that another build of it must not use.
    pub fn program_identity(&self) -> Option<Digest> {
        self.folder.as_ref()?;
        let program = Utf8PathBuf::try_from(env::current_exe().ok()?).ok()?;
        let found = program.metadata().ok()?;
        let stamp = ("program", &program, found.len(), found.modified().ok()?);
        let here = self.clone().without_parcel();
        here.get(&stamp).or_else(|| Digest::of_file(&program).ok().inspect(|digest| here.put(&stamp, digest)))
    }

    fn path(&self, key: &impl Serialize) -> Option<Utf8PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{:032x}.{EXTENSION}", quick_hash(&(self.scope, key)))))
    }
}

fn age(path: &Utf8Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// The ignore file hides a cache that lies in a checkout, and its time tells when the folder was last pruned.
fn set_up(folder: &Utf8Path) -> Result<()> {
    fs::create_dir_all(folder).doing("create", folder)?;
    tempfile::tempfile_in(folder).doing("write in", folder)?;
    let marker = folder.join(".gitignore");
    if age(&marker).is_none_or(|age| age > BETWEEN_PRUNINGS) && fs::write(&marker, "*\n").is_ok() {
        prune(folder, Cache::MOST_BYTES);
    }
    Ok(())
}

/// Deletes entries that have long been unused, and the least recently used beyond the size.
fn prune(folder: &Utf8Path, most_bytes: u64) {
    let listed = folder.read_dir_utf8().into_iter().flatten().flatten();
    let mut entries: Vec<_> = listed
        .filter(|entry| entry.path().extension() == Some(EXTENSION))
        .filter_map(|entry| Some((age(entry.path())?, entry.metadata().ok()?.len(), entry.into_path())))
        .collect();
    entries.sort();
    let mut total = 0;
    for (age, size, path) in entries {
        total += size;
        if age > LONGEST_UNUSED || total > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::TemporaryFolder;

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = TemporaryFolder::new().unwrap();
        let cache = Cache::at(folder.path());
        cache.put(&"key", &vec![1u8, 2, 3]);
        assert_eq!(cache.get(&"key"), Some(vec![1u8, 2, 3]));
        assert_eq!(cache.scoped(&"other").get::<Vec<u8>>(&"key"), None);

        let path = cache.path(&"key").unwrap();
        let mut bytes = fs::read(&path).unwrap();
        bytes[1] ^= 1;
        fs::write(&path, bytes).unwrap();
        assert_eq!(cache.get::<Vec<u8>>(&"key"), None);
    }

    #[test]
    fn pruning_takes_the_least_recently_used_entries_and_nothing_else() {
        let folder = TemporaryFolder::new().unwrap();
        let cache = Cache::at(folder.path());
        for days in [1, 2, 40] {
            cache.put_bytes(&days, &[0; 92]);
            let file = File::options().append(true).open(cache.path(&days).unwrap()).unwrap();
            file.set_modified(SystemTime::now() - DAY * days).unwrap();
        }
        let entries = cache.folder.as_ref().unwrap();
        fs::write(entries.join("notes.txt"), "mine").unwrap();
        let kept = || [1u32, 2, 40].map(|days| cache.path(&days).unwrap().exists());

        prune(entries, 1000);
        assert_eq!(kept(), [true, true, false]);
        prune(entries, 150);
        assert_eq!(kept(), [true, false, false]);
        assert!(entries.join("notes.txt").exists());
    }
}
