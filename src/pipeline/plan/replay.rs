//! A replay: the ZIP of a run root, read for what it tells and never as evidence.

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;

use crate::{
    formats::{
        execution::{ExecutionReceipt, RECEIPT_FILE},
        selection::SelectionManifest,
        workflow::{TestRecord, layout},
    },
    sys::{self, Error, Result, ZipLimits, ZipReader},
};

pub struct Replay {
    file: Utf8PathBuf,
    archive: ZipReader,
    /// The run root's place in the archive: empty, or with a final slash.
    prefix: String,
}

impl Replay {
    pub fn open(file: &Utf8Path) -> Result<Self> {
        // Logs shrink a great deal, and only a few entries are ever read.
        let archive = ZipReader::open(file, ZipLimits { ratio: u64::MAX, ..ZipLimits::default() })?;
        let marks =
            archive.names().filter_map(|name| name.strip_suffix(layout::STATE).or(name.strip_suffix(layout::RECEIPT)));
        let prefix =
            marks.filter(|prefix| prefix.is_empty() || prefix.ends_with('/')).min_by_key(|prefix| prefix.len());
        let no_run = || Error::file(file, format!("holds no {}; name the ZIP of a run root", layout::STATE));
        Ok(Self { prefix: prefix.ok_or_else(no_run)?.to_owned(), file: file.to_owned(), archive })
    }

    /// From the run root.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.archive.names().filter_map(|name| name.strip_prefix(&self.prefix))
    }

    /// None if the archive lacks the file.
    pub fn read<T: DeserializeOwned>(&mut self, name: &str) -> Option<Result<T>> {
        let entry = format!("{}{name}", self.prefix);
        let bytes = self.archive.contains(&entry).then(|| self.archive.read(&entry))?;
        Some(bytes.and_then(|bytes| sys::decode_document(&self.file.join(entry), &bytes)))
    }

    /// The intact receipts of one build attempt.
    pub fn executions(&mut self, attempt_id: Option<&str>) -> Vec<ExecutionReceipt> {
        let folders = self.names().filter_map(|name| name.strip_suffix(layout::TEST_RECORD));
        let receipts = Vec::from_iter(folders.map(str::to_owned)).into_iter().filter_map(|folder| {
            let record: TestRecord = self.read(&format!("{folder}{}", layout::TEST_RECORD))?.ok()?;
            let is_current = attempt_id == Some(record.attempt_id.as_str());
            is_current.then(|| self.read(&format!("{folder}{RECEIPT_FILE}"))?.ok())?
        });
        receipts.collect()
    }

    /// The one that was to run or, if the build did not get that far, the planned one.
    pub fn selection(&mut self) -> Result<SelectionManifest> {
        let found = self.read(layout::SELECTION).or_else(|| self.read(layout::PLANNED_SELECTION));
        found.unwrap_or_else(|| Err(Error::file(&self.file, "holds no selection; try `etp inspect-replay` on it")))
    }
}
