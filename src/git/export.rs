use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Repository, program};
use crate::{
    model::{CommitId, RepoPath},
    sys::{IoContext, Result, TemporaryFolder},
};

/// A commit's files in a temporary folder, which is deleted on drop.
pub struct Export {
    root: Utf8PathBuf,
    workspace: Utf8PathBuf,
    _folder: TemporaryFolder,
}

impl Export {
    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    pub fn workspace(&self) -> &Utf8Path {
        &self.workspace
    }
}

impl Repository {
    /// Leaves the index, the work tree and the list of worktrees as they are.
    pub fn export(&self, commit: &CommitId) -> Result<Export> {
        let _span = tracing::debug_span!("export").entered();
        let folder = TemporaryFolder::new()?;
        let root = folder.path().join("tree");
        self.write_files(commit, &root, &folder.path().join("index"))?;
        let workspace = RepoPath::between(self.root(), self.workspace()).under(&root);
        fs::create_dir_all(&workspace).doing("create", &workspace)?;
        Ok(Export { root, workspace, _folder: folder })
    }

    fn write_files(&self, commit: &CommitId, target: &Utf8Path, index: &Utf8Path) -> Result<()> {
        let settings =
            ["core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "index.sparse=false"];
        let git = |args: &[&str]| {
            let mut command = program::command(self.root(), &settings.map(|setting| ["-c", setting]).concat());
            program::run(command.args(args).env("GIT_INDEX_FILE", index).env("GIT_LFS_SKIP_SMUDGE", "1"))
        };
        let _ = fs::remove_file(index);
        fs::create_dir_all(target).doing("create", target)?;
        // Unlike checkout-index, this fetches what a partial clone lacks in one request.
        git(&[
            "--work-tree",
            target.as_str(),
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            commit.as_str(),
        ])?;
        let listing = git(&["ls-files", "-z", "--stage"])?;
        for line in String::from_utf8_lossy(&listing).split_terminator('\0') {
            let Some((id, path)) = line.strip_prefix("160000 ").and_then(|line| line.split_once(" 0\t")) else {
                continue;
            };
            if let Some(submodule) = self.submodule(&self.workspace_path(path))
                && let Some(commit) = submodule.resolve(id)?
            {
                submodule.write_files(&commit, &target.join(path), index)?;
            }
        }
        Ok(())
    }
}
