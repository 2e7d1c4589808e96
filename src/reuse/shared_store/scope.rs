//! The parts of a repository's store.

use super::Origin;
use crate::{reuse::store::key_step, sys::Digest};

/// Who wrote an object, and so who may rely on it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Read by everyone.
    DefaultBranch,
    /// What pull requests and merge queues offer to the default branch.
    Proposed,
    /// Read only by the pull request, fork or branch that writes it. Holds its folder.
    Own(String),
}

impl Scope {
    /// The one that such a job writes first.
    pub fn of(origin: &Origin) -> Self {
        match origin {
            Origin::DefaultBranch => Self::DefaultBranch,
            Origin::MergeQueue => Self::Proposed,
            Origin::PullRequest(number) => Self::Own(format!("pull-requests/{}", key_step(number))),
            Origin::Fork(number) => Self::Own(format!("forks/{}", key_step(number))),
            // A branch's name can be longer than a folder's may be.
            Origin::Other(name) => Self::Own(format!("branches/{:.16}", Digest::of(name))),
        }
    }

    pub fn folder(&self) -> &str {
        match self {
            Self::DefaultBranch => "default-branch",
            Self::Proposed => "proposed",
            Self::Own(folder) => folder,
        }
    }

    /// The scope whose folder a path starts with, and the rest of the path.
    pub(super) fn split(path: &str) -> Option<(Self, &str)> {
        let (first, rest) = path.split_once('/')?;
        match first {
            "default-branch" => Some((Self::DefaultBranch, rest)),
            "proposed" => Some((Self::Proposed, rest)),
            "pull-requests" | "forks" | "branches" => {
                let (second, rest) = rest.split_once('/')?;
                Some((Self::Own(format!("{first}/{second}")), rest))
            }
            _ => None,
        }
    }
}
