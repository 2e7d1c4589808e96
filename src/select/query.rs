//! Code that a person names, to ask which tests reach it.

use super::{Analysis, Change};
use crate::{
    formats::selection::SymbolChange,
    graph::{MemberId, SourceId, TypeAspect},
    model::RepoPath,
};

#[derive(Clone, Debug)]
pub enum Target {
    /// All that a file declares, or the innermost declaration around one line of it.
    File { path: RepoPath, line: Option<u32> },
    /// A type or member, by the end of its dotted name.
    Symbol(String),
}

impl Target {
    pub(super) fn changes(&self, analysis: &Analysis) -> Vec<Change> {
        let program = analysis.program();
        let matches = |source: SourceId, label: &dyn Fn() -> String, first: u32, last: u32| match self {
            Self::File { path, line } => {
                program[source].path == path && line.is_none_or(|line| (first..=last).contains(&line))
            }
            Self::Symbol(symbol) => ends_with_name(&label(), symbol),
        };
        let members = (0..program.members.len() as u32).map(MemberId).filter(|&id| {
            matches(program[id].source, &|| program.label(id), program[id].decl.line, program[id].decl.end_line)
        });
        let mut changes: Vec<Change> = members.map(|id| Change::body(analysis, id)).collect();
        let is_one_line = matches!(self, Self::File { line: Some(_), .. });
        let mut types = Vec::new();
        for ty in program.type_ids() {
            let parts = program[ty]
                .parts
                .iter()
                .filter(|(source, decl)| matches(*source, &|| program.clr_name(ty), decl.line, decl.end_line));
            types.extend(parts.map(|&(source, decl)| {
                Change::new(
                    program,
                    source,
                    program.clr_name(ty),
                    (decl.line, decl.end_line),
                    SymbolChange::Declaration,
                    vec![ty.is(TypeAspect::Used)],
                )
            }));
        }
        if !is_one_line || changes.is_empty() {
            changes.extend(types);
        }
        let extent = |change: &Change| change.symbol.end_line - change.symbol.line;
        if let Some(innermost) = changes.iter().map(extent).min().filter(|_| is_one_line) {
            changes.retain(|change| extent(change) == innermost);
        }
        changes
    }
}

/// Nested types may be written with dots, and generic ones without their arity.
fn ends_with_name(label: &str, wanted: &str) -> bool {
    fn parts(name: &str) -> impl Iterator<Item = &str> {
        name.trim_end_matches("()").rsplit(['.', '+']).map(|part| part.split(['`', '<']).next().unwrap_or(part))
    }
    let mut own = parts(label);
    parts(wanted).all(|part| own.next() == Some(part))
}
