//! `etp.build-impact-carrier.v1`: what one assembly declares and what its code refers to.
//!
//! A carrier records what the compiler wrote and no conclusion drawn from it, so a release with better selection rules
//! can still use a stored one. Flags are those of ECMA-335.

use serde::{Deserialize, Serialize};

use super::{carrier_index::GeneratedSource, schema};
use crate::{
    model::{MemberKey, RepoPath},
    sys::Digest,
};

schema!(pub CarrierSchema = "etp.build-impact-carrier.v1");

/// Flags of ECMA-335, II.23.1.
pub mod flag {
    pub const VISIBILITY: u32 = 7;
    pub const INTERFACE: u32 = 0x20;
    pub const ABSTRACT_TYPE: u32 = 0x80;
    pub const SEALED_TYPE: u32 = 0x100;
    pub const SERIALIZABLE_TYPE: u32 = 0x2000;
    pub const STATIC: u32 = 0x10;
    pub const FINAL: u32 = 0x20;
    pub const LITERAL: u32 = 0x40;
    pub const VIRTUAL: u32 = 0x40;
    pub const NEW_SLOT: u32 = 0x100;
    pub const ABSTRACT: u32 = 0x400;
    pub const PLATFORM_INVOKE: u32 = 0x2000;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Carrier {
    pub schema_version: CarrierSchema,
    pub optimized: bool,
    /// The preprocessor symbols, which only the C# and Visual Basic compilers record.
    pub symbols: Option<Vec<String>>,
    pub documents: Vec<Document>,
    /// Covers what belongs to no type: the assembly's name, attributes, resources and forwarded types.
    pub hash: u64,
    /// Covers its versions, which many builds raise with every commit.
    pub version_hash: u64,
    pub attributes: Vec<Attribute>,
    pub entry_point: Option<MemberId>,
    pub types: Vec<CompiledType>,
    pub type_names: Vec<TypeName>,
    pub member_names: Vec<MemberName>,
    pub texts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Document {
    /// As the PDB has it, before it is matched with a checkout.
    Recorded {
        name: String,
        sha256: Option<Digest>,
        embedded_size: Option<u32>,
    },
    Source {
        path: RepoPath,
        sha256: Digest,
    },
    Generated(GeneratedSource),
    /// Written by the SDK or a build step, or brought by a package.
    Other,
}

/// An index into `Carrier::type_names`. A type's parts come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeId(pub u32);

/// An index into `Carrier::member_names`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemberId(pub u32);

/// An index into `Carrier::texts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeName {
    /// `name` is as the CLR spells it: ``Outer`1+Inner``.
    Named {
        namespace: String,
        name: String,
    },
    Constructed {
        generic: TypeId,
        arguments: Vec<TypeId>,
    },
    /// An array or a pointer.
    ArrayOf(TypeId),
    /// A type that the compiler made, such as an anonymous one, with the types that it holds.
    Unnamed(Vec<TypeId>),
    TypeParameter,
    MethodParameter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MemberName {
    pub owner: TypeId,
    pub name: String,
    /// The hash of its signature, which is the same in every assembly that names it.
    pub overload: u64,
    pub is_field: bool,
    pub has_this: bool,
    pub is_generic: bool,
    /// A field's type, or what a method returns.
    pub result: TypeId,
    pub parameters: Vec<TypeId>,
    pub type_arguments: Vec<TypeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CompiledType {
    pub name: TypeId,
    /// An index into `Carrier::types`, before this one.
    pub outer: Option<u32>,
    pub flags: u32,
    pub base: Option<TypeId>,
    pub interfaces: Vec<TypeId>,
    pub attributes: Vec<Attribute>,
    /// Covers its header and its fields.
    pub hash: u64,
    pub members: Vec<CompiledMember>,
}

/// A field, or a method with the lambdas, local functions and state machines that it declares.
/// Its hashes do not depend on tokens, on its place in the assembly or on the numbers in names that the compiler made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CompiledMember {
    pub name: MemberId,
    pub flags: u32,
    /// What it implements or overrides other than by its name.
    pub implements: Vec<MemberId>,
    pub attributes: Vec<Attribute>,
    pub signature_hash: u64,
    pub body_hash: u64,
    pub references: Vec<Reference>,
    pub spans: Vec<SourceSpan>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reference {
    /// Calls a method, takes its address or its handle, or touches a field.
    Member(MemberId),
    /// The same, right after a string literal and nothing else but constants.
    MemberWithText(MemberId),
    Creates(TypeId),
    Mentions(TypeId),
    /// `typeof`, and the method that takes the result at once, if one does.
    TypeOf(TypeId, Option<MemberId>),
    /// A type in the signature of a method that becomes a delegate.
    InDelegate(TypeId),
    Text(TextId),
    /// A string that holds a path on the machine that built it, such as a caller's file.
    SourcePath,
}

/// A document's index, then the first line and column and the exclusive last, all counted from 1.
/// In C# files, statements on adjoining lines share one span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceSpan(pub u32, pub (u32, u32), pub (u32, u32));

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Attribute {
    pub constructor: MemberId,
    /// Whether it stands on a parameter, a type parameter or a lambda of the declaration, and not on the declaration.
    pub inner: bool,
    /// Arrays are laid out flat. A named argument is a `Name` and then its value.
    pub arguments: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Value {
    Name(TextId),
    Text(TextId),
    Type(TypeId),
    /// The bits of a number, a Boolean or an enum value.
    Number(u64),
    Null,
}

impl Carrier {
    pub fn type_name(&self, id: TypeId) -> &TypeName {
        &self.type_names[id.0 as usize]
    }

    pub fn member_name(&self, id: MemberId) -> &MemberName {
        &self.member_names[id.0 as usize]
    }

    pub fn member_key(&self, id: MemberId) -> MemberKey<'_> {
        let member = self.member_name(id);
        let (namespace, type_name) = self.spelling(member.owner);
        MemberKey { namespace, type_name, name: &member.name, overload: member.overload }
    }

    pub fn text(&self, id: TextId) -> &str {
        &self.texts[id.0 as usize]
    }

    /// The namespace and CLR name of a named or constructed type. Both are empty for any other.
    pub fn spelling(&self, id: TypeId) -> (&str, &str) {
        match self.type_name(id) {
            TypeName::Named { namespace, name } => (namespace, name),
            TypeName::Constructed { generic, .. } => self.spelling(*generic),
            _ => ("", ""),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &CompiledMember> {
        self.types.iter().flat_map(|ty| &ty.members)
    }

    pub fn generated_sources(&self) -> impl Iterator<Item = &GeneratedSource> {
        self.documents.iter().filter_map(|document| match document {
            Document::Generated(source) => Some(source),
            _ => None,
        })
    }

    /// The files of the checkout that it was compiled from.
    pub fn sources(&self) -> impl Iterator<Item = &RepoPath> {
        self.documents.iter().filter_map(|document| match document {
            Document::Source { path, .. } => Some(path),
            _ => None,
        })
    }

    /// The index of the document that a file of the checkout was compiled as.
    pub fn document_of(&self, file: &RepoPath) -> Option<u32> {
        let is_file = |document: &Document| matches!(document, Document::Source { path, .. } if path == file);
        self.documents.iter().position(is_file).map(|index| index as u32)
    }

    /// Whether every index points at something, and no type holds itself. A stored carrier is checked before use.
    pub fn is_consistent(&self) -> bool {
        let below = |limit: usize| move |id: &TypeId| (id.0 as usize) < limit;
        let ty = below(self.type_names.len());
        let text = |id: &TextId| (id.0 as usize) < self.texts.len();
        let member = |id: &MemberId| (id.0 as usize) < self.member_names.len();
        let attribute = |attribute: &Attribute| {
            member(&attribute.constructor)
                && attribute.arguments.iter().all(|value| match value {
                    Value::Name(id) | Value::Text(id) => text(id),
                    Value::Type(id) => ty(id),
                    Value::Number(_) | Value::Null => true,
                })
        };
        let reference = |reference: &Reference| match reference {
            Reference::Member(id) | Reference::MemberWithText(id) => member(id),
            Reference::Creates(id) | Reference::Mentions(id) | Reference::InDelegate(id) => ty(id),
            Reference::TypeOf(id, taker) => ty(id) && taker.iter().all(member),
            Reference::Text(id) => text(id),
            Reference::SourcePath => true,
        };
        let type_name = |(index, name): (usize, &TypeName)| match name {
            TypeName::Constructed { generic, arguments } => {
                arguments.iter().chain([generic]).all(below(index))
                    && matches!(self.type_name(*generic), TypeName::Named { .. })
            }
            TypeName::ArrayOf(element) => below(index)(element),
            TypeName::Unnamed(parts) => parts.iter().all(below(index)),
            _ => true,
        };
        self.type_names.iter().enumerate().all(type_name)
            && self.member_names.iter().all(|name| name.types().all(|id| ty(&id)))
            && self.entry_point.iter().all(member)
            && self.attributes.iter().all(attribute)
            && self.types.iter().enumerate().all(|(index, found)| {
                found.interfaces.iter().chain(&found.base).chain([&found.name]).all(ty)
                    && found.outer.is_none_or(|outer| (outer as usize) < index)
                    && found.attributes.iter().all(attribute)
            })
            && self.members().all(|found| {
                found.implements.iter().chain([&found.name]).all(member)
                    && found.attributes.iter().all(attribute)
                    && found.references.iter().all(reference)
                    && found.spans.iter().all(|span| (span.0 as usize) < self.documents.len())
            })
    }
}

impl TypeName {
    /// Its type arguments, its element type, or the types that it holds.
    pub fn parts(&self) -> &[TypeId] {
        match self {
            Self::Constructed { arguments: parts, .. } | Self::Unnamed(parts) => parts,
            Self::ArrayOf(element) => std::slice::from_ref(element),
            _ => &[],
        }
    }
}

impl MemberName {
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.parameters.iter().chain(&self.type_arguments).copied().chain([self.owner, self.result])
    }
}
