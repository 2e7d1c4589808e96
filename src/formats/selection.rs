//! `etp.test-selection.v1`: which tests a change can break, and why.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Reason, inputs::InputReport, schema};
use crate::{
    model::{
        CommitId, FileChange, RepoPath, TestId, codes,
        project::{Target, TestHook},
    },
    sys::Digest,
};

schema!(pub SelectionSchema = "etp.test-selection.v1");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SelectionManifest {
    pub schema_version: SelectionSchema,
    pub base_ref: String,
    pub head_ref: String,
    /// The merge base, which the changes are measured from.
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    /// Whether any of the changes is uncommitted.
    pub dirty: bool,
    pub analysis_depth: AnalysisDepth,
    pub graph_fingerprint: Digest,
    pub changed_files: Vec<FileChange>,
    #[serde(flatten)]
    pub inputs: InputReport,
    /// The projects that hold a change, and their dependants.
    pub affected_projects: Vec<RepoPath>,
    /// Projects whose compilation the change can break. They are built even if none of their tests is selected.
    pub build_projects: Vec<RepoPath>,
    /// Projects with a changed build input that MSBuild's up-to-date check may not notice.
    pub recompile_projects: Vec<RepoPath>,
    /// Every test project of the workspace.
    pub test_projects: Vec<TestProject>,
    /// Sorted by project, class and method. None lies within another.
    pub selections: Vec<Selection>,
    pub widenings: Vec<Widening>,
    pub changed_symbols: Vec<ChangedSymbol>,
    pub symbol_impact_graph: Vec<WitnessStep>,
}

codes! {
    #[derive(Default)]
    pub enum AnalysisDepth {
        /// Stop at projects
        FastProject = "fast-project",
        /// Follow the code graph to test methods
        #[default]
        Balanced = "balanced",
        /// The same as balanced
        Semantic = "semantic",
        /// Take the widest reading of every rule
        Deep = "deep",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Selection {
    pub id: String,
    pub kind: SelectionKind,
    pub project_path: RepoPath,
    /// The CLR name of the class that runs the test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method_name: Option<String>,
    pub reasons: Vec<Reason>,
    /// The first step, in `SymbolImpactGraph`, of a shortest chain from the test to a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<u32>,
    /// Whether edits inside bodies are the only cause. Compiled evidence with no base may drop no other selection.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_edits_only: bool,
}

codes! {
    pub enum SelectionKind {
        Project = "project",
        Class = "class",
        Method = "method",
    }
}

/// A test project, with its tests if the plan had cause to list them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestProject {
    pub path: RepoPath,
    pub targets: Vec<Target>,
    /// Whether `classes` holds every test.
    pub inventory_complete: bool,
    pub classes: Vec<TestClass>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<TestHook>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestClass {
    pub name: String,
    /// Whether it shares a collection or an order, and so state, with other classes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_collection: bool,
    /// Whether its tests run in one order with those of other classes, which must then be in the same process.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_order: bool,
    /// Whether its tests are told to run in an order, so that each may rely on the earlier ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ordered: bool,
    pub methods: Vec<String>,
    /// Those of `methods` that a full run does not start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explicit: Vec<String>,
    /// Those of `methods` that stand under `#if`, and so may be missing from a build.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditional: Vec<String>,
    /// For each trait, as `Name=Value`, those of `methods` that have it. Sorted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub traits: BTreeMap<String, Vec<String>>,
}

/// A change that selects more than the methods that can be shown to reach it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Widening {
    pub file: RepoPath,
    pub reason: Reason,
    pub detail: String,
    /// The test projects that it selects whole.
    pub test_projects: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ChangedSymbol {
    pub label: String,
    pub project_path: RepoPath,
    pub file: RepoPath,
    /// Lines count from 1: at the head, or for a removed symbol at the base.
    pub line: u32,
    pub end_line: u32,
    pub change: SymbolChange,
    /// Whether any test reaches it.
    pub reached: bool,
}

codes! {
    pub enum SymbolChange {
        Body = "body",
        Declaration = "declaration",
        Added = "added",
        Removed = "removed",
    }
}

/// One step of a chain from a test to a change. Chains share their tails.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WitnessStep {
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<RepoPath>,
    pub line: u32,
    /// For a member, the last line of its declaration. Else 0.
    #[serde(default)]
    pub end_line: u32,
    /// How the step before leads here.
    pub via: EdgeKind,
    /// The rule that says so. None for the test itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<StepRule>,
    /// Whether no line of code shows that it does, and a rule about reflection or outside code assumes so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub assumed: bool,
    /// The next step towards the change; none at the change itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<u32>,
}

codes! {
    pub enum EdgeKind {
        Test = "test",
        Calls = "calls",
        Creates = "creates",
        Uses = "uses",
        Reflects = "reflects on",
        Scans = "scans",
        Reads = "reads",
    }
}

codes! {
    /// Why one step of a chain leads to the next. Of several rules between two steps, the first in this list is given.
    pub enum StepRule {
        Scan = "scan",
        PackageSetUp = "package-set-up",
        GeneratedCode = "generated-code",
        NameInString = "name-in-string",
        NameInUnreadCode = "name-in-unread-code",
        Container = "container",
        Reflection = "reflection",
        OutsideCall = "call-from-outside",
        FileReader = "file-reader",
        SharedState = "shared-state",
        LineNumber = "line-number",
        Documentation = "documentation",
        Framework = "framework",
        SameName = "same-name",
        Override = "override",
        InferredType = "inferred-type",
        Initializer = "initializer",
        AssemblyLoad = "assembly-load",
        TestSetUp = "test-set-up",
        Named = "named",
    }
}

impl StepRule {
    /// Whether it stands for what reflection, a generator or outside code may do, and not for a line of code.
    pub fn is_assumed(self) -> bool {
        self < Self::Framework
    }
}

impl SelectionKind {
    /// A selection's `Id`: its kind, a colon, and the name of what it selects.
    fn id(self, name: &str) -> String {
        format!("{self}:{name}")
    }
}

/// The kind and the name in a selection's `Id`.
pub fn parse_id(id: &str) -> Option<(SelectionKind, &str)> {
    let (prefix, name) = id.split_once(':')?;
    let kinds = [SelectionKind::Project, SelectionKind::Class, SelectionKind::Method];
    let kind = kinds.into_iter().find(|kind| kind.code() == prefix)?;
    Some((kind, name))
}

/// The name in a selection's `Id`. Text that is no `Id` is returned as it is.
pub fn name_in_id(id: &str) -> &str {
    parse_id(id).map_or(id, |(_, name)| name)
}

impl Selection {
    pub fn project(project: RepoPath, reasons: Vec<Reason>) -> Self {
        Self {
            id: SelectionKind::Project.id(&project),
            kind: SelectionKind::Project,
            project_path: project,
            class_name: None,
            method_name: None,
            reasons,
            witness: None,
            body_edits_only: false,
        }
    }

    pub fn class(project: RepoPath, class: &str, reasons: Vec<Reason>) -> Self {
        Self {
            id: SelectionKind::Class.id(class),
            kind: SelectionKind::Class,
            class_name: Some(class.to_owned()),
            ..Self::project(project, reasons)
        }
    }

    pub fn method(test: TestId, reasons: Vec<Reason>) -> Self {
        Self {
            id: Self::id_of(&test),
            kind: SelectionKind::Method,
            class_name: Some(test.class),
            method_name: Some(test.method),
            ..Self::project(test.project, reasons)
        }
    }

    /// The `Id` that a selection of this one test has.
    pub fn id_of(test: &TestId) -> String {
        SelectionKind::Method.id(&format!("{test}()"))
    }

    /// The one test that a method selection names. A class or a project names none.
    pub fn test(&self) -> Option<TestId> {
        if self.kind != SelectionKind::Method {
            return None;
        }
        // A manifest that another tool wrote may have the parentheses of the `Id` in the method's name too.
        let method = self.method_name.as_ref()?.trim_end_matches("()");
        Some(TestId::new(&self.project_path, self.class_name.as_ref()?, method))
    }
}

impl TestProject {
    /// The tests that the plan listed, which are all of them only if `inventory_complete`.
    pub fn tests(&self) -> impl Iterator<Item = TestId> {
        self.classes
            .iter()
            .flat_map(|class| class.methods.iter().map(|method| TestId::new(&self.path, &class.name, method)))
    }
}

impl SelectionManifest {
    /// The chain from a selection's test to the change.
    pub fn witness(&self, selection: &Selection) -> impl Iterator<Item = &WitnessStep> {
        let step = |index: Option<u32>| self.symbol_impact_graph.get(index? as usize);
        // The bound ends a cycle in a file that was edited by hand.
        std::iter::successors(step(selection.witness), move |last| step(last.next)).take(self.symbol_impact_graph.len())
    }
}

/// The projects to build for a selection, sorted: those with selected tests, and those that can stop compiling.
pub fn roots(selection: &SelectionManifest) -> Vec<RepoPath> {
    let selected = selection.selections.iter().map(|selected| &selected.project_path);
    Vec::from_iter(BTreeSet::from_iter(selected.chain(&selection.build_projects).cloned()))
}
