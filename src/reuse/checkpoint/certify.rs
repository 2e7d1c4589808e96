//! Makes a checkpoint: from a run of etp's workflow, or from the receipts of a script's own build and tests.

use camino::{Utf8Path, Utf8PathBuf};

use super::{PullRequest, check_receipts, standing};
use crate::{
    build::carriers::{Requirements, Root, test_closure},
    formats::{
        baseline::{self, BaselineReason as Reason},
        carrier_index::CarrierIndex,
        checkpoint::{
            Checkpoint, CheckpointPointer, Claim, ComposeRequest, ExecutionKind, ExternalExecution, Fingerprints,
            Position, Receipts, files,
        },
        ci::PlanOutcome,
        delta::Delta,
        selection::SelectionManifest,
        workflow::layout,
    },
    model::{CommitId, RepoPath},
    reuse::{
        archive::{self, Files},
        built::{Built, GreenRun, Halt, Surveyed},
        history,
        overlay::Bundled,
    },
    sys::{self, Artifact, Digest, Encoding, Result},
};

/// What `compose` is given.
pub struct Composition<'a> {
    pub request: &'a Utf8Path,
    pub parent: Option<&'a Utf8Path>,
    /// Carrier roots, built from the head.
    pub fragments: &'a [Utf8PathBuf],
    pub artifact_root: &'a Utf8Path,
    pub fingerprints: Fingerprints,
}

struct Draft<'a> {
    built: &'a Built,
    claim: Claim,
    receipts: Receipts,
    snapshot: Option<CarrierIndex>,
    /// The checkpoint that the plan may have started from.
    parent: Option<CheckpointPointer>,
    /// A commit with a snapshot that the plan may have started from.
    green_base: Option<CommitId>,
}

/// Makes the checkpoint of a green run, and returns its pointer and the files of its object.
///
/// `current` is the store's pointer. The run may have planned from that head without using its carriers.
pub fn of_run(
    run: &GreenRun,
    position: Position,
    as_seed: bool,
    current: Option<&CheckpointPointer>,
) -> Result<(CheckpointPointer, Files), Halt> {
    let GreenRun { files: root, receipt, baseline, built } = run;
    require_carriers(built, &root.read(layout::SELECTION)?)?;
    let (receipts, mut object) = receipts_of(run)?;
    let settings_fingerprint = Some(baseline.settings_fingerprint);
    let current = current.filter(|current| current.claim.settings_fingerprint == settings_fingerprint);
    let draft = Draft {
        built,
        claim: Claim {
            position,
            settings_fingerprint,
            started_at_utc: Some(receipt.run.started_at_utc),
            ..Claim::default()
        },
        receipts,
        snapshot: root.read_optional(baseline::layout::SNAPSHOT_INDEX)?.filter(|_| !as_seed),
        parent: baseline.parent.clone().or(current.cloned()),
        green_base: baseline.commit.clone().filter(|_| baseline.parent.is_none()),
    };
    let read = |receipt: &Artifact| {
        Ok(object.iter().find(|(name, _)| *name == *receipt.path).map(|(_, bytes)| bytes.clone()).unwrap_or_default())
    };
    let checkpoint = draft.certify(read)?;
    object.push(archive::file(files::MANIFEST, checkpoint.encode(Encoding::MessagePack)));
    Ok((checkpoint.document.pointer(), object))
}

/// Rejects a build that lacks the carriers of a test project that ran, or of a project that it references.
fn require_carriers(built: &Built, ran: &SelectionManifest) -> Result<(), Halt> {
    let graph = &built.graph;
    let closure = graph.closure(ran.selections.iter().filter_map(|selected| graph.find(&selected.project_path)));
    let mut projects = test_closure(graph);
    projects.retain(|path| graph.find(path).is_some_and(|id| closure.contains(&id)));
    built.require(&built.root, &Requirements { projects, ..Requirements::default() })?;
    Ok(())
}

fn receipts_of(GreenRun { files: root, built, .. }: &GreenRun) -> Result<(Receipts, Files)> {
    let workflow = archive::file(files::WORKFLOW, sys::read(&root.path.join(layout::RECEIPT))?);
    let plan = archive::file(files::PLAN, sys::read(&root.path.join(layout::CI_PLAN))?);
    let [build, test] =
        [(files::BUILD, ExecutionKind::Build), (files::TEST, ExecutionKind::Test)].map(|(name, kind)| {
            let execution = ExternalExecution {
                schema_version: Default::default(),
                kind,
                head_sha: built.commit.clone(),
                exit_code: 0,
                native_workflow_sha256: Some(Digest::of(&workflow.1)),
            };
            archive::file(name, sys::encode_document(Encoding::Json, &execution))
        });
    let receipts = Receipts {
        plan: archive::artifact(&plan),
        build: archive::artifact(&build),
        test: archive::artifact(&test),
        native_workflow: Some(archive::artifact(&workflow)),
    };
    Ok((receipts, vec![plan, build, test, workflow]))
}

impl Composition<'_> {
    pub fn compose(&self, checkout: Surveyed) -> Result<Bundled<Checkpoint>, Halt> {
        let request: ComposeRequest = sys::read_settings(self.request)?;
        let beside = |folder: &Utf8PathBuf| Root::open(&self.request.with_file_name("").join(folder));
        let snapshot = request.base_snapshot_root.as_ref().map(beside).transpose()?;
        let parent = self.parent.map(Bundled::<Checkpoint>::read).transpose()?;
        let earlier = match &parent {
            Some(parent) => Some(parent.root(snapshot.as_ref())?),
            None => snapshot.clone(),
        };
        let built = Built::of_roots(checkout, Vec::from_iter(earlier), self.fragments)?;
        let detail = format_args!("{} is checked out, not {}", built.commit, request.head_sha);
        Reason::CheckoutDiffers.unless(built.commit == request.head_sha, detail)?;
        built.require(&built.root, &Requirements { projects: self.fragment_projects()?, ..Requirements::default() })?;

        let pull_request = PullRequest { repository: request.repository, number: request.pull_request_number };
        let target = Some(request.base_or_merge_base_sha.as_str());
        let position = pull_request.at(&built.repository, target, &built.commit, self.fingerprints)?;
        let parent = parent.map(|parent| parent.document.pointer());
        if let Some(parent) = &parent {
            standing(&built.repository, &parent.claim.position, &position)?;
        }
        let snapshot = snapshot.map(|snapshot| snapshot.index);
        let green_base = snapshot.as_ref().and_then(|snapshot| snapshot.commit.clone());
        let claim = Claim { position, ..Claim::default() };
        let draft = Draft { built: &built, claim, receipts: request.receipts, snapshot, parent, green_base };
        draft.certify(|receipt| Ok(receipt.read(self.artifact_root)?))
    }

    fn fragment_projects(&self) -> Result<Vec<RepoPath>> {
        let roots = self.fragments.iter().map(|folder| Root::open(folder)).collect::<Result<Vec<_>>>()?;
        Ok(Root::compose(roots).index.projects.into_keys().collect())
    }
}

impl Draft<'_> {
    fn certify(mut self, read: impl Fn(&Artifact) -> Result<Vec<u8>>) -> Result<Bundled<Checkpoint>, Halt> {
        let plan = check_receipts(&self.receipts, &self.built.commit, read)?;
        if plan.outcome != Some(PlanOutcome::ForcedFull) {
            self.justify(&plan.base_commit)?;
        }
        let snapshot = self.snapshot.filter(|snapshot| snapshot.commit.is_some());
        self.claim.base_content_sha256 = snapshot.as_ref().map(Digest::of_value);
        let snapshot = snapshot.unwrap_or_default();
        self.claim.base_snapshot_sha = snapshot.commit.clone().unwrap_or_else(|| self.built.commit.clone());
        let delta = Delta::between(&snapshot, &self.built.root.index);
        let named = delta.carriers();
        let checkpoint =
            Checkpoint { schema_version: Default::default(), claim: self.claim, receipts: self.receipts, delta };
        Ok(Bundled::new(checkpoint, &named, &snapshot, &self.built.root)?)
    }

    /// Rejects a plan that may have left out an earlier change of the pull request.
    fn justify(&mut self, planned_from: &CommitId) -> Result<(), Halt> {
        let repository = &self.built.repository;
        let merge_base = &self.claim.position.base_or_merge_base_sha;
        let is_green = self.green_base.as_ref() == Some(planned_from);
        if planned_from == merge_base || (is_green && history::precedes(repository, planned_from, merge_base)?) {
            return Ok(());
        }
        let Some(parent) = self.parent.as_ref().filter(|parent| parent.head() == planned_from) else {
            let detail = format!("the plan starts at {planned_from}, which is neither the merge base nor a checkpoint");
            return Err(Reason::PlanBaseUnproven.because(detail).into());
        };
        standing(repository, &parent.claim.position, &self.claim.position)?;
        self.claim.parent_certified_head_sha = Some(planned_from.clone());
        self.claim.parent_checkpoint_fingerprint = Some(parent.checkpoint_fingerprint);
        Ok(())
    }
}
