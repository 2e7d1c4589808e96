//! The variables that each CI system gives a job.

use std::{fs, process::Command};

use etp::{
    formats::{selection::SelectionManifest, workflow::layout},
    sys::CiSystem,
};
use serde_json::json;

use crate::support::{Repo, selected};

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Push,
    PullRequest,
    Fork,
}

/// A stage of the workflow on the checked-out commit of acme/shop. The pull request is number 7.
pub fn stage(repo: &Repo, system: CiSystem, event: Event, words: &str) -> Command {
    let head = repo.git(&["rev-parse", "HEAD"]);
    let source = if event == Event::Fork { "other/shop" } else { "acme/shop" };
    let request = |text| if event == Event::Push { "" } else { text };
    let mut command = repo.command();
    command.args(["workflow", "affected-tests"]).args(words.split_whitespace());
    match system {
        CiSystem::GitHub => {
            let payload = json!({"pull_request": {"number": 7, "head": {"repo": {"full_name": source}}}});
            fs::write(repo.scratch("event.json"), payload.to_string()).unwrap();
            command.env("GITHUB_EVENT_PATH", repo.scratch("event.json"));
            command.env("GITHUB_STEP_SUMMARY", repo.scratch("summary.md")).envs([
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_REPOSITORY", "acme/shop"),
                ("GITHUB_REF", "refs/heads/main"),
                ("GITHUB_EVENT_NAME", if event == Event::Push { "push" } else { "pull_request" }),
                ("GITHUB_RUN_ID", "41"),
                ("GITHUB_SHA", &head),
            ])
        }
        CiSystem::GitLab => command.envs([
            ("GITLAB_CI", "true"),
            ("CI_PROJECT_PATH", source),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_COMMIT_BRANCH", if event == Event::Push { "main" } else { "" }),
            ("CI_MERGE_REQUEST_IID", request("7")),
            ("CI_MERGE_REQUEST_PROJECT_PATH", request("acme/shop")),
            ("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", request(source)),
            ("CI_PIPELINE_ID", "41"),
            ("CI_COMMIT_SHA", &head),
        ]),
        CiSystem::Azure => command.envs([
            ("TF_BUILD", "True"),
            ("BUILD_REPOSITORY_NAME", "acme/shop"),
            ("BUILD_SOURCEBRANCH", if event == Event::Push { "refs/heads/main" } else { "refs/pull/7/merge" }),
            ("SYSTEM_PULLREQUEST_PULLREQUESTID", request("7")),
            ("SYSTEM_PULLREQUEST_ISFORK", if event == Event::Fork { "True" } else { "False" }),
            ("BUILD_BUILDID", "41"),
            ("BUILD_SOURCEVERSION", &head),
        ]),
    };
    command
}

/// What the plan in the run root `run`, beside the repository, holds.
pub fn selection(repo: &Repo) -> Vec<String> {
    let manifest: SelectionManifest =
        etp::sys::read_document(&repo.scratch("run").join(layout::PLANNED_SELECTION)).unwrap();
    selected(&manifest).into_iter().map(Into::into).collect()
}
