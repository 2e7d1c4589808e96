//! The code of a workspace, and which of its tests reach what.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::{
    Change, ProjectCode, changes,
    inventory::{Inventory, Start},
    question::{Cause, Hit, Question},
    readers,
    rules::{Rules, named_by_product},
};
use crate::{
    formats::{
        CodeReason,
        inputs::{DataImpact, Impact},
        selection::{AnalysisDepth, TestClass},
    },
    graph::{BATCH, Graph, MemberAspect, Name, Node, Program, Solver, Source, Vertex},
    libraries::{self, runtime},
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId, TestFramework},
    },
};

pub struct Analysis<'a> {
    program: Program<'a>,
    pub(super) inventory: Inventory,
    named: FxHashSet<Name>,
    /// The test projects whose code, and that of all they reference, is here.
    pub(super) test_projects: Vec<ProjectId>,
    depth: AnalysisDepth,
}

/// The tests of one project that reach a change.
pub struct ProjectReach {
    pub project: ProjectId,
    pub hits: Vec<Hit>,
    /// The changed files for which the whole project must run, and why.
    pub whole: BTreeSet<(RepoPath, CodeReason)>,
}

/// What solving found, for each test project and for each change.
pub struct Reach {
    pub projects: Vec<ProjectReach>,
    pub reached: Vec<bool>,
}

impl<'a> Analysis<'a> {
    /// `code` is by project id. Test projects without code are left out.
    pub fn new(projects: &'a ProjectGraph, code: &'a [ProjectCode], depth: AnalysisDepth) -> Self {
        let mut sources = Vec::new();
        for (project, code) in projects.ids().zip(code) {
            let files = code.head.iter().map(|file| (file, false)).chain(code.base.iter().map(|file| (file, true)));
            sources.extend(files.map(|(file, ghost)| Source { unit: &file.unit, path: &file.path, project, ghost }));
        }
        // Joining the declarations takes one thread, so another reads the names meanwhile.
        let (program, named) = rayon::join(
            || Program::new(projects, sources.clone(), libraries::common_types()),
            || named_by_product(projects, &sources),
        );
        let test_projects: Vec<ProjectId> = projects
            .ids()
            .zip(code)
            .filter(|(id, code)| projects[*id].is_test() && !code.head.is_empty())
            .map(|(id, _)| id)
            .collect();
        Self { inventory: Inventory::take(&program, &test_projects), program, named, test_projects, depth }
    }

    pub fn program(&self) -> &Program<'a> {
        &self.program
    }

    /// Compares the base's and the head's declarations in the files of `Impact::sources`.
    pub fn changes(&self, impact: &Impact) -> Vec<Change> {
        changes::find(self, impact)
    }

    pub fn classes(&self, project: ProjectId) -> Vec<TestClass> {
        self.inventory.classes(&self.program, project)
    }

    /// Whether [`Self::classes`] lists every test of the project.
    pub fn lists_all_tests(&self, project: ProjectId) -> bool {
        let tests = &self.inventory.tests[self.inventory.range_of(project)];
        !self.hides_tests(project) && tests.iter().all(|test| matches!(test.start, Start::Method { .. }))
    }

    fn hides_tests(&self, project: ProjectId) -> bool {
        let mut runners = self.program.projects[project].targets.iter().filter_map(|target| target.runner);
        self.test_projects.binary_search(&project).is_err()
            || runners.any(|runner| runner.framework == TestFramework::Other)
            || self
                .program
                .sources_in(project)
                .map(|id| self.program[id])
                .any(|source| source.unit.in_doubt && !source.ghost)
    }

    pub(super) fn rules(&self) -> Rules<'_> {
        Rules::new(&self.program, &self.inventory, &self.named, self.depth == AnalysisDepth::Deep)
    }

    /// Solves the tests of `projects` that can see a change, or may read one of the `data` files.
    pub fn reach(&self, projects: &[ProjectId], changes: &[Change], data: &[DataImpact]) -> Reach {
        let program = &self.program;
        let (rules, readings) = rayon::join(|| self.rules(), || readers::find(program, data));
        let changed: BTreeSet<ProjectId> = changes.iter().map(|change| change.project).collect();
        let mut found: BTreeMap<ProjectId, ProjectReach> = BTreeMap::new();
        let mut batches = Vec::new();
        for &project in projects {
            let sees_change = changed.iter().any(|&changed| program.sees(project, changed));
            let may_read =
                || self.may_leave_output(project) && readings.iter().any(|reading| reading.concerns(program, project));
            if sees_change || may_read() || self.declares_reader(project, data) {
                let whole = self.unseen_ways(&rules, project, changes, data);
                found.insert(project, ProjectReach { project, hits: Vec::new(), whole });
                batches.extend(self.batches(project));
            }
        }
        let discovery = rules.discover(batches.iter().flat_map(|(_, tests)| tests.iter().copied()));
        let question = Question::new(self, discovery, changes, readings, data);
        let answers = question.answers(&batches);

        let mut reached = vec![false; changes.len()];
        for ((project, _), answer) in batches.iter().zip(answers) {
            for change in answer.reached {
                reached[change] = true;
            }
            let Some(reach) = found.get_mut(project) else { continue };
            for hit in answer.hits {
                match (&self.inventory.tests[hit.test].start, &hit.cause) {
                    (Start::UnseenInProject(_), Cause::Change(_)) => {
                        let seen = changes.iter().filter(|change| program.sees(*project, change.project));
                        reach.whole.extend(seen.map(|change| (change.symbol.file.clone(), change.reason_to_widen())));
                    }
                    (Start::UnseenInProject(_), Cause::Data(file)) => {
                        reach.whole.insert((file.clone(), CodeReason::UnlistedTests));
                    }
                    _ => reach.hits.push(hit),
                }
            }
        }
        Reach { projects: found.into_values().collect(), reached }
    }

    pub(super) fn batches(&self, project: ProjectId) -> Vec<(ProjectId, Vec<usize>)> {
        let tests: Vec<usize> = self.inventory.range_of(project).collect();
        tests.chunks(BATCH).map(|tests| (project, tests.to_vec())).collect()
    }

    fn visible_sources(&self, project: ProjectId) -> impl Iterator<Item = Source<'a>> {
        self.program.closure(project).iter().flat_map(|&id| self.program.sources_in(id)).map(|id| self.program[id])
    }

    fn may_leave_output(&self, project: ProjectId) -> bool {
        self.is_opaque(project) || self.visible_sources(project).any(|source| super::reads_outside(source.unit))
    }

    fn declares_reader(&self, project: ProjectId, data: &[DataImpact]) -> bool {
        let mut declared = data.iter().flat_map(|data| &data.declared_readers);
        declared.any(|file| self.visible_sources(project).any(|source| source.path == file))
    }

    /// A project whose code cannot be read.
    fn is_opaque(&self, project: ProjectId) -> bool {
        !self.program.projects[project].is_csharp()
            && self.program.sources_in(project).all(|id| !self.program[id].unit.compiled)
    }

    /// The projects that this one sees whose assemblies are rewritten after compiling, and are known only by their source.
    fn woven_projects(&self, project: ProjectId) -> Vec<ProjectId> {
        let program = &self.program;
        let packages = |id: ProjectId| program.projects[id].packages.iter().map(|package| package.id.as_str());
        let seen = || program.closure(project).iter().copied();
        let spreading: Vec<ProjectId> = seen().filter(|&id| packages(id).any(runtime::weaves_dependants)).collect();
        let has_weaver =
            |id| packages(id).any(runtime::weaves) || spreading.iter().any(|&holder| program.sees(id, holder));
        seen().filter(|&id| has_weaver(id) && program.sources_in(id).all(|it| !program[it].unit.compiled)).collect()
    }

    /// The changes that the project's tests can reach by ways that the graph does not hold.
    fn unseen_ways(
        &self,
        rules: &Rules,
        project: ProjectId,
        changes: &[Change],
        data: &[DataImpact],
    ) -> BTreeSet<(RepoPath, CodeReason)> {
        let program = &self.program;
        let opaque: Vec<ProjectId> =
            program.closure(project).iter().copied().filter(|&id| self.is_opaque(id)).collect();
        let woven = self.woven_projects(project);
        let hides_tests = self.hides_tests(project) || rules.generates_tests(project);
        let reason = |change: &Change| match change.widening {
            _ if !program.sees(project, change.project) => None,
            Some(reason) => Some(reason),
            None if change.indirect.is_some() => hides_tests.then(|| change.reason_to_widen()),
            None if woven.iter().any(|&id| program.sees(id, change.project)) => Some(CodeReason::Woven),
            None if opaque.iter().any(|&id| program.sees(id, change.project)) => Some(CodeReason::OtherLanguage),
            None => hides_tests.then(|| change.reason_to_widen()),
        };
        let mut whole: BTreeSet<_> =
            changes.iter().filter_map(|change| Some((change.symbol.file.clone(), reason(change)?))).collect();
        let may_read = hides_tests && self.may_leave_output(project);
        let read = data.iter().filter(|data| may_read && !readers::is_source(program.projects, &data.file));
        whole.extend(read.map(|data| (data.file.clone(), CodeReason::UnlistedTests)));
        whole
    }

    /// Solves one batch, and returns its roots.
    pub(super) fn run(&self, solver: &mut Solver, graph: &Graph, project: ProjectId, tests: &[usize]) -> Vec<Vertex> {
        let roots: Vec<Vertex> = tests.iter().filter_map(|&test| graph.vertex(Node::Test(test as u32))).collect();
        solver.solve(&roots, |owner| self.program.sees(project, owner));
        roots
    }

    /// The files that declare a test.
    pub(super) fn files_of(&self, test: usize) -> impl Iterator<Item = &RepoPath> {
        let overloads = match &self.inventory.tests[test].start {
            Start::Method { overloads, .. } => overloads.as_slice(),
            _ => &[],
        };
        overloads.iter().map(|&id| self.program[self.program[id].source].path)
    }

    /// The file, and the files whose code its tests can reach. Sorted.
    pub fn source_closure(&self, test_file: &RepoPath) -> Vec<RepoPath> {
        let program = &self.program;
        let rules = self.rules();
        let mut files = BTreeSet::from([test_file]);
        for (project, mut tests) in self.test_projects.iter().flat_map(|&project| self.batches(project)) {
            tests.retain(|&test| self.files_of(test).any(|file| file == test_file));
            let graph = Graph::whole(rules.discover(tests.iter().copied()), |node| program.project_of(node));
            let mut solver = Solver::new(&graph);
            self.run(&mut solver, &graph, project, &tests);
            for &vertex in solver.reached() {
                match graph.nodes[vertex as usize] {
                    Node::Member(MemberAspect::Body, id) => {
                        files.insert(program[program[id].source].path);
                    }
                    Node::Type(_, ty) | Node::LibraryType(_, ty) => {
                        files.extend(program[ty].parts.iter().map(|&(source, _)| program[source].path))
                    }
                    _ => {}
                }
            }
        }
        files.into_iter().cloned().collect()
    }
}
