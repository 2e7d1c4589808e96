//! Walks a method's IL.

use std::{borrow::Cow, mem};

use super::{top_folder, walk::Walk};
use crate::{
    carrier::ecma::{Instruction, Malformed, Operand, Parsed, Table, Token, op},
    formats::carrier::{MemberId, Reference, SourceSpan, TypeId},
};

/// What the last instructions left on the stack, as far as the rules for reflection ask.
#[derive(Default)]
struct Recent {
    /// A `typeof` that nothing has taken yet.
    type_of: Option<TypeId>,
    /// Whether a string literal came, and then only constants.
    text: bool,
    /// How many values lie on top of the `typeof`.
    pushed_since: usize,
}

impl Walk<'_, '_> {
    /// Does nothing for a field, or a method without IL.
    pub fn body(&mut self, token: Token) -> Parsed<()> {
        if token.table != Table::MethodDef {
            return Ok(());
        }
        let Some(body) = self.reader.image.body(token.row)? else { return Ok(()) };
        self.number(body.zeroes_locals);
        for region in &body.regions {
            let bounds =
                [region.kind, region.try_offset, region.try_length, region.handler_offset, region.handler_length];
            for bound in bounds {
                self.number(bound);
            }
            match region.caught() {
                Some(caught) => self.mention(caught)?,
                None => self.number(region.selector),
            }
        }
        if let Some(locals) = body.locals {
            self.mention(locals)?;
        }
        let mut recent = Recent::default();
        let mut previous = 0;
        for instruction in body.instructions() {
            let instruction = instruction?;
            self.instruction(instruction, mem::replace(&mut previous, instruction.opcode), &mut recent)?;
        }
        self.settle(&mut recent, None);
        self.sequence_points(token)
    }

    fn instruction(
        &mut self,
        Instruction { opcode, operand, .. }: Instruction,
        previous: u16,
        recent: &mut Recent,
    ) -> Parsed<()> {
        self.number(opcode);
        match operand {
            Operand::Bytes(bytes) => {
                self.bytes(bytes);
                if op::LOADS_CONSTANT.contains(&opcode) {
                    recent.pushed_since += 1;
                } else if op::LOADS_VARIABLE.contains(&opcode) {
                    recent.pushed_since += 1;
                    recent.text = false;
                } else {
                    self.settle(recent, None);
                }
            }
            Operand::String(offset) => {
                self.literal(offset)?;
                // After a jump or a `pop` it is only the last of the values that `?:` or `??` can give.
                recent.text = !op::ENDS_ALTERNATIVE.contains(&previous);
                recent.pushed_since += 1;
            }
            Operand::Token(token) => {
                let resolved = self.token(token)?;
                match resolved.member {
                    Some(member) => self.member_use(opcode, member, recent),
                    None => {
                        self.settle(recent, None);
                        recent.type_of = Some(resolved.ty).filter(|_| opcode == op::LDTOKEN);
                        self.refer(Reference::Mentions(resolved.ty));
                    }
                }
            }
        }
        Ok(())
    }

    fn member_use(&mut self, opcode: u16, id: MemberId, recent: &mut Recent) {
        let member = self.reader.names.member(id);
        if recent.type_of.is_some() && member.name == "GetTypeFromHandle" {
            return;
        }
        let owner = member.owner;
        let operands = member.parameters.len() + usize::from(member.has_this);
        // An expression tree names a constructor by its handle.
        let creates = opcode == op::NEWOBJ || opcode == op::LDTOKEN && member.name == ".ctor";
        let in_delegate = match opcode {
            op::LDFTN | op::LDVIRTFTN => member.parameters.iter().copied().chain([member.result]).collect(),
            _ => Vec::new(),
        };
        for ty in in_delegate {
            self.refer(Reference::InDelegate(ty));
        }
        if creates {
            self.refer(Reference::Creates(owner));
        }
        self.refer(if recent.text { Reference::MemberWithText(id) } else { Reference::Member(id) });
        let takes_type = matches!(opcode, op::CALL | op::CALLVIRT) && operands > recent.pushed_since;
        self.settle(recent, takes_type.then_some(id));
    }

    fn settle(&mut self, recent: &mut Recent, taker: Option<MemberId>) {
        if let Some(ty) = mem::take(recent).type_of {
            self.refer(Reference::TypeOf(ty, taker));
        }
    }

    pub fn mention(&mut self, token: Token) -> Parsed<()> {
        let resolved = self.token(token)?;
        self.refer(Reference::Mentions(resolved.ty));
        Ok(())
    }

    fn literal(&mut self, offset: u32) -> Parsed<()> {
        let bytes = self.reader.layout.metadata.user_string(offset)?;
        let text = encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0;
        match self.reader.checkout.and_then(|checkout| text.strip_prefix(checkout)) {
            Some(inner) => self.path_in_checkout(inner.as_bytes()),
            None => self.bytes(bytes),
        }
        let path = if text.get(1..3) == Some(":\\") { text.replace('\\', "/").into() } else { Cow::from(&*text) };
        let reference = if top_folder(&path).is_some_and(|top| self.reader.source_roots.contains(top)) {
            Reference::SourcePath
        } else {
            Reference::Text(self.reader.names.text(text.into_owned()))
        };
        self.refer(reference);
        Ok(())
    }

    fn sequence_points(&mut self, method: Token) -> Parsed<()> {
        let Some(pdb) = self.reader.pdb else { return Ok(()) };
        for point in pdb.sequence_points(method.row)? {
            let document = point.document.checked_sub(1).filter(|&index| (index as usize) < self.reader.csharp.len());
            let document = document.ok_or(Malformed("a sequence point of its PDB names no document"))?;
            self.spans.push(SourceSpan(document, point.start, point.end));
        }
        Ok(())
    }
}
