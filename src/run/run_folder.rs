//! The folder in which `etp test` keeps its logs.

use std::{fs, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    report,
    sys::{self, Digest, Error, IoContext, Lock, Result},
};

/// In the user's cache folder. It has a folder for each checkout, with the two below in it.
pub const RUNS_FOLDER: &str = "etp-runs";
pub const LAST_RUN_FOLDER: &str = "last";
pub const LOCK_FILE: &str = "lock";

/// Where the last `etp test` of a checkout that ran tests left its logs.
pub fn last_run_folder(workspace: &Utf8Path) -> Option<Utf8PathBuf> {
    let checkout = format!("{:.16}", Digest::of(workspace.as_str()));
    sys::user_cache_folder().map(|cache| cache.join(RUNS_FOLDER).join(checkout).join(LAST_RUN_FOLDER))
}

/// Keeps two runs from building over one another in a checkout's own folders. None if the user has no cache folder.
pub fn lock_checkout(workspace: &Utf8Path) -> Result<Option<Lock>> {
    let Some(folder) = last_run_folder(workspace) else { return Ok(None) };
    let file = folder.with_file_name(LOCK_FILE);
    match Lock::try_acquire(&file) {
        Ok(Some(lock)) => Ok(Some(lock)),
        Ok(None) => {
            report::tell("Waiting for another etp in this checkout to finish");
            Lock::acquire(&file, Duration::from_secs(3600)).map(Some)
        }
        // A cache folder that cannot be written counts as none.
        Err(_) => Ok(None),
    }
}

/// Holds the logs of a checkout's last run, and its lock.
pub struct RunFolder {
    pub path: Utf8PathBuf,
    _lock: Option<Lock>,
}

impl RunFolder {
    /// One that no other run knows.
    pub fn private(path: Utf8PathBuf) -> Self {
        Self { path, _lock: None }
    }

    pub fn claim(workspace: &Utf8Path) -> Result<Self> {
        let Some((path, lock)) = last_run_folder(workspace).zip(lock_checkout(workspace)?) else {
            let folder =
                tempfile::Builder::new().prefix("etp-run-").tempdir().doing("create", "a temporary folder")?.keep();
            let path =
                folder.try_into().map_err(|_| Error::usage("the temporary folder's name is not UTF-8; set TMPDIR"))?;
            return Ok(Self::private(path));
        };
        let folder = Self { path, _lock: Some(lock) };
        // Whatever stays behind does no harm: every execution writes to a new folder.
        let _ = fs::remove_dir_all(&folder.path);
        Ok(folder)
    }
}
