//! Line numbers. Code that only moved is changed for a test that reads its lines from a stack trace.

use super::{Change, edits::Edit};
use crate::{
    formats::CodeReason,
    graph::{Fact, Facts, MemberId, Node, Program, SourceId},
};

pub fn changes(program: &Program, edits: &[Edit]) -> Vec<Change> {
    let mut moved = edits.iter().filter(|edit| edit.has_moved()).peekable();
    let readers = if moved.peek().is_some() { readers(program) } else { Vec::new() };
    if readers.is_empty() {
        return Vec::new();
    }
    let change = |edit: &Edit| {
        let bodies = edit.members(program).map(MemberId::body).collect();
        Change { conditions: readers.clone(), ..edit.indirect_change(program, CodeReason::LineRead, bodies) }
    };
    moved.map(change).collect()
}

/// The bodies that look for a line. A product logs stack traces all the time, so merely taking one counts only in a test.
fn readers(program: &Program) -> Vec<Node> {
    let signs = |source: SourceId| -> Facts {
        if program.projects[program[source].project].is_test() {
            Fact::ReadsLineNumber | Fact::TakesStackTrace
        } else {
            Fact::ReadsLineNumber.into()
        }
    };
    let reads = |id: &MemberId| {
        let member = program[*id];
        let signs = signs(member.source);
        let mut uses = [member.decl.code, member.decl.attribute_code].into_iter().flat_map(|it| member.unit.code(it));
        member.unit.facts.intersects(signs) && uses.any(|found| member.unit.facts_of(found).intersects(signs))
    };
    (0..program.members.len() as u32).map(MemberId).filter(reads).map(MemberId::body).collect()
}
