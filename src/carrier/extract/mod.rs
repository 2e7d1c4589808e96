//! Reads a carrier from an assembly and its PDB.

mod anatomy;
mod arguments;
mod authentic;
mod body;
mod declaration;
mod effects;
mod hashing;
mod layout;
mod memos;
mod names;
mod walk;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::anatomy::{add_statements, anatomy, outline, resources};
use self::{layout::Layout, names::Names, walk::Walk};
use super::{
    anatomy::TypeDigests,
    ecma::{Image, Malformed, Parsed, Pdb, Table, Token},
};
use crate::{
    formats::{
        carrier::{Carrier, CompiledMember, CompiledType, Document, Value},
        carrier_index::{Problem, Unusable},
    },
    sys::Digest,
};

/// `DebuggingModes.DisableOptimizations`.
const UNOPTIMIZED: u64 = 0x100;

/// `pdb` is the file beside the assembly, if there is one. The documents are left as the PDB records them.
pub fn extract(assembly: &[u8], pdb: Option<&[u8]>) -> Result<Carrier, Problem> {
    let bad_assembly = |fault: Malformed| Unusable::AssemblyMalformed.because(fault);
    let bad_pdb = |fault: Malformed| Unusable::PdbMalformed.because(fault);
    let image = Image::parse(assembly).map_err(bad_assembly)?;
    let image = image.ok_or_else(|| Unusable::AssemblyNative.because("it holds no IL"))?;
    let id = image.pdb_id().map_err(bad_assembly)?;
    let id = id.ok_or_else(|| Unusable::PdbMissing.because("DebugType is neither portable nor embedded"))?;
    let embedded = image.embedded_pdb().map_err(bad_pdb)?;
    let pdb = embedded.as_deref().or(pdb).ok_or_else(|| Unusable::PdbMissing.because("no PDB lies beside it"))?;
    let pdb = Pdb::parse(pdb).map_err(bad_pdb)?;
    if pdb.id() != Ok(id) {
        return Err(Unusable::PdbForeign.because("the PDB comes from another compilation"));
    }
    let documents = documents(&pdb)?;
    let options = pdb.compilation_options().map_err(bad_pdb)?;
    if let Some(sign) =
        authentic::sign_of_rewriting(assembly, &image, &pdb, !options.is_empty()).map_err(bad_assembly)?
    {
        return Err(Unusable::AssemblyRewritten.because(sign));
    }
    let mut carrier = read(&image, &pdb, &documents).map_err(bad_assembly)?;
    let defined = options.iter().filter(|(name, _)| name == "define").flat_map(|(_, value)| value.split(','));
    carrier.symbols = (!options.is_empty()).then(|| defined.map(str::to_owned).collect());
    carrier.documents = documents;
    carrier.optimized = is_optimized(&carrier);
    Ok(carrier)
}

fn documents(pdb: &Pdb) -> Result<Vec<Document>, Problem> {
    let documents = pdb.documents().map_err(|fault| Unusable::PdbMalformed.because(fault))?;
    if !documents.is_empty() && documents.iter().all(|document| !document.is_sha_256) {
        return Err(Unusable::ChecksumUnsupported.because("set ChecksumAlgorithm to SHA256"));
    }
    let recorded = documents.into_iter().map(|document| Document::Recorded {
        sha256: document.checksum.try_into().ok().filter(|_| document.is_sha_256).map(Digest),
        name: document.name.replace('\\', "/"),
        embedded_size: document.embedded_size,
    });
    Ok(recorded.collect())
}

/// What every walk over one assembly shares.
struct Reader<'a> {
    image: &'a Image<'a>,
    pdb: Option<&'a Pdb<'a>>,
    layout: &'a Layout<'a>,
    names: Names<'a>,
    /// For each document, whether it is C#.
    csharp: Vec<bool>,
    /// The [`top_folder`] of each document.
    source_roots: FxHashSet<&'a str>,
    /// If set, a path that starts so is hashed without that, as `[CallerFilePath]` differs in each checkout.
    checkout: Option<&'a str>,
    unnamed_methods: FxHashMap<Token, Rc<[Token]>>,
}

fn read(image: &Image, pdb: &Pdb, documents: &[Document]) -> Parsed<Carrier> {
    let layout = Layout::of(image)?;
    let mut reader = Reader::new(image, Some(pdb), &layout, documents);
    let (mut carrier, _) = reader.carrier()?;
    reader.names.finish(&mut carrier);
    Ok(carrier)
}

impl<'a> Reader<'a> {
    fn new(image: &'a Image, pdb: Option<&'a Pdb>, layout: &'a Layout, documents: &'a [Document]) -> Self {
        let mut csharp = Vec::new();
        let mut source_roots = FxHashSet::default();
        for document in documents {
            let Document::Recorded { name, .. } = document else { continue };
            csharp.push(name.ends_with(".cs"));
            source_roots.extend(top_folder(name));
        }
        let names = Names::new(layout);
        Self { image, pdb, layout, names, csharp, source_roots, checkout: None, unnamed_methods: FxHashMap::default() }
    }

    /// The carrier still lacks its names, which `names` gives once nothing more is read.
    fn carrier(&mut self) -> Parsed<(Carrier, Vec<TypeDigests>)> {
        let mut carrier = Carrier::default();
        let mut digests = Vec::new();
        let mut places = vec![None; self.layout.types.len()];
        for (row, found) in self.layout.types.iter().enumerate().skip(1).filter(|(_, found)| !found.is_compiler_made) {
            places[row] = Some(carrier.types.len() as u32);
            let (ty, own_digests) = self.declared_type(row as u32, places[found.outer as usize])?;
            carrier.types.push(ty);
            digests.push(own_digests);
        }
        let mut walk = Walk::new(self);
        carrier.version_hash = walk.assembly()?;
        carrier.hash = walk.take_hash().stored;
        carrier.attributes = walk.attributes;
        if let Some(entry_point) = self.image.entry_point.filter(|token| !token.is_nil()) {
            carrier.entry_point = self.names.resolve(entry_point)?.member;
        }
        Ok((carrier, digests))
    }

    fn declared_type(&mut self, row: u32, outer: Option<u32>) -> Parsed<(CompiledType, TypeDigests)> {
        let token = Table::TypeDef.row(row);
        let layout = self.layout;
        let mut members: Vec<CompiledMember> = Vec::new();
        let mut member_digests = Vec::new();
        for member in layout.members(row).filter(|&member| !layout.is_compiler_made(member)) {
            let (member, digests) = Walk::new(self).member(member)?;
            members.push(member);
            member_digests.push(digests);
        }
        let field_count = members.partition_point(|member| self.names.member(member.name).is_field);
        let (base, interfaces) = self.names.bases(token)?;
        let mut walk = Walk::new(self);
        walk.declaration(token, false)?;
        let header = walk.hash_so_far();
        // The order of fields is the layout of an object, and an enum is nothing but its fields.
        for field in &members[..field_count] {
            walk.number(field.signature_hash);
        }
        let hash = walk.take_hash().stored;
        let attributes = walk.attributes;
        let name = self.names.resolve(token)?.ty;
        let flags = layout.metadata.row(token)?.number(0);
        let ty = CompiledType { name, outer, flags, base, interfaces, attributes, hash, members };
        Ok((ty, TypeDigests { row, header, members: member_digests }))
    }
}

/// `/home` or `C:/work`, if the path is absolute.
fn top_folder(path: &str) -> Option<&str> {
    let root = if path.starts_with('/') { 1 } else { path.get(1..3).filter(|drive| *drive == ":/").map(|_| 3)? };
    Some(&path[..root + path[root..].find('/')?])
}

fn is_optimized(carrier: &Carrier) -> bool {
    !carrier.attributes.iter().any(|attribute| {
        carrier.spelling(carrier.member_name(attribute.constructor).owner).1 == "DebuggableAttribute"
            && matches!(attribute.arguments[..], [Value::Number(modes)] if modes & UNOPTIMIZED != 0)
    })
}
