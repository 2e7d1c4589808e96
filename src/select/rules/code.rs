//! From the uses in a piece of code to edges.

use super::Rules;
use crate::{
    graph::{
        Edges, Fact, MemberId, Name, NameAspect, Node, TypeAspect, Typed, UseSite,
        unit::{Flags, Grant, Span, TypeKind, TypeRefId, Use},
    },
    libraries::{Code, CoreRules, Role},
};

/// What a piece of code creates without saying the type.
#[derive(Default)]
pub struct Untyped {
    pub objects: bool,
    pub collections: bool,
    /// A package reflects on a type argument that the compiler infers.
    pub reflected: bool,
    /// A generic method of the repository may pass such an argument on to code that does.
    pub forwarded: bool,
    /// A router may get a lambda or a method of this code as a `Delegate`.
    pub delegates: bool,
}

impl Rules<'_> {
    pub(super) fn body(&self, id: MemberId, out: &mut Edges) {
        let member = self.program[id];
        if member.is(Flags::STATIC) {
            out.to(member.owner.is(if member.is(Flags::CONST) { TypeAspect::Used } else { TypeAspect::Initialized }));
        }
        if member.is(Flags::REFLECTS_TYPE_PARAMETER) {
            out.to(Node::Fact(Fact::ReflectsTypeParameters));
        }
        if !member.ghost {
            self.code(member.site(), member.decl.code, Some(id), out);
            self.code(member.site(), member.decl.attribute_code, Some(id), out);
        }
    }

    /// `member` is the one that holds the code, if any does.
    pub(super) fn code(&self, site: UseSite, span: Span, member: Option<MemberId>, out: &mut Edges) {
        if span.len == 0 {
            return;
        }
        let program = self.program;
        let start = out.direct.len();
        let unit = program[site.source].unit;
        let uses = unit.code(span);
        let delegates = member.is_some_and(|id| program[id].is(Flags::PASSES_DELEGATE));
        let mut untyped = Untyped { delegates, ..Untyped::default() };
        for &found in uses {
            match found {
                Use::Name { name, call } => self.simple_name(site, name, unit.call(call), &mut untyped, out),
                Use::Member { of, name, call } => {
                    self.member_access(site, of, name, unit.call(call), &mut untyped, out)
                }
                Use::Exact { of, name, key, call } => self.exact(site, of, name, key, unit.call(call), out),
                Use::Registers { of, name, binds } => self.registers(site, of, name, binds, out),
                Use::Mention(ty) => self.give(site, ty, Grant::Mention, out),
                Use::Attribute(ty) => {
                    let named = program.resolve_own(site, ty).filter(|&ty| program.is_attribute(ty));
                    out.direct.extend(named.map(|ty| ty.is(TypeAspect::Built)));
                }
                Use::Create { like, arguments } => match program.infer(site, like) {
                    Some(types) => types.iter().for_each(|typed| self.instantiate(typed, arguments, out)),
                    None => untyped.objects = true,
                },
                Use::Collect { like } => match program.infer(site, like) {
                    Some(types) => types.iter().for_each(|typed| self.instantiate(typed, Some(u8::MAX), out)),
                    None => untyped.collections = true,
                },
                Use::Fill { like } => match program
                    .infer(site, like)
                    .filter(|types| types.iter().all(|typed| typed.name != const { Name::of("Object") }))
                {
                    Some(types) => types.iter().for_each(|typed| self.fill(typed, out)),
                    None => out.facts(Fact::Fills),
                },
                Use::Operator(token) => out.direct.extend(program.extensions(site, token).iter().map(|id| id.body())),
                Use::Give { ty, grant } => self.give(site, ty, grant, out),
                Use::Spells(name) => self.to_name(NameAspect::Spelled, name, out),
                Use::Wild(name) => self.to_name(NameAspect::Wild, name, out),
                Use::Facts(facts) if facts.contains(Fact::PassesAssembly) && program.imports_unfamiliar_code(site) => {
                    out.facts(facts | Fact::Scans)
                }
                Use::Facts(facts) => out.facts(facts),
                Use::Writes(_) | Use::Text(_) | Use::Request(_) | Use::CommandAlias(_) => {}
            }
        }
        self.create_untyped(site, &untyped, start, out);
        self.unnamed_files(site, uses, out);
        self.libraries.code(Code { site, uses, member }, out);
    }

    pub(super) fn to_name(&self, aspect: NameAspect, name: Name, out: &mut Edges) {
        out.direct.extend(self.program.name_id(name).map(|id| Node::Name(aspect, id)));
    }

    fn instantiate(&self, typed: &Typed, arguments: Option<u8>, out: &mut Edges) {
        if let Some(ty) = typed.ty {
            self.create(ty, arguments, out);
        }
        self.give_arguments(typed, self.grant_of(typed), out);
    }

    fn fill(&self, typed: &Typed, out: &mut Edges) {
        self.give_arguments(typed, Grant::Reflect, out);
        for &ty in typed.ty.iter().flat_map(|ty| self.program[*ty].subs.iter().chain([ty])) {
            out.when(ty.is(TypeAspect::Present), ty.is(TypeAspect::Reflected));
        }
    }

    /// What a generic type does with its type arguments.
    pub(super) fn grant_of(&self, typed: &Typed) -> Grant {
        match typed.ty {
            Some(ty) => self.program[ty].grant,
            None => typed.grant,
        }
    }

    pub(super) fn give_arguments(&self, typed: &Typed, grant: Grant, out: &mut Edges) {
        for &argument in self.program[typed.site.source].unit.type_list(typed.arguments) {
            self.give(typed.site, argument, grant, out);
        }
    }

    pub(super) fn give_arguments_when(&self, condition: Node, typed: &Typed, grant: Grant, out: &mut Edges) {
        let start = out.direct.len();
        self.give_arguments(typed, grant, out);
        out.gate_from(start, condition);
    }

    /// Hands a type, with its type arguments, to code that does `grant` with it.
    pub(super) fn give(&self, site: UseSite, ty: TypeRefId, grant: Grant, out: &mut Edges) {
        let grant = if self.widest && grant > Grant::Mention { grant.max(Grant::Reflect) } else { grant };
        for typed in self.program.resolve(site, ty) {
            match typed.ty {
                Some(ty) => out.to(ty.is(aspect_of(grant))),
                None => self.unresolved(site, typed.name, out),
            }
            if let (Grant::Survey, Some(ty)) = (grant, typed.ty) {
                self.inspect_property_types(ty, out);
            }
            if typed.arguments.len == 0 {
                continue;
            }
            if grant == Grant::Mock && typed.ty.is_some() {
                // The results of a generic type's members may have its type arguments.
                self.give_arguments_when(Node::Fact(Fact::MocksResults), &typed, Grant::Reflect, out);
            }
            let passed_on = match grant {
                _ if Role::LabelledByTypeArgument.fits_name(typed.name) => Grant::Mention,
                // A struct exists, and so can use its type arguments, wherever it is mentioned.
                Grant::Mention if typed.ty.is_some_and(|ty| self.program[ty].kind == TypeKind::Struct) => {
                    self.grant_of(&typed)
                }
                Grant::Mention | Grant::Inspect | Grant::Survey => grant.min(Grant::Inspect),
                Grant::Mock | Grant::Request => Grant::Mention,
                _ if typed.ty.is_none() && typed.grant == Grant::Request => Grant::Request,
                _ => grant.max(self.grant_of(&typed)),
            };
            self.give_arguments(&typed, passed_on, out);
        }
    }
}

impl CoreRules for Rules<'_> {
    fn give(&self, site: UseSite, ty: TypeRefId, grant: Grant, out: &mut Edges) {
        Rules::give(self, site, ty, grant, out);
    }
}

fn aspect_of(grant: Grant) -> TypeAspect {
    match grant {
        Grant::Mention => TypeAspect::Used,
        Grant::Inspect | Grant::Survey => TypeAspect::Inspected,
        Grant::Request => TypeAspect::Wanted,
        Grant::Mock => TypeAspect::Mocked,
        Grant::Construct => TypeAspect::Injected,
        Grant::Reflect => TypeAspect::Reflected,
        Grant::Invoke => TypeAspect::Invoked,
    }
}
