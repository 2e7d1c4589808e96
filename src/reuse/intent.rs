//! The intent of a run: it ties whatever is published later to the verdict that was reported.

use std::fs;

use camino::Utf8Path;

use super::{
    judge::read_stamped,
    run_root::RunRoot,
    stamp::{read_checked, stamped},
};
use crate::{
    formats::{
        publication::{Intent, PublicationReceipt, layout},
        trust::Refusal,
        workflow,
        workflow_receipt::WorkflowReceipt,
    },
    sys::{self, Artifact, Digest, Error, IoContext, Result},
};

const DEFER: &str = "run `etp workflow affected-tests finalize --defer-publication`";

/// An intent, with the hash of its file.
pub struct Bound {
    pub intent: Intent,
    pub sha256: Digest,
}

/// The intent's file is there, but is malformed or has been altered.
#[derive(Debug, thiserror::Error)]
#[error("{}; {DEFER} again", .0.detail)]
pub struct UnreadableIntent(pub Refusal);

/// Writes the intent of a finalized run. The log of what was published under an older intent is moved aside.
pub fn write(root: &RunRoot, receipt: &WorkflowReceipt) -> Result<()> {
    let is_manifest = |artifact: &&Artifact| {
        artifact.path.ends_with(".json") && !artifact.path.is_in(workflow::layout::TEST)
            || *artifact.path == *workflow::layout::GRAPH
    };
    let intent = Intent {
        receipt_sha256: root.state.receipt_sha256.ok_or_else(|| Error::file(&root.path, DEFER))?,
        status: receipt.status,
        certified: receipt.certified,
        manifests: receipt.artifacts.iter().filter(is_manifest).cloned().collect(),
        ..Intent::default()
    };
    let bytes = stamped(&intent);
    let log = root.path.join(layout::RECEIPT);
    if let Ok(older) = read_checked::<PublicationReceipt>(&log, DEFER)
        && older.intent_sha256 != Digest::of(&bytes)
    {
        fs::rename(&log, log.with_extension(format!("{:.12}.json", older.intent_sha256))).doing("move", &log)?;
    }
    sys::write_atomic(&root.path.join(layout::INTENT), &bytes)
}

impl Bound {
    pub fn read(folder: &Utf8Path) -> Result<Self> {
        let file = folder.join(layout::INTENT);
        if !file.is_file() {
            return Err(Error::file(folder, format!("holds no {}; {DEFER}", layout::INTENT)));
        }
        let intent = read_stamped(&file).map_err(|refusal| Error::refused(UnreadableIntent(refusal)))?;
        Ok(Self { intent, sha256: Digest::of_file(&file)? })
    }

    /// The run and its receipt, if they are still those that the intent was written for.
    pub fn open(&self, folder: &Utf8Path) -> Result<(RunRoot, WorkflowReceipt)> {
        let Intent { receipt_sha256, status, certified, manifests, .. } = &self.intent;
        let root = RunRoot::open(folder)?;
        let receipt = root.verdict()?;
        if root.state.receipt_sha256 != Some(*receipt_sha256)
            || (receipt.status, receipt.certified) != (*status, *certified)
        {
            return Err(Error::file(folder.join(layout::INTENT), format!("is for another receipt; {DEFER} again")));
        }
        manifests.verify(folder)?;
        Ok((root, receipt))
    }
}
