//! ZIP files. Equal entries give equal bytes, and an archive that could do harm on any system is refused whole.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufReader, Cursor, Read, Seek, Write},
};

use camino::{Utf8Path, Utf8PathBuf};
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{Error, InnerPath, IoContext, Result};

/// Small files may shrink by any ratio.
const RATIO_FREE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct ZipLimits {
    pub entries: usize,
    pub entry_bytes: u64,
    pub total_bytes: u64,
    /// How many times its stored size an entry may expand to.
    pub ratio: u64,
}

impl Default for ZipLimits {
    fn default() -> Self {
        Self { entries: 200_000, entry_bytes: 1 << 30, total_bytes: 8 << 30, ratio: 100 }
    }
}

/// An archive whose names and declared sizes have been checked. `read` holds each entry to its declared size.
pub struct ZipReader<R = BufReader<File>> {
    path: Utf8PathBuf,
    archive: ZipArchive<R>,
    files: BTreeMap<String, usize>,
}

/// The archive of these files, in the order of their names and with no times or owners.
pub fn write_zip<N: AsRef<str>, B: AsRef<[u8]>>(entries: impl IntoIterator<Item = (N, B)>) -> Result<Vec<u8>> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
    let mut zip = ZipStream::new(Cursor::new(Vec::new()), entries.iter().map(|(name, _)| name.as_ref()))?;
    for (name, bytes) in &entries {
        zip.add(name.as_ref(), bytes.as_ref())?;
    }
    zip.finish().map(Cursor::into_inner)
}

/// Writes an archive with no times or owners, one file at a time.
pub struct ZipStream<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> ZipStream<W> {
    /// `names` are those of all the files that will be added.
    pub fn new<'a>(output: W, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        check_names(names).map_err(unwritable)?;
        Ok(Self(ZipWriter::new(output)))
    }

    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        // A larger file could shrink by more than a reader allows.
        let is_small = bytes.len() as u64 <= RATIO_FREE_BYTES;
        let method = if is_small { CompressionMethod::Deflated } else { CompressionMethod::Stored };
        let options = SimpleFileOptions::default().last_modified_time(DateTime::DEFAULT).system(System::Unix);
        self.0.start_file(name, options.compression_method(method)).map_err(unwritable)?;
        self.0.write_all(bytes).map_err(unwritable)
    }

    pub fn finish(self) -> Result<W> {
        self.0.finish().map_err(unwritable)
    }
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("cannot make a ZIP file: {cause}"))
}

impl ZipReader {
    pub fn open(path: &Utf8Path, limits: ZipLimits) -> Result<Self> {
        Self::new(path, BufReader::new(File::open(path).doing("read", path)?), limits)
    }

    /// Whether the file starts as a ZIP file does.
    pub fn is_zip(path: &Utf8Path) -> bool {
        let mut start = [0; 2];
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"PK"
    }
}

impl<R: Read + Seek> ZipReader<R> {
    /// `path` names the archive in errors.
    pub fn new(path: &Utf8Path, content: R, limits: ZipLimits) -> Result<Self> {
        let archive = ZipArchive::new(content).map_err(|error| refused(path, error))?;
        let files = list(&archive, limits).map_err(|cause| refused(path, cause))?;
        Ok(Self { path: path.to_owned(), archive, files })
    }

    /// The files, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    pub fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let fault = |cause: &dyn std::fmt::Display| refused(&self.path, format_args!("{name}: {cause}"));
        let index = *self.files.get(name).ok_or_else(|| fault(&"there is no such entry"))?;
        let entry = self.archive.by_index(index).map_err(|error| fault(&error))?;
        let size = entry.size();
        let mut bytes = Vec::new();
        entry.take(size + 1).read_to_end(&mut bytes).map_err(|error| fault(&error))?;
        if bytes.len() as u64 == size { Ok(bytes) } else { Err(fault(&"its size is not the declared one")) }
    }
}

fn refused(path: &Utf8Path, cause: impl std::fmt::Display) -> Error {
    Error::file(path, format!("this ZIP file is damaged or unsafe ({cause}); fetch or make it again"))
}

fn list<R: Read + Seek>(archive: &ZipArchive<R>, limits: ZipLimits) -> Result<BTreeMap<String, usize>, String> {
    if archive.len() > limits.entries {
        return Err(format!("it has more than {} entries", limits.entries));
    }
    if archive.has_duplicate_names() {
        return Err("it holds a name twice".to_owned());
    }
    let mut files = BTreeMap::new();
    let mut total = 0u64;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(|error| error.to_string())?;
        let name = entry.name().map_err(|error| error.to_string())?.into_owned();
        total = total.saturating_add(entry.size());
        let most = entry.compressed_size().saturating_mul(limits.ratio).max(RATIO_FREE_BYTES).min(limits.entry_bytes);
        if entry.is_symlink() {
            return Err(format!("{name:?} is a link"));
        } else if entry.size() > most || total > limits.total_bytes {
            return Err(format!("{name:?} expands past the limit"));
        } else if let Some(folder) = name.strip_suffix('/') {
            check_name(folder)?;
        } else if files.insert(name, index).is_some() {
            return Err("it holds a name twice".to_owned());
        }
    }
    check_names(files.keys().map(String::as_str))?;
    Ok(files)
}

fn check_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for name in names {
        check_name(name)?;
        if !seen.insert(name.to_lowercase()) {
            return Err(format!("{name:?} is there twice, in some letter case"));
        }
    }
    let mut folders = seen.iter().flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]));
    if let Some(name) = folders.find(|folder| seen.contains(*folder)) {
        return Err(format!("{name:?} is a file and a folder"));
    }
    Ok(())
}

/// Refuses what any of Windows, macOS and Linux would read as something else.
fn check_name(name: &str) -> Result<(), String> {
    let is_device = |step: &str| {
        let stem = step.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
        let is_port = matches!(stem.as_bytes(), [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']);
        is_port || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str())
    };
    let is_odd = InnerPath::new(name)?.split('/').any(|step| step.ends_with(['.', ' ']) || is_device(step))
        || name.contains(|c: char| c.is_control() || ":?*\"<>|".contains(c))
        || name.len() > 1024;
    if is_odd { Err(format!("{name:?} is not a name that every system can hold")) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(bytes: Vec<u8>, limits: ZipLimits) -> Result<ZipReader<Cursor<Vec<u8>>>> {
        ZipReader::new("test.zip".into(), Cursor::new(bytes), limits)
    }

    fn unchecked(names: &[&str], content: &[u8]) -> Vec<u8> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for name in names {
            writer.start_file(name, SimpleFileOptions::default()).unwrap();
            writer.write_all(content).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }

    #[test]
    fn the_order_of_entries_does_not_change_the_bytes() {
        let large = vec![0; 3 << 20];
        let bytes = write_zip([("b/é.txt", &b"two"[..]), ("a", &large)]).unwrap();
        assert!(bytes == write_zip([("a", &large[..]), ("b/é.txt", b"two")]).unwrap());
        let mut reader = open(bytes, ZipLimits::default()).unwrap();
        assert_eq!(Vec::from_iter(reader.names()), ["a", "b/é.txt"]);
        assert_eq!(reader.read("b/é.txt").unwrap(), b"two");
    }

    #[test]
    fn unsafe_names_are_neither_written_nor_read() {
        let cases: [&[&str]; 9] =
            [&["../a"], &["/a"], &["a\\b"], &["C:a"], &["x/nul.txt"], &["a."], &["a\n"], &["a", "A"], &["a", "A/b"]];
        for names in cases {
            assert!(write_zip(names.iter().map(|name| (name, ""))).is_err(), "{names:?}");
            assert!(open(unchecked(names, b""), ZipLimits::default()).is_err(), "{names:?}");
        }
    }

    #[test]
    fn links_and_entries_past_a_limit_are_refused() {
        let usual = ZipLimits::default();
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        writer.add_symlink("a", "b", SimpleFileOptions::default()).unwrap();
        assert!(open(writer.finish().unwrap().into_inner(), usual).is_err());
        assert!(open(unchecked(&["a"], &vec![0; 3 << 20]), usual).is_err());
        let tight = [
            ZipLimits { entries: 1, ..usual },
            ZipLimits { entry_bytes: 2, ..usual },
            ZipLimits { total_bytes: 5, ..usual },
        ];
        for limits in tight {
            assert!(open(unchecked(&["a", "b"], b"abc"), limits).is_err(), "{limits:?}");
        }
    }

    #[test]
    fn no_flipped_bit_changes_what_is_read() {
        let bytes = write_zip([("a", "some content")]).unwrap();
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            let read = open(damaged, ZipLimits::default()).and_then(|mut reader| reader.read("a"));
            assert!(read.ok().is_none_or(|content| content == b"some content"), "byte {at}");
        }
    }
}
