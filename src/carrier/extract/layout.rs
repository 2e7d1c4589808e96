//! Who owns what in an assembly's tables, and which of it the compiler made.

use std::{borrow::Cow, ops::Range};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::carrier::ecma::{Image, Malformed, Metadata, Parsed, Table, Token};

/// The tables whose rows describe another row, each with the column that names it.
const ATTACHMENTS: [(Table, usize); 13] = [
    (Table::InterfaceImpl, 0),
    (Table::Constant, 1),
    (Table::CustomAttribute, 0),
    (Table::FieldMarshal, 0),
    (Table::DeclSecurity, 1),
    (Table::ClassLayout, 2),
    (Table::FieldLayout, 1),
    (Table::MethodSemantics, 1),
    (Table::MethodImpl, 1),
    (Table::ImplMap, 1),
    (Table::FieldRva, 1),
    (Table::GenericParam, 2),
    (Table::GenericParamConstraint, 0),
];

pub struct Layout<'a> {
    pub metadata: &'a Metadata<'a>,
    /// By row; row 0 is a blank.
    pub types: Vec<TypeLayout>,
    field_owners: Vec<u32>,
    method_owners: Vec<u32>,
    attached: FxHashMap<Token, Vec<Token>>,
    made_members: FxHashSet<Token>,
    /// The same by owner, name and signature, which is how code names the members of a generic type.
    made_by_name: FxHashMap<(u32, Cow<'a, str>, &'a [u8]), Token>,
}

#[derive(Clone, Default)]
pub struct TypeLayout {
    pub outer: u32,
    pub is_compiler_made: bool,
    fields: Range<u32>,
    methods: Range<u32>,
}

impl<'a> Layout<'a> {
    pub fn of(image: &'a Image<'a>) -> Parsed<Self> {
        let metadata = &image.metadata;
        let slots = |table| metadata.count(table) as usize + 1;
        let mut layout = Self {
            metadata,
            types: vec![TypeLayout::default(); slots(Table::TypeDef)],
            field_owners: vec![0; slots(Table::Field)],
            method_owners: vec![0; slots(Table::MethodDef)],
            attached: FxHashMap::default(),
            made_members: FxHashSet::default(),
            made_by_name: FxHashMap::default(),
        };
        for (table, column) in ATTACHMENTS {
            for row in metadata.rows(table) {
                layout.attached.entry(row.target(column)?).or_default().push(row.token);
            }
        }
        for row in metadata.rows(Table::NestedClass) {
            let nested = metadata.row(row.target(0)?)?.token.row;
            let outer = row.number(1);
            if outer >= nested {
                return Err(Malformed("a nested type comes before the type around it"));
            }
            layout.types[nested as usize].outer = outer;
        }
        for row in 1..=metadata.count(Table::TypeDef) {
            layout.add_type(row, image.entry_point)?;
        }
        Ok(layout)
    }

    fn add_type(&mut self, index: u32, entry_point: Option<Token>) -> Parsed<()> {
        let row = self.metadata.row(Table::TypeDef.row(index))?;
        let outer = self.types[index as usize].outer;
        let is_compiler_made = self.types[outer as usize].is_compiler_made || is_made_type(&row.string(1)?);
        self.types[index as usize] = TypeLayout { outer, is_compiler_made, fields: row.run(4)?, methods: row.run(5)? };
        for member in self.members(index) {
            let is_field = member.table == Table::Field;
            let (name, signature) = self.name_and_signature(member)?;
            if is_compiler_made || !is_field && is_made_method(&name) && Some(member) != entry_point {
                self.made_members.insert(member);
                self.made_by_name.insert((index, name, signature), member);
            }
            let owners = if is_field { &mut self.field_owners } else { &mut self.method_owners };
            owners[member.row as usize] = index;
        }
        Ok(())
    }

    /// Of a field, a method or a reference to either.
    pub fn name_and_signature(&self, member: Token) -> Parsed<(Cow<'a, str>, &'a [u8])> {
        let row = self.metadata.row(member)?;
        let column = if member.table == Table::MethodDef { 3 } else { 1 };
        Ok((row.string(column)?, row.blob(column + 1)?))
    }

    /// A type's fields, and then its methods.
    pub fn members(&self, row: u32) -> impl Iterator<Item = Token> + use<> {
        let TypeLayout { fields, methods, .. } = self.types[row as usize].clone();
        fields.map(|row| Table::Field.row(row)).chain(methods.map(|row| Table::MethodDef.row(row)))
    }

    /// The type of a field or method that exists.
    pub fn owner(&self, member: Token) -> Token {
        let owners = if member.table == Table::Field { &self.field_owners } else { &self.method_owners };
        Table::TypeDef.row(owners[member.row as usize])
    }

    pub fn attached(&self, token: Token) -> &[Token] {
        self.attached.get(&token).map_or(&[], Vec::as_slice)
    }

    pub fn is_compiler_made(&self, token: Token) -> bool {
        match token.table {
            Table::TypeDef => self.types.get(token.row as usize).is_some_and(|found| found.is_compiler_made),
            _ => self.made_members.contains(&token),
        }
    }

    pub fn made_member(&self, owner: Token, name: Cow<'a, str>, signature: &'a [u8]) -> Option<Token> {
        let found = self.made_by_name.get(&(owner.row, name, signature));
        found.copied().filter(|_| owner.table == Table::TypeDef)
    }
}

/// Closures, state machines, anonymous types and helpers. A `file` type, `<Name>F1A2B__Type`, is the programmer's.
fn is_made_type(name: &str) -> bool {
    let is_file_local = name.split_once(">F").is_some_and(|(file, rest)| file.len() > 1 && rest.contains("__"));
    name.starts_with('<') && name != "<Module>" && !is_file_local
        || name.starts_with("_Closure$")
        || name.starts_with("VB$")
        || name.contains('@')
}

/// Lambdas, local functions and the thunks that they call base methods through.
pub fn is_made_method(name: &str) -> bool {
    let lifted_by_fsharp = name
        .rsplit_once('@')
        .is_some_and(|(head, line)| !head.contains(' ') && line.chars().all(|c| c.is_ascii_digit() || c == '-'));
    name.starts_with('<') && [">b__", ">g__", ">n__"].iter().any(|mark| name.contains(mark))
        || name.starts_with("_Lambda$")
        || name.starts_with("$VB$")
        || lifted_by_fsharp
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_a_programmer_chose_are_not_folded() {
        for name in ["<>c", "<Run>d__3", "<>f__AnonymousType0`2", "<>F{00000001}`1", "_Closure$__1-0", "fees@5-1"] {
            assert!(is_made_type(name), "{name}");
        }
        for name in ["<Module>", "<Cart>F0A1B2__Helper", "$Pricing", "Cart"] {
            assert!(!is_made_type(name), "{name}");
        }
        for name in ["<Run>b__0_0", "<Run>g__Local|1_0", "_Lambda$__2-0", "loop@12"] {
            assert!(is_made_method(name), "{name}");
        }
        for name in ["<Main>$", "<Clone>$", "accepts a@b", "costs 5 @ 2", "System.IDisposable.Dispose"] {
            assert!(!is_made_method(name), "{name}");
        }
    }
}
