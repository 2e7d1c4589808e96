//! The project graph, from real MSBuild.
//!
//! One process per SDK evaluates the projects whose cached result is stale. A result holds item globs and not the
//! files that they matched, so it outlives added and deleted sources.

mod dotnet;
mod entries;
mod evaluation;
mod global_json;
mod graph;
mod host;
mod listing;
mod probe;
mod response_file;
mod restored;
mod runners;
mod shared_outputs;
mod solution;
mod symbols;
mod variants;

pub use dotnet::{Dotnet, Sdk};
pub use global_json::GlobalJson;
pub use graph::{Evaluator, Recalled, is_project_file};
pub use host::{compile, provide_program};
pub use listing::{input_files, matches};
pub use response_file::{RESPONSE_FILE, response_file};
pub use restored::restore_folder_in_artifacts;
pub use shared_outputs::{SharedOutput, shared_outputs};
pub use solution::{Given, SOLUTION_PROPERTY, Solution, entry_file, is_solution_file, sole_entry};

/// Global properties, as `-p:Name=Value` gives them.
pub type Properties = std::collections::BTreeMap<String, String>;

/// MSBuild ignores the letter case of a property's name.
pub fn property<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    properties.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// Replaces any earlier value, however that spelled the name.
pub fn set_property(properties: &mut Properties, name: &str, value: &str) {
    properties.retain(|earlier, _| !earlier.eq_ignore_ascii_case(name));
    properties.insert(name.to_owned(), value.to_owned());
}
