//! Finds the partition settings: a flag, then what a manifest recorded, then the environment, then the workspace.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use super::Options;
use crate::{
    formats::{
        execution::ExecutionReason,
        partition_settings::{PartitionSettings, SettingsKind, SettingsSource, TestEnvironment, WatchdogPolicy},
        partitions::PartitionManifest,
    },
    model::RepoPath,
    partition::apply_exclusive_groups,
    report::run_events::{Events, RunEvent},
    sys::{self, Digest, Error, Result},
};

const VARIABLE: &str = "ETP_PARTITION_SETTINGS";
const DEFAULT_PATH: &str = ".etp/partition-settings.json";
const SIZE_LIMIT: u64 = 8 << 20;

/// What the flags say.
#[derive(Clone, Debug, Default)]
pub struct Lookup {
    pub explicit: Option<Utf8PathBuf>,
    pub disabled: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Found {
    pub settings: PartitionSettings,
    /// For `PartitionManifest::partition_settings_source`.
    pub source: Option<SettingsSource>,
    /// Why there are none.
    pub reason: Option<ExecutionReason>,
}

impl Lookup {
    pub fn find(&self, workspace: &Utf8Path, events: Events) -> Result<Found> {
        let warn = |text: &str| events(&RunEvent::Warning { text });
        let none = |reason| Found { reason: Some(reason), ..Found::default() };
        if self.disabled {
            if let Some(path) = &self.explicit {
                warn(&format!("--no-partition-settings wins, so {path} is not read"));
            }
            let fragment_watchdog = WatchdogPolicy::default();
            let source = SettingsSource { kind: SettingsKind::Disabled, path: None, sha256: None, fragment_watchdog };
            return Ok(Found { source: Some(source), ..none(ExecutionReason::SettingsDisabled) });
        }
        if let Some(path) = &self.explicit {
            return load(path, SettingsKind::Explicit, workspace);
        }
        match env::var(VARIABLE).ok().filter(|path| !path.is_empty()).map(|path| workspace.join(path)) {
            Some(path) if path.exists() => return load(&path, SettingsKind::Environment, workspace),
            Some(path) => warn(&format!("{VARIABLE} names {path}, which does not exist")),
            None => {}
        }
        let path = workspace.join(DEFAULT_PATH);
        if !path.exists() {
            return Ok(none(ExecutionReason::SettingsNotFound));
        }
        if inside(&path, workspace).is_none() {
            warn(&format!("{DEFAULT_PATH} links to a file outside the workspace, so it is not read"));
            return Ok(none(ExecutionReason::SettingsLinkedOutside));
        }
        load(&path, SettingsKind::Discovered, workspace)
    }
}

fn load(path: &Utf8Path, kind: SettingsKind, workspace: &Utf8Path) -> Result<Found> {
    let named = |error: Error| Error::usage(format!("{kind} partition settings: {error}"));
    let bytes = sys::read_at_most(path, SIZE_LIMIT).map_err(named)?;
    let mut settings: PartitionSettings = sys::decode_settings(path, &bytes).map_err(named)?;
    if kind != SettingsKind::Explicit {
        // A file that nobody asked for must not change which tests run.
        let PartitionSettings { exclusive_groups, test_environment_variables, .. } = settings;
        settings = PartitionSettings { exclusive_groups, test_environment_variables, ..PartitionSettings::default() };
    }
    let path = inside(path, workspace);
    let sha256 = Some(Digest::of(bytes));
    let source = SettingsSource { kind, path, sha256, fragment_watchdog: settings.fragment_watchdog };
    Ok(Found { settings, source: Some(source), reason: None })
}

fn inside(path: &Utf8Path, workspace: &Utf8Path) -> Option<RepoPath> {
    let path = sys::real_path(path).ok()?;
    let workspace = sys::real_path(workspace).ok()?;
    Some(path.strip_prefix(workspace).ok()?.as_str().into())
}

/// What the settings mean for an execution, beyond what the fragments hold.
pub(super) struct Applied {
    pub watchdog: WatchdogPolicy,
    pub build_max_node_count: Option<u32>,
    pub reasons: Vec<ExecutionReason>,
}

/// Brings the fragments' variables and exclusive groups up to date with the flags and the settings.
pub(super) fn apply_at_execution(
    manifest: &mut PartitionManifest,
    options: &Options,
    workspace: &Utf8Path,
    events: Events,
) -> Result<Applied> {
    let lookup = &options.settings;
    let found =
        match manifest.partition_settings_source.as_ref().filter(|_| !lookup.disabled && lookup.explicit.is_none()) {
            Some(recorded) => recall(recorded, workspace, events),
            None => lookup.find(workspace, events)?,
        };
    let strips = lookup.disabled && manifest.fragments().any(|fragment| !fragment.environment.is_empty());
    for fragment in manifest.fragments_mut() {
        if strips {
            fragment.environment = TestEnvironment::default();
        }
        fragment.environment.overlay(&found.settings.test_environment_variables);
        fragment.environment.overlay(&options.test_environment);
    }
    apply_exclusive_groups(manifest, &found.settings.exclusive_groups);
    Ok(Applied {
        watchdog: found.settings.fragment_watchdog,
        build_max_node_count: found.settings.build_max_node_count,
        reasons: found.reason.into_iter().chain(strips.then_some(ExecutionReason::StrippedEnvironment)).collect(),
    })
}

/// The fragments and `recorded` hold all that the file said but the number of build nodes.
fn recall(recorded: &SettingsSource, workspace: &Utf8Path, events: Events) -> Found {
    let mut reason = (recorded.kind == SettingsKind::Disabled).then_some(ExecutionReason::SettingsDisabled);
    let mut settings = PartitionSettings { fragment_watchdog: recorded.fragment_watchdog, ..Default::default() };
    if let Some(path) = &recorded.path {
        let file = path.under(workspace);
        let fault = match load(&file, recorded.kind, workspace) {
            Ok(found) if found.source.as_ref().is_some_and(|source| source.sha256 == recorded.sha256) => {
                settings.build_max_node_count = found.settings.build_max_node_count;
                None
            }
            _ if file.is_file() => Some((ExecutionReason::RecordedSettingsChanged, "has changed")),
            _ => Some((ExecutionReason::RecordedSettingsMissing, "is missing")),
        };
        if let Some((cause, what)) = fault {
            events(&RunEvent::Warning {
                text: &format!("{path} {what}; the settings that the partitions were made with apply"),
            });
            reason = Some(cause);
        }
    }
    Found { settings, source: Some(recorded.clone()), reason }
}
