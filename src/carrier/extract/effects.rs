//! Reads from a method's IL which state it loads, tests and stores.

use std::mem;

use super::Reader;
use crate::{
    carrier::{
        anatomy::{Access, Method, Returns, Target},
        ecma::{Operand, Parsed, Signature, Table, Type, op},
    },
    formats::carrier::MemberId,
    libraries::recording,
};

/// How many instructions may lie between a load and the branch that it decides.
const LONGEST_CONDITION: u32 = 10;

/// The load that the next branch would be decided by.
#[derive(Clone, Copy)]
struct Loaded {
    state: MemberId,
    distance: u32,
}

impl Method {
    fn add_store(&mut self, access: Access, is_null: bool) {
        self.stores.push(access.state);
        self.sets.extend((!is_null).then_some(access));
    }
}

impl Reader<'_> {
    pub(super) fn effects(&mut self, row: u32) -> Parsed<Method> {
        let mut method = Method { returns: self.returns(row)?, ..Method::default() };
        let Some(body) = self.image.body(row)? else { return Ok(method) };
        let mut loaded: Option<Loaded> = None;
        let mut addressed = Vec::new();
        let mut swaps_atomically = false;
        let mut may_have_memos = false;
        let mut previous = 0;
        for instruction in body.instructions() {
            let instruction = instruction?;
            let opcode = instruction.opcode;
            let here = |state| Access { state, offset: instruction.offset };
            let follows_null = mem::replace(&mut previous, opcode) == op::LDNULL;
            let earlier = loaded.take().filter(|it| it.distance < LONGEST_CONDITION);
            let kept = earlier.map(|it| Loaded { distance: it.distance + 1, ..it });
            let resolved = match instruction.operand {
                Operand::Token(token) => Some(self.names.resolve(token)?),
                _ => None,
            };
            let Some((resolved, id)) = resolved.and_then(|it| it.member.map(|id| (it, id))) else {
                if op::is_conditional_branch(opcode) {
                    method.tests.extend(earlier.map(|it| here(it.state)));
                }
                method.stores_element |= op::is_element_store(opcode);
                loaded = kept.filter(|_| op::may_be_part_of_condition(opcode));
                continue;
            };
            let member = self.names.member(id);
            may_have_memos |= self.bears_on_memos(member);
            let is_made = member.name.is_empty();
            match opcode {
                op::LDFTN | op::LDVIRTFTN if is_made => {
                    method.delegates.extend(resolved.made_method().map(Target::Folded))
                }
                op::LDFTN | op::LDVIRTFTN => method.delegates.push(Target::Member(id)),
                // A state machine keeps its variables in fields.
                _ if is_made => loaded = kept,
                op::STFLD | op::STSFLD => method.add_store(here(id), follows_null),
                op::LDFLD | op::LDSFLD | op::LDFLDA | op::LDSFLDA => {
                    if matches!(opcode, op::LDFLDA | op::LDSFLDA) {
                        addressed.push(id);
                    }
                    method.loads.push(id);
                    loaded = Some(Loaded { state: id, distance: 0 });
                }
                op::CALL | op::CALLVIRT | op::NEWOBJ => {
                    method.calls.push(id);
                    swaps_atomically |= recording::stores_through_address(self.names.simple_name(member.owner));
                    if member.name.starts_with("set_") {
                        method.add_store(here(id), follows_null);
                    } else if self.names.namespace(member.owner).starts_with("System") {
                        // Such as `HasValue`, `Count` or `IsNullOrEmpty`.
                        loaded = kept;
                    } else if member.name.starts_with("get_") {
                        method.loads.push(id);
                        loaded = Some(Loaded { state: id, distance: 0 });
                    }
                }
                _ => {}
            }
        }
        if may_have_memos {
            self.add_memos(&body, &mut method)?;
        }
        if swaps_atomically {
            for state in addressed {
                method.tests.push(Access { state, offset: 0 });
                method.add_store(Access { state, offset: u32::MAX }, false);
            }
        }
        for list in [&mut method.loads, &mut method.stores, &mut method.calls] {
            list.sort_unstable_by_key(|id| id.0);
            list.dedup();
        }
        for list in [&mut method.tests, &mut method.sets] {
            list.sort_unstable_by_key(|access| (access.state.0, access.offset));
            list.dedup_by_key(|access| access.state);
        }
        Ok(method)
    }

    fn returns(&mut self, row: u32) -> Parsed<Returns> {
        // The runtime makes the task of such a method, whose IL returns the bare result.
        const MADE_ASYNC_BY_RUNTIME: u32 = 0x2000;
        let token = Table::MethodDef.row(row);
        let signature = Signature::parse(self.layout.name_and_signature(token)?.1)?;
        let Some(Type::Named(result, _)) = signature.types.first() else { return Ok(Returns::Value) };
        if self.layout.metadata.row(token)?.number(1) & MADE_ASYNC_BY_RUNTIME != 0 {
            return Ok(Returns::OtherPromise);
        }
        let ty = self.names.resolve(*result)?.ty;
        Ok(match (self.names.namespace(ty), self.names.simple_name(ty)) {
            ("System.Threading.Tasks", "Task" | "Task`1") => Returns::Task,
            ("System.Threading.Tasks", "ValueTask") => Returns::ValueTask(result.encode()),
            ("System.Threading.Tasks", "ValueTask`1") => Returns::OtherPromise,
            _ => Returns::Value,
        })
    }
}
