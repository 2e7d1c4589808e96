use camino::Utf8PathBuf;
use clap::Args;

use super::{
    Exit,
    output::write,
    plan::{WorkspaceArgs, warn},
};
use crate::{
    formats::hotspots::Hotspots,
    pipeline::plan,
    report::{self, reach},
    sys::Result,
};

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
            Self::Why(command) => {
                let (manifest, survey) = plan::why(&command.workspace.options(), &command.target)?;
                warn(&survey.graph, &survey.cache);
                write(command.output.as_deref(), &manifest)?;
                report::print(reach::why(&manifest, command.chains))?;
            }
            Self::Hotspots(command) => {
                let hotspots = Hotspots::of(&plan::read_selection(command.manifest.as_deref())?, command.top);
                write(command.output.as_deref(), &hotspots)?;
                report::print(reach::hotspots(&hotspots))?;
            }
        }
        Ok(Exit::Done)
    }
}
