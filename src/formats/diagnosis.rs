//! `etp.diagnosis.v1`: what in a repository keeps selections wide.

use serde::{Deserialize, Serialize};

use super::schema;
use crate::model::{RepoPath, codes};

schema!(pub DiagnosisSchema = "etp.diagnosis.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Diagnosis {
    pub schema_version: DiagnosisSchema,
    pub projects: usize,
    pub test_projects: usize,
    /// The test methods that can be listed. Every count of tests is out of these.
    pub tests: usize,
    /// Those that add the most tests come first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    pub cause: Obstacle,
    /// A test that several places touch counts once.
    pub tests: usize,
    /// How many more tests a change selects for this cause, on average and rounded up.
    #[serde(default)]
    pub added_tests: usize,
    pub test_projects: Vec<RepoPath>,
    /// Those that touch the most tests come first.
    pub places: Vec<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Place {
    pub file: RepoPath,
    pub line: Option<u32>,
    /// A member, a type or MSBuild's message. May be empty.
    pub detail: String,
    pub tests: usize,
}

codes! {
    pub enum Obstacle {
        EvaluationFailed = "project-evaluation-failed",
        Unparsed = "source-does-not-parse",
        UnknownRunner = "unknown-test-framework",
        UnlistedTests = "tests-cannot-be-listed",
        LeavesOutput = "leaves-output-folder",
        ScansTypes = "scans-assemblies",
        SetsUpPackage = "sets-up-unknown-package",
        ListsMethods = "lists-methods",
        GeneratedCode = "generated-code",
        ReadsBodies = "reads-method-bodies",
        BuildTool = "build-tool",
        OtherLanguage = "other-language",
    }
}
