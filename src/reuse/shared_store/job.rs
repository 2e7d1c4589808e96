//! Which CI job this is, and so whose results it may read and where it puts its own.

use std::env;

use serde_json::Value;

use crate::{
    model::{CommitId, RepoPath},
    sys::{self, CiSystem, Result},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CiJob {
    pub repository: String,
    pub run: String,
    pub default_branch: String,
    pub origin: Origin,
}

/// Where the code under test comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    DefaultBranch,
    /// From a branch of the repository itself.
    PullRequest(String),
    MergeQueue,
    /// A pull request from another repository.
    Fork(String),
    /// Any other branch, tag or event.
    Other(String),
}

impl CiJob {
    /// None outside GitHub Actions, GitLab CI and Azure Pipelines. `default_branch` is what the clone suggests.
    pub fn detect(head: &CommitId, default_branch: &str) -> Result<Option<Self>> {
        let variable = |name: &str| env::var(name).unwrap_or_default();
        Ok(Self::from_variables(&variable, &sys::github_event()?, head, default_branch))
    }

    fn from_variables(
        variable: &dyn Fn(&str) -> String,
        event: &Value,
        head: &CommitId,
        default_branch: &str,
    ) -> Option<Self> {
        let (mut job, built) = match CiSystem::of(variable)? {
            CiSystem::GitHub => (github(variable, event, default_branch), variable("GITHUB_SHA")),
            CiSystem::GitLab => (gitlab(variable), variable("CI_COMMIT_SHA")),
            CiSystem::Azure => (azure(variable, default_branch), variable("BUILD_SOURCEVERSION")),
        };
        // A job of the default branch can check out any code, and then does not speak for that branch.
        if job.origin == Origin::DefaultBranch && built != head.as_str() {
            job.origin = Origin::Other("another commit".to_owned());
        }
        job.repository = job.repository.to_lowercase();
        Some(job)
    }
}

fn github(variable: &dyn Fn(&str) -> String, event: &Value, default_branch: &str) -> CiJob {
    let repository = variable("GITHUB_REPOSITORY");
    let name = variable("GITHUB_EVENT_NAME");
    let git_ref = variable("GITHUB_REF");
    let number = event["pull_request"]["number"].to_string();
    let source = event["pull_request"]["head"]["repo"]["full_name"].as_str().unwrap_or_default();
    let default_branch = event["repository"]["default_branch"].as_str().unwrap_or(default_branch);
    let origin = match name.as_str() {
        "pull_request" if source.eq_ignore_ascii_case(&repository) => Origin::PullRequest(number),
        "pull_request" | "pull_request_target" => Origin::Fork(number),
        "merge_group" => Origin::MergeQueue,
        // GitHub runs schedules on the default branch alone.
        "schedule" => Origin::DefaultBranch,
        "push" | "workflow_dispatch" => of_ref(&git_ref, default_branch),
        _ => Origin::Other(name),
    };
    CiJob { repository, run: variable("GITHUB_RUN_ID"), default_branch: default_branch.to_owned(), origin }
}

fn gitlab(variable: &dyn Fn(&str) -> String) -> CiJob {
    let run = variable("CI_PIPELINE_ID");
    let default_branch = variable("CI_DEFAULT_BRANCH");
    let number = variable("CI_MERGE_REQUEST_IID");
    if number.is_empty() {
        let branch = variable("CI_COMMIT_BRANCH");
        let is_default = !branch.is_empty() && branch == default_branch;
        let origin = if is_default { Origin::DefaultBranch } else { Origin::Other(variable("CI_COMMIT_REF_NAME")) };
        return CiJob { repository: variable("CI_PROJECT_PATH"), run, default_branch, origin };
    }
    // A fork's pipeline runs in the fork's project, and the request belongs to the target's.
    let repository = variable("CI_MERGE_REQUEST_PROJECT_PATH");
    let is_own = variable("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH") == repository;
    let origin = if is_own { Origin::PullRequest(number) } else { Origin::Fork(number) };
    CiJob { repository, run, default_branch, origin }
}

fn azure(variable: &dyn Fn(&str) -> String, default_branch: &str) -> CiJob {
    let number = variable("SYSTEM_PULLREQUEST_PULLREQUESTID");
    let origin = if number.is_empty() {
        of_ref(&variable("BUILD_SOURCEBRANCH"), default_branch)
    } else if variable("SYSTEM_PULLREQUEST_ISFORK").eq_ignore_ascii_case("false") {
        Origin::PullRequest(number)
    } else {
        Origin::Fork(number)
    };
    CiJob {
        repository: variable("BUILD_REPOSITORY_NAME"),
        run: variable("BUILD_BUILDID"),
        default_branch: default_branch.to_owned(),
        origin,
    }
}

fn of_ref(git_ref: &str, default_branch: &str) -> Origin {
    if git_ref.strip_prefix("refs/heads/") == Some(default_branch) {
        Origin::DefaultBranch
    } else {
        Origin::Other(git_ref.to_owned())
    }
}

/// Whether a file says what CI runs. A change of one could have made a job pass without testing.
pub fn defines_ci(path: &RepoPath) -> bool {
    const FOLDERS: [&str; 6] =
        [".github/workflows/", ".github/actions/", ".gitlab/", ".azure-pipelines/", ".azuredevops/", ".pipelines/"];
    let lower = path.to_lowercase();
    let name = path.file_name().to_lowercase();
    FOLDERS.iter().any(|folder| lower.starts_with(folder))
        || name.contains(".gitlab-ci.")
        || name.trim_start_matches('.').starts_with("azure-pipelines")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `variables` is a list of NAME=VALUE. The commit `c1` is checked out.
    fn origin(variables: &str, event: Value) -> Option<Origin> {
        let variable = |name: &str| {
            let mut pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
            pairs.find(|(own, _)| *own == name).map(|(_, value)| value.to_owned()).unwrap_or_default()
        };
        CiJob::from_variables(&variable, &event, &"c1".into(), "main").map(|job| job.origin)
    }

    #[test]
    fn github_tells_pushes_pull_requests_and_forks_apart() {
        let job = |rest: &str, event| origin(&format!("GITHUB_ACTIONS=true GITHUB_REPOSITORY=acme/shop {rest}"), event);
        let from = |source: &str| json!({"pull_request": {"number": 7, "head": {"repo": {"full_name": source}}}});
        let push = "GITHUB_EVENT_NAME=push GITHUB_REF=refs/heads/main";

        assert_eq!(job(&format!("{push} GITHUB_SHA=c1"), json!({})), Some(Origin::DefaultBranch));
        assert_ne!(job(&format!("{push} GITHUB_SHA=c2"), json!({})), Some(Origin::DefaultBranch));
        let other_default = json!({"repository": {"default_branch": "develop"}});
        assert_eq!(job(&format!("{push} GITHUB_SHA=c1"), other_default), Some(Origin::Other("refs/heads/main".into())));
        assert_eq!(job("GITHUB_EVENT_NAME=pull_request", from("Acme/Shop")), Some(Origin::PullRequest("7".into())));
        assert_eq!(job("GITHUB_EVENT_NAME=pull_request", from("other/shop")), Some(Origin::Fork("7".into())));
        assert_eq!(job("GITHUB_EVENT_NAME=pull_request_target", from("acme/shop")), Some(Origin::Fork("7".into())));
        assert_eq!(job("GITHUB_EVENT_NAME=merge_group", json!({})), Some(Origin::MergeQueue));
    }

    #[test]
    fn gitlab_tells_pushes_merge_requests_and_forks_apart() {
        let job = |rest: &str| origin(&format!("GITLAB_CI=true CI_COMMIT_SHA=c1 {rest}"), Value::Null);
        let request = "CI_MERGE_REQUEST_IID=7 CI_MERGE_REQUEST_PROJECT_PATH=a/b CI_MERGE_REQUEST_SOURCE_PROJECT_PATH";

        assert_eq!(job("CI_COMMIT_BRANCH=trunk CI_DEFAULT_BRANCH=trunk"), Some(Origin::DefaultBranch));
        assert_eq!(job("CI_COMMIT_REF_NAME=v1 CI_DEFAULT_BRANCH=trunk"), Some(Origin::Other("v1".into())));
        assert_eq!(job(&format!("{request}=a/b")), Some(Origin::PullRequest("7".into())));
        assert_eq!(job(&format!("{request}=c/b")), Some(Origin::Fork("7".into())));
    }

    #[test]
    fn azure_takes_a_pull_request_for_a_fork_unless_it_is_told_otherwise() {
        let job = |rest: &str| origin(&format!("TF_BUILD=True BUILD_SOURCEVERSION=c1 {rest}"), Value::Null);
        let request = "SYSTEM_PULLREQUEST_PULLREQUESTID=7";

        assert_eq!(job("BUILD_SOURCEBRANCH=refs/heads/main"), Some(Origin::DefaultBranch));
        assert_eq!(job(&format!("{request} SYSTEM_PULLREQUEST_ISFORK=False")), Some(Origin::PullRequest("7".into())));
        assert_eq!(job(request), Some(Origin::Fork("7".into())));
    }

    #[test]
    fn another_machine_is_no_job() {
        assert_eq!(origin("CI=true", Value::Null), None);
    }

    #[test]
    fn the_definitions_of_each_system_are_known() {
        let paths = [".github/workflows/ci.yml", ".gitlab-ci.yml", "eng/azure-pipelines-pr.yml", ".github/README.md"];
        assert_eq!(paths.map(|path| defines_ci(&path.into())), [true, true, true, false]);
    }
}
