//! Tests that read a changed file as data: those that can reach code which leaves the output folder.
//!
//! Compiled source is read on purpose: by its name, from a listing of its folder, or by starting its program.
//! `data_readers` has the rules for every other file.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    formats::inputs::DataImpact,
    graph::{Fact, Facts, MemberId, Node, Program, Source},
    libraries::Role,
    model::{
        RepoPath,
        project::{Project, ProjectGraph, ProjectId},
    },
};

/// What a string must say to name any C# file.
const ANY_SOURCE: &str = "*.cs";

const STARTS_PROGRAMS: Facts = Facts::of(&[Fact::Launches, Fact::LoadsAssembly]);

/// The tests that reach one of `goals`, and all the facts of `conditions`, may read the file.
pub struct Reading<'a> {
    pub data: &'a DataImpact,
    pub goals: Vec<Node>,
    pub conditions: Facts,
}

impl Reading<'_> {
    /// The goals and the conditions.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.goals.iter().copied().chain(self.conditions.nodes())
    }

    /// Whether any test of the project can be such a reader.
    pub fn concerns(&self, program: &Program, project: ProjectId) -> bool {
        self.goals.iter().any(|goal| match *goal {
            Node::Member(_, id) => program.sees(project, program[program[id].source].project),
            _ => true,
        })
    }
}

/// False for C# that is only data: a sample that no project compiles, or the snapshot of a generator's output.
pub fn is_source(projects: &ProjectGraph, file: &RepoPath) -> bool {
    let is_snapshot = Role::SnapshotFile.fits(file.file_stem());
    file.has_extension("cs") && !is_snapshot && projects.ids().any(|id| compiles(&projects[id], file))
}

fn compiles(project: &Project, file: &RepoPath) -> bool {
    project.sources.binary_search(file).is_ok() || project.compiles(file)
}

fn is_built_from(project: &Project, file: &RepoPath) -> bool {
    project.path == *file
        || project.imports.contains(file)
        || project.items_of(file).any(|(item_type, is_copied)| is_copied || item_type != "None")
}

pub fn find<'a>(program: &Program, data: &'a [DataImpact]) -> Vec<Reading<'a>> {
    let (sources, others): (Vec<_>, Vec<_>) = data.iter().partition(|data| is_source(program.projects, &data.file));
    let leaves = Fact::LeavesOutput;
    let mut readings = super::data_readers::find(program, &others);
    if !program.sources.iter().any(|source| super::reads_outside(source.unit)) {
        return readings;
    }
    let mut ways: Vec<_> =
        sources.into_iter().flat_map(|data| ways_to_name(program, &data.file).map(|way| (data, way))).collect();
    // A test that loads a project's assembly by name also gets its resources, and whatever else it is built from.
    for data in others {
        let projects = program.projects;
        let owners = projects.ids().filter(|&id| is_built_from(&projects[id], &data.file));
        ways.push((data, (Fact::LoadsAssembly, names_of_programs(projects, owners))));
    }
    let spellers = spellers(program, ways.iter().flat_map(|(_, (_, words))| words));
    for (data, (condition, words)) in &ways {
        // The product's own strings often match a folder or a program by chance. There, a folder's name does not count,
        // and a program's counts only in a file that also starts a process.
        let is_meant = |id: &&MemberId| {
            let source = program[program[**id].source];
            *condition == leaves
                || is_test_code(&program.projects[source.project])
                || *condition == Fact::LoadsAssembly && source.unit.facts.intersects(STARTS_PROGRAMS)
        };
        let goals: Vec<Node> =
            words.iter().flat_map(|word| &spellers[word.as_str()]).filter(is_meant).map(|id| id.body()).collect();
        if !goals.is_empty() {
            // Projects that share an output folder load one another without leaving it.
            let conditions = if *condition == Fact::LoadsAssembly { (*condition).into() } else { leaves | *condition };
            readings.push(Reading { data, goals, conditions });
        }
    }
    readings
}

pub fn is_test_code(project: &Project) -> bool {
    project.is_test() || project.path.to_ascii_lowercase().contains("test")
}

/// Each thing that a test can do, with the words, in lower case, that then name the file.
fn ways_to_name(program: &Program, file: &RepoPath) -> [(Fact, Vec<String>); 3] {
    let projects = program.projects;
    let owners = projects.ids().filter(|&id| compiles(&projects[id], file));
    [
        (Fact::LeavesOutput, vec![file.file_name().to_lowercase(), ANY_SOURCE.to_owned()]),
        (Fact::ListsFiles, file.folder().split('/').chain(["*.*", "*"]).map(str::to_lowercase).collect()),
        (Fact::LoadsAssembly, names_of_programs(projects, owners)),
    ]
}

/// The words, in lower case, by which code can name what these projects and their dependants build.
fn names_of_programs(projects: &ProjectGraph, owners: impl Iterator<Item = ProjectId>) -> Vec<String> {
    let built = projects.dependants(owners).into_iter().map(|id| &projects[id]).filter(|project| !project.is_test());
    let programs = built.flat_map(|project| {
        [project.path.file_stem(), &project.assembly_name, project.path.folder().rsplit('/').next().unwrap_or_default()]
    });
    programs.flat_map(|name| ["", ".dll", ".exe", ".csproj"].map(|ending| name.to_lowercase() + ending)).collect()
}

/// For each word, the members that have it as a segment of a path or a word of a command line.
fn spellers<'w>(program: &Program, words: impl Iterator<Item = &'w String>) -> FxHashMap<&'w str, Vec<MemberId>> {
    let mut spellers: FxHashMap<&str, Vec<MemberId>> = words.map(|word| (word.as_str(), Vec::new())).collect();
    // Most of the product's files can name none in any way that counts.
    let may_count = |source: &Source| {
        let names_source =
            |(at, _)| source.unit.strings.get(at..at + 3).is_some_and(|end| end.eq_ignore_ascii_case(".cs"));
        source.unit.facts.intersects(STARTS_PROGRAMS) || source.unit.strings.match_indices('.').any(names_source)
    };
    let in_tests: Vec<bool> = program.projects.projects.iter().map(is_test_code).collect();
    let counted: Vec<bool> =
        program.sources.iter().map(|source| in_tests[source.project.index()] || may_count(source)).collect();
    let members = program.members.par_iter().enumerate();
    let members = members.filter(|(_, member)| counted[member.source.0 as usize] && !spellers.is_empty());
    let found = members.flat_map_iter(|(index, member)| {
        let spans = [member.decl.code, member.decl.attribute_code];
        let texts = spans.into_iter().flat_map(|span| member.unit.texts_in(member.unit.code(span)));
        let words = texts.flat_map(|text| text.split(['/', '\\', ' ', '"'])).filter(|word| !word.is_empty());
        let known = words.map(str::to_lowercase).flat_map(|word| {
            let is_any_source = matches!(&*word, ".cs" | "*.") || word.contains('*') && word.ends_with(".cs");
            let word = if is_any_source { ANY_SOURCE } else { &word };
            // Code may pick files by the end of their names.
            if word.ends_with(".cs") {
                spellers.keys().copied().filter(|name| name.ends_with(word)).collect()
            } else {
                Vec::from_iter(spellers.get_key_value(word).map(|(&word, _)| word))
            }
        });
        known.map(move |word| (word, MemberId(index as u32)))
    });
    for (word, member) in found.collect::<Vec<_>>() {
        spellers.entry(word).or_default().push(member);
    }
    spellers
}
