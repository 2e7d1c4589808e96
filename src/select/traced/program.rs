//! The repository's assemblies that one test process can load, with their types and members numbered across them all.

use std::{iter, ops::Range};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    carrier::anatomy::{self, Anatomy, MemberDigests, Target, TypeDigests},
    formats::{
        carrier::{
            Attribute, Carrier, CompiledMember, CompiledType, MemberId, MemberName, TypeId, TypeName, Value, flag,
        },
        results::TypeKey,
    },
    model::MemberKey,
};

pub const TEST_ASSEMBLY: u32 = 0;
/// Malformed metadata may derive a class from itself.
const LONGEST_CHAIN: usize = 64;

pub struct Program<'a> {
    pub(super) assemblies: Vec<Assembly<'a>>,
    pub(super) types: Vec<Type<'a>>,
    pub(super) members: Vec<Member<'a>>,
    /// By the ids that probes report.
    pub(super) methods: Vec<Method<'a>>,
    types_by_name: FxHashMap<String, SmallVec<[u32; 1]>>,
    members_by_key: FxHashMap<(u32, &'a str, u64), u32>,
}

pub struct Assembly<'a> {
    pub anatomy: &'a Anatomy,
    pub carrier: &'a Carrier,
    pub types: Range<u32>,
    pub first_method: u32,
    /// For each of the carrier's type names, what it stands for.
    homes: Vec<Home<'a>>,
}

/// Where a named or constructed type is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home<'a> {
    Own(u32),
    /// The name of the assembly.
    Outside(&'a str),
    Nowhere,
}

pub struct Type<'a> {
    pub assembly: u32,
    /// With its namespace.
    pub name: String,
    pub compiled: &'a CompiledType,
    pub digests: &'a TypeDigests,
    pub members: Range<u32>,
    nested: Vec<u32>,
}

pub struct Member<'a> {
    pub id: u32,
    pub assembly: u32,
    pub ty: u32,
    pub name: &'a MemberName,
    pub compiled: &'a CompiledMember,
    pub digests: &'a MemberDigests,
}

pub struct Method<'a> {
    pub assembly: u32,
    /// None for a helper that the compiler made for several members.
    pub member: Option<u32>,
    /// Whether the compiler made it for that member.
    pub is_folded: bool,
    pub effects: &'a anatomy::Method,
}

impl<'a> Program<'a> {
    /// The test assembly comes first.
    pub fn new(anatomies: impl IntoIterator<Item = &'a Anatomy>) -> Self {
        let mut program = Self {
            assemblies: Vec::new(),
            types: Vec::new(),
            members: Vec::new(),
            methods: Vec::new(),
            types_by_name: FxHashMap::default(),
            members_by_key: FxHashMap::default(),
        };
        for anatomy in anatomies {
            program.add(anatomy);
        }
        for index in 0..program.assemblies.len() {
            program.assemblies[index].homes = program.homes(index as u32);
        }
        program
    }

    fn add(&mut self, anatomy: &'a Anatomy) {
        let assembly = self.assemblies.len() as u32;
        let carrier = &anatomy.carrier;
        let first_type = self.types.len() as u32;
        let first_method = self.methods.len();
        self.methods.extend(anatomy.methods.iter().map(|effects| Method {
            assembly,
            member: None,
            is_folded: false,
            effects,
        }));
        for (compiled, digests) in carrier.types.iter().zip(&anatomy.types) {
            let ty = self.types.len() as u32;
            let first_member = self.members.len() as u32;
            for (compiled, digests) in compiled.members.iter().zip(&digests.members) {
                let id = self.members.len() as u32;
                let name = carrier.member_name(compiled.name);
                self.members.push(Member { id, assembly, ty, name, compiled, digests });
                self.members_by_key.insert((ty, &name.name, name.overload), id);
                if let Some(index) = digests.method {
                    self.methods[first_method + index as usize].member = Some(id);
                }
                for &index in &digests.folded {
                    let method = &mut self.methods[first_method + index as usize];
                    method.member = Some(id).filter(|_| !method.is_folded);
                    method.is_folded = true;
                }
            }
            let name = full_name(carrier, compiled.name);
            self.types_by_name.entry(name.clone()).or_default().push(ty);
            if let Some(outer) = compiled.outer {
                self.types[(first_type + outer) as usize].nested.push(ty);
            }
            let members = first_member..self.members.len() as u32;
            self.types.push(Type { assembly, name, compiled, digests, members, nested: Vec::new() });
        }
        let types = first_type..self.types.len() as u32;
        self.assemblies.push(Assembly {
            anatomy,
            carrier,
            types,
            first_method: first_method as u32,
            homes: Vec::new(),
        });
    }

    fn homes(&self, assembly: u32) -> Vec<Home<'a>> {
        let Assembly { anatomy, carrier, .. } = self.assemblies[assembly as usize];
        let origins: FxHashMap<TypeId, &str> = anatomy.origins.iter().map(|(ty, name)| (*ty, name.as_str())).collect();
        let mut homes = Vec::new();
        for (id, name) in (0..).map(TypeId).zip(&carrier.type_names) {
            let home = match name {
                TypeName::Constructed { generic, .. } => homes[generic.0 as usize],
                TypeName::Named { .. } => {
                    let origin = origins.get(&id).copied().unwrap_or(&anatomy.name);
                    let namesakes = self.types_named(&full_name(carrier, id));
                    let in_origin = namesakes.iter().find(|&&ty| self.assembly_name(ty) == origin);
                    // One of the repository's assemblies may forward a type to another.
                    let forwarded = namesakes.first().filter(|_| self.assembly_named(origin).is_some());
                    in_origin.or(forwarded).map_or(Home::Outside(origin), |&ty| Home::Own(ty))
                }
                _ => Home::Nowhere,
            };
            homes.push(home);
        }
        homes
    }

    pub(super) fn assembly_named(&self, name: &str) -> Option<u32> {
        self.assemblies.iter().position(|assembly| assembly.anatomy.name == name).map(|index| index as u32)
    }

    fn assembly_name(&self, ty: u32) -> &'a str {
        &self.assemblies[self.types[ty as usize].assembly as usize].anatomy.name
    }

    pub(super) fn types_named(&self, name: &str) -> &[u32] {
        self.types_by_name.get(name).map_or(&[], |types| types)
    }

    pub(super) fn type_key(&self, ty: u32) -> TypeKey {
        TypeKey { assembly: self.assembly_name(ty).to_owned(), name: self.types[ty as usize].name.clone() }
    }

    pub(super) fn find_type(&self, key: &TypeKey) -> Option<u32> {
        self.types_named(&key.name).iter().copied().find(|&ty| self.assembly_name(ty) == key.assembly)
    }

    pub(super) fn find_member<'s>(&'s self, ty: u32, name: &'s str, overload: u64) -> Option<&'s Member<'a>> {
        let members: &FxHashMap<(u32, &str, u64), u32> = &self.members_by_key;
        members.get(&(ty, name, overload)).map(|&id| &self.members[id as usize])
    }

    pub(super) fn carrier(&self, assembly: u32) -> &'a Carrier {
        self.assemblies[assembly as usize].carrier
    }

    pub(super) fn home(&self, assembly: u32, ty: TypeId) -> Home<'a> {
        self.assemblies[assembly as usize].homes[ty.0 as usize]
    }

    pub(super) fn own_type(&self, assembly: u32, ty: TypeId) -> Option<u32> {
        match self.home(assembly, ty) {
            Home::Own(ty) => Some(ty),
            _ => None,
        }
    }

    /// The member of the repository that an assembly's code names so.
    pub(super) fn own_member(&self, assembly: u32, id: MemberId) -> Option<&Member<'a>> {
        let name = self.carrier(assembly).member_name(id);
        self.find_member(self.own_type(assembly, name.owner)?, &name.name, name.overload)
    }

    /// The homes of a type and of all that it is made of.
    pub(super) fn parts(&self, assembly: u32, ty: TypeId, visit: &mut impl FnMut(Home<'a>)) {
        visit(self.home(assembly, ty));
        for &part in self.carrier(assembly).type_name(ty).parts() {
            self.parts(assembly, part, visit);
        }
    }

    /// The classes of attributes, and the types among their arguments.
    pub(super) fn attribute_types(&self, assembly: u32, attributes: &[Attribute]) -> Vec<TypeId> {
        let mut types = Vec::new();
        for attribute in attributes {
            types.extend(self.carrier(assembly).member_name(attribute.constructor).types());
            for value in &attribute.arguments {
                if let Value::Type(ty) = value {
                    types.push(*ty);
                }
            }
        }
        types
    }

    /// A type and its base classes in the repository.
    pub(super) fn chain(&self, ty: u32) -> impl Iterator<Item = u32> {
        let base = |&ty: &u32| {
            let Type { assembly, compiled, .. } = self.types[ty as usize];
            self.own_type(assembly, compiled.base?)
        };
        iter::successors(Some(ty), base).take(LONGEST_CHAIN)
    }

    /// The namespace and name of each base class and interface in its chain that is not the repository's.
    pub(super) fn outside_bases(&self, ty: u32) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.chain(ty).flat_map(move |ty| {
            let Type { assembly, compiled, .. } = self.types[ty as usize];
            let bases = compiled.base.iter().chain(&compiled.interfaces);
            let outside = bases.filter(move |&&base| self.own_type(assembly, base).is_none());
            outside.map(move |&base| self.carrier(assembly).spelling(base))
        })
    }

    /// The namespace of the outside class that its chain ends in.
    pub(super) fn root_base(&self, ty: u32) -> Option<&'a str> {
        let Type { assembly, compiled, .. } = self.types[self.chain(ty).last()? as usize];
        Some(self.carrier(assembly).spelling(compiled.base?).0)
    }

    pub(super) fn is_class(&self, ty: u32) -> bool {
        let Type { assembly, compiled, .. } = self.types[ty as usize];
        let base = compiled.base.map(|base| self.carrier(assembly).spelling(base));
        !matches!(base, None | Some(("System", "ValueType" | "Enum")))
    }

    pub(super) fn nested_in(&self, ty: u32) -> impl Iterator<Item = &Type<'a>> {
        self.types[ty as usize].nested.iter().map(|&nested| &self.types[nested as usize])
    }

    pub(super) fn members_of(&self, ty: u32) -> impl Iterator<Item = &Member<'a>> {
        self.types[ty as usize].members.clone().map(|id| &self.members[id as usize])
    }

    pub(super) fn member_of(&self, method: u32) -> Option<&Member<'a>> {
        Some(&self.members[self.methods.get(method as usize)?.member? as usize])
    }

    pub(super) fn own_method(&self, member: &Member) -> Option<u32> {
        Some(self.assemblies[member.assembly as usize].first_method + member.digests.method?)
    }

    /// Its own method, and those that the compiler made for it alone.
    pub(super) fn methods_of(&self, member: &Member) -> impl Iterator<Item = u32> {
        let first = self.assemblies[member.assembly as usize].first_method;
        let ids = member.digests.method.iter().chain(&member.digests.folded).map(move |index| first + index);
        ids.filter(|&id| self.methods[id as usize].member == Some(member.id))
    }

    pub(super) fn calls(&self, method: &Method<'a>) -> impl Iterator<Item = MemberKey<'a>> {
        let carrier = self.carrier(method.assembly);
        method.effects.calls.iter().map(|&id| carrier.member_key(id))
    }

    pub(super) fn target(&self, assembly: u32, target: Target) -> Option<u32> {
        match target {
            Target::Folded(index) => Some(self.assemblies[assembly as usize].first_method + index),
            Target::Member(id) => self.own_method(self.own_member(assembly, id)?),
        }
    }
}

impl Member<'_> {
    pub fn is_static(&self) -> bool {
        self.compiled.flags & flag::STATIC != 0
    }

    pub fn is_virtual(&self) -> bool {
        !self.name.is_field && self.compiled.flags & flag::VIRTUAL != 0
    }

    pub fn is_constant(&self) -> bool {
        self.name.is_field && self.compiled.flags & flag::LITERAL != 0
    }

    pub fn is_native(&self) -> bool {
        !self.name.is_field && self.compiled.flags & flag::PLATFORM_INVOKE != 0
    }

    pub fn is_constructor(&self) -> bool {
        self.name.name == ".ctor"
    }

    pub fn is_type_initializer(&self) -> bool {
        self.name.name == ".cctor"
    }
}

fn full_name(carrier: &Carrier, ty: TypeId) -> String {
    match carrier.spelling(ty) {
        ("", name) => name.to_owned(),
        (namespace, name) => format!("{namespace}.{name}"),
    }
}
