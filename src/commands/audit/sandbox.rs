//! A temporary repository whose one commit holds the user's work tree, uncommitted work included.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    git::{FileKind, Repository},
    model::RepoPath,
    sys::{self, IoContext, Result, TemporaryFolder},
};

pub struct Sandbox {
    pub repository: Repository,
    /// Where NuGet must look for its settings, if the copy brings none: above the original.
    pub nuget_settings_folder: Option<Utf8PathBuf>,
    folder: TemporaryFolder,
}

impl Sandbox {
    pub fn copy_of(original: &Repository) -> Result<Self> {
        let folder = TemporaryFolder::new()?;
        let files = original.work_tree()?.files;
        let root = folder.path().join("tree");
        let workspace = RepoPath::between(original.root(), original.workspace()).under(&root);
        fs::create_dir_all(&workspace).doing("create", &workspace)?;
        for file in files.iter().filter(|file| file.kind != FileKind::Submodule) {
            let path = RepoPath::between(original.root(), &file.path.under(original.workspace()));
            let source = path.under(original.root());
            copy(&source, &path.under(&root)).doing("copy", &source)?;
        }
        original.git(&["init", "--quiet", "--template=", root.as_str()])?;
        let has_settings = files.iter().any(|file| file.path.file_name().eq_ignore_ascii_case("nuget.config"));
        let nuget_settings_folder = (!has_settings).then(|| original.root().to_owned());
        let sandbox = Self { repository: Repository::open(Some(&workspace))?, nuget_settings_folder, folder };
        sandbox.commit()?;
        Ok(sandbox)
    }

    /// Whatever a build or a test adds afterwards is ignored, so that it cannot widen a plan and hide a miss.
    fn commit(&self) -> Result<()> {
        let repository = &self.repository;
        let own = repository.common_directory();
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
        repository.git(&["add", "--all", "--force"])?;
        repository.git(&["commit", "--quiet", "--allow-empty", "--message=Copy the work tree"])?;
        sys::write_atomic(&own.join("info/exclude"), b"*\n")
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
