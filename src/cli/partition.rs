use camino::Utf8PathBuf;
use clap::Args;

use super::run::SettingsArgs;
use crate::{
    commands::partition,
    formats::{overrides::SettingsOverrides, partition_settings::Share},
    pipeline::partition::PartitionOptions,
    sys::Result,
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
        let options = PartitionOptions {
            count: self.partition_count,
            settings: self.settings.lookup(),
            overrides: self.policy.overrides(),
            history: self.history,
        };
        partition::partition(&self.workspace, self.manifest.as_deref(), &options, self.output.as_deref())
    }
}

impl PolicyArgs {
    fn overrides(self) -> SettingsOverrides {
        SettingsOverrides {
            process_startup_milliseconds: self.process_startup_ms,
            max_command_fragments: self.max_command_fragments,
            max_method_fragments_per_class: self.max_method_fragments_per_class,
            method_selection_class_coverage_threshold: self.method_selection_class_coverage_threshold,
            max_class_fragments_per_project: self.max_class_fragments_per_project,
            class_selection_project_coverage_threshold: self.class_selection_project_coverage_threshold,
            expand_project_fragments_to_classes: self.expand_project_fragments_to_classes,
            max_expanded_class_fragments: self.max_expanded_class_fragments,
            ..SettingsOverrides::default()
        }
    }
}

pub fn share(text: &str) -> Result<Share, &'static str> {
    text.parse::<f64>().unwrap_or(f64::NAN).try_into()
}
