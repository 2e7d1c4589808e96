use camino::Utf8PathBuf;
use clap::{Args, Subcommand, ValueEnum};

use super::partition::share;
use crate::{
    formats::{partition_settings::Share, partitions::PartitionManifest, selection::SelectionManifest},
    report::{self, count},
    run::durations::{self, Export},
    sys::{self, Encoding, Result},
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
            Self::Export(command) => command.run(),
            Self::Summarize { input } => report::print(report::durations::render(&durations::read_history(&input)?)),
        }
    }
}

impl ExportCommand {
    fn run(self) -> Result<()> {
        let partitions: Option<PartitionManifest> =
            self.partition_manifest.as_deref().map(sys::read_document).transpose()?;
        let selection: Option<SelectionManifest> =
            self.selection_manifest.as_deref().map(sys::read_document).transpose()?;
        let baseline = durations::export(Export {
            results: &self.results,
            partitions: partitions.as_ref(),
            selection: selection.as_ref(),
            baseline: self.merge_baseline.as_deref().map(durations::read_history).transpose()?.unwrap_or_default(),
            alpha: self.merge_alpha.map_or(durations::DEFAULT_ALPHA, f64::from),
            calibrate: self.calibrate,
        })?;
        if self.calibrate && baseline.calibrated_process_startup_milliseconds.is_none() {
            eprintln!(
                "warning: nothing was calibrated; that takes the receipt and the reports of a process that passed"
            );
        }
        let encoding = match self.format {
            Some(Format::Json) => Encoding::Json,
            Some(Format::Messagepack) => Encoding::MessagePack,
            None => self.output.as_deref().map_or(Encoding::Json, Encoding::of),
        };
        let bytes = sys::encode_document(encoding, &baseline);
        let Some(output) = self.output else { return report::print(bytes) };
        sys::write_atomic(&output, &bytes)?;
        report::print(format!("Wrote the durations of {} to {output}\n", count(baseline.tests().count(), "test")))
    }
}
