//! Whether all that selected a test is something that assemblies show. A reason that is not listed here keeps it.

use super::Program;
use crate::{
    formats::{
        CodeReason, Reason,
        inputs::{InputOutcome, InputReason, Outcome},
        selection::{
            AnalysisDepth, ChangedSymbol, Selection, SelectionKind, SelectionManifest, SymbolChange, Widening,
        },
    },
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// From the PDB, which maps each edit to the member that holds it.
    Bodies,
    /// From the hashes of a base build.
    Base,
}

/// What a plan says of one test project.
pub struct Causes<'a> {
    graph: &'a ProjectGraph,
    plan: &'a SelectionManifest,
    pub project: ProjectId,
    pub path: &'a RepoPath,
    pub selections: Vec<&'a Selection>,
    /// The test project and all that it references.
    closure: Vec<ProjectId>,
    /// Whether a build file changes code, which no edited line then shows.
    compiles_other_code: bool,
}

impl<'a> Causes<'a> {
    pub fn of(graph: &'a ProjectGraph, plan: &'a SelectionManifest, project: ProjectId) -> Self {
        let path = &graph[project].path;
        let selections = plan.selections.iter().filter(|selection| selection.project_path == *path).collect();
        let mut reasons = plan.inputs.input_outcomes.iter().flat_map(|input| &input.reasons);
        let compiles_other_code = reasons.any(|reason| *reason == InputReason::CompiledCode);
        Self { graph, plan, project, path, selections, closure: graph.closure([project]), compiles_other_code }
    }

    /// Whether the proof could take any test out of the project.
    pub fn allow(&self, proof: Proof) -> bool {
        !self.plan.inputs.changes_assumed && self.selections.iter().any(|selection| self.allow_for(selection, proof))
    }

    pub fn allow_for(&self, selection: &Selection, proof: Proof) -> bool {
        let is_whole = selection.kind == SelectionKind::Project;
        // The assemblies show who can read a file, but not who is declared to.
        let finds_readers = is_whole && !self.has_declared_readers();
        let shown =
            |reason: &Reason| is_shown(*reason, proof) || *reason == CodeReason::DataRead.into() && finds_readers;
        match proof {
            Proof::Bodies if !is_whole => selection.body_edits_only && !self.compiles_other_code,
            // A whole project hides the tests that other changes selected, so there must be no other change.
            Proof::Bodies => {
                self.plan.analysis_depth != AnalysisDepth::FastProject
                    && selection.reasons.iter().all(shown)
                    && self.widenings().all(|widening| shown(&widening.reason))
                    && self.inputs().all(|input| self.is_input_shown(input, proof))
                    && self.symbols().all(|symbol| symbol.change == SymbolChange::Body)
            }
            Proof::Base => {
                selection.reasons.iter().all(shown)
                    && self.widenings().all(|widening| shown(&widening.reason))
                    && self.inputs().all(|input| self.is_input_shown(input, proof))
            }
        }
    }

    pub fn widenings(&self) -> impl Iterator<Item = &'a Widening> {
        self.plan.widenings.iter().filter(|widening| widening.test_projects.contains(self.path))
    }

    /// The changed files that go into the project or into one that it references.
    pub fn inputs(&self) -> impl Iterator<Item = &'a InputOutcome> {
        let outcomes = self.plan.inputs.input_outcomes.iter().filter(|input| input.outcome != Outcome::Ignored);
        outcomes.filter(|input| input.projects.iter().any(|path| self.references(path)))
    }

    pub fn symbols(&self) -> impl Iterator<Item = &'a ChangedSymbol> {
        self.plan.changed_symbols.iter().filter(|symbol| self.references(&symbol.project_path))
    }

    /// A project that holds a change, and that the test project references but does not load.
    pub fn changed_but_not_in(&self, program: &Program) -> Option<&'a RepoPath> {
        let mut changed = self.inputs().flat_map(|input| &input.projects).filter(|path| self.references(path));
        changed.find(|path| program.iter().all(|(id, _)| self.graph[*id].path != **path))
    }

    fn has_declared_readers(&self) -> bool {
        let is_declared = |reason: &InputReason| {
            matches!(reason, InputReason::DeclaredConsumer | InputReason::DeclaredConsumerUnknown)
        };
        let inputs = &self.plan.inputs;
        !inputs.checked_input_owners.is_empty()
            || inputs.input_outcomes.iter().flat_map(|input| &input.reasons).any(is_declared)
    }

    fn references(&self, project: &RepoPath) -> bool {
        self.graph.find(project).is_some_and(|id| self.closure.binary_search(&id).is_ok())
    }

    fn is_input_shown(&self, input: &InputOutcome, proof: Proof) -> bool {
        // Other items, such as a web project's static files, are read from where they lie.
        let is_compiled_in = || {
            let owners = input.projects.iter().filter_map(|path| self.graph.find(path));
            let mut items = owners.flat_map(|id| self.graph[id].items_of(&input.path)).peekable();
            items.peek().is_some()
                && items.all(|(item_type, _)| matches!(item_type, "EmbeddedResource" | "AdditionalFiles"))
        };
        input
            .reasons
            .iter()
            .all(|&reason| is_shown(reason.into(), proof) && (reason != InputReason::ProjectInput || is_compiled_in()))
    }
}

pub fn is_other_language(reason: Reason) -> bool {
    matches!(reason, Reason::Input(InputReason::MarkupSource | InputReason::OtherLanguageSource))
}

fn is_shown(reason: Reason, proof: Proof) -> bool {
    use CodeReason as Code;
    use InputReason as Input;
    match reason {
        Reason::Code(
            Code::ReferencedByTest
            | Code::ReachedThroughCaller
            | Code::ReachedByReflection
            | Code::TestMethodSource
            | Code::TestClassSource
            | Code::OtherLanguage
            | Code::UnlistedTests,
        )
        | Reason::Input(Input::Source | Input::MarkupSource | Input::OtherLanguageSource) => true,
        Reason::Code(Code::ProjectDepth | Code::Woven | Code::Unparsed | Code::AssemblyAttribute)
        | Reason::Input(
            Input::ProjectFile
            | Input::ProjectReference
            | Input::ProjectInput
            | Input::BuildImport
            | Input::BuildFileNoOp
            | Input::BuildOnly
            | Input::AssemblyInformation
            | Input::BuildTool
            | Input::CompiledCode
            | Input::AnalyzerConfig
            | Input::CentralPackageNoOp
            | Input::CentralPackageEntry
            | Input::CentralPackageConsumer
            | Input::CentralPackagePinning
            | Input::CentralPackageProperty
            | Input::CentralPackageUnproven
            | Input::SelectionBudget
            | Input::ProjectBudget,
        ) => proof == Proof::Base,
        _ => false,
    }
}
