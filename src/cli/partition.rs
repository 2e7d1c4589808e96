use camino::Utf8PathBuf;
use clap::Args;

use super::run::SettingsArgs;
use crate::{
    formats::{
        durations::Durations,
        partition_settings::{PartitionSettings, Share},
    },
    partition,
    pipeline::plan,
    report::{self, run_events},
    run::durations,
    sys::{self, Encoding, Result},
};

#[derive(Args)]
pub struct PartitionCommand {
    /// The selection manifest [default: the last plan made in this checkout]
    #[arg(long, value_name = "FILE")]
    manifest: Option<Utf8PathBuf>,
    /// How many partitions to make
    #[arg(long, value_name = "N", default_value_t = 1)]
    partition_count: u32,
    /// Durations to balance by: a baseline, a test report, or an etp.history.v1 file
    #[arg(long, value_name = "FILE")]
    history: Option<Utf8PathBuf>,
    /// Write the partition manifest here, and print a summary [default: print the manifest]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Where settings are looked for
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    workspace: Utf8PathBuf,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "In place of the settings (0 is off)")]
struct PolicyArgs {
    /// What starting one test process costs [default: what the history measured]
    #[arg(long, value_name = "MS")]
    process_startup_ms: Option<u64>,
    /// Fail if the selection needs more commands [default: 120]
    #[arg(long, value_name = "N")]
    max_command_fragments: Option<usize>,
    /// Run a class whole if more of its methods are selected
    #[arg(long, value_name = "N")]
    max_method_fragments_per_class: Option<usize>,
    /// Run a class whole if this share of its methods is selected, from 0 to 1
    #[arg(long, value_name = "SHARE", value_parser = share)]
    method_selection_class_coverage_threshold: Option<Share>,
    /// Run a project whole if more of its classes are selected
    #[arg(long, value_name = "N")]
    max_class_fragments_per_project: Option<usize>,
    /// Run a project whole if this share of its classes is selected, from 0 to 1
    #[arg(long, value_name = "SHARE", value_parser = share)]
    class_selection_project_coverage_threshold: Option<Share>,
    /// Split long whole projects by class, if the settings list them as processIsolatedSafeProjects
    #[arg(long)]
    expand_project_fragments_to_classes: bool,
    /// Split no project if that would make more commands [default: 60]
    #[arg(long, value_name = "N")]
    max_expanded_class_fragments: Option<usize>,
}

impl PartitionCommand {
    pub fn run(self) -> Result<()> {
        let warn = |text: &str| eprintln!("warning: {text}");
        let selection = plan::read_selection(self.manifest.as_deref())?;
        let found = self.settings.lookup().find(&sys::real_path(&self.workspace)?, &run_events::show)?;
        let history = self.history.as_deref().map_or(Ok(Durations::default()), durations::read_history);
        let history =
            history.inspect_err(|error| warn(&format!("the history is not used: {error}"))).unwrap_or_default();
        let mut manifest =
            partition::partition(&selection, &self.policy.over(found.settings), &history, self.partition_count)?;
        manifest.partition_settings_source = found.source;
        let Some(output) = self.output else { return report::print(sys::encode_document(Encoding::Json, &manifest)) };
        sys::write_document(&output, &manifest)?;
        report::print(manifest.summary + "\n")
    }
}

impl PolicyArgs {
    fn over(self, base: PartitionSettings) -> PartitionSettings {
        PartitionSettings {
            process_startup_milliseconds: self.process_startup_ms.or(base.process_startup_milliseconds),
            max_command_fragments: self.max_command_fragments.unwrap_or(base.max_command_fragments),
            max_method_fragments_per_class: self
                .max_method_fragments_per_class
                .unwrap_or(base.max_method_fragments_per_class),
            method_selection_class_coverage_threshold: (self.method_selection_class_coverage_threshold)
                .unwrap_or(base.method_selection_class_coverage_threshold),
            max_class_fragments_per_project: self
                .max_class_fragments_per_project
                .unwrap_or(base.max_class_fragments_per_project),
            class_selection_project_coverage_threshold: (self.class_selection_project_coverage_threshold)
                .unwrap_or(base.class_selection_project_coverage_threshold),
            expand_project_fragments_to_classes: self.expand_project_fragments_to_classes
                || base.expand_project_fragments_to_classes,
            max_expanded_class_fragments: self
                .max_expanded_class_fragments
                .unwrap_or(base.max_expanded_class_fragments),
            ..base
        }
    }
}

pub fn share(text: &str) -> Result<Share, &'static str> {
    text.parse::<f64>().unwrap_or(f64::NAN).try_into()
}
