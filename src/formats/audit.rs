//! `etp.audit.v1`: a selection held against a broad run, or against per-test coverage.

use serde::{Deserialize, Serialize};

use super::schema;
use crate::model::{CommitId, RepoPath, codes};

schema!(pub AuditSchema = "etp.audit.v1");

/// Counts are of test methods: the rows and target frameworks of one count once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Audit {
    pub schema_version: AuditSchema,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    pub verdict: Verdict,
    pub broad_run: Option<Tally>,
    pub coverage: Option<Tally>,
    pub misses: Vec<Miss>,
}

codes! {
    #[derive(Default)]
    pub enum Verdict {
        Missed = "missed",
        /// The evidence could have shown a miss, and did not.
        Confirmed = "confirmed",
        #[default]
        Inconclusive = "inconclusive",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Tally {
    pub tests: usize,
    /// Those that failed, or that ran changed code.
    pub affected: usize,
    /// Those that the selection does not hold.
    pub left_out: usize,
}

impl Tally {
    pub fn could_show_a_miss(&self) -> bool {
        self.affected > 0 && self.left_out > 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Miss {
    /// `Class.Method`, or the name of a test process.
    pub test: String,
    pub project_path: Option<RepoPath>,
    pub kind: MissKind,
    pub detail: String,
}

codes! {
    pub enum MissKind {
        Failed = "failed-test-left-out",
        /// It fails in a full run, and a recorded result stood for it.
        Reused = "failed-test-reused",
        /// It fails under `dotnet test`, and passed when etp ran it.
        Passed = "failed-test-passed-in-etp",
        Covering = "covering-test-left-out",
        /// Its name fits both a test that is selected and one that is not.
        Unidentified = "test-not-identified",
        /// A corpus or a reference selection demands it.
        Expected = "expected-test-left-out",
    }
}
