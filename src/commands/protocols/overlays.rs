//! `etp build-impact-delta`: the commands for scripts that build and test by themselves.

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Answer, answer,
    checkout::{self, CheckoutOptions},
    report_rejection,
};
use crate::{
    build::carriers::Root,
    commands::output,
    formats::{baseline::RepositoryName, checkpoint::ValidationRequest, workflow::Checked},
    git::Repository,
    pipeline::ContextOptions,
    reuse::{
        archive,
        built::Halt,
        checkpoint::{self, certify::Composition},
        overlay::{self, Ephemeral},
    },
    sys::{self, Result},
};

pub struct ComposeOptions {
    pub checkout: CheckoutOptions,
    pub context: ContextOptions,
    /// The file that names the pull request, its commits and the receipts.
    pub request: Utf8PathBuf,
    pub parent_manifest: Option<Utf8PathBuf>,
    /// Carrier roots that were built from the head.
    pub fragments: Vec<Utf8PathBuf>,
    pub artifact_root: Utf8PathBuf,
    pub output: Utf8PathBuf,
}

pub struct MaterializeOptions {
    pub workspace: Option<Utf8PathBuf>,
    pub manifest: Utf8PathBuf,
    pub validation_request: Utf8PathBuf,
    pub base_root: Option<Utf8PathBuf>,
    pub prepare_manifest: Option<Utf8PathBuf>,
    pub output: Utf8PathBuf,
}

pub struct EphemeralOptions {
    pub workspace: Option<Utf8PathBuf>,
    pub repository: RepositoryName,
    pub merge_base: String,
    pub head: String,
    pub base_root: Utf8PathBuf,
    pub prepare_manifest: Utf8PathBuf,
    pub parent_overlay: Option<Utf8PathBuf>,
    /// Carrier roots that were built from the head.
    pub fragments: Vec<Utf8PathBuf>,
    pub output: Utf8PathBuf,
}

/// Makes a checkpoint from a script's own carriers and receipts, and prints its pointer.
pub fn compose(options: &ComposeOptions) -> Result<Answer> {
    let repository = options.checkout.open()?;
    let composition = Composition {
        request: &options.request,
        parent: options.parent_manifest.as_deref(),
        fragments: &options.fragments,
        artifact_root: &options.artifact_root,
        fingerprints: options.checkout.fingerprints(&repository)?,
    };
    let checkpoint = match composition.compose(checkout::survey(&options.context)?) {
        Ok(checkpoint) => checkpoint,
        Err(halt) => return decline(halt),
    };
    checkpoint.write(&options.output)?;
    output::print(&Checked::new(checkpoint.document.pointer()))?;
    Ok(Answer::Accepted)
}

/// Validates a checkpoint, and writes it as an overlay if it passes.
pub fn materialize(options: &MaterializeOptions) -> Result<Answer> {
    let repository = Repository::open(options.workspace.as_deref())?;
    let request: ValidationRequest = sys::read_document(&options.validation_request)?;
    let base = options.base_root.as_deref().map(Root::open).transpose()?;
    let prepared = options.prepare_manifest.as_deref();
    let outcome = overlay::materialize(&repository, &options.manifest, &request, base.as_ref(), prepared);
    if let Ok(overlay) = &outcome {
        overlay.write(&options.output)?;
    }
    let certified_head =
        outcome.map(|overlay| overlay.document.certified.and_then(|delta| delta.commit).unwrap_or_default());
    let receipt = checkpoint::validation(certified_head, &request.now)?;
    answer(None, &receipt, receipt.accepted)
}

/// Writes an overlay that holds a build of the head whose tests have not run.
pub fn materialize_ephemeral(options: EphemeralOptions) -> Result<Answer> {
    let repository = Repository::open(options.workspace.as_deref())?;
    let ephemeral = Ephemeral {
        repository: options.repository,
        merge_base: repository.commit(&options.merge_base)?,
        head: repository.commit(&options.head)?,
        base_root: options.base_root,
        prepare_manifest: options.prepare_manifest,
        parent: options.parent_overlay,
        fragments: options.fragments,
    };
    let overlay = match ephemeral.materialize(&repository) {
        Ok(overlay) => overlay,
        Err(halt) => return decline(halt),
    };
    overlay.write(&options.output)?;
    Ok(Answer::Accepted)
}

pub fn pack(
    fragment_root: &Utf8Path,
    promotable_only: bool,
    envelope: &Utf8Path,
    receipt: Option<&Utf8Path>,
) -> Result<Answer> {
    answer(receipt, &archive::pack(fragment_root, promotable_only, envelope)?, true)
}

pub fn unpack(envelope: &Utf8Path, output_root: &Utf8Path, receipt: Option<&Utf8Path>) -> Result<Answer> {
    answer(receipt, &archive::unpack(envelope, output_root)?, true)
}

/// Ends a command that has no receipt to put a rejection in.
fn decline(halt: Halt) -> Result<Answer> {
    match halt {
        Halt::Refused(grounds) => {
            report_rejection(&grounds);
            Ok(Answer::Declined)
        }
        Halt::Failed(error) => Err(error),
    }
}
