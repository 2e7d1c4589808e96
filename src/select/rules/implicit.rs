//! What runs without being named.

use super::Rules;
use crate::{
    graph::{
        Edges, MemberId, Name, Symbol, TypeAspect, TypeId, UseSite, names_interface,
        unit::{Flags, Grant, MemberKind, Qualifier, TypeKind, Use},
    },
    libraries::{self, Callbacks, Claim, Role},
};

impl Rules<'_> {
    /// Operators and conversions, and the types that the compiler drives by fixed names.
    pub(super) fn implicit_on_use(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        let mut has_open_interface = false;
        let mut declared: Vec<Name> = Vec::new();
        for base @ (name, ..) in program.outside_supers(ty).filter(|(name, ..)| names_interface(name)) {
            match libraries::declared_members(program, base) {
                Some(members) => declared.extend(members),
                None => has_open_interface |= libraries::callbacks(name) == Callbacks::AnyPublic,
            }
        }
        for (id, member) in program.members_of(ty).filter(|(_, member)| !member.is(Flags::EXTENSION)) {
            let is_operator = member.decl.kind == MemberKind::Operator && !member.unit.compiled;
            // Outside generic code can call a static member through an interface, with no instance.
            let may_be_declared = has_open_interface || declared.contains(&member.decl.name);
            let implements =
                member.is(Flags::STATIC) && (member.is(Flags::EXPLICIT) || may_be_declared && member.is(Flags::PUBLIC));
            if is_operator || implements {
                out.to(id.body());
            }
        }
        self.builders_of(ty, out);
        let drives_state_machine =
            |&ty: &TypeId| program.members_named(ty, const { Name::of("SetStateMachine") }).next().is_some();
        let is_builder = program[ty].supers.iter().any(drives_state_machine);
        if (is_builder || program.type_attributes(ty).any(|(name, ..)| name == "InterpolatedStringHandler"))
            && !self.is_compiled(ty)
        {
            out.direct.extend([TypeAspect::Built, TypeAspect::Invoked].map(|aspect| ty.is(aspect)));
        }
    }

    /// The compiler makes a task-like type or a collection through the builder that its attribute names.
    fn builders_of(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        let names_builder = |name| matches!(name, "AsyncMethodBuilder" | "CollectionBuilder");
        if self.is_compiled(ty) || !program.type_attributes(ty).any(|(name, ..)| names_builder(name)) {
            return;
        }
        for &(source, decl) in &program[ty].parts {
            for found in program[source].unit.code(decl.attribute_code) {
                if let Use::Give { ty: builder, .. } = *found {
                    self.give(UseSite::new(source, Some(ty)), builder, Grant::Invoke, out);
                }
            }
        }
    }

    /// The members of an instance that outside code calls.
    pub(super) fn implicit_on_instance(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        let mut any_public = false;
        let mut known = Vec::new();
        for base @ (name, ..) in program.outside_supers(ty) {
            let declared = libraries::declared_members(program, base).map(Callbacks::Only);
            match declared.unwrap_or_else(|| self.libraries.callbacks(ty, name)) {
                Callbacks::Only(names) => known.extend(names),
                Callbacks::Message => {}
                Callbacks::AnyPublic => any_public = true,
            }
        }
        let is_routed = self.libraries.claims(ty, Claim::Routed);
        for &holder in &program[ty].supers {
            // A base class is present too, and then answers for its own overrides.
            let answers_for_overrides = holder == ty || program[holder].kind == TypeKind::Interface;
            let is_record = holder == ty && program[ty].flags.contains(Flags::RECORD);
            for (id, member) in program.members_of(holder).filter(|(_, member)| !member.is(Flags::STATIC)) {
                if self.inventory.is_test(id) {
                    continue;
                }
                let implements = member.is(Flags::PUBLIC)
                    && program[holder].kind != TypeKind::Interface
                    && (any_public || known.contains(&member.decl.name));
                let is_marked = holder == ty && !is_routed && is_marked_method(member);
                let is_called = implements
                    || is_marked
                    || answers_for_overrides && self.replaces_outside_member(id)
                    || is_record && serves_record(member, program[ty].name);
                if is_called && member.decl.kind != MemberKind::Constructor {
                    out.to(id.named());
                } else if is_record && member.is_instance_constructor() && serves_record(member, program[ty].name) {
                    out.to(id.body());
                }
            }
        }
    }

    /// An override or explicit implementation of a member that no type of the repository introduces.
    fn replaces_outside_member(&self, id: MemberId) -> bool {
        let program = self.program;
        let member = program[id];
        if !member.is(Flags::OVERRIDE | Flags::EXPLICIT) {
            return false;
        }
        if member.is(Flags::EXPLICIT) {
            let may_declare = |name| match libraries::callbacks(name) {
                Callbacks::Only(names) => names.contains(&member.decl.name),
                _ => true,
            };
            let mut interfaces = program.outside_supers(member.owner).filter(|(name, ..)| names_interface(name));
            if interfaces.any(|(name, ..)| may_declare(name)) {
                return true;
            }
        }
        let mut inherited =
            program[member.owner].supers[1..].iter().flat_map(|&base| program.members_named(base, member.decl.name));
        !inherited.any(|(_, other)| {
            let introduces = if member.is(Flags::EXPLICIT) {
                program[other.owner].kind == TypeKind::Interface
            } else {
                other.is(Flags::VIRTUAL | Flags::ABSTRACT) && program[other.owner].kind != TypeKind::Interface
            };
            introduces
                && !other.ghost
                && !other.is(Flags::OVERRIDE | Flags::EXPLICIT)
                && self.same_parameters(member, other)
        })
    }

    /// By simple names; a type parameter matches any type.
    fn same_parameters(&self, member: Symbol, other: Symbol) -> bool {
        let alike = |(&own, &theirs)| {
            let own = member.unit.type_ref(own);
            let theirs = other.unit.type_ref(theirs);
            own.name == theirs.name || theirs.qualifier == Qualifier::Open
        };
        member.parameters().len() == other.parameters().len()
            && member.parameters().iter().zip(other.parameters()).all(alike)
    }
}

/// A method with an attribute is there for a framework to call.
pub fn is_marked_method(member: Symbol) -> bool {
    member.decl.kind == MemberKind::Method && member.attributes().any(|(name, _)| !Role::Inert.fits(name))
}

/// What a record's `ToString`, `Equals` and `with` call.
fn serves_record(member: Symbol, record: Name) -> bool {
    match member.decl.kind {
        MemberKind::Property => member.is(Flags::PUBLIC),
        MemberKind::Constructor => matches!(member.parameters(), &[only] if member.unit.type_ref(only).name == record),
        _ => matches!(member.text(), "PrintMembers" | "Equals"),
    }
}
