//! The rules that a team writes: the input policy, the exceptions, and with them the settings of test runs.

use super::{
    OwnershipQuery,
    kinds::{self, lies_in},
    ledger::{Claim, Entry, Reading},
};
use crate::{
    formats::{
        Glob,
        exceptions::{EXCEPTIONS_PATH, InputExceptions},
        inputs::InputReason as Reason,
        policy::InputPolicy,
    },
    model::{
        ChangeKind, RepoPath,
        project::{ProjectGraph, ProjectId},
    },
};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub policy: InputPolicy,
    pub exceptions: InputExceptions,
}

impl Settings {
    pub(super) fn ignore_unevaluated(&self, entry: &mut Entry) {
        let found = self.policy.unevaluated_ignored_extensions.iter().find(|extension| extension.matches(entry.path()));
        if let Some(extension) = found.filter(|_| !self.configures_tests(entry.path())) {
            mark_unread(
                entry,
                Reason::IgnoredUnevaluated,
                format!("unevaluatedIgnoredExtensions: .{}", extension.as_str()),
            );
        }
    }

    /// Runs once the claims of the build are known.
    pub(super) fn settle(&self, graph: &ProjectGraph, entry: &mut Entry) {
        let configures_tests = self.configures_tests(entry.path());
        if !configures_tests && self.ignore_verified(entry) {
            return;
        }
        let declared = self.claim_declared(graph, entry);
        if configures_tests {
            entry.reasons.push(Reason::TestExecutionConfig);
            if !declared {
                claim_configured_tests(graph, entry);
            }
        } else if let Some((reason, rule)) = self.rule_that_no_test_reads(entry.path()) {
            mark_unread(entry, reason, rule);
        }
    }

    fn configures_tests(&self, path: &RepoPath) -> bool {
        kinds::is_test_execution_config(path)
            || self.policy.test_execution_input_paths.matching(path).is_some() && !kinds::SOURCE_AND_BUILD.hold(path)
    }

    fn ignore_verified(&self, entry: &mut Entry) -> bool {
        let verified = entry.change.kind != ChangeKind::Deleted
            && entry.claims.iter().all(|claim| claim.reading == Reading::RunTime);
        let found = self.policy.ignored_extensions.iter().find(|extension| verified && extension.matches(entry.path()));
        if let Some(extension) = found {
            entry.claims.clear();
            mark_unread(entry, Reason::Ignored, format!("ignoredExtensions: .{}", extension.as_str()));
        }
        found.is_some()
    }

    /// Returns whether any exception names the file.
    fn claim_declared(&self, graph: &ProjectGraph, entry: &mut Entry) -> bool {
        let path = entry.path().clone();
        let rules: Vec<_> = self.exceptions.rules.iter().filter(|rule| rule.paths.matching(&path).is_some()).collect();
        for rule in &rules {
            let detail = rule.reason.as_deref().unwrap_or("declared to consume it");
            for consumers in &rule.projects {
                let known: Vec<_> = projects_matching(graph, consumers).collect();
                if known.is_empty() {
                    // The consumer may have been renamed, and then it could be any project.
                    let detail = format!("its declared consumer {consumers} is not a project");
                    claim_all(entry, test_projects(graph), Reason::DeclaredConsumerUnknown, &detail);
                }
                claim_all(entry, known, Reason::DeclaredConsumer, detail);
            }
        }
        !rules.is_empty()
    }

    fn rule_that_no_test_reads(&self, path: &RepoPath) -> Option<(Reason, String)> {
        let policy = &self.policy;
        let may_be_control_plane = kinds::is_infrastructure(path) && kinds::SCRIPTS_AND_SETTINGS.hold(path);
        if let Some(glob) = policy.control_plane_paths.matching(path).filter(|_| may_be_control_plane) {
            Some((Reason::ControlPlane, format!("controlPlanePaths: {glob}")))
        } else if policy.markdown_affects_tests == Some(false) && path.has_extension("md") {
            Some((Reason::NeutralMarkdown, "markdownAffectsTests: false".to_owned()))
        } else {
            policy.ignored_paths.matching(path).map(|glob| (Reason::Ignored, format!("ignoredPaths: {glob}")))
        }
    }

    /// Names each glob that matches nothing, which is most often a slip of the pen.
    pub(super) fn notes(&self, request: &OwnershipQuery) -> Vec<String> {
        let policy = &self.policy;
        let mut lists = vec![
            ("controlPlanePaths", &policy.control_plane_paths),
            ("testExecutionInputPaths", &policy.test_execution_input_paths),
            ("ignoredPaths", &policy.ignored_paths),
        ];
        lists.extend(self.exceptions.rules.iter().map(|rule| (EXCEPTIONS_PATH, &rule.paths)));
        if lists.iter().all(|(_, rules)| rules.0.is_empty()) {
            return Vec::new();
        }
        let mut files = request.revisions.files();
        files.extend(request.changes.iter().map(|change| change.path.clone()));
        let mut notes = Vec::new();
        for (place, rules) in lists {
            let idle = rules.globs().filter(|glob| !files.iter().any(|file| glob.covers(file)));
            notes.extend(idle.map(|glob| format!("{place}: {glob} matches no file")));
        }
        let consumers = self.exceptions.rules.iter().flat_map(|rule| &rule.projects);
        let idle = consumers.filter(|glob| projects_matching(request.graph, glob).next().is_none());
        notes.extend(idle.map(|glob| format!("{EXCEPTIONS_PATH}: {glob} matches no project")));
        notes
    }
}

/// By the path of the project file, or by its name.
pub(super) fn projects_matching(graph: &ProjectGraph, glob: &Glob) -> impl Iterator<Item = ProjectId> {
    graph.ids().filter(|&id| {
        let path = &graph[id].path;
        [path.as_str(), path.file_name(), path.file_stem()].iter().any(|name| glob.is_match(name))
    })
}

fn mark_unread(entry: &mut Entry, reason: Reason, rule: String) {
    entry.reasons.push(reason);
    entry.unread_by = Some(rule);
}

fn test_projects(graph: &ProjectGraph) -> impl Iterator<Item = ProjectId> {
    graph.ids().filter(|&id| graph[id].is_test())
}

fn claim_all(entry: &mut Entry, projects: impl IntoIterator<Item = ProjectId>, reason: Reason, detail: &str) {
    entry.claims.extend(projects.into_iter().map(|id| Claim::new(id, reason, detail).read_as(Reading::RunTime)));
}

/// Settings in a test project's folder are that project's, and a host reads only those that its project copies.
/// Any other may be passed to every run on the command line.
fn claim_configured_tests(graph: &ProjectGraph, entry: &mut Entry) {
    let path = entry.path().clone();
    let homes: Vec<_> = test_projects(graph).filter(|&id| lies_in(&path, graph[id].path.folder())).collect();
    let claimed = !entry.claims.is_empty();
    if kinds::HOST_SETTINGS.hold(&path) && (claimed || !homes.is_empty()) || claimed && !homes.is_empty() {
        claim_all(entry, homes, Reason::TestExecutionConfig, "configures its test runs");
    } else {
        claim_all(entry, test_projects(graph), Reason::TopLevelTestFallback, "may configure any test run");
    }
}
