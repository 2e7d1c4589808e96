//! The stages of a CI run: `plan`, `build`, `test` and `finalize`.
//!
//! They share nothing but a run root, which may be copied between machines. Each stage checks the commit and the hashes
//! of what it reads, and records its own files last, so that a stage that is killed leaves nothing that counts.

pub mod all_stages;
pub mod baseline;
pub mod build;
pub mod duration_store;
pub mod finalize;
pub mod gc;
pub mod local;
mod modules;
mod outcomes;
mod placement;
pub mod plan;
mod prebuild;
mod properties;
pub mod publish;
pub mod results;
pub mod roots;
mod run;
mod savings;
mod share;
pub mod store;
pub mod test;
mod ties;
pub mod work_tree;

pub use run::{Run, RunLocation};
