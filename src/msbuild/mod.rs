//! The project graph, from real MSBuild.
//!
//! One process per SDK evaluates the projects whose cached result is stale. A result holds item globs and not the
//! files that they matched, so it outlives added and deleted sources.

mod dotnet;
mod entries;
mod evaluation;
mod graph;
mod host;
mod listing;
mod probe;
mod runners;
mod shared_outputs;
mod symbols;
mod variants;

pub use dotnet::{Dotnet, Sdk};
pub use graph::{Evaluator, Recalled, is_project_file};
pub use listing::input_files;
pub use shared_outputs::{SharedOutput, shared_outputs};

/// Global properties, as `-p:Name=Value` gives them.
pub type Properties = std::collections::BTreeMap<String, String>;
