//! Follows the calls of an edit to the state that they write.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    effects::{Effects, Write, backing_fields, is_called_for_effect},
    holders::SharedTypes,
};
use crate::{
    graph::{
        MemberId, Name, Program, TypeId, UseSite,
        unit::{Flags, MemberKind, TypeKind, Use},
    },
    libraries::runtime::Observers,
    select::edits::Edit,
};

/// How many calls deep a write is near. A call that both sides have may still pass on other values, and one that
/// came or went brings or takes all that it does.
const BELOW_KEPT_CALL: usize = 1;
const BELOW_OTHER_CALL: usize = 4;

/// What one edit writes.
#[derive(Default)]
pub struct Writes {
    /// Statics, and members of what a static or a fixture plainly holds, within a few plain calls.
    pub near: Written,
    /// All else, by the code that writes it.
    pub far: BTreeMap<Writer, Written>,
}

#[derive(Default)]
pub struct Written {
    pub state: BTreeSet<MemberId>,
    pub settings: Vec<Observers>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Writer {
    /// Absent for the edited member itself.
    pub member: Option<MemberId>,
    /// Whether the edit takes away the call that led to it.
    pub is_dropped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Kept,
    Added,
    Dropped,
}

/// How the search came to a member.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step {
    member: Option<MemberId>,
    origin: Origin,
    /// How many more calls are near. Absent once the writes are far.
    near_calls: Option<usize>,
    /// Whether a constructor led here, whose object is new.
    in_constructor: bool,
    /// Whether it is the edited member, or one that this calls.
    is_close: bool,
}

pub struct Search<'p> {
    program: &'p Program<'p>,
    shared: &'p SharedTypes<'p>,
    effects: FxHashMap<MemberId, Rc<Effects>>,
    writes: Writes,
    seen: FxHashSet<Step>,
    pending: Vec<Step>,
}

impl<'p> Search<'p> {
    pub fn new(program: &'p Program<'p>, shared: &'p SharedTypes<'p>) -> Self {
        Self {
            program,
            shared,
            effects: FxHashMap::default(),
            writes: Writes::default(),
            seen: FxHashSet::default(),
            pending: Vec::new(),
        }
    }

    /// `callers` are the members that may store what the edited one returns.
    pub fn writes_of(&mut self, edit: &Edit, callers: &[MemberId]) -> Writes {
        let program = self.program;
        let called = |side: usize| -> BTreeSet<Name> {
            let uses = edit.sides[side].iter().flat_map(|&(source, member)| program[source].unit.code(member.code));
            uses.filter_map(Use::call).map(|(name, _)| name).collect()
        };
        let kept = &called(0) & &called(1);
        // A member that came or went is followed further from the edited callers that it has.
        let is_on_both_sides = !edit.sides.iter().any(Vec::is_empty);
        let is_kept = |found: &&Use| !is_on_both_sides || found.call().is_none_or(|(name, _)| kept.contains(&name));
        for (side, lone) in edit.sides.iter().zip([Origin::Dropped, Origin::Added]) {
            for &(source, member) in side {
                let site = UseSite::new(source, Some(edit.owner));
                let (kept, others): (Vec<&Use>, Vec<&Use>) =
                    program[source].unit.code(member.code).iter().partition(is_kept);
                let is_gone = edit.sides[1].is_empty();
                let of_kept = if is_gone { Origin::Dropped } else { Origin::Kept };
                for (code, origin, near) in [(kept, of_kept, BELOW_KEPT_CALL), (others, lone, BELOW_OTHER_CALL)] {
                    let in_constructor = member.kind == MemberKind::Constructor;
                    let step = Step { member: None, origin, near_calls: Some(near), in_constructor, is_close: true };
                    self.take(step, edit.owner, &Effects::of(program, site, code));
                }
            }
        }
        while let Some(step) = self.pending.pop() {
            if let Some(id) = step.member {
                let effects = self.effects_of(id);
                self.take(step, program[id].owner, &effects);
            }
        }
        for &id in callers {
            let writer = Writer { member: Some(id), is_dropped: false };
            let effects = self.effects_of(id);
            let stored = effects.writes.iter().filter(|write| write.is_plain && program[write.state].is(Flags::STATIC));
            self.writes.far.entry(writer).or_default().state.extend(stored.map(|write| write.state));
        }
        self.seen.clear();
        let mut writes = std::mem::take(&mut self.writes);
        for written in writes.far.values_mut() {
            written.state.retain(|id| !writes.near.state.contains(id));
        }
        writes
    }

    fn effects_of(&mut self, id: MemberId) -> Rc<Effects> {
        let (program, member) = (self.program, self.program[id]);
        let find = || Rc::new(Effects::of(program, member.site(), member.unit.code(member.decl.code)));
        self.effects.entry(id).or_insert_with(find).clone()
    }

    /// Notes what the code writes, and queues what it calls.
    fn take(&mut self, step: Step, within: TypeId, effects: &Effects) {
        if !effects.settings.is_empty() {
            self.written_at(step).settings.extend(&effects.settings);
        }
        for &write in &effects.writes {
            self.write(step, within, write);
        }
        for callee in &effects.calls {
            let member = self.program[callee.id];
            let is_first_of_other_call = step.near_calls == Some(BELOW_OTHER_CALL);
            let is_for_effect = is_first_of_other_call || is_called_for_effect(member);
            if is_for_effect || step.origin == Origin::Added {
                let near_calls = step.near_calls.filter(|_| is_for_effect && callee.is_plain);
                self.queue(Step {
                    member: Some(callee.id),
                    near_calls: near_calls.and_then(|calls| calls.checked_sub(1)),
                    in_constructor: step.in_constructor || member.decl.kind == MemberKind::Constructor,
                    is_close: step.member.is_none(),
                    ..step
                });
            }
        }
    }

    fn write(&mut self, step: Step, within: TypeId, write: Write) {
        let member = self.program[write.state];
        let is_static = member.is(Flags::STATIC);
        if !is_static && (step.in_constructor || step.near_calls.is_none() && !step.is_close) {
            return;
        }
        let is_plainly_shared = is_static
            || !self.shared.holders_of(member.owner).is_empty()
                && (!write.is_of_this || self.shared.may_be_shared(within));
        let near_calls = step.near_calls.filter(|_| write.is_plain && is_plainly_shared);
        let step = Step { near_calls, ..step };
        // Most objects that code writes to on its way are its own, though some other of their class is shared.
        let is_class = self.program[member.owner].kind == TypeKind::Class;
        if !is_static && near_calls.is_none() && !(step.is_close && write.is_of_this && is_class) {
            return;
        }
        // That another subclass of its base is shared says nothing of this class.
        let is_inherited = !is_static && near_calls.is_none() && member.owner != within;
        if is_inherited && self.shared.outer_holders_of(within).is_empty() {
            return;
        }
        if self.written_at(step).state.insert(write.state) && member.is(Flags::HAS_BODY) {
            let fields = backing_fields(self.program, member);
            self.written_at(step).state.extend(fields);
            self.queue(Step { member: Some(write.state), near_calls: near_calls.map(|_| 0), ..step });
        }
    }

    fn written_at(&mut self, step: Step) -> &mut Written {
        if step.near_calls.is_some() {
            return &mut self.writes.near;
        }
        self.writes.far.entry(Writer { member: step.member, is_dropped: step.origin == Origin::Dropped }).or_default()
    }

    fn queue(&mut self, step: Step) {
        if self.seen.insert(step) {
            self.pending.push(step);
        }
    }
}
