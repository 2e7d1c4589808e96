//! Where runs and local builds are kept, and the marker by which etp knows a folder for its own.

use std::{fs, io::ErrorKind};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    formats::workflow::{StateSchema, layout},
    model::codes,
    sys::{self, Digest, Error, IoContext, Result},
};

pub const MARKER: &str = ".etp-root";
pub const RUNS: &str = "runs";
pub const LOCAL_BUILDS: &str = "local-build";

codes! {
    /// The content of a marker.
    pub enum RootKind {
        Run = "etp.run-root.v1",
        LocalBuild = "etp.local-build-root.v1",
    }
}

/// The folder of the default work roots.
pub fn storage() -> Result<Utf8PathBuf> {
    let cache = sys::require_user_cache_folder()?;
    sys::future_path(&cache.join("workspaces"))
}

pub fn work_root(explicit: Option<&Utf8Path>, workspace: &Utf8Path) -> Result<Utf8PathBuf> {
    explicit.map_or_else(|| Ok(storage()?.join(workspace_key(workspace))), sys::future_path)
}

pub fn workspace_key(workspace: &Utf8Path) -> String {
    format!("{:.16}", Digest::of(workspace.as_str()))
}

impl RootKind {
    pub fn marks(self, folder: &Utf8Path) -> bool {
        let marker = folder.join(MARKER);
        !marker.is_symlink() && sys::read_at_most(&marker, 64).is_ok_and(|bytes| bytes == self.code().as_bytes())
    }

    /// Refuses a folder that holds files that may be someone else's.
    pub fn check_free(self, folder: &Utf8Path) -> Result<()> {
        // Artifact uploads drop hidden files, the marker among them.
        let has_state = || sys::read_document::<StateLabel>(&folder.join(layout::STATE)).is_ok();
        // A file that was being written when etp was killed.
        let is_staged =
            |entry: &camino::Utf8DirEntry| entry.file_name().starts_with(".etp-") && entry.file_name() != MARKER;
        let is_empty = folder.read_dir_utf8().into_iter().flatten().flatten().all(|entry| is_staged(&entry));
        if is_empty || self.marks(folder) || self == Self::Run && has_state() {
            Ok(())
        } else {
            Err(Error::file(folder, "holds files that etp did not put there; name a new or empty folder"))
        }
    }

    /// Marks the folder, and hides it from git.
    pub fn claim(self, folder: &Utf8Path) -> Result<()> {
        self.check_free(folder)?;
        for (name, content) in [(MARKER, self.code()), (".gitignore", "*\n")] {
            if !folder.join(name).exists() {
                sys::write_new(&folder.join(name), content.as_bytes())?;
            }
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct StateLabel {
    #[serde(rename = "SchemaVersion")]
    _schema: StateSchema,
}

/// Deletes a file, a folder or a link, if it is there. No link is followed.
pub fn remove(path: &Utf8Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.doing("delete", path),
    }
}
