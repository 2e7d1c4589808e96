//! A temporary repository with a copy of the user's files: those of the work tree, or those of past commits.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    git::{FileKind, Repository, TreeFile},
    model::{CommitId, RepoPath},
    pipeline::{CacheOptions, Context, Events},
    sys::{self, IoContext, Result, TemporaryFolder},
};

/// The MSBuild property that takes [`Sandbox::nuget_settings_folder`].
pub const NUGET_SETTINGS_PROPERTY: &str = "RestoreRootConfigDirectory";

pub struct Sandbox {
    pub repository: Repository,
    /// Where NuGet must look for its settings, if the copy brings none: above the original.
    pub nuget_settings_folder: Option<Utf8PathBuf>,
    folder: TemporaryFolder,
    /// The folder whose files the index remembers.
    last_committed: Option<Utf8PathBuf>,
}

impl Sandbox {
    /// Its one commit holds the user's work tree, uncommitted work included.
    pub fn copy_of(original: &Repository) -> Result<Self> {
        let mut sandbox = Self::empty(original)?;
        let files = original.work_tree()?.files;
        let root = &sandbox.repository.root().to_owned();
        for file in files.iter().filter(|file| file.kind != FileKind::Submodule) {
            let path = RepoPath::between(original.root(), &file.path.under(original.workspace()));
            let source = path.under(original.root());
            copy(&source, &path.under(root)).doing("copy", &source)?;
        }
        sandbox.commit(root)?;
        sandbox.nuget_settings_folder = (!has_nuget_settings(&files)).then(|| original.root().to_owned());
        Ok(sandbox)
    }

    /// It has no commit yet, and its workspace lies where the original's does.
    pub fn empty(original: &Repository) -> Result<Self> {
        Self::create(original, None)
    }

    /// It can check out the commits of `other`, for as long as that exists.
    pub fn sharing_commits(original: &Repository, other: &Self) -> Result<Self> {
        Self::create(original, Some(&other.repository.common_directory().join("objects")))
    }

    fn create(original: &Repository, borrowed_objects: Option<&Utf8Path>) -> Result<Self> {
        let folder = TemporaryFolder::new()?;
        let root = folder.path().join("tree");
        let workspace = RepoPath::between(original.root(), original.workspace()).under(&root);
        fs::create_dir_all(&workspace).doing("create", &workspace)?;
        original.git(&["init", "--quiet", "--template=", root.as_str()])?;

        let own = root.join(".git");
        // Whatever a build or a test adds is ignored, so that it cannot widen a plan and hide a miss.
        sys::write_atomic(&own.join("info/exclude"), b"*\n")?;
        // The files come as the original's filters left them, and a filter such as Git LFS has no store here.
        sys::write_atomic(&own.join("info/attributes"), b"* -filter\n")?;
        if let Some(objects) = borrowed_objects {
            sys::write_atomic(&own.join("objects/info/alternates"), format!("{objects}\n").as_bytes())?;
        }
        let repository = Repository::open(Some(&workspace))?;
        let no_hooks = own.join("hooks");
        let settings = [
            ("user.name", "etp"),
            ("user.email", "etp@example.invalid"),
            ("commit.gpgSign", "false"),
            ("core.hooksPath", no_hooks.as_str()),
            ("core.fsmonitor", "false"),
            ("core.safecrlf", "false"),
            ("core.longpaths", "true"),
            ("maintenance.auto", "false"),
        ];
        for (name, value) in settings {
            repository.git(&["config", "--local", name, value])?;
        }
        Ok(Self { repository, nuget_settings_folder: None, folder, last_committed: None })
    }

    /// Adds a commit that holds exactly the files of a folder.
    pub fn commit(&mut self, folder: &Utf8Path) -> Result<CommitId> {
        let repository = &self.repository;
        // What the index remembers of the files of another folder must not stand for these.
        if self.last_committed.replace(folder.to_owned()).as_deref() != Some(folder) {
            repository.git(&["read-tree", "--empty"])?;
        }
        let git_folder = repository.common_directory().as_str();
        repository.git(&[
            "-C",
            folder.as_str(),
            "--git-dir",
            git_folder,
            "--work-tree=.",
            "add",
            "--all",
            "--force",
        ])?;
        repository.git(&["commit", "--quiet", "--allow-empty", "--message=Copy the files"])?;
        repository.commit("HEAD")
    }

    /// Writes only the files that differ, and keeps the build outputs, as a `git pull` would.
    pub fn switch_to(&self, commit: &CommitId) -> Result<()> {
        self.repository.git(&["checkout", "--quiet", "--force", "--detach", commit.as_str()])?;
        let workspace = self.repository.workspace();
        fs::create_dir_all(workspace).doing("create", workspace)
    }

    /// A context of the copy, with the properties of `original` and a cache of its own.
    pub fn context_like(&self, original: &Context) -> Result<Context> {
        let cache = CacheOptions { directory: Some(self.scratch("cache")), ..CacheOptions::default() };
        Context::in_repository(self.repository.clone(), original.properties.clone(), &cache, Events::silent())
    }

    /// A path beside the repository.
    pub fn scratch(&self, name: &str) -> Utf8PathBuf {
        self.folder.path().join(name)
    }

    /// The real path of a file in the copy. There is none for a file that git ignores, which was not copied, nor for
    /// one that a link puts outside the copy, where an edit could change the original.
    pub fn own_file(&self, path: &RepoPath) -> Option<Utf8PathBuf> {
        sys::real_path(&path.under(self.repository.workspace()))
            .ok()
            .filter(|real| real.starts_with(self.repository.root()))
    }

    /// Undoes every change to the copied files, and keeps the build outputs.
    pub fn restore(&self) -> Result<()> {
        self.repository.git(&["reset", "--hard", "--quiet"]).map(drop)
    }
}

pub fn has_nuget_settings(files: &[TreeFile]) -> bool {
    files.iter().any(|file| file.path.file_name().eq_ignore_ascii_case("nuget.config"))
}

fn copy(source: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    // A sparse checkout lists files that it does not have.
    let Ok(found) = source.symlink_metadata() else { return Ok(()) };
    if let Some(folder) = target.parent() {
        fs::create_dir_all(folder)?;
    }
    if found.is_symlink() { copy_link(source, target) } else { fs::copy(source, target).map(drop) }
}

#[cfg(unix)]
fn copy_link(source: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(fs::read_link(source)?, target)
}

#[cfg(windows)]
fn copy_link(source: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    let destination = fs::read_link(source)?;
    if source.is_dir() { symlink_dir(destination, target) } else { symlink_file(destination, target) }
}
