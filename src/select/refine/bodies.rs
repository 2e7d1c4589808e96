//! Finds the compiled members that hold the edits inside bodies.

use std::collections::BTreeSet;

use super::{
    Doubt, EditedFile,
    causes::{Causes, is_other_language},
    hunks,
};
use crate::{
    formats::{
        carrier::{Carrier, CompiledMember, Document, Reference},
        refinement::Kept,
        selection::{ChangedSymbol, SymbolChange},
    },
    libraries::runtime,
    model::RepoPath,
    source,
};

/// Indexes among the members of the carrier, which is that of `project`.
pub fn edited_members(
    causes: &Causes,
    files: &[EditedFile],
    project: &RepoPath,
    carrier: &Carrier,
) -> Result<BTreeSet<usize>, Doubt> {
    let doubt = |path: &RepoPath, why: &str| Doubt::new(Kept::SourceUnindexed, format_args!("{path}: {why}"));
    let file =
        |path: &RepoPath| files.iter().find(|file| file.path == *path).ok_or_else(|| doubt(path, "it cannot be read"));
    let mut edited = BTreeSet::new();
    let symbols =
        causes.symbols().filter(|symbol| symbol.project_path == *project && symbol.change == SymbolChange::Body);
    for symbol in symbols.filter(|symbol| symbol.file.has_extension("cs")) {
        edited.extend(members_of(symbol, file(&symbol.file)?, carrier).map_err(|why| doubt(&symbol.file, why))?);
    }
    for input in causes.inputs().filter(|input| input.projects.contains(project)) {
        if input.reasons.iter().any(|&reason| is_other_language(reason.into())) {
            edited.extend(hunks::edited_members(file(&input.path)?, carrier).map_err(|why| doubt(&input.path, why))?);
        }
    }
    if causes.symbols().any(|symbol| symbol.project_path == *project) || !edited.is_empty() {
        edited.extend(possible_copies(carrier));
    }
    Ok(edited)
}

fn members_of(symbol: &ChangedSymbol, file: &EditedFile, carrier: &Carrier) -> Result<Vec<usize>, &'static str> {
    // A condition leaves the file out of this framework's build.
    let Some(document) = carrier.document_of(&symbol.file) else { return Ok(Vec::new()) };
    if hunks::renumbers_lines(&file.head) {
        return Err("it has a directive or a line break that the PDB counts differently");
    }
    let overlaps = |member: &CompiledMember| {
        member.spans.iter().any(|span| span.0 == document && span.1.0 <= symbol.end_line && symbol.line <= span.2.0)
    };
    let mut found = Vec::new();
    let mut first = 0;
    for ty in &carrier.types {
        // Other members on a field's line do not stand for its initializer.
        let initializes =
            |member: &CompiledMember| overlaps(member) && carrier.member_name(member.name).name.starts_with('.');
        if ty.members.iter().any(|member| is_field_of(symbol, carrier, member)) && !ty.members.iter().any(initializes) {
            return Err("the PDB maps an edited field to no code");
        }
        // An initializer that was deleted has left no trace in the constructor that ran it.
        let had_initializer = ty.members.iter().any(|member| overlaps(member) && has_backing_field(carrier, member));
        let is_edited =
            |member| overlaps(member) || had_initializer && carrier.member_name(member.name).name.starts_with('.');
        found.extend((first..).zip(&ty.members).filter(|(_, member)| is_edited(member)).map(|(index, _)| index));
        first += ty.members.len();
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let active = source::active_lines(&file.head, carrier.symbols.as_deref().ok_or("the PDB records no symbols")?);
    let lines = active.get((symbol.line as usize).saturating_sub(1)..symbol.end_line as usize);
    if lines.is_some_and(|lines| !lines.is_empty() && !lines.contains(&true)) {
        Ok(found)
    } else {
        Err("the PDB maps an edited member to no code")
    }
}

fn is_field_of(symbol: &ChangedSymbol, carrier: &Carrier, member: &CompiledMember) -> bool {
    let field = carrier.member_name(member.name);
    let Some((owner, name)) = symbol.label.rsplit_once('.') else { return false };
    field.is_field && field.name == name && owner.ends_with(carrier.spelling(field.owner).1)
}

fn has_backing_field(carrier: &Carrier, member: &CompiledMember) -> bool {
    let is_backing = |reference: &Reference| matches!(*reference, Reference::Member(id) if carrier.member_name(id).name.ends_with(">k__BackingField"));
    member.references.iter().any(is_backing)
}

/// A generator can read a body and write a copy of it, such as the synchronous twin of an async method.
fn possible_copies(carrier: &Carrier) -> impl Iterator<Item = usize> {
    let may_copy = |document: &Document| match document {
        Document::Generated(source) => runtime::may_copy_bodies(&source.path),
        _ => false,
    };
    let generated: Vec<_> = carrier.documents.iter().map(may_copy).collect();
    let members = carrier.members().enumerate();
    members
        .filter(move |(_, member)| member.spans.iter().any(|span| generated[span.0 as usize]))
        .map(|(index, _)| index)
}
