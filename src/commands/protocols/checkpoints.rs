//! `etp build-impact-delta`: validates, resolves and publishes the checkpoints of a pull request.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Answer, answer, checkout::CheckoutOptions, conclude};
use crate::{
    build::carriers::Root,
    commands::output,
    formats::{
        baseline::BaselineReason,
        checkpoint::{CheckpointPublication, Fingerprints, Position, ValidationRequest},
    },
    git::Repository,
    reuse::{
        checkpoint::{
            self, PullRequest,
            publish::{self, CheckpointRequest},
            resolve::{Object, Resolver},
        },
        store::Store,
    },
    sys::{self, Digest, Error, Result},
};

/// What every command here is given.
pub struct PullRequestOptions {
    pub pull_request: PullRequest,
    pub checkout: CheckoutOptions,
    /// The receipt is written to this file as well as printed.
    pub receipt: Option<Utf8PathBuf>,
}

/// Where the pull request stands now. A fingerprint that is not given is computed from the checkout.
pub struct PositionOptions {
    pub common: PullRequestOptions,
    /// The merge base, or the branch to find it with. If there is none, the default branch is used.
    pub target: Option<String>,
    pub head: String,
    pub schema_fingerprint: Option<Digest>,
    pub tool_fingerprint: Option<Digest>,
    pub compiler_fingerprint: Option<Digest>,
    pub graph_fingerprint: Option<Digest>,
}

pub struct ResolveOptions {
    pub position: PositionOptions,
    pub pointer: Utf8PathBuf,
    pub object: Object,
    pub base_snapshot_root: Option<Utf8PathBuf>,
    /// Where to write what `materialize` needs.
    pub validation_request: Option<Utf8PathBuf>,
}

/// The finalized run that `prepare` and `publish` make a checkpoint of.
pub struct RunOptions {
    pub common: PullRequestOptions,
    pub run_root: Utf8PathBuf,
    pub fallback_target: Option<String>,
    pub expected_head: Option<String>,
    pub expected_graph_fingerprint: Option<Digest>,
}

pub struct PrepareOptions {
    pub run: RunOptions,
    pub candidate_root: Utf8PathBuf,
    pub pointer_output: Utf8PathBuf,
    /// The folder that both outputs must lie in. If there is none, they must lie in the workspace.
    pub publication_root: Option<Utf8PathBuf>,
    /// A store whose current checkpoint the candidate is compared with. It is only read.
    pub store: Option<Store>,
}

/// Tells whether a plan may start from the checkpoint and use its carriers.
pub fn validate(position: &PositionOptions, object: &Object) -> Result<Answer> {
    let (repository, now) = position.locate()?;
    let outcome = checkpoint::validate(&repository, object, &now);
    let certified_head = outcome.map(|checkpoint| checkpoint.document.claim.position.head_sha);
    let receipt = checkpoint::validation(certified_head, &now)?;
    answer(position.common.receipt_file(), &receipt, receipt.accepted)
}

/// Decides where the pull request's plan starts. It never declines, since the merge base is always a safe start.
pub fn resolve(options: ResolveOptions) -> Result<Answer> {
    let (repository, now) = options.position.locate()?;
    let artifact_root = sys::absolute(&options.object.artifact_root)?;
    let snapshot = |_: &_| Root::open(options.base_snapshot_root.as_ref()?).ok();
    let resolver = Resolver { repository: &repository, now: &now };
    let resolved = resolver.resolve(&options.pointer, |_| Ok(options.object), snapshot)?;
    let request = ValidationRequest { schema_version: Default::default(), now, artifact_root };
    output::write(options.validation_request.as_deref(), &request)?;
    answer(options.position.common.receipt_file(), &resolved.receipt, true)
}

/// Decides where the plan starts when the host could not fetch all of a checkpoint.
pub fn resolve_unavailable(
    position: &PositionOptions,
    reason: BaselineReason,
    pointer: Option<&Utf8Path>,
) -> Result<Answer> {
    let (repository, now) = position.locate()?;
    let receipt = Resolver { repository: &repository, now: &now }.unavailable(reason, pointer)?;
    answer(position.common.receipt_file(), &receipt, true)
}

/// Adds the run's checkpoint to a store, and moves the pointer.
pub fn publish(run: &RunOptions, store: &Store) -> Result<Answer> {
    run.common.conclude(&publish::publish(&run.request()?, store)?)
}

/// Writes the run's checkpoint and its pointer, for the host's own transport.
pub fn prepare(options: &PrepareOptions) -> Result<Answer> {
    options.check_places()?;
    let request = options.run.request()?;
    let receipt = publish::prepare(&request, options.store.as_ref(), &options.candidate_root, &options.pointer_output)?;
    options.run.common.conclude(&receipt)
}

/// Tells whether the candidate may replace the existing checkpoint.
pub fn decide(position: &PositionOptions, candidate: &Object, existing: Option<&Object>) -> Result<Answer> {
    let (repository, now) = position.locate()?;
    position.common.conclude(&publish::decide(&repository, candidate, existing, &now)?)
}

impl PullRequestOptions {
    fn receipt_file(&self) -> Option<&Utf8Path> {
        self.receipt.as_deref()
    }

    fn conclude(&self, receipt: &CheckpointPublication) -> Result<Answer> {
        conclude(self.receipt_file(), receipt, receipt.decision, &receipt.grounds)
    }
}

impl PositionOptions {
    fn locate(&self) -> Result<(Repository, Position)> {
        let repository = self.common.checkout.open()?;
        let own = self.common.checkout.fingerprints(&repository)?;
        let fingerprints = Fingerprints {
            schema_fingerprint: self.schema_fingerprint.unwrap_or(own.schema_fingerprint),
            tool_fingerprint: self.tool_fingerprint.unwrap_or(own.tool_fingerprint),
            compiler_fingerprint: self.compiler_fingerprint.unwrap_or(own.compiler_fingerprint),
            graph_fingerprint: self.graph_fingerprint.unwrap_or(own.graph_fingerprint),
        };
        let now = self.common.pull_request.at(&repository, self.target.as_deref(), &self.head, fingerprints)?;
        Ok((repository, now))
    }
}

impl RunOptions {
    fn request(&self) -> Result<CheckpointRequest> {
        let checkout = &self.common.checkout;
        Ok(CheckpointRequest {
            run_root: self.run_root.clone(),
            workspace: checkout.workspace.clone(),
            pull_request: self.common.pull_request.clone(),
            fallback_target: self.fallback_target.clone(),
            fingerprints: checkout.fingerprints(&checkout.open()?)?,
            head: self.expected_head.clone(),
            graph_fingerprint: self.expected_graph_fingerprint,
            base_snapshot: None,
        })
    }
}

impl PrepareOptions {
    /// Both outputs must lie inside the boundary, and apart from every folder that the command reads.
    fn check_places(&self) -> Result<()> {
        let workspace = self.run.common.checkout.open()?.workspace().to_owned();
        let mut inputs = Vec::new();
        if let Some(store) = &self.store {
            inputs.push(sys::future_path(store.root())?);
        }
        inputs.push(sys::future_path(&self.run.run_root)?);
        let boundary = match &self.publication_root {
            Some(root) => {
                inputs.push(sys::future_path(&workspace)?);
                sys::future_path(root)?
            }
            None => workspace,
        };
        for output in [&self.candidate_root, &self.pointer_output] {
            let output = sys::future_path(output)?;
            if !output.starts_with(&boundary) || output == boundary {
                let problem = format!("is not in {boundary}; name its folder with --publication-root");
                return Err(Error::file(output, problem));
            }
            if let Some(input) = inputs.iter().find(|input| output.starts_with(input) || input.starts_with(&output)) {
                return Err(Error::file(output, format!("overlaps {input}; name a place outside it")));
            }
        }
        Ok(())
    }
}
