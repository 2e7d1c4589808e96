//! The words that the layers share: paths, commits, tests and the project graph.

mod changes;
mod codes;
mod path;
mod pattern;
pub mod project;
pub mod test_result;

pub use changes::{ChangeKind, FileChange};
pub(crate) use codes::codes;
pub use path::RepoPath;
pub use pattern::Pattern;
