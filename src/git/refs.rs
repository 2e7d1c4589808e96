//! From the names that users give to commits.

use std::env;

use super::{ObjectId, Repository};
use crate::{
    model::CommitId,
    sys::{Error, Result},
};

/// Where GitHub Actions, Azure Pipelines, GitLab, Bitbucket and Jenkins name a pull request's target branch.
const TARGET_BRANCH_VARIABLES: [&str; 5] = [
    "GITHUB_BASE_REF",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "CHANGE_TARGET",
];

impl Repository {
    /// The commit that a branch, tag, id or expression names.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let found = self.object(&format!("{revision}^{{commit}}"))?;
        Ok(found.map(|id| id.as_str().into()))
    }

    /// As [`Self::resolve`], but a branch may be on `origin` only, and a missing commit is an error.
    pub fn commit(&self, revision: &str) -> Result<CommitId> {
        self.find(revision)?.map(|(_, commit)| commit).ok_or_else(|| self.missing(revision))
    }

    pub fn tree_id(&self, commit: &CommitId) -> Result<ObjectId> {
        self.object(&format!("{commit}^{{tree}}"))?.ok_or_else(|| self.missing(commit.as_str()))
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        if let Some(base) = self.with_library(|library| library.merge_base(one.parse()?, other.parse()?)) {
            return Ok(Some(base.to_string().into()));
        }
        Ok(self.ask(&["merge-base", one.as_str(), other.as_str()])?.map(CommitId::from))
    }

    /// A commit is its own ancestor.
    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> Result<bool> {
        Ok(self.merge_base(ancestor, descendant)?.as_ref() == Some(ancestor))
    }

    /// The name that was used for the base, and its merge base with the head.
    pub fn base(&self, base_ref: Option<&str>, head: &CommitId) -> Result<(String, CommitId)> {
        let wanted = base_ref.map_or_else(|| self.usual_base(), |name| Ok(name.to_owned()))?;
        let (name, tip) = self.find(&wanted)?.ok_or_else(|| self.missing(&wanted))?;
        match self.merge_base(&tip, head)? {
            Some(base) => Ok((name, base)),
            None if self.is_shallow() => Err(Error::usage(format!(
                "this clone is shallow, and its history ends before the merge base with {name}; fetch the rest:\n    \
                 git fetch --unshallow origin"
            ))),
            None => Err(Error::usage(format!("{name} shares no history with the head; name another with --base-ref"))),
        }
    }

    /// A pull request's target in CI, else the default branch.
    fn usual_base(&self) -> Result<String> {
        let target =
            TARGET_BRANCH_VARIABLES.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
        if let Some(target) = target {
            return self.on_origin(target.strip_prefix("refs/heads/").unwrap_or(&target));
        }
        self.default_branch()?.ok_or_else(|| {
            Error::usage(format!(
                "there is no origin/HEAD, main or master to compare with; name the base with --base-ref, or fetch it:\n    {}",
                self.fetch_line("main")
            ))
        })
    }

    /// What origin/HEAD names, such as `origin/trunk`, else `main`, else `master`.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let remote_head = self.ask(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"])?;
        for name in remote_head.as_deref().into_iter().chain(["main", "master"]) {
            if self.find(name)?.is_some() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    /// The name of origin's branch if this clone has it, since a local one of that name may be stale.
    pub fn on_origin(&self, branch: &str) -> Result<String> {
        let remote = format!("origin/{branch}");
        Ok(if self.resolve(&remote)?.is_some() { remote } else { branch.to_owned() })
    }

    fn find(&self, revision: &str) -> Result<Option<(String, CommitId)>> {
        let on_origin =
            (!is_from_head(revision)).then(|| format!("origin/{}", revision.trim_start_matches("refs/heads/")));
        for name in [revision.to_owned()].into_iter().chain(on_origin) {
            if let Some(commit) = self.resolve(&name)? {
                return Ok(Some((name, commit)));
            }
        }
        Ok(None)
    }

    fn object(&self, expression: &str) -> Result<Option<ObjectId>> {
        if let Some(id) = self.with_library(|library| Ok(library.revparse_single(expression)?.id())) {
            return Ok(Some(id.into()));
        }
        let found = self.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", expression])?;
        Ok(found.map(|id| ObjectId(id.into())))
    }

    fn is_shallow(&self) -> bool {
        self.common_directory().join("shallow").exists()
    }

    fn missing(&self, revision: &str) -> Error {
        Error::usage(match revision {
            "HEAD" => "this repository has no commit yet; commit, then plan what changes afterwards".to_owned(),
            "" => "an empty name was given for a commit; check --base-ref and --head-ref".to_owned(),
            _ => {
                let usual = self.default_branch().ok().flatten();
                let hint = usual.map(|name| format!(" (the default branch is {name})")).unwrap_or_default();
                let fetch = self.fetch_line(revision);
                format!("this clone has no commit named {revision}; check the name{hint}, or fetch it:\n    {fetch}")
            }
        })
    }

    fn fetch_line(&self, revision: &str) -> String {
        let depth = if self.is_shallow() { " --unshallow" } else { "" };
        let name = without_steps(revision).trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/");
        let remotes = self.git(&["remote"]).unwrap_or_default();
        let named_remote =
            name.split_once('/').filter(|(remote, _)| remotes.lines().chain(["origin"]).any(|own| own == *remote));
        let (remote, branch) = named_remote.unwrap_or(("origin", name));
        let is_id = branch.len() >= 7 && branch.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_safe_in_a_shell =
            name.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) && !name.starts_with('-');
        match branch {
            _ if is_id && branch.len() >= 40 => format!("git fetch{depth} {remote} {branch}"),
            _ if is_id || is_from_head(branch) || !is_safe_in_a_shell => format!("git fetch{depth} origin"),
            _ if branch.starts_with("refs/") => format!("git fetch{depth} {remote} {branch}:{branch}"),
            _ => format!("git fetch{depth} {remote} {branch}:refs/remotes/{remote}/{branch}"),
        }
    }
}

fn without_steps(revision: &str) -> &str {
    revision.split(['~', '^']).next().unwrap_or_default()
}

fn is_from_head(revision: &str) -> bool {
    matches!(without_steps(revision), "HEAD" | "@")
}
