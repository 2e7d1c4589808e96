//! The build-output store: a folder with one ZIP file for each key. A file appears whole and never changes, so builds
//! and publishers need no lock.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::{self, File},
    io::ErrorKind,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use crate::{
    formats::build_outputs::{EntryHeader, EntrySchema, Inventory, Pruning, StoredEntry},
    model::RepoPath,
    sys::{self, Artifact, Digest, Encoding, Error, InnerPath, IoContext, Result, ZipLimits, ZipReader},
};

pub const DEFAULT_CAPACITY: u64 = 2 << 30;

const ENTRIES: &str = "etp-build-outputs";
const QUARANTINE: &str = "etp-quarantine";
const HEADER: &str = "entry.json";

pub struct OutputStore {
    root: Utf8PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    New,
    Present,
    Quarantined,
}

/// The outputs of one compilation.
pub(super) struct Entry {
    pub header: EntryHeader,
    /// In the order of the header's table.
    contents: Vec<Vec<u8>>,
}

impl OutputStore {
    pub fn at(root: &Utf8Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// An entry that cannot be read is a miss.
    pub(super) fn get(&self, key: Digest) -> Option<Entry> {
        let file = self.file(ENTRIES, key);
        let entry = Entry::read(&file, key).ok().filter(|_| !self.is_quarantined(key))?;
        // The time orders pruning, and a store may be read-only.
        let _ = File::options().write(true).open(&file).and_then(|file| file.set_modified(SystemTime::now()));
        Some(entry)
    }

    /// A damaged entry is replaced.
    pub fn add(&self, key: Digest, zip: &[u8]) -> Result<Added> {
        let file = self.file(ENTRIES, key);
        if self.is_quarantined(key) {
            Ok(Added::Quarantined)
        } else if Entry::read(&file, key).is_ok() {
            Ok(Added::Present)
        } else {
            sys::create_ignored(&self.root.join(ENTRIES))?;
            sys::write_atomic(&file, zip).map(|()| Added::New)
        }
    }

    /// The key is never served or published again.
    pub(super) fn quarantine(&self, key: Digest) -> Result<()> {
        let entry = self.file(ENTRIES, key);
        let folder = self.root.join(QUARANTINE);
        fs::create_dir_all(&folder).doing("create", &folder)?;
        let moved = fs::rename(&entry, self.file(QUARANTINE, key));
        if self.is_quarantined(key) { Ok(()) } else { moved.doing("quarantine", &entry) }
    }

    pub(super) fn is_quarantined(&self, key: Digest) -> bool {
        self.file(QUARANTINE, key).exists()
    }

    /// Checks every entry.
    pub fn inspect(&self) -> Result<Inventory> {
        let mut entries = self.list(ENTRIES)?;
        for entry in &mut entries {
            entry.project = Entry::read(&self.file(ENTRIES, entry.key), entry.key).ok().map(|it| it.header.project);
        }
        let quarantined = self.list(QUARANTINE)?.iter().map(|entry| entry.key).collect();
        let total_bytes = entries.iter().map(|entry| entry.bytes).sum();
        Ok(Inventory { total_bytes, entries, quarantined, ..Inventory::default() })
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    pub fn prune(&self, capacity: u64) -> Result<Pruning> {
        let mut pruning = Pruning::default();
        for StoredEntry { key, bytes, .. } in self.list(ENTRIES)? {
            if pruning.removed.is_empty() && pruning.kept_bytes + bytes <= capacity {
                pruning.kept_bytes += bytes;
                continue;
            }
            let file = self.file(ENTRIES, key);
            match fs::remove_file(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.doing("delete", &file)?,
            }
            pruning.removed.push(key);
            pruning.freed_bytes += bytes;
        }
        Ok(pruning)
    }

    fn file(&self, folder: &str, key: Digest) -> Utf8PathBuf {
        self.root.join(folder).join(format!("{key}.zip"))
    }

    fn list(&self, folder: &str) -> Result<Vec<StoredEntry>> {
        let folder = self.root.join(folder);
        let files = match folder.read_dir_utf8() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.doing("list", &folder)?.flatten(),
        };
        let mut entries = Vec::from_iter(files.filter_map(|file| {
            let key = file.file_name().strip_suffix(".zip")?.parse().ok()?;
            let found = file.metadata().ok().filter(|found| found.is_file())?;
            let last_used_at_utc = Timestamp::try_from(found.modified().ok()?).ok()?;
            Some(StoredEntry { key, project: None, bytes: found.len(), last_used_at_utc })
        }));
        entries.sort_by_key(|entry| (Reverse(entry.last_used_at_utc), entry.key));
        Ok(entries)
    }
}

impl Entry {
    pub fn gather(
        key: Digest,
        project: &RepoPath,
        outputs: &BTreeMap<String, Utf8PathBuf>,
        messages: String,
    ) -> Result<Self> {
        let contents = outputs.values().map(|file| sys::read(file)).collect::<Result<Vec<_>>>()?;
        let files = outputs.keys().zip(&contents).map(|(name, bytes)| Ok(Artifact::of(InnerPath::new(name)?, bytes)));
        let files = files.collect::<Result<_, String>>().map_err(Error::usage)?;
        let header =
            EntryHeader { schema_version: EntrySchema::Current, key, project: project.clone(), files, messages };
        Ok(Self { header, contents })
    }

    fn read(file: &Utf8Path, key: Digest) -> Result<Self> {
        let mut zip = ZipReader::open(file, ZipLimits::default())?;
        let header: EntryHeader = sys::decode_document(file, &zip.read(HEADER)?)?;
        let contents = header.files.iter().map(|it| zip.read(&it.path)).collect::<Result<Vec<_>>>()?;
        let is_intact = header.files.iter().zip(&contents).all(|(listed, bytes)| listed.sha256 == Digest::of(bytes));
        if is_intact && header.key == key { Ok(Self { header, contents }) } else { Err(Error::file(file, "damaged")) }
    }

    pub fn to_zip(&self) -> Result<Vec<u8>> {
        let header = sys::encode_document(Encoding::Json, &self.header);
        let files = self.header.files.iter().map(|file| &*file.path).zip(&self.contents);
        sys::write_zip(files.chain([(HEADER, &header)]))
    }

    /// Whether the entry has just the files that the compiler would write.
    pub fn fits(&self, outputs: &BTreeMap<String, Utf8PathBuf>) -> bool {
        self.header.files.iter().map(|file| &*file.path).eq(outputs.keys())
    }

    pub fn restore(&self, outputs: &BTreeMap<String, Utf8PathBuf>) -> Result<()> {
        for (file, bytes) in outputs.values().zip(&self.contents) {
            sys::write_atomic(file, bytes)?;
        }
        Ok(())
    }

    /// Whether an output holds the text, as metadata or as a string literal would.
    pub fn mentions(&self, text: &str) -> bool {
        let wide = sys::encode_utf16(text);
        let holds = |bytes: &[u8], part: &[u8]| memchr::memmem::find(bytes, part).is_some();
        self.contents.iter().any(|bytes| holds(bytes, text.as_bytes()) || holds(bytes, &wide))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::sys::TemporaryFolder;

    fn add(store: &OutputStore, name: &str) -> (Digest, Added) {
        let key = Digest::of(name);
        let output = store.root.join("A.dll");
        sys::write_atomic(&output, name.as_bytes()).unwrap();
        let entry = Entry::gather(key, &"A.csproj".into(), &[("out".to_owned(), output)].into(), String::new());
        (key, store.add(key, &entry.unwrap().to_zip().unwrap()).unwrap())
    }

    #[test]
    fn no_damaged_or_misfiled_entry_is_served() {
        let folder = TemporaryFolder::new().unwrap();
        let store = OutputStore::at(folder.path());
        let ((key, _), other) = (add(&store, "one"), Digest::of("other"));
        let file = store.file(ENTRIES, key);
        let whole = fs::read(store.file(ENTRIES, key)).unwrap();
        fs::copy(&file, store.file(ENTRIES, other)).unwrap();
        assert!(store.get(other).is_none());
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            fs::write(&file, damaged).unwrap();
            assert!(store.get(key).is_none_or(|entry| entry.contents == [b"one"]), "byte {at}");
        }
        fs::write(&file, "cut").unwrap();
        assert_eq!((add(&store, "one").1, add(&store, "one").1), (Added::New, Added::Present));
    }

    #[test]
    fn a_quarantined_key_stays_out() {
        let folder = TemporaryFolder::new().unwrap();
        let store = OutputStore::at(folder.path());
        let (key, _) = add(&store, "one");
        store.quarantine(key).unwrap();
        assert_eq!(add(&store, "one").1, Added::Quarantined);
        assert!(store.get(key).is_none() && store.inspect().unwrap().quarantined == [key]);
    }

    #[test]
    fn pruning_keeps_what_was_used_last_and_what_is_not_an_entry() {
        let folder = TemporaryFolder::new().unwrap();
        let store = OutputStore::at(folder.path());
        let [used, unused] = ["one", "two"].map(|name| add(&store, name).0);
        for (key, seconds) in [(used, 1), (unused, 2)] {
            let file = File::options().write(true).open(store.file(ENTRIES, key)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        let foreign = folder.path().join(ENTRIES).join("notes.zip");
        fs::write(&foreign, "mine").unwrap();
        store.get(used).unwrap();
        assert_eq!(store.prune(store.inspect().unwrap().total_bytes - 1).unwrap().removed, [unused]);
        assert_eq!(store.prune(0).unwrap().removed, [used]);
        assert!(foreign.exists());
    }
}
