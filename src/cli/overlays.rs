//! `etp build-impact-delta`: the commands for scripts that build and test by themselves.

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{Exit, checkout::DotnetArgs, plan::WorkspaceArgs};
use crate::{
    commands::protocols::overlays::{self, ComposeOptions, EphemeralOptions, MaterializeOptions},
    formats::baseline::RepositoryName,
    sys::Result,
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
        let answer = match self {
            Self::Compose(command) => overlays::compose(&command.options())?,
            Self::Materialize(command) => overlays::materialize(&command.options())?,
            Self::MaterializeEphemeral(command) => overlays::materialize_ephemeral(command.options())?,
            Self::Archive(Archive::Pack { fragment_root, promotable_only, output_envelope, receipt_output }) => {
                overlays::pack(&fragment_root, promotable_only, &output_envelope, receipt_output.as_deref())?
            }
            Self::Archive(Archive::Unpack { envelope, output_root, receipt_output }) => {
                overlays::unpack(&envelope, &output_root, receipt_output.as_deref())?
            }
        };
        Ok(answer.into())
    }
}

impl ComposeCommand {
    fn options(self) -> ComposeOptions {
        ComposeOptions {
            checkout: self.dotnet.options(self.workspace.workspace.clone()),
            context: self.workspace.options(),
            request: self.request,
            parent_manifest: self.parent_manifest,
            fragments: self.fragment,
            artifact_root: self.artifact_root,
            output: self.output,
        }
    }
}

impl MaterializeCommand {
    fn options(self) -> MaterializeOptions {
        MaterializeOptions {
            workspace: self.place.workspace,
            manifest: self.manifest,
            validation_request: self.validation_request,
            base_root: self.base_root,
            prepare_manifest: self.prepare_manifest,
            output: self.place.output,
        }
    }
}

impl EphemeralCommand {
    fn options(self) -> EphemeralOptions {
        EphemeralOptions {
            workspace: self.place.workspace,
            repository: self.repository,
            merge_base: self.base_or_merge_base,
            head: self.current_head,
            base_root: self.base_root,
            prepare_manifest: self.prepare_manifest,
            parent_overlay: self.parent_overlay,
            fragments: self.fragment,
            output: self.place.output,
        }
    }
}
