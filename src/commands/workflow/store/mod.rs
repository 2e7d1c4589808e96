//! `--store`: a run starts from the green states that it may rely on, and a green run adds its own.
//!
//! A store only ever saves time. Whatever goes wrong with it is one warning, and more tests run.

mod analysis;
pub mod conditions;
mod publish;
pub mod results;
mod start;

pub use publish::publish;
pub use start::{Started, start};

use crate::{
    git::Repository,
    pipeline::Events,
    reuse::{
        green_states::JobStates,
        shared_store::{CiJob, SharedStore},
    },
    sys::{Error, Result},
};

const SPARES_LESS: &str = "spares less than it could";

fn states_of_job(store: &SharedStore, repository: &Repository) -> Result<JobStates> {
    let default_branch = repository.default_branch()?.unwrap_or_else(|| "main".to_owned());
    let job = CiJob::detect(&repository.commit("HEAD")?, default_branch.trim_start_matches("origin/"))?;
    let job = job.ok_or_else(|| {
        Error::usage(
            "it is neither read nor written outside a job of GitHub Actions, GitLab CI or Azure Pipelines. On your own \
             machine run `etp test`, and on another CI system pass --store-root in place of --store",
        )
    })?;
    Ok(JobStates { store: store.clone(), job })
}

/// The value, or none after a warning that starts with what the fault costs.
fn tolerate<T>(store: &SharedStore, events: &Events, cost: &str, result: Result<T>) -> Option<T> {
    if let Err(error) = &result
        && store.is_first_fault()
    {
        events.warn(format!("the store {cost}: {error}"));
    }
    result.ok()
}
