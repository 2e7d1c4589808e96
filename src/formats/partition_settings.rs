//! The partition settings that users write.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Glob;
use crate::{
    model::{RepoPath, codes, project::ProjectGraph},
    sys::Digest,
};

/// How selected tests become commands, and how those run. A limit or threshold of 0 is off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PartitionSettings {
    /// The MSBuild configuration, if it is not the one that the plan was made in.
    pub configuration: Option<String>,
    /// How many fragments run at once. 0 stands for the number of partitions.
    pub execution_slot_count: u32,
    /// What starting one test process costs. By default, what the history measured.
    pub process_startup_milliseconds: Option<u64>,
    /// The weight of a test of which nothing is known. It has no unit.
    pub default_weight: u64,
    /// The duration of a test of which nothing is known. It replaces `defaultWeight`.
    pub default_test_duration_milliseconds: u64,
    /// The first rule that matches gives a selection without history its weight.
    pub weights: Vec<WeightRule>,
    pub max_command_fragments: usize,
    /// The most characters of filter in one fragment.
    pub max_filter_length: usize,
    /// Run a class whole if more of its methods are selected.
    pub max_method_fragments_per_class: usize,
    /// Run a class whole if this share of its methods is selected.
    pub method_selection_class_coverage_threshold: Share,
    /// Run a project whole if more of its classes are selected.
    pub max_class_fragments_per_project: usize,
    /// Run a project whole if this share of its classes is selected.
    pub class_selection_project_coverage_threshold: Share,
    /// Run a class or project whole where durations show that to be faster.
    pub economic_coalescing: bool,
    /// Run every selected project whole, in one process for each framework.
    pub whole_project_fragments: bool,
    /// Split long whole projects of `processIsolatedSafeProjects` by class.
    pub expand_project_fragments_to_classes: bool,
    pub max_expanded_class_fragments: usize,
    /// The most processes that one project is split into. 0 stands for the number of slots.
    pub expanded_class_process_count: usize,
    /// Projects whose classes may run in several processes at once on one machine.
    pub process_isolated_safe_projects: Vec<Glob>,
    pub exclusive_groups: Vec<ExclusiveGroupRule>,
    /// Whether the classes of a host-exclusive group share one process.
    pub coalesce_exclusive_host_fragments: bool,
    pub execution_strategies: Vec<StrategyRule>,
    pub build_requirements: Vec<BuildRequirement>,
    pub build_max_node_count: Option<u32>,
    /// Whether the workflow may build the changed projects first, to refine the selection before it builds tests.
    pub enable_pre_build_refinement: bool,
    /// Passed to every runner on Microsoft Testing Platform, after the filter.
    pub mtp_arguments: Vec<String>,
    /// Also write TRX where the report that etp reads has another format.
    pub report_trx: bool,
    pub prioritize_recent_failures: bool,
    /// `{workspace}` in a value stands for the workspace folder.
    #[schemars(with = "BTreeMap<String, String>")]
    pub test_environment_variables: TestEnvironment,
    pub fragment_watchdog: WatchdogPolicy,
}

impl Default for PartitionSettings {
    fn default() -> Self {
        Self {
            configuration: None,
            execution_slot_count: 0,
            process_startup_milliseconds: None,
            default_weight: 1,
            default_test_duration_milliseconds: 0,
            weights: Vec::new(),
            max_command_fragments: 120,
            max_filter_length: 30_000,
            max_method_fragments_per_class: 0,
            method_selection_class_coverage_threshold: Share(0.0),
            max_class_fragments_per_project: 0,
            class_selection_project_coverage_threshold: Share(0.0),
            economic_coalescing: true,
            whole_project_fragments: false,
            expand_project_fragments_to_classes: false,
            max_expanded_class_fragments: 60,
            expanded_class_process_count: 0,
            process_isolated_safe_projects: Vec::new(),
            exclusive_groups: Vec::new(),
            coalesce_exclusive_host_fragments: true,
            execution_strategies: Vec::new(),
            build_requirements: Vec::new(),
            build_max_node_count: None,
            enable_pre_build_refinement: false,
            mtp_arguments: Vec::new(),
            report_trx: false,
            prioritize_recent_failures: false,
            test_environment_variables: TestEnvironment::default(),
            fragment_watchdog: WatchdogPolicy::default(),
        }
    }
}

impl PartitionSettings {
    /// For partitions that only etp runs. It passes filters in files, so their length and number need no limit.
    pub fn lift_command_limits(&mut self) {
        self.max_command_fragments = 0;
        self.max_filter_length = 0;
    }

    /// What one list of the build requirements names for any of these projects. Sorted.
    pub fn prerequisites(&self, projects: &[RepoPath], list: fn(&BuildRequirement) -> &Vec<String>) -> Vec<RepoPath> {
        let rules = self.build_requirements.iter().filter(|rule| projects.iter().any(|project| rule.covers(project)));
        rules.flat_map(list).map(|path| RepoPath::new(path)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The tools that a build of these roots may need. A rule may name the project that uses one, or its tests.
    pub fn bootstrap_projects(&self, graph: &ProjectGraph, roots: &[RepoPath]) -> Vec<RepoPath> {
        let ids = || roots.iter().filter_map(|root| graph.find(root));
        let related = [graph.closure(ids()), graph.dependants(ids())].concat();
        let related = related.into_iter().map(|id| &graph[id].path).chain(roots);
        self.prerequisites(&Vec::from_iter(related.cloned()), |rule| &rule.bootstrap_projects)
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Share(f64);

impl Share {
    /// Whether this threshold is on, and `part` of `whole` reaches it.
    pub fn is_reached(self, part: usize, whole: usize) -> bool {
        self.0 > 0.0 && whole > 0 && part as f64 / whole as f64 >= self.0
    }
}

impl From<Share> for f64 {
    fn from(share: Share) -> Self {
        share.0
    }
}

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&share).then_some(Self(share)).ok_or("expected a share from 0 to 1")
    }
}

/// Declares a rule that names projects. It matches a project that any of the three keys names, and all if none is set.
macro_rules! project_rule {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            pub project: Option<Glob>,
            #[serde(default)]
            pub projects: Vec<Glob>,
            pub project_glob: Option<Glob>,
            $($fields)*
        }

        impl $name {
            pub fn covers(&self, project: &RepoPath) -> bool {
                let mut globs = self.project.iter().chain(&self.projects).chain(&self.project_glob).peekable();
                globs.peek().is_none() || globs.any(|glob| glob.is_match(project))
            }
        }
    };
}

project_rule! {
    pub struct WeightRule {
        pub class_glob: Option<Glob>,
        /// `Name=Value`, or either alone, in any letter case. Such a rule weighs each test that has the trait.
        #[serde(rename = "trait")]
        pub with_trait: Option<String>,
        /// A reason code of the selection.
        pub reason: Option<String>,
        pub weight: u64,
    }
}

project_rule! {
    /// Tests that stay in one partition and never overlap one another.
    pub struct ExclusiveGroupRule {
        pub name: String,
        pub class_glob: Option<Glob>,
        pub selection_id: Option<String>,
        /// Whether they may not overlap any other test either.
        #[serde(default)]
        pub requires_exclusive_host: bool,
    }
}

project_rule! {
    pub struct StrategyRule {
        pub strategy: ExecutionStrategy,
    }
}

project_rule! {
    pub struct BuildRequirement {
        /// Built before the tests start.
        #[serde(default)]
        pub required_projects: Vec<String>,
        /// Built before anything else.
        #[serde(default)]
        pub bootstrap_projects: Vec<String>,
    }
}

codes! {
    #[derive(Default, JsonSchema)]
    pub enum ExecutionStrategy {
        #[default]
        PrebuiltNoBuild = "prebuilt-no-build",
        BuildBeforeTest = "build-before-test",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct WatchdogPolicy {
    /// How long a fragment may be both silent and idle.
    pub stall_timeout_milliseconds: u64,
    /// Using fewer cores than this is idle.
    pub stall_cpu_core_threshold: f64,
    /// How many times its estimate a fragment may take.
    pub duration_ceiling_factor: Option<Factor>,
    pub duration_ceiling_floor_milliseconds: u64,
}

impl Default for WatchdogPolicy {
    fn default() -> Self {
        Self {
            stall_timeout_milliseconds: 600_000,
            stall_cpu_core_threshold: 0.01,
            duration_ceiling_factor: None,
            duration_ceiling_floor_milliseconds: 600_000,
        }
    }
}

/// A number of at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Factor(pub f64);

impl TryFrom<f64> for Factor {
    type Error = &'static str;

    fn try_from(factor: f64) -> Result<Self, Self::Error> {
        (factor >= 1.0).then_some(Self(factor)).ok_or("expected a factor of at least 1")
    }
}

/// Variables for test processes, with valid names that are distinct in any letter case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct TestEnvironment(BTreeMap<String, String>);

impl TestEnvironment {
    /// The variable that holds the workspace folder. Nothing may set it.
    pub const WORKSPACE: &str = "ETP_WORKSPACE";

    /// A fault never repeats a value, nor a malformed name: either may be a secret.
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let mut variables = BTreeMap::new();
        let mut seen = BTreeSet::new();
        for (name, value) in pairs {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if !is_word || name.len() > 256 || name.bytes().next().is_none_or(|first| first.is_ascii_digit()) {
                return Err(
                    "a variable's name must match [A-Za-z_][A-Za-z0-9_]* and have at most 256 characters".into()
                );
            }
            if name.eq_ignore_ascii_case(Self::WORKSPACE) {
                return Err(format!("{} is reserved; give the variable another name", Self::WORKSPACE));
            }
            if value.contains('\0') || value.chars().count() > 32_767 {
                return Err(format!("the value of {name} must have at most 32,767 characters, and no NUL"));
            }
            if !seen.insert(name.to_ascii_uppercase()) {
                return Err(format!("the variable {name} is set twice, in some letter case"));
            }
            variables.insert(name, value);
        }
        Ok(Self(variables))
    }

    /// Sets the variables of `later`, in place of any of the same name.
    pub fn overlay(&mut self, later: &Self) {
        self.0.retain(|name, _| !later.0.keys().any(|other| other.eq_ignore_ascii_case(name)));
        self.0.extend(later.0.clone());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    /// The variables as a test process gets them, with [`Self::WORKSPACE`] last.
    pub fn filled(&self, workspace: &Utf8Path) -> impl Iterator<Item = (&str, String)> {
        let own =
            self.iter().map(move |(name, value)| (name.as_str(), value.replace("{workspace}", workspace.as_str())));
        own.chain([(Self::WORKSPACE, workspace.to_string())])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<BTreeMap<String, String>> for TestEnvironment {
    type Error = String;

    fn try_from(variables: BTreeMap<String, String>) -> Result<Self, String> {
        Self::new(variables)
    }
}

/// Where the settings of a partition manifest came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SettingsSource {
    pub kind: SettingsKind,
    /// Set if the file lies inside the workspace.
    pub path: Option<RepoPath>,
    pub sha256: Option<Digest>,
    /// Kept here so that it still applies if the file is lost.
    pub fragment_watchdog: WatchdogPolicy,
}

codes! {
    pub enum SettingsKind {
        Explicit = "explicit",
        Environment = "environment",
        Discovered = "discovered",
        Disabled = "disabled",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(pairs: &[(&str, &str)]) -> Result<TestEnvironment, String> {
        TestEnvironment::new(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())))
    }

    #[test]
    fn bad_variables_are_refused_without_their_values() {
        let long = "secret".repeat(6000);
        let bad: [&[(&str, &str)]; 6] = [
            &[("1A", "secret")],
            &[("a secret", "")],
            &[("etp_workspace", "secret")],
            &[("A", "secret\0")],
            &[("A", &long)],
            &[("a", "secret"), ("A", "secret")],
        ];
        for pairs in bad {
            assert!(!environment(pairs).unwrap_err().contains("secret"));
        }
    }

    #[test]
    fn a_later_variable_wins_in_any_letter_case() {
        let mut variables = environment(&[("Root", "old"), ("KEPT", "1")]).unwrap();
        variables.overlay(&environment(&[("ROOT", "new")]).unwrap());
        assert_eq!(Ok(variables), environment(&[("KEPT", "1"), ("ROOT", "new")]));
    }
}
