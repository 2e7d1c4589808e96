//! Walks a row of the metadata, and the rows that describe it.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{arguments, names::is_plain, walk::Walk};
use crate::{
    carrier::ecma::{Cursor, Malformed, Parsed, Row, Signature, Table, Token, Type},
    formats::carrier::Attribute,
};

const COMMIT_ID_DIGITS: usize = 40;

impl<'a> Walk<'_, 'a> {
    /// `inner` says that the row is only a part of what is being declared.
    pub fn declaration(&mut self, token: Token, inner: bool) -> Parsed<()> {
        let layout = self.reader.layout;
        let row = layout.metadata.row(token)?;
        layout.metadata.spend(8)?;
        self.number(token.table as u8);
        self.columns(row, inner)?;
        let is_part = matches!(token.table, Table::Param | Table::GenericParam | Table::InterfaceImpl);
        for &attached in layout.attached(token) {
            self.declaration(attached, inner || is_part)?;
        }
        Ok(())
    }

    pub fn columns(&mut self, row: Row, inner: bool) -> Parsed<()> {
        let (numbers, strings, blobs): (&[usize], &[usize], &[usize]) = match row.token.table {
            Table::TypeDef | Table::Field | Table::Event | Table::MethodSemantics | Table::FieldLayout => {
                (&[0], &[], &[])
            }
            Table::MethodDef => (&[1, 2], &[], &[]),
            Table::Param => (&[0, 1], &[2], &[]),
            Table::Property => (&[0], &[1], &[]),
            Table::Constant | Table::DeclSecurity => (&[0], &[], &[2]),
            Table::FieldMarshal => (&[], &[], &[1]),
            Table::ClassLayout => (&[0, 1], &[], &[]),
            Table::GenericParam => (&[0, 1], &[3], &[]),
            Table::ImplMap => (&[0], &[2], &[]),
            Table::ModuleRef => (&[], &[0], &[]),
            Table::Assembly => (&[5], &[7, 8], &[6]),
            Table::ExportedType => (&[0], &[2, 3], &[]),
            Table::ManifestResource => (&[1], &[2], &[]),
            _ => (&[], &[], &[]),
        };
        for &column in numbers {
            self.number(row.number(column));
        }
        for &column in strings {
            // The parameters of lambdas and state machines are numbered like the rest that the compiler makes.
            let text = row.string(column)?;
            self.bytes(if !inner || is_plain(&text) { text.as_bytes() } else { &[] });
        }
        for &column in blobs {
            self.bytes(row.blob(column)?);
        }
        self.links(row, inner)
    }

    /// The columns that name something else.
    fn links(&mut self, row: Row, inner: bool) -> Parsed<()> {
        match row.token.table {
            Table::TypeDef if row.target(3)?.is_nil() => {}
            Table::TypeDef => self.mention(row.target(3)?)?,
            Table::InterfaceImpl | Table::GenericParamConstraint => self.mention(row.target(1)?)?,
            Table::Event => self.mention(row.target(2)?)?,
            Table::Field | Table::Property => drop(self.token(row.token)?),
            Table::MethodDef => {
                self.token(row.token)?;
                for parameter in row.run(5)? {
                    self.declaration(Table::Param.row(parameter), inner)?;
                }
            }
            Table::MethodSemantics => self.declaration(row.target(2)?, inner)?,
            Table::MethodImpl => {
                let declared = self.token(row.target(2)?)?;
                self.implements.extend(declared.member);
            }
            Table::ImplMap => self.declaration(row.target(3)?, inner)?,
            Table::FieldRva => self.bytes(self.reader.image.data(row.number(0), self.size_of(row.target(1)?)?)?),
            Table::ManifestResource if row.target(3)?.is_nil() => {
                self.bytes(self.reader.image.resource(row.number(0))?)
            }
            Table::CustomAttribute => self.attribute(row, inner)?,
            _ => {}
        }
        Ok(())
    }

    /// The size of a field that has static data.
    fn size_of(&self, field: Token) -> Parsed<u32> {
        let layout = self.reader.layout;
        let size = match Signature::parse(layout.name_and_signature(field)?.1)?.types.first() {
            Some(Type::Primitive(code)) => arguments::primitive_size(*code),
            Some(Type::Named(token, _)) => {
                let sized = layout.attached(*token).iter().find(|row| row.table == Table::ClassLayout);
                sized.map(|&row| layout.metadata.row(row)).transpose()?.map(|row| row.number(1))
            }
            _ => None,
        };
        size.ok_or(Malformed("static data has no size"))
    }

    fn attribute(&mut self, row: Row, inner: bool) -> Parsed<()> {
        let token = row.target(1)?;
        let blob = row.blob(2)?;
        let resolved = self.token(token)?;
        let name = self.reader.names.simple_name(resolved.ty);
        // Their arguments name types that the compiler made and numbered.
        if name.ends_with("StateMachineAttribute") || name == "FixedBufferAttribute" {
            return Ok(());
        }
        let informs_tools =
            name.starts_with("Nullable") || name.starts_with("Debugger") || name == "CompilerGeneratedAttribute";
        match self.reader.checkout.and_then(|checkout| split_at_source_path(blob, checkout)) {
            Some((inner, rest)) => {
                self.path_in_checkout(inner);
                self.bytes(rest);
            }
            None => self.bytes(blob),
        }
        if let Some(constructor) = resolved.member.filter(|_| !informs_tools) {
            let arguments = arguments::decode(&mut self.reader.names, self.reader.layout, token, blob)?;
            self.attributes.push(Attribute { constructor, inner, arguments });
        }
        Ok(())
    }

    /// Walks what belongs to no type, and returns the hash of the versions, which it leaves out.
    pub fn assembly(&mut self) -> Parsed<u64> {
        let layout = self.reader.layout;
        let assembly = layout.metadata.row(Table::Assembly.row(1))?;
        let mut versions = (1..=4).fold(0, |hash, column| hash << 16 | u64::from(assembly.number(column)));
        self.columns(assembly, false)?;
        if let Some((machine, is_32_bit)) = self.reader.image.platform {
            self.number(u32::from(machine) << 1 | u32::from(is_32_bit));
        }
        for &attached in layout.attached(assembly.token) {
            match self.version(attached)? {
                Some(version) => versions = xxh3_64_with_seed(version, versions),
                None => self.declaration(attached, false)?,
            }
        }
        let loose = [Table::Module, Table::ExportedType, Table::ManifestResource];
        let rows = loose.into_iter().flat_map(|table| layout.metadata.rows(table));
        for row in rows {
            // F# keeps a copy of its declarations, with their positions, for compiling other projects.
            let is_for_compiler = row.token.table == Table::ManifestResource
                && ["FSharpSignature", "FSharpOptimization"]
                    .iter()
                    .any(|name| row.string(2).is_ok_and(|own| own.starts_with(name)));
            if !is_for_compiler {
                self.declaration(row.token, false)?;
            }
        }
        Ok(versions)
    }

    /// The version that a row gives, if it is an attribute that gives one. The commit is left out.
    pub fn version(&mut self, token: Token) -> Parsed<Option<&'a [u8]>> {
        if token.table != Table::CustomAttribute {
            return Ok(None);
        }
        let row = self.reader.layout.metadata.row(token)?;
        let attribute = self.reader.names.resolve(row.target(1)?)?.ty;
        match self.reader.names.simple_name(attribute) {
            "AssemblyFileVersionAttribute" | "AssemblyInformationalVersionAttribute" => {
                Ok(Cursor::at(row.blob(2)?, 2)?.counted().ok().map(without_commit))
            }
            _ => Ok(None),
        }
    }
}

/// For an attribute whose first argument is a path in the checkout, as that of a test is in newer frameworks: the path
/// from there, and the other arguments.
fn split_at_source_path<'b>(blob: &'b [u8], checkout: &str) -> Option<(&'b [u8], &'b [u8])> {
    let mut cursor = Cursor::at(blob, 2).ok()?;
    let inner = cursor.counted().ok()?.strip_prefix(checkout.as_bytes())?;
    Some((inner, cursor.0))
}

/// The SDK appends the commit to the informational version. No test can depend on which commit it is and stay green.
fn without_commit(version: &[u8]) -> &[u8] {
    match version.split_last_chunk::<COMMIT_ID_DIGITS>() {
        Some((head, commit)) if commit.iter().all(u8::is_ascii_hexdigit) => head,
        _ => version,
    }
}
