//! `etp.coverage-map.v1`: which lines each test ran, at the head of a plan.

use schemars::JsonSchema;
use serde::Deserialize;

use super::schema;

schema!(pub CoverageMapSchema = "etp.coverage-map.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CoverageMap {
    #[serde(default)]
    #[schemars(with = "String")]
    pub schema_version: CoverageMapSchema,
    pub tests: Vec<CoveringTest>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CoveringTest {
    /// Namespace.Class.Method
    pub name: String,
    /// The test assembly's name, for a class that several projects have.
    #[serde(default)]
    pub assembly: String,
    pub files: Vec<CoveredFile>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CoveredFile {
    /// From the workspace, or absolute on the machine that measured.
    pub path: String,
    /// The lines that ran, from 1. Without them, the test depends on all of the file.
    #[serde(default)]
    pub lines: Option<Vec<u32>>,
}
