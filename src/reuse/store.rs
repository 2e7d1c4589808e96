//! The store: a folder, as on a network share or restored by a CI cache, of objects and pointers.
//!
//! An object is a folder that never changes. It is filled under another name and then renamed, so a reader sees all of
//! it or none, and of several publishers one wins. A pointer is a small file that is replaced whole, under a lock.
//! A publisher that is killed leaves at most a folder or file named `.etp-*`, which nothing reads.

use std::{fs, io::ErrorKind, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::{self, Artifact, ArtifactTable, Error, InnerPath, IoContext, Lock, MismatchKind, Result};

const STAGING_PREFIX: &str = ".etp-";
const LOCK_PATIENCE: Duration = Duration::from_secs(120);
const POINTER_LIMIT: u64 = 1 << 20;

/// Keys are relative paths with forward slashes. No key, and no link, leads out of the store.
#[derive(Clone, Debug)]
pub struct Store {
    root: Utf8PathBuf,
}

/// What came of adding an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    Created,
    /// The very same files were there.
    Identical,
    /// Other files were there, and still are.
    Different,
}

impl Store {
    /// The folder is made when something is first written.
    pub fn at(root: impl Into<Utf8PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Where an object or pointer lies, if it exists.
    pub fn find(&self, key: &str) -> Result<Option<Utf8PathBuf>> {
        match InnerPath::new(key).map_err(Error::usage)?.find(&self.root) {
            Err(mismatch) if mismatch.kind == MismatchKind::Missing => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Where an object or pointer lies, or would lie.
    pub fn path(&self, key: &str) -> Result<Utf8PathBuf> {
        Ok(self.find(key)?.unwrap_or_else(|| self.root.join(key)))
    }

    /// The names of the folders right below a key, sorted.
    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        let Some(folder) = self.find(key)? else { return Ok(Vec::new()) };
        let entries = folder.read_dir_utf8().doing("list", &folder)?.flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut names = Vec::from_iter(folders.map(|entry| entry.file_name().to_owned()));
        names.retain(|name| !name.starts_with(STAGING_PREFIX));
        names.sort();
        Ok(names)
    }

    /// Adds an object of these files.
    pub fn put(&self, key: &str, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<Put> {
        self.create_top(key)?;
        put_folder(&self.path(key)?, files)
    }

    fn create_top(&self, key: &str) -> Result<()> {
        match key.split_once('/') {
            Some((top, _)) => sys::create_ignored(&self.path(top)?),
            None => Ok(()),
        }
    }

    fn pointer(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.find(key)?.map(|file| sys::read_at_most(&file, POINTER_LIMIT)).transpose()
    }

    /// Shows a pointer to `decide`, and writes the bytes that it returns, if any. No other writer comes between.
    pub fn update<T>(
        &self,
        key: &str,
        decide: impl FnOnce(Option<&[u8]>) -> Result<(Option<Vec<u8>>, T)>,
    ) -> Result<T> {
        self.create_top(key)?;
        let _lock = Lock::acquire(&self.path(&format!("{key}.lock"))?, LOCK_PATIENCE)?;
        let (replacement, verdict) = decide(self.pointer(key)?.as_deref())?;
        if let Some(bytes) = replacement {
            sys::write_atomic(&self.path(key)?, &bytes)?;
        }
        Ok(verdict)
    }
}

/// Makes a folder of these files, whole or not at all, and reads them back first.
pub fn put_folder(folder: &Utf8Path, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<Put> {
    let artifacts = files.iter().map(|(name, bytes)| Ok(Artifact::of(InnerPath::new(name.as_ref())?, bytes.as_ref())));
    let table = artifacts.collect::<Result<ArtifactTable, String>>().map_err(Error::usage)?;
    let created = create_folder(folder, |staging| {
        for (name, bytes) in files {
            sys::write_new(&staging.join(name.as_ref()), bytes.as_ref())?;
        }
        Ok(table.verify(staging)?)
    })?;
    if created {
        return Ok(Put::Created);
    }
    let is_identical = table.verify_exactly(folder, &[""]).is_ok();
    Ok(if is_identical { Put::Identical } else { Put::Different })
}

/// Makes a folder whole or not at all. Returns false, and changes nothing, if anything but an empty folder is there.
fn create_folder(folder: &Utf8Path, fill: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<bool> {
    let folder = sys::future_path(folder)?;
    if is_taken(&folder) {
        return Ok(false);
    }
    let parent = folder.parent().unwrap_or(&folder);
    fs::create_dir_all(parent).doing("create", parent)?;
    let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(parent).doing("write in", parent)?;
    // The temporary folder is private. One inside it gets its mode from the umask, as a shared store needs.
    let filled = Utf8Path::new(&staging.path().to_string_lossy()).join("new");
    fs::create_dir(&filled).doing("create", &filled)?;
    fill(&filled)?;
    // Windows does not rename onto an empty folder, so one is removed first. A folder with files in it stays.
    let _ = fs::remove_dir(&folder);
    let renamed = fs::rename(&filled, &folder);
    if renamed.is_err() && is_taken(&folder) {
        // Another publisher was faster.
        return Ok(false);
    }
    renamed.doing("create", &folder)?;
    Ok(true)
}

fn is_taken(folder: &Utf8Path) -> bool {
    match folder.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

/// One step of a key for any text, such as a repository's name. Texts that differ, even in case alone, never share it.
pub fn key_step(text: &str) -> String {
    let is_plain = |at: usize, byte: u8| match byte {
        b'.' => at > 0 && at + 1 < text.len(),
        _ => matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'),
    };
    let spell = |(at, byte)| if is_plain(at, byte) { char::from(byte).to_string() } else { format!("%{byte:02x}") };
    text.bytes().enumerate().map(spell).collect()
}

/// The reverse of [`key_step`].
pub fn unspell_step(step: &str) -> Option<String> {
    let mut parts = step.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        bytes.extend(hex::decode(code).ok()?.into_iter().chain(rest.bytes()));
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::sys::TemporaryFolder;

    #[test]
    fn of_eight_publishers_one_wins_and_its_object_is_whole() {
        let folder = TemporaryFolder::new().unwrap();
        let store = &Store::at(folder.path().join("store"));
        let files = |number: u8| [("a", [number]), ("b/c", [number])];
        let puts = thread::scope(|scope| {
            let publishers = [0, 1, 2, 3, 4, 5, 6, 7].map(|n| scope.spawn(move || store.put("x/y", &files(n))));
            publishers.map(|publisher| publisher.join().unwrap().unwrap())
        });
        assert_eq!(puts.iter().filter(|put| **put == Put::Different).count(), 7);
        let winner = puts.iter().position(|put| *put == Put::Created).unwrap();
        assert_eq!(store.put("x/y", &files(winner as u8)).unwrap(), Put::Identical);
        assert_eq!(store.root().join("x").read_dir().unwrap().count(), 1);
    }

    #[test]
    fn an_object_is_not_seen_until_it_is_whole() {
        let folder = TemporaryFolder::new().unwrap();
        let store = Store::at(folder.path());
        let stopped = create_folder(&store.path("x/y").unwrap(), |staging| {
            sys::write_new(&staging.join("a"), b"half")?;
            assert_eq!((store.find("x/y")?, store.list("x")?), (None, vec![]));
            Err(Error::Interrupted)
        });
        assert!(stopped.is_err() && store.find("x/y").unwrap().is_none());
        assert_eq!(store.put("x/y", &[("a", "whole")]).unwrap(), Put::Created);
        assert_eq!(store.list("x").unwrap(), ["y"]);
    }

    #[test]
    fn no_update_of_a_pointer_is_lost() {
        let folder = TemporaryFolder::new().unwrap();
        let store = Store::at(folder.path());
        let append = |old: Option<&[u8]>| Ok((Some([old.unwrap_or_default(), b"x"].concat()), ()));
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| store.update("p", append).unwrap()))));
        assert_eq!(store.pointer("p").unwrap().unwrap(), b"xxxxxxxx");
    }

    #[test]
    fn git_ignores_what_a_store_adds_to_a_checkout_and_nothing_else() {
        let checkout = TemporaryFolder::new().unwrap();
        for folder in [".git", "src"] {
            fs::create_dir(checkout.path().join(folder)).unwrap();
        }
        let store = Store::at(checkout.path());
        for key in ["new/object", "src/object"] {
            store.put(key, &[("a", "a")]).unwrap();
        }
        let is_ignored = |folder: &str| checkout.path().join(folder).join(".gitignore").exists();
        assert_eq!(["new", "src", ""].map(is_ignored), [true, false, false]);
    }

    #[test]
    fn no_key_leaves_the_store() {
        assert!(Store::at("store").find("a/../../b").is_err());
        assert_eq!(["..", "a/B", "1.2.3"].map(key_step), ["%2e%2e", "a%2f%42", "1.2.3"]);
        assert_eq!(unspell_step(&key_step("1.0-RC+é%")).unwrap(), "1.0-RC+é%");
    }
}
