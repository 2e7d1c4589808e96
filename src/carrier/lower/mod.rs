//! Puts a carrier into the form that the source front end gives, so that both share the linker and its rules.

mod callee;
mod code;
mod generics;
mod spelling;

use rustc_hash::FxHashSet;

use self::{
    callee::Callee,
    spelling::{Accessor, member_spelling, type_path},
};
use crate::{
    formats::carrier::{Carrier, CompiledMember, CompiledType, MemberId, TypeId, TypeName, flag},
    graph::{
        Name, UnitBuilder,
        unit::{Base, Flags, Member, MemberKind, Qualifier, Span, TypeDecl, TypeKind, TypeRef, TypeRefId, Unit},
    },
    libraries::{Role, compiled},
};

/// The unit's first members are those of [`Carrier::members`], in order.
pub fn lower(carrier: &Carrier) -> Unit {
    let mut lowering = Lowering {
        carrier,
        declared: carrier.types.iter().map(|ty| ty.name).collect(),
        builder: UnitBuilder::default(),
        types: Vec::new(),
        callees: Vec::new(),
    };
    for name in &carrier.type_names {
        lowering.add_type_name(name);
    }
    lowering.callees = (0..carrier.member_names.len() as u32).map(|id| lowering.callee(MemberId(id))).collect();
    let mut stand_ins = Vec::new();
    for (owner, ty) in carrier.types.iter().enumerate() {
        let declared = lowering.declared_type(ty);
        lowering.builder.unit.types.push(declared);
        for member in &ty.members {
            let lowered = lowering.member(owner as u32, member);
            stand_ins.extend(lowering.stand_ins(ty, member, &lowered));
            lowering.builder.unit.members.push(lowered);
        }
    }
    lowering.settle_grants();
    let (assembly_attributes, assembly_code) = lowering.attributes(&carrier.attributes);
    let mut unit = lowering.builder.unit;
    unit.members.extend(stand_ins);
    Unit { compiled: true, assembly_attributes, assembly_code, ..unit }
}

struct Lowering<'a> {
    carrier: &'a Carrier,
    declared: FxHashSet<TypeId>,
    builder: UnitBuilder,
    /// By `TypeId`.
    types: Vec<TypeRefId>,
    /// By `MemberId`.
    callees: Vec<Callee>,
}

impl Lowering<'_> {
    fn ty(&self, id: TypeId) -> TypeRefId {
        self.types[id.0 as usize]
    }

    fn type_list(&mut self, ids: &[TypeId]) -> Span {
        let types: Vec<_> = ids.iter().map(|&id| self.ty(id)).collect();
        self.builder.type_list(&types)
    }

    fn add_type_name(&mut self, name: &TypeName) {
        let plain = |name, qualifier| TypeRef::simple(name, 0, qualifier);
        let ty = match name {
            TypeName::Named { namespace, name } => {
                let (outer, name, arity) = type_path(namespace, name);
                let grant = compiled::type_grant(namespace, name);
                TypeRef { arity, grant, ..plain(Name::of(name), Qualifier::Exact(outer)) }
            }
            TypeName::Constructed { generic, arguments } => {
                TypeRef { arguments: self.type_list(arguments), ..self.builder.unit.type_ref(self.ty(*generic)) }
            }
            TypeName::ArrayOf(element) => {
                TypeRef { arguments: self.type_list(&[*element]), arity: 1, ..plain(Name::ARRAY, Qualifier::None) }
            }
            TypeName::Unnamed(parts) => {
                TypeRef { arguments: self.type_list(parts), ..plain(Name::TUPLE, Qualifier::Exact(Name::of("System"))) }
            }
            TypeName::TypeParameter | TypeName::MethodParameter => plain(Name::EMPTY, Qualifier::Open),
        };
        self.types.push(self.builder.type_ref(ty));
    }

    fn declared_type(&mut self, ty: &CompiledType) -> TypeDecl {
        let carrier = self.carrier;
        let (namespace, clr_name) = carrier.spelling(ty.name);
        let (_, name, arity) = type_path(namespace, clr_name);
        let kind = match ty.base.map(|base| carrier.spelling(base)) {
            _ if ty.flags & flag::INTERFACE != 0 => TypeKind::Interface,
            Some(("System", "ValueType")) => TypeKind::Struct,
            Some(("System", "Enum")) => TypeKind::Enum,
            Some(("System", "MulticastDelegate")) => TypeKind::Delegate,
            _ => TypeKind::Class,
        };
        let mut flags = match (ty.flags & flag::ABSTRACT_TYPE != 0, ty.flags & flag::SEALED_TYPE != 0) {
            (true, true) => Flags::STATIC,
            (true, false) => Flags::ABSTRACT,
            (false, true) => Flags::SEALED,
            (false, false) => Flags::empty(),
        };
        flags.set(Flags::PUBLIC, matches!(ty.flags & flag::VISIBILITY, 1 | 2));
        let written =
            ty.base.iter().filter(|&&base| kind == TypeKind::Class && carrier.spelling(base) != ("System", "Object"));
        let base =
            |&id: &TypeId| Base { ty: self.ty(id), text: self.builder.text(type_path("", carrier.spelling(id).1).1) };
        let bases = written.chain(&ty.interfaces).map(base).collect();
        let (mut attributes, attribute_code) = self.attributes(&ty.attributes);
        // The compiler turns this attribute into a flag. Its row comes right after those of the others.
        if ty.flags & flag::SERIALIZABLE_TYPE != 0 {
            let row = self.implied_attribute("System", "Serializable");
            attributes = Span { start: row.start - attributes.len, len: attributes.len + 1 };
        }
        TypeDecl {
            name: self.builder.text(name),
            namespace: self.builder.text(namespace),
            outer: ty.outer,
            type_parameters: vec![Name::EMPTY; arity.into()],
            kind,
            flags,
            bases,
            attributes,
            attribute_code,
            hash: ty.hash,
            ..TypeDecl::default()
        }
    }

    fn member(&mut self, owner: u32, member: &CompiledMember) -> Member {
        let name = self.carrier.member_name(member.name);
        let mut lowered = self.signature(owner, member.name);
        lowered.flags |= member_flags(member.flags, name.is_field);
        lowered.flags.set(Flags::HAS_BODY, !name.is_field && member.flags & flag::ABSTRACT == 0);
        (lowered.attributes, lowered.attribute_code) = self.attributes(&member.attributes);
        Member {
            code: self.code(member),
            signature_hash: member.signature_hash,
            body_hash: member.body_hash,
            ..lowered
        }
    }

    fn signature(&mut self, owner: u32, id: MemberId) -> Member {
        let name = self.carrier.member_name(id);
        let (text, accessor) = member_spelling(name);
        let kind = match text {
            _ if name.is_field => MemberKind::Field,
            _ if accessor != Accessor::None => MemberKind::Property,
            ".ctor" => MemberKind::Constructor,
            "Finalize" if name.has_this && name.parameters.is_empty() => MemberKind::Finalizer,
            _ if text.starts_with("op_") => MemberKind::Operator,
            _ => MemberKind::Method,
        };
        let mut flags = Flags::empty();
        flags.set(Flags::GENERIC, name.is_generic);
        // Serializers and test frameworks look for conversions.
        flags.set(
            Flags::CONVENTIONAL,
            Role::CalledByConvention.fits(text) || matches!(text, "op_Implicit" | "op_Explicit"),
        );
        // A property's type is what its setter takes.
        let (ty, parameters) = match name.parameters.split_last() {
            Some((&value, indexes)) if accessor == Accessor::Writes => (value, indexes),
            _ => (name.result, &name.parameters[..]),
        };
        let count = parameters.len().min(usize::from(u8::MAX - 1)) as u8;
        Member {
            owner,
            name: Name::of(text),
            text: self.builder.text(text),
            key: self.callees[id.0 as usize].key,
            kind,
            flags,
            ty: Some(self.ty(ty)),
            parameters: self.type_list(parameters),
            min_arguments: count,
            max_arguments: count,
            variants: 1,
            ..Member::default()
        }
    }

    /// Members that call `member` for each way in which it runs under another name than its own.
    fn stand_ins(&mut self, ty: &CompiledType, member: &CompiledMember, lowered: &Member) -> Vec<Member> {
        let mut found = Vec::new();
        for &declared in &member.implements {
            let mut stand_in = self.signature(lowered.owner, declared);
            stand_in.flags |= Flags::EXPLICIT | Flags::OVERRIDE | lowered.flags & Flags::STATIC;
            found.push(stand_in);
        }
        let name = self.carrier.member_name(member.name);
        let (namespace, type_name) = self.carrier.spelling(ty.name);
        let is_entry_point = self.carrier.entry_point == Some(member.name);
        let plain = Member { owner: lowered.owner, flags: Flags::STATIC, variants: 1, ..Member::default() };
        if is_entry_point && lowered.name != Name::MAIN {
            found.push(Member { name: Name::MAIN, flags: Flags::STATIC | Flags::CONVENTIONAL, ..plain.clone() });
        }
        // F# computes the values of all its modules on the first use of any.
        if (name.name == ".cctor" || is_entry_point)
            && (type_name == "<Module>" || namespace.starts_with("<StartupCode$"))
        {
            // This makes it a root of every test that loads the assembly.
            let attributes = self.implied_attribute("System.Runtime.CompilerServices", "ModuleInitializer");
            found.push(Member { attributes, ..plain });
        }
        if found.is_empty() {
            return found;
        }
        let code = self.builder.code([self.callees[member.name.0 as usize].exact]);
        let finish = |(index, stand_in): (usize, Member)| Member {
            key: lowered.key.child(&index.to_string()),
            flags: stand_in.flags | Flags::HAS_BODY,
            code,
            ..stand_in
        };
        found.into_iter().enumerate().map(finish).collect()
    }
}

fn member_flags(bits: u32, is_field: bool) -> Flags {
    let has = |bit| bits & bit != 0;
    let mut flags = match bits & flag::VISIBILITY {
        1 => Flags::PRIVATE,
        2 | 4 | 5 => Flags::PROTECTED,
        6 => Flags::PUBLIC,
        _ => Flags::empty(),
    };
    flags.set(Flags::STATIC, has(flag::STATIC));
    if is_field {
        flags.set(Flags::CONST, has(flag::LITERAL));
    } else {
        flags.set(Flags::ABSTRACT, has(flag::ABSTRACT));
        flags.set(Flags::VIRTUAL, has(flag::VIRTUAL) && !has(flag::FINAL));
        flags.set(Flags::OVERRIDE, has(flag::VIRTUAL) && !has(flag::NEW_SLOT));
    }
    flags
}
