//! The folder in which `etp test` keeps its logs.

use std::{fs, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};

use crate::store::{self, Digest, Error, IoContext, Lock, Result};

/// Where the last `etp test` of a checkout that ran tests left its logs.
pub fn last_run_folder(workspace: &Utf8Path) -> Option<Utf8PathBuf> {
    store::user_cache_folder().map(|cache| cache.join(format!("etp-runs/{:.16}/last", Digest::of(workspace.as_str()))))
}

/// Holds the logs of a checkout's last run. Its lock keeps two runs from building over one another.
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
        let own = last_run_folder(workspace);
        let Some((own, Ok(free))) = own.as_ref().map(|own| (own, Lock::try_acquire(&own.with_file_name("lock"))))
        else {
            let folder =
                tempfile::Builder::new().prefix("etp-run-").tempdir().doing("create", "a temporary folder")?.keep();
            let path =
                folder.try_into().map_err(|_| Error::usage("the temporary folder's name is not UTF-8; set TMPDIR"))?;
            return Ok(Self::private(path));
        };
        let wait = || {
            eprintln!("Waiting for another `etp test` in this checkout to finish");
            Lock::acquire(&own.with_file_name("lock"), Duration::from_secs(3600))
        };
        let folder = Self { path: own.clone(), _lock: Some(free.map_or_else(wait, Ok)?) };
        // Whatever stays behind does no harm: every execution writes to a new folder.
        let _ = fs::remove_dir_all(&folder.path);
        Ok(folder)
    }
}
