//! Which code a snapshot belongs to. Its library names it after a class and a method, or as a string of the test says.

use super::readers::is_test_code;
use crate::{
    graph::{MemberId, Node, Program, TypeAspect, unit::MemberKind},
    model::RepoPath,
};

/// The test code that gives the snapshot its name. None if no code plainly does, so that any test may compute it.
pub fn namers(program: &Program, file: &RepoPath) -> Option<Vec<Node>> {
    let parts = Vec::from_iter(file.file_stem().split('.'));
    let in_tests: Vec<bool> = program.projects.projects.iter().map(is_test_code).collect();
    let mut namers = Vec::new();
    let mut is_explained = false;
    for (id, member) in (0..).map(MemberId).zip(&program.members) {
        if !in_tests[program[member.source].project.index()] {
            continue;
        }
        // The arguments of a case follow the name of its method.
        let is_own_name =
            |part: &&str| part.strip_prefix(member.text()).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        let is_named_after = member.decl.kind == MemberKind::Method && parts.iter().any(is_own_name);
        let spans = [member.decl.code, member.decl.attribute_code];
        let mut texts = spans.into_iter().flat_map(|span| member.unit.texts_in(member.unit.code(span)));
        let spells_name = texts.any(|text| is_start_of(text, &parts));
        if is_named_after || spells_name {
            namers.push(id.body());
        }
        is_explained |= spells_name || is_named_after && parts.contains(&program[member.owner].text);
    }
    for ty in program.type_ids().filter(|&ty| in_tests[program[ty].project.index()]) {
        for &(source, decl) in &program[ty].parts {
            let unit = program[source].unit;
            if unit.texts_in(unit.code(decl.attribute_code)).any(|text| is_start_of(text, &parts)) {
                namers.push(ty.is(TypeAspect::Used));
            }
        }
    }
    is_explained.then_some(namers)
}

/// Whether the string, or the last segment of its path, is the first part of the name or several of them.
fn is_start_of(text: &str, parts: &[&str]) -> bool {
    let name = text.rsplit(['/', '\\']).next().unwrap_or_default();
    let mut parts = parts.iter();
    !name.is_empty() && name.split('.').all(|own| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(own)))
}
