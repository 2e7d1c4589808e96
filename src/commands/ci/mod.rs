//! The `etp ci` commands. Most are one stage of the pipeline, for a CI system that does its own sequencing.

pub mod baseline;
pub mod build;
mod economics;
mod fingerprint;
pub mod inventory;
pub mod lane_plan;
pub mod lane_test;
pub mod plan;
pub mod refine;
pub mod replay;

pub use economics::Economics;
pub use fingerprint::{graph_fingerprint, named_dotnet, print_graph_fingerprint};

use crate::{
    git::Repository,
    model::CommitId,
    sys::{Error, Result},
};

/// What is built or tested counts only for the commit that was planned.
pub fn require_head(repository: &Repository, planned: &CommitId) -> Result<()> {
    let head = repository.commit("HEAD")?;
    if head == *planned {
        return Ok(());
    }
    Err(Error::usage(format!(
        "the plan is for commit {planned:.12}, but {head:.12} is checked out; check out the planned commit, or plan again"
    )))
}
