//! The files of a commit or of the work tree, those of submodules included.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use serde::{Deserialize, Serialize};

use super::{ObjectId, Repository, program};
use crate::{
    model::{CommitId, RepoPath},
    sys::Result,
};

/// Each submodule is asked about its own files.
const STATUS: [&str; 6] =
    ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];

#[derive(Clone, Default)]
pub struct Tree {
    /// Sorted by path. With a subfolder as the workspace, the rest of the repository is under `../`.
    pub files: Vec<TreeFile>,
    /// Whether it differs from the checked-out commit.
    pub(super) dirty: bool,
    /// Each before those within it.
    pub(super) submodules: Vec<Repository>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeFile {
    pub path: RepoPath,
    /// None for a file of the work tree whose content git has not recorded.
    pub id: Option<ObjectId>,
    pub kind: FileKind,
    pub is_executable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Link,
    /// One whose files cannot be listed: it is not checked out, or lacks the commit.
    Submodule,
}

impl FileKind {
    fn of_mode(mode: i32) -> Self {
        match mode {
            0o120_000 => Self::Link,
            0o160_000 => Self::Submodule,
            _ => Self::File,
        }
    }
}

impl TreeFile {
    fn recorded(path: RepoPath, id: ObjectId, mode: i32) -> Self {
        Self { path, id: Some(id), kind: FileKind::of_mode(mode), is_executable: mode == 0o100_755 }
    }
}

/// Outside Unix every file counts as executable, so that none seems to have lost that bit.
fn is_executable(file: &fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o100 != 0;
    #[cfg(not(unix))]
    return file.is_file();
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&TreeFile> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|index| &self.files[index])
    }

    /// Replaces each submodule with its files, where `list` can give them, and sorts.
    fn finish(
        mut self,
        repository: &Repository,
        list: impl Fn(&Repository, &TreeFile) -> Result<Option<Tree>>,
    ) -> Result<Self> {
        let links: Vec<_> = self.files.extract_if(.., |file| file.kind == FileKind::Submodule).collect();
        for link in links {
            let submodule = repository.submodule(&link.path);
            let listed = submodule.as_ref().map(|submodule| list(submodule, &link)).transpose()?.flatten();
            match listed {
                Some(inner) => {
                    self.files.extend(inner.files);
                    self.dirty |= inner.dirty;
                    self.submodules.extend(submodule.into_iter().chain(inner.submodules));
                }
                None => self.files.push(link),
            }
        }
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.files.dedup_by(|a, b| a.path == b.path);
        Ok(self)
    }
}

impl Repository {
    pub fn tree(&self, commit: &CommitId) -> Result<Tree> {
        let _span = tracing::debug_span!("tree").entered();
        let key = (include_str!("tree.rs"), commit, RepoPath::between(self.root(), self.workspace()));
        let files = match self.cache.get(&key) {
            Some(files) => files,
            None => self.files_of(commit).inspect(|files| self.cache.put(&key, files))?,
        };
        Tree { files, ..Tree::default() }.finish(self, |submodule, link| {
            let commit = link.id.as_ref().map(|id| submodule.resolve(id.as_str())).transpose()?.flatten();
            commit.map(|commit| submodule.tree(&commit)).transpose()
        })
    }

    fn files_of(&self, commit: &CommitId) -> Result<Vec<TreeFile>> {
        let mut files = match self.with_library(|library| self.walk(library, commit)) {
            Some(files) => files,
            None => {
                let listing = self.git(&["ls-tree", "-r", "-z", commit.as_str()])?;
                listing.split_terminator('\0').filter_map(|line| self.listed_file(line, 2)).collect()
            }
        };
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Tracked and untracked files, but not ignored ones. A file outside a sparse checkout still counts as there.
    pub fn work_tree(&self) -> Result<Tree> {
        let _span = tracing::debug_span!("work_tree").entered();
        let (status, index) = program::together(|| self.git(&STATUS), || self.index());
        let (mut files, hidden_edits) = index?;
        let status = status?;
        let entries = status.split_terminator('\0').filter_map(|line| line.split_at_checked(3));
        let mut unrecorded: BTreeSet<_> =
            entries.filter(|(state, _)| !state.ends_with("  ")).map(|(_, path)| self.workspace_path(path)).collect();
        unrecorded.extend(hidden_edits);
        unrecorded.extend(self.respelled_on_disk(&unrecorded));
        let dirty = !status.is_empty() || !unrecorded.is_empty();
        files.retain(|file| file.kind == FileKind::Submodule || !unrecorded.contains(&file.path));
        files.extend(unrecorded.into_iter().filter_map(|path| {
            let found = fs::symlink_metadata(path.under(self.workspace()))
                .ok()
                .filter(|found| found.is_file() || found.is_symlink())?;
            let kind = if found.is_symlink() { FileKind::Link } else { FileKind::File };
            Some(TreeFile { path, id: None, kind, is_executable: is_executable(&found) })
        }));
        let tree = Tree { files, dirty, submodules: Vec::new() };
        tree.finish(self, |submodule, _| submodule.work_tree().map(Some))
    }

    /// The files that lie on disk under one of these missing paths in another letter case. With `core.ignorecase` on a
    /// disk that tells the cases apart, git calls the path deleted and never lists the file, though a build takes it in.
    fn respelled_on_disk(&self, paths: &BTreeSet<RepoPath>) -> Vec<RepoPath> {
        let mut listings: BTreeMap<RepoPath, BTreeMap<String, String>> = BTreeMap::new();
        let mut respell = |path: &RepoPath| {
            let mut found = RepoPath::default();
            for step in path.split('/') {
                let mut next = RepoPath::new(&format!("{found}/{step}"));
                if !next.under(self.workspace()).exists() {
                    let names = listings.entry(found.clone()).or_insert_with(|| {
                        let entries = found.under(self.workspace()).read_dir_utf8().into_iter().flatten().flatten();
                        entries.map(|it| (it.file_name().to_lowercase(), it.file_name().to_owned())).collect()
                    });
                    next = RepoPath::new(&format!("{found}/{}", names.get(&step.to_lowercase())?));
                }
                found = next;
            }
            Some(found)
        };
        paths.iter().filter(|path| !path.under(self.workspace()).exists()).filter_map(&mut respell).collect()
    }

    /// Those of the paths that git ignores.
    pub fn ignored<'a>(&self, paths: impl Iterator<Item = &'a RepoPath>) -> BTreeSet<RepoPath> {
        let from_root = paths.map(|path| RepoPath::between(self.root(), &self.workspace().join(path.as_str())));
        let input: String = from_root.filter(|path| !path.starts_with("../")).map(|path| format!("{path}\0")).collect();
        let mut command = program::command(self.root(), &["check-ignore", "-z", "--stdin"]);
        // Git fails if it ignores none of them.
        let output = program::run_with_input(&mut command, &input).unwrap_or_default();
        String::from_utf8_lossy(&output).split_terminator('\0').map(|path| self.workspace_path(path)).collect()
    }

    /// Whether anything is staged, modified or untracked.
    pub fn is_dirty(&self) -> Result<bool> {
        Ok(self.work_tree()?.dirty)
    }

    /// The staged files, and the paths of those whose edits `git status` does not see, though a build does: they are
    /// marked skip-worktree or assume-unchanged.
    fn index(&self) -> Result<(Vec<TreeFile>, Vec<RepoPath>)> {
        let listing = self.git(&["ls-files", "-z", "--stage", "-v"])?;
        let mut files = Vec::new();
        let mut unwatched = Vec::new();
        for (tag, line) in listing.split_terminator('\0').filter_map(|line| line.split_at_checked(2)) {
            let Some(file) = self.listed_file(line, 1) else { continue };
            if tag != "H " && file.kind == FileKind::File && file.path.under(self.workspace()).is_file() {
                unwatched.push(file.clone());
            }
            files.push(file);
        }
        let on_disk = self.ids_on_disk(&unwatched.iter().map(|file| &file.path).collect::<Vec<_>>())?;
        unwatched.retain(|file| file.id.as_ref() != on_disk.get(&file.path));
        Ok((files, unwatched.into_iter().map(|file| file.path).collect()))
    }

    /// The ids that files of the work tree would get, once git's filters have been applied.
    pub(super) fn ids_on_disk(&self, paths: &[&RepoPath]) -> Result<BTreeMap<RepoPath, ObjectId>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let quoted = |path: &&RepoPath| {
            let path = RepoPath::between(self.root(), &self.workspace().join(path.as_str()));
            format!("\"{}\"\n", path.replace('"', "\\\"").replace('\n', "\\n"))
        };
        let mut command = program::command(self.root(), &["hash-object", "--stdin-paths"]);
        let ids = program::run_with_input(&mut command, paths.iter().map(quoted).collect::<String>())?;
        let ids = String::from_utf8_lossy(&ids);
        Ok(paths.iter().zip(ids.lines()).map(|(&path, id)| (path.clone(), ObjectId(id.into()))).collect())
    }

    /// Reads a line of `ls-tree` or `ls-files`: a mode, more fields, a tab and a path.
    fn listed_file(&self, line: &str, id_field: usize) -> Option<TreeFile> {
        let (fields, path) = line.split_once('\t')?;
        let mode = i32::from_str_radix(fields.split(' ').next()?, 8).ok()?;
        let id = ObjectId(fields.split(' ').nth(id_field)?.into());
        Some(TreeFile::recorded(self.workspace_path(path), id, mode))
    }

    fn walk(&self, library: &git2::Repository, commit: &CommitId) -> Result<Vec<TreeFile>, git2::Error> {
        let mut files = Vec::new();
        let mut pending = vec![(String::new(), library.find_commit(commit.parse()?)?.tree_id())];
        while let Some((folder, id)) = pending.pop() {
            for entry in &library.find_tree(id)? {
                let path = folder.clone() + &String::from_utf8_lossy(entry.name_bytes());
                if entry.kind() == Some(git2::ObjectType::Tree) {
                    pending.push((path + "/", entry.id()));
                } else {
                    files.push(TreeFile::recorded(self.workspace_path(&path), entry.id().into(), entry.filemode()));
                }
            }
        }
        Ok(files)
    }
}
