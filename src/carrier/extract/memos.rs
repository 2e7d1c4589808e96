//! Reads from a method's IL which dictionary each `GetOrAdd` works on, and where fields get such dictionaries from.

use rustc_hash::FxHashMap;

use super::Reader;
use crate::{
    carrier::{
        anatomy::{Memo, Method, Target},
        ecma::{Body, Instruction, Operand, Parsed, op},
    },
    formats::carrier::{MemberId, MemberName, TypeId},
    libraries::recording,
};

/// A dictionary that was loaded from a field of the first argument, and that still lies on the stack.
#[derive(Clone, Copy)]
struct Receiver {
    field: MemberId,
    /// That of the load.
    offset: u32,
    /// How many values lie on top of it.
    depth: usize,
    /// The method of the last delegate that was made since, unless a call has come after that.
    factory: Option<Target>,
}

impl Receiver {
    /// None if the instruction takes the dictionary itself.
    fn after(self, (taken, pushed): (usize, usize)) -> Option<Self> {
        Some(Self { depth: self.depth.checked_sub(taken)? + pushed, ..self })
    }
}

impl Reader<'_> {
    /// A body that names no such member has nothing for [`Self::add_memos`].
    pub(super) fn bears_on_memos(&self, member: &MemberName) -> bool {
        recording::computes_once(&member.name) || self.is_dictionary(member.result)
    }

    fn is_dictionary(&self, ty: TypeId) -> bool {
        recording::memoizes_at_once(self.names.namespace(ty), self.names.generic_name(ty))
    }

    pub(super) fn add_memos(&mut self, body: &Body, method: &mut Method) -> Parsed<()> {
        let mut receiver: Option<Receiver> = None;
        // The last two, the newest first. Only instructions that matter to `this.field = new(...)` are among them.
        let mut recent = [0; 2];
        // The offset of the first branch to each place.
        let mut joins = FxHashMap::default();
        for instruction in body.instructions() {
            let instruction = instruction?;
            let Instruction { offset, opcode, .. } = instruction;
            for target in instruction.branch_targets().into_iter().flatten() {
                joins.entry(target).or_insert(offset);
            }
            // After `??` or `?:`, the value that was loaded last is only one of those that may lie there.
            if let Some(&branch) = joins.get(&offset) {
                recent = [0; 2];
                receiver.take_if(|it| it.offset > branch);
            }
            let earlier = recent;
            recent = [opcode, earlier[0]];
            let resolved = match instruction.operand {
                Operand::Token(token) => Some(self.names.resolve(token)?),
                _ => None,
            };
            let Some((resolved, id)) = resolved.and_then(|it| it.member.map(|id| (it, id))) else {
                receiver = receiver.zip(op::stack_effect(opcode)).and_then(|(it, effect)| it.after(effect));
                continue;
            };
            let member = self.names.member(id);
            let is_dictionary = |ty| self.is_dictionary(ty);
            match opcode {
                op::LDFLD if earlier[0] == op::LDARG_0 && is_dictionary(member.result) => {
                    receiver = Some(Receiver { field: id, offset, depth: 0, factory: None });
                }
                op::STFLD | op::LDFLDA if is_dictionary(member.result) => {
                    let is_new = opcode == op::STFLD && earlier == [op::NEWOBJ, op::LDARG_0];
                    method.given_dictionaries.extend((!is_new).then_some(id));
                    receiver = None;
                }
                op::LDFTN => {
                    let factory = resolved.made_method().map_or(Target::Member(id), Target::Folded);
                    receiver = receiver.and_then(|it| Receiver { factory: Some(factory), ..it }.after((0, 1)));
                }
                op::CALL | op::CALLVIRT | op::NEWOBJ => {
                    if recording::computes_once(&member.name) {
                        let own =
                            receiver.filter(|it| is_dictionary(member.owner) && it.depth == member.parameters.len());
                        let factory = own.and_then(|it| it.factory).filter(|_| member.parameters.len() == 2);
                        method.memos.push(Memo { callee: id, field: own.map(|it| it.field), factory });
                    }
                    if recording::gives_comparer(self.names.simple_name(member.owner)) && !member.has_this {
                        recent = earlier;
                    }
                    let makes_delegate = opcode == op::NEWOBJ && earlier[0] == op::LDFTN;
                    receiver = receiver.and_then(|it| it.after(self.effect_of_call(opcode, member)));
                    receiver = receiver.map(|it| Receiver { factory: it.factory.filter(|_| makes_delegate), ..it });
                }
                _ => receiver = receiver.zip(op::stack_effect(opcode)).and_then(|(it, effect)| it.after(effect)),
            }
        }
        Ok(())
    }

    fn effect_of_call(&self, opcode: u16, callee: &MemberName) -> (usize, usize) {
        if opcode == op::NEWOBJ {
            return (callee.parameters.len(), 1);
        }
        let returns = self.names.simple_name(callee.result) != "Void";
        (callee.parameters.len() + usize::from(callee.has_this), usize::from(returns))
    }
}
