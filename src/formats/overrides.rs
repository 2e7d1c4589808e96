//! The flags that take the place of partition settings. A partition manifest records them, so that a selection which
//! is narrowed later is partitioned in the same way.

use serde::{Deserialize, Serialize};

use super::partition_settings::{PartitionSettings, Share};

/// Each field stands for the setting of the same name. One that is unset or false leaves that setting as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SettingsOverrides {
    pub execution_slot_count: Option<u32>,
    pub process_startup_milliseconds: Option<u64>,
    pub max_command_fragments: Option<usize>,
    pub max_method_fragments_per_class: Option<usize>,
    pub method_selection_class_coverage_threshold: Option<Share>,
    pub max_class_fragments_per_project: Option<usize>,
    pub class_selection_project_coverage_threshold: Option<Share>,
    pub max_expanded_class_fragments: Option<usize>,
    pub expand_project_fragments_to_classes: bool,
    pub whole_project_fragments: bool,
}

impl SettingsOverrides {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn apply(&self, mut settings: PartitionSettings) -> PartitionSettings {
        replace(&mut settings.execution_slot_count, self.execution_slot_count);
        replace(&mut settings.process_startup_milliseconds, self.process_startup_milliseconds.map(Some));
        replace(&mut settings.max_command_fragments, self.max_command_fragments);
        replace(&mut settings.max_method_fragments_per_class, self.max_method_fragments_per_class);
        replace(
            &mut settings.method_selection_class_coverage_threshold,
            self.method_selection_class_coverage_threshold,
        );
        replace(&mut settings.max_class_fragments_per_project, self.max_class_fragments_per_project);
        replace(
            &mut settings.class_selection_project_coverage_threshold,
            self.class_selection_project_coverage_threshold,
        );
        replace(&mut settings.max_expanded_class_fragments, self.max_expanded_class_fragments);
        settings.expand_project_fragments_to_classes |= self.expand_project_fragments_to_classes;
        settings.whole_project_fragments |= self.whole_project_fragments;
        settings
    }
}

fn replace<T>(setting: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *setting = value;
    }
}
