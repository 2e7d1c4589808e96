//! Reads evidence that may be absent, damaged or edited. None of that is an error: it is a reason to run the tests.

use camino::Utf8Path;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    formats::{
        trust::{Name, Objection, Refusal},
        workflow::Checked,
    },
    sys::{self, Artifact, ArtifactTable, Error, InnerPath, Mismatch, MismatchKind},
};

pub type Judged<T> = Result<T, Stop>;

/// Why a command that judges evidence and also writes files has no result.
#[derive(Debug)]
pub enum Stop<R = Refusal> {
    Refused(R),
    Failed(Error),
}

/// Reads a document that carries its own hash. A key that the hash does not cover is refused.
pub fn read_stamped<T: Serialize + DeserializeOwned>(file: &Utf8Path) -> Result<T, Refusal> {
    let written: Value = sys::decode_document(file, &read_evidence(file)?).map_err(malformed)?;
    let stamped = with_known_keys::<Checked<T>>(&written).map_err(|cause| malformed(Error::file(file, cause)))?;
    stamped.intact().ok_or_else(|| Objection::Altered.because(format_args!("{file} has changed since it was written")))
}

/// Reads evidence that a script wrote.
pub fn read_claim<T: DeserializeOwned>(file: &Utf8Path) -> Result<T, Refusal> {
    sys::decode_settings(file, &read_evidence(file)?).map_err(malformed)
}

fn with_known_keys<T: Serialize + DeserializeOwned>(written: &Value) -> Result<T, String> {
    let read = T::deserialize(written).map_err(|error| error.to_string())?;
    let known = serde_json::to_value(&read).map_err(|error| error.to_string())?;
    let mut keys = written.as_object().into_iter().flat_map(|object| object.keys());
    match keys.find(|key| known.get(key).is_none()) {
        Some(key) => Err(format!("unknown key `{key}`")),
        None => Ok(read),
    }
}

fn read_evidence(file: &Utf8Path) -> Result<Vec<u8>, Refusal> {
    Objection::Missing.unless(file.is_file(), format_args!("{file} is missing, or is no file"))?;
    sys::read_settings_bytes(file).map_err(malformed)
}

fn malformed(error: Error) -> Refusal {
    Objection::Malformed.because(error)
}

/// Hashes these files, each of which must exist.
pub fn table_of(root: &Utf8Path, paths: &[InnerPath]) -> Result<ArtifactTable, Refusal> {
    paths.iter().map(|path| artifact_of(root, path)).collect()
}

pub fn artifact_of(root: &Utf8Path, path: &InnerPath) -> Result<Artifact, Refusal> {
    let file = path.find(root)?;
    Artifact::of_file(root, path.clone()).map_err(|_| MismatchKind::Unreadable.at(file).into())
}

pub fn same_repository(actual: &Name, expected: &Name) -> Result<(), Refusal> {
    let detail = format_args!("the repository is {actual}, and not {expected}");
    Objection::Repository.unless(actual.is_repository(expected), detail)
}

impl From<Mismatch> for Refusal {
    fn from(mismatch: Mismatch) -> Self {
        Objection::Artifact.because(mismatch)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Mismatch> for Stop {
    fn from(mismatch: Mismatch) -> Self {
        Self::Refused(mismatch.into())
    }
}

impl<R> From<Error> for Stop<R> {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// For a caller that has no outcome between success and error.
impl<R: std::error::Error + Send + Sync + 'static> From<Stop<R>> for Error {
    fn from(stop: Stop<R>) -> Self {
        match stop {
            Stop::Refused(refusal) => Self::refused(refusal),
            Stop::Failed(error) => error,
        }
    }
}
