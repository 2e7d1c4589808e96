//! Finds the best baseline in a store: the pull request's checkpoint, else a snapshot.

use super::Baseline;
use crate::{
    commands::{
        ci::{self},
        workflow::run::VERSION,
    },
    formats::{
        baseline::{BaselineReason as Reason, RepositoryName},
        checkpoint::Claim,
        snapshot::SnapshotKey,
    },
    git::Repository,
    model::CommitId,
    pipeline::{Context, plan::PlanOptions},
    reuse::{
        checkpoint::{
            PullRequest,
            resolve::{Resolved, Resolver},
        },
        snapshot::restore,
        store::Store,
    },
    sys::{Digest, Error, Result},
};

#[derive(Clone, Debug)]
pub struct Lookup {
    pub store: Store,
    pub repository: RepositoryName,
    pub pull_request: Option<u64>,
    pub scope: String,
    pub max_distance: Option<u32>,
}

impl Baseline {
    pub(super) fn look_up(&mut self, lookup: &Lookup, context: &Context, planning: &mut PlanOptions) -> Result<()> {
        let repository = context.repository()?;
        let dotnet = context.dotnet()?;
        let fingerprints = ci::baseline::fingerprints(repository.workspace(), dotnet)?;
        let number = lookup.pull_request.unwrap_or_default();
        let pull_request = PullRequest { repository: lookup.repository.clone(), number };
        let now = pull_request.at(repository, planning.range.base_ref.as_deref(), "HEAD", fingerprints)?;
        let search = |commit: &CommitId| lookup.search(repository, commit, fingerprints.graph_fingerprint);
        if lookup.pull_request.is_some() {
            let snapshot = |claim: &Claim| restore::find(&search(&claim.base_snapshot_sha)).ok()?.1;
            let resolved = Resolver { repository, now: &now }.in_store(&lookup.store, snapshot);
            let resolved = self.tolerate(context, resolved, Reason::StoreUnavailable)?;
            self.take_resolved(resolved);
        }
        // A branch has no change of its own to start from, so it must go back to its last green commit.
        let is_branch_tip = now.base_or_merge_base_sha == now.head_sha;
        if self.required_base.is_none() {
            let max_distance = lookup.max_distance.unwrap_or(if is_branch_tip { restore::MAX_DISTANCE } else { 0 });
            let fingerprinter = |commit: &str| ci::baseline::commit_fingerprint(repository, dotnet, commit);
            let found = restore::find(&restore::SnapshotQuery {
                max_distance,
                partial: Some(&fingerprinter),
                // Any green build can be compared with, but one that moves the plan's base must have had the same settings.
                settings: (is_branch_tip || max_distance > 0).then_some(self.record.settings_fingerprint),
                ..search(&now.base_or_merge_base_sha)
            });
            let (receipt, root) = self.tolerate(context, found, Reason::SnapshotDamaged)?;
            self.take_restored(&receipt, root);
        }
        match &self.required_base {
            Some(base) => planning.range.base_ref = Some(base.to_string()),
            None => planning.force_full = is_branch_tip,
        }
        Ok(())
    }

    /// A store that cannot be read makes a plan wider, and stops nothing.
    fn tolerate<T: Default>(&mut self, context: &Context, read: Result<T>, reason: Reason) -> Result<T> {
        match read {
            Err(error @ (Error::File { .. } | Error::Io { .. })) => {
                context.events.warn(format!("the plan does without a part of the store: {error}"));
                self.record.reason_codes.push(reason);
                Ok(T::default())
            }
            read => read,
        }
    }

    fn take_resolved(&mut self, Resolved { receipt, carriers, snapshot }: Resolved) {
        self.record.reason_codes.extend(receipt.grounds.reason_codes);
        if let Some(parent) = receipt.checkpoint {
            self.take_checkpoint(parent, carriers, snapshot);
        }
    }
}

impl Lookup {
    fn search<'a>(
        &'a self,
        repository: &'a Repository,
        commit: &CommitId,
        input_fingerprint: Digest,
    ) -> restore::SnapshotQuery<'a> {
        let key = SnapshotKey {
            repository: self.repository.clone(),
            etp_version: VERSION.to_owned(),
            scope: self.scope.clone(),
            input_fingerprint,
            commit: commit.clone(),
        };
        restore::SnapshotQuery {
            store: &self.store,
            repository,
            key,
            max_distance: 0,
            partial: None,
            green_branch: None,
            settings: None,
        }
    }
}
