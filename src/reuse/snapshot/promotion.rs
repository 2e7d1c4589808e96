//! Proves that a run is that of a push to a protected branch. It asks CI's variables and `origin`, and needs no token.

use crate::{
    formats::{
        baseline::{BaselineReason::PromotionUnproven, Grounds},
        snapshot::{Provider, SnapshotKey},
    },
    git::Repository,
    model::CommitId,
    reuse::{built::Halt, history},
    sys::{Digest, Result},
};

/// A request to make a snapshot the one of its branch.
#[derive(Clone, Debug)]
pub struct Promotion {
    pub branch: String,
    pub provider: Provider,
    /// The graph fingerprint of the checkout, computed by this command and not taken from a flag.
    pub graph_fingerprint: Digest,
}

impl Promotion {
    /// Proves that this CI run is a push of the commit to the branch, and returns the id of the run.
    pub(super) fn verify(&self, repository: &Repository, key: &SnapshotKey) -> Result<String, Halt> {
        let (run_id, server) = self.read_environment(key, |name| std::env::var(name).unwrap_or_default())?;
        // The address may hold a password, so neither it nor git's complaint about it is ever repeated.
        let origin = repository.git(&["config", "--get", "remote.origin.url"]).unwrap_or_default();
        let is_ours = names_repository(&origin, &server, key.repository.as_str());
        PromotionUnproven.unless(is_ours, "origin is not this repository on CI's own server")?;
        let tip = self.fetch_tip(repository).ok().flatten();
        let tip = tip.ok_or_else(|| PromotionUnproven.because(format_args!("cannot fetch {}", self.branch)))?;
        let detail = format_args!("{} is not in the first-parent history of {}", key.commit, self.branch);
        PromotionUnproven.unless(history::was_tip(repository, &key.commit, &tip)?, detail)?;
        Ok(run_id)
    }

    /// The run's id, and the address of the server.
    fn read_environment(&self, key: &SnapshotKey, read: impl Fn(&str) -> String) -> Result<(String, String), Grounds> {
        let branch = self.branch.as_str();
        let branch_ref = self.branch_ref();
        let commit = key.commit.as_str();
        let (expected, [name, run, server]) = match self.provider {
            Provider::GithubActions => (
                vec![
                    ("GITHUB_ACTIONS", "true"),
                    ("GITHUB_EVENT_NAME", "push"),
                    ("GITHUB_REF", branch_ref.as_str()),
                    ("GITHUB_SHA", commit),
                ],
                ["GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_SERVER_URL"],
            ),
            Provider::GitlabCi => (
                vec![
                    ("GITLAB_CI", "true"),
                    ("CI_PIPELINE_SOURCE", "push"),
                    ("CI_COMMIT_BRANCH", branch),
                    ("CI_COMMIT_REF_NAME", branch),
                    ("CI_COMMIT_SHA", commit),
                ],
                ["CI_PROJECT_PATH", "CI_PIPELINE_ID", "CI_SERVER_URL"],
            ),
        };
        for (variable, value) in expected {
            PromotionUnproven.unless(read(variable) == value, format_args!("{variable} is not {value}"))?;
        }
        let repository = key.repository.as_str();
        PromotionUnproven
            .unless(read(name).to_lowercase() == repository, format_args!("{name} is not {repository}"))?;
        PromotionUnproven.unless(read(run).parse::<u64>().is_ok(), format_args!("{run} is no number"))?;
        PromotionUnproven.unless(!read(server).is_empty(), format_args!("{server} is not set"))?;
        Ok((read(run), read(server)))
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn fetch_tip(&self, repository: &Repository) -> Result<Option<CommitId>> {
        let name = self.branch_ref();
        let listed = repository.git(&["ls-remote", "origin", &name])?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        let Some((tip, _)) = refs.find(|(_, listed)| *listed == name) else { return Ok(None) };
        let tip = CommitId::from(tip);
        if history::known(repository, &tip)?.is_none() {
            repository.git(&["fetch", "--quiet", "--no-tags", "origin", &name])?;
        }
        Ok(Some(tip))
    }
}

fn names_repository(origin: &str, server: &str, repository: &str) -> bool {
    let (host, path) = host_and_path(origin);
    let (server_host, prefix) = host_and_path(server);
    let path = path.strip_suffix(".git").unwrap_or(&path);
    !host.is_empty() && host == server_host && (path == repository || path == format!("{prefix}/{repository}"))
}

/// Splits `scheme://user@host:port/path` or `user@host:path`. The port is left out, since SSH and HTTPS reach the same
/// server on different ones.
fn host_and_path(address: &str) -> (String, String) {
    let address = address.to_lowercase();
    let (authority, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => address.split_once(':').unwrap_or_default(),
    };
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next());
    (host.unwrap_or_default().to_owned(), path.trim_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origin_must_be_the_repository_on_the_server() {
        let is_ours = |origin| names_repository(origin, "https://forge.invalid/", "acme/shop");
        let ours = [
            "https://forge.invalid/Acme/Shop.git",
            "https://user:secret@forge.invalid/acme/shop/",
            "git@forge.invalid:acme/shop.git",
            "ssh://git@forge.invalid:2222/acme/shop",
        ];
        let others = [
            "",
            "/forge.invalid/acme/shop",
            "https://forge.invalid/fork/acme/shop",
            "https://forge.invalid@other.invalid/acme/shop",
            "https://other.invalid/@forge.invalid/acme/shop",
        ];
        assert_eq!((ours.map(is_ours), others.map(is_ours)), ([true; 4], [false; 5]));
        assert!(names_repository("https://forge.invalid/git/acme/shop", "https://forge.invalid/git", "acme/shop"));
    }
}
