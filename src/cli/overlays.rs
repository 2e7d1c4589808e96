//! `etp build-impact-delta`: the commands for scripts that build and test by themselves.

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{Exit, checkout::DotnetArgs, output::answer, plan::WorkspaceArgs};
use crate::{
    build::carriers::Root,
    commands::ci,
    formats::{baseline::RepositoryName, checkpoint::ValidationRequest, workflow::Checked},
    git::Repository,
    reuse::{
        archive,
        built::{Halt, settle},
        checkpoint::{self, certify::Composition},
        overlay::{self, Ephemeral},
    },
    sys::{self, Result},
};

#[derive(Subcommand)]
pub enum Command {
    /// Make a checkpoint from the carriers and the receipts of your own build and tests
    Compose(Box<ComposeCommand>),
    /// Validate a checkpoint, and write it as an overlay for a plan
    Materialize(Box<MaterializeCommand>),
    /// Write an overlay with a build of the head that has not been tested. It can never be published
    MaterializeEphemeral(Box<EphemeralCommand>),
    /// Carry carrier roots between jobs as one checked ZIP file
    #[command(subcommand)]
    Archive(Archive),
}

#[derive(Subcommand)]
pub enum Archive {
    /// Write the carrier roots in and below a folder as one envelope
    Pack {
        /// The folder
        #[arg(long, value_name = "FOLDER")]
        fragment_root: Utf8PathBuf,
        /// Leave out projects with no usable evidence, in place of an error
        #[arg(long)]
        promotable_only: bool,
        /// The envelope: a folder that is new, empty or an envelope already
        #[arg(long, value_name = "FOLDER")]
        output_envelope: Utf8PathBuf,
        /// Write the receipt here too
        #[arg(long, value_name = "FILE")]
        receipt_output: Option<Utf8PathBuf>,
    },
    /// Check an envelope, and write its carrier root
    Unpack {
        /// The envelope
        #[arg(long, value_name = "FOLDER")]
        envelope: Utf8PathBuf,
        /// A folder that is new, empty or a carrier root already
        #[arg(long, value_name = "FOLDER")]
        output_root: Utf8PathBuf,
        /// Write the receipt here too
        #[arg(long, value_name = "FILE")]
        receipt_output: Option<Utf8PathBuf>,
    },
}

#[derive(Args)]
pub struct ComposeCommand {
    /// A JSON file that names the pull request, its commits and the receipts
    #[arg(long, value_name = "FILE")]
    request: Utf8PathBuf,
    /// The checkpoint whose head the plan started from
    #[arg(long, value_name = "FILE")]
    parent_manifest: Option<Utf8PathBuf>,
    /// A carrier root that was built from the head; repeat for more
    #[arg(long, value_name = "FOLDER", required = true)]
    fragment: Vec<Utf8PathBuf>,
    /// The folder that the paths of the receipts start from
    #[arg(long, value_name = "FOLDER")]
    artifact_root: Utf8PathBuf,
    /// Write the checkpoint here. Its pointer is printed
    #[arg(long, short, value_name = "FILE")]
    output: Utf8PathBuf,
    #[command(flatten)]
    dotnet: DotnetArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

/// The flags that both kinds of overlay share.
#[derive(Args)]
struct OutputArgs {
    /// The folder whose projects count [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<Utf8PathBuf>,
    /// Write the overlay here
    #[arg(long, short, value_name = "FILE")]
    output: Utf8PathBuf,
}

#[derive(Args)]
pub struct MaterializeCommand {
    /// The checkpoint
    #[arg(long, value_name = "FILE")]
    manifest: Utf8PathBuf,
    /// The file that `resolution decide` wrote
    #[arg(long, value_name = "FILE")]
    validation_request: Utf8PathBuf,
    /// The restored snapshot that the checkpoint was made for. A seed needs none
    #[arg(long, value_name = "FOLDER")]
    base_root: Option<Utf8PathBuf>,
    /// Bind the overlay to this manifest of `etp prepare`, which must be for the head
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Option<Utf8PathBuf>,
    #[command(flatten)]
    place: OutputArgs,
}

#[derive(Args)]
pub struct EphemeralCommand {
    /// This repository's name, which the parent overlay must have too
    #[arg(long, value_name = "OWNER/NAME")]
    repository: RepositoryName,
    /// The pull request's merge base
    #[arg(long, value_name = "REF")]
    base_or_merge_base: String,
    /// Its head
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    current_head: String,
    /// The restored snapshot
    #[arg(long, value_name = "FOLDER")]
    base_root: Utf8PathBuf,
    /// The manifest of `etp prepare` for the head, with the properties of its build
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Utf8PathBuf,
    /// The overlay of the pull request's checkpoint, as `materialize` wrote it
    #[arg(long, value_name = "FILE")]
    parent_overlay: Option<Utf8PathBuf>,
    /// A carrier root that was built from the head; repeat for more
    #[arg(long, value_name = "FOLDER")]
    fragment: Vec<Utf8PathBuf>,
    #[command(flatten)]
    place: OutputArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Compose(command) => settle(command.run(), decline),
            Self::Materialize(command) => command.run(),
            Self::MaterializeEphemeral(command) => settle(command.run(), decline),
            Self::Archive(Archive::Pack { fragment_root, promotable_only, output_envelope, receipt_output }) => answer(
                receipt_output.as_deref(),
                &archive::pack(&fragment_root, promotable_only, &output_envelope)?,
                true,
            ),
            Self::Archive(Archive::Unpack { envelope, output_root, receipt_output }) => {
                answer(receipt_output.as_deref(), &archive::unpack(&envelope, &output_root)?, true)
            }
        }
    }
}

fn decline(grounds: impl std::fmt::Display) -> Exit {
    eprintln!("rejected: {grounds}");
    Exit::Declined
}

impl ComposeCommand {
    fn run(self) -> Result<Exit, Halt> {
        let repository = Repository::open(self.workspace.workspace.as_deref())?;
        let composition = Composition {
            request: &self.request,
            parent: self.parent_manifest.as_deref(),
            fragments: &self.fragment,
            artifact_root: &self.artifact_root,
            planning: &self.workspace.options(),
            fingerprints: ci::baseline::fingerprints(repository.workspace(), &self.dotnet.locate()?)?,
        };
        let checkpoint = composition.compose()?;
        checkpoint.write(&self.output)?;
        Ok(answer(None, &Checked::new(checkpoint.document.pointer()), true)?)
    }
}

impl MaterializeCommand {
    fn run(self) -> Result<Exit> {
        let repository = Repository::open(self.place.workspace.as_deref())?;
        let request: ValidationRequest = sys::read_document(&self.validation_request)?;
        let (base, prepared) =
            (self.base_root.as_deref().map(Root::open).transpose()?, self.prepare_manifest.as_deref());
        let written =
            overlay::materialize(&repository, &self.manifest, &request, base.as_ref(), prepared).and_then(|overlay| {
                overlay.write(&self.place.output)?;
                Ok(overlay.document.certified.and_then(|delta| delta.commit).unwrap_or_default())
            });
        let receipt = checkpoint::validation(written, &request.now)?;
        answer(None, &receipt, receipt.accepted)
    }
}

impl EphemeralCommand {
    fn run(self) -> Result<Exit, Halt> {
        let repository = Repository::open(self.place.workspace.as_deref())?;
        let ephemeral = Ephemeral {
            repository: self.repository,
            merge_base: repository.commit(&self.base_or_merge_base)?,
            head: repository.commit(&self.current_head)?,
            base_root: self.base_root,
            prepare_manifest: self.prepare_manifest,
            parent: self.parent_overlay,
            fragments: self.fragment,
        };
        ephemeral.materialize(&repository)?.write(&self.place.output)?;
        Ok(Exit::Done)
    }
}
