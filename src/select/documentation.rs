//! Documentation comments, which the compiler writes to an XML file that code can read: an OpenAPI document, say.

use super::{readers::is_test_code, rules::generates_from_documentation};
use crate::{
    graph::{
        MemberId, Node, Program, ProjectAspect, Symbol, TypeAspect,
        unit::{Flags, MemberKind, Use},
    },
    libraries::Role,
    model::project::ProjectId,
};

/// What a test must reach to see the project's documentation comments.
pub fn readers(program: &Program, project: ProjectId) -> Vec<Node> {
    let mut nodes = readers_of_file(program, project);
    if generates_from_documentation(program, project) {
        let partial = program.types_in(project).filter(|&ty| program[ty].flags.contains(Flags::PARTIAL));
        nodes.extend(
            partial.map(|ty| ty.is(TypeAspect::Used)).chain([Node::Project(ProjectAspect::Generated, project)]),
        );
    }
    nodes
}

/// The code that can read the project's XML file. Empty if it writes none.
pub fn readers_of_file(program: &Program, project: ProjectId) -> Vec<Node> {
    let files = &program.projects[project].documentation_files;
    if files.is_empty() {
        return Vec::new();
    }

    let names_file = |member: &Symbol, text: &str| {
        let name = text.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
        files.iter().any(|file| file.to_lowercase() == name)
            || matches!(&*name, "xml" | ".xml") && !is_table_of_file_types(program, member)
            || name.ends_with("*.xml")
            || name.ends_with("}.xml")
    };
    let reads = |member: &Symbol| {
        member.unit.code(member.decl.code).iter().any(|found| match *found {
            Use::Text(text) => names_file(member, member.unit.text(text)),
            Use::Mention(ty) => Role::ReadsDocumentationFile.fits_name(member.unit.type_ref(ty).name),
            _ => found.call().is_some_and(|(name, _)| Role::ReadsDocumentationFile.fits_name(name)),
        })
    };
    (0..).map(MemberId).zip(&program.members).filter(|(_, member)| reads(member)).map(|(id, _)| id.body()).collect()
}

/// Whether a field of the product lists XML among several types of file, none of them an output of the compiler.
/// Code sorts files by such a table, and does not find an assembly's documentation with it.
fn is_table_of_file_types(program: &Program, member: &Symbol) -> bool {
    const LEAST_TYPES: usize = 4;
    if member.decl.kind != MemberKind::Field || is_test_code(&program.projects[program[member.source].project]) {
        return false;
    }
    let texts = member.unit.texts_in(member.unit.code(member.decl.code));
    let extensions: Vec<&str> = texts.filter_map(|text| text.strip_prefix('.')).collect();
    extensions.len() >= LEAST_TYPES && !extensions.iter().any(|extension| matches!(*extension, "dll" | "pdb"))
}
