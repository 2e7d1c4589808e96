//! What changed, and what a file held at the base and at the head.
//!
//! Objects and refs are read with libgit2, and with the `git` program where that cannot (a partial clone, reftable).
//! The state of the work tree always comes from the `git` program, since only it knows every filter and a sparse index.

mod diff;
mod export;
mod pack;
mod program;
mod push;
mod refs;
mod repository;
mod tree;
mod version;

pub use diff::{ChangeScope, Diff, Range};
pub use export::Export;
pub use pack::Packed;
pub use repository::{ObjectId, Repository};
pub use tree::{FileKind, Tree, TreeFile};
pub use version::version_state;
