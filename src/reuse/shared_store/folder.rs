//! A store in a folder, with a file for each object. No key, and no link, leads out of it.

use std::{fs, io::ErrorKind, time::Duration};

use camino::Utf8PathBuf;
use jiff::Timestamp;
use walkdir::WalkDir;

use super::{Backend, Edit, Entry, LARGEST_OBJECT, TOP};
use crate::{
    model::RepoPath,
    reuse::store::Store,
    sys::{self, IoContext, Lock, Result},
};

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

pub struct Folder(Store);

impl Folder {
    pub fn at(root: Utf8PathBuf) -> Self {
        Self(Store::at(root))
    }

    /// A store may lie in the checkout, where its files must not count as changes.
    fn hide_from_git(&self) -> Result<()> {
        let ignore = self.0.path(&format!("{TOP}/.gitignore"))?;
        if !ignore.exists() {
            // A job may be allowed to write its own scope and nothing else.
            let _ = sys::write_new(&ignore, b"*\n");
        }
        Ok(())
    }

    /// It is hidden, as are the files that are being written, so no listing shows it.
    fn lock_file(&self, key: &str) -> Result<Utf8PathBuf> {
        let (folder, name) = key.rsplit_once('/').unwrap_or_default();
        self.0.path(&format!("{folder}/.{name}.lock"))
    }
}

impl Backend for Folder {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.0.find(key)?.map(|file| sys::read_at_most(&file, LARGEST_OBJECT)).transpose()
    }

    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.hide_from_git()?;
        sys::write_atomic(&self.0.path(key)?, bytes)
    }

    fn update(&self, key: &str, edit: Edit) -> Result<()> {
        self.hide_from_git()?;
        let _lock = Lock::acquire(&self.lock_file(key)?, LOCK_PATIENCE)?;
        match edit(self.get(key)?.as_deref())? {
            Some(bytes) => self.put(key, &bytes),
            None => Ok(()),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        let Some(folder) = self.0.find(prefix)? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        for found in WalkDir::new(&folder) {
            // Another job may delete a folder or a file at any time.
            let found = match found.map_err(std::io::Error::from) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                found => found.doing("list", &folder)?,
            };
            let Ok(path) = Utf8PathBuf::try_from(found.path().to_owned()) else { continue };
            let Ok(facts) = path.symlink_metadata() else { continue };
            if facts.is_file() && path.file_name().is_some_and(|name| !name.starts_with('.')) {
                let written_at = Timestamp::try_from(facts.modified().doing("read", &path)?).unwrap_or_default();
                entries.push(Entry {
                    name: RepoPath::between(&folder, &path).to_string(),
                    size: facts.len(),
                    written_at,
                });
            }
        }
        Ok(entries)
    }

    fn delete(&self, key: &str) -> Result<()> {
        let Some(file) = self.0.find(key)? else { return Ok(()) };
        match fs::remove_file(&file) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).doing("delete", &file),
            _ => {}
        }
        let _ = fs::remove_file(self.lock_file(key)?);
        // It goes only if it is empty.
        let _ = fs::remove_dir(file.with_file_name(""));
        Ok(())
    }
}
