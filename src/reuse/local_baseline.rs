//! The baseline of a CI run, taken from a ZIP of its run root for use by local runs. It certifies nothing.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    archive,
    stamp::{read_checked, stamped},
    store::{Store, key_step},
};
use crate::{
    build::carriers::Root,
    formats::{
        baseline::{self, BaselineRecord, ImportReceipt},
        durations::Durations,
        workflow::layout,
    },
    sys::{self, Digest, Error, Result, ZipLimits, ZipReader},
};

pub const RECEIPT: &str = "local-baseline-import.json";
const DURATIONS: &str = "test-durations.mpack";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A folder that is a carrier root, with a receipt that its files match.
pub struct Imported {
    pub folder: Utf8PathBuf,
    pub receipt: ImportReceipt,
}

/// The start of a run, which can be read from either its state or its receipt.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RunStart {
    started_at_utc: Timestamp,
}

/// Keeps the baseline below `cache`, by the hash of the ZIP.
pub fn import(zip: &Utf8Path, expected_commit: Option<&str>, cache: &Utf8Path) -> Result<Imported> {
    let store = Store::at(cache);
    let zip_sha256 = Digest::of_file(zip)?;
    let key = format!("local-baselines/{}/{zip_sha256}", key_step(VERSION));
    let require_commit = |commit: &str| match expected_commit.filter(|expected| *expected != commit) {
        Some(expected) => Err(Error::file(zip, format!("holds the baseline of {commit}; fetch that of {expected}"))),
        None => Ok(()),
    };
    if store.find(&key)?.is_none() {
        let (receipt, mut files) = extract(zip, zip_sha256)?;
        require_commit(&receipt.commit)?;
        files.push(archive::file(RECEIPT, stamped(&receipt)));
        store.put(&key, &files)?;
    }
    let imported = Imported::open(&store.path(&key)?)?;
    if imported.receipt.zip_sha256 != zip_sha256 {
        return Err(Error::file(imported.folder, "holds another import; delete the folder, and import again"));
    }
    require_commit(&imported.receipt.commit)?;
    Ok(imported)
}

fn extract(path: &Utf8Path, zip_sha256: Digest) -> Result<(ImportReceipt, archive::Files)> {
    let mut zip = ZipReader::open(path, ZipLimits::default())?;
    let record: BaselineRecord = sys::decode_document(path, &zip.read(baseline::layout::RECORD)?)?;
    let Some((commit, content)) = record.commit.zip(record.content_sha256) else {
        return Err(Error::file(path, "is of a run that had no baseline; take one whose snapshot was restored"));
    };
    let root = archive::root_of(path, Root::INDEX_FILE, |name| zip.read(&format!("{}/{name}", layout::BASE_CARRIERS)))?;
    if Digest::of_value(&root.index) != content || root.index.commit.as_ref() != Some(&commit) {
        return Err(Error::file(path, "holds other carriers than its run recorded; download it again"));
    }
    let mut files = archive::files_of(&root, Root::INDEX_FILE)?;
    let mut durations_generated_at = None;
    if zip.contains(layout::HISTORY) {
        let bytes = zip.read(layout::HISTORY)?;
        sys::decode_document::<Durations>(path, &bytes)?;
        files.push(archive::file(DURATIONS, bytes));
        if let Some(name) = [layout::STATE, layout::RECEIPT].into_iter().find(|name| zip.contains(name)) {
            durations_generated_at = Some(sys::decode_document::<RunStart>(path, &zip.read(name)?)?.started_at_utc);
        }
    }
    let receipt = ImportReceipt {
        schema_version: Default::default(),
        tool_version: VERSION.to_owned(),
        zip_sha256,
        commit,
        input_fingerprint: content,
        carrier_count: root.index.carriers().len(),
        durations_generated_at,
        artifacts: files.iter().map(archive::artifact).collect(),
    };
    Ok((receipt, files))
}

impl Imported {
    /// Opens an import, given either its folder or the receipt in it.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        let path = sys::real_path(path)?;
        let folder = if path.is_file() { path.with_file_name("") } else { path };
        let next_step = format!("delete {folder}, and import again");
        let receipt: ImportReceipt = read_checked(&folder.join(RECEIPT), &next_step)
            .map_err(|_| Error::file(folder.join(RECEIPT), format!("is missing or damaged; {next_step}")))?;
        receipt.artifacts.verify(&folder).map_err(|mismatch| mismatch.advise(&next_step))?;
        Ok(Self { folder, receipt })
    }

    pub fn durations(&self) -> Result<Option<Durations>> {
        if self.receipt.artifacts.get(DURATIONS).is_none() {
            return Ok(None);
        }
        sys::read_document(&self.folder.join(DURATIONS)).map(Some)
    }
}
