//! `etp build-impact-snapshot`: keeps the carriers of a green commit, and fetches them for a later plan.

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Answer, answer,
    checkout::{self, CheckoutOptions, commit_id},
    conclude,
};
use crate::{
    commands::ci,
    formats::{
        baseline::RepositoryName,
        snapshot::{Provider, SnapshotKey},
    },
    git::Repository,
    pipeline::ContextOptions,
    report,
    reuse::{
        overlay::check_prepared,
        snapshot::{
            promotion::Promotion,
            publish::{self, Publishing, SnapshotRequest, Source, Staging},
            restore::{self, Fingerprinter, SnapshotQuery},
        },
        store::Store,
    },
    sys::{Digest, Result},
};

/// Says where in a store a snapshot is kept.
pub struct KeyOptions {
    pub repository: RepositoryName,
    pub etp_version: String,
    pub scope: String,
    /// The hash of the build graph. If there is none, that of the checkout is computed.
    pub input_fingerprint: Option<Digest>,
    /// Any name of the commit.
    pub commit: String,
}

pub struct RestoreOptions {
    pub checkout: CheckoutOptions,
    pub store: Store,
    pub key: KeyOptions,
    pub max_ancestor_distance: u32,
    /// Whether a snapshot of another build graph will do.
    pub allow_other_graph: bool,
    pub green_branch: Option<String>,
    pub output_root: Utf8PathBuf,
    pub receipt: Option<Utf8PathBuf>,
}

/// Describes the snapshot that `prepare` and `publish` make.
pub struct CandidateOptions {
    pub checkout: CheckoutOptions,
    pub context: ContextOptions,
    /// A finalized run to take the carriers from. If there is none, they come from `carrier_roots`.
    pub run_root: Option<Utf8PathBuf>,
    /// Oldest first.
    pub carrier_roots: Vec<Utf8PathBuf>,
    pub prepare_manifest: Option<Utf8PathBuf>,
    pub key: KeyOptions,
    pub require_complete: bool,
    pub receipt: Option<Utf8PathBuf>,
}

pub struct PublishOptions {
    pub candidate: CandidateOptions,
    pub store: Store,
    pub reuse_existing: bool,
    /// The branch whose green pointer moves to the snapshot, once the provider's variables prove a push to it.
    pub green_branch: Option<String>,
    pub provider: Provider,
}

/// Prints the hash of the build graph that snapshots are kept under.
pub fn fingerprint(checkout: &CheckoutOptions) -> Result<Answer> {
    let fingerprint = checkout.graph_fingerprint(&checkout.open()?)?;
    report::print(format!("{fingerprint}\n"))?;
    Ok(Answer::Accepted)
}

/// Finding no snapshot is accepted too: the receipt says so, and the caller plans without one.
pub fn restore(options: &RestoreOptions) -> Result<Answer> {
    let checkout = &options.checkout;
    let repository = &checkout.open()?;
    let fingerprinter = |commit: &str| ci::baseline::commit_fingerprint(repository, &checkout.dotnet()?, commit);
    let query = SnapshotQuery {
        store: &options.store,
        repository,
        key: options.key.resolve(checkout, repository)?,
        max_distance: options.max_ancestor_distance,
        partial: options.allow_other_graph.then_some(&fingerprinter as Fingerprinter),
        green_branch: options.green_branch.as_deref(),
        settings: None,
    };
    let receipt = restore::restore(&query, &options.output_root)?;
    answer(options.receipt.as_deref(), &receipt, true)
}

/// Writes the snapshot into a folder, for the host's own transport.
pub fn prepare(candidate: &CandidateOptions, staging: &Staging) -> Result<Answer> {
    let request = candidate.request(&candidate.checkout.open()?)?;
    let receipt = publish::prepare(&request, staging)?;
    conclude(candidate.receipt_file(), &receipt, receipt.decision, &receipt.grounds)
}

/// Adds the snapshot to a store.
pub fn publish(options: &PublishOptions) -> Result<Answer> {
    let candidate = &options.candidate;
    let repository = candidate.checkout.open()?;
    let request = candidate.request(&repository)?;
    let mut publishing = Publishing { reuse_existing: options.reuse_existing, update_pointer: true, promotion: None };
    if let Some(branch) = options.green_branch.clone() {
        let graph_fingerprint = candidate.checkout.graph_fingerprint(&repository)?;
        publishing.promotion = Some(Promotion { branch, provider: options.provider, graph_fingerprint });
    }
    let receipt = publish::publish(&request, &options.store, &publishing)?;
    conclude(candidate.receipt_file(), &receipt, receipt.decision, &receipt.grounds)
}

impl CandidateOptions {
    fn request(&self, repository: &Repository) -> Result<SnapshotRequest> {
        let key = self.key.resolve(&self.checkout, repository)?;
        check_prepared(self.prepare_manifest.as_deref(), None, &key.commit)?;
        let source = match self.run_root.clone() {
            Some(run_root) => Source::Run { run_root, workspace: self.checkout.workspace.clone() },
            None => Source::Roots {
                folders: self.carrier_roots.clone(),
                checkout: Box::new(checkout::survey(&self.context)?),
            },
        };
        Ok(SnapshotRequest { source, key, require_complete: self.require_complete })
    }

    fn receipt_file(&self) -> Option<&Utf8Path> {
        self.receipt.as_deref()
    }
}

impl KeyOptions {
    fn resolve(&self, checkout: &CheckoutOptions, repository: &Repository) -> Result<SnapshotKey> {
        let input_fingerprint = match self.input_fingerprint {
            Some(given) => given,
            None => checkout.graph_fingerprint(repository)?,
        };
        Ok(SnapshotKey {
            repository: self.repository.clone(),
            etp_version: self.etp_version.clone(),
            scope: self.scope.clone(),
            input_fingerprint,
            commit: commit_id(repository, &self.commit)?,
        })
    }
}
