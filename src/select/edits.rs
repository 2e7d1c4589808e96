//! The members of the changed files, each as the base and the head have it, for the rules that follow an edit's effects
//! on code that does not call it.

use std::collections::{BTreeMap, BTreeSet};

use super::Change;
use crate::{
    formats::{CodeReason, inputs::Impact, selection::SymbolChange},
    graph::{MemberId, Name, Node, Program, SourceId, TypeId, unit::Member},
};

pub struct Edit<'p> {
    pub owner: TypeId,
    /// Its forms at the base, and at the head. It has at least one.
    pub sides: [Vec<(SourceId, &'p Member)>; 2],
}

pub fn of<'p>(program: &Program<'p>, impact: &Impact) -> Vec<Edit<'p>> {
    let files: BTreeSet<_> = impact.sources.iter().map(|source| (source.project, &source.file)).collect();
    let projects: BTreeSet<_> = files.iter().map(|&(project, _)| project).collect();
    let mut edits: BTreeMap<(TypeId, Name), Edit> = BTreeMap::new();
    for id in projects.into_iter().flat_map(|project| program.sources_in(project)) {
        let source = program[id];
        if source.unit.compiled || !files.contains(&(source.project, source.path)) {
            continue;
        }
        for member in &source.unit.members {
            let owner = program.types_declared_by(id)[member.owner as usize];
            let edit = edits.entry((owner, member.key)).or_insert_with(|| Edit { owner, sides: Default::default() });
            edit.sides[usize::from(!source.ghost)].push((id, member));
        }
    }
    edits.into_values().collect()
}

impl Edit<'_> {
    pub fn has_other_body(&self) -> bool {
        self.differs(|member| member.body_hash)
    }

    pub fn has_moved(&self) -> bool {
        !self.sides.iter().any(Vec::is_empty) && self.differs(|member| (member.line, member.end_line, member.line_hash))
    }

    fn differs<T: PartialEq>(&self, part: impl Fn(&Member) -> T) -> bool {
        let [base, head] = &self.sides;
        !base.iter().map(|(_, member)| part(member)).eq(head.iter().map(|(_, member)| part(member)))
    }

    fn latest(&self) -> (SourceId, &Member) {
        *self.sides.iter().rev().flatten().next().expect("an edit has a form")
    }

    pub fn members(&self, program: &Program) -> impl Iterator<Item = MemberId> {
        let (_, decl) = self.latest();
        program.members_named(self.owner, decl.name).filter(|(_, it)| it.decl.key == decl.key).map(|(id, _)| id)
    }

    pub fn indirect_change(&self, program: &Program, reason: CodeReason, nodes: Vec<Node>) -> Change {
        let (source, decl) = self.latest();
        let member = format!("{}.{}", program.clr_name(self.owner), program[source].unit.text(decl.text));
        let label = match reason {
            CodeReason::LineRead => format!("the line numbers of {member}"),
            _ => format!("shared state that {member} writes"),
        };
        let change = Change::new(program, source, label, (decl.line, decl.end_line), SymbolChange::Body, nodes);
        Change { indirect: Some(reason), ..change }
    }
}
