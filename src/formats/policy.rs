//! `etp.ci-lane-policy.v1`: the file of `--input-policy`, in which a team says which files cannot break its tests.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Glob, schema};
use crate::model::RepoPath;

schema!(pub PolicySchema = "etp.ci-lane-policy.v1");

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct InputPolicy {
    #[schemars(with = "String")]
    pub schema_version: PolicySchema,
    /// Scripts and settings of the CI system, under eng/, .github/, scripts/ci/ or .etp/, that no test reads.
    pub control_plane_paths: PathRules,
    /// More files that change how tests run.
    pub test_execution_input_paths: PathRules,
    /// Files that no test reads. One that a build reads keeps its effect.
    pub ignored_paths: PathRules,
    /// If false, no test reads Markdown. One that a build reads or copies keeps its effect.
    pub markdown_affects_tests: Option<bool>,
    /// Files to ignore unless they are deleted, or the compiler or MSBuild reads them.
    pub ignored_extensions: Vec<DataExtension>,
    /// Files to ignore whoever reads them. This accepts the risk of a missed failure.
    pub unevaluated_ignored_extensions: Vec<DataExtension>,
}

/// Globs in order. The last that matches decides, and one that starts with `!` excludes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct PathRules(pub Vec<PathRule>);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct PathRule {
    pub glob: Glob,
    pub excludes: bool,
}

impl PathRules {
    /// The glob that takes the path in.
    pub fn matching(&self, path: &str) -> Option<&Glob> {
        self.0.iter().rfind(|rule| rule.glob.covers(path)).filter(|rule| !rule.excludes).map(|rule| &rule.glob)
    }

    pub fn globs(&self) -> impl Iterator<Item = &Glob> {
        self.0.iter().map(|rule| &rule.glob)
    }
}

impl TryFrom<String> for PathRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let excluded = text.strip_prefix('!');
        Ok(Self { glob: Glob::new(excluded.unwrap_or(&text))?, excludes: excluded.is_some() })
    }
}

/// One of .md, .resx, .txt, .csv and .tsv.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct DataExtension(usize);

impl DataExtension {
    const ALL: [&str; 5] = ["md", "resx", "txt", "csv", "tsv"];

    pub fn as_str(self) -> &'static str {
        Self::ALL[self.0]
    }

    pub fn matches(self, path: &RepoPath) -> bool {
        path.has_extension(self.as_str())
    }
}

impl TryFrom<String> for DataExtension {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches(['*', '.']);
        let found = Self::ALL.iter().position(|known| known.eq_ignore_ascii_case(bare));
        found.map(Self).ok_or_else(|| format!("`{text}` cannot be ignored; only .{} can", Self::ALL.join(", .")))
    }
}
