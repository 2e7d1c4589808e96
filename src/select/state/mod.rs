//! State that outlives a test. Tests share a process, so changed code that writes it can break a test which never runs that code.
//!
//! A *near* write is one that the edit plainly makes to plainly shared state. It selects every reader. A *far* write is
//! any other that its calls lead to. Most of those fill a cache or an object of the test's own, so they select only the
//! readers that cannot run the writing code themselves.

mod effects;
mod holders;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    effects::{bound, is_called_for_effect},
    holders::SharedTypes,
    search::{Search, Writer, Writes, Written},
};
use super::{Analysis, Change, edits::Edit};
use crate::{
    formats::CodeReason,
    graph::{
        MemberId, Name, Node, Program, ProjectAspect, TypeId,
        unit::{Flags, Use},
    },
    libraries::runtime::Observers,
};

/// How one test of a project leaves the state behind. If none does, the project's tests cannot see the change.
#[derive(Clone, Default)]
pub struct Leak {
    /// That test reaches a node of each list.
    pub needs: Vec<Vec<Node>>,
    /// If there are any, that test and a reader share one of these.
    pub holders: Vec<Holder>,
    /// A test that reaches this writes the state for itself.
    pub writer: Option<Node>,
    /// Whether the edit takes the write away, so that the test which made it may no longer reach its holder.
    pub is_dropped: bool,
}

/// A static or a fixture, and the outermost object in it on the way to the state.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Holder {
    pub node: Node,
    pub object: Node,
}

impl Leak {
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        let holders = self.holders.iter().flat_map(|holder| [holder.node, holder.object]);
        self.needs.iter().flatten().copied().chain(holders).chain(self.writer)
    }
}

/// For each edited member that writes such state, the changes that the readers of that state reach.
pub fn changes(analysis: &Analysis, edits: &[Edit]) -> Vec<Change> {
    let _span = tracing::debug_span!("shared_state").entered();
    let program = analysis.program();
    let edits: Vec<&Edit> = edits.iter().filter(|edit| edit.has_other_body()).collect();
    let shared = SharedTypes::new(analysis);
    let callers = storing_callers(analysis, &edits);
    let mut search = Search::new(program, &shared);
    let mut writes: Vec<Writes> =
        edits.iter().zip(&callers).map(|(edit, callers)| search.writes_of(edit, callers)).collect();

    let mut holders: FxHashMap<TypeId, Vec<Holder>> = FxHashMap::default();
    for written in writes.iter_mut().flat_map(|writes| writes.far.values_mut()) {
        written.state.retain(|&id| {
            let owner = program[id].owner;
            program[id].is(Flags::STATIC)
                || !holders.entry(owner).or_insert_with(|| shared.outer_holders_of(owner)).is_empty()
        });
    }
    let readers = Readers::of(program, writes.iter().flat_map(|writes| writes.far.values().chain([&writes.near])));

    let mut changes = Vec::new();
    // Many edits lead to the same writer, so those of a project share its changes.
    let mut far: BTreeMap<_, (Vec<&Edit>, Written)> = BTreeMap::new();
    for (index, (edit, writes)) in edits.into_iter().zip(writes).enumerate() {
        for (owner, nodes) in readers.by_owner(&writes.near) {
            changes.push(Change {
                // Other instances of the class are a test's own, so a reader must also get at the shared one.
                conditions: owner.map_or(Vec::new(), |owner| shared.holders_of(owner).to_vec()),
                leak: Some(Leak { needs: Vec::from_iter(running(program, &[edit])), ..Leak::default() }),
                ..edit.indirect_change(program, CodeReason::SharedState, nodes)
            });
        }
        for (writer, written) in writes.far {
            let key = (program[edit.owner].project, writer, writer.member.is_none().then_some(index));
            let (edits, all) = far.entry(key).or_default();
            edits.push(edit);
            all.state.extend(written.state);
            all.settings.extend(written.settings);
        }
    }
    for ((_, writer, _), (edits, written)) in far {
        for (owner, nodes) in readers.by_owner(&written) {
            let holders = owner.map_or(Vec::new(), |owner| holders[&owner].clone());
            let leak = Some(far_leak(program, writer, &edits, holders));
            let mut change = Change { leak, ..edits[0].indirect_change(program, CodeReason::SharedState, nodes) };
            if let Some(id) = writer.member {
                change.symbol.label += &format!(" through {}", program.label(id));
            }
            changes.push(change);
        }
    }
    changes
}

fn far_leak(program: &Program, writer: Writer, edits: &[&Edit], holders: Vec<Holder>) -> Leak {
    let mut needs = Vec::from_iter(running(program, edits));
    let body = writer.member.map(MemberId::body);
    needs.extend(body.filter(|_| !writer.is_dropped).map(|body| vec![body]));
    Leak { needs, holders, writer: body, is_dropped: writer.is_dropped }
}

/// What a test reaches if it runs one of the edits. `None` if one is a removal, which a test may have run before.
fn running(program: &Program, edits: &[&Edit]) -> Option<Vec<Node>> {
    let all_remain = edits.iter().all(|edit| !edit.sides[1].is_empty());
    all_remain.then(|| edits.iter().flat_map(|edit| edit.members(program)).map(MemberId::body).collect())
}

/// For each edit that gives a value, the members that use it and write something. Tests are left out: one that
/// writes a static sets up its own run, and calls much else besides.
fn storing_callers(analysis: &Analysis, edits: &[&Edit]) -> Vec<Vec<MemberId>> {
    let program = analysis.program();
    let mut edited: FxHashMap<MemberId, usize> = FxHashMap::default();
    for (index, edit) in edits.iter().enumerate().filter(|(_, edit)| !edit.sides.iter().any(Vec::is_empty)) {
        let gives_value = |&id: &MemberId| program[id].decl.ty.is_some() && !is_called_for_effect(program[id]);
        edited.extend(edit.members(program).filter(gives_value).map(|id| (id, index)));
    }
    let mut callers = vec![Vec::new(); edits.len()];
    let names = edited.keys().map(|&id| program[id].decl.name).collect();
    for (caller, found) in uses_of(program, &names) {
        let member = program[caller];
        let writes = member.unit.code(member.decl.code).iter().any(|found| matches!(found, Use::Writes(_)));
        if writes && !analysis.inventory.is_test(caller) {
            for index in bound(program, member.site(), found).iter().filter_map(|id| edited.get(id)) {
                callers[*index].push(caller);
            }
        }
    }
    callers
}

/// Each use of one of the names, with the member that holds it.
fn uses_of<'p>(program: &Program<'p>, names: &FxHashSet<Name>) -> Vec<(MemberId, &'p Use)> {
    if names.is_empty() {
        return Vec::new();
    }
    let members = program.members.par_iter().enumerate();
    let uses = members.flat_map_iter(|(index, member)| {
        let code = member.unit.code(member.decl.code).iter();
        let named = code.filter(|found| found.call().is_some_and(|(name, _)| names.contains(&name)));
        named.map(move |found| (MemberId(index as u32), found))
    });
    uses.collect()
}

/// The members that read each piece of state, and that call each getter of a setting.
struct Readers<'p> {
    program: &'p Program<'p>,
    of_state: FxHashMap<MemberId, Vec<MemberId>>,
    of_getters: FxHashMap<Name, Vec<MemberId>>,
}

impl<'p> Readers<'p> {
    fn of<'w>(program: &'p Program<'p>, all: impl Iterator<Item = &'w Written>) -> Self {
        let mut of_state: FxHashMap<MemberId, Vec<MemberId>> = FxHashMap::default();
        let mut of_getters: FxHashMap<Name, Vec<MemberId>> = FxHashMap::default();
        for written in all {
            of_state.extend(written.state.iter().map(|&id| (id, Vec::new())));
            of_getters.extend(getters(written).map(|name| (name, Vec::new())));
        }
        let names = of_state.keys().map(|&id| program[id].decl.name).chain(of_getters.keys().copied()).collect();
        for (reader, found) in uses_of(program, &names) {
            if let Some(readers) = found.call().and_then(|(name, _)| of_getters.get_mut(&name)) {
                readers.push(reader);
            }
            for id in bound(program, program[reader].site(), found) {
                of_state.entry(id).and_modify(|readers| readers.push(reader));
            }
        }
        Self { program, of_state, of_getters }
    }

    /// The nodes that read what is written, for each class of objects. Statics and settings stand under `None`.
    fn by_owner(&self, written: &Written) -> BTreeMap<Option<TypeId>, Vec<Node>> {
        let program = self.program;
        let mut groups: BTreeMap<Option<TypeId>, Vec<Node>> = BTreeMap::new();
        for id in &written.state {
            let member = program[*id];
            let nodes = groups.entry((!member.is(Flags::STATIC)).then_some(member.owner)).or_default();
            nodes.extend(self.of_state[id].iter().map(|reader| reader.body()));
            // On a receiver of unknown type, only the graph knows who may name an instance member.
            nodes.extend((!member.is(Flags::STATIC | Flags::PRIVATE)).then_some(id.named()));
        }
        let of_process = groups.entry(None).or_default();
        of_process.extend(getters(written).flat_map(|name| &self.of_getters[&name]).map(|reader| reader.body()));
        if written.settings.contains(&Observers::Everyone) {
            of_process.extend(program.projects.ids().map(|id| Node::Project(ProjectAspect::Started, id)));
        }
        groups.retain(|_, nodes| !nodes.is_empty());
        groups
    }
}

fn getters(written: &Written) -> impl Iterator<Item = Name> {
    let mut names = BTreeSet::new();
    for setting in &written.settings {
        if let Observers::Callers(callers) = setting {
            names.extend(*callers);
        }
    }
    names.into_iter()
}
