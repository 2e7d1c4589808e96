//! `--store`: a run starts from the green states that it may rely on, and a green run adds its own.
//!
//! A store only ever saves time. Whatever goes wrong with it is one warning, and more tests run.

pub mod conditions;
mod publish;
mod start;

use camino::Utf8Path;
pub use publish::publish;
pub use start::Start;

use crate::{
    git::Repository,
    reuse::{
        green_states::{CiJob, StateStore},
        store::Store,
    },
    sys::{self, Error, Result},
};

pub fn open(address: &Utf8Path) -> Result<Store> {
    if address.as_str().contains("://") {
        return Err(Error::usage(format!(
            "{address} is an address, and a store must be a folder; mount it, or restore it with your CI's cache"
        )));
    }
    Ok(Store::at(sys::absolute(address)?))
}

/// The job that this is, with its repository's part of the store.
fn job_in(store: &Store, repository: &Repository) -> Result<(CiJob, StateStore)> {
    let job = CiJob::detect(&repository.commit("HEAD")?, &default_branch(repository))?;
    let job = job.ok_or_else(|| {
        Error::usage("this is no job of GitHub Actions, GitLab CI or Azure Pipelines; use --store-root elsewhere")
    })?;
    let states = StateStore::new(store.clone(), &job.repository);
    Ok((job, states))
}

/// For a CI system that does not name it.
fn default_branch(repository: &Repository) -> String {
    if let Ok(name) = repository.git(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]) {
        return name.trim().trim_start_matches("origin/").to_owned();
    }
    let is_master = repository.commit("main").is_err() && repository.commit("master").is_ok();
    if is_master { "master" } else { "main" }.to_owned()
}
