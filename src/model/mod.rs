//! The words that the layers share: paths, commits, tests and the project graph.

mod changes;
mod codes;
mod commit;
mod member_key;
mod path;
mod pattern;
pub mod project;
pub mod source_place;
pub mod test_filter;
mod test_id;
pub mod test_result;
pub mod test_start;

pub use changes::{ChangeKind, FileChange};
pub(crate) use codes::codes;
pub use commit::CommitId;
pub use member_key::MemberKey;
pub use path::RepoPath;
pub use pattern::Pattern;
pub use test_id::TestId;
