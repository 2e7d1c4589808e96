//! The stages from a diff to a verdict. Each is one function that takes the [`Context`] of the command.
//!
//! | Stage | From | To |
//! | --- | --- | --- |
//! | [`plan()`] | two commits | the tests that the change can break, and the projects to build |
//! | [`build()`] | projects | assemblies |
//! | [`narrow()`] | a selection, and sources of evidence | the selection without the tests that have a drop proof |
//! | [`partition()`] | a selection | test commands, shared out among jobs |
//! | [`execute()`] | test commands | results, and a receipt |
//! | [`conclude()`] | a build and its results | the verdict, and the JUnit report |
//!
//! `etp test` chains the stages in memory, the workflow saves what each one gives in a run root, and each `etp ci`
//! command is one of them. No stage prints: it tells [`Events`], which feeds the terminal, the CI log and the receipts.

pub mod build;
mod caching;
mod conclude;
mod context;
pub mod durations;
mod events;
mod execute;
pub mod narrow;
pub mod partition;
pub mod plan;
pub mod results;
mod scope;
pub mod shared_results;

pub use build::build;
pub use caching::CacheOptions;
pub use conclude::{conclude, write_junit};
pub use context::{Context, ContextOptions, Settings};
pub use events::{Events, Notes};
pub use execute::{Job, execute};
pub use narrow::narrow;
pub use partition::partition;
pub use plan::plan;
pub use scope::Scope;
