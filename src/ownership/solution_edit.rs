//! What an edit of a solution affects, entry by entry.

use std::collections::BTreeSet;

use super::{
    OwnershipQuery, Side,
    ledger::{Claim, Entry, Reading},
    solution::Solution,
};
use crate::{
    formats::inputs::{InputReason as Reason, SolutionChange},
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    sys::Result,
};

/// One difference, with the projects that it affects.
struct Finding {
    entry: Option<RepoPath>,
    reason: Reason,
    detail: String,
    projects: Vec<ProjectId>,
}

impl Finding {
    fn new(entry: Option<&RepoPath>, reason: Reason, detail: &str, projects: Vec<ProjectId>) -> Self {
        Self { entry: entry.cloned(), reason, detail: detail.to_owned(), projects }
    }
}

pub fn settle(request: &OwnershipQuery, entry: &mut Entry) -> Result<Vec<SolutionChange>> {
    let graph = request.graph;
    let solution = entry.path().clone();
    let parse = |side| -> Result<_> {
        Ok(request.revisions.read(side, &solution)?.map(|bytes| Solution::parse(&solution, &bytes)).transpose())
    };
    let findings = match (parse(Side::Base)?, parse(Side::Head)?) {
        (_, Err(problem)) | (Err(problem), _) => {
            vec![Finding::new(None, Reason::SolutionMalformed, &problem, graph.ids().collect())]
        }
        (_, Ok(head)) if request.assumed => {
            vec![Finding::new(None, Reason::SolutionUnclassified, "assumed to change", members(graph, &head))]
        }
        (Ok(base), Ok(head)) => compare(graph, base, head),
    };
    let mut changes = Vec::new();
    for Finding { entry: member, reason, detail, projects } in findings {
        entry.reasons.push(reason);
        let claimed = if reason == Reason::SolutionUnclassified { Reason::SolutionMember } else { reason };
        entry.claims.extend(projects.iter().map(|&id| Claim::new(id, claimed, &detail).read_as(Reading::RunTime)));
        let projects = projects.iter().map(|&id| graph[id].path.clone()).collect();
        changes.push(SolutionChange {
            solution: solution.clone(),
            entry: member,
            classification: reason,
            detail,
            projects,
        });
    }
    Ok(changes)
}

/// A solution written on Windows may spell a path in other letter case.
fn find(graph: &ProjectGraph, path: &RepoPath) -> Option<ProjectId> {
    graph.find(path).or_else(|| graph.ids().find(|&id| graph[id].path.eq_ignore_ascii_case(path)))
}

fn members<'a>(graph: &ProjectGraph, solutions: impl IntoIterator<Item = &'a Solution>) -> Vec<ProjectId> {
    let paths = solutions.into_iter().flat_map(|solution| solution.members.keys());
    paths.filter_map(|path| find(graph, path)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A side is `None` where the file is absent.
fn compare(graph: &ProjectGraph, base: Option<Solution>, head: Option<Solution>) -> Vec<Finding> {
    let edited = base.is_some() && head.is_some();
    let sides = [base.unwrap_or_default(), head.unwrap_or_default()];
    let [base, head] = &sides;
    let everyone = members(graph, &sides);
    let depended_on: BTreeSet<&RepoPath> =
        sides.iter().flat_map(|side| side.members.values()).flat_map(|member| &member.build_dependencies).collect();
    let mut findings = Vec::new();
    if edited && base.settings != head.settings {
        let detail = "its configurations or properties changed";
        findings.push(Finding::new(None, Reason::SolutionUnclassified, detail, everyone.clone()));
    }
    for path in base.members.keys().chain(head.members.keys()).collect::<BTreeSet<_>>() {
        let (reason, detail, projects) = match (base.members.get(path), head.members.get(path), find(graph, path)) {
            (Some(before), Some(after), _) if before == after => continue,
            (Some(_), Some(_), _) => (Reason::SolutionUnclassified, "its entry changed", everyone.clone()),
            _ if edited && depended_on.contains(path) => {
                (Reason::SolutionUnclassified, "a build dependency came or went", everyone.clone())
            }
            (None, _, Some(id)) => (Reason::SolutionEntryAdded, "added to the solution", vec![id]),
            (None, _, None) => {
                (Reason::SolutionMemberUnknown, "added, but not a project that etp knows", everyone.clone())
            }
            (Some(_), None, id) => {
                let referenced = id.filter(|&id| graph.dependants([id]).len() > 1);
                (Reason::SolutionEntryRemoved, "removed from the solution", Vec::from_iter(referenced))
            }
        };
        findings.push(Finding::new(Some(path), reason, &format!("{}: {detail}", path.file_name()), projects));
    }
    if findings.is_empty() {
        findings.push(Finding::new(None, Reason::SolutionNoOp, "only its layout changed", Vec::new()));
    }
    findings
}
