//! Reads the anatomy of an assembly, and the outline of a package's.

use xxhash_rust::xxh3::xxh3_128;

use super::{Reader, layout::Layout, walk::Walk};
use crate::{
    carrier::{
        anatomy::{Anatomy, Outline},
        ecma::{Image, Malformed, Parsed, Pdb, SequencePoint, Table, Token},
    },
    formats::carrier::{Reference, TypeId},
};

const NO_IL: Malformed = Malformed("it holds no IL");

/// `checkout` is the folder of the sources, with a separator at its end. No digest depends on where that is.
pub fn anatomy(assembly: &[u8], checkout: &str) -> Parsed<Anatomy> {
    let image = Image::parse(assembly)?.ok_or(NO_IL)?;
    let layout = Layout::of(&image)?;
    let mut reader = Reader { checkout: Some(checkout), ..Reader::new(&image, None, &layout, &[]) };
    let (mut carrier, types) = reader.carrier()?;
    let methods = (1..=image.metadata.count(Table::MethodDef)).map(|row| reader.effects(row)).collect::<Parsed<_>>()?;
    let origins = reader.origins()?;
    let [identity, module] = reader.assembly_digests()?;
    reader.names.finish(&mut carrier);

    // The strings of a large test project take most of the space, and the digests cover them.
    carrier.texts.clear();
    for member in carrier.types.iter_mut().flat_map(|ty| &mut ty.members) {
        member.references.retain(|reference| !matches!(reference, Reference::Text(_)));
    }
    Ok(Anatomy {
        name: name(&image)?,
        entry_point: image.entry_point.and_then(|token| token.row.checked_sub(1)),
        resources: resources_of(&image)?,
        carrier,
        types,
        methods,
        origins,
        identity,
        module,
    })
}

/// Adds to each member's digest the length of each of its statements in the source. So the tests of an edited statement
/// mostly run once even if the compiler makes the same code of it, as it does of `5` and `2 + 3`.
pub fn add_statements(anatomy: &mut Anatomy, pdb: &[u8]) -> Parsed<()> {
    let pdb = Pdb::parse(pdb)?;
    // Nobody edits generated code, which the PDB embeds, and it may spell out the path of the checkout.
    let is_written = Vec::from_iter(pdb.documents()?.iter().map(|document| document.embedded_size.is_none()));
    for member in anatomy.types.iter_mut().flat_map(|ty| &mut ty.members) {
        let mut bytes = member.body.to_le_bytes().to_vec();
        for method in member.method.iter().chain(&member.folded) {
            for SequencePoint { document, start, end, .. } in pdb.sequence_points(method + 1)? {
                if start.0 == end.0 && is_written.get((document as usize).wrapping_sub(1)) == Some(&true) {
                    bytes.extend(end.1.wrapping_sub(start.1).to_le_bytes());
                }
            }
        }
        member.body = xxh3_128(&bytes);
    }
    Ok(())
}

pub fn outline(assembly: &[u8]) -> Parsed<Outline> {
    let image = Image::parse(assembly)?.ok_or(NO_IL)?;
    let names = |table, column| image.metadata.rows(table).map(move |row| Ok(row.string(column)?.into_owned()));
    Ok(Outline {
        name: name(&image)?,
        references: names(Table::AssemblyRef, 6).collect::<Parsed<_>>()?,
        native_libraries: names(Table::ModuleRef, 0).collect::<Parsed<_>>()?,
    })
}

/// The name and the digest of each resource that the assembly embeds.
pub fn resources(assembly: &[u8]) -> Parsed<Vec<(String, u128)>> {
    resources_of(&Image::parse(assembly)?.ok_or(NO_IL)?)
}

fn resources_of(image: &Image) -> Parsed<Vec<(String, u128)>> {
    let mut resources = Vec::new();
    for row in image.metadata.rows(Table::ManifestResource) {
        let content = if row.target(3)?.is_nil() { image.resource(row.number(0))? } else { &[] };
        resources.push((row.string(2)?.into_owned(), xxh3_128(content)));
    }
    Ok(resources)
}

fn name(image: &Image) -> Parsed<String> {
    Ok(image.metadata.row(Table::Assembly.row(1))?.string(7)?.into_owned())
}

impl Reader<'_> {
    fn origins(&mut self) -> Parsed<Vec<(TypeId, String)>> {
        let metadata = self.layout.metadata;
        let mut origins = Vec::new();
        for row in metadata.rows(Table::TypeRef) {
            // Resolving refuses types that are nested in a circle, so the loop below ends.
            let ty = self.names.resolve(row.token)?.ty;
            let mut scope = row.target(0)?;
            while scope.table == Table::TypeRef && !scope.is_nil() {
                scope = metadata.row(scope)?.target(0)?;
            }
            if scope.table == Table::AssemblyRef {
                origins.push((ty, metadata.row(scope)?.string(6)?.into_owned()));
            }
        }
        Ok(origins)
    }

    /// The digests for [`Anatomy::identity`] and [`Anatomy::module`].
    fn assembly_digests(&mut self) -> Parsed<[u128; 2]> {
        let layout = self.layout;
        let assembly = layout.metadata.row(Table::Assembly.row(1))?;
        let mut describing = Vec::new();
        let mut others = Vec::new();
        for &attached in layout.attached(assembly.token) {
            if self.only_describes(attached)? { describing.push(attached) } else { others.push(attached) }
        }
        let loose = [Table::Module, Table::ExportedType].into_iter().flat_map(|table| layout.metadata.rows(table));
        others.extend(loose.map(|row| row.token));
        let platform = self.image.platform;

        let mut walk = Walk::new(self);
        walk.columns(assembly, false)?;
        for column in 1..=4 {
            walk.number(assembly.number(column));
        }
        for token in describing {
            match walk.version(token)? {
                Some(version) => walk.bytes(version),
                None => walk.declaration(token, false)?,
            }
        }
        let identity = walk.take_hash().wide;
        walk.number(platform.map_or(0, |(machine, is_32_bit)| u32::from(machine) << 1 | u32::from(is_32_bit)));
        for token in others {
            walk.declaration(token, false)?;
        }
        Ok([identity, walk.take_hash().wide])
    }

    fn only_describes(&mut self, attached: Token) -> Parsed<bool> {
        if attached.table != Table::CustomAttribute {
            return Ok(false);
        }
        let constructor = self.layout.metadata.row(attached)?.target(1)?;
        let attribute = self.names.resolve(constructor)?.ty;
        Ok(self.names.namespace(attribute) == "System.Reflection")
    }
}
