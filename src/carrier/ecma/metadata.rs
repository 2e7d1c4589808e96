//! The metadata root: its heaps and tables.

use std::{borrow::Cow, cell::Cell, ops::Range};

use super::{
    Cursor, Malformed, Parsed, Table, Token,
    tables::{Column, tag_bits},
};

const TABLES: usize = 64;
const MOST_COLUMNS: usize = 9;
/// Bytes that may be visited for each byte of the file. Real assemblies stay far below.
const WORK_PER_BYTE: usize = 512;

pub struct Metadata<'a> {
    strings: &'a [u8],
    user_strings: &'a [u8],
    guids: &'a [u8],
    blobs: &'a [u8],
    /// The `#Pdb` stream of a portable PDB.
    pub(super) pdb: &'a [u8],
    tables: Vec<Rows<'a>>,
    work_left: Cell<usize>,
}

#[derive(Clone, Default)]
struct Rows<'a> {
    bytes: &'a [u8],
    count: u32,
    /// Where each column starts, and then the size of a row.
    offsets: [u8; MOST_COLUMNS + 1],
    size: usize,
}

/// One row. Columns are numbered from 0, in the order of the standard.
#[derive(Clone, Copy)]
pub struct Row<'m, 'a> {
    metadata: &'m Metadata<'a>,
    bytes: &'a [u8],
    pub token: Token,
}

impl<'a> Metadata<'a> {
    /// `file_size` is that of the file around the metadata, whose method bodies and resources count as work too.
    pub fn parse(bytes: &'a [u8], file_size: usize) -> Parsed<Self> {
        let mut header = Cursor(bytes);
        if header.array()? != *b"BSJB" {
            return Err(Malformed("it has no metadata signature"));
        }
        header.take(8)?;
        let version_length = header.u32()?;
        header.take(version_length as usize)?;
        header.u16()?;
        let none: &[u8] = &[];
        let mut tables = None;
        let work_left = Cell::new(file_size.saturating_mul(WORK_PER_BYTE));
        let mut this = Self {
            strings: none,
            user_strings: none,
            guids: none,
            blobs: none,
            pdb: none,
            tables: Vec::new(),
            work_left,
        };
        for _ in 0..header.u16()? {
            let stream = Cursor::at(bytes, header.u32()? as usize)?.take(header.u32()? as usize)?;
            let name = header.until_zero()?;
            header.take(3 - name.len() % 4)?;
            match name {
                b"#~" => tables = Some(stream),
                b"#Strings" => this.strings = stream,
                b"#US" => this.user_strings = stream,
                b"#GUID" => this.guids = stream,
                b"#Blob" => this.blobs = stream,
                b"#Pdb" => this.pdb = stream,
                _ => {}
            }
        }
        this.tables = read_tables(tables.ok_or(Malformed("it has no compressed table stream"))?, this.pdb)?;
        Ok(this)
    }

    /// Counts bytes visited or copied against the file's allowance.
    pub fn spend(&self, work: usize) -> Parsed<()> {
        let left = self.work_left.get().checked_sub(work + 1);
        self.work_left.set(left.unwrap_or(0));
        left.map(drop).ok_or(Malformed("its rows point at the same data too many times"))
    }

    pub fn count(&self, table: Table) -> u32 {
        self.tables[table as usize].count
    }

    pub fn row(&self, token: Token) -> Parsed<Row<'_, 'a>> {
        let rows = &self.tables[token.table as usize];
        if token.row == 0 || token.row > rows.count {
            return Err(Malformed("a token names a row that does not exist"));
        }
        let start = (token.row as usize - 1) * rows.size;
        Ok(Row { metadata: self, bytes: &rows.bytes[start..start + rows.size], token })
    }

    pub fn rows(&self, table: Table) -> impl Iterator<Item = Row<'_, 'a>> {
        (1..=self.count(table)).filter_map(move |row| self.row(table.row(row)).ok())
    }

    pub fn blob(&self, offset: u32) -> Parsed<&'a [u8]> {
        let blob = if offset == 0 { &[] } else { Cursor::at(self.blobs, offset as usize)?.counted()? };
        self.spend(blob.len()).map(|()| blob)
    }

    /// The UTF-16 bytes of an `ldstr` operand.
    pub fn user_string(&self, offset: u32) -> Parsed<&'a [u8]> {
        let bytes = Cursor::at(self.user_strings, offset as usize)?.counted()?;
        self.spend(bytes.len()).map(|()| &bytes[..bytes.len() & !1])
    }
}

impl<'a> Row<'_, 'a> {
    pub fn number(&self, column: usize) -> u32 {
        let offsets = &self.metadata.tables[self.token.table as usize].offsets;
        match self.bytes[offsets[column].into()..offsets[column + 1].into()] {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            _ => unreachable!("a column has two or four bytes"),
        }
    }

    pub fn string(&self, column: usize) -> Parsed<Cow<'a, str>> {
        let bytes = Cursor::at(self.metadata.strings, self.number(column) as usize)?.until_zero()?;
        self.metadata.spend(bytes.len()).map(|()| String::from_utf8_lossy(bytes))
    }

    pub fn blob(&self, column: usize) -> Parsed<&'a [u8]> {
        self.metadata.blob(self.number(column))
    }

    /// The bytes as they lie in the heap; empty for none.
    pub fn guid(&self, column: usize) -> Parsed<&'a [u8]> {
        match self.number(column) as usize {
            0 => Ok(&[]),
            index => Cursor::at(self.metadata.guids, (index - 1).saturating_mul(16))?.take(16),
        }
    }

    /// The row that an index or coded index names.
    pub fn target(&self, column: usize) -> Parsed<Token> {
        let value = self.number(column);
        match self.token.table.columns()[column] {
            Column::Index(table) => Ok(table.row(value)),
            Column::Coded(tables) => {
                let bits = tag_bits(tables);
                let table = tables.get((value & ((1 << bits) - 1)) as usize);
                table.map(|table| table.row(value >> bits)).ok_or(Malformed("a coded index names no table"))
            }
            _ => unreachable!("the column is an index"),
        }
    }

    /// The run of rows that this row owns: from its index to that of the next row.
    pub fn run(&self, column: usize) -> Parsed<Range<u32>> {
        let first = self.target(column)?;
        let last = self.metadata.count(first.table) + 1;
        let next = self.metadata.row(self.token.table.row(self.token.row + 1));
        let end = next.map_or(last, |next| next.number(column));
        if first.row == 0 || first.row > end || end > last {
            return Err(Malformed("a list of members is out of order"));
        }
        Ok(first.row..end)
    }
}

fn read_tables<'a>(stream: &'a [u8], pdb: &[u8]) -> Parsed<Vec<Rows<'a>>> {
    let mut cursor = Cursor(stream);
    let [.., heap_sizes, _] = cursor.array::<8>()?;
    let present = cursor.u64()?;
    cursor.u64()?;
    // A PDB's indexes are as wide as the assembly's tables need, so it repeats their row counts.
    let mut counts = [0; TABLES];
    if !pdb.is_empty() {
        let mut referenced = Cursor::at(pdb, 24)?;
        read_counts(referenced.u64()?, &mut referenced, &mut counts)?;
    }
    read_counts(present, &mut cursor, &mut counts)?;
    let mut tables = vec![Rows::default(); TABLES];
    for number in (0..TABLES).filter(|&number| present >> number & 1 == 1 && counts[number] > 0) {
        let table = Table::from_number(number as u32).filter(|&table| table != Table::Unused);
        let columns = table.ok_or(Malformed("it has a table that no compiler writes"))?.columns();
        let rows = &mut tables[number];
        for (index, &column) in columns.iter().enumerate() {
            rows.offsets[index + 1] = rows.offsets[index] + if is_wide(column, heap_sizes, &counts) { 4 } else { 2 };
        }
        rows.count = counts[number];
        rows.size = rows.offsets[columns.len()].into();
        rows.bytes = cursor.take(rows.size * rows.count as usize)?;
    }
    Ok(tables)
}

fn read_counts(present: u64, cursor: &mut Cursor, counts: &mut [u32; TABLES]) -> Parsed<()> {
    for number in (0..TABLES).filter(|number| present >> number & 1 == 1) {
        counts[number] = cursor.u32()?;
        if counts[number] >= 1 << 24 {
            return Err(Malformed("a table has more rows than a token can name"));
        }
    }
    Ok(())
}

fn is_wide(column: Column, heap_sizes: u8, counts: &[u32; TABLES]) -> bool {
    match column {
        Column::U16 => false,
        Column::U32 => true,
        Column::Str => heap_sizes & 1 != 0,
        Column::Guid => heap_sizes & 2 != 0,
        Column::Blob => heap_sizes & 4 != 0,
        Column::Index(table) => counts[table as usize] >= 1 << 16,
        Column::Coded(tables) => tables.iter().any(|&table| counts[table as usize] >= 1 << (16 - tag_bits(tables))),
    }
}
