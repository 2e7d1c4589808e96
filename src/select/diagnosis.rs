//! Finds what keeps selections wide whatever the change, and counts the tests that each cause touches and adds.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::{
    Analysis,
    burden::Burden,
    inventory::{Start, Test},
    rules::Rules,
};
use crate::{
    formats::diagnosis::{Diagnosis, Finding, Obstacle, Place},
    graph::{Edges, Fact, Graph, Node, Program, ProjectAspect, Solver, TypeAspect, TypeId, Vertex},
    model::{
        RepoPath,
        project::{ProjectId, TestFramework},
    },
    ownership,
};

/// The tests of the `reviewed` files have valid ownership records, and so do not count as readers. `data_share` is the
/// share of changes that touch a file other than C#.
pub fn diagnose(analysis: &Analysis, reviewed: &[RepoPath], data_share: f64) -> Diagnosis {
    let graph = analysis.program().projects;
    let rules = analysis.rules();
    let test_projects = graph.ids().filter(|&id| graph[id].is_test()).collect();
    let mut tally = Tally { analysis, test_projects, causes: BTreeMap::new() };
    graph.ids().for_each(|id| tally.project(id, &rules));
    for (tool, consumers) in ownership::tool_consumers(graph) {
        tally.dependants(Obstacle::BuildTool, whole_file(&graph[tool].path, ""), &Vec::from_iter(consumers));
        tally.limit(Obstacle::BuildTool, graph.closure([tool]));
    }
    tally.unlisted_tests();
    tally.reached_code(&rules, reviewed);
    tally.finish(&Burden::new(analysis, &rules), data_share)
}

struct Tally<'a> {
    analysis: &'a Analysis<'a>,
    test_projects: Vec<ProjectId>,
    causes: BTreeMap<Obstacle, Touched>,
}

/// Tests are indices into the inventory.
#[derive(Default)]
struct Touched {
    projects: BTreeSet<ProjectId>,
    /// The projects in which any edit selects all of these tests, if the cause is limited to some.
    edited: BTreeSet<ProjectId>,
    places: BTreeMap<Place, FixedBitSet>,
}

/// Code that is a cause for the tests that reach both it and `effect`.
struct Culprit {
    cause: Obstacle,
    place: Place,
    vertex: Vertex,
    effect: Vertex,
}

impl Tally<'_> {
    fn project(&mut self, id: ProjectId, rules: &Rules) {
        let program = self.analysis.program();
        let project = &program.projects[id];
        let place = |detail| whole_file(&project.path, detail);
        if let Some(failure) = &project.failure {
            self.dependants(Obstacle::EvaluationFailed, place(failure.lines().next().unwrap_or_default()), &[id]);
        }
        if !project.is_csharp() {
            self.dependants(Obstacle::OtherLanguage, place(""), &[id]);
            self.limit(Obstacle::OtherLanguage, program.projects.closure([id]));
        }
        let mut runners = project.targets.iter().filter_map(|target| target.runner);
        if runners.any(|runner| runner.framework == TestFramework::Other) {
            self.whole(Obstacle::UnknownRunner, place(""), &[id]);
        }
        if project.is_test() && rules.generates_tests(id) {
            self.whole(Obstacle::UnlistedTests, place("a source generator writes tests into it"), &[id]);
        }
        for source in program.sources_in(id).map(|source| program[source]).filter(|source| source.unit.in_doubt) {
            self.dependants(Obstacle::Unparsed, whole_file(source.path, ""), &[id]);
            self.limit(Obstacle::Unparsed, vec![id]);
        }
    }

    fn unlisted_tests(&mut self) {
        let program = self.analysis.program();
        let inventory = &self.analysis.inventory;
        for (index, test) in inventory.tests.iter().enumerate() {
            match &test.start {
                Start::Method { .. } => {}
                Start::UnseenInClass(class) => {
                    let is_own = |test: &&Test| matches!(test.start, Start::Method { class: own, .. } if own == *class);
                    let methods = inventory.tests[index + 1..].iter().take_while(is_own).count();
                    self.touch(Obstacle::UnlistedTests, type_place(program, *class), index..=index + methods);
                }
                Start::UnseenInProject(classes) if classes.is_empty() => {
                    let place = whole_file(&program.projects[test.project].path, "");
                    self.whole(Obstacle::UnlistedTests, place, &[test.project]);
                }
                Start::UnseenInProject(classes) => {
                    for &class in classes {
                        self.whole(Obstacle::UnlistedTests, type_place(program, class), &[test.project]);
                    }
                }
            }
        }
    }

    fn reached_code(&mut self, rules: &Rules, reviewed: &[RepoPath]) {
        let analysis = self.analysis;
        let roots = 0..analysis.inventory.tests.len();
        let graph = Graph::whole(rules.discover(roots), |node| analysis.program().project_of(node));
        let vertices = (0..graph.nodes.len() as Vertex).into_par_iter();
        let culprits: Vec<_> =
            vertices.flat_map_iter(|vertex| culprits_at(analysis.program(), rules, &graph, vertex)).collect();
        let mut solver = Solver::new(&graph);
        let is_reviewed = |test| analysis.files_of(test).any(|file| reviewed.contains(file));
        for (project, tests) in analysis.test_projects.iter().flat_map(|&project| analysis.batches(project)) {
            analysis.run(&mut solver, &graph, project, &tests);
            for culprit in &culprits {
                let bits = solver.tests_at(culprit.vertex) & solver.tests_at(culprit.effect);
                let reaching = tests.iter().enumerate().filter(|&(bit, _)| bits.has(bit)).map(|(_, &test)| test);
                let mut counted =
                    reaching.filter(|&test| culprit.cause != Obstacle::LeavesOutput || !is_reviewed(test)).peekable();
                if !bits.is_empty() && counted.peek().is_some() {
                    self.touch(culprit.cause, culprit.place.clone(), counted);
                }
            }
        }
    }

    fn limit(&mut self, cause: Obstacle, edited: Vec<ProjectId>) {
        self.causes.entry(cause).or_default().edited.extend(edited);
    }

    /// Touches every test that can see one of the projects.
    fn dependants(&mut self, cause: Obstacle, place: Place, projects: &[ProjectId]) {
        let sees = |test: &ProjectId| projects.iter().any(|&id| self.analysis.program().sees(*test, id));
        self.whole(cause, place, &Vec::from_iter(self.test_projects.iter().copied().filter(sees)));
    }

    fn whole(&mut self, cause: Obstacle, place: Place, test_projects: &[ProjectId]) {
        let inventory = &self.analysis.inventory;
        self.touch(cause, place, test_projects.iter().flat_map(|&id| inventory.range_of(id)));
        self.causes.entry(cause).or_default().projects.extend(test_projects);
    }

    fn touch(&mut self, cause: Obstacle, place: Place, tests: impl Iterator<Item = usize>) {
        let touched = self.causes.entry(cause).or_default();
        let methods = touched.places.entry(place).or_default();
        for index in tests {
            let test = &self.analysis.inventory.tests[index];
            touched.projects.insert(test.project);
            if is_method(test) {
                methods.grow_and_insert(index);
            }
        }
    }

    fn finish(self, burden: &Burden, data_share: f64) -> Diagnosis {
        let graph = self.analysis.program().projects;
        let finding = |(cause, touched): (Obstacle, Touched)| {
            let mut all = FixedBitSet::new();
            touched.places.values().for_each(|tests| all.union_with(tests));
            let added = match cause {
                Obstacle::LeavesOutput => burden.readers_among(&all) as f64 * data_share,
                _ if is_in_code(cause) => burden.of_nodes(|node| obstacle(node).is_some_and(|(own, _)| own == cause)),
                _ => burden.of_tests(&all, |project| touched.edited.is_empty() || touched.edited.contains(&project)),
            };
            let counted = |(place, tests): (Place, FixedBitSet)| Place { tests: tests.count_ones(..), ..place };
            let mut places: Vec<_> = touched.places.into_iter().map(counted).collect();
            places.sort_by_key(|place| Reverse(place.tests));
            let test_projects = touched.projects.into_iter().map(|id| graph[id].path.clone()).collect();
            Finding { cause, tests: all.count_ones(..), added_tests: added.ceil() as usize, test_projects, places }
        };
        let mut findings: Vec<_> = self.causes.into_iter().map(finding).collect();
        // Nearly every repository has these somewhere, so they are worth a word only where they cost something.
        let is_common =
            |cause| matches!(cause, Obstacle::SetsUpPackage | Obstacle::ListsMethods | Obstacle::GeneratedCode);
        findings.retain(|finding| finding.added_tests > 0 || !is_common(finding.cause));
        findings.sort_by_key(|finding| Reverse((finding.added_tests, finding.tests)));
        Diagnosis {
            projects: graph.projects.len(),
            test_projects: self.test_projects.len(),
            tests: self.analysis.inventory.tests.iter().filter(|test| is_method(test)).count(),
            findings,
            ..Diagnosis::default()
        }
    }
}

fn culprits_at(program: &Program, rules: &Rules, graph: &Graph, vertex: Vertex) -> Vec<Culprit> {
    let node = graph.nodes[vertex as usize];
    let mut edges = Edges::default();
    rules.expand(node, &mut edges);
    let targets = edges.direct.into_iter().chain(edges.gated.into_iter().map(|(_, then)| then));
    let culprit = |(cause, effect)| {
        Some(Culprit { cause, vertex, effect: graph.vertex(effect)?, place: place_of(program, node)? })
    };
    targets.filter_map(obstacle).filter_map(culprit).collect()
}

/// What an edge to the node makes of its source, and what a test must reach for that to hold.
fn obstacle(target: Node) -> Option<(Obstacle, Node)> {
    Some(match target {
        Node::Fact(Fact::LeavesOutput) => (Obstacle::LeavesOutput, target),
        // Of the two halves of a climb, this is the rare one, and so the one to mend.
        Node::Fact(Fact::LocatesOutput) => (Obstacle::LeavesOutput, Node::Fact(Fact::ShortensPath)),
        Node::Fact(Fact::Scans) | Node::Project(ProjectAspect::Scanned, _) => (Obstacle::ScansTypes, target),
        Node::Fact(Fact::ReadsBodies) => (Obstacle::ReadsBodies, target),
        Node::Fact(Fact::SetsUpPackage) => (Obstacle::SetsUpPackage, target),
        Node::Fact(Fact::ListsMethods) => (Obstacle::ListsMethods, target),
        Node::Project(ProjectAspect::Generated, _) | Node::Type(TypeAspect::Generated, _) => {
            (Obstacle::GeneratedCode, target)
        }
        _ => return None,
    })
}

/// Whether the cause adds tests through edges of the graph, and not by selecting them for every edit.
fn is_in_code(cause: Obstacle) -> bool {
    use Obstacle::{GeneratedCode, ListsMethods, ScansTypes, SetsUpPackage};
    matches!(cause, ScansTypes | SetsUpPackage | ListsMethods | GeneratedCode)
}

/// Absent for a node that stands for no code of the repository.
fn place_of(program: &Program, node: Node) -> Option<Place> {
    Some(match node {
        Node::Member(_, id) => {
            let file = program[program[id].source].path;
            Place { line: Some(program[id].decl.line), ..whole_file(file, &program.label(id)) }
        }
        Node::Type(_, ty) | Node::LibraryType(_, ty) => type_place(program, ty),
        Node::Project(_, id) => whole_file(&program.projects[id].path, "its assembly attributes or generated code"),
        _ => return None,
    })
}

fn type_place(program: &Program, ty: TypeId) -> Place {
    let (source, decl) = program[ty].parts[0];
    Place { line: Some(decl.line), ..whole_file(program[source].path, &program.clr_name(ty)) }
}

fn whole_file(file: &RepoPath, detail: &str) -> Place {
    Place { file: file.clone(), detail: detail.to_owned(), ..Place::default() }
}

fn is_method(test: &Test) -> bool {
    matches!(test.start, Start::Method { .. })
}
