//! `etp.partitions.v1`: a selection as commands, shared out among partitions.

use std::{cmp::Reverse, iter::Sum, ops::Add};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{
    overrides::SettingsOverrides,
    partition_settings::{ExecutionStrategy, SettingsSource, TestEnvironment},
    schema,
    selection::SelectionKind,
};
use crate::{
    model::{
        CommitId, RepoPath, codes,
        project::{Runner, TestHook},
        test_start::TestStart,
    },
    sys::Digest,
};

schema!(pub PartitionSchema = "etp.partitions.v1");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PartitionManifest {
    pub schema_version: PartitionSchema,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    /// The MSBuild configuration, if the settings chose one.
    pub configuration: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition_settings_source: Option<SettingsSource>,
    #[serde(default, skip_serializing_if = "SettingsOverrides::is_empty")]
    pub settings_overrides: SettingsOverrides,
    /// As many as were asked for. Some may be empty.
    pub partitions: Vec<Partition>,
    /// The ids of selected tests that a full run does not start, and so neither does this one.
    pub explicit_selections: Vec<String>,
    pub accounting: Accounting,
    pub lower_bound: LowerBound,
    #[serde(rename = "GitHubMatrix")]
    pub github_matrix: Matrix,
    pub summary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Partition {
    /// From 1.
    pub index: u32,
    pub estimated_weight: u64,
    pub fragments: Vec<Fragment>,
}

/// What one test process runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Fragment {
    /// Unique in the manifest: `Shop.Tests (net10.0)`, then `Shop.Tests (net10.0) #2`.
    pub id: String,
    /// The id of the first project, class or method that it runs.
    pub selection_id: String,
    /// `project` runs without a filter; `class` has only whole classes.
    pub kind: SelectionKind,
    pub project_path: RepoPath,
    pub target_framework: String,
    pub runner: Runner,
    /// The built assembly: from the module root, or absolute. If unset, the executor asks MSBuild.
    pub test_module: Option<Utf8PathBuf>,
    pub run_settings: Option<RepoPath>,
    /// If set, the project runs through `dotnet test`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<TestHook>,
    #[serde(default)]
    pub start: TestStart,
    /// What must show in the runner's report. Unless the kind is `project`, this is the filter too.
    pub classes: Vec<ClassScope>,
    /// For xUnit v3, a shorter filter that runs the same tests, where the one from `Classes` would be slow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patterns: Option<Patterns>,
    /// Whether the inventory shows that this process may find no test.
    pub may_be_empty: bool,
    /// For `dotnet test PROJECT --`. etp's own executor derives its filter from `Classes`.
    pub arguments_after_double_dash: Vec<String>,
    pub mtp_arguments: Vec<String>,
    pub report_trx: bool,
    pub environment: TestEnvironment,
    pub execution_strategy: ExecutionStrategy,
    pub required_build_projects: Vec<RepoPath>,
    pub bootstrap_projects: Vec<RepoPath>,
    pub exclusive_group: Option<String>,
    pub requires_exclusive_host: bool,
    /// Whether it may overlap another fragment of the same project and framework.
    pub process_isolated_safe: bool,
    /// Whether it goes first, because one of its tests failed lately.
    pub recent_failure: bool,
    pub estimated_weight: u64,
    pub weight: Weight,
    /// Whether the weight is milliseconds throughout.
    pub duration_estimate_is_complete: bool,
    pub reasons: Vec<PartitionReason>,
}

impl Fragment {
    /// The key by which fragments start.
    pub fn urgency(&self) -> impl Ord + use<> {
        Reverse((self.requires_exclusive_host, self.recent_failure, self.estimated_weight))
    }

    /// What the filter names. Empty if the project runs whole.
    pub fn filtered(&self) -> &[ClassScope] {
        if self.kind == SelectionKind::Project { &[] } else { &self.classes }
    }

    /// Whether both run the same assembly.
    pub fn shares_module(&self, other: &Self) -> bool {
        self.project_path == other.project_path && self.target_framework == other.target_framework
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ClassScope {
    pub name: String,
    /// Whether all of the class runs, and not only `Methods`.
    pub whole: bool,
    /// The methods that were selected by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<String>,
    /// Those of `Methods` that stand under `#if`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditional: Vec<String>,
    /// Whether all of the class's tests do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_empty: bool,
    /// The methods of a whole class that must not be started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explicit: Vec<String>,
    /// The classes that a substring filter for this one would match too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookalikes: Vec<String>,
}

/// Full names of test methods. One that ends in `*` stands for all that start so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Patterns {
    /// Whether they name the tests to leave out, and not those to run.
    pub are_excluded: bool,
    pub names: Vec<String>,
}

impl ClassScope {
    pub fn has_only_conditional_tests(&self) -> bool {
        if self.whole { self.may_be_empty } else { self.conditional.len() == self.methods.len() }
    }
}

codes! {
    /// Why a fragment is wider than the selection, or why a project was or was not split.
    pub enum PartitionReason {
        AllMethodsSelected = "all-methods-selected",
        AllClassesSelected = "all-classes-selected",
        MethodCount = "max-method-fragments-per-class",
        MethodCoverage = "method-selection-class-coverage-threshold",
        ClassCount = "max-class-fragments-per-project",
        ClassCoverage = "class-selection-project-coverage-threshold",
        EconomicClass = "economic-class-coalescing",
        EconomicProject = "economic-project-coalescing",
        WholeProjects = "whole-project-fragments",
        ExclusiveHostProcess = "exclusive-host-single-process",
        FilterLength = "exact-filter-batching",
        Sharded = "class-sharding",
        ShardingNotSafe = "class-sharding-not-process-isolated-safe",
        ShardingIncompleteInventory = "class-sharding-incomplete-inventory",
        ShardingSharedCollection = "class-sharding-shared-collection",
        ShardingExclusiveHost = "class-sharding-exclusive-host",
        ShardingExclusiveGroup = "class-sharding-serialized-by-exclusive-group",
        ShardingWithinTarget = "class-sharding-within-target-makespan",
        ShardingNoGain = "class-sharding-no-makespan-gain",
        ShardingOverBudget = "class-sharding-over-fragment-budget",
    }
}

/// An estimate, with its parts kept apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Weight {
    pub historical_milliseconds: u64,
    /// From `defaultTestDurationMilliseconds`.
    pub default_milliseconds: u64,
    /// From weight rules and `defaultWeight`. It has no unit.
    pub default_weight: u64,
    pub startup_milliseconds: u64,
}

impl Weight {
    pub fn total(self) -> u64 {
        let parts = [self.historical_milliseconds, self.default_milliseconds, self.default_weight];
        parts.into_iter().fold(self.startup_milliseconds, u64::saturating_add)
    }

    pub fn is_duration(self) -> bool {
        self.default_weight == 0
    }
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            historical_milliseconds: self.historical_milliseconds.saturating_add(other.historical_milliseconds),
            default_milliseconds: self.default_milliseconds.saturating_add(other.default_milliseconds),
            default_weight: self.default_weight.saturating_add(other.default_weight),
            startup_milliseconds: self.startup_milliseconds.saturating_add(other.startup_milliseconds),
        }
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::default(), Add::add)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Accounting {
    /// One for each selection and target framework.
    pub source_fragment_count: usize,
    pub emitted_fragment_count: usize,
    pub coalesced_fragment_count: usize,
    /// What one process was taken to cost.
    pub process_startup_milliseconds: u64,
    /// The sum over all fragments.
    pub weight: Weight,
    pub total_weight: u64,
    /// The weight of the heaviest partition.
    pub makespan: u64,
}

/// The least time in which any order of a set of fragments can finish.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct LowerBound {
    pub slots: u32,
    pub host_exclusive: u64,
    pub shared: u64,
    /// What sets `Shared`: `indivisible-fragment:ID`, `exclusive-group:NAME` or `slot-capacity`.
    pub binding_constraint: String,
}

impl LowerBound {
    pub fn total(&self) -> u64 {
        self.host_exclusive.saturating_add(self.shared)
    }
}

/// A value for `strategy.matrix`, with a row for each partition that has work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matrix {
    pub include: Vec<MatrixRow>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatrixRow {
    pub partition: u32,
    pub fragments: usize,
    pub weight: u64,
}

impl PartitionManifest {
    /// Those of one partition, or of all.
    pub fn fragments_of(&self, index: Option<u32>) -> impl Iterator<Item = &Fragment> {
        let wanted = self.partitions.iter().filter(move |partition| index.is_none_or(|index| index == partition.index));
        wanted.flat_map(|partition| &partition.fragments)
    }

    pub fn fragments(&self) -> impl Iterator<Item = &Fragment> {
        self.partitions.iter().flat_map(|partition| &partition.fragments)
    }

    pub fn fragments_mut(&mut self) -> impl Iterator<Item = &mut Fragment> {
        self.partitions.iter_mut().flat_map(|partition| &mut partition.fragments)
    }

    /// The same for either encoding of the file. Receipts name their manifest by it.
    pub fn fingerprint(&self) -> Digest {
        Digest::of_value(self)
    }
}
