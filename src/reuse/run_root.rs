//! Reads a workflow's run root. Nothing is handed out that does not match its recorded hash.

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;

use super::stamp::read_checked;
use crate::{
    build::carriers::Root,
    formats::{
        workflow::{WorkflowState, layout},
        workflow_receipt::WorkflowReceipt,
    },
    sys::{self, Artifact, ArtifactTable, Digest, Error, Result},
};

const PLAN_AGAIN: &str = "copy the whole run root again, or start over with `etp workflow affected-tests plan`";
const BUILD_AGAIN: &str = "copy the whole run root again, or run `etp workflow affected-tests build` again";

pub struct RunRoot {
    /// An absolute path.
    pub path: Utf8PathBuf,
    pub state: WorkflowState,
}

impl RunRoot {
    /// Checks the state, and every file of the plan stage.
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        let root = Self::open_state(folder)?;
        let checked = root.state.plan.artifacts.verify_exactly(&root.path, &[layout::INPUTS, layout::PLAN]);
        checked.map_err(|mismatch| mismatch.advise(PLAN_AGAIN))?;
        Ok(root)
    }

    /// Checks the state alone.
    pub fn open_state(folder: &Utf8Path) -> Result<Self> {
        if !folder.join(layout::STATE).is_file() {
            return Err(Error::file(folder, format!("holds no {}; {PLAN_AGAIN}", layout::STATE)));
        }
        let path = sys::real_path(folder)?;
        Ok(Self { state: read_checked(&path.join(layout::STATE), PLAN_AGAIN)?, path })
    }

    /// Checks every file of a build stage that has ended.
    pub fn verify_build(&self) -> Result<()> {
        let Some(build) = self.state.build.as_ref().filter(|build| !build.artifacts.is_empty()) else { return Ok(()) };
        build.artifacts.verify_exactly(&self.path, &[layout::BUILD]).map_err(|mismatch| mismatch.advise(BUILD_AGAIN))
    }

    /// The terminal receipt of the current attempt, once every file that it lists has been checked.
    /// Whether it is `certified`, and for which commit, is the caller's to ask.
    pub fn receipt(&self) -> Result<WorkflowReceipt> {
        let receipt = self.verdict()?;
        receipt.artifacts.within(&[layout::DURATIONS]).verify(&self.path)?;
        Ok(receipt)
    }

    /// Like `receipt`, but a host may have rewritten the durations, on which no verdict rests.
    pub fn verdict(&self) -> Result<WorkflowReceipt> {
        const FINALIZE: &str = "run `etp workflow affected-tests finalize`";
        let file = self.path.join(layout::RECEIPT);
        let expected = (self.state.receipt_sha256)
            .ok_or_else(|| Error::file(&self.path, format!("this run is not finalized; {FINALIZE}")))?;
        let bytes = sys::read_settings_bytes(&file)?;
        if Digest::of(&bytes) != expected {
            return Err(Error::file(file, format!("has changed since it was written; {FINALIZE} again")));
        }
        let receipt: WorkflowReceipt = sys::decode_document(&file, &bytes)?;
        let bound = receipt.artifacts.iter().filter(|artifact| *artifact.path != *layout::DURATIONS);
        ArtifactTable::from_iter(bound.cloned()).verify_exactly(&self.path, &[layout::INPUTS, layout::PLAN])?;
        self.verify_build()?;
        Ok(receipt)
    }

    /// A file of the plan or build stage, by its name in `layout`.
    pub fn artifact(&self, name: &str) -> Option<&Artifact> {
        self.state.plan.artifacts.get(name).or_else(|| self.state.build.as_ref()?.artifacts.get(name))
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let file = self.path.join(name);
        let artifact =
            self.artifact(name).ok_or_else(|| Error::file(&file, "no finished stage of this run wrote it"))?;
        sys::decode_document(&file, &artifact.read(&self.path)?)
    }

    /// None if the run has no such file.
    pub fn read_optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.artifact(name).map(|_| self.read(name)).transpose()
    }

    /// Opens the carrier root `layout::BASE_CARRIERS` or `layout::CARRIERS`, if the run has it.
    pub fn carriers(&self, name: &str) -> Result<Option<Root>> {
        let Some(index) = self.artifact(&format!("{name}/{}", Root::INDEX_FILE)) else { return Ok(None) };
        index.verify(&self.path)?;
        Root::open(&self.path.join(name)).map(Some)
    }
}
