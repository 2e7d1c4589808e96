//! Carries the files of a commit to another clone, as a pack of the git objects that differ from a common base.

use super::{Repository, program};
use crate::{
    model::{CommitId, RepoPath},
    sys::Result,
};

/// The commit that etp makes needs an author and a date. Fixed ones give equal files the same commit.
const SIGNATURE: [(&str, &str); 6] = [
    ("GIT_AUTHOR_NAME", "etp"),
    ("GIT_AUTHOR_EMAIL", "etp@example.invalid"),
    ("GIT_AUTHOR_DATE", "2000-01-01T00:00:00Z"),
    ("GIT_COMMITTER_NAME", "etp"),
    ("GIT_COMMITTER_EMAIL", "etp@example.invalid"),
    ("GIT_COMMITTER_DATE", "2000-01-01T00:00:00Z"),
];

pub struct Packed {
    pub base: CommitId,
    /// A child of the base, with the files of the head and none of its history.
    pub commit: CommitId,
    pub bytes: Vec<u8>,
    /// From the top of the repository.
    pub changed_files: Vec<RepoPath>,
}

impl Repository {
    /// Adds one commit to this clone's objects. No ref names it, so git will collect it in time.
    pub fn pack(&self, base: &CommitId, head: &CommitId) -> Result<Packed> {
        let git = |args: &[&str]| program::command(self.root(), args);
        let tree = self.tree_id(head)?;
        let mut commit_tree = git(&["commit-tree", "--no-gpg-sign", "-p", base, "-m", "Tested files", tree.as_str()]);
        let made = program::run(commit_tree.envs(SIGNATURE))?;
        let commit = CommitId::from(String::from_utf8_lossy(&made).trim());

        let range = format!("{commit}\n^{base}\n");
        let bytes = program::run_with_input(&mut git(&["pack-objects", "--quiet", "--revs", "--stdout"]), &range)?;
        let names = program::run(&mut git(&["diff-tree", "-r", "-z", "--name-only", base, &commit]))?;
        let changed_files = String::from_utf8_lossy(&names).split_terminator('\0').map(RepoPath::new).collect();
        Ok(Packed { base: base.clone(), commit, bytes, changed_files })
    }

    /// Adds the objects of a pack to this clone, as a fetch would. No ref, and no file of the work tree, changes.
    pub fn unpack(&self, bytes: &[u8]) -> Result<()> {
        program::run_with_input(&mut program::command(self.root(), &["unpack-objects", "-q"]), bytes)?;
        Ok(())
    }

    /// The commit and its ancestors, newest first.
    pub fn ancestors(&self, commit: &CommitId, most: usize) -> Result<Vec<CommitId>> {
        let listed = self.git(&["rev-list", "--topo-order", &format!("--max-count={most}"), commit, "--"])?;
        Ok(listed.lines().map(CommitId::from).collect())
    }
}
