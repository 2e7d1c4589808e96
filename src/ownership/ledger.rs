//! What is known of each changed path while the rules run, and how that becomes the result.

use std::collections::BTreeSet;

use super::{Ownership, OwnershipQuery, code_edit::Compiled, kinds};
use crate::{
    formats::inputs::{
        DataImpact, Impact, InputOutcome, InputReason, InputReport, Outcome, ProjectImpact, SourceImpact,
    },
    model::{ChangeKind, FileChange, RepoPath, project::ProjectId},
};

/// One way in which a project reads a changed file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub project: ProjectId,
    pub reason: InputReason,
    pub detail: String,
    pub reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The build may depend on any byte.
    Bytes,
    /// The build parses it, so comments and layout do not count.
    Parsed,
    /// The build at most copies it for a test to read.
    RunTime,
}

impl Claim {
    pub fn new(project: ProjectId, reason: InputReason, detail: impl Into<String>) -> Self {
        Self { project, reason, detail: detail.into(), reading: Reading::Bytes }
    }

    pub fn read_as(self, reading: Reading) -> Self {
        Self { reading, ..self }
    }

    fn outcome(&self) -> Outcome {
        match self.reason {
            InputReason::Source => Outcome::Code,
            InputReason::BuildOnly | InputReason::AssemblyInformation | InputReason::CompiledCode => Outcome::Build,
            _ => Outcome::Projects,
        }
    }

    /// Whether the file reaches the project in a way that MSBuild's up-to-date check may not follow.
    fn needs_recompiling(&self, change: ChangeKind) -> bool {
        match self.reason {
            InputReason::Source | InputReason::MarkupSource | InputReason::OtherLanguageSource => false,
            InputReason::ProjectInput if change == ChangeKind::Deleted => true,
            _ => self.reading != Reading::RunTime,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub change: FileChange,
    pub claims: Vec<Claim>,
    /// Reasons that belong to the file and to no project.
    pub reasons: Vec<InputReason>,
    /// The setting which says that no test reads it as data.
    pub unread_by: Option<String>,
    /// What it changes in the code that projects compile, if it is a build file that does no more.
    pub compiled: Vec<Compiled>,
}

impl Entry {
    pub fn new(change: FileChange) -> Self {
        Self { change, claims: Vec::new(), reasons: Vec::new(), unread_by: None, compiled: Vec::new() }
    }

    pub fn path(&self) -> &RepoPath {
        &self.change.path
    }

    pub fn is_ignored(&self) -> bool {
        self.unread_by.is_some() && self.claims.is_empty()
    }

    pub fn has_claim(&self, reason: InputReason) -> bool {
        self.claims.iter().any(|claim| claim.reason == reason)
    }

    /// The projects that parse the file, sorted.
    pub fn parsers(&self) -> Vec<ProjectId> {
        let parsed = self.claims.iter().filter(|claim| claim.reading == Reading::Parsed);
        parsed.map(|claim| claim.project).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn dismiss_parsed_claims(&mut self, reason: InputReason) {
        self.claims.retain(|claim| claim.reading != Reading::Parsed);
        self.reasons.push(reason);
    }

    pub fn note_malformed(&mut self, problem: &str) {
        self.reasons.push(InputReason::BuildFileMalformed);
        for claim in self.claims.iter_mut().filter(|claim| claim.reading == Reading::Parsed) {
            claim.detail = format!("{}; {problem}", claim.detail);
        }
    }

    fn outcome(&self, request: &OwnershipQuery) -> InputOutcome {
        let outcome = match self.claims.iter().map(Claim::outcome).max() {
            Some(Outcome::Build)
                if self.has_claim(InputReason::Source) || self.has_claim(InputReason::CompiledCode) =>
            {
                Outcome::Code
            }
            Some(outcome) => outcome,
            None if self.is_ignored() => Outcome::Ignored,
            None => Outcome::Readers,
        };
        let mut reasons: BTreeSet<_> = self.claims.iter().map(|claim| claim.reason).collect();
        reasons.extend(&self.reasons);
        if reasons.is_empty() {
            reasons.insert(InputReason::NoKnownConsumer);
        }
        reasons.extend(kinds::ci_class(self.path()));
        let projects: BTreeSet<_> = self.claims.iter().map(|claim| claim.project).collect();
        InputOutcome {
            path: self.path().clone(),
            outcome,
            reasons: reasons.into_iter().collect(),
            projects: projects.into_iter().map(|id| request.graph[id].path.clone()).collect(),
            rule: self.unread_by.clone(),
        }
    }

    fn add_to(&self, impact: &mut Impact, assumed: bool) {
        let FileChange { path: file, kind } = &self.change;
        let mut seen = BTreeSet::new();
        for claim in self.claims.iter().filter(|claim| seen.insert((claim.project, claim.reason))) {
            let project = claim.project;
            let file = file.clone();
            if claim.reason == InputReason::Source {
                // An assumed file counts as new, so that all it declares has changed.
                let at_base = *kind != ChangeKind::Added && !assumed;
                let at_head = *kind != ChangeKind::Deleted;
                impact.sources.push(SourceImpact { project, file, at_base, at_head });
            } else {
                let list = if claim.outcome() == Outcome::Build { &mut impact.rebuilt } else { &mut impact.projects };
                list.push(ProjectImpact { project, file, reason: claim.reason, detail: claim.detail.clone() });
            }
        }
        if self.unread_by.is_none() {
            impact.data.push(DataImpact {
                file: file.clone(),
                spared_readers: Vec::new(),
                declared_readers: Vec::new(),
                named_with: None,
            });
        }
    }
}

/// `broken` holds the claims of the projects that do not evaluate, which belong to no changed path.
pub fn close(request: &OwnershipQuery, entries: &[Entry], broken: Vec<Claim>, mut report: InputReport) -> Ownership {
    let mut impact = Impact::default();
    let mut recompile = BTreeSet::new();
    for entry in entries {
        entry.add_to(&mut impact, request.assumed);
        report.input_outcomes.push(entry.outcome(request));
        report.ignored_inputs.extend(entry.is_ignored().then(|| entry.path().clone()));
        let unnoticed = entry.claims.iter().filter(|claim| claim.needs_recompiling(entry.change.kind));
        recompile.extend(unnoticed.map(|claim| request.graph[claim.project].path.clone()));
    }
    for compiled in entries.iter().flat_map(|entry| &entry.compiled) {
        compiled.add_to(&mut impact);
    }
    for Claim { project, reason, detail, .. } in broken {
        impact.projects.push(ProjectImpact { project, file: request.graph[project].path.clone(), reason, detail });
    }
    Ownership { impact, report, recompile: recompile.into_iter().collect() }
}
