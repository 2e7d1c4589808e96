//! What the commands that judge evidence share. Each prints one JSON document: its result, or why it refuses.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use super::Answer;
use crate::{
    formats::trust::{Decision, Objection},
    report,
    reuse::judge::Stop,
    sys::{self, Encoding, Result},
};

/// The places that such a command works with.
pub struct Places {
    /// The folder that the paths in the evidence start from.
    pub artifact_root: Utf8PathBuf,
    /// The result, or the refusal, is written to this file as well as printed.
    pub output: Option<Utf8PathBuf>,
}

impl Places {
    pub(super) fn answer(&self, result: Result<impl Serialize, impl Into<Stop>>) -> Result<Answer> {
        answer(self.output.as_deref(), result)
    }

    pub(super) fn decide(&self, decision: Decision<impl Serialize>) -> Result<Answer> {
        tell(self.output.as_deref(), &decision)?;
        Ok(decision.reason.map_or(Answer::Accepted, Answer::from))
    }
}

/// A refusal replaces the file too, so that an earlier result cannot be taken for this one.
pub(super) fn answer(file: Option<&Utf8Path>, result: Result<impl Serialize, impl Into<Stop>>) -> Result<Answer> {
    match result.map_err(Into::into) {
        Ok(document) => {
            tell(file, &document)?;
            Ok(Answer::Accepted)
        }
        Err(Stop::Refused(refusal)) => {
            report::tell(format!("refused: {refusal}"));
            tell(file, &refusal)?;
            Ok(refusal.reason.into())
        }
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// The file gets the very bytes that are printed, so it is JSON whatever its extension.
fn tell(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<()> {
    let json = sys::inert_json(&String::from_utf8_lossy(&sys::encode_document(Encoding::Json, document)));
    if let Some(file) = file {
        sys::write_atomic(file, json.as_bytes())?;
    }
    report::print_json(json.as_bytes())
}

impl From<Objection> for Answer {
    fn from(objection: Objection) -> Self {
        if objection.is_breach() { Self::Breach } else { Self::Declined }
    }
}
