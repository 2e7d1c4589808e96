//! The checkpoint of a pull request, and the snapshot of a commit.

use camino::Utf8PathBuf;
use serde::Serialize;

use super::{Outcome, Publisher};
use crate::{
    commands::ci,
    formats::{
        baseline::{Grounds, PublicationDecision as Decision},
        checkpoint::Fingerprints,
        ci::GraphFingerprint,
        publication::{Item, ItemReason, ItemStatus, layout},
        snapshot::{Provider, SnapshotKey},
    },
    git::Repository,
    msbuild::Dotnet,
    reuse::{
        checkpoint::{self, PullRequest},
        snapshot::{self, promotion::Promotion},
        store::Store,
    },
    sys::{self, Digest, Encoding, Result},
};

const PREPARATION: &str = "preparation.json";

#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckpointOptions {
    pub pull_request_number: Option<u64>,
    pub fallback_target: Option<String>,
    pub graph_fingerprint: Option<Digest>,
    pub base_snapshot: Option<String>,
    pub staging_root: Option<Utf8PathBuf>,
    pub store_root: Option<Utf8PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SnapshotOptions {
    pub store_root: Option<Utf8PathBuf>,
    pub input_fingerprint: Option<Digest>,
    pub etp_version: Option<String>,
    pub scope: String,
    pub update_pointer: bool,
    pub green_branch: Option<(String, Provider)>,
}

impl Publisher<'_> {
    pub(super) fn checkpoint(&self) -> Result<Outcome> {
        let asked = &self.options.checkpoint;
        let (Some(repository), Some(number), Some(_), Some(_)) =
            (&self.options.repository, asked.pull_request_number, &asked.fallback_target, asked.graph_fingerprint)
        else {
            let flags = "--repository, --pull-request-number, --fallback-target-sha and --graph-fingerprint";
            return Ok(Outcome::lacking(flags));
        };
        let staging = asked.staging_root.clone().unwrap_or_else(|| self.root.path.join(layout::CHECKPOINT_STAGING));
        let files = [staging.join(PREPARATION), self.root.path.join(layout::CHECKPOINT)];
        let identity = Digest::of_value(&(repository, asked));
        self.once(Item::Checkpoint, identity, &files, || {
            let request = checkpoint::publish::CheckpointRequest {
                run_root: self.root.path.clone(),
                workspace: self.options.workspace.clone(),
                pull_request: PullRequest { repository: repository.clone(), number },
                fallback_target: asked.fallback_target.clone(),
                fingerprints: Fingerprints::of(&self.graph_fingerprint()?),
                head: None,
                graph_fingerprint: asked.graph_fingerprint,
                base_snapshot: asked.base_snapshot.clone(),
            };
            // Other flags, or another attempt, may stage other files.
            let name = format!("{:.12}", Digest::of_value(&(identity, self.log.intent_sha256)));
            let object = staging.join(&name);
            let pointer = staging.join(format!("{name}.pointer.json"));
            let store = asked.store_root.as_ref().map(Store::at);
            let receipt = checkpoint::publish::prepare(&request, store.as_ref(), &object, &pointer)?;
            Ok((outcome(receipt.decision, &receipt.grounds), receipt))
        })
    }

    pub(super) fn snapshot(&self) -> Result<Outcome> {
        let asked = &self.options.snapshot;
        if !self.root.state.build.as_ref().is_some_and(|build| build.snapshot_complete) {
            return Ok(Outcome::skipped(ItemReason::SnapshotIncomplete, "the build lacked --complete-snapshot"));
        }
        let (Some(repository), Some(store), Some(input_fingerprint), Some(version)) =
            (&self.options.repository, &asked.store_root, asked.input_fingerprint, &asked.etp_version)
        else {
            let flags = "--repository, --snapshot-store-root, --snapshot-input-fingerprint and --etp-version";
            return Ok(Outcome::lacking(flags));
        };
        if asked.update_pointer && asked.green_branch.is_none() {
            let refusal = Outcome::new(ItemStatus::Failed, "--snapshot-update-pointer needs --snapshot-green-branch");
            return Ok(refusal.because(ItemReason::PointerNeedsPromotion));
        }
        let key = SnapshotKey {
            repository: repository.clone(),
            etp_version: version.clone(),
            scope: asked.scope.clone(),
            input_fingerprint,
            commit: self.receipt.run.head_commit.clone(),
        };
        let files = [self.root.path.join(layout::SNAPSHOT)];
        self.once(Item::Snapshot, Digest::of_value(&(repository, asked)), &files, || {
            let run_root = self.root.path.clone();
            let workspace = self.options.workspace.clone();
            let source = snapshot::publish::Source::Run { run_root, workspace };
            let request = snapshot::publish::SnapshotRequest { source, key, require_complete: true };
            let publishing = snapshot::publish::Publishing {
                reuse_existing: true,
                update_pointer: asked.update_pointer,
                promotion: self.promotion()?,
            };
            let receipt = snapshot::publish::publish(&request, &Store::at(store), &publishing)?;
            Ok((outcome(receipt.decision, &receipt.grounds), receipt))
        })
    }

    fn promotion(&self) -> Result<Option<Promotion>> {
        let Some((branch, provider)) = self.options.snapshot.green_branch.clone() else { return Ok(None) };
        Ok(Some(Promotion { branch, provider, graph_fingerprint: self.graph_fingerprint()?.fingerprint }))
    }

    fn graph_fingerprint(&self) -> Result<GraphFingerprint> {
        ci::graph_fingerprint(Repository::open(self.options.workspace.as_deref())?.workspace(), &Dotnet::locate()?)
    }

    /// Does the work and writes its receipt to `files`, unless that is done for these very flags. A second receipt
    /// would differ from the first, which the archive may hold already.
    fn once<T: Serialize>(
        &self,
        item: Item,
        identity: Digest,
        files: &[Utf8PathBuf],
        work: impl FnOnce() -> Result<(Outcome, T)>,
    ) -> Result<Outcome> {
        let earlier = self.log.settling(item).filter(|attempt| {
            matches!(attempt.status, ItemStatus::Published | ItemStatus::AlreadyPresent)
                && attempt.identity_sha256 == Some(identity)
                && files.iter().all(|file| Digest::of_file(file).ok() == attempt.sha256)
        });
        let (outcome, sha256) = match earlier {
            Some(attempt) => (Outcome::done(false, "an earlier attempt did it"), attempt.sha256),
            None => {
                let (outcome, receipt) = work()?;
                let bytes = sys::encode_document(Encoding::Json, &receipt);
                files.iter().try_for_each(|file| sys::write_atomic(file, &bytes))?;
                (outcome, Some(Digest::of(bytes)))
            }
        };
        Ok(Outcome { sha256, identity_sha256: Some(identity), ..outcome })
    }
}

fn outcome(decision: Decision, grounds: &Grounds) -> Outcome {
    let status = match decision {
        Decision::Create | Decision::Publish | Decision::Published => ItemStatus::Published,
        Decision::NoOp | Decision::AlreadyPublished => ItemStatus::AlreadyPresent,
        Decision::Reject => ItemStatus::Failed,
    };
    Outcome::new(status, format!("{decision} {grounds}").trim_end())
}
