//! The partition stage: a selection to test commands, shared out among jobs.

use camino::Utf8PathBuf;

use super::Context;
use crate::{
    formats::{
        durations::Durations, overrides::SettingsOverrides, partitions::PartitionManifest, selection::SelectionManifest,
    },
    run::settings::Lookup,
    sys::Result,
};

/// What the flags say about partitions.
#[derive(Clone, Debug, Default)]
pub struct PartitionOptions {
    pub count: u32,
    pub settings: Lookup,
    pub overrides: SettingsOverrides,
    /// A file of durations to balance by.
    pub history: Option<Utf8PathBuf>,
}

/// The manifest records the context's settings, so that a later command can partition in the same way.
pub fn partition(
    context: &Context,
    selection: &SelectionManifest,
    history: &Durations,
    count: u32,
) -> Result<PartitionManifest> {
    let _span = tracing::info_span!("partition").entered();
    let settings = &context.settings;
    Ok(PartitionManifest {
        partition_settings_source: settings.source.clone(),
        settings_overrides: settings.overrides.clone(),
        ..crate::partition::partition(selection, &settings.values, history, count)?
    })
}

/// Partitions a selection that has been narrowed since `before` was made. The jobs stay as many, and each command keeps
/// the assembly that it was bound to. The context must hold the settings that `before` was made with.
pub fn repartition(
    context: &Context,
    selection: &SelectionManifest,
    history: &Durations,
    before: &PartitionManifest,
) -> Result<PartitionManifest> {
    let mut after = partition(context, selection, history, before.partitions.len() as u32)?;
    for fragment in after.fragments_mut() {
        let earlier = before.fragments().find(|earlier| earlier.shares_module(fragment));
        fragment.test_module = earlier.and_then(|earlier| earlier.test_module.clone());
    }
    Ok(after)
}
