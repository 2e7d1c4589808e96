//! `etp.affected-tests-workflow-state.v3`: what the stages of one run hand to one another, in its run root.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{refinement::Decision, schema, selection::AnalysisDepth};
use crate::{
    model::{CommitId, RepoPath, codes, test_filter::TestFilter},
    sys::{ArtifactTable, Digest},
};

schema!(pub StateSchema = "etp.affected-tests-workflow-state.v3");
schema!(pub BuildSetSchema = "etp.build-set.v1");
schema!(pub TestRecordSchema = "etp.affected-tests-execution.v1");

/// Paths from a run root.
pub mod layout {
    pub const STATE: &str = "workflow-state.json";
    pub const RECEIPT: &str = "affected-tests-receipt.json";
    pub const SUMMARY: &str = "summary.md";

    pub const INPUTS: &str = "inputs";
    pub const SETTINGS: &str = "inputs/partition-settings.json";
    pub const HISTORY: &str = "inputs/test-durations.mpack";
    /// Only in a run that was planned with `--store`.
    pub const STORE_START: &str = "inputs/store-start.json";
    /// The results of a store that may stand for tests of this run.
    pub const RECORDED_RESULTS: &str = "inputs/recorded-results.mpack";
    /// A carrier root.
    pub const BASE_CARRIERS: &str = "inputs/build-impact-base";

    pub const PLAN: &str = "plan";
    pub const CI_PLAN: &str = "plan/ci-plan.mpack";
    pub const GRAPH: &str = "plan/graph.mpack";
    pub const PLANNED_SELECTION: &str = "plan/selection.mpack";
    pub const PLANNED_PARTITIONS: &str = "plan/partitions.mpack";
    /// In a shadow run, whose planned selection is the whole suite: what the changes selected.
    pub const PLANNED_SHADOWED_SELECTION: &str = "plan/shadowed-selection.mpack";
    /// In a run that starts from a checkpoint: the plan from the pull request's merge base.
    pub const WHOLE_RANGE_SELECTION: &str = "plan/whole-range-selection.mpack";
    pub const WHOLE_RANGE_PARTITIONS: &str = "plan/whole-range-partitions.mpack";
    pub const PLAN_SUMMARY: &str = "plan/summary.md";

    pub const BUILD: &str = "build";
    /// What is to run, after refinement.
    pub const SELECTION: &str = "build/selection.mpack";
    pub const PARTITIONS: &str = "build/partitions.mpack";
    /// In a shadow run: what would have run, after refinement.
    pub const SHADOWED_SELECTION: &str = "build/shadowed-selection.mpack";
    pub const REFINEMENT: &str = "build/refinement.json";
    /// The tests that those results stand for.
    pub const REUSED_TESTS: &str = "build/reused-tests.mpack";
    /// The artifact table of the test modules' folders.
    pub const MODULES: &str = "build/modules.mpack";
    /// A carrier root, with the projects that this run built.
    pub const CARRIERS: &str = "build/build-impact";
    /// MSBuild's `ArtifactsPath`. No table holds all of it.
    pub const OUTPUTS: &str = "out";

    pub const TEST: &str = "test";
    /// The name of a `TestRecord`, beside an execution's receipt.
    pub const TEST_RECORD: &str = "test-record.json";
    /// The name of the results that an execution has recorded, in the same place.
    pub const MADE_RESULTS: &str = "recorded-results.mpack";

    /// The sealed record that stands for the tests, with its artifacts.
    pub const REUSED: &str = "reused";

    pub const DURATIONS: &str = "durations/etp-test-durations.mpack";
}

/// A document with the hash of its own content, so that an edit shows. It proves nothing against a forger.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Checked<T> {
    #[serde(flatten)]
    content: T,
    content_sha256: Digest,
}

impl<T: Serialize> Checked<T> {
    pub fn new(content: T) -> Self {
        Self { content_sha256: Digest::of_value(&content), content }
    }

    pub fn intact(self) -> Option<T> {
        (Digest::of_value(&self.content) == self.content_sha256).then_some(self.content)
    }
}

/// The test stage never writes it, so the results of several machines are gathered by copying their `test` folders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WorkflowState {
    pub schema_version: StateSchema,
    #[serde(flatten)]
    pub run: RunIdentity,
    /// Those whose values cannot be secret.
    pub build_properties: BTreeMap<String, String>,
    /// The names of the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_properties: Vec<String>,
    #[serde(default, skip_serializing_if = "AnalysisCache::is_usual")]
    pub analysis_cache: AnalysisCache,
    /// How the work tree differed from the head commit. A deleted file has no hash.
    pub uncommitted: BTreeMap<RepoPath, Option<Digest>>,
    pub plan: PlanRecord,
    /// The current build attempt, from the moment that it starts.
    pub build: Option<BuildRecord>,
    /// The hash of the terminal receipt, once finalization has closed the attempt.
    pub receipt_sha256: Option<Digest>,
}

/// What the plan's flags said about the cache. It holds for the later stages too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AnalysisCache {
    /// Absolute. The user's cache folder, if none.
    pub directory: Option<Utf8PathBuf>,
    pub off: bool,
    pub required: bool,
}

impl AnalysisCache {
    fn is_usual(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RunIdentity {
    pub run_id: String,
    pub tool_version: String,
    pub started_at_utc: Timestamp,
    pub base_ref: String,
    /// The merge base.
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    pub head_tree: String,
    /// Whether the work tree held anything but the head commit.
    pub dirty: bool,
    /// Whether the run used a developer's incremental build or imported baseline.
    pub local: bool,
    /// The hash of the ZIP that an imported baseline came from.
    pub local_baseline: Option<Digest>,
    pub analysis_depth: AnalysisDepth,
    pub graph_fingerprint: Digest,
    pub build_properties_fingerprint: Digest,
    pub input_policy_sha256: Option<Digest>,
    /// Only the tests that match it run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<TestFilter>,
    /// If any are named, the tests of other target frameworks do not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frameworks: Vec<String>,
}

impl RunIdentity {
    /// Whether the user has left out tests that the changes may break.
    pub fn is_limited(&self) -> bool {
        self.filter.is_some() || !self.frameworks.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PlanRecord {
    pub selection_count: usize,
    /// Those with work.
    pub partitions: Vec<u32>,
    /// If there are none, the run needs neither a build nor a test stage.
    pub build_roots: Vec<RepoPath>,
    /// Whether any test can see code that reaches files outside its output folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tests_may_leave_output: bool,
    pub effective_plan_inputs: EffectivePlanInputs,
    /// When the duration baseline was made, if that is known.
    pub duration_baseline_created_at_utc: Option<Timestamp>,
    pub phase_timings: Vec<PhaseTiming>,
    pub elapsed_milliseconds: u64,
    /// All of `inputs` and `plan`.
    pub artifacts: ArtifactTable,
}

/// Equal inputs give equal selections, in any folder of any machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct EffectivePlanInputs {
    pub inputs: BTreeMap<String, String>,
    pub inputs_sha256: Digest,
    pub cache_state: String,
    pub budget_outcome: String,
    /// Of the inputs, the cache state and the budget outcome.
    pub effective_inputs_sha256: Digest,
    pub selection_sha256: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PhaseTiming {
    pub phase: Phase,
    pub elapsed_milliseconds: u64,
    pub details: BTreeMap<String, String>,
}

codes! {
    pub enum Phase {
        RefResolution = "ref-resolution",
        InputCapture = "input-capture",
        PlanResolution = "plan-resolution",
        Partitioning = "partitioning",
        PlanPublication = "plan-publication",
        StateValidation = "state-validation",
        PrebuildDecision = "prebuild-decision",
        PrebuildProducerBuild = "prebuild-producer-build",
        PrebuildRefinement = "prebuild-refinement",
        BootstrapBuild = "bootstrap-build",
        SelectedBuild = "selected-build",
        SnapshotCompletion = "snapshot-completion",
        CarrierExtraction = "carrier-extraction",
        PostBuildRefinement = "post-build-refinement",
        ModuleBinding = "module-binding",
        SupplementalBuild = "supplemental-build",
        Preparation = "preparation",
        Execution = "execution",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct BuildRecord {
    pub schema_version: BuildSetSchema,
    /// Test results count only for the attempt that they name.
    pub attempt_id: String,
    pub status: BuildStatus,
    pub mode: BuildMode,
    /// The stable root of a local build.
    pub output_root: Option<Utf8PathBuf>,
    /// Why the build used the repository's own `bin` and `obj`, if no flag asked for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_layout: Option<LayoutReason>,
    /// The checkout and the root of the modules, as the building machine named them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_in: Vec<Utf8PathBuf>,
    pub steps: Vec<BuildStep>,
    pub prebuild_decision: PrebuildDecision,
    pub refinement: Decision,
    /// Whether the base carriers and the built ones together cover every test project and all that it references.
    pub snapshot_complete: bool,
    pub selection_count: usize,
    /// Those with work.
    pub partitions: Vec<u32>,
    /// The files of the checkout that changed while the build ran.
    pub changed_files: Vec<RepoPath>,
    pub phase_timings: Vec<PhaseTiming>,
    pub elapsed_milliseconds: u64,
    /// All of `build`.
    pub artifacts: ArtifactTable,
}

codes! {
    #[derive(Default)]
    pub enum BuildStatus {
        /// It still runs, or was killed.
        #[default]
        Started = "started",
        Succeeded = "succeeded",
        Failed = "failed",
        /// It compiled, but its evidence does not allow the plan to run.
        Rejected = "rejected",
    }
}

codes! {
    #[derive(Default)]
    pub enum BuildMode {
        /// Build from nothing, into the run root
        #[default]
        Isolated = "isolated",
        /// Compile everything again in the repository's own bin and obj folders, and leave it there
        InPlace = "in-place",
        /// Build into a root that outlives the run. This certifies nothing
        LocalIncremental = "local-incremental",
    }
}

codes! {
    pub enum LayoutReason {
        /// A project names a file in another's `bin` folder.
        NamedOutput = "project-names-another-output",
        OwnOutputPath = "project-sets-its-output-path",
        TestsLeaveOutput = "tests-may-leave-their-output",
    }
}

codes! {
    /// Whether the changed projects were built first, to find test projects that need no build.
    #[derive(Default)]
    pub enum PrebuildDecision {
        #[default]
        Disabled = "prebuild-disabled",
        NoBaseline = "prebuild-no-baseline",
        TooLittleToAvoid = "prebuild-too-little-to-avoid",
        Split = "prebuild-split",
    }
}

/// One restore and one MSBuild graph.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct BuildStep {
    pub phase: Phase,
    pub roots: Vec<RepoPath>,
    /// Those that MSBuild reported as built or up to date.
    pub projects: Vec<RepoPath>,
    pub restore_milliseconds: u64,
    pub build_milliseconds: u64,
    /// The first is the likeliest cause.
    pub errors: Vec<String>,
}

/// Written last by a test stage. Without it, an execution's folder counts for nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestRecord {
    pub schema_version: TestRecordSchema,
    pub attempt_id: String,
    /// The files of the checkout that differed from the plan's when the tests started.
    pub changed_files: Vec<RepoPath>,
    /// The projects that this job built again, since their modules named a folder of the building machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rebuilt_projects: Vec<RepoPath>,
    /// The hash of this job's `--test-environment`, if the plan was given another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unplanned_test_environment: Option<Digest>,
    /// The execution's receipt and reports, from the record's folder.
    pub artifacts: ArtifactTable,
}

impl BuildStep {
    pub fn milliseconds(&self) -> u64 {
        self.restore_milliseconds + self.build_milliseconds
    }
}
