//! Portable PDBs: which files an assembly was compiled from, and which of their lines each method holds.

use super::{Cursor, Malformed, Metadata, Parsed, Table, Token};

// GUIDs as they lie in the heap, with their first three fields little-endian.
const SHA_256: &[u8] = b"\x0f\xd0\x29\x88\xb8\x11\x13\x42\x87\x8b\x77\x0e\x85\x97\xac\x16";
const EMBEDDED_SOURCE: &[u8] = b"\x1b\x57\x8a\x0e\x26\x69\x6e\x46\xb4\xad\x8a\xb0\x46\x11\xf5\xfe";
const COMPILATION_OPTIONS: &[u8] = b"\x05\xec\xfe\xb5\xd0\x8c\x83\x4a\x96\xda\x46\x62\x84\xbb\x4b\xd8";

pub struct Pdb<'a> {
    metadata: Metadata<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document<'a> {
    pub name: String,
    /// Empty for a file that a `#line` directive only names.
    pub checksum: &'a [u8],
    pub is_sha_256: bool,
    /// The size of the text, if the PDB holds it.
    pub embedded_size: Option<u32>,
}

/// A span of source that some IL was compiled from. Lines and columns count from 1, and the end is exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequencePoint {
    /// A row of `Document`.
    pub document: u32,
    pub offset: u32,
    pub start: (u32, u32),
    pub end: (u32, u32),
}

impl<'a> Pdb<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        Metadata::parse(bytes, bytes.len()).map(|metadata| Self { metadata })
    }

    pub fn id(&self) -> Parsed<[u8; 20]> {
        Cursor(self.metadata.pdb).array()
    }

    /// How many methods it describes: none, or every one of its assembly.
    pub fn method_count(&self) -> u32 {
        self.metadata.count(Table::MethodDebugInformation)
    }

    /// In the order of their rows.
    pub fn documents(&self) -> Parsed<Vec<Document<'a>>> {
        let mut documents = Vec::new();
        for row in self.metadata.rows(Table::Document) {
            let name = self.document_name(row.blob(0)?)?;
            let is_sha_256 = row.guid(1)? == SHA_256;
            documents.push(Document { name, checksum: row.blob(2)?, is_sha_256, embedded_size: None });
        }
        for (parent, source) in self.custom(EMBEDDED_SOURCE)? {
            let document = documents.get_mut((parent.row as usize).wrapping_sub(1));
            let document = document.ok_or(Malformed("an embedded source has no document"))?;
            // The size of a compressed text comes first; zero means that the text follows as it is.
            let size = Cursor(source).u32()?;
            document.embedded_size = Some(if size == 0 { source.len() as u32 - 4 } else { size });
        }
        Ok(documents)
    }

    /// The points of a row of `MethodDef`, without the hidden ones.
    pub fn sequence_points(&self, method: u32) -> Parsed<Vec<SequencePoint>> {
        let Ok(row) = self.metadata.row(Table::MethodDebugInformation.row(method)) else { return Ok(Vec::new()) };
        let mut cursor = Cursor(row.blob(1)?);
        let mut points = Vec::<SequencePoint>::new();
        if cursor.is_empty() {
            return Ok(points);
        }
        cursor.compressed()?;
        let mut document = if row.number(0) == 0 { cursor.compressed()? } else { row.number(0) };
        let mut last_offset = None::<u32>;
        while !cursor.is_empty() {
            let step = cursor.compressed()?;
            if step == 0 && last_offset.is_some() {
                document = cursor.compressed()?;
                continue;
            }
            let offset = *last_offset.insert(last_offset.unwrap_or(0).saturating_add(step));
            if let Some([start, end]) = read_span(&mut cursor, points.last().map(|last| last.start))? {
                points.push(SequencePoint { document, offset, start, end });
            }
        }
        Ok(points)
    }

    /// What Roslyn records of its options, such as `define` and `optimization`. The F# compiler records none.
    pub fn compilation_options(&self) -> Parsed<Vec<(String, String)>> {
        let mut options = Vec::new();
        for (_, blob) in self.custom(COMPILATION_OPTIONS)? {
            let mut cursor = Cursor(blob);
            while !cursor.is_empty() {
                let mut text = || cursor.until_zero().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
                options.push((text()?, text()?));
            }
        }
        Ok(options)
    }

    fn custom(&self, kind: &[u8]) -> Parsed<Vec<(Token, &'a [u8])>> {
        let rows = self.metadata.rows(Table::CustomDebugInformation).filter(|row| row.guid(1) == Ok(kind));
        rows.map(|row| Ok((row.target(0)?, row.blob(2)?))).collect()
    }

    fn document_name(&self, blob: &[u8]) -> Parsed<String> {
        let mut cursor = Cursor(blob);
        let separator = [cursor.u8()?];
        let mut parts = Vec::new();
        while !cursor.is_empty() {
            parts.push(self.metadata.blob(cursor.compressed()?)?);
        }
        Ok(String::from_utf8_lossy(&parts.join(if separator == [0] { &[][..] } else { &separator })).into_owned())
    }
}

/// Gives none for a hidden point. A start is relative to that of the last point that was not hidden.
fn read_span(cursor: &mut Cursor, last: Option<(u32, u32)>) -> Parsed<Option<[(u32, u32); 2]>> {
    let lines = cursor.compressed()?;
    let columns = if lines == 0 { cursor.compressed()? as i32 } else { cursor.compressed_signed()? };
    if lines == 0 && columns == 0 {
        return Ok(None);
    }
    let moved = |from: u32, by: i32| from.checked_add_signed(by).ok_or(Malformed("a sequence point is out of range"));
    let start = match last {
        None => (cursor.compressed()?, cursor.compressed()?),
        Some((line, column)) => {
            (moved(line, cursor.compressed_signed()?)?, moved(column, cursor.compressed_signed()?)?)
        }
    };
    Ok(Some([start, (moved(start.0, lines as i32)?, moved(start.1, columns)?)]))
}
