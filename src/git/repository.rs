use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::program;
use crate::{
    model::RepoPath,
    sys::{self, Cache, Error, Result},
};

/// The hexadecimal name of a tree or a blob, or of what a submodule entry points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectId(pub(super) Arc<str>);

impl ObjectId {
    /// The id that a SHA-1 repository gives to a file of this content.
    pub fn of_blob(bytes: &[u8]) -> Self {
        git2::Oid::hash_object(git2::ObjectType::Blob, bytes).expect("hashing bytes in memory cannot fail").into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn oid(&self) -> Result<git2::Oid, git2::Error> {
        self.0.parse()
    }
}

impl From<git2::Oid> for ObjectId {
    fn from(oid: git2::Oid) -> Self {
        Self(oid.to_string().into())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A git work tree, and the folder in it that paths are given from.
#[derive(Clone)]
pub struct Repository {
    root: Utf8PathBuf,
    workspace: Utf8PathBuf,
    common_directory: Utf8PathBuf,
    /// The root as seen from the workspace.
    pub(super) mount: RepoPath,
    library: Option<Arc<Mutex<git2::Repository>>>,
    pub(super) cache: Cache,
}

impl Repository {
    /// Without a workspace, takes the whole repository that holds the current directory.
    pub fn open(workspace: Option<&Utf8Path>) -> Result<Self> {
        let start = sys::real_path(workspace.unwrap_or(".".into()))?;
        if !start.is_dir() {
            return Err(Error::usage(format!("{start} is not a folder; give --workspace the folder of the projects")));
        }
        let found =
            program::output(&mut program::command(&start, &["rev-parse", "--show-toplevel", "--git-common-dir"]))?;
        let text = String::from_utf8_lossy(&found.stdout);
        let Some((root, common_directory)) = text.trim_end_matches('\n').split_once('\n') else {
            let cause = String::from_utf8_lossy(&found.stderr);
            return Err(Error::usage(format!(
                "{start} is not in the work tree of a git repository; run etp in one, or name one with --workspace\n{}",
                cause.trim()
            )));
        };
        let root = sys::real_path(root.as_ref())?;
        let common_directory = sys::real_path(&start.join(common_directory))?;
        let workspace = if workspace.is_some() { start } else { root.clone() };
        Ok(Self::at(root, workspace, common_directory))
    }

    fn at(root: Utf8PathBuf, workspace: Utf8PathBuf, common_directory: Utf8PathBuf) -> Self {
        let library = git2::Repository::open(&root).ok().map(|library| Arc::new(Mutex::new(library)));
        Self {
            mount: RepoPath::between(&workspace, &root),
            root,
            workspace,
            common_directory,
            library,
            cache: Cache::default(),
        }
    }

    /// Keeps the files of the commits that it lists.
    pub fn with_cache(self, cache: &Cache) -> Self {
        Self { cache: cache.scoped(&"trees"), ..self }
    }

    /// The submodule at that path from the workspace, if it is checked out.
    pub(super) fn submodule(&self, path: &RepoPath) -> Option<Self> {
        let root = sys::real_path(&path.under(&self.workspace)).ok()?;
        let is_inside = root != self.root && root.starts_with(&self.root);
        (is_inside && root.join(".git").exists())
            .then(|| Self::at(root, self.workspace.clone(), self.common_directory.clone()))
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    pub fn workspace(&self) -> &Utf8Path {
        &self.workspace
    }

    /// The git folder that all linked worktrees share.
    pub fn common_directory(&self) -> &Utf8Path {
        &self.common_directory
    }

    /// Turns one of git's paths, which start at the root, into a path from the workspace.
    pub(super) fn workspace_path(&self, path: &str) -> RepoPath {
        if self.mount.is_empty() {
            RepoPath::new(path)
        } else {
            RepoPath::between(&self.workspace, &self.root.join(path))
        }
    }

    /// Runs git at the root, and returns what it printed without the last line break.
    pub fn git(&self, args: &[&str]) -> Result<String> {
        let output = program::run(&mut program::command(&self.root, args))?;
        Ok(String::from_utf8_lossy(&output).trim_end_matches(['\r', '\n']).to_owned())
    }

    /// For a question that git answers with exit code 1 when there is no such thing.
    pub(super) fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = program::output(&mut program::command(&self.root, args))?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => Err(Error::program("git", String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    /// libgit2's answer, if it has one.
    pub(super) fn with_library<T>(&self, read: impl FnOnce(&git2::Repository) -> Result<T, git2::Error>) -> Option<T> {
        read(&*self.library.as_ref()?.lock().ok()?).ok()
    }

    /// Whether git takes no notice of this path from the root. False if that cannot be told.
    pub fn ignores(&self, path: &Path) -> bool {
        let answer = self.with_library(|library| {
            if path.as_os_str().is_empty() || !library.is_path_ignored(path)? {
                return Ok(false);
            }
            // A tracked file counts even if a rule matches it.
            let mut index = library.index()?;
            index.read(false)?;
            Ok(index.get_path(path, 0).is_none())
        });
        answer == Some(true)
    }

    pub fn read_blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        match self.with_library(|library| Ok(library.find_blob(id.oid()?)?.content().to_vec())) {
            Some(bytes) => Ok(bytes),
            None => program::run(&mut program::command(&self.root, &["cat-file", "blob", id.as_str()])),
        }
    }
}
