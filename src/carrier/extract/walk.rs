//! One pass over a declaration and all that the compiler made for it, which hashes it and lists what it refers to.

use std::{mem, rc::Rc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Reader,
    hashing::{Hasher, Hashes},
    layout::is_made_method,
    names::Resolved,
};
use crate::{
    carrier::{
        anatomy::MemberDigests,
        ecma::{Malformed, Parsed, Table, Token},
    },
    formats::carrier::{Attribute, CompiledMember, MemberId, Reference, SourceSpan},
};

pub struct Walk<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub attributes: Vec<Attribute>,
    pub implements: Vec<MemberId>,
    pub spans: Vec<SourceSpan>,
    hasher: Hasher,
    references: Vec<Reference>,
    referred: FxHashSet<Reference>,
    /// What the compiler made, in the order met. A thing's place here stands in for its name.
    made: Vec<Token>,
    places: FxHashMap<Token, usize>,
}

impl<'r, 'a> Walk<'r, 'a> {
    pub fn new(reader: &'r mut Reader<'a>) -> Self {
        Self {
            reader,
            attributes: Vec::new(),
            implements: Vec::new(),
            spans: Vec::new(),
            hasher: Hasher::default(),
            references: Vec::new(),
            referred: FxHashSet::default(),
            made: Vec::new(),
            places: FxHashMap::default(),
        }
    }

    pub fn member(mut self, token: Token) -> Parsed<(CompiledMember, MemberDigests)> {
        self.declaration(token, false)?;
        let signature = self.take_hash();
        let implements = mem::take(&mut self.implements);
        self.body(token)?;
        self.fold()?;
        let row = self.reader.layout.metadata.row(token)?;
        let body = self.take_hash();
        let method_index = |token: &Token| (token.table == Table::MethodDef).then(|| token.row - 1);
        let digests = MemberDigests {
            signature: signature.wide,
            body: body.wide,
            method: method_index(&token),
            folded: self.made.iter().filter_map(method_index).collect(),
        };
        let member = CompiledMember {
            name: self.reader.names.resolve(token)?.member.ok_or(Malformed("a member has no name"))?,
            flags: row.number(if token.table == Table::Field { 0 } else { 2 }),
            implements,
            signature_hash: signature.stored,
            body_hash: body.stored,
            spans: merged(self.spans, &self.reader.csharp),
            attributes: self.attributes,
            references: self.references,
        };
        Ok((member, digests))
    }

    /// Takes in the lambdas, local functions, state machines and anonymous types met so far, and those that they meet.
    fn fold(&mut self) -> Parsed<()> {
        let mut next = 0;
        while let Some(&token) = self.made.get(next) {
            next += 1;
            self.declaration(token, true)?;
            match token.table {
                Table::TypeDef => self.fold_type(token)?,
                _ => self.body(token)?,
            }
        }
        Ok(())
    }

    /// A method with a name of its own, such as `MoveNext`, runs without being named. Lambdas share a class with
    /// those of other members, and helpers one with the whole assembly, so these count only where code names them.
    fn fold_type(&mut self, token: Token) -> Parsed<()> {
        let layout = self.reader.layout;
        // An F# object expression is an instance of the programmer's base types.
        let (base, interfaces) = self.reader.names.bases(token)?;
        for base in base.into_iter().chain(interfaces) {
            self.refer(Reference::Creates(base));
        }
        if layout.metadata.row(token)?.string(1)?.starts_with("<PrivateImplementationDetails") {
            return Ok(());
        }
        for &method in self.reader.unnamed_methods(token)?.iter() {
            self.meet(method);
        }
        Ok(())
    }

    /// Hashes what a token stands for, and notes what the compiler made of it.
    pub fn token(&mut self, token: Token) -> Parsed<Rc<Resolved>> {
        let resolved = self.reader.names.resolve(token)?;
        self.hasher.name(resolved.hash, resolved.origin);
        for &made in &resolved.made {
            self.meet(made);
        }
        Ok(resolved)
    }

    fn meet(&mut self, made: Token) {
        let place = *self.places.entry(made).or_insert_with(|| {
            self.made.push(made);
            self.made.len()
        });
        self.number(place as u64);
    }

    pub fn refer(&mut self, reference: Reference) {
        if self.referred.insert(reference) {
            self.references.push(reference);
        }
    }

    pub fn number(&mut self, number: impl Into<u64>) {
        self.hasher.number(number.into());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.hasher.bytes(bytes);
    }

    /// No length of other bytes is this number, so the path differs from a text that only has its end.
    pub fn path_in_checkout(&mut self, inner: &[u8]) {
        self.number(u64::MAX);
        self.bytes(inner);
    }

    pub fn hash_so_far(&self) -> u128 {
        self.hasher.clone().take().wide
    }

    /// The hash of all that was walked since the last one was taken.
    pub fn take_hash(&mut self) -> Hashes {
        self.hasher.take()
    }
}

impl Reader<'_> {
    /// Kept for each type, since every member with a lambda meets the one class that holds all its type's lambdas.
    fn unnamed_methods(&mut self, token: Token) -> Parsed<Rc<[Token]>> {
        if !self.unnamed_methods.contains_key(&token) {
            let mut methods = Vec::new();
            for method in self.layout.members(token.row).filter(|member| member.table == Table::MethodDef) {
                if !is_made_method(&self.layout.name_and_signature(method)?.0) {
                    methods.push(method);
                }
            }
            self.unnamed_methods.insert(token, methods.into());
        }
        Ok(self.unnamed_methods[&token].clone())
    }
}

fn merged(mut spans: Vec<SourceSpan>, csharp: &[bool]) -> Vec<SourceSpan> {
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        let joins =
            next == last || next.0 == last.0 && csharp[next.0 as usize] && next.1.0.saturating_sub(1) <= last.2.0;
        if joins {
            last.2 = last.2.max(next.2);
        }
        joins
    });
    spans
}
