//! The type of an expression, where it is plain to see.

use smallvec::SmallVec;

use super::{
    MemberId, Name, Program, TypeId, UseSite,
    resolve::Members,
    unit::{Expr, ExprId, Flags, Grant, MemberKind, Qualifier, Span, TypeKind, TypeRef, TypeRefId},
};

/// One type that an expression may have.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    /// Absent for an outside type.
    pub ty: Option<TypeId>,
    /// These are as in the [`TypeRef`] that is written at `site`.
    pub name: Name,
    pub arguments: Span,
    pub grant: Grant,
    pub site: UseSite,
}

impl Typed {
    pub(super) fn new(ty: Option<TypeId>, site: UseSite, written: &TypeRef) -> Self {
        Self { ty, name: written.name, arguments: written.arguments, grant: written.grant, site }
    }
}

/// The types that a name may mean. Nearly always it is one.
pub type Candidates = SmallVec<[Typed; 1]>;

/// The types that an expression may have, or `None` if it may have any.
pub type Value = Option<Candidates>;

const MAX_DEPTH: usize = 32;

/// What inference needs to know of outside types. `libraries` supplies it.
#[derive(Clone, Copy)]
pub struct CommonTypes {
    /// Awaiting one of these gives its type argument.
    pub awaitables: &'static [Name],
    /// Enumerating one of these gives its type argument.
    pub sequences: &'static [Name],
    /// Static classes so common that a member of the same name, inherited from outside or generated, is ruled out.
    pub static_classes: &'static [Name],
    /// Whether a base of this name lets the extension methods for sequences apply to a type.
    pub is_queryable: fn(&str) -> bool,
}

impl Program<'_> {
    pub fn infer(&self, site: UseSite, expr: ExprId) -> Value {
        self.infer_at(site, expr, 0)
    }

    /// The types of `of` in `of.member`, where it may also name a type.
    pub fn infer_receiver(&self, site: UseSite, of: ExprId, member: Name) -> Value {
        self.receiver_at(site, of, member, 0)
    }

    fn receiver_at(&self, site: UseSite, of: ExprId, member: Name, depth: usize) -> Value {
        match self[site.source].unit.expr(of) {
            Expr::Name { name, arity } => self.infer_name(site, name, arity, Some(member)),
            _ => self.infer_at(site, of, depth + 1),
        }
    }

    #[inline]
    pub fn value_of(&self, site: UseSite, ty: TypeRefId) -> Value {
        Some(self.resolve(site, ty)).filter(|types| !types.is_empty())
    }

    fn infer_at(&self, site: UseSite, id: ExprId, depth: usize) -> Value {
        if depth > MAX_DEPTH {
            return None;
        }
        let unit = self[site.source].unit;
        let own = |ty| Typed::new(Some(ty), site, &TypeRef::simple(self[ty].name, 0, Qualifier::None));
        match unit.expr(id) {
            Expr::Unknown => None,
            Expr::This => Some(site.within.into_iter().map(own).collect()),
            Expr::Base => Some(
                self[site.within?]
                    .bases
                    .iter()
                    .copied()
                    .filter(|&base| self[base].kind != TypeKind::Interface)
                    .map(own)
                    .collect(),
            ),
            Expr::Typed(ty) => self.value_of(site, ty),
            Expr::TypeOf(_) => {
                Some(self.resolve_ref(site, TypeRef::simple(Name::of("Type"), 0, Qualifier::Exact(Name::of("System")))))
            }
            Expr::Name { name, arity } => self.infer_name(site, name, arity, None),
            Expr::Member { of, name, arity } => {
                let receiver = self.receiver_at(site, of, name, depth);
                let mut found = self.nested_types(site, of, name, arity);
                match self.member_types(site, &receiver, name, false) {
                    Some(types) => found.extend(types),
                    // `Shop.Cart` names a type; but where `Shop` is a value of unknown type, `Cart` may be its property.
                    None if found.is_empty() || receiver.is_none() && self.may_be_value(site, of) => return None,
                    None => {}
                }
                Some(found)
            }
            Expr::Result(callee) => match unit.expr(callee) {
                Expr::Name { name, .. } if !self.may_inherit_unseen(site) => {
                    self.types_of(&self.members_in_scope(site, name), true)
                }
                Expr::Member { of, name, .. } => {
                    self.member_types(site, &self.receiver_at(site, of, name, depth), name, true)
                }
                _ => None,
            },
            Expr::Awaited(task) => {
                self.type_argument(self.infer_at(site, task, depth + 1), self.common_types.awaitables)
            }
            Expr::Element(sequence) => {
                self.type_argument(self.infer_at(site, sequence, depth + 1), self.common_types.sequences)
            }
        }
    }

    fn infer_name(&self, site: UseSite, name: Name, arity: u8, member: Option<Name>) -> Value {
        let mut types = self.resolve_ref(site, TypeRef::simple(name, arity, Qualifier::None));
        let members = self.members_in_scope(site, name);
        if members.is_empty() || arity > 0 {
            let is_unseen_member =
                arity == 0 && self.may_inherit_unseen(site) && !self.common_types.static_classes.contains(&name);
            // A controller's `User` is no class `User`, unless a static member of that class follows.
            let is_type = |typed: &Typed| typed.ty.zip(member).is_some_and(|(ty, member)| self.has_static(ty, member));
            return Some(types).filter(|types| !is_unseen_member || types.iter().any(is_type));
        }
        types.retain(|typed| typed.ty.is_some());
        types.extend(self.types_of(&members, false)?);
        Some(types)
    }

    fn has_static(&self, ty: TypeId, name: Name) -> bool {
        self[ty].supers.iter().any(|&ty| self.members_named(ty, name).any(|(_, found)| found.is(Flags::STATIC)))
    }

    /// Whether the root of a dotted name is a member, rather than a namespace or a type.
    fn may_be_value(&self, site: UseSite, id: ExprId) -> bool {
        match self[site.source].unit.expr(id) {
            Expr::Name { name, .. } => !self.members_in_scope(site, name).is_empty(),
            Expr::Member { of, .. } => self.may_be_value(site, of),
            _ => true,
        }
    }

    /// Whether a simple name can mean a member that an outside base or a generator declares.
    fn may_inherit_unseen(&self, site: UseSite) -> bool {
        self.enclosing(site).any(|ty| self[ty].has_unseen_members)
    }

    /// The repository's types that `of.name` may name.
    pub fn nested_types(&self, site: UseSite, of: ExprId, name: Name, arity: u8) -> Candidates {
        if !self.type_names.may_hold(name) {
            return SmallVec::new();
        }
        let unit = self[site.source].unit;
        let last = match unit.expr(of) {
            Expr::Name { name, .. } | Expr::Member { name, .. } => name,
            Expr::Typed(ty) => unit.type_ref(ty).name,
            _ => return SmallVec::new(),
        };
        let reference = TypeRef::simple(name, arity, Qualifier::Last(last));
        let mut found = SmallVec::new();
        self.each_type_named(site, &reference, |ty| found.push(Typed::new(Some(ty), site, &reference)));
        found
    }

    fn member_types(&self, site: UseSite, receiver: &Value, name: Name, invoked: bool) -> Value {
        let receiver = receiver.as_ref()?;
        let mut members = Members::new();
        for typed in receiver {
            let ty = typed.ty?;
            // A nullable struct is read as the struct, so its `Value` is either.
            if self[ty].kind == TypeKind::Struct && name == const { Name::of("Value") }
                || invoked && (self[ty].has_unseen_members || self.is_sequence(ty))
            {
                return None;
            }
            self.look_up(ty, name, &mut members);
        }
        if !self.extensions(site, name).is_empty() {
            return None;
        }
        self.types_of(&members, invoked)
    }

    /// Whether the type is a sequence, so that LINQ or an outside interface may have an overload of any of its methods.
    fn is_sequence(&self, ty: TypeId) -> bool {
        self.outside_supers(ty).any(|(base, ..)| (self.common_types.is_queryable)(base))
    }

    fn types_of(&self, members: &[MemberId], invoked: bool) -> Value {
        let mut types = SmallVec::new();
        for member in members.iter().map(|&id| self[id]) {
            // Invoking a property calls a delegate, and a method that is not invoked has no type.
            if (member.decl.kind == MemberKind::Method) != invoked {
                return None;
            }
            match member.decl.ty {
                Some(ty) => types.extend(self.value_of(member.site(), ty)?),
                None => types.extend(
                    self.resolve_ref(member.site(), TypeRef::simple(self[member.owner].name, 0, Qualifier::None)),
                ),
            }
        }
        Some(types).filter(|types| !types.is_empty())
    }

    fn type_argument(&self, value: Value, wrappers: &[Name]) -> Value {
        let mut types = SmallVec::new();
        for Typed { ty, name, arguments, site, .. } in value? {
            let &[argument] = self[site.source].unit.type_list(arguments) else { return None };
            if ty.is_some() || !wrappers.contains(&name) {
                return None;
            }
            types.extend(self.value_of(site, argument)?);
        }
        Some(types).filter(|types| !types.is_empty())
    }
}
