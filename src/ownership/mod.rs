//! From a changed file to the projects that it affects.
//!
//! The head's evaluation is enough to find every owner. Evaluation is deterministic, so if a project evaluated
//! differently at the base, the two runs parted at some changed path that the head's run also read, looked for or
//! would have matched with a wildcard. The base is evaluated only to clear projects after a change of package versions,
//! symbols, `Compile` items or references.

mod analyzers;
mod assumed;
mod attributes;
mod budgets;
mod build_files;
mod central_edit;
mod claims;
mod code_edit;
mod computed;
mod kinds;
mod ledger;
mod links;
mod listing;
mod mild_edit;
mod named;
mod packages;
mod packed;
mod properties;
mod quoted;
mod records;
mod reporting_files;
mod run_time;
mod scripts;
mod settings;
mod solution;
mod solution_edit;
mod solution_mapping;
mod solution_tools;
#[cfg(test)]
mod tests;
mod tools;
mod unnamed;

pub use assumed::assumed_changes;
pub use budgets::{Budgets, Guardrails, apply_budgets};
pub use links::Link;
pub use listing::{ListFormat, Listing};
pub use records::{Review, Verdicts, declare_readers};
pub use settings::Settings;
pub use solution::Solution;
pub use solution_mapping::{ANY_CPU, Configuration};
pub use tools::{consumers as tool_consumers, may_hold_template, target_reads, tools_of_targets};

use std::{cell::LazyCell, collections::BTreeSet};

use self::{
    analyzers::Analyzers,
    build_files::{BuildFiles, Edit},
    ledger::{Claim, Entry},
    links::Links,
    mild_edit::MildEdits,
    named::{NamedFiles, Scope},
    run_time::GivenPaths,
    scripts::Scripts,
    tools::Consumers,
    unnamed::UnnamedReads,
};
use crate::{
    formats::inputs::{Impact, InputReason, InputReport},
    model::{
        FileChange, RepoPath,
        project::{Project, ProjectGraph, ProjectId},
    },
    sys::Result,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    Head,
}

pub type Extractor = fn(&[u8]) -> Vec<String>;

/// The two revisions. Ownership asks for as little as it can: after an edit of C# alone, it reads only .resx files,
/// the scripts that targets run, and copied files that it has not seen before.
pub trait Revisions {
    /// `None` if the file is absent.
    fn read(&self, side: Side, path: &RepoPath) -> Result<Option<Vec<u8>>>;

    /// What `extract` finds in each of these files of the head. The answers may be remembered under `name`, so that a
    /// large file is read once.
    fn extract(&self, _name: &str, files: &[&RepoPath], extract: Extractor) -> Result<Vec<Vec<String>>> {
        files.iter().map(|file| Ok(extract(&self.read(Side::Head, file)?.unwrap_or_default()))).collect()
    }

    fn has_folder(&self, side: Side, folder: &str) -> bool;

    /// Whether the path is a submodule whose files git cannot list, on either side.
    fn is_unlisted_submodule(&self, path: &str) -> bool;

    /// Every file at the head.
    fn files(&self) -> Vec<RepoPath>;

    /// The symbolic links among the files.
    fn links(&self, side: Side) -> Result<Vec<Link>>;

    /// Each project that the solution builds after another, with that other.
    fn build_dependencies(&self) -> Vec<(RepoPath, RepoPath)> {
        Vec::new()
    }

    /// Those of the projects that exist at the base, as they evaluate there.
    fn evaluate_base(&self, projects: &[RepoPath]) -> Result<Vec<Project>>;
}

#[derive(Clone, Copy)]
pub struct OwnershipQuery<'a> {
    pub graph: &'a ProjectGraph,
    pub changes: &'a [FileChange],
    /// Whether the changes are a what-if, in which anything in a file may have changed.
    pub assumed: bool,
    pub revisions: &'a dyn Revisions,
    pub settings: &'a Settings,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ownership {
    pub impact: Impact,
    pub report: InputReport,
    /// Projects with a changed build input that MSBuild's up-to-date check may not notice.
    pub recompile: Vec<RepoPath>,
}

/// Gives every changed path its outcome. It fails only if `Revisions` does.
pub fn resolve(request: &OwnershipQuery) -> Result<Ownership> {
    let files = BuildFiles::new(request);
    let mut report = InputReport { changes_assumed: request.assumed, ..InputReport::default() };
    let scripts = Scripts::run_by_targets(request)?;
    let mut tools = tools::consumers_with_scripts(request.graph, &scripts);
    solution_tools::add(request, &files, &scripts, &mut tools)?;
    let mut entries = claimed_entries(request, &files, &scripts, &tools)?;
    let analyzers = Analyzers::new(request);
    let mild_edits = MildEdits { request, files: &files, analyzers: &analyzers, at_base: Default::default() };
    let mut package_edits = Vec::new();
    for (index, entry) in entries.iter_mut().enumerate().filter(|(_, entry)| !entry.is_ignored()) {
        if Solution::is_solution(entry.path()) {
            report.solution_changes.extend(solution_edit::settle(request, entry)?);
        }
        match files.edit(entry)? {
            Edit::Substantial => {}
            Edit::Layout => entry.dismiss_parsed_claims(kinds::no_op_reason(entry.path())),
            Edit::Malformed(problem) => entry.note_malformed(&problem),
            Edit::Packages(edit) => package_edits.push((index, edit)),
        }
        request.settings.settle(request.graph, entry);
    }
    report.central_package_changes = packages::settle(request, &files, &package_edits, &mut entries)?;
    for entry in &mut entries {
        mild_edits.settle(entry)?;
    }
    let broken = broken_projects(request, &mut report.input_notes)?;
    analyzers.claim_consumers(&tools, &mut entries)?;
    report.input_notes.extend(request.settings.notes(request));
    Ok(ledger::close(request, &entries, broken, report))
}

/// Each change with the projects that read the file, under its own path or through a link.
fn claimed_entries(
    request: &OwnershipQuery,
    files: &BuildFiles,
    scripts: &Scripts,
    tools: &Consumers,
) -> Result<Vec<Entry>> {
    let links = Links::new(request)?;
    let mut named_sources = NamedFiles::new(request, files, scripts, Scope::Sources);
    let mut named_others = NamedFiles::new(request, files, scripts, Scope::Others(tools));
    let nuspecs =
        LazyCell::new(|| Vec::from_iter(request.revisions.files().into_iter().filter(|it| it.has_extension("nuspec"))));
    let unnamed = UnnamedReads::new(request, files, scripts);
    let mut entries = Vec::new();
    let mut given = None;
    for change in request.changes {
        let mut entry = Entry::new(change.clone());
        request.settings.ignore_unevaluated(&mut entry);
        if !entry.is_ignored() {
            entry.claims = claims::of(request, files, change)?;
            let paths = given.take().map_or_else(|| GivenPaths::new(request), Ok)?;
            let paths = given.insert(paths);
            if entry.has_claim(InputReason::Source) {
                entry.claims.extend(paths.claims_on_source(request, files, &change.path)?);
                entry.claims.extend(named_sources.claims(&change.path)?);
            } else {
                entry.claims.extend(named_others.claims(&change.path)?);
                entry.claims.extend(paths.claims(&change.path));
                entry.claims.extend(unnamed.claims(&change.path)?);
                entry.claims.extend(computed::claims(request, scripts, &change.path));
                entry.claims.extend(packed::claims(request, &nuspecs, &change.path)?);
                entry.claims.extend(attributes::claims(request, files, &change.path)?);
            }
            entry.claims.extend(links.claims(request, files, change)?);
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// A project that does not evaluate may read anything. It is left out only if nothing suggests that it is ever built.
fn broken_projects(request: &OwnershipQuery, notes: &mut Vec<String>) -> Result<Vec<Claim>> {
    let OwnershipQuery { graph, changes, revisions, .. } = *request;
    let broken: Vec<ProjectId> = graph.ids().filter(|&id| graph[id].failure.is_some()).collect();
    if broken.is_empty() || changes.is_empty() {
        return Ok(Vec::new());
    }
    let mut members = BTreeSet::new();
    for path in revisions.files().iter().filter(|path| Solution::is_solution(path)) {
        let bytes = revisions.read(Side::Head, path)?.unwrap_or_default();
        members.extend(Solution::parse(path, &bytes).unwrap_or_default().members.into_keys());
    }
    let mut claims = Vec::new();
    for id in broken {
        let Project { path, failure, .. } = &graph[id];
        let failure = failure.as_deref().unwrap_or_default();
        if members.contains(path)
            || graph.dependants([id]).len() > 1
            || changes.iter().any(|change| kinds::lies_in(&change.path, path.folder()))
        {
            claims.push(Claim::new(id, InputReason::ProjectEvaluationFailed, failure));
        } else {
            notes.push(format!("{path} does not evaluate; it is in no solution and nothing references it: {failure}"));
        }
    }
    Ok(claims)
}
