//! The tests that have failed in a checkout, and have not passed there since.

use std::collections::BTreeSet;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::{
    formats::{
        execution::Status,
        partitions::{Fragment, PartitionManifest},
        scope::{Held, Scope},
    },
    model::{
        RepoPath, TestId,
        test_result::{TestOutcome, TestResult},
    },
    run::Execution,
    sys::Cache,
};

/// A test that failed, or a part of a project whose process ended without saying which test was to blame.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Failure {
    pub project: RepoPath,
    framework: String,
    /// None for the whole project.
    pub class: Option<String>,
    /// None for the whole class.
    pub method: Option<String>,
}

fn key(workspace: &Utf8Path) -> (&str, &Utf8Path) {
    ("failed tests", workspace)
}

/// They are kept whatever the cache options say, since an older list left in their place would mislead.
pub fn recall(workspace: &Utf8Path) -> BTreeSet<Failure> {
    let kept = Cache::of_user().get_bytes(&key(workspace));
    kept.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// `is_filtered` says that the runners may have left out tests that the partitions name.
pub fn update(workspace: &Utf8Path, partitions: &PartitionManifest, execution: &Execution, is_filtered: bool) {
    let mut failures = recall(workspace);
    let mut found = Vec::new();
    for fragment in partitions.fragments() {
        let result = execution.receipt.fragments().find(|result| result.id == fragment.id);
        let Some(attempt) = result.and_then(|result| result.attempts.last()) else { continue };
        let outcome = attempt.outcome_reason;
        if outcome.is_finished() && !is_filtered {
            failures.retain(|failure| !failure.lies_in(fragment));
        } else if !outcome.is_finished() && outcome.status() == Status::Failed {
            found.extend(Failure::all_of(fragment));
        }
        for row in execution.rows_of(&fragment.id) {
            let test = Failure::of_row(fragment, row);
            if row.outcome == TestOutcome::Failed {
                found.push(test);
            } else if test.method.is_some() {
                failures.remove(&test);
            }
        }
    }
    failures.extend(found);
    Cache::of_user().put_bytes(&key(workspace), &serde_json::to_vec(&failures).expect("failures are plain data"));
}

impl Failure {
    pub fn covers(&self, test: &TestId) -> bool {
        self.project == test.project
            && self.class.as_ref().is_none_or(|class| *class == test.class)
            && self.method.as_ref().is_none_or(|method| *method == test.method)
    }

    pub fn is_held_by(&self, scope: &Scope) -> bool {
        match (&self.class, &self.method) {
            (Some(class), Some(method)) => scope.holds(&TestId::new(&self.project, class, method)) == Held::Yes,
            (class, _) => scope.holds_whole(&self.project, class.as_deref()),
        }
    }

    fn new(fragment: &Fragment, class: Option<&String>, method: Option<&String>) -> Self {
        Self {
            project: fragment.project_path.clone(),
            framework: fragment.target_framework.clone(),
            class: class.cloned(),
            method: method.cloned(),
        }
    }

    fn of_row(fragment: &Fragment, row: &TestResult) -> Self {
        if row.class.is_empty() {
            return Self::new(fragment, None, None);
        }
        Self::new(fragment, Some(&row.class), Some(&row.method))
    }

    fn all_of(fragment: &Fragment) -> Vec<Self> {
        if fragment.filtered().is_empty() {
            return vec![Self::new(fragment, None, None)];
        }
        let mut failures = Vec::new();
        for class in fragment.filtered() {
            if class.whole {
                failures.push(Self::new(fragment, Some(&class.name), None));
            } else {
                failures
                    .extend(class.methods.iter().map(|method| Self::new(fragment, Some(&class.name), Some(method))));
            }
        }
        failures
    }

    fn lies_in(&self, fragment: &Fragment) -> bool {
        if self.project != fragment.project_path || self.framework != fragment.target_framework {
            return false;
        }
        let classes = fragment.filtered();
        let own = classes.iter().find(|class| Some(&class.name) == self.class.as_ref());
        let is_named = |methods: &[String]| self.method.as_ref().is_some_and(|method| methods.contains(method));
        classes.is_empty() || own.is_some_and(|class| class.whole || is_named(&class.methods))
    }
}
