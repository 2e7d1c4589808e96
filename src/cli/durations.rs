use camino::Utf8PathBuf;
use clap::{Args, Subcommand, ValueEnum};

use super::partition::share;
use crate::{
    commands::durations::{self, ExportOptions},
    formats::partition_settings::Share,
    sys::{Encoding, Result},
};

#[derive(Subcommand)]
pub enum DurationsCommand {
    /// Make a baseline from test reports, execution receipts and build timings
    Export(ExportCommand),
    /// Show what a baseline holds
    Summarize {
        /// A baseline, a test report, or an etp.history.v1 file
        #[arg(long, value_name = "FILE")]
        input: Utf8PathBuf,
    },
}

#[derive(Args)]
pub struct ExportCommand {
    /// A report, or a folder to search for TRX files, receipts and build timings; repeat for more
    #[arg(long, value_name = "PATH", required = true)]
    results: Vec<Utf8PathBuf>,
    /// Write the baseline here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// The encoding [default: MessagePack for .mpack and .msgpack, else JSON]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Measure what starting a test process costs, from the receipts
    #[arg(long)]
    calibrate: bool,
    /// Blend the results into this baseline, keeping the tests that did not run
    #[arg(long, value_name = "FILE")]
    merge_baseline: Option<Utf8PathBuf>,
    /// How much a new duration counts against the baseline's, from 0 to 1 [default: 0.3]
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "merge_baseline")]
    merge_alpha: Option<Share>,
    /// The partition manifest that ran; with it, the wall time of projects and classes is recorded too
    #[arg(long, value_name = "FILE")]
    partition_manifest: Option<Utf8PathBuf>,
    /// The selection that it was made from, which shows whether a project that ran in parts ran whole
    #[arg(long, value_name = "FILE")]
    selection_manifest: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Messagepack,
}

impl DurationsCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Export(command) => durations::export(&command.options()),
            Self::Summarize { input } => durations::summarize(&input),
        }
    }
}

impl ExportCommand {
    fn options(self) -> ExportOptions {
        ExportOptions {
            results: self.results,
            partition_manifest: self.partition_manifest,
            selection_manifest: self.selection_manifest,
            merge_baseline: self.merge_baseline,
            merge_alpha: self.merge_alpha.map(f64::from),
            calibrate: self.calibrate,
            output: self.output,
            encoding: self.format.map(|format| match format {
                Format::Json => Encoding::Json,
                Format::Messagepack => Encoding::MessagePack,
            }),
        }
    }
}
