//! Questions about the commits that stored evidence names. A commit that this clone lacks proves nothing.

use crate::{git::Repository, model::CommitId, sys::Result};

/// The commit with this very id. A branch of that name does not count.
pub fn known(repository: &Repository, id: &CommitId) -> Result<Option<CommitId>> {
    Ok(repository.resolve(id)?.filter(|commit| commit == id))
}

/// Whether `earlier` is an ancestor of `later`, or the same commit.
pub fn precedes(repository: &Repository, earlier: &CommitId, later: &CommitId) -> Result<bool> {
    match (known(repository, earlier)?, known(repository, later)?) {
        (Some(earlier), Some(later)) => repository.is_ancestor(&earlier, &later),
        _ => Ok(false),
    }
}

/// The commit, then at most `distance` of its first parents.
pub fn first_parents(repository: &Repository, id: &CommitId, distance: u32) -> Result<Vec<CommitId>> {
    if distance == 0 || known(repository, id)?.is_none() {
        return Ok(vec![id.clone()]);
    }
    let count = format!("--max-count={}", distance + 1);
    Ok(repository.git(&["rev-list", "--first-parent", &count, id, "--"])?.lines().map(CommitId::from).collect())
}

/// Whether a branch that is at `tip` was once at `id`.
pub fn was_tip(repository: &Repository, id: &CommitId, tip: &CommitId) -> Result<bool> {
    const LONGEST_SEARCH: u32 = 100_000;
    Ok(id == tip || first_parents(repository, tip, LONGEST_SEARCH)?.contains(id))
}
