//! What ownership finds out about each changed path.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::policy::PolicySchema;
use crate::{
    model::{ChangeKind, RepoPath, codes, project::ProjectId},
    sys::Digest,
};

/// What the changed paths mean for the selection: the input of `select`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Impact {
    /// Projects that are affected as a whole. Every test of these and of their dependants is selected.
    pub projects: Vec<ProjectImpact>,
    /// Projects whose code stays as it was, with the reason `BuildOnly` or `AssemblyInformation`, or changes only
    /// in `sources`, with the reason `CompiledCode`.
    pub rebuilt: Vec<ProjectImpact>,
    /// Changed C# files, once for each project that compiles them at the base or the head.
    pub sources: Vec<SourceImpact>,
    /// Changed files that a test may read as data.
    pub data: Vec<DataImpact>,
    /// For the projects that had other preprocessor symbols at the base.
    pub old_symbols: BTreeMap<ProjectId, OldSymbols>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OldSymbols {
    pub sets: Vec<Vec<String>>,
    /// The sources that test a symbol which came or went. All that they declare has changed.
    pub files: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectImpact {
    pub project: ProjectId,
    pub file: RepoPath,
    pub reason: InputReason,
    /// The cause, in words for the summary.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceImpact {
    pub project: ProjectId,
    pub file: RepoPath,
    pub at_base: bool,
    pub at_head: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataImpact {
    pub file: RepoPath,
    /// Test source files whose reviewed ownership record shows that their tests do not read this file.
    pub spared_readers: Vec<RepoPath>,
    /// Test source files whose tests are declared to read it.
    pub declared_readers: Vec<RepoPath>,
    /// The other files whose names lead code to this one. `None` if code may come by it under any name.
    pub named_with: Option<Vec<RepoPath>>,
}

/// The part of a selection manifest that ownership writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct InputReport {
    /// Whether the changes came from `--assume-changed`. Such a plan says nothing of the real diff.
    pub changes_assumed: bool,
    pub input_policy: Option<PolicyEvidence>,
    /// One for each changed path.
    pub input_outcomes: Vec<InputOutcome>,
    /// The changed paths that the policy took out of the plan.
    pub ignored_inputs: Vec<RepoPath>,
    pub central_package_changes: Vec<CentralPackageChange>,
    pub solution_changes: Vec<SolutionChange>,
    /// The test source files whose ownership record is valid.
    pub checked_input_owners: Vec<RepoPath>,
    pub rejected_input_owners: Vec<RejectedOwner>,
    /// What the user should know of the settings, such as a glob that matches nothing.
    pub input_notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PolicyEvidence {
    pub schema_version: PolicySchema,
    pub path: RepoPath,
    pub sha256: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct InputOutcome {
    pub path: RepoPath,
    pub outcome: Outcome,
    pub reasons: Vec<InputReason>,
    /// The projects that it reaches directly.
    pub projects: Vec<RepoPath>,
    /// The setting that took it out of the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

codes! {
    /// The most that a changed path selects. Each but `Ignored` includes the tests that may read it as data.
    pub enum Outcome {
        Ignored = "ignored",
        Readers = "readers",
        /// The tests that reach the code that changed in it.
        Code = "code",
        /// Its projects are built again. Only the tests that can see a new version or description are selected.
        Build = "build",
        /// Every test of its projects and of their dependants.
        Projects = "projects",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CentralPackageChange {
    pub file: RepoPath,
    pub package_id: String,
    pub change: ChangeKind,
    pub base_version: Option<String>,
    pub head_version: Option<String>,
    pub consumers: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SolutionChange {
    pub solution: RepoPath,
    /// The project entry, unless the change is to the solution as a whole.
    pub entry: Option<RepoPath>,
    pub classification: InputReason,
    pub detail: String,
    /// The projects that it affects, before their dependants are added.
    pub projects: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RejectedOwner {
    pub file: RepoPath,
    pub reason: RecordFault,
    pub detail: String,
}

impl fmt::Display for RejectedOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} [{}]", self.file, self.detail, self.reason)
    }
}

codes! {
    /// Why an ownership record spares no test.
    pub enum RecordFault {
        Malformed = "ownership-record-malformed",
        Duplicated = "ownership-record-duplicated",
        FileMissing = "ownership-record-file-missing",
        EnvironmentSet = "ownership-record-environment-set",
        StaleSources = "ownership-record-stale-sources",
        StaleContext = "ownership-record-stale-context",
    }
}

codes! {
    /// Reasons that come from what kind of file changed, and who reads it. docs/selection.md explains each.
    pub enum InputReason {
        Source = "csharp-source",
        MarkupSource = "markup-source",
        OtherLanguageSource = "other-language-source",
        LinkedFile = "symbolic-link",

        ProjectFile = "project-file",
        ProjectReference = "project-reference",
        ProjectEvaluationFailed = "project-evaluation-failed",
        BuildImport = "build-import",
        GlobalBuildFile = "global-build-file",
        AnalyzerConfig = "analyzer-config",
        BuildFileNoOp = "build-file-no-op",
        BuildFileMalformed = "build-file-malformed",
        BuildOnly = "diagnostics-or-packaging",
        AssemblyInformation = "assembly-information",

        ProjectInput = "project-input",
        ConventionInput = "convention-input",
        NamedInput = "named-build-input",
        BuildTool = "build-tool",

        CentralPackageNoOp = "central-package-no-op",
        CentralPackageEntry = "central-package-entry-impact",
        CentralPackageConsumer = "central-package-consumer",
        CentralPackagePinning = "central-package-transitive-pinning",
        CentralPackageProperty = "central-package-property-value-unproven",
        CentralPackageUnproven = "central-package-change-unproven",

        SolutionNoOp = "solution-layout-no-op",
        SolutionEntryAdded = "solution-entry-added",
        SolutionEntryRemoved = "solution-entry-removed",
        SolutionUnclassified = "solution-change-unclassified",
        SolutionMember = "solution-member-impact",
        SolutionMemberUnknown = "solution-member-graph-incomplete",
        SolutionMalformed = "solution-layout-evaluation-incomplete",

        TestExecutionConfig = "test-execution-config",
        TopLevelTestFallback = "TopLevelTestFallback",
        Workflow = "github-workflow",
        CiInfrastructure = "ci-infrastructure",
        NoKnownConsumer = "data-input-no-known-consumer",
        DeclaredConsumer = "declared-input-consumer",
        DeclaredConsumerUnknown = "declared-input-consumer-unknown",

        ControlPlane = "declared-control-plane-input",
        NeutralMarkdown = "declared-test-neutral-markdown",
        Ignored = "input-policy-ignored",
        IgnoredUnevaluated = "UnevaluatedInputIgnoreRiskAccepted",

        /// The project hooks something onto `dotnet test`.
        TestHook = "dotnet-test-hook",
        /// A file was saved after the plan was made.
        ChangedDuringBuild = "changed-during-build",
        /// The base is the head itself, so no commit is known to be good.
        NoBase = "no-base-to-compare",
        /// Every test was asked for, whatever changed.
        ForcedFull = "forced-full",
        /// Selecting saves less than the user asked for.
        EconomicFallback = "economic-full-suite",
        /// The store knows no green commit of the default branch to start from.
        NoGreenState = "no-green-state",
        /// The test has failed in this checkout, and has not passed there since.
        FailedLastTime = "failed-last-time",
        /// When it last ran, the test used a member or a file that has changed.
        TraceTouchesChange = "trace-touches-change",
        SelectionBudget = "semantic-fallback-candidate-scope",
        ProjectBudget = "project-impact-budget-fallback-candidate-scope",
        /// A build file changes only which C# is compiled.
        CompiledCode = "compiled-code",
    }
}
