//! A carrier root as one ZIP file, and the envelope that takes such a file between jobs.

use std::io::Cursor;

use camino::Utf8Path;
use walkdir::WalkDir;

use super::{
    stamp::{read_checked, stamped},
    store::{Put, put_folder},
};
use crate::{
    build::carriers::Root,
    formats::{
        carrier_index::{CarrierIndex, EvidenceVersion},
        delta::{Envelope, EnvelopeReceipt},
    },
    sys::{self, Artifact, Digest, Encoding, Error, InnerPath, IoContext, Result, ZipLimits, ZipReader},
};

const MANIFEST: &str = "manifest.json";
const FRAGMENTS: &str = "impact-delta-fragments.zip";

/// The name and the content of each file.
pub type Files = Vec<(String, Vec<u8>)>;

pub fn file(name: &str, bytes: Vec<u8>) -> (String, Vec<u8>) {
    (name.to_owned(), bytes)
}

pub fn artifact((name, bytes): &(String, Vec<u8>)) -> Artifact {
    Artifact::of(InnerPath::new(name).expect("etp gives its files plain names"), bytes)
}

/// The files of a carrier root: its carriers, and its index under the given name.
pub fn files_of(root: &Root, index_name: &str) -> Result<Files> {
    let carrier = |digest| Ok((Root::carrier_file(digest), root.carrier_bytes(digest)?.into_owned()));
    let index = file(index_name, sys::encode_document(Encoding::Json, &root.index));
    root.index.carriers().into_iter().map(carrier).chain([Ok(index)]).collect()
}

/// The reverse of [`files_of`]. Nothing but what the index names is read, and each carrier must match its hash.
pub fn root_of(place: &Utf8Path, index_name: &str, mut read: impl FnMut(&str) -> Result<Vec<u8>>) -> Result<Root> {
    let index: CarrierIndex = sys::decode_document(&place.join(index_name), &read(index_name)?)?;
    let mut carriers = Vec::new();
    for digest in index.carriers() {
        let name = Root::carrier_file(digest);
        let bytes = read(&name)?;
        if Digest::of(&bytes) != digest {
            return Err(Error::file(place.join(name), "does not match its hash; fetch or make it again"));
        }
        carriers.push((digest, bytes));
    }
    Ok(Root::in_memory(index, carriers))
}

pub fn unzip(folder: &Utf8Path, archive: &Artifact) -> Result<Root> {
    let path = folder.join(&*archive.path);
    let mut zip = ZipReader::new(&path, Cursor::new(archive.read(folder)?), ZipLimits::default())?;
    root_of(&path, Root::INDEX_FILE, |name| zip.read(name))
}

/// Packs the carrier roots in and below a folder as one.
pub fn pack(fragment_root: &Utf8Path, promotable_only: bool, output: &Utf8Path) -> Result<EnvelopeReceipt> {
    let mut root = gather(fragment_root)?;
    let unusable = root.index.projects.extract_if(.., |_, evidence| evidence.problem.is_some());
    let excluded_fragments = Vec::from_iter(unusable.map(|(path, _)| path));
    if let Some(project) = excluded_fragments.first().filter(|_| !promotable_only) {
        let problem = format!("has no usable evidence of {project}; build it again, or add --promotable-only");
        return Err(Error::file(fragment_root, problem));
    }
    if root.index.projects.is_empty() && !promotable_only {
        return Err(Error::file(fragment_root, "holds no carriers; write them with `etp build-index --root`"));
    }
    let envelope = if root.index.projects.is_empty() { None } else { Some(write_envelope(&root, output)?) };
    Ok(EnvelopeReceipt {
        fragment_count: root.index.projects.len(),
        excluded_fragments,
        envelope,
        ..Default::default()
    })
}

fn gather(folder: &Utf8Path) -> Result<Root> {
    let mut all: Option<Root> = None;
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(std::io::Error::from).doing("list", folder)?;
        let path = Utf8Path::new(entry.path().to_str().unwrap_or_default());
        if entry.path_is_symlink() {
            return Err(Error::file(path, "is a link; replace it with the files"));
        }
        if Root::exists(path) {
            let root = Root::open(path)?;
            if let Some(problem) = obstacle(all.as_ref(), &root) {
                return Err(Error::file(path, format!("{problem}; pack the roots of one build of one commit")));
            }
            all = Some(Root::compose(all.into_iter().chain([root])));
        }
    }
    Ok(all.unwrap_or_default())
}

/// Says why a root cannot be packed or unpacked, alone or with the `others`.
fn obstacle(others: Option<&Root>, root: &Root) -> Option<String> {
    let projects = &root.index.projects;
    if projects.values().any(|evidence| evidence.evidence_version != EvidenceVersion::CURRENT) {
        return Some("was written by another release of etp".to_owned());
    }
    let others = &others?.index;
    if let Some(path) = projects.keys().find(|path| others.projects.contains_key(*path)) {
        return Some(format!("holds {path}, as another root does"));
    }
    if others.commit != root.index.commit {
        return Some("was built from another commit".to_owned());
    }
    None
}

fn write_envelope(root: &Root, output: &Utf8Path) -> Result<Envelope> {
    let files = files_of(root, Root::INDEX_FILE)?;
    let file_count = files.len();
    let uncompressed_length = files.iter().map(|(_, bytes)| bytes.len() as u64).sum();
    let zip = file(FRAGMENTS, sys::write_zip(files)?);
    let envelope = Envelope {
        schema_version: Default::default(),
        archive: artifact(&zip),
        uncompressed_length,
        file_count,
        fragment_count: root.index.projects.len(),
    };
    let files = [zip, file(MANIFEST, stamped(&envelope))];
    if put_folder(output, &files)? == Put::Different {
        read_envelope(output).map_err(|_| not_ours(output))?;
        for (name, bytes) in &files {
            sys::write_atomic(&output.join(name), bytes)?;
        }
    }
    Ok(envelope)
}

/// Writes a carrier root, in place of the one that the folder held.
pub fn unpack(folder: &Utf8Path, output: &Utf8Path) -> Result<EnvelopeReceipt> {
    let envelope = read_envelope(folder)?;
    let root = unzip(folder, &envelope.archive)?;
    if let Some(problem) = obstacle(None, &root) {
        return Err(Error::file(folder, format!("{problem}; pack it again")));
    }
    if put_folder(output, &files_of(&root, Root::INDEX_FILE)?)? == Put::Different {
        Root::open(output).map_err(|_| not_ours(output))?;
        root.write_to(output)?;
    }
    Ok(EnvelopeReceipt { fragment_count: root.index.projects.len(), envelope: Some(envelope), ..Default::default() })
}

fn read_envelope(folder: &Utf8Path) -> Result<Envelope> {
    read_checked(&InnerPath::new(MANIFEST).map_err(Error::usage)?.find(folder)?, "pack it again")
}

pub fn not_ours(folder: &Utf8Path) -> Error {
    Error::file(folder, "holds other files already; name a new or empty folder")
}
