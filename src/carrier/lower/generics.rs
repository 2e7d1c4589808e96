//! The most that each generic type and method does with its type arguments.
//!
//! IL spells out every type argument, also those that source leaves to inference. If each counted as given away,
//! `list.Contains<Widget>()` would create a `Widget`.

use rustc_hash::FxHashMap;

use super::{Lowering, spelling::simple_name};
use crate::{
    formats::carrier::{CompiledMember, CompiledType, MemberId, Reference, TypeId, TypeName, flag},
    graph::unit::Grant,
    libraries::compiled::{is_familiar, reads_type_arguments},
    model::MemberKey,
};

/// A type or a method of the assembly, by its index in the unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Generic {
    Type(usize),
    Method(usize),
}

struct Flow<'l, 'a> {
    lowering: &'l Lowering<'a>,
    /// By `TypeId`: whether it holds a type parameter. They are not told apart, since a closure turns those of its
    /// method into those of a type.
    is_open: Vec<bool>,
    types: FxHashMap<TypeId, usize>,
    methods: FxHashMap<MemberKey<'a>, usize>,
    /// Who hands a type parameter to each.
    givers: FxHashMap<Generic, Vec<Generic>>,
    pending: Vec<(Generic, Grant)>,
}

impl Lowering<'_> {
    /// Raises the grants of the unit's types and members from `Mention`.
    pub fn settle_grants(&mut self) {
        let Flow { mut pending, givers, .. } = Flow::of(self);
        while let Some((generic, grant)) = pending.pop() {
            let own = match generic {
                Generic::Type(index) => &mut self.builder.unit.types[index].grant,
                Generic::Method(index) => &mut self.builder.unit.members[index].grant,
            };
            if *own < grant {
                *own = grant;
                pending.extend(givers.get(&generic).into_iter().flatten().map(|&giver| (giver, grant)));
            }
        }
    }
}

impl<'l, 'a> Flow<'l, 'a> {
    fn of(lowering: &'l Lowering<'a>) -> Self {
        let carrier = lowering.carrier;
        let mut is_open: Vec<bool> = Vec::new();
        for name in &carrier.type_names {
            let holds_open = name.parts().iter().any(|part| is_open[part.0 as usize]);
            is_open.push(holds_open || matches!(name, TypeName::TypeParameter | TypeName::MethodParameter));
        }
        let methods = carrier
            .members()
            .enumerate()
            .filter(|(_, member)| carrier.member_name(member.name).is_generic)
            .map(|(index, member)| (carrier.member_key(member.name), index));
        let types = carrier.types.iter().enumerate().map(|(index, ty)| (ty.name, index)).collect();
        let mut flow = Self {
            lowering,
            is_open,
            types,
            methods: methods.collect(),
            givers: FxHashMap::default(),
            pending: Vec::new(),
        };
        let reads_arguments = carrier.member_names.iter().any(|member| reads_type_arguments(&member.name));
        let mut first = 0;
        for (index, ty) in carrier.types.iter().enumerate() {
            flow.add_type(Generic::Type(index), ty, reads_arguments);
            for (member, found) in (first..).zip(&ty.members) {
                flow.add_member([Generic::Type(index), Generic::Method(member)], found);
            }
            first += ty.members.len();
        }
        flow
    }

    fn add_type(&mut self, own: Generic, ty: &CompiledType, reads_arguments: bool) {
        let carrier = self.lowering.carrier;
        // A binder can fill such a property of an object that it is given.
        let can_be_filled =
            ty.members.iter().map(|member| carrier.member_name(member.name)).any(|name| {
                name.name.starts_with("set_") && matches!(name.parameters[..], [value] if self.is_open(value))
            });
        // A container may pick an implementation of an interface that no code names with these arguments.
        if reads_arguments || can_be_filled || ty.flags & flag::INTERFACE != 0 {
            self.pending.push((own, Grant::Reflect));
        }
        for &base in ty.interfaces.iter().chain(&ty.base) {
            self.hand_to_type(&[own], base);
        }
    }

    fn add_member(&mut self, own: [Generic; 2], member: &CompiledMember) {
        // An override may do more.
        if member.flags & flag::VIRTUAL != 0 {
            self.pending.push((own[1], Grant::Reflect));
        }
        for reference in &member.references {
            match *reference {
                Reference::Member(id) | Reference::MemberWithText(id) => self.hand_to_member(&own, id),
                Reference::TypeOf(ty, _) | Reference::InDelegate(ty) if self.is_open(ty) => {
                    let grant = self.lowering.grant_of(*reference, member);
                    self.pending.extend(own.map(|own| (own, grant)));
                }
                _ => {}
            }
        }
    }

    fn hand_to_member(&mut self, from: &[Generic], id: MemberId) {
        let name = self.lowering.carrier.member_name(id);
        self.hand_to_type(from, name.owner);
        // A lambda or local function has no name, and its code is the member's own.
        if !name.name.is_empty() && name.type_arguments.iter().any(|&ty| self.is_open(ty)) {
            let own = self.methods.get(&self.lowering.carrier.member_key(id)).copied();
            let outside = self.trusted(name.owner, self.lowering.callees[id.0 as usize].generic_grant);
            self.hand(from, own.map(Generic::Method), outside);
            for &ty in &name.type_arguments {
                self.hand_to_type(from, ty);
            }
        }
    }

    /// Whoever is given `Cache<T>` may create it, so a generic type counts wherever it stands in a type.
    fn hand_to_type(&mut self, from: &[Generic], ty: TypeId) {
        let name = self.lowering.carrier.type_name(ty);
        if !self.is_open(ty) {
            return;
        }
        if let TypeName::Constructed { generic, .. } = name {
            let outside = self.trusted(ty, self.lowering.builder.unit.type_ref(self.lowering.ty(ty)).grant);
            self.hand(from, self.types.get(generic).copied().map(Generic::Type), outside);
        }
        for &part in name.parts() {
            self.hand_to_type(from, part);
        }
    }

    fn hand(&mut self, from: &[Generic], own: Option<Generic>, outside: Grant) {
        match own {
            Some(own) => self.givers.entry(own).or_default().extend(from),
            None => self.pending.extend(from.iter().map(|&giver| (giver, outside))),
        }
    }

    /// A grant that goes by name holds for the libraries that are known, and not for another assembly's namesake.
    fn trusted(&self, owner: TypeId, grant: Grant) -> Grant {
        if is_familiar(simple_name(self.lowering.carrier, owner).0) { grant } else { grant.max(Grant::Reflect) }
    }

    fn is_open(&self, ty: TypeId) -> bool {
        self.is_open[ty.0 as usize]
    }
}
