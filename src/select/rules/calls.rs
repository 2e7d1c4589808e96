//! The members that a name in code can bind to.

use super::{Rules, code::Untyped};
use crate::{
    graph::{
        Access, Edges, Fact, Facts, MemberId, Members, Name, NameAspect, Node, ProjectAspect, Symbol, TypeAspect,
        Typed, Usage, UseSite, Value,
        unit::{Call, Expr, ExprId, Flags, Grant, MemberKind, Qualifier, TypeKind, TypeRef, TypeRefId, Unit, Use},
    },
    libraries::{CONVERSION_GROUPS, Role},
};

impl Rules<'_> {
    pub(super) fn simple_name(&self, site: UseSite, name: Name, call: &Call, untyped: &mut Untyped, out: &mut Edges) {
        let program = self.program;
        let mut members = program.members_in_scope(site, name);
        members.retain(|&mut id| self.accepts(site, program[id], call, 0));
        self.bind(site, &members, call, untyped, out);
        let mut is_known = !members.is_empty();
        if call.arguments.is_none() {
            let types =
                program.resolve_ref(site, TypeRef::simple(name, call.type_arguments.len as u8, Qualifier::None));
            is_known |= self.name_types(site, &types, call, out);
        }
        if !is_known {
            self.unresolved(site, name, out);
            self.call_outside(site, call, call.facts, true, out);
        }
    }

    pub(super) fn member_access(
        &self,
        site: UseSite,
        of: ExprId,
        name: Name,
        call: &Call,
        untyped: &mut Untyped,
        out: &mut Edges,
    ) {
        let program = self.program;
        let receiver = program.infer_receiver(site, of, name);
        let expr = program[site.source].unit.expr(of);
        if name == Name::CONSTRUCTOR {
            for ty in receiver.iter().flatten().filter_map(|typed| typed.ty) {
                self.constructors(ty, call.arguments.unwrap_or(u8::MAX), out);
            }
            return;
        }
        let mut members = Members::new();
        // A name that may be an inherited member may still be a type.
        let namesakes = match expr {
            Expr::Name { name, arity } if receiver.is_none() => {
                Some(program.resolve_ref(site, TypeRef::simple(name, arity, Qualifier::None)))
            }
            _ => None,
        };
        for ty in receiver.iter().chain(&namesakes).flatten().filter_map(|typed| typed.ty) {
            let before = members.len();
            program.look_up(ty, name, &mut members);
            // A generator may declare it.
            if members.len() == before && program[ty].flags.contains(Flags::PARTIAL) {
                out.to(ty.is(TypeAspect::Initialized));
            }
        }
        let is_open = receiver.is_none() || self.widest;
        if is_open {
            let is_value = matches!(expr, Expr::Unknown | Expr::Result(_) | Expr::Awaited(_) | Expr::Element(_));
            let usage = match call.arguments {
                Some(count) => Usage::Invoked(count),
                None if call.is_operand && !self.widest => Usage::Operand,
                None => Usage::Other,
            };
            let access = Access { usage, is_on_value: is_value && !self.widest };
            self.to_name(NameAspect::Called(access), name, out);
            if let Some(count) = call.arguments {
                let generic = program.generic_methods(site, name).into_iter().map(|id| program[id]);
                for callee in generic.filter(|callee| callee.decl.takes(count)) {
                    self.pass_types(site, callee, call, untyped, out);
                }
            }
            let private = program.enclosing(site).flat_map(|ty| program.members_named(ty, name));
            members.extend(private.filter(|(_, member)| member.is(Flags::PRIVATE)).map(|(id, _)| id));
        }
        members.retain(|&mut id| self.accepts(site, program[id], call, 0));
        let is_bound = !is_open && !members.is_empty() && receiver.iter().flatten().all(|typed| typed.ty.is_some());
        if expr == Expr::Base {
            out.direct.extend(members.iter().map(|id| id.body()));
        } else {
            // Only a member of an extension block can extend a type, as against a value.
            let is_type = || matches!(expr, Expr::Name { name, .. } if receiver.is_some() && program.members_in_scope(site, name).is_empty());
            let applies = |extension: Symbol| {
                (extension.is(Flags::IN_EXTENSION_BLOCK) || !is_type())
                    && self.extends(&receiver, extension)
                    && self.accepts(site, extension, call, 1)
            };
            members.extend(program.extensions(site, name).into_iter().filter(|&id| applies(program[id])));
        }
        self.bind(site, &members, call, untyped, out);
        let names_type = call.arguments.is_none()
            && self.name_types(site, &program.nested_types(site, of, name, call.type_arguments.len as u8), call, out);
        if !is_bound && !names_type {
            let is_outside = members.is_empty() && (!is_open || program.name_id(name).is_none());
            if is_outside {
                self.unresolved(site, name, out);
            }
            let mut facts = self.aim_reflection(site, expr, call.facts, out);
            let is_no_host = |types: &[Typed]| {
                !types.is_empty() && types.iter().all(|typed| typed.ty.is_none() && Role::NoHost.fits_name(typed.name))
            };
            if !members.is_empty() || receiver.as_deref().is_some_and(is_no_host) {
                // The repository's own `UseX` shows what it sets up, and a receiver's type says more than its name.
                facts.remove(Fact::SetsUpPackage);
            }
            untyped.reflected |= call.type_arguments.len == 0 && self.libraries.creates_inferred_type(site, name);
            self.call_outside(site, call, facts, is_outside || is_open, out);
        }
    }

    pub(super) fn exact(&self, site: UseSite, of: TypeRefId, name: Name, key: Name, call: &Call, out: &mut Edges) {
        let program = self.program;
        let mut members = Members::new();
        for ty in program.resolve_own(site, of) {
            // The compiler names the declaring type; an older assembly may name a subclass of it.
            let declared = program[ty]
                .supers
                .iter()
                .map(|&ty| program.members_named(ty, name).map(|(id, _)| id).collect::<Members>());
            members.extend(declared.into_iter().find(|found| !found.is_empty()).unwrap_or_default());
        }
        if members.iter().any(|&id| program[id].decl.key == key) {
            members.retain(|&mut id| program[id].decl.key == key);
        }
        self.bind(site, &members, call, &mut Untyped::default(), out);
        for typed in program.resolve(site, of) {
            out.direct.extend(typed.ty.map(|ty| ty.is(TypeAspect::Used)));
            self.give_arguments(&typed, if typed.ty.is_some() { self.grant_of(&typed) } else { Grant::Mention }, out);
        }
        if members.is_empty() {
            self.call_outside(site, call, call.facts, true, out);
        }
    }

    /// A router inspects a handler's signature when the app starts, and `binds` its parameters for a request.
    pub(super) fn registers(&self, site: UseSite, of: ExprId, name: Name, binds: bool, out: &mut Edges) {
        let program = self.program;
        let mut members = program.members_in_scope(site, name);
        match program.infer_receiver(site, of, name) {
            Some(types) => {
                types.iter().filter_map(|typed| typed.ty).for_each(|ty| program.look_up(ty, name, &mut members))
            }
            None => members.extend(program.all_members_named(name).iter().copied()),
        }
        for id in members {
            out.to(program[id].owner.is(TypeAspect::Inspected));
            let unit = program[id].unit;
            let is_spread = unit.code(program[id].decl.attribute_code).iter().any(|found| {
                matches!(*found, Use::Attribute(ty) if Role::SpreadsParameter.fits_name(unit.type_ref(ty).name))
            });
            let at_start = if is_spread { Grant::Survey } else { Grant::Inspect };
            self.give_parameters(program[id], if binds { Grant::Reflect } else { at_start }, out);
            // The handler is then the value of this member, which is made at once.
            if program[id].decl.kind != MemberKind::Method {
                out.to(self.entry(id));
            }
        }
    }

    pub(super) fn give_parameters(&self, member: Symbol, grant: Grant, out: &mut Edges) {
        member.parameters().iter().for_each(|&ty| self.give(member.site(), ty, grant, out));
    }

    /// The node that a call of the member reaches.
    pub(super) fn entry(&self, id: MemberId) -> Node {
        let member = self.program[id];
        let is_dispatched = !member.is(Flags::STATIC) || member.is(Flags::ABSTRACT | Flags::VIRTUAL);
        if is_dispatched && member.decl.kind != MemberKind::Constructor { id.named() } else { id.body() }
    }

    fn bind(&self, site: UseSite, members: &[MemberId], call: &Call, untyped: &mut Untyped, out: &mut Edges) {
        for &id in members {
            out.to(self.entry(id));
            self.pass_types(site, self.program[id], call, untyped, out);
        }
    }

    /// What the callee does with the call's type arguments, be they written or inferred.
    fn pass_types(&self, site: UseSite, callee: Symbol, call: &Call, untyped: &mut Untyped, out: &mut Edges) {
        self.give_type_arguments(site, call, callee.decl.grant, out);
        let infers = call.type_arguments.len == 0 && callee.is(Flags::GENERIC | Flags::IN_EXTENSION_BLOCK);
        untyped.objects |= infers && callee.is(Flags::CREATES_TYPE_ARGUMENT);
        untyped.forwarded |= infers && callee.decl.grant >= Grant::Construct;
        untyped.delegates |= callee.is(Flags::PASSES_DELEGATE);
    }

    /// A type that is named as the receiver of a static member. Returns whether there is one.
    fn name_types(&self, site: UseSite, types: &[Typed], call: &Call, out: &mut Edges) -> bool {
        for (typed, ty) in types.iter().filter_map(|typed| Some((typed, typed.ty?))) {
            out.to(ty.is(TypeAspect::Used));
            self.give_type_arguments(site, call, self.grant_of(typed), out);
            self.give_arguments(typed, self.grant_of(typed), out);
        }
        types.iter().any(|typed| typed.ty.is_some())
    }

    fn give_type_arguments(&self, site: UseSite, call: &Call, grant: Grant, out: &mut Edges) {
        for &ty in self.program[site.source].unit.type_list(call.type_arguments) {
            self.give(site, ty, grant, out);
        }
    }

    /// A call that may leave the repository; `is_likely` unless the receiver's type has a member of that name.
    fn call_outside(&self, site: UseSite, call: &Call, facts: Facts, is_likely: bool, out: &mut Edges) {
        out.facts(facts - Fact::ParsesCommand - Fact::QuotesArguments);
        self.give_type_arguments(site, call, call.grant, out);
        if is_likely && call.arguments.is_some() && self.program.imports_unfamiliar_code(site) {
            out.facts(Fact::Reads);
            if facts.contains(Fact::PassesAssembly) {
                out.facts(Fact::Scans);
            }
        }
    }

    /// Reflection on a type or assembly that is written out reaches only that one. Returns the facts that are left.
    fn aim_reflection(&self, site: UseSite, receiver: Expr, facts: Facts, out: &mut Edges) -> Facts {
        let program = self.program;
        let aimed = Fact::ListsMethods | Fact::Reads | Fact::Scans | Fact::Activates;
        if self.widest || !facts.intersects(aimed) {
            return facts;
        }
        let unit = program[site.source].unit;
        let type_of = |expr| match expr {
            Expr::TypeOf(ty) => program.value_of(site, ty),
            _ => None,
        };
        if let Some(types) = type_of(receiver) {
            if facts.contains(Fact::ListsMethods) {
                out.direct.extend(types.iter().filter_map(|typed| typed.ty).map(|ty| ty.is(TypeAspect::Invoked)));
            }
            return facts - Fact::ListsMethods - Fact::Reads - Fact::Activates;
        }
        if facts.contains(Fact::ListsMethods)
            && let Some(own) = site.within.filter(|_| is_own_type(unit, receiver))
        {
            for &ty in program[own].subs.iter().chain([&own]) {
                out.when(ty.is(TypeAspect::Present), ty.is(TypeAspect::Invoked));
            }
            return facts - Fact::ListsMethods;
        }
        if let Expr::Member { of, name, .. } = receiver
            && Role::AssemblyOfType.fits_name(name)
            && facts.contains(Fact::Scans)
            && let Some(types) = type_of(unit.expr(of)).filter(|types| types.iter().all(|typed| typed.ty.is_some()))
        {
            out.direct.extend(
                types
                    .iter()
                    .filter_map(|typed| Some(Node::Project(ProjectAspect::Scanned, program[typed.ty?].project))),
            );
            return facts - Fact::Scans;
        }
        facts
    }

    /// Whether the call's arguments fit, after `skipped` parameters that the call does not write.
    fn accepts(&self, site: UseSite, member: Symbol, call: &Call, skipped: u8) -> bool {
        if call.is_operand && member.decl.kind == MemberKind::Method {
            return false;
        }
        let Some(arguments) = call.arguments.filter(|_| member.decl.kind == MemberKind::Method && !self.widest) else {
            return true;
        };
        // A block's member has its receiver first, and can be called with it or without it.
        if member.is(Flags::IN_EXTENSION_BLOCK) && skipped == 0 {
            return member.decl.takes(arguments) || member.decl.takes(arguments.saturating_add(1));
        }
        let given = self.program[site.source].unit.type_list(call.argument_types);
        // The last parameter of a `params` method takes elements too.
        let fixed = member.parameters().len().saturating_sub(usize::from(member.decl.max_arguments == u8::MAX));
        let fits = |(&argument, &parameter): (&TypeRefId, &TypeRefId)| {
            self.may_convert(&self.program.value_of(site, argument), member.site(), parameter)
        };
        member.decl.takes(arguments.saturating_add(skipped))
            && (call.type_arguments.len == 0 || member.is(Flags::GENERIC | Flags::IN_EXTENSION_BLOCK))
            && given.iter().zip(member.parameters().iter().take(fixed).skip(skipped.into())).all(fits)
    }

    fn extends(&self, receiver: &Value, extension: Symbol) -> bool {
        let Some(&parameter) = extension.parameters().first() else { return true };
        self.widest || self.may_convert(receiver, extension.site(), parameter)
    }

    /// False only where no implicit conversion can exist.
    fn may_convert(&self, from: &Value, site: UseSite, to: TypeRefId) -> bool {
        let program = self.program;
        let Some(from) = from else { return true };
        let Some(to) = program.value_of(site, to) else { return true };
        let group = |typed: &Typed| {
            CONVERSION_GROUPS.iter().position(|group| group.contains(&typed.name)).filter(|_| typed.ty.is_none())
        };
        let converts = |typed: &Typed| {
            let supers = typed.ty.iter().flat_map(|&ty| &program[ty].supers);
            supers.into_iter().any(|&ty| {
                // A changed type may have had other bases; a union or a generator brings conversions of its own.
                program[ty].kind != TypeKind::Class
                    && program[ty].kind != TypeKind::Interface
                    && program[ty].kind != TypeKind::Enum
                    || program[ty].flags.contains(Flags::PARTIAL)
                    || program.members_named(ty, const { Name::of("operator") }).next().is_some()
                    || program.type_attributes(ty).any(|(name, ..)| name == "InterpolatedStringHandler")
            })
        };
        let pair = |from: &Typed, to: &Typed| match (from.ty, to.ty, group(from), group(to)) {
            (_, _, Some(from), Some(to)) => from == to,
            _ if converts(from) || converts(to) => true,
            (Some(from), Some(to), ..) => program[from].supers.contains(&to),
            (Some(from), None, _, Some(_)) => {
                !program[from].outside_bases.is_empty() && program[from].kind == TypeKind::Class
            }
            // The literal 0 converts to any enum.
            (None, Some(to), Some(group), _) => group == 0 && program[to].kind == TypeKind::Enum,
            _ => true,
        };
        from.is_empty() || from.iter().any(|from| to.iter().any(|to| pair(from, to)))
    }
}

/// Whether the expression is `GetType()` or `this.GetType()`.
fn is_own_type(unit: &Unit, expr: Expr) -> bool {
    let Expr::Result(callee) = expr else { return false };
    match unit.expr(callee) {
        Expr::Name { name, .. } => Role::TypeOfObject.fits_name(name),
        Expr::Member { of, name, .. } => Role::TypeOfObject.fits_name(name) && unit.expr(of) == Expr::This,
        _ => false,
    }
}
