//! `etp.input-ownership.v1`: reviewed lists of what the tests of a source file read from the repository.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;
use crate::{model::RepoPath, sys::Digest};

pub const RECORDS_PATH: &str = "eng/etp-input-ownership.json";

schema!(pub RecordsSchema = "etp.input-ownership.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct OwnershipRecords {
    #[schemars(with = "String")]
    pub schema_version: RecordsSchema,
    pub records: Vec<OwnershipRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OwnershipRecord {
    /// A test source file.
    pub file: String,
    /// All that its tests read from the repository: paths of files, or of folders with a final slash.
    pub inputs: Vec<String>,
    /// Environment variables that must be absent or empty, since they would point the tests elsewhere.
    #[serde(default)]
    pub empty_env: Vec<String>,
    /// The digest of the code that its tests can reach.
    #[schemars(with = "String")]
    pub source_closure_sha256: Digest,
    /// The digest of the packages, build files and test settings of that code.
    #[schemars(with = "String")]
    pub context_sha256: Digest,
    /// What was reviewed, and why the inputs are enough.
    pub reason: String,
}

impl OwnershipRecord {
    pub fn test_file(&self) -> RepoPath {
        RepoPath::new(&self.file)
    }
}
