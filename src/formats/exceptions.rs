//! `etp.input-exceptions.v1`: files that projects consume in ways that neither the build nor the code shows.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Glob, policy::PathRules, schema};

pub const EXCEPTIONS_PATH: &str = "eng/etp-input-exceptions.json";

schema!(pub ExceptionsSchema = "etp.input-exceptions.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct InputExceptions {
    #[schemars(with = "String")]
    pub schema_version: ExceptionsSchema,
    pub rules: Vec<ExceptionRule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExceptionRule {
    pub paths: PathRules,
    /// The consumers: paths of project files, or their names without the extension.
    pub projects: Vec<Glob>,
    #[serde(default)]
    pub reason: Option<String>,
}
