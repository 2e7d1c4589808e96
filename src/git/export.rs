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
    folder: TemporaryFolder,
    has_submodules: bool,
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
        let folder = TemporaryFolder::new()?;
        let root = folder.path().join("tree");
        let workspace = RepoPath::between(self.root(), self.workspace()).under(&root);
        self.export_over(Export { root, workspace, folder, has_submodules: false }, commit)
    }

    /// Turns an export into that of another commit. It writes only the files that differ, where it can.
    pub fn export_over(&self, mut export: Export, commit: &CommitId) -> Result<Export> {
        // Git would leave their files behind, since it did not put them there.
        if export.has_submodules {
            return self.export(commit);
        }
        let _span = tracing::debug_span!("export").entered();
        export.has_submodules = self.write_files(commit, &export.root, &export.folder.path().join("index"))?;
        fs::create_dir_all(&export.workspace).doing("create", &export.workspace)?;
        Ok(export)
    }

    /// `index` lists what the target already holds. Returns whether a submodule was written too.
    fn write_files(&self, commit: &CommitId, target: &Utf8Path, index: &Utf8Path) -> Result<bool> {
        let settings =
            ["core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "index.sparse=false"];
        let git = |args: &[&str]| {
            let mut command = program::command(self.root(), &settings.map(|setting| ["-c", setting]).concat());
            program::run(command.args(args).env("GIT_INDEX_FILE", index).env("GIT_LFS_SKIP_SMUDGE", "1"))
        };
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
        let mut has_submodules = false;
        for line in String::from_utf8_lossy(&listing).split_terminator('\0') {
            let Some((id, path)) = line.strip_prefix("160000 ").and_then(|line| line.split_once(" 0\t")) else {
                continue;
            };
            if let Some(submodule) = self.submodule(&self.workspace_path(path))
                && let Some(commit) = submodule.resolve(id)?
            {
                let _ = fs::remove_file(index);
                submodule.write_files(&commit, &target.join(path), index)?;
                has_submodules = true;
            }
        }
        Ok(has_submodules)
    }
}
