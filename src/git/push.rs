//! The commit that a branch had before the push that a CI job runs for.

use std::env;

use super::Repository;
use crate::{
    model::CommitId,
    sys::{self, Result},
};

/// The variables in which GitLab and Jenkins name that commit. GitHub Actions has it in the file of the event.
const VARIABLES: [&str; 2] = ["CI_COMMIT_BEFORE_SHA", "GIT_PREVIOUS_SUCCESSFUL_COMMIT"];

impl Repository {
    /// None unless CI names a commit that this clone has, and that lies before `head`. The first push of a branch and
    /// a forced one name no such commit.
    pub fn commit_before_push(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let named = before_github_push().or_else(|| VARIABLES.iter().find_map(|name| env::var(name).ok()));
        let Some(id) = named.filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit())) else {
            return Ok(None);
        };
        let Some(before) = self.resolve(&id)?.filter(|before| before != head) else { return Ok(None) };
        Ok(self.is_ancestor(&before, head)?.then_some(before))
    }
}

fn before_github_push() -> Option<String> {
    if env::var("GITHUB_EVENT_NAME").ok()? != "push" {
        return None;
    }
    Some(sys::github_event().ok()?["before"].as_str()?.to_owned())
}
