//! The tests that may read a changed file which is not compiled source.
//!
//! Such a test leaves its output folder, opens files, and comes by this file's name. The name is in its strings, or in
//! another file that they name, or the test takes names from a listing, the environment or a program that it starts.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    file_names::{self, FileNames},
    readers::{Reading, is_test_code},
    snapshots,
};
use crate::{
    formats::inputs::DataImpact,
    graph::{
        Fact, Facts, MemberId, Node, Program, ProjectAspect, Source, Symbol, TypeAspect,
        unit::{Flags, Span, Use},
    },
    libraries::Role,
};

pub fn find<'a>(program: &Program, data: &[&'a DataImpact]) -> Vec<Reading<'a>> {
    let leaves = Fact::LeavesOutput;
    let mut readings = Vec::new();
    for (&data, spellers) in data.iter().zip(Clues::of(data).spellers(program, data.len())) {
        let any_path = |condition: Fact| Reading::new(data, vec![Node::Fact(leaves)], condition);
        if data.named_with.is_none() {
            readings.push(any_path(Fact::MayOpenFiles));
            continue;
        }
        readings.push(Reading::new(data, vec![Node::Fact(Fact::ReadsAnyFile)], leaves));
        if Role::SnapshotPath.fits(&data.file.to_lowercase()) {
            readings.push(match snapshots::namers(program, &data.file) {
                Some(namers) => Reading::new(data, namers, Fact::TakesSnapshot),
                None => any_path(Fact::TakesSnapshot),
            });
        }
        if !spellers.is_empty() {
            readings.push(Reading::new(data, spellers, leaves | Fact::MayOpenFiles));
        }
    }
    readings
}

/// Whether a file of the product works with paths. To read a variable is not enough: most hold no path.
fn handles_paths(facts: Facts) -> bool {
    let only_reads_variable =
        facts.contains(Fact::ReadsVariable) && !facts.intersects(Fact::OpensFiles | Fact::IsGivenPath);
    facts.intersects(Fact::ShortensPath | Fact::ListsFiles)
        || facts.contains(Fact::LeavesOutput) && !only_reads_variable
}

/// Whether the constant's name or text says that it is a part of a path, wherever it is passed on to.
fn looks_like_path(constant: Symbol) -> bool {
    const WORDS: [&str; 9] = ["dir", "ext", "file", "folder", "location", "path", "prefix", "root", "suffix"];
    let name = constant.text().to_lowercase();
    WORDS.iter().any(|word| name.contains(word))
        || constant.unit.texts_in(constant.unit.code(constant.decl.code)).any(|text| text.contains(['/', '\\', '.']))
}

fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && !text.contains("localhost")
}

/// The words that lead to each changed file, which goes by its place in the list of changes.
#[derive(Default)]
struct Clues {
    names: FileNames,
    /// Its stem, its extension and its folders, to which code may add the rest, each with its place in the file's path.
    /// In lower case.
    parts: FxHashMap<String, Vec<(usize, usize)>>,
    /// The segments of each file's path, in lower case.
    paths: Vec<Vec<String>>,
}

impl Clues {
    fn of(data: &[&DataImpact]) -> Self {
        let mut clues = Self::default();
        for (index, data) in data.iter().enumerate() {
            let path = Vec::from_iter(data.file.split('/').map(str::to_lowercase));
            let name_place = path.len() - 1;
            clues.paths.push(path);
            let Some(others) = &data.named_with else { continue };
            for file in others.iter().chain([&data.file]) {
                clues.names.add(file, index);
            }
            let name = data.file.file_name();
            let first_part = name.split('.').next().unwrap_or_default();
            let folders = data.file.split('/').take(name_place).zip(0..);
            let of_name = [data.file.file_stem(), first_part, file_names::extension(name)].map(|it| (it, name_place));
            for (part, place) in folders.chain(of_name) {
                if !matches!(part, "" | "..") {
                    clues.parts.entry(part.to_lowercase()).or_default().push((index, place));
                }
            }
        }
        clues
    }

    /// For each of `count` changed files, the code whose strings lead to it.
    fn spellers(&self, program: &Program, count: usize) -> Vec<Vec<Node>> {
        let mut spellers = vec![Vec::new(); count];
        if self.parts.is_empty() {
            return spellers;
        }
        let in_tests: Vec<bool> = program.projects.projects.iter().map(is_test_code).collect();
        // The product's own strings match a bare word by chance, unless they may be meant for a path.
        let is_for_paths = |source: Source, span: Span| {
            in_tests[source.project.index()]
                || handles_paths(source.unit.facts)
                || source.unit.code(span).iter().any(|found| source.unit.facts_of(found).contains(Fact::LeavesOutput))
                || source
                    .unit
                    .code(span)
                    .iter()
                    .filter_map(Use::call)
                    .any(|(name, _)| Role::HandlesPaths.fits_name(name))
        };
        let files_in = |source: Source, span: Span, node: Node| {
            self.files_in(source, span, is_for_paths(source, span)).into_iter().map(move |index| (index, node))
        };
        let in_members = program.members.par_iter().enumerate().flat_map_iter(|(index, member)| {
            let source = program[member.source];
            let body = MemberId(index as u32).body();
            // Reflection reads the attributes of a member that never runs.
            let described = member.owner.is(TypeAspect::Described);
            let in_attributes = [body, described].map(|node| files_in(source, member.decl.attribute_code, node));
            files_in(source, member.decl.code, body).chain(in_attributes.into_iter().flatten())
        });
        let mut found: Vec<(usize, Node)> = in_members.collect();
        found.extend(self.constants(program, is_for_paths));
        for ty in program.type_ids() {
            for &(source, decl) in &program[ty].parts {
                found.extend(files_in(program[source], decl.attribute_code, ty.is(TypeAspect::Used)));
            }
        }
        for &source in &program.sources {
            let attributes = Node::Project(ProjectAspect::Attributes, source.project);
            found.extend(files_in(source, source.unit.assembly_code, attributes));
        }
        for (index, node) in found {
            spellers[index].push(node);
        }
        spellers
    }

    /// The constants whose words are meant for a path because code that handles paths uses them, directly or through
    /// other constants. Each comes with a file that it leads to.
    fn constants(&self, program: &Program, is_for_paths: impl Fn(Source, Span) -> bool) -> Vec<(usize, Node)> {
        let mut leading = Vec::new();
        for (id, member) in (0..).map(MemberId).zip(&program.members).filter(|(_, member)| member.is(Flags::CONST)) {
            let files = self.files_in(program[member.source], member.decl.code, true);
            leading.extend(files.into_iter().map(|file| (file, id)));
        }
        if leading.is_empty() {
            return Vec::new();
        }
        let mut used = FxHashSet::default();
        let mut pending = Vec::new();
        for member in &program.members {
            let spans = [member.decl.code, member.decl.attribute_code];
            let for_paths = spans.into_iter().filter(|&span| is_for_paths(program[member.source], span));
            pending.extend(for_paths.map(|span| member.unit.code(span)));
        }
        for &(source, decl) in program.type_ids().flat_map(|ty| &program[ty].parts) {
            let is_read = is_for_paths(program[source], decl.attribute_code);
            pending.extend(is_read.then(|| program[source].unit.code(decl.attribute_code)));
        }
        while let Some(code) = pending.pop() {
            for (name, _) in code.iter().filter_map(Use::call).filter(|&(name, _)| used.insert(name)) {
                let namesakes = program.all_members_named(name).iter().map(|&id| program[id]);
                let holds_text =
                    |it: &Symbol| it.is(Flags::CONST) || it.is(Flags::STATIC) && it.is(Flags::HAS_INITIALIZER);
                pending.extend(namesakes.filter(holds_text).map(|it| it.unit.code(it.decl.code)));
            }
        }
        leading.retain(|&(_, id)| used.contains(&program[id].decl.name) || looks_like_path(program[id]));
        leading.into_iter().map(|(file, id)| (file, id.body())).collect()
    }

    fn files_in(&self, source: Source, span: Span, is_for_paths: bool) -> Vec<usize> {
        let mut files = Vec::new();
        for text in source.unit.texts_in(source.unit.code(span)).filter(|text| !is_web_address(text)) {
            let text = text.to_lowercase();
            // Where no path is handled, an extension by itself is an entry in a table of file types.
            let is_file_type = text.strip_prefix('.').is_some_and(|rest| rest.chars().all(char::is_alphanumeric));
            let named = file_names::words(&text).flat_map(|word| self.names.named_by(word));
            let is_whole_name = |&file: &usize| self.paths[file].last() == Some(&text);
            files.extend(named.filter(|file| is_for_paths || !is_file_type || is_whole_name(file)));
            if is_for_paths {
                for piece in text.split(['{', '}', '=', ';']) {
                    files.extend(self.files_on_path(piece));
                }
            }
        }
        files.sort_unstable();
        files.dedup();
        files
    }

    fn files_on_path(&self, text: &str) -> Vec<usize> {
        let segments = Vec::from_iter(text.split(['/', '\\']));
        let mut files = Vec::new();
        for (at, segment) in segments.iter().enumerate() {
            for &(file, place) in self.parts.get(segment.trim_end_matches(['.', '*'])).into_iter().flatten() {
                if file_names::may_lead_along(&segments, at, &self.paths[file], place) {
                    files.push(file);
                }
            }
        }
        files
    }
}
