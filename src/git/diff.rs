use std::{collections::BTreeMap, fs, io::ErrorKind};

use camino::Utf8Path;

use super::{Export, FileKind, ObjectId, Repository, Tree, TreeFile, program};
use crate::{
    model::{ChangeKind, CommitId, FileChange, RepoPath, codes},
    sys::{IoContext, Result},
};

const MOST_LINKS_FOLLOWED: usize = 16;

/// What to compare.
#[derive(Clone, Debug, Default)]
pub struct Range {
    /// The default branch, if none.
    pub base_ref: Option<String>,
    /// The checked-out commit, if none.
    pub head_ref: Option<String>,
    pub changes: ChangeScope,
    /// Whether to compare with `base_ref` itself, and not with the merge base.
    pub is_exact: bool,
}

codes! {
    #[derive(Default)]
    pub enum ChangeScope {
        /// Commits, and staged, unstaged and untracked files too if the head is checked out
        #[default]
        All = "all",
        /// Commits only
        BaseHead = "base-head",
    }
}

pub struct Diff {
    pub repository: Repository,
    pub base_ref: String,
    pub head_ref: String,
    /// The merge base.
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    /// Whether the head includes uncommitted work.
    pub dirty: bool,
    /// Sorted by path.
    pub changes: Vec<FileChange>,
    pub base: Tree,
    pub head: Tree,
    /// The ids that the base's files would get as the work tree has them, where git has not recorded that.
    edited: BTreeMap<RepoPath, ObjectId>,
    /// The head's files, when the work tree holds others.
    export: Option<Export>,
}

impl Repository {
    pub fn diff(&self, range: &Range) -> Result<Diff> {
        let _span = tracing::debug_span!("diff").entered();
        let head_ref = range.head_ref.clone().unwrap_or_else(|| "HEAD".to_owned());
        let head_commit = self.commit(&head_ref)?;
        let checked_out = range.head_ref.is_none() || self.resolve("HEAD")?.as_ref() == Some(&head_commit);
        let base = || -> Result<_> {
            let (name, commit) = match &range.base_ref {
                Some(name) if range.is_exact => (name.clone(), self.commit(name)?),
                name => self.base(name.as_deref(), &head_commit)?,
            };
            Ok((name, self.tree(&commit)?, commit))
        };
        let (work_tree, base) = program::together(|| checked_out.then(|| self.work_tree()), base);
        let (base_ref, base, base_commit) = base?;
        let (head, export) = match work_tree.transpose()? {
            Some(tree) if range.changes == ChangeScope::All || !tree.dirty => (tree, None),
            _ => (self.tree(&head_commit)?, Some(self.export(&head_commit)?)),
        };
        let repository = self.clone();
        let dirty = head.dirty;
        let mut diff = Diff {
            repository,
            base_ref,
            head_ref,
            base_commit,
            head_commit,
            dirty,
            changes: Vec::new(),
            base,
            head,
            edited: BTreeMap::new(),
            export,
        };
        diff.compare()?;
        Ok(diff)
    }
}

impl Diff {
    /// The folder that holds the head's files: the workspace, or its place in a temporary export.
    pub fn workspace(&self) -> &Utf8Path {
        self.export.as_ref().map_or(self.repository.workspace(), Export::workspace)
    }

    /// The top of the repository around [`Self::workspace`].
    pub fn root(&self) -> &Utf8Path {
        self.export.as_ref().map_or(self.repository.root(), Export::root)
    }

    /// Whether the head's files are the ones in the work tree.
    pub fn head_is_checked_out(&self) -> bool {
        self.export.is_none()
    }

    /// The id that git would give to an edited file of the base, if it were staged.
    pub fn edited_id(&self, path: &RepoPath) -> Option<&ObjectId> {
        self.edited.get(path)
    }

    /// Follows links. None if there is no such file.
    pub fn read_base(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.read_recorded(&self.base, path)
    }

    /// Follows links, and reads ignored files too. None if there is no such file.
    pub fn read_head(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let file = RepoPath::new(path).under(self.workspace());
        match fs::read(&file) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound || !file.is_file() => {
                self.read_recorded(&self.head, path)
            }
            Err(error) => Err(error).doing("read", file),
        }
    }

    /// Where a link of one of the two trees points, as it is written.
    pub fn link_target(&self, tree: &Tree, link: &TreeFile) -> Result<String> {
        if let Some(id) = &link.id {
            return Ok(String::from_utf8_lossy(&self.holder(tree, &link.path).read_blob(id)?).into_owned());
        }
        let file = link.path.under(self.workspace());
        Ok(fs::read_link(&file).doing("read", file)?.to_string_lossy().into_owned())
    }

    fn read_recorded(&self, tree: &Tree, path: &str) -> Result<Option<Vec<u8>>> {
        let mut path = RepoPath::new(path);
        for _ in 0..MOST_LINKS_FOLLOWED {
            let Some(TreeFile { id: Some(id), kind: kind @ (FileKind::File | FileKind::Link), .. }) = tree.get(&path)
            else {
                break;
            };
            let bytes = self.holder(tree, &path).read_blob(id)?;
            if *kind == FileKind::File {
                return Ok(Some(bytes));
            }
            path = RepoPath::new(&format!("{}/{}", path.folder(), String::from_utf8_lossy(&bytes)));
        }
        Ok(None)
    }

    /// The repository or submodule that tracks a path.
    fn holder<'a>(&'a self, tree: &'a Tree, path: &str) -> &'a Repository {
        let holds = |submodule: &&Repository| Utf8Path::new(path).starts_with(submodule.mount.as_str());
        tree.submodules.iter().rfind(holds).unwrap_or(&self.repository)
    }

    fn compare(&mut self) -> Result<()> {
        let change = |file: &TreeFile, kind| FileChange { path: file.path.clone(), kind };
        let mut changes = Vec::new();
        let mut unsure = Vec::new();
        let mut base = self.base.files.iter().peekable();
        for new in &self.head.files {
            while let Some(old) = base.next_if(|old| old.path < new.path) {
                changes.push(change(old, ChangeKind::Deleted));
            }
            match base.next_if(|old| old.path == new.path) {
                None => changes.push(change(new, ChangeKind::Added)),
                // A script that loses its executable bit can break a build. One that gains the bit cannot.
                Some(old) if old.is_executable && !new.is_executable => changes.push(change(new, ChangeKind::Modified)),
                Some(old) if (&old.id, old.kind) == (&new.id, new.kind) => {}
                Some(old) => {
                    changes.push(change(new, ChangeKind::Modified));
                    // An edited file has no id yet, and may turn out to equal the base once it is hashed.
                    if new.id.is_none() && new.kind == FileKind::File {
                        unsure.push(&old.path);
                    }
                }
            }
        }
        changes.extend(base.map(|old| change(old, ChangeKind::Deleted)));
        let mut edited = BTreeMap::new();
        let holder = |path: &RepoPath| self.holder(&self.head, path);
        for group in unsure.chunk_by(|a, b| holder(a).root() == holder(b).root()) {
            edited.extend(holder(group[0]).ids_on_disk(group)?);
        }
        let at_base = |path: &RepoPath| self.base.get(path)?.id.as_ref();
        changes.retain(|change| edited.get(&change.path).is_none_or(|id| Some(id) != at_base(&change.path)));
        self.changes = changes;
        self.edited = edited;
        Ok(())
    }
}
