//! The repository's own compiler extensions. One that only reports diagnostics can fail a build, and cannot change
//! what the build makes.

use std::{cell::RefCell, collections::BTreeMap};

use super::{
    OwnershipQuery, Side,
    kinds::lies_in,
    ledger::{Claim, Entry},
    reporting_files::ReportingFiles,
    tools::{self, Consumers},
};
use crate::{
    formats::inputs::InputReason,
    graph::identifier_runs,
    model::project::{ProjectId, ReferenceKind},
    sys::{Result, decode_text},
};

/// A source generator must bear its attribute. The other names let code write files behind the compiler's back.
pub const WORDS_OF_GENERATORS: &[&str] = &[
    "Generator",
    "GeneratorAttribute",
    "IIncrementalGenerator",
    "ISourceGenerator",
    "File",
    "FileInfo",
    "FileStream",
    "Process",
    "StreamWriter",
];

pub const WORDS_OF_ANALYZERS: &[&str] = &["CodeFixProvider", "DiagnosticAnalyzer", "DiagnosticSuppressor"];

pub struct Analyzers<'a> {
    request: &'a OwnershipQuery<'a>,
    only_reporting: RefCell<BTreeMap<ProjectId, bool>>,
}

impl<'a> Analyzers<'a> {
    pub fn new(request: &'a OwnershipQuery) -> Self {
        Self { request, only_reporting: RefCell::default() }
    }

    /// Whether the project is compiled with an extension from the repository that may write code.
    pub fn may_generate_for(&self, id: ProjectId) -> Result<bool> {
        let graph = self.request.graph;
        for (tool, kind) in graph.references(id) {
            if kind == ReferenceKind::Analyzer && !self.only_reports(tool)? {
                return Ok(true);
            }
        }
        let named = graph[id].items.iter().map(|item| &item.item_type);
        let mut item_types = named.chain(graph[id].globs.iter().map(|glob| &glob.item_type));
        Ok(item_types.any(|item_type| item_type.eq_ignore_ascii_case("Analyzer")))
    }

    /// Gives each change the projects that are built with a tool that it reaches.
    pub fn claim_consumers(&self, consumers: &Consumers, entries: &mut [Entry]) -> Result<()> {
        let graph = self.request.graph;
        let claimed = graph.dependants(entries.iter().flat_map(|entry| &entry.claims).map(|claim| claim.project));
        let mut making = Consumers::new();
        let mut reporting = Consumers::new();
        let mut outside_compiler = Consumers::new();
        for (&tool, users) in consumers {
            for &user in users {
                let is_extension = self.is_only_given_to_compiler(tool, user);
                if !is_extension {
                    outside_compiler.entry(tool).or_default().insert(user);
                }
                // Only a tool that a change reaches is worth reading.
                let reports = is_extension && claimed.binary_search(&tool).is_ok() && self.only_reports(tool)?;
                let kind = if reports { &mut reporting } else { &mut making };
                kind.entry(tool).or_default().insert(user);
            }
        }

        // Other warnings or another package leave an extension's assembly as it was. Any other tool may be the package.
        let leaves_assemblies = |entry: &Entry| {
            !entry.claims.is_empty() && entry.claims.iter().all(|claim| claim.reason == InputReason::BuildOnly)
        };
        let mut reporting_files = ReportingFiles::new(self.request);
        for entry in entries.iter_mut().filter(|_| !consumers.is_empty()) {
            if leaves_assemblies(entry) {
                tools::claim_consumers(graph, &outside_compiler, entry);
            } else {
                self.claim_makers(&making, &mut reporting_files, entry)?;
            }
        }
        for (&tool, users) in &reporting {
            let parts = graph.closure([tool]);
            let detail = format!("checked by {}, which generates nothing", graph[tool].path.file_stem());
            for entry in entries.iter_mut() {
                if entry.claims.iter().any(|claim| parts.binary_search(&claim.project).is_ok()) {
                    entry.claims.extend(users.iter().map(|&user| Claim::new(user, InputReason::BuildOnly, &detail)));
                }
            }
        }
        Ok(())
    }

    /// An extension that generates may hold analyzers too. An edit of one of those leaves what it generates alone.
    fn claim_makers(&self, making: &Consumers, files: &mut ReportingFiles, entry: &mut Entry) -> Result<()> {
        let graph = self.request.graph;
        let is_code = |claim: &Claim| matches!(claim.reason, InputReason::Source | InputReason::BuildOnly);
        let mut checked = Vec::new();
        let mut rest = making.clone();
        if entry.has_claim(InputReason::Source) && entry.claims.iter().all(is_code) {
            let reached = graph.dependants(entry.claims.iter().map(|claim| claim.project));
            for (&tool, users) in rest.iter_mut().filter(|(tool, _)| reached.contains(tool)) {
                if tools::is_only_for_compiler(&graph[tool]) && files.holds(tool, entry.path())? {
                    let is_checked =
                        |&user: &ProjectId| self.is_only_given_to_compiler(tool, user) || self.only_packs(tool, user);
                    checked.extend(users.extract_if(.., is_checked));
                }
            }
        }
        tools::claim_consumers(graph, &rest, entry);
        let detail = "checked by an analyzer that no generator uses";
        entry.claims.extend(checked.into_iter().map(|user| Claim::new(user, InputReason::BuildOnly, detail)));
        Ok(())
    }

    /// Whether a library has the tool built first only to put it into its package.
    fn only_packs(&self, tool: ProjectId, user: ProjectId) -> bool {
        let graph = self.request.graph;
        let is_output = |path: &str| path.ends_with(".dll") || lies_in(path, graph[tool].path.folder());
        let used = graph[user].items.iter().filter(|item| item.copied || item.item_type != "None");
        let globs = graph[user].globs.iter().filter(|glob| !glob.copy.is_empty() || glob.item_type != "None");
        let patterns = globs.flat_map(|glob| &glob.include).chain(tools::patterns_in_targets(&graph[user]));
        !graph[user].is_test()
            && graph.references(user).any(|reference| reference == (tool, ReferenceKind::BuildOrder))
            && !used.map(|item| item.path.as_str()).chain(patterns.map(|it| it.as_str())).any(is_output)
    }

    fn is_only_given_to_compiler(&self, tool: ProjectId, user: ProjectId) -> bool {
        let graph = self.request.graph;
        let is_referenced_as = |kind| graph.references(user).any(|reference| reference == (tool, kind));
        let is_program = graph[tool].properties.get("OutputType").is_some_and(|it| !it.eq_ignore_ascii_case("Library"));
        let mut named = tools::patterns_in_targets(&graph[user]);
        is_referenced_as(ReferenceKind::Analyzer)
            && !is_referenced_as(ReferenceKind::BuildOrder)
            && !is_program
            && !named.any(|pattern| lies_in(pattern.as_str(), graph[tool].path.folder()))
    }

    fn only_reports(&self, tool: ProjectId) -> Result<bool> {
        if let Some(&known) = self.only_reporting.borrow().get(&tool) {
            return Ok(known);
        }
        let found = self.declares_only_analyzers(tool)?;
        self.only_reporting.borrow_mut().insert(tool, found);
        Ok(found)
    }

    /// The base counts too, since the change may be the removal of a generator.
    fn declares_only_analyzers(&self, tool: ProjectId) -> Result<bool> {
        let OwnershipQuery { graph, changes, revisions, assumed, .. } = *self.request;
        let mut has_analyzer = false;
        for project in graph.closure([tool]).into_iter().map(|id| &graph[id]) {
            if assumed || !project.is_csharp() || project.failure.is_some() {
                return Ok(false);
            }
            let changed = changes.iter().map(|change| &change.path).filter(|path| project.compiles(path));
            let at_head = project.sources.iter().map(|path| (Side::Head, path));
            for (side, path) in at_head.chain(changed.map(|path| (Side::Base, path))) {
                let bytes = revisions.read(side, path)?.unwrap_or_default();
                let text = decode_text(&bytes);
                let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
                for word in code.flat_map(identifier_runs) {
                    if WORDS_OF_GENERATORS.contains(&word) {
                        return Ok(false);
                    }
                    has_analyzer |= WORDS_OF_ANALYZERS.contains(&word);
                }
            }
        }
        Ok(has_analyzer)
    }
}
