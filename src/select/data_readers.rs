//! The tests that may read a changed file which is not compiled source.
//!
//! Such a test leaves its output folder, opens files, and comes by this file's name. The name is in its strings, or in
//! another file that they name, or the test takes names from a listing, the environment or a program that it starts.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{
    file_names::{self, FileNames},
    readers::{Reading, is_test_code},
};
use crate::{
    formats::inputs::DataImpact,
    graph::{
        Fact, MemberId, Node, Program, ProjectAspect, Source, TypeAspect,
        unit::{Flags, Span, Use},
    },
    libraries::Role,
};

pub fn find<'a>(program: &Program, data: &[&'a DataImpact]) -> Vec<Reading<'a>> {
    let leaves = Fact::LeavesOutput;
    let mut readings = Vec::new();
    for (&data, spellers) in data.iter().zip(Clues::of(data).spellers(program, data.len())) {
        let any_path =
            |condition: Fact| Reading { data, goals: vec![Node::Fact(leaves)], conditions: condition.into() };
        if data.named_with.is_none() {
            readings.push(any_path(Fact::MayOpenFiles));
            continue;
        }
        readings.push(Reading { data, goals: vec![Node::Fact(Fact::ReadsAnyFile)], conditions: leaves.into() });
        if Role::SnapshotPath.fits(&data.file.to_lowercase()) {
            readings.push(any_path(Fact::TakesSnapshot));
        }
        if !spellers.is_empty() {
            readings.push(Reading { data, goals: spellers, conditions: leaves | Fact::MayOpenFiles });
        }
    }
    readings
}

fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && !text.contains("localhost")
}

/// The words that lead to each changed file, which goes by its place in the list of changes.
#[derive(Default)]
struct Clues {
    names: FileNames,
    /// Its stem, its extension and its folders, to which code may add the rest. In lower case.
    parts: FxHashMap<String, Vec<usize>>,
}

impl Clues {
    fn of(data: &[&DataImpact]) -> Self {
        let mut clues = Self::default();
        for (index, data) in data.iter().enumerate() {
            let Some(others) = &data.named_with else { continue };
            for file in others.iter().chain([&data.file]) {
                clues.names.add(file, index);
            }
            let name = data.file.file_name();
            let first_part = name.split('.').next().unwrap_or_default();
            let folders = data.file.folder().split('/');
            for part in folders.chain([data.file.file_stem(), first_part, file_names::extension(name)]) {
                if !matches!(part, "" | "..") {
                    clues.parts.entry(part.to_lowercase()).or_default().push(index);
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
        let files_in = |source: Source, span: Span, node: Node| {
            // The product's own strings match a bare word by chance, unless they may be meant for a path.
            let is_for_paths = in_tests[source.project.index()]
                || source.unit.facts.intersects(Fact::LeavesOutput | Fact::ShortensPath | Fact::ListsFiles)
                || matches!(node, Node::Member(_, id) if program[id].is(Flags::CONST))
                || source
                    .unit
                    .code(span)
                    .iter()
                    .filter_map(Use::call)
                    .any(|(name, _)| Role::HandlesPaths.fits_name(name));
            self.files_in(source, span, is_for_paths).into_iter().map(move |index| (index, node))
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

    fn files_in(&self, source: Source, span: Span, is_for_paths: bool) -> Vec<usize> {
        let mut files = Vec::new();
        for text in source.unit.texts_in(source.unit.code(span)).filter(|text| !is_web_address(text)) {
            let text = text.to_lowercase();
            files.extend(file_names::words(&text).flat_map(|word| self.names.named_by(word)));
            if is_for_paths {
                let segments = text.split(['/', '\\', '{', '}', '=', ';']).map(|it| it.trim_end_matches(['.', '*']));
                files.extend(segments.filter_map(|segment| self.parts.get(segment)).flatten());
            }
        }
        files.sort_unstable();
        files.dedup();
        files
    }
}
