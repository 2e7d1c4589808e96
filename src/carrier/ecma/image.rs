//! The PE file around the metadata.

use std::{io::Read, ops::Range};

use flate2::read::DeflateDecoder;

use super::{Body, Cursor, Malformed, Metadata, Parsed, Table, Token};

const DEBUG_DIRECTORY: usize = 6;
const CLI_DIRECTORY: usize = 14;
const CODE_VIEW: u32 = 2;
const REPRODUCIBLE: u32 = 16;
const EMBEDDED_PDB: u32 = 17;
/// The CodeView entry's version, when it describes a portable PDB.
const PORTABLE: u16 = 0x504d;
const I386: u16 = 0x14c;
const REQUIRES_32_BIT: u32 = 2;
const MOST_SECTIONS: usize = 96;
/// How many times its own size an embedded PDB may expand to.
const PDB_EXPANSION: usize = 64;

pub struct Image<'a> {
    pub metadata: Metadata<'a>,
    pub entry_point: Option<Token>,
    /// The processor, and whether it needs a 32-bit process. Absent if it runs on any.
    pub platform: Option<(u16, bool)>,
    file: File<'a>,
    resources: Directory,
    signature: Directory,
}

struct File<'a> {
    bytes: &'a [u8],
    coff_offset: usize,
    sections: &'a [[u8; 40]],
    directories: &'a [[u8; 8]],
}

#[derive(Clone, Copy, Default)]
struct Directory {
    address: u32,
    size: u32,
}

struct DebugEntry<'a> {
    stamp: [u8; 4],
    minor_version: u16,
    data: Cursor<'a>,
}

impl<'a> Image<'a> {
    /// Gives none for a native library: a sound PE file with no metadata, or an ELF or Mach-O file.
    pub fn parse(bytes: &'a [u8]) -> Parsed<Option<Self>> {
        if bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"\xcf\xfa\xed\xfe") {
            return Ok(None);
        }
        let file = File::parse(bytes)?;
        let cli = file.directory(CLI_DIRECTORY)?;
        if cli.size == 0 {
            return Ok(None);
        }
        let mut header = Cursor::at(file.contents(cli)?, 8)?;
        let metadata = Metadata::parse(file.contents(Directory::read(&mut header)?)?, bytes.len())?;
        let machine = Cursor::at(bytes, file.coff_offset)?.u16()?;
        let flags = header.u32()?;
        let platform = Some((machine, flags & REQUIRES_32_BIT != 0)).filter(|&platform| platform != (I386, false));
        let entry_point = Token::decode(header.u32()?).filter(|token| token.table == Table::MethodDef);
        let resources = Directory::read(&mut header)?;
        let signature = Directory::read(&mut header)?;
        Ok(Some(Self { metadata, entry_point, platform, file, resources, signature }))
    }

    /// The body of a row of `MethodDef`, if it has one in IL.
    pub fn body(&self, method: u32) -> Parsed<Option<Body<'a>>> {
        let row = self.metadata.row(Table::MethodDef.row(method))?;
        if row.number(0) == 0 || row.number(1) & 3 != 0 {
            return Ok(None);
        }
        let body = Body::parse(self.file.from(row.number(0))?)?;
        self.metadata.spend(body.code.len() + body.regions.len() * 12)?;
        Ok(Some(body))
    }

    /// A field's static data.
    pub fn data(&self, address: u32, size: u32) -> Parsed<&'a [u8]> {
        self.metadata.spend(size as usize)?;
        self.file.contents(Directory { address, size })
    }

    pub fn resource(&self, offset: u32) -> Parsed<&'a [u8]> {
        let mut cursor = Cursor::at(self.file.contents(self.resources)?, offset as usize)?;
        let size = cursor.u32()? as usize;
        self.metadata.spend(size)?;
        cursor.take(size)
    }

    /// The id of the portable PDB that the compiler wrote with this assembly.
    pub fn pdb_id(&self) -> Parsed<Option<[u8; 20]>> {
        let Some(mut entry) = self.debug_entry(CODE_VIEW, |entry| entry.minor_version == PORTABLE)? else {
            return Ok(None);
        };
        let mut id = [0; 20];
        id[..16].copy_from_slice(&entry.data.take(20)?[4..]);
        id[16..].copy_from_slice(&entry.stamp);
        Ok(Some(id))
    }

    pub fn embedded_pdb(&self) -> Parsed<Option<Vec<u8>>> {
        let Some(DebugEntry { mut data, .. }) = self.debug_entry(EMBEDDED_PDB, |_| true)? else {
            return Ok(None);
        };
        let magic = data.array()?;
        let size = data.u32()? as usize;
        let mut pdb = Vec::new();
        let sound = magic == *b"MPDB"
            && size / PDB_EXPANSION <= data.0.len()
            && DeflateDecoder::new(data.0).take(size as u64).read_to_end(&mut pdb).is_ok_and(|read| read == size);
        if sound { Ok(Some(pdb)) } else { Err(Malformed("its embedded PDB does not decompress")) }
    }

    /// Whether the compiler says that the module's id is a hash of the file.
    pub fn is_deterministic(&self) -> Parsed<bool> {
        Ok(self.debug_entry(REPRODUCIBLE, |_| true)?.is_some())
    }

    pub fn module_id(&self) -> Parsed<&'a [u8]> {
        self.metadata.row(Table::Module.row(1))?.guid(2)
    }

    /// The parts of the file that a deterministic compiler fills in after it has hashed the rest.
    pub fn filled_after_hashing(&self) -> Parsed<Vec<Range<usize>>> {
        let place = |part: &[u8]| {
            let start = part.as_ptr().addr().checked_sub(self.file.bytes.as_ptr().addr())?;
            (!part.is_empty()).then_some(start..start + part.len())
        };
        let coff = self.file.coff_offset;
        let stamp = coff + 4..coff + 8;
        let checksum = coff + 84..coff + 88;
        let mut parts = vec![stamp, checksum];
        parts.extend(place(self.module_id()?));
        parts.extend(place(self.file.contents(self.signature)?));
        Ok(parts)
    }

    fn debug_entry(&self, kind: u32, wanted: impl Fn(&DebugEntry) -> bool) -> Parsed<Option<DebugEntry<'a>>> {
        for entry in self.file.contents(self.file.directory(DEBUG_DIRECTORY)?)?.as_chunks::<28>().0 {
            let mut fields = Cursor(&entry[4..]);
            let stamp = fields.array()?;
            let _ = fields.u16()?;
            let minor_version = fields.u16()?;
            let found = fields.u32()?;
            let size = fields.u32()?;
            let _ = fields.u32()?;
            let offset = fields.u32()?;
            if found == kind {
                let data = Cursor(Cursor::at(self.file.bytes, offset as usize)?.take(size as usize)?);
                let entry = DebugEntry { stamp, minor_version, data };
                if wanted(&entry) {
                    return Ok(Some(entry));
                }
            }
        }
        Ok(None)
    }
}

impl<'a> File<'a> {
    fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        const NOT_PE: Malformed = Malformed("it is not a PE file");
        if !bytes.starts_with(b"MZ") {
            return Err(NOT_PE);
        }
        let pe_offset = Cursor::at(bytes, 0x3c)?.u32()? as usize;
        let mut header = Cursor::at(bytes, pe_offset)?;
        let magic = header.array()?;
        let _ = header.u16()?;
        let section_count = header.u16()?;
        let _ = header.take(12)?;
        if magic != *b"PE\0\0" || usize::from(section_count) > MOST_SECTIONS {
            return Err(NOT_PE);
        }
        let optional_size = header.u16()?;
        let _ = header.u16()?;
        let optional = header.take(optional_size.into())?;
        let is_64_bit = Cursor(optional).u16()? == 0x20b;
        let directories = Cursor::at(optional, if is_64_bit { 112 } else { 96 })?.0.as_chunks().0;
        let sections = header.take(usize::from(section_count) * 40)?.as_chunks().0;
        let file = Self { bytes, coff_offset: pe_offset + 4, sections, directories };
        for section in sections {
            file.section(section)?;
        }
        Ok(file)
    }

    fn directory(&self, index: usize) -> Parsed<Directory> {
        self.directories.get(index).map_or(Ok(Directory::default()), |entry| Directory::read(&mut Cursor(entry)))
    }

    /// A section's address and bytes.
    fn section(&self, header: &[u8; 40]) -> Parsed<(u32, &'a [u8])> {
        let mut fields = Cursor(&header[12..]);
        let address = fields.u32()?;
        let size = fields.u32()?;
        let offset = fields.u32()?;
        Ok((address, Cursor::at(self.bytes, offset as usize)?.take(size as usize)?))
    }

    /// The bytes from an address to the end of its section.
    fn from(&self, address: u32) -> Parsed<&'a [u8]> {
        for header in self.sections {
            let (start, bytes) = self.section(header)?;
            if let Some(offset) = address.checked_sub(start).filter(|&offset| (offset as usize) < bytes.len()) {
                return Ok(&bytes[offset as usize..]);
            }
        }
        Err(Malformed("an address lies in no section"))
    }

    fn contents(&self, directory: Directory) -> Parsed<&'a [u8]> {
        match directory.size {
            0 => Ok(&[]),
            size => Cursor(self.from(directory.address)?).take(size as usize),
        }
    }
}

impl Directory {
    fn read(cursor: &mut Cursor) -> Parsed<Self> {
        Ok(Self { address: cursor.u32()?, size: cursor.u32()? })
    }
}
