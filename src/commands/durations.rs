//! `etp durations`: makes and shows the baseline of test durations that partitions are balanced by.

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    formats::{durations::Durations, partitions::PartitionManifest, selection::SelectionManifest},
    report::{self, count},
    run::durations::{self, Export},
    sys::{self, Encoding, Result},
};

pub struct ExportOptions {
    /// Reports, and folders to search for reports, receipts and build timings.
    pub results: Vec<Utf8PathBuf>,
    pub partition_manifest: Option<Utf8PathBuf>,
    pub selection_manifest: Option<Utf8PathBuf>,
    /// An earlier baseline to blend the results into.
    pub merge_baseline: Option<Utf8PathBuf>,
    /// How much a new duration counts against the earlier one.
    pub merge_alpha: Option<f64>,
    pub calibrate: bool,
    pub output: Option<Utf8PathBuf>,
    /// If there is none, the extension of the output chooses.
    pub encoding: Option<Encoding>,
}

pub fn export(options: &ExportOptions) -> Result<()> {
    let baseline = measure(options)?;
    if options.calibrate && baseline.calibrated_process_startup_milliseconds.is_none() {
        report::tell(
            "warning: nothing was calibrated; that takes the receipt and the reports of a process that passed",
        );
    }
    let Some(output) = &options.output else {
        return match options.encoding.unwrap_or(Encoding::Json) {
            Encoding::Json => super::output::print(&baseline),
            binary => report::print_exactly(&sys::encode_document(binary, &baseline)),
        };
    };
    let encoding = options.encoding.unwrap_or(Encoding::of(output));
    sys::write_atomic(output, &sys::encode_document(encoding, &baseline))?;
    report::print(format!("Wrote the durations of {} to {output}\n", count(baseline.tests().count(), "test")))
}

pub fn summarize(input: &Utf8Path) -> Result<()> {
    report::print(report::durations::render(&durations::read_history(input)?))
}

fn measure(options: &ExportOptions) -> Result<Durations> {
    let partitions: Option<PartitionManifest> =
        options.partition_manifest.as_deref().map(sys::read_document).transpose()?;
    let selection: Option<SelectionManifest> =
        options.selection_manifest.as_deref().map(sys::read_document).transpose()?;
    let earlier = options.merge_baseline.as_deref().map(durations::read_history).transpose()?;
    durations::export(Export {
        results: &options.results,
        partitions: partitions.as_ref(),
        selection: selection.as_ref(),
        baseline: earlier.unwrap_or_default(),
        alpha: options.merge_alpha.unwrap_or(durations::DEFAULT_ALPHA),
        calibrate: options.calibrate,
    })
}
