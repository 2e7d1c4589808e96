//! `etp test --store`: the results of the default branch spare tests on a developer's machine. Nothing is written to the
//! store, and nothing of it is kept in the cache.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::TestRun;
use crate::{
    build::Assembly,
    commands::workflow::store::conditions,
    formats::{
        results::SharedResults,
        reuse::{Cause, Reuse},
        selection::SelectionManifest,
    },
    git::Repository,
    model::TestId,
    pipeline::{
        results::{Outputs, Site},
        shared_results::{self, JobKind, SharedNarrowing},
    },
    reuse::{
        green_states::StoredResults,
        results::Sharing,
        shared_store::{Scope, SharedStore},
    },
    run,
    sys::{Digest, Error, Result},
};

impl TestRun<'_> {
    /// Takes more tests out of a selection, and adds them to `reuse`.
    pub(super) fn narrow_from_store(
        &self,
        selection: &mut SelectionManifest,
        reuse: &mut Reuse,
        assemblies: &[Assembly],
        has_failed: &(dyn Fn(&TestId) -> bool + Sync),
    ) -> Result<()> {
        let Self { context, plan, .. } = *self;
        let may_reuse = self.reuse && !self.options.wants_plain_run() && !selection.selections.is_empty();
        let Some(store) = self.store.filter(|_| may_reuse) else { return Ok(()) };
        let stored = match self.fetch(store) {
            Ok(stored) => stored,
            Err(error) => {
                context.events.warn(format!("the store spares no test: {error}"));
                return Ok(());
            }
        };

        let sharing = Sharing::new(None, plan.tests_may_leave_output());
        let site = Site { sharing: Some(&sharing), ..Site::of(plan) };
        let outputs = Outputs::read_at(context, site, selection, assemblies, &run::Options::default(), None)?;
        // What has happened on this machine outweighs a pass elsewhere.
        let doubts = reuse.causes.iter().filter(|(_, cause)| matches!(cause, Cause::Failed | Cause::Flaky));
        let in_doubt = BTreeSet::from_iter(doubts.map(|(test, _)| test));
        let narrowing = SharedNarrowing {
            checkout: plan.checkout(),
            selection,
            outputs: &outputs,
            list_tests: &|| plan.all_tests(),
            must_run: &|test| has_failed(test) || in_doubt.contains(test),
        };
        let (narrowed, found) = narrowing.narrow(context, stored)?;
        *selection = narrowed.manifest;

        let spared = BTreeSet::from_iter(found.reused.iter().map(|reused| &reused.test));
        reuse.causes.retain(|(test, cause)| !spared.contains(test) && !matches!(cause, Cause::NoResult));
        let explained = BTreeSet::from_iter(reuse.causes.iter().map(|(test, _)| test.clone()));
        reuse.causes.extend(found.causes.into_iter().filter(|(test, _)| !explained.contains(test)));
        reuse.reused.extend(found.reused);
        reuse.reused.sort_by(|one, other| one.test.project.cmp(&other.test.project));
        Ok(())
    }

    fn fetch(&self, store: &SharedStore) -> Result<SharedResults> {
        let build_variables = Digest::of_value(&conditions::of_build_variables());
        let kind = JobKind { scope: None, test_environment: &self.options.test_environment, build_variables };
        let key = shared_results::key(self.context, &self.plan.diff, &kind);
        let read = |name: &str| StoredResults::new(store, name, &Scope::DefaultBranch, key).read(Timestamp::now());
        let names = names_of_remotes(self.context.repository()?);
        for name in &names {
            let stored = read(name)?;
            if !stored.is_empty() {
                return Ok(stored);
            }
        }
        // A clone of a mirror or of a folder has another name than its CI system knows.
        let listed = BTreeSet::from_iter(store.contents()?.into_keys().map(|(repository, _)| repository));
        if let [only] = &Vec::from_iter(listed)[..]
            && let Some(stored) = Some(read(only)?).filter(|stored| !stored.is_empty())
        {
            return Ok(stored);
        }
        Err(Error::usage(
            "it has no results of this repository's default branch with the same etp, system, configuration, \
             properties, --test-environment and definitions of CI",
        ))
    }
}

/// What the CI systems would call the repositories that this one was cloned or forked from.
fn names_of_remotes(repository: &Repository) -> BTreeSet<String> {
    let addresses = ["upstream", "origin"].map(|remote| repository.git(&["remote", "get-url", remote]));
    addresses.iter().flatten().filter_map(|address| name_in(address)).collect()
}

fn name_in(address: &str) -> Option<String> {
    let (host, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => address.split_once(':')?,
    };
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path).to_lowercase();
    // Azure names a repository without its organization and project.
    let is_azure = path.contains("_git/") || host.ends_with("dev.azure.com") || host.ends_with("visualstudio.com");
    if is_azure { path.rsplit('/').next().map(str::to_owned) } else { Some(path) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_gives_the_name_that_its_ci_system_uses() {
        let names = [
            ("https://github.com/Acme/Shop.git", "acme/shop"),
            ("git@gitlab.example:group/inner/shop.git", "group/inner/shop"),
            ("ssh://git@host.example:2222/acme/shop/", "acme/shop"),
            ("https://acme@dev.azure.com/acme/sales/_git/Shop", "shop"),
            ("git@ssh.dev.azure.com:v3/acme/sales/shop", "shop"),
        ];
        for (address, name) in names {
            assert_eq!(name_in(address).as_deref(), Some(name));
        }
        assert_eq!(name_in("../shop"), None);
    }
}
