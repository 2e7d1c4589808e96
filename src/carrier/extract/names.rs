//! Turns tokens into names and hashes that mean the same in every build.

use std::{borrow::Cow, hash::Hash, rc::Rc};

use rustc_hash::FxHashMap;

use super::{hashing::NameHash, layout::Layout};
use crate::{
    carrier::ecma::{Malformed, Parsed, Signature, Table, Token, Type},
    formats::carrier::{Carrier, MemberId, MemberName, TextId, TypeId, TypeName},
};

const DEEPEST_NESTING: usize = 64;
const HAS_THIS: u8 = 0x20;
const BLANK: NameHash = NameHash::seed(0);

pub struct Names<'a> {
    layout: &'a Layout<'a>,
    types: Interner<TypeName>,
    members: Interner<MemberName>,
    texts: Interner<String>,
    resolved: FxHashMap<Token, Rc<Resolved>>,
    primitives: [Option<TypeId>; 0x20],
}

/// What a token stands for.
#[derive(Clone)]
pub struct Resolved {
    /// Things that the compiler made all hash alike; a walk tells them apart by the order in which it meets them.
    pub hash: NameHash,
    /// The assembly that a type or a member's type comes from. It counts in code, but not in an overload's key.
    pub origin: NameHash,
    /// A type; a member's owner; the types of a signature.
    pub ty: TypeId,
    pub member: Option<MemberId>,
    /// The types, methods and fields that the compiler made and that this names.
    pub made: Vec<Token>,
}

impl Resolved {
    /// The index of the lambda or local function that this names.
    pub fn made_method(&self) -> Option<u32> {
        self.made.iter().find(|token| token.table == Table::MethodDef).map(|token| token.row - 1)
    }
}

struct Interner<T> {
    ids: FxHashMap<T, u32>,
    values: Vec<T>,
}

impl<T: Clone + Eq + Hash> Interner<T> {
    fn new() -> Self {
        Self { ids: FxHashMap::default(), values: Vec::new() }
    }

    fn id(&mut self, value: T) -> u32 {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

impl<'a> Names<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let types = Interner::new();
        let members = Interner::new();
        let texts = Interner::new();
        Self { layout, types, members, texts, resolved: FxHashMap::default(), primitives: [None; 0x20] }
    }

    pub fn finish(self, carrier: &mut Carrier) {
        carrier.type_names = self.types.values;
        carrier.member_names = self.members.values;
        carrier.texts = self.texts.values;
    }

    pub fn member(&self, id: MemberId) -> &MemberName {
        &self.members.values[id.0 as usize]
    }

    /// The CLR name of a named type, without its namespace.
    pub fn simple_name(&self, id: TypeId) -> &str {
        match &self.types.values[id.0 as usize] {
            TypeName::Named { name, .. } => name,
            _ => "",
        }
    }

    /// The same, for the generic type that a constructed one is made from.
    pub fn generic_name(&self, id: TypeId) -> &str {
        match &self.types.values[id.0 as usize] {
            TypeName::Constructed { generic, .. } => self.simple_name(*generic),
            _ => "",
        }
    }

    pub fn namespace(&self, id: TypeId) -> &str {
        match &self.types.values[id.0 as usize] {
            TypeName::Named { namespace, .. } => namespace,
            TypeName::Constructed { generic, .. } => self.namespace(*generic),
            _ => "",
        }
    }

    pub fn text(&mut self, text: String) -> TextId {
        TextId(self.texts.id(text))
    }

    pub fn named(&mut self, namespace: &str, name: &str) -> TypeId {
        self.type_id(TypeName::Named { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    fn type_id(&mut self, name: TypeName) -> TypeId {
        TypeId(self.types.id(name))
    }

    pub fn resolve(&mut self, token: Token) -> Parsed<Rc<Resolved>> {
        if let Some(known) = self.resolved.get(&token) {
            return self.layout.metadata.spend(known.made.len()).map(|()| known.clone());
        }
        let row = self.layout.metadata.row(token)?;
        let resolved = Rc::new(match token.table {
            Table::TypeDef | Table::TypeRef => self.plain_type(token)?,
            Table::TypeSpec => self.constructed_type(&Type::parse(row.blob(0)?)?)?,
            Table::Field | Table::MethodDef => self.member_of(self.layout.owner(token), token)?,
            Table::MemberRef => match row.target(0)? {
                // The call site of a method with a variable number of arguments.
                method if method.table == Table::MethodDef => return self.resolve(method),
                owner => self.member_of(owner, token)?,
            },
            Table::MethodSpec => self.instantiated(row.target(0)?, row.blob(1)?)?,
            Table::StandAloneSig => self.constructed_type(&Type::Function(Signature::parse(row.blob(0)?)?))?,
            Table::Property => self.constructed_type(&Type::Function(Signature::parse(row.blob(2)?)?))?,
            _ => return Err(Malformed("a token names neither a type nor a member")),
        });
        self.resolved.insert(token, resolved.clone());
        Ok(resolved)
    }

    /// A type's base class and interfaces.
    pub fn bases(&mut self, token: Token) -> Parsed<(Option<TypeId>, Vec<TypeId>)> {
        let Layout { metadata, .. } = self.layout;
        let base = metadata.row(token)?.target(3)?;
        let mut interfaces = Vec::new();
        for &row in self.layout.attached(token).iter().filter(|row| row.table == Table::InterfaceImpl) {
            interfaces.push(self.resolve(metadata.row(row)?.target(1)?)?.ty);
        }
        Ok((if base.is_nil() { None } else { Some(self.resolve(base)?.ty) }, interfaces))
    }

    fn plain_type(&mut self, token: Token) -> Parsed<Resolved> {
        if self.layout.is_compiler_made(token) {
            let ty = self.type_id(TypeName::Unnamed(Vec::new()));
            return Ok(Resolved { hash: BLANK, origin: BLANK, ty, member: None, made: vec![token] });
        }
        let mut row = self.layout.metadata.row(token)?;
        let mut path = Vec::new();
        let scope = loop {
            path.push(row.string(1)?);
            let scope = match row.token.table {
                Table::TypeDef => Table::TypeDef.row(self.layout.types[row.token.row as usize].outer),
                _ => row.target(0)?,
            };
            if scope.table != token.table || scope.is_nil() {
                break scope;
            }
            if path.len() > DEEPEST_NESTING {
                return Err(Malformed("a type is nested too deeply"));
            }
            row = self.layout.metadata.row(scope)?;
        };
        path.reverse();
        let namespace = row.string(2)?;
        let name = path.join("+");
        let origin = match scope.table {
            Table::AssemblyRef => BLANK.text(self.layout.metadata.row(scope)?.string(6)?.as_bytes()),
            _ => BLANK,
        };
        let hash = BLANK.text(namespace.as_bytes()).text(name.as_bytes());
        Ok(Resolved { hash, origin, ty: self.named(&namespace, &name), member: None, made: Vec::new() })
    }

    fn constructed_type(&mut self, ty: &Type) -> Parsed<Resolved> {
        let origin = match ty {
            Type::Named(token, _) if token.table != Table::TypeSpec => self.resolve(*token)?.origin,
            _ => BLANK,
        };
        let mut made = Vec::new();
        let (hash, ty) = self.shape(ty, &mut made)?;
        Ok(Resolved { hash, origin, ty, member: None, made })
    }

    fn shape(&mut self, ty: &Type, made: &mut Vec<Token>) -> Parsed<(NameHash, TypeId)> {
        let mut around = |inner: &Type, code: u64| self.shape(inner, made).map(|(hash, id)| (hash.number(code), id));
        let (hash, name) = match ty {
            Type::ByRef(inner) => return around(inner, 0x10),
            Type::Pinned(inner) => return around(inner, 0x45),
            Type::Modified { required, modifier, inner } => {
                let (hash, id) = around(inner, u64::from(*required))?;
                return Ok((hash.join(self.shape(&Type::Named(*modifier, Vec::new()), made)?.0), id));
            }
            Type::Array(inner, rank) => {
                around(inner, 0x100 + u64::from(*rank)).map(|(hash, id)| (hash, TypeName::ArrayOf(id)))?
            }
            Type::Pointer(inner) => around(inner, 0x0f).map(|(hash, id)| (hash, TypeName::ArrayOf(id)))?,
            Type::Primitive(code) => return Ok((BLANK.number(*code), self.primitive(*code))),
            Type::TypeParameter(index) => (NameHash::seed(0x13).number(*index), TypeName::TypeParameter),
            Type::MethodParameter(index) => (NameHash::seed(0x1e).number(*index), TypeName::MethodParameter),
            Type::Function(signature) => {
                self.signature(signature, made).map(|(hash, ids)| (hash, TypeName::Unnamed(ids)))?
            }
            Type::Named(token, _) if token.table == Table::TypeSpec => {
                return Err(Malformed("a signature names another signature"));
            }
            Type::Named(token, arguments) => {
                let generic = self.resolve(*token)?;
                made.extend(&generic.made);
                match self.shapes(generic.hash, arguments, made)? {
                    (hash, ids) if ids.is_empty() => return Ok((hash, generic.ty)),
                    (hash, ids) if !generic.made.is_empty() => (hash, TypeName::Unnamed(ids)),
                    (hash, arguments) => (hash, TypeName::Constructed { generic: generic.ty, arguments }),
                }
            }
        };
        Ok((hash, self.type_id(name)))
    }

    fn shapes(&mut self, mut hash: NameHash, types: &[Type], made: &mut Vec<Token>) -> Parsed<(NameHash, Vec<TypeId>)> {
        let mut ids = Vec::with_capacity(types.len());
        for ty in types {
            let (part, id) = self.shape(ty, made)?;
            hash = hash.join(part);
            ids.push(id);
        }
        Ok((hash, ids))
    }

    fn signature(&mut self, signature: &Signature, made: &mut Vec<Token>) -> Parsed<(NameHash, Vec<TypeId>)> {
        self.shapes(NameHash::seed(signature.header.into()).number(signature.generic_count), &signature.types, made)
    }

    fn primitive(&mut self, code: u8) -> TypeId {
        const NAMES: [&str; 15] = [
            "", "Void", "Boolean", "Char", "SByte", "Byte", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64",
            "Single", "Double", "String",
        ];
        let name = match code {
            0x16 => "TypedReference",
            0x18 => "IntPtr",
            0x19 => "UIntPtr",
            _ => NAMES.get(usize::from(code)).unwrap_or(&"Object"),
        };
        let id = self.primitives[usize::from(code)].unwrap_or_else(|| self.named("System", name));
        *self.primitives[usize::from(code)].insert(id)
    }

    fn member_of(&mut self, owner: Token, token: Token) -> Parsed<Resolved> {
        let (name, blob) = self.layout.name_and_signature(token)?;
        let mut resolved = Resolved::clone(&*self.resolve(owner)?);
        let definition = match token.table {
            Table::MemberRef => self.layout.made_member(self.generic_of(owner)?, name.clone(), blob),
            _ => Some(token).filter(|&token| self.layout.is_compiler_made(token)),
        };
        resolved.made.extend(definition);
        let signature = Signature::parse(blob)?;
        let (overload, types) = self.signature(&signature, &mut resolved.made)?;
        let (&result, parameters) = types.split_first().ok_or(Malformed("a member's signature has no type"))?;
        let name = if definition.is_some() && !is_plain(&name) { Cow::Borrowed("") } else { name };
        resolved.hash = resolved.hash.text(name.as_bytes()).join(overload);
        resolved.member = Some(MemberId(self.members.id(MemberName {
            owner: resolved.ty,
            // Nothing outside the member that it is folded into can name it.
            name: if definition.is_some() { String::new() } else { name.into_owned() },
            overload: overload.stored,
            is_field: signature.is_field(),
            has_this: signature.header & HAS_THIS != 0,
            is_generic: signature.generic_count > 0,
            result,
            parameters: parameters.to_vec(),
            type_arguments: Vec::new(),
        })));
        Ok(resolved)
    }

    fn generic_of(&self, owner: Token) -> Parsed<Token> {
        if owner.table == Table::TypeSpec
            && let Type::Named(generic, _) = Type::parse(self.layout.metadata.row(owner)?.blob(0)?)?
        {
            return Ok(generic);
        }
        Ok(owner)
    }

    fn instantiated(&mut self, method: Token, arguments: &[u8]) -> Parsed<Resolved> {
        let mut resolved = Resolved::clone(&*self.resolve(method)?);
        let (hash, type_arguments) =
            self.shapes(resolved.hash, &Signature::parse(arguments)?.types, &mut resolved.made)?;
        let generic = self.member(resolved.member.ok_or(Malformed("a generic method is no method"))?).clone();
        self.layout.metadata.spend(generic.name.len() + generic.parameters.len())?;
        resolved.member = Some(MemberId(self.members.id(MemberName { type_arguments, ..generic })));
        Ok(Resolved { hash, ..resolved })
    }
}

/// Whether a name has none of the characters that compilers use in the names that they number.
pub fn is_plain(name: &str) -> bool {
    !name.contains(['<', '$', '@']) || name.starts_with("System.")
}
