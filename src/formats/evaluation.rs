//! `etp.corpus.v1`: known changes, and what must come of them. `etp.evaluation.v1`: what `etp evaluate` found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reason, audit::Miss, schema, selection::Widening};
use crate::model::{RepoPath, codes};

schema!(pub CorpusSchema = "etp.corpus.v1");
schema!(pub EvaluationSchema = "etp.evaluation.v1");

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Corpus {
    #[serde(default)]
    #[schemars(with = "String")]
    pub schema_version: CorpusSchema,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub id: String,
    pub head_ref: String,
    /// The head's first parent, if absent.
    #[serde(default)]
    pub base_ref: Option<String>,
    /// Each is Namespace.Class.Method, Namespace.Class, or the path of a test project.
    #[serde(default)]
    pub must_select: Vec<String>,
    #[serde(default)]
    pub must_not_select: Vec<String>,
    #[serde(default)]
    pub max_selected_tests: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Evaluation {
    pub schema_version: EvaluationSchema,
    pub mode: Mode,
    /// Over the trials that have a share.
    pub mean_selected_percent: Option<f64>,
    pub median_selected_percent: Option<f64>,
    /// Over the trials that have a time.
    #[serde(default)]
    pub total_time: Option<Times>,
    /// Of the cold run before the first trial.
    #[serde(default)]
    pub warm_up_time: Option<Times>,
    /// The commonest first.
    pub widening_causes: Vec<WideningCause>,
    /// The tests that failed before any mutation. They count in no trial.
    pub already_failing: Vec<String>,
    pub trials: Vec<Trial>,
}

codes! {
    pub enum Mode {
        Corpus = "corpus",
        History = "history",
        /// The commits were built and tested, by etp and by `dotnet test`.
        HistoryRun = "history-run",
        Mutation = "mutation",
    }
}

/// Measured from start to verdict in the mode `history-run`. In `history`, an estimate of the test processes alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Times {
    pub etp_milliseconds: u64,
    pub full_milliseconds: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WideningCause {
    pub reason: Reason,
    pub trials: usize,
    /// The commonest first.
    pub files: Vec<RepoPath>,
}

/// One case, commit or mutation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Trial {
    pub id: String,
    pub title: String,
    pub outcome: TrialOutcome,
    /// In the mode `history-run`, the tests that etp really ran, and those that either side ran.
    pub selected_tests: usize,
    pub listed_tests: usize,
    /// Whether the workspace has tests that cannot be listed, which neither count holds.
    pub has_unlisted_tests: bool,
    pub widenings: Vec<Widening>,
    /// The tests that a mutation broke, or that failed under `dotnet test`.
    pub failed_tests: usize,
    pub misses: Vec<Miss>,
    pub notes: Vec<String>,
    #[serde(default)]
    pub time: Option<Times>,
    /// Whether an estimate leaves out a test project, for want of its durations.
    #[serde(default)]
    pub has_untimed_tests: bool,
    /// The versions that the commit pins in global.json, and that another SDK stood in for.
    #[serde(default)]
    pub missing_sdks: Vec<String>,
    /// Set if both etp and `dotnet test` got as far as testing the commit.
    #[serde(default)]
    pub run: Option<TrialRun>,
}

/// Counts are of test methods that were not skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TrialRun {
    /// Those that `dotnet test` ran.
    pub full_tests: usize,
    pub reused_tests: usize,
    /// They have both passed and failed on the same content.
    pub flaky: Vec<String>,
    /// They fail under `dotnet test` and not under etp, and did not pass before the commit either.
    pub already_failing: Vec<String>,
    pub failed_only_in_etp: Vec<String>,
}

codes! {
    #[derive(Default)]
    pub enum TrialOutcome {
        #[default]
        Planned = "planned",
        NotPlanned = "not-planned",
        /// A case got what it asks for.
        Met = "met",
        /// A case selects too much, or names a test that does not exist.
        Unmet = "unmet",
        Missed = "missed",
        /// A mutation broke tests, and the plan held them all.
        Caught = "caught",
        /// A mutation broke no test, which proves nothing.
        Survived = "survived",
        NotBuilt = "not-built",
        /// etp and `dotnet test` both passed.
        Passed = "passed",
        /// Both failed.
        Failed = "failed",
        /// etp passed, and all that failed under `dotnet test` had failed before the commit.
        AlreadyFailing = "already-failing",
        /// etp passed, and what newly failed under `dotnet test` passed when that was repeated.
        Flaky = "flaky",
        FailedOnlyInEtp = "failed-only-in-etp",
    }
}

impl Mode {
    pub fn is_history(self) -> bool {
        matches!(self, Self::History | Self::HistoryRun)
    }
}

impl Times {
    pub fn plus(self, other: Self) -> Self {
        Self {
            etp_milliseconds: self.etp_milliseconds.saturating_add(other.etp_milliseconds),
            full_milliseconds: self.full_milliseconds.saturating_add(other.full_milliseconds),
        }
    }
}

impl Trial {
    pub fn selected_percent(&self) -> Option<f64> {
        (self.listed_tests > 0).then(|| 100.0 * self.selected_tests as f64 / self.listed_tests as f64)
    }
}

impl Evaluation {
    pub fn count(&self, outcome: TrialOutcome) -> usize {
        self.trials.iter().filter(|trial| trial.outcome == outcome).count()
    }

    /// A commit that cannot be planned fails a corpus, but not a replay of history.
    pub fn has_failed(&self) -> bool {
        let unplanned = if self.mode == Mode::Corpus { self.count(TrialOutcome::NotPlanned) } else { 0 };
        self.count(TrialOutcome::Missed) + self.count(TrialOutcome::Unmet) + unplanned > 0
    }
}
