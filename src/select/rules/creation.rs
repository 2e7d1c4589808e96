//! What creates a type, and what using or creating one runs.

use super::{Rules, code::Untyped};
use crate::{
    graph::{
        Edges, Fact, MemberAspect, MemberId, Name, NameAspect, NameId, Node, TypeAspect, TypeId, UseSite,
        unit::{Flags, MemberKind, TypeKind},
    },
    libraries::{self, Callbacks, Role},
};

impl Rules<'_> {
    pub(super) fn used(&self, ty: TypeId, out: &mut Edges) {
        let own = &self.program[ty];
        self.to_bases(ty, TypeAspect::Used, out);
        out.direct.extend(own.outer.map(|outer| outer.is(TypeAspect::Used)));
        if matches!(own.kind, TypeKind::Struct | TypeKind::Enum) {
            // A value type exists wherever it is mentioned.
            out.to(ty.is(TypeAspect::Created));
        }
        if matches!(own.kind, TypeKind::Enum | TypeKind::Delegate) {
            out.direct.extend(own.members.iter().map(|(_, id)| id.body()));
        }
        if own.kind == TypeKind::Class && !own.flags.intersects(Flags::ABSTRACT | Flags::STATIC) {
            out.when(Node::Fact(Fact::ActivatesSignatureTypes), ty.is(TypeAspect::Built));
            // As the declared type of a member, it is looked at though the member holds null.
            out.when(Node::Fact(Fact::TakesMemberType), ty.is(TypeAspect::Inspected));
            if self.program.type_attributes(ty).any(|(name, ..)| Role::NamesConverter.fits(name)) {
                out.when(Node::Fact(Fact::Reads), ty.is(TypeAspect::Described));
            }
        }
        self.implicit_on_use(ty, out);
        self.inherited_statics(ty, out);
    }

    /// A static member of a generic base runs with the type arguments that this class gives, and needs no instance.
    fn inherited_statics(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        let has_statics = |&&base: &&TypeId| {
            program[base].arity > 0
                && program.members_of(base).any(|(_, member)| member.is(Flags::STATIC) && !member.is(Flags::CONST))
        };
        for holder in program[ty].supers[1..].iter().filter(has_statics) {
            for base in program.own_bases(ty) {
                self.give_arguments_when(holder.is(TypeAspect::Initialized), &base, self.grant_of(&base), out);
            }
        }
    }

    pub(super) fn initialized(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Used));
        for (id, member) in
            self.program.members_of(ty).filter(|(_, member)| member.is(Flags::STATIC) && !member.is(Flags::CONST))
        {
            if matches!(member.decl.kind, MemberKind::Field | MemberKind::Constructor)
                || member.is(Flags::HAS_INITIALIZER)
            {
                out.to(id.body());
            }
        }
        if self.has_generated_part(ty) {
            out.to(ty.is(TypeAspect::Generated));
        }
    }

    pub(super) fn present(&self, ty: TypeId, out: &mut Edges) {
        let program = self.program;
        let own = &program[ty];
        out.direct.extend([TypeAspect::Initialized, TypeAspect::Wanted].map(|aspect| ty.is(aspect)));
        self.to_bases(ty, TypeAspect::Present, out);
        if program.type_attributes(ty).any(|(name, ..)| Role::ShapesInstances.fits(name) || !Role::Inert.fits(name)) {
            self.type_attribute_code(ty, out);
        }
        for (site, base) in program.base_list(ty) {
            out.facts(libraries::type_facts(program[site.source].unit.text(base.text)));
            for typed in program.resolve(site, base.ty) {
                let grant = self
                    .libraries
                    .base_grant(ty, program[site.source].unit.text(base.text), &typed)
                    .unwrap_or(self.grant_of(&typed));
                self.give_arguments(&typed, grant, out);
            }
        }
        if !self.is_compiled(ty) {
            // A constructor with no `base(…)` calls the one without arguments.
            own.bases.iter().for_each(|&base| self.constructors(base, 0, out));
        }
        let is_value = own.kind == TypeKind::Struct || own.flags.contains(Flags::RECORD);
        for (id, member) in program.members_of(ty).filter(|(_, member)| !member.is(Flags::STATIC)) {
            let is_state = match member.decl.kind {
                MemberKind::Field | MemberKind::Finalizer => true,
                MemberKind::Property => member.is(Flags::HAS_INITIALIZER) || is_value && !member.is(Flags::HAS_BODY),
                _ => false,
            };
            if is_state {
                out.to(id.body());
            }
        }
        if own.kind != TypeKind::Interface {
            self.implicit_on_instance(ty, out);
            out.when(Node::Fact(Fact::Reads), ty.is(TypeAspect::Read));
            out.when(Node::Fact(Fact::Fills), ty.is(TypeAspect::Reflected));

            out.when(Node::Fact(Fact::ListsMethodsOfObjects), ty.is(TypeAspect::Invoked));
        }
    }

    pub(super) fn created(&self, ty: TypeId, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Present));
        self.to_bases(ty, TypeAspect::Created, out);
        out.when(Node::Fact(Fact::ActivatesTypesOfObjects), ty.is(TypeAspect::Built));
    }

    pub(super) fn create(&self, ty: TypeId, arguments: Option<u8>, out: &mut Edges) {
        out.to(ty.is(TypeAspect::Created));
        if let Some(arguments) = arguments {
            self.constructors(ty, arguments, out);
        }
    }

    /// The constructors that take so many arguments; all of them for `u8::MAX`.
    pub(super) fn constructors(&self, ty: TypeId, arguments: u8, out: &mut Edges) {
        let all =
            self.program.members_named(ty, Name::CONSTRUCTOR).filter(|(_, member)| member.is_instance_constructor());
        let fitting = all.filter(|(_, member)| arguments == u8::MAX || self.widest || member.decl.takes(arguments));
        out.direct.extend(fitting.map(|(id, _)| id.body()));
    }

    pub(super) fn type_attribute_code(&self, ty: TypeId, out: &mut Edges) {
        for &(source, decl) in &self.program[ty].parts {
            self.code(UseSite::new(source, Some(ty)), decl.attribute_code, None, out);
        }
    }

    pub(super) fn is_compiled(&self, ty: TypeId) -> bool {
        self.program[self.program[ty].parts[0].0].unit.compiled
    }

    /// A `new()` or `[]` whose type is not plain may have any type that the code around it mentions, or that stands
    /// in the signature of a member that it names. Those are the edges from `start` on.
    pub(super) fn create_untyped(&self, site: UseSite, untyped: &Untyped, start: usize, out: &mut Edges) {
        if untyped.delegates {
            self.bind_for_requests(start, out);
        }
        if untyped.reflected {
            self.reflect_inferred(start, out);
        } else if untyped.forwarded {
            let end = out.direct.len();
            self.reflect_inferred(start, out);
            out.gate_from(end, Node::Fact(Fact::ReflectsTypeParameters));
        }
        let (of_type, of_member, of_name) = match untyped {
            Untyped { objects: true, .. } => (TypeAspect::Inferred, MemberAspect::Inferred, NameAspect::Inferred),
            Untyped { collections: true, .. } => {
                (TypeAspect::Collected, MemberAspect::Collected, NameAspect::Collected)
            }
            _ => return,
        };
        for index in start..out.direct.len() {
            match out.direct[index] {
                Node::Type(_, ty) => out.to(ty.is(of_type)),
                Node::Member(_, member) => out.to(Node::Member(of_member, member)),
                Node::Name(NameAspect::Called(_) | NameAspect::Wild, name) => out.to(Node::Name(of_name, name)),
                _ => {}
            }
        }
        // An inherited member has these in its signature.
        for ty in self.program.enclosing(site) {
            self.program.each_base_argument(ty, &mut |argument| out.to(argument.is(of_type)));
        }
    }

    /// A router may create any type that the code mentions, or that a method which it names takes.
    fn bind_for_requests(&self, start: usize, out: &mut Edges) {
        let Edges { direct, gated } = out;
        let mut bind = |ty: TypeId| gated.push((Node::Fact(Fact::Requests), ty.is(TypeAspect::Reflected)));
        for &node in &direct[start..] {
            match node {
                Node::Type(_, ty) => bind(ty),
                Node::Member(_, id) => {
                    let member = self.program[id];
                    member.parameters().iter().for_each(|&ty| self.program.each_type_in(member.site(), ty, &mut bind));
                }
                _ => {}
            }
        }
    }

    /// An inferred type argument may be any type that the code mentions, or that a member which it names gives.
    fn reflect_inferred(&self, start: usize, out: &mut Edges) {
        let mut types = Vec::new();
        for &node in &out.direct[start..] {
            match node {
                Node::Type(_, ty) => types.push(ty),
                Node::Member(_, id) => {
                    let member = self.program[id];
                    if let Some(result) = member.decl.ty {
                        self.program.each_type_in(member.site(), result, &mut |ty| types.push(ty));
                    }
                }
                _ => {}
            }
        }
        types.sort_unstable();
        types.dedup();
        for ty in types {
            out.to(ty.is(TypeAspect::Reflected));
            self.program.each_base_argument(ty, &mut |argument| out.to(argument.is(TypeAspect::Reflected)));
        }
    }

    pub(super) fn name_as_target(&self, name: NameId, aspect: MemberAspect, out: &mut Edges) {
        out.direct.extend(self.program[name].members.iter().map(|&id| Node::Member(aspect, id)));
    }

    pub(super) fn signature_as_target(&self, id: MemberId, aspect: TypeAspect, out: &mut Edges) {
        let member = self.program[id];
        let holder = member.owner.is(if member.is(Flags::STATIC) { TypeAspect::Used } else { TypeAspect::Present });
        for &written in member.decl.ty.iter().chain(member.parameters()) {
            self.program.each_type_in(member.site(), written, &mut |ty| out.when(holder, ty.is(aspect)));
        }
    }

    pub(super) fn type_as_target(&self, ty: TypeId, aspect: TypeAspect, out: &mut Edges) {
        let program = self.program;
        let own = &program[ty];
        let is_collection = || {
            own.supers.iter().any(|&ty| program.members_named(ty, const { Name::of("GetEnumerator") }).next().is_some())
                || program.outside_supers(ty).any(|(name, ..)| Role::MayBeCollection.fits(name))
                || program.outside_supers(ty).any(|(name, ..)| libraries::callbacks(name) == Callbacks::AnyPublic)
                || program.type_attributes(ty).any(|(name, ..)| name == "CollectionBuilder")
        };
        let can_be_made = own.kind != TypeKind::Interface && !own.flags.intersects(Flags::ABSTRACT | Flags::STATIC);
        let is_target = if aspect == TypeAspect::Inferred { can_be_made } else { is_collection() };
        if is_target {
            out.to(ty.is(TypeAspect::Built));
            // Its arguments may be `new()` in turn.
            if aspect == TypeAspect::Inferred {
                program
                    .members_named(ty, Name::CONSTRUCTOR)
                    .for_each(|(id, _)| self.signature_as_target(id, aspect, out));
            }
        }
        self.program.each_base_argument(ty, &mut |argument| out.to(argument.is(aspect)));
        if own.kind == TypeKind::Delegate {
            program.members_of(ty).for_each(|(id, _)| self.signature_as_target(id, aspect, out));
        } else if own.flags.contains(Flags::PARTIAL) {
            // A generator may make a property of a marked field.
            let marked = program
                .members_of(ty)
                .filter(|(_, member)| member.decl.kind == MemberKind::Field && member.has_attributes);
            marked.for_each(|(id, _)| self.signature_as_target(id, aspect, out));
        }
    }
}
