use camino::Utf8PathBuf;
use clap::Args;

use super::{Exit, plan::WorkspaceArgs};
use crate::{
    commands::protocols::carriers::{self, BuildIndexOptions},
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read the assemblies of a build into a carrier root, and tell whether it describes this checkout
    BuildIndex(BuildIndexCommand),
}

#[derive(Args)]
pub struct BuildIndexCommand {
    /// The carrier root. Projects that were not built keep the evidence that it holds
    #[arg(long, value_name = "FOLDER")]
    root: Utf8PathBuf,
    /// Read the assemblies that this MSBuild binary log names [default: those where the projects say]
    #[arg(long, value_name = "FILE")]
    binlog: Option<Utf8PathBuf>,
    /// Read no assembly and leave the root as it is
    #[arg(long, conflicts_with = "binlog")]
    inspect_only: bool,
    /// Accept unusable evidence of projects that are not required
    #[arg(long)]
    allow_partial: bool,
    /// Exit 2 unless this project has usable evidence; repeat for more
    #[arg(long, value_name = "PROJECT")]
    require_project: Vec<Utf8PathBuf>,
    /// Exit 2 unless every test project, and all that they reference, has usable evidence
    #[arg(long)]
    require_complete_workspace: bool,
    /// Refuse to go on unless this manifest of `etp prepare` is for the commit that is checked out
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Option<Utf8PathBuf>,
    /// Write the receipt here too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let Self::BuildIndex(command) = self;
        let options = BuildIndexOptions {
            context: command.workspace.options(),
            root: command.root,
            binlog: command.binlog,
            inspect_only: command.inspect_only,
            allow_partial: command.allow_partial,
            required_projects: command.require_project,
            require_complete_workspace: command.require_complete_workspace,
            prepare_manifest: command.prepare_manifest,
            receipt: command.output,
        };
        Ok(carriers::build_index(&options)?.into())
    }
}
