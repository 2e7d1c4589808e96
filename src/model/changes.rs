use serde::{Deserialize, Serialize};

use super::{RepoPath, codes};

/// One changed path. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct FileChange {
    pub path: RepoPath,
    pub kind: ChangeKind,
}

codes! {
    pub enum ChangeKind {
        Added = "added",
        Modified = "modified",
        Deleted = "deleted",
    }
}
