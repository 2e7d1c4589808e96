//! The carriers of one clean commit, checked against its checkout. Snapshots and checkpoints are both made of these.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::{judge::Stop, run_root::RunRoot};
use crate::{
    build::carriers::{Checkout, Requirements, Root},
    formats::{
        baseline::{self, BaselineReason as Reason, BaselineRecord, BaselineSource, Grounds},
        workflow::layout,
        workflow_receipt::{RunStatus, WorkflowReceipt},
    },
    git::Repository,
    model::{CommitId, project::ProjectGraph},
    sys::{self, Cache, Digest, Error, Result},
};

/// Why a snapshot or checkpoint was not made: a rejection with its reasons, or an error.
pub type Halt = Stop<Grounds>;

/// A checkout, and the project graph of the commit that is checked out in it.
#[derive(Clone)]
pub struct Surveyed {
    pub repository: Repository,
    pub graph: ProjectGraph,
}

/// A clean checkout, and the carriers of its build.
pub struct Built {
    pub repository: Repository,
    pub graph: ProjectGraph,
    pub commit: CommitId,
    /// Holds only the projects whose evidence matches the files of the checkout.
    pub root: Root,
}

/// A finalized run that certifies the commit which is checked out.
pub struct GreenRun {
    pub files: RunRoot,
    pub receipt: WorkflowReceipt,
    pub baseline: BaselineRecord,
    pub built: Built,
}

impl GreenRun {
    pub fn open(run_root: &Utf8Path, workspace: Option<&Utf8Path>) -> Result<Self, Halt> {
        let invalid = |error: Error| Reason::RunInvalid.because(error);
        // A folder that is no run root at all is the caller's mistake. Damage to a real one is a rejection.
        RunRoot::open_state(run_root)?;
        let files = RunRoot::open(run_root).map_err(invalid)?;
        let receipt = files.verdict().map_err(invalid)?;
        let mut baseline: BaselineRecord = files.read(baseline::layout::RECORD).map_err(invalid)?;
        // The run vouches only for the variables that its tests really had, so no plan without them may match it.
        if !receipt.unplanned_test_environments.is_empty() {
            baseline.settings_fingerprint =
                Digest::of_value(&(baseline.settings_fingerprint, &receipt.unplanned_test_environments));
        }
        Reason::RunLocalBaseline.unless(baseline.local_baseline.is_none(), "the run used an imported baseline")?;
        Reason::RunLocal.unless(!receipt.run.local, "the run was local")?;
        Reason::RunDirty.unless(!receipt.run.dirty, "the run tested uncommitted work")?;
        Reason::RunNotGreen.unless(!receipt.run.is_limited(), "--filter or --framework left tests out of the run")?;
        Reason::RunNotGreen.unless(receipt.certified && receipt.status == RunStatus::Succeeded, "the run failed")?;

        // A snapshot of another build graph was only compared with, and cannot stand in for a project.
        let base =
            files.carriers(layout::BASE_CARRIERS)?.filter(|_| baseline.source != BaselineSource::PartialSnapshot);
        let roots = base.into_iter().chain(files.carriers(layout::CARRIERS)?);
        let repository = Repository::open(workspace)?;
        let graph = files.read(layout::GRAPH)?;
        let built = Built::new(repository, graph, &receipt.run.head_commit, roots)?;
        Ok(Self { files, receipt, baseline, built })
    }
}

impl Built {
    /// Lays the roots in `folders`, oldest first, over the `earlier` ones.
    /// The newest must have been built from the commit that is checked out.
    pub fn of_roots(checkout: Surveyed, earlier: Vec<Root>, folders: &[Utf8PathBuf]) -> Result<Self, Halt> {
        let Surveyed { repository, graph } = checkout;
        let mut roots = earlier;
        let mut seen = BTreeSet::new();
        for folder in folders {
            let root = Root::open(folder)?;
            if !seen.insert(sys::real_path(folder)?) {
                return Err(Error::file(folder, "is given twice; name each root once").into());
            }
            let detail = format_args!("{folder} was built from uncommitted work");
            Reason::SourceCommitMismatch.unless(root.index.commit.is_some(), detail)?;
            roots.push(root);
        }
        let head = &repository.commit("HEAD")?;
        let is_current = roots.last().is_some_and(|newest| newest.index.commit.as_ref() == Some(head));
        Reason::SourceCommitMismatch.unless(is_current, format_args!("the newest root was not built from {head}"))?;
        Self::new(repository, graph, head, roots)
    }

    fn new(
        repository: Repository,
        graph: ProjectGraph,
        commit: &CommitId,
        roots: impl IntoIterator<Item = Root>,
    ) -> Result<Self, Halt> {
        let head = repository.commit("HEAD")?;
        Reason::CheckoutDiffers.unless(head == *commit, format_args!("{head} is checked out, not {commit}"))?;
        // Untracked files are allowed here. If a project compiles one, its evidence does not fit, and `usable` drops it.
        let edits = repository.git(&["status", "--porcelain", "--untracked-files=no"])?;
        Reason::CheckoutDiffers.unless(edits.is_empty(), "the checkout has uncommitted changes")?;
        let mut built = Self { repository, graph, commit: commit.clone(), root: Root::default() };
        built.root = built.usable(Root::compose(roots));
        Ok(built)
    }

    /// The part of a root that describes this checkout.
    pub fn usable(&self, root: Root) -> Root {
        let cache = Cache::default();
        let mut root =
            root.usable(Checkout { workspace: self.repository.workspace(), graph: &self.graph, cache: &cache });
        root.index.commit = Some(self.commit.clone());
        root
    }

    /// Rejects a root that does not meet the requirements. Otherwise returns whether it covers every test project.
    pub fn require(&self, root: &Root, requirements: &Requirements) -> Result<bool, Grounds> {
        let inspection = root.inspect(&self.graph, requirements);
        if !inspection.accepted {
            return Err(Grounds { reason_codes: vec![Reason::CoverageIncomplete], details: inspection.reasons });
        }
        Ok(inspection.complete_workspace)
    }
}

/// Turns a rejection into the receipt that says so.
pub fn settle<T>(outcome: Result<T, Halt>, rejection: impl FnOnce(Grounds) -> T) -> Result<T> {
    match outcome {
        Ok(receipt) => Ok(receipt),
        Err(Halt::Refused(grounds)) => Ok(rejection(grounds)),
        Err(Halt::Failed(error)) => Err(error),
    }
}

impl From<Grounds> for Halt {
    fn from(grounds: Grounds) -> Self {
        Self::Refused(grounds)
    }
}

/// For a command that has no receipt to reject with.
impl From<Grounds> for Error {
    fn from(grounds: Grounds) -> Self {
        Self::refused(grounds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejection_keeps_its_reason_as_an_error() {
        let grounds = Reason::RunLocal.because("the run was local");
        let error = Error::from(Halt::from(grounds.clone()));
        assert_eq!(error.reason::<Grounds>(), Some(&grounds));
        assert_eq!(error.to_string(), grounds.to_string());
    }
}
