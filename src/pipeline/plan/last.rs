//! The last plan of each checkout, for the commands that read a plan and are given none.

use camino::Utf8Path;

use super::replay::Replay;
use crate::{
    formats::selection::SelectionManifest,
    git::Repository,
    sys::{self, Cache, Error, Result, ZipReader},
};

fn key(repository: &Repository) -> (&str, &Utf8Path) {
    ("last plan", repository.root())
}

/// Whatever the cache options say, since an older plan left in its place would mislead.
pub fn remember(repository: &Repository, manifest: &SelectionManifest) {
    Cache::of_user().put_bytes(&key(repository), &serde_json::to_vec(manifest).expect("manifests are plain data"));
}

/// The manifest in a file or in the ZIP of a run root, or else the last plan of the repository around the current directory.
pub fn read_selection(file: Option<&Utf8Path>) -> Result<SelectionManifest> {
    match file {
        Some(file) if ZipReader::is_zip(file) => return Replay::open(file)?.selection(),
        Some(file) => return sys::read_document(file),
        None => {}
    }
    let last = Repository::open(None).ok().and_then(|repository| Cache::of_user().get_bytes(&key(&repository)));
    last.and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .ok_or_else(|| Error::usage("no plan has been made here; run `etp plan` first, or name one with --manifest"))
}
