//! A workflow's run root as green-tree evidence. With one, etp checks for itself what the CI system only reports.

use camino::Utf8Path;
use jiff::Timestamp;

use super::{
    inner,
    manifests::Manifests,
    records::{self, Found},
    workflow::{read_preparation, reused_record},
};
use crate::{
    formats::{
        baseline::{self, BaselineRecord},
        execution::RECEIPT_FILE,
        green_tree::{self, Preparation, Proposal},
        trust::{Name, Objection, Refusal},
        workflow::{BuildStatus, WorkflowState, layout},
        workflow_receipt::{Coverage, ReusedResult, WorkflowReceipt},
    },
    reuse::{judge::Judged, run_root::RunRoot},
    sys::{self, Artifact, ArtifactTable, Digest, Encoding, Error, InnerPath},
};

/// The external input which says that a seal needs a run root's receipt.
const EVIDENCE_INPUT: (&str, &str) = ("affectedTestsEvidence", "native-terminal-v1");

/// A run root between its plan and its build.
pub(super) struct Plan {
    pub manifests: Manifests,
    /// The external inputs that the run adds to the obligation's contract.
    pub inputs: Vec<(Name, String)>,
    pub sha256: Digest,
}

/// A sealed result that stands for the tests of a run root.
pub struct Reuse {
    pub result: ReusedResult,
    pub coverage: Coverage,
    found: Found,
}

impl Reuse {
    /// Copies the record and its artifacts into a run root, and lists them.
    pub fn keep_in(&self, run_root: &Utf8Path) -> sys::Result<ArtifactTable> {
        records::copy(&self.found.record, &self.found.folder, &run_root.join(layout::REUSED))?;
        ArtifactTable::scan(run_root, &[layout::REUSED])
    }
}

impl Plan {
    pub fn open(folder: &Utf8Path, tested_tree: &str, coverage_base: &str) -> Result<Self, Refusal> {
        let rejected = |error| Objection::Plan.because(error);
        let root = RunRoot::open(folder).map_err(rejected)?;
        let WorkflowState { run, plan, build, receipt_sha256, .. } = &root.state;
        check_clean(&root.state)?;
        Objection::Plan.unless(build.is_none() && receipt_sha256.is_none(), "this run is past its plan; plan again")?;
        Objection::Plan.unless_equal("planned tree", &*run.head_tree, tested_tree)?;
        let mut manifests = planned(&root).map_err(rejected)?;
        manifests.check(&run.head_commit, &run.base_commit, run.analysis_depth)?;
        let is_whole = manifests.counts() == (plan.selection_count, plan.partitions.len());
        Objection::Plan.unless(is_whole, "the plan's counts are not those of its manifests")?;
        if *run.base_commit != *coverage_base && starts_from_checkpoint(&root.state) {
            manifests = Manifests {
                selection: root.read(layout::WHOLE_RANGE_SELECTION).map_err(rejected)?,
                partitions: root.read(layout::WHOLE_RANGE_PARTITIONS).map_err(rejected)?,
            };
        }
        let settings = root.artifact(layout::SETTINGS).map(|settings| settings.sha256.to_string());
        let inputs = [
            (EVIDENCE_INPUT.0, EVIDENCE_INPUT.1.to_owned()),
            ("plannerVersion", run.tool_version.clone()),
            ("buildProperties", run.build_properties_fingerprint.to_string()),
            ("partitionSettings", settings.unwrap_or_default()),
        ];
        let record: BaselineRecord = root.read(baseline::layout::RECORD).map_err(rejected)?;
        let conditions = record.conditions.map(|conditions| ("runConditions", conditions.to_string()));
        let inputs = inputs.into_iter().chain(conditions).map(|(name, value)| (Name::fixed(name), value)).collect();
        Ok(Self { manifests, inputs, sha256: plan_sha256(&root.state) })
    }
}

/// Copies a certified run's evidence to the artifact root. Returns the files of the build, and those of the tests.
pub(super) fn freeze_terminal(
    folder: Option<&Utf8Path>,
    preparation: &Preparation,
    artifact_root: &Utf8Path,
) -> Judged<(Vec<InnerPath>, Vec<InnerPath>)> {
    let Some(folder) = folder else {
        let inputs = &preparation.obligation.contract.external_inputs.0;
        let is_native = inputs.contains_key(&Name::fixed(EVIDENCE_INPUT.0));
        Objection::Terminal.unless(!is_native, "this obligation needs --affected-tests-run-root")?;
        return Ok(Default::default());
    };
    let root = open_prepared(folder, preparation)?;
    let receipt = root.verdict().map_err(rejected)?;
    check_certified(&receipt)?;
    let built = effective(&root).map_err(rejected)?.portable([Encoding::MessagePack; 2]);
    let mut files = Vec::from(built.map(|(name, bytes)| (name.to_owned(), bytes)));
    let build_files = files.len();
    files.push((layout::RECEIPT.to_owned(), sys::read(&inner(layout::RECEIPT).find(&root.path)?)?));
    let place = terminal_folder(Digest::of(&files[build_files].1));
    for (index, execution) in receipt.artifacts.iter().filter(|it| is_execution(it)).enumerate() {
        files.push((format!("executions/{index}/{RECEIPT_FILE}"), execution.read(&root.path)?));
    }
    records::freeze(&artifact_root.join(&place), &files)?;
    let mut paths = Vec::from_iter(files.iter().map(|(name, _)| inner(&format!("{place}/{name}"))));
    let tested = paths.split_off(build_files);
    Ok((paths, tested))
}

/// A run that reuses a result needs no receipt of its own. But if it went on and failed, the failure counts.
pub(super) fn check_unspoilt(folder: &Utf8Path, preparation: &Preparation) -> Result<(), Refusal> {
    let root = open_prepared(folder, preparation)?;
    let status = root.state.build.as_ref().map_or(BuildStatus::Succeeded, |build| build.status);
    Objection::Terminal.unless_equal("build's status", &status, &BuildStatus::Succeeded)?;
    if root.state.receipt_sha256.is_some() {
        Objection::Terminal.unless(root.verdict().map_err(rejected)?.certified, "this run is not certified")?;
    }
    Ok(())
}

/// The sealed tests of a preparation, if they are the very tests that this run's build has left to run.
pub fn reuse(root: &RunRoot, preparation_file: &Utf8Path, now: Timestamp) -> Result<Reuse, Refusal> {
    let preparation = read_preparation(preparation_file)?;
    check_prepared(&root.state, &preparation)?;
    let artifact_root = preparation_file.with_file_name(&preparation.artifact_root);
    let found = reused_record(&preparation, &artifact_root, now)?;
    let proposal = &found.record.proposal;
    let manifests = effective(root).map_err(rejected)?;
    let partitions = Vec::from_iter(manifests.partitions.github_matrix.include.iter().map(|row| row.partition));
    let sealed =
        terminal_file(proposal, layout::RECEIPT).ok_or_else(|| Objection::Terminal.because("no sealed receipt"))?;
    let receipt: WorkflowReceipt =
        sys::decode_document(&found.folder.join(&*sealed.path), &sealed.read(&found.folder)?).map_err(rejected)?;
    check_certified(&receipt)?;
    // A run that started from a checkpoint ran only the last part of the plan that both runs share.
    let base = &*proposal.obligation.scope.coverage_base;
    if *receipt.run.base_commit == *base && *root.state.run.base_commit == *base {
        for (name, bytes) in manifests.portable([Encoding::MessagePack; 2]) {
            let is_same = terminal_file(proposal, name).is_some_and(|sealed| sealed.sha256 == Digest::of(bytes));
            Objection::Terminal.unless(is_same, format_args!("this build's {name} is not that of the sealed run"))?;
        }
        let is_same = receipt.partition_coverage.succeeded == partitions;
        Objection::Terminal.unless(is_same, "other partitions were sealed")?;
    }
    let identity = &proposal.obligation.identity;
    let result = ReusedResult {
        obligation_id: identity.obligation_id.clone(),
        tested_head: identity.tested_head.clone(),
        run_id: proposal.source.run_id.clone(),
        tests: receipt.tests,
    };
    Ok(Reuse { result, coverage: Coverage { succeeded: partitions, ..Coverage::default() }, found })
}

/// The hash of the run root's receipt, if the proposal was made from one.
pub fn sealed_receipt_sha256(proposal: &Proposal) -> Option<Digest> {
    terminal_file(proposal, layout::RECEIPT).map(|receipt| receipt.sha256)
}

fn terminal_folder(receipt_sha256: Digest) -> String {
    format!("{}/{receipt_sha256:.12}", green_tree::layout::TERMINAL)
}

fn terminal_file<'a>(proposal: &'a Proposal, name: &str) -> Option<&'a Artifact> {
    let is_named = |path: &InnerPath| path.is_in(green_tree::layout::TERMINAL) && path.rsplit('/').next() == Some(name);
    proposal.artifacts().find(|artifact| is_named(&artifact.path))
}

fn is_execution(artifact: &Artifact) -> bool {
    artifact.path.is_in(layout::TEST) && artifact.path.ends_with(RECEIPT_FILE)
}

fn plan_sha256(state: &WorkflowState) -> Digest {
    Digest::of_value(&(&state.run, &state.build_properties, &state.plan))
}

fn open_prepared(folder: &Utf8Path, preparation: &Preparation) -> Result<RunRoot, Refusal> {
    let root = RunRoot::open(folder).map_err(rejected)?;
    check_prepared(&root.state, preparation)?;
    Ok(root)
}

fn check_prepared(state: &WorkflowState, preparation: &Preparation) -> Result<(), Refusal> {
    check_clean(state)?;
    let run = &state.run;
    let obligation = &preparation.obligation;
    Objection::Terminal.unless_equal("run's head", &*run.head_commit, &obligation.identity.tested_head)?;
    Objection::Terminal.unless_equal("run's tree", &*run.head_tree, &obligation.identity.tested_tree)?;
    if !starts_from_checkpoint(state) {
        Objection::Terminal.unless_equal("run's base", &*run.base_commit, &obligation.scope.coverage_base)?;
    }
    let is_same_plan = preparation.native_plan_sha256 == Some(plan_sha256(state));
    Objection::Terminal.unless(is_same_plan, "the preparation was not made from this run's plan")
}

/// Whether the run planned from a checkpoint. Together with that checkpoint, it passes the whole pull request's plan.
fn starts_from_checkpoint(state: &WorkflowState) -> bool {
    state.plan.artifacts.get(layout::WHOLE_RANGE_SELECTION).is_some()
}

fn check_clean(state: &WorkflowState) -> Result<(), Refusal> {
    Objection::Local.unless(!state.run.local, "a local run is no evidence")?;
    let is_untouched = state.build.as_ref().is_none_or(|build| build.changed_files.is_empty());
    Objection::Plan.unless(!state.run.dirty && is_untouched, "the run holds uncommitted work")
}

/// A result that was itself reused is not sealed again, or it would never expire.
fn check_certified(receipt: &WorkflowReceipt) -> Result<(), Refusal> {
    let reasons = Vec::from_iter(receipt.reason_codes.iter().map(|reason| reason.code())).join(", ");
    Objection::Terminal.unless(receipt.certified, format_args!("the run is not certified: {reasons}"))?;
    Objection::Terminal.unless(receipt.reused.is_none(), "the run started no test of its own")?;
    Objection::Terminal.unless_equal(
        "count of passed partitions",
        &receipt.completed_partitions,
        &receipt.partition_count,
    )
}

fn planned(root: &RunRoot) -> sys::Result<Manifests> {
    Ok(Manifests {
        selection: root.read(layout::PLANNED_SELECTION)?,
        partitions: root.read(layout::PLANNED_PARTITIONS)?,
    })
}

/// What is to run once the build has narrowed the plan.
fn effective(root: &RunRoot) -> sys::Result<Manifests> {
    if root.state.build.is_none() && root.state.plan.build_roots.is_empty() {
        return planned(root);
    }
    Ok(Manifests { selection: root.read(layout::SELECTION)?, partitions: root.read(layout::PARTITIONS)? })
}

fn rejected(error: Error) -> Refusal {
    Objection::Terminal.because(error)
}
