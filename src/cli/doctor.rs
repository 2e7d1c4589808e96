use camino::Utf8PathBuf;
use clap::Args;

use super::{Exit, plan::WorkspaceArgs};
use crate::{commands::doctor::doctor, sys::Result};

#[derive(Args)]
pub struct DoctorCommand {
    /// How many places to list for each cause
    #[arg(long, value_name = "N", default_value_t = 8)]
    top: usize,
    /// Write the findings as JSON too, with every place
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl DoctorCommand {
    pub fn run(self) -> Result<Exit> {
        doctor(&self.workspace.options(), self.top, self.output.as_deref())?;
        Ok(Exit::Done)
    }
}
