//! From a call to the bodies that can run: an instance member runs only for a test that also creates its type.

use super::Rules;
use crate::graph::{
    Access, Edges, Fact, MemberId, NameId, Node, Symbol, TypeAspect, TypeId, Usage,
    unit::{Flags, MemberKind, TypeKind},
};

impl Rules<'_> {
    pub(super) fn named(&self, id: MemberId, out: &mut Edges) {
        let program = self.program;
        let member = program[id];
        let in_interface = program[member.owner].kind == TypeKind::Interface;
        let is_overridable = member.is(Flags::VIRTUAL | Flags::ABSTRACT | Flags::OVERRIDE) && !member.is(Flags::SEALED);
        let is_mockable = is_overridable
            && member.is(Flags::HAS_BODY)
            && member.is(Flags::PUBLIC | Flags::PROTECTED)
            && !overrides_object(member);
        let condition = if member.is(Flags::STATIC) {
            TypeAspect::Used
        } else if is_mockable && !in_interface {
            // A mock is present too, but it replaces this body.
            TypeAspect::Created
        } else {
            TypeAspect::Present
        };
        out.when(member.owner.is(condition), id.body());
        // An expression tree leads to a member's attributes with no instance.
        if member.has_attributes {
            out.when(Node::Fact(Fact::ReadsAssembly), member.owner.is(TypeAspect::Described));
        }
        if !is_overridable && !in_interface {
            return;
        }
        let subs = &program[member.owner].subs;
        let is_unrelated = |ty: TypeId| ty != member.owner && subs.binary_search(&ty).is_err();
        for &sub in subs {
            // A base class can supply the member for an interface that only its subclass lists.
            let suppliers = if in_interface { &program[sub].supers[..] } else { std::slice::from_ref(&sub) };
            for &supplier in suppliers.iter().filter(|&&ty| ty == sub || is_unrelated(ty)) {
                let replaces = |other: &Symbol| {
                    let can_replace = match program[supplier].kind {
                        _ if !in_interface => other.is(Flags::OVERRIDE),
                        TypeKind::Interface => other.is(Flags::EXPLICIT),
                        _ => !other.is(Flags::PRIVATE) || other.is(Flags::EXPLICIT),
                    };
                    can_replace && other.decl.parameters.len == member.decl.parameters.len
                };
                out.direct.extend(
                    program
                        .members_named(supplier, member.decl.name)
                        .filter(|(_, other)| replaces(other))
                        .map(|(id, _)| id.named()),
                );
            }
        }
    }

    pub(super) fn called_by_name(&self, name: NameId, access: Access, out: &mut Edges) {
        for &id in &self.program[name].members {
            let member = self.program[id];
            let fits = match access.usage {
                Usage::Invoked(count) => member.decl.kind != MemberKind::Method || member.decl.takes(count),
                Usage::Operand => member.decl.kind != MemberKind::Method,
                Usage::Other => true,
            };
            // A type parameter looks like a value, and leads to the static members of interfaces.
            let needs_type = member.is(Flags::STATIC) && self.program[member.owner].kind != TypeKind::Interface;
            let is_hidden =
                member.is(Flags::PRIVATE | Flags::EXPLICIT | Flags::EXTENSION) || self.inventory.is_test(id);
            if fits && !is_hidden && !(needs_type && access.is_on_value) {
                out.to(id.named());
            }
        }
    }

    pub(super) fn spelled(&self, name: NameId, out: &mut Edges) {
        out.direct
            .extend(self.program[name].members.iter().filter(|&&id| !self.inventory.is_test(id)).map(|id| id.named()));
    }

    pub(super) fn wild(&self, name: NameId, out: &mut Edges) {
        let program = self.program;
        let text = program[name].name;
        self.spelled(name, out);
        out.direct.extend(program.all_extensions_named(text).iter().map(|(_, id)| id.body()));
        out.direct.extend(program.all_types_named(text).iter().map(|(_, ty)| ty.is(TypeAspect::Reflected)));
    }
}

/// Mocking libraries leave these as they are.
fn overrides_object(member: Symbol) -> bool {
    matches!(member.text(), "ToString" | "Equals" | "GetHashCode")
}
