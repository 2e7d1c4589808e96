//! Static state. Tests share a process, so changed code that writes it can break a test which never runs that code.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{Change, edits::Edit};
use crate::{
    formats::CodeReason,
    graph::{
        MemberId, Members, Name, Node, Program, ProjectAspect, UseSite,
        unit::{Expr, ExprId, Flags, MemberKind, Use},
    },
    libraries::runtime::{self, Observers},
};

/// How many calls deep writes are looked for. A call that both sides have may still pass on other values, and one that
/// came or went brings or takes all that it does.
const BELOW_KEPT_CALL: usize = 1;
const BELOW_OTHER_CALL: usize = 4;

/// For each edited member that writes such state, a change that the readers of that state reach.
pub fn changes(program: &Program, edits: &[Edit]) -> Vec<Change> {
    let edited = edits.par_iter().filter(|edit| edit.has_other_body());
    let change = |edit: &Edit| {
        let nodes = Writes::of(program, edit).readers();
        let change = edit.indirect_change(program, CodeReason::SharedState, nodes);
        (!change.nodes.is_empty()).then_some(change)
    };
    edited.filter_map(change).collect()
}

struct Writes<'p> {
    program: &'p Program<'p>,
    /// Static fields and properties.
    state: BTreeSet<MemberId>,
    settings: Vec<Observers>,
    /// Each member that was searched, with how many calls deep.
    searched: BTreeSet<(MemberId, usize)>,
}

impl<'p> Writes<'p> {
    fn of(program: &'p Program<'p>, edit: &Edit) -> Self {
        let mut writes = Self { program, state: BTreeSet::new(), settings: Vec::new(), searched: BTreeSet::new() };
        let called = |side: usize| -> BTreeSet<Name> {
            let uses = edit.sides[side].iter().flat_map(|&(source, member)| program[source].unit.code(member.code));
            uses.filter_map(Use::call).map(|(name, _)| name).collect()
        };
        let kept = &called(0) & &called(1);
        for &(source, member) in edit.sides.iter().flatten() {
            for found in program[source].unit.code(member.code) {
                let is_kept = found.call().is_none_or(|(name, _)| kept.contains(&name));
                let depth = if is_kept { BELOW_KEPT_CALL } else { BELOW_OTHER_CALL };
                writes.follow(UseSite::new(source, Some(edit.owner)), found, depth);
            }
        }
        writes
    }

    fn follow(&mut self, site: UseSite, found: &Use, depth: usize) {
        let unit = self.program[site.source].unit;
        if let Use::Writes(target) = *found {
            return self.write(site, target);
        }
        if let Some((name, call)) = found.call()
            && unit.call(call).arguments.is_some()
        {
            self.settings.extend(runtime::observers_of(name));
        }
        if depth == 0 {
            return;
        }
        for callee in bound(self.program, site, found) {
            // A property that writes when it is read only fills itself in.
            if matches!(self.program[callee].decl.kind, MemberKind::Method | MemberKind::Constructor) {
                self.search(callee, depth - 1);
            }
        }
    }

    fn search(&mut self, id: MemberId, depth: usize) {
        let member = self.program[id];
        if self.searched.insert((id, depth)) {
            for found in member.unit.code(member.decl.code) {
                self.follow(member.site(), found, depth);
            }
        }
    }

    /// `Settings.Current.Digits = 0` writes to what the static `Current` holds.
    fn write(&mut self, site: UseSite, target: ExprId) {
        let program = self.program;
        let mut link = Some(target);
        while let Some(id) = link {
            let (name, members, holder) = match program[site.source].unit.expr(id) {
                Expr::Name { name, .. } => (name, program.members_in_scope(site, name), None),
                Expr::Member { of, name, .. } => (name, members_on(program, site, of, name), Some(of)),
                _ => return,
            };
            if members.is_empty() {
                self.settings.extend(runtime::observers_of(name));
            }
            for id in members {
                let member = program[id];
                let is_data = matches!(member.decl.kind, MemberKind::Field | MemberKind::Property);
                if is_data && member.is(Flags::STATIC) && !member.is(Flags::CONST) && self.state.insert(id) {
                    self.write_behind(id);
                }
            }
            link = holder;
        }
    }

    /// The accessors of a property keep its value in the static fields that they name.
    fn write_behind(&mut self, id: MemberId) {
        let program = self.program;
        let property = program[id];
        if !property.is(Flags::HAS_BODY) {
            return;
        }
        let named = property.unit.code(property.decl.code).iter().flat_map(|it| bound(program, property.site(), it));
        let is_field = |&id: &MemberId| {
            program[id].decl.kind == MemberKind::Field && program[id].is(Flags::STATIC) && !program[id].is(Flags::CONST)
        };
        self.state.extend(named.filter(is_field));
        self.search(id, 0);
    }

    fn readers(&self) -> Vec<Node> {
        let program = self.program;
        if self.settings.contains(&Observers::Everyone) {
            return program.projects.ids().map(|id| Node::Project(ProjectAspect::Started, id)).collect();
        }
        let mut getters: BTreeSet<Name> = BTreeSet::new();
        for setting in &self.settings {
            if let Observers::Callers(names) = setting {
                getters.extend(*names);
            }
        }
        if self.state.is_empty() && getters.is_empty() {
            return Vec::new();
        }
        let names: BTreeSet<Name> = self.state.iter().map(|&id| program[id].decl.name).collect();
        let reads = |id: &MemberId| {
            let member = program[*id];
            member.unit.code(member.decl.code).iter().any(|found| {
                let Some((name, _)) = found.call() else { return false };
                getters.contains(&name)
                    || names.contains(&name)
                        && bound(program, member.site(), found).iter().any(|id| self.state.contains(id))
            })
        };
        (0..program.members.len() as u32).into_par_iter().map(MemberId).filter(reads).map(MemberId::body).collect()
    }
}

/// The members that a use plainly binds to.
fn bound(program: &Program, site: UseSite, found: &Use) -> Members {
    match *found {
        Use::Name { name, .. } => program.members_in_scope(site, name),
        Use::Member { of, name, .. } => {
            let mut members = members_on(program, site, of, name);
            if members.is_empty() {
                members.extend(program.extensions(site, name));
            }
            members
        }
        Use::Create { like, .. } => {
            let types = program.infer(site, like).into_iter().flatten().filter_map(|typed| typed.ty);
            let constructors = types.flat_map(|ty| program.members_named(ty, Name::CONSTRUCTOR));
            constructors.filter(|(_, member)| member.is_instance_constructor()).map(|(id, _)| id).collect()
        }
        _ => Members::new(),
    }
}

fn members_on(program: &Program, site: UseSite, receiver: ExprId, name: Name) -> Members {
    let mut members = Members::new();
    for ty in program.infer_receiver(site, receiver, name).into_iter().flatten().filter_map(|typed| typed.ty) {
        program.look_up(ty, name, &mut members);
    }
    members
}
