//! Tests that read a changed file as data: those that can reach code which leaves the output folder.
//!
//! Compiled source is read on purpose: by its name, from a listing of its folder, or by starting its program.
//! `data_readers` has the rules for every other file.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    formats::inputs::DataImpact,
    graph::{
        Fact, Facts, MemberId, Node, Program, Source,
        unit::{MemberKind, Use},
    },
    libraries::Role,
    model::{
        RepoPath,
        project::{Project, ProjectGraph, ProjectId},
    },
};

/// What a string must say to name any C# file.
const ANY_SOURCE: &str = "*.cs";
const ANY_FILE: [&str; 2] = ["*.*", "*"];

const HANDLES_FILES: Facts = Facts::of(&[Fact::ListsFiles, Fact::LeavesOutput]);
const STARTS_PROGRAMS: Facts = Facts::of(&[Fact::Launches, Fact::LoadsAssembly]);

/// The tests that reach one of `goals`, and all the facts of `conditions`, may read the file.
pub struct Reading<'a> {
    pub data: &'a DataImpact,
    pub goals: Vec<Node>,
    pub conditions: Facts,
    /// The project that the goals name, to load or start it. A test that references it reaches its code as any other.
    pub program: Option<ProjectId>,
}

impl<'a> Reading<'a> {
    pub fn new(data: &'a DataImpact, goals: Vec<Node>, conditions: impl Into<Facts>) -> Self {
        Self { data, goals, conditions: conditions.into(), program: None }
    }

    pub fn is_left_to_code(&self, program: &Program, project: ProjectId) -> bool {
        self.program.is_some_and(|named| program.sees(project, named))
    }

    /// The goals and the conditions.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.goals.iter().copied().chain(self.conditions.nodes())
    }

    /// Whether any test of the project can be such a reader.
    pub fn concerns(&self, program: &Program, project: ProjectId) -> bool {
        !self.is_left_to_code(program, project)
            && self.goals.iter().any(|goal| match *goal {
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
    let mut readings = super::data_readers::find(program, &others);
    if !program.sources.iter().any(|source| super::reads_outside(source.unit)) {
        return readings;
    }
    let projects = program.projects;
    let mut ways = Vec::new();
    for data in sources {
        let folders = data.file.folder().split('/').chain(ANY_FILE).map(str::to_lowercase);
        let names = vec![data.file.file_name().to_lowercase(), ANY_SOURCE.to_owned()];
        ways.push(Way { data, deed: Fact::LeavesOutput, words: names, program: None });
        ways.push(Way { data, deed: Fact::ListsFiles, words: folders.collect(), program: None });
        ways.extend(ways_to_load(projects, data, compiles));
    }
    // A test that loads a project's assembly by name also gets its resources, and whatever else it is built from.
    for data in others {
        ways.extend(ways_to_load(projects, data, is_built_from));
    }
    let spellers = spellers(program, ways.iter().flat_map(|way| &way.words));
    for way in &ways {
        let mut goals = Vec::new();
        for word in &way.words {
            let meant = spellers[word.as_str()].iter().filter(|&&id| way.is_meant(program, id, word));
            goals.extend(meant.map(|id| id.body()));
        }
        if !goals.is_empty() {
            // Projects that share an output folder load one another without leaving it.
            let conditions = if way.program.is_some() { way.deed.into() } else { Fact::LeavesOutput | way.deed };
            readings.push(Reading { data: way.data, goals, conditions, program: way.program });
        }
    }
    readings
}

pub fn is_test_code(project: &Project) -> bool {
    project.is_test() || project.path.to_ascii_lowercase().contains("test")
}

/// A thing that a test can do, with the words, in lower case, that then lead to a changed file.
struct Way<'a> {
    data: &'a DataImpact,
    deed: Fact,
    words: Vec<String>,
    /// The project that the words name, if they name one.
    program: Option<ProjectId>,
}

impl Way<'_> {
    /// The product's own strings often match a folder or a program by chance. There, a folder's name does not count, and
    /// a program's counts only in a file that starts or loads one, and for the tests that do the same.
    fn is_meant(&self, program: &Program, id: MemberId, word: &str) -> bool {
        let member = program[id];
        let source = program[member.source];
        // A star stands for much besides files.
        let handles_files = |found: &Use| member.unit.facts_of(found).intersects(HANDLES_FILES);
        let is_in_method = member.decl.kind == MemberKind::Method && member.decl.attributes.len == 0;
        if word == "*" && is_in_method && !member.unit.code(member.decl.code).iter().any(handles_files) {
            return false;
        }
        self.deed == Fact::LeavesOutput
            || is_test_code(&program.projects[source.project])
            || self.program.is_some() && source.unit.facts.contains(self.deed)
    }
}

/// The ways to load or start each project that is built with the file, directly or through a reference.
fn ways_to_load<'a>(
    projects: &ProjectGraph,
    data: &'a DataImpact,
    takes: fn(&Project, &RepoPath) -> bool,
) -> Vec<Way<'a>> {
    let owners = projects.ids().filter(|&id| takes(&projects[id], &data.file));
    let mut ways = Vec::new();
    for id in projects.dependants(owners).into_iter().filter(|&id| !projects[id].is_test()) {
        let Project { path, assembly_name, .. } = &projects[id];
        let names = [path.file_stem(), assembly_name, path.folder().rsplit('/').next().unwrap_or_default()];
        let words = names.iter().flat_map(|name| ["", ".dll", ".exe", ".csproj"].map(|end| name.to_lowercase() + end));
        let words = Vec::from_iter(words);
        for deed in [Fact::LoadsAssembly, Fact::Launches] {
            ways.push(Way { data, deed, words: words.clone(), program: Some(id) });
        }
    }
    ways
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
