//! What spares work: snapshots, checkpoints, green trees, validation receipts and compiler outputs, and the store that
//! holds them.
//!
//! Nothing here plans or evaluates projects. A command that needs the project graph surveys the workspace, and hands
//! the result in.

pub mod archive;
pub mod build_outputs;
pub mod built;
pub mod certification;
pub mod checkpoint;
pub mod green_states;
pub mod green_tree;
mod history;
pub mod intent;
pub mod judge;
pub mod local_baseline;
pub mod overlay;
pub mod results;
pub mod run_root;
pub mod shared_store;
pub mod snapshot;
pub mod stamp;
pub mod store;
pub mod validation;
