use camino::Utf8PathBuf;
use clap::Args;

use super::{Exit, output::write, plan::WorkspaceArgs};
use crate::{
    pipeline::plan::{self, Survey},
    report::{self, diagnosis},
    sys::Result,
};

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
        let found = plan::diagnose(&Survey::of_head(&self.workspace.options())?)?;
        write(self.output.as_deref(), &found)?;
        report::print(diagnosis::render(&found, self.top)).map(|()| Exit::Done)
    }
}
