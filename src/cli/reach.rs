use camino::Utf8PathBuf;
use clap::Args;

use super::{Exit, plan::WorkspaceArgs};
use crate::{commands::reach, sys::Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tests that can reach a file, line, type or member, with no diff
    Why(WhyCommand),
    /// Show which code carries the most selections of a plan
    Hotspots(HotspotsCommand),
}

#[derive(Args)]
pub struct WhyCommand {
    /// FILE, FILE:LINE, or the end of a dotted name such as Cart.Total
    target: String,
    /// Print each test's chain to the code
    #[arg(long)]
    chains: bool,
    /// Write the tests as a selection manifest, which `explain`, `hotspots` and `partition` read
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

#[derive(Args)]
pub struct HotspotsCommand {
    /// A selection manifest or a replay ZIP [default: the last plan made in this checkout]
    #[arg(long, value_name = "FILE")]
    manifest: Option<Utf8PathBuf>,
    /// How many nodes to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Write the report as JSON too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Why(WhyCommand { target, chains, output, workspace }) => {
                reach::why(&workspace.options(), &target, chains, output.as_deref())?;
            }
            Self::Hotspots(HotspotsCommand { manifest, top, output }) => {
                reach::hotspots(manifest.as_deref(), top, output.as_deref())?;
            }
        }
        Ok(Exit::Done)
    }
}
