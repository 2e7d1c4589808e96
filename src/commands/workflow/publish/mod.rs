//! Publishes what a finalized run has earned, after its verdict has been reported.
//!
//! Every item can be repeated without harm, and each outcome is recorded as soon as it is known. So a publisher that
//! was killed is resumed by running it again.

mod archive;
mod baselines;
mod items;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

pub use self::baselines::{CheckpointOptions, SnapshotOptions};
use crate::{
    formats::{
        baseline::RepositoryName,
        publication::{Attempt, Item, ItemReason, ItemStatus, PublicationReceipt, layout},
        workflow::Checked,
        workflow_receipt::WorkflowReceipt,
    },
    pipeline::Events,
    reuse::{intent::Bound, run_root::RunRoot, stamp::read_checked},
    sys::{self, ArtifactTable, Digest, Error, Lock, Result},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub run_root: Utf8PathBuf,
    pub workspace: Option<Utf8PathBuf>,
    /// All, if empty.
    pub items: Vec<Item>,
    pub repository: Option<RepositoryName>,
    pub green_tree_root: Option<Utf8PathBuf>,
    pub trusted_store_root: Option<Utf8PathBuf>,
    pub checkpoint: CheckpointOptions,
    pub snapshot: SnapshotOptions,
    pub build_output_capacity: u64,
    pub evidence_archive: Option<Utf8PathBuf>,
    pub checkpoint_resolution: Option<Utf8PathBuf>,
}

/// A run that is still as its intent says.
struct Publisher<'a> {
    options: &'a Options,
    root: &'a RunRoot,
    receipt: &'a WorkflowReceipt,
    log: &'a PublicationReceipt,
}

/// An attempt, before it has its item and its time.
struct Outcome {
    status: ItemStatus,
    reason: Option<ItemReason>,
    message: String,
    sha256: Option<Digest>,
    identity_sha256: Option<Digest>,
    entries: ArtifactTable,
}

/// An item that fails is no error, and the later ones still run.
pub fn publish(options: &Options) -> Result<PublicationReceipt> {
    let folder = &options.run_root;
    // No lock file is left in a folder that is no run root.
    Bound::read(folder)?;
    let busy = || Error::file(folder, "another etp is publishing this run; let it finish");
    let _lock = Lock::try_acquire(&folder.join(layout::LOCK))?.ok_or_else(busy)?;
    let bound = Bound::read(folder)?;
    let mut log = read_log(folder, bound.sha256)?;
    let run = bound.open(folder);
    let events = Events::to_ci_log("affected-tests-publish");
    for &item in Item::ALL.iter().filter(|item| options.items.is_empty() || options.items.contains(item)) {
        let outcome = match &run {
            Ok((root, receipt)) => Publisher { options, root, receipt, log: &log }.attempt(item),
            Err(error) => Outcome::new(ItemStatus::Failed, error).because(ItemReason::ReceiptMismatch),
        };
        events.note(format!("{item}: {}: {}", outcome.status, outcome.message));
        log.attempts.push(outcome.of(item));
        sys::write_document(&folder.join(layout::RECEIPT), &Checked::new(&log))?;
    }
    Ok(log)
}

fn read_log(folder: &Utf8Path, intent_sha256: Digest) -> Result<PublicationReceipt> {
    const DELETE: &str = "delete it, and publish again";
    let file = folder.join(layout::RECEIPT);
    if !file.exists() {
        return Ok(PublicationReceipt { intent_sha256, ..PublicationReceipt::default() });
    }
    let log = Some(read_checked::<PublicationReceipt>(&file, DELETE)?).filter(|log| log.intent_sha256 == intent_sha256);
    log.ok_or_else(|| Error::file(file, format!("is of another intent; {DELETE}")))
}

impl Publisher<'_> {
    fn attempt(&self, item: Item) -> Outcome {
        let outcome = match item {
            Item::EvidenceArchive => self.archive(),
            _ if !self.receipt.certified => Ok(Outcome::skipped(ItemReason::NotGreen, "the run is not certified")),
            Item::GreenTree => self.green_tree(),
            Item::Checkpoint => self.checkpoint(),
            Item::Snapshot => self.snapshot(),
            Item::BuildOutputs => self.build_outputs(),
        };
        outcome.unwrap_or_else(|error| Outcome::new(ItemStatus::Failed, error))
    }
}

impl Outcome {
    fn new(status: ItemStatus, message: impl ToString) -> Self {
        let message = message.to_string();
        let entries = ArtifactTable::default();
        Self { status, reason: None, message, sha256: None, identity_sha256: None, entries }
    }

    fn done(is_new: bool, message: impl ToString) -> Self {
        Self::new(if is_new { ItemStatus::Published } else { ItemStatus::AlreadyPresent }, message)
    }

    fn skipped(reason: ItemReason, message: impl ToString) -> Self {
        Self::new(ItemStatus::Skipped, message).because(reason)
    }

    fn lacking(flags: &str) -> Self {
        Self::skipped(ItemReason::InputMissing, format_args!("it needs {flags}"))
    }

    fn because(self, reason: ItemReason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    fn of(self, item: Item) -> Attempt {
        let Self { status, reason, message, sha256, identity_sha256, entries } = self;
        Attempt { item, status, reason, message, sha256, identity_sha256, entries, completed_at_utc: Timestamp::now() }
    }
}
