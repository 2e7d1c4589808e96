//! A folder that holds each repository's latest duration baseline: `OWNER/NAME/latest.json`, and the file that it names.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use crate::{
    formats::{ci::DurationPointer, durations::Durations, workflow::layout, workflow_receipt::WorkflowReceipt},
    reuse::run_root::RunRoot,
    sys::{self, Artifact, Error, InnerPath, Result},
};

const POINTER: &str = "latest.json";

#[derive(Clone, Debug)]
pub struct DurationStore {
    folder: Utf8PathBuf,
    repository: String,
}

impl DurationStore {
    pub fn new(root: &Utf8Path, repository: &str) -> Result<Self> {
        let repository = repository.to_lowercase();
        let name =
            InnerPath::new(&repository).map_err(|fault| Error::usage(format!("{fault}; expected OWNER/NAME")))?;
        Ok(Self { folder: root.join(&*name), repository })
    }

    /// The baseline, and when it was made.
    pub fn latest(&self) -> Result<(Durations, Timestamp)> {
        let file = self.folder.join(POINTER);
        let pointer: DurationPointer = sys::read_document(&file)?;
        if pointer.repository != self.repository {
            return Err(Error::file(file, "belongs to another repository; publish the durations again"));
        }
        let payload = pointer.payload.read(&self.folder)?;
        Ok((sys::decode_document(&self.folder.join(&*pointer.payload.path), &payload)?, pointer.created_at_utc))
    }

    /// Returns false, and writes nothing, unless the run is certified and ran tests.
    pub fn publish(&self, root: &RunRoot, receipt: &WorkflowReceipt) -> Result<bool> {
        let Some(durations) = receipt.artifacts.get(layout::DURATIONS).filter(|_| receipt.certified) else {
            return Ok(false);
        };
        sys::create_ignored(&self.folder)?;
        let path = InnerPath::new(&format!("{}.mpack", durations.sha256)).expect("a hash is a plain name");
        sys::write_atomic(&self.folder.join(&*path), &durations.read(&root.path)?)?;
        let pointer = DurationPointer {
            schema_version: Default::default(),
            repository: self.repository.clone(),
            commit: receipt.run.head_commit.clone(),
            created_at_utc: receipt.completed_at_utc,
            payload: Artifact { path, ..durations.clone() },
        };
        sys::write_document(&self.folder.join(POINTER), &pointer).map(|()| true)
    }
}

pub fn age_in_days(created: Timestamp) -> u64 {
    Timestamp::now().duration_since(created).as_hours().max(0) as u64 / 24
}
