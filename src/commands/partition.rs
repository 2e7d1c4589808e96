//! `etp partition` and `etp execute-test-partitions`. Neither needs git.

use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};

use super::output;
use crate::{
    formats::{execution::Status, partitions::PartitionManifest},
    msbuild::Properties,
    pipeline::{self, Context, Events, Job, durations, partition::PartitionOptions, plan::read_selection},
    report, run,
    sys::{self, Error, Result},
};

/// Partitions the selection in `manifest`, or else the checkout's last plan.
pub fn partition(
    workspace: &Utf8Path,
    manifest: Option<&Utf8Path>,
    options: &PartitionOptions,
    file: Option<&Utf8Path>,
) -> Result<()> {
    let selection = read_selection(manifest)?;
    let mut context = Context::in_folder(workspace, Properties::new(), Events::to_terminal())?;
    context.load_settings(&options.settings, &options.overrides)?;
    let history = durations::read(&context, options.history.as_deref()).unwrap_or_default();
    let partitions = pipeline::partition(&context, &selection, &history, options.count)?;
    let Some(file) = file else { return output::print(&partitions) };
    sys::write_document(file, &partitions)?;
    report::print(partitions.summary + "\n")
}

pub struct ExecuteOptions {
    pub partition_manifest: Utf8PathBuf,
    pub workspace: Utf8PathBuf,
    pub properties: Properties,
    pub module_root: Option<Utf8PathBuf>,
    /// The temporary folder, if none.
    pub run_root: Option<Utf8PathBuf>,
    pub junit: Option<Utf8PathBuf>,
    pub running: run::Options,
}

pub fn execute(options: ExecuteOptions) -> Result<Status> {
    let start = Instant::now();
    let partitions: PartitionManifest = sys::read_document(&options.partition_manifest)?;
    let running = run::Options { manifest_load_time: start.elapsed(), ..options.running };
    let run_root = match options.run_root {
        Some(folder) => folder,
        None => Utf8PathBuf::try_from(std::env::temp_dir())
            .map_err(|_| Error::usage("there is no temporary folder; pass --run-root"))?,
    };
    let module_root = options.module_root.as_deref().map(sys::real_path).transpose()?;
    let context = Context::in_folder(&options.workspace, options.properties, Events::to_ci_log("test-execution"))?;

    let job = Job {
        recorder: None,
        partitions: &partitions,
        run_root: &run_root,
        module_root: module_root.as_deref(),
        assemblies: Vec::new(),
        options: &running,
    };
    let execution = pipeline::execute(&context, job)?;
    let status = pipeline::conclude(&[], Some(&execution), &[], options.junit.as_deref())?;
    output::print(&execution.receipt)?;
    Ok(status)
}
