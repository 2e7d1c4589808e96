//! Snapshots, checkpoints, green trees and validation receipts.

pub mod archive;
pub mod build_outputs;
pub mod built;
pub mod certification;
pub mod checkpoint;
pub mod green_tree;
mod history;
pub mod intent;
pub mod judge;
pub mod local_baseline;
pub mod overlay;
pub mod run_root;
pub mod snapshot;
pub mod stamp;
pub mod store;
pub mod validation;
