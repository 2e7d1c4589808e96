//! Keeps the values of MSBuild properties out of a run root, which jobs upload: `-p ApiKey=...` is a secret.
//!
//! The state holds only values that cannot be secret. The rest wait in a private file on the machine that planned, and
//! a stage on another machine must be given them again.

use std::{env, fs, io::Write};

use camino::Utf8PathBuf;

use crate::{
    formats::workflow::WorkflowState,
    msbuild::Properties,
    sys::{self, Digest, Error, IoContext, Result},
};

/// Properties of the SDK and of etp whose values only choose how to build.
const HARMLESS_NAMES: &str = "Configuration DebugType EtpIgnoreTestHooks EtpSolution LangVersion NoWarn Platform PlatformTarget RuntimeIdentifier \
    TargetFramework TargetFrameworks Version VersionPrefix VersionSuffix";

pub(super) fn is_harmless(name: &str, value: &str) -> bool {
    HARMLESS_NAMES.split_whitespace().any(|harmless| harmless.eq_ignore_ascii_case(name))
        || ["", "true", "false"].iter().any(|plain| plain.eq_ignore_ascii_case(value))
}

/// Puts the properties into a state whose run has its id.
pub(super) fn record(properties: &Properties, state: &mut WorkflowState) -> Result<()> {
    let (plain, withheld): (Properties, Properties) =
        properties.clone().into_iter().partition(|(name, value)| is_harmless(name, value));
    state.build_properties = plain;
    state.withheld_properties = withheld.keys().cloned().collect();
    if withheld.is_empty() {
        return Ok(());
    }
    // A temporary file can be read by its owner alone.
    let file = private_file(state);
    let mut staged = tempfile::NamedTempFile::new().doing("create", &file)?;
    staged.write_all(&sys::canonical_json(&withheld)).doing("write", &file)?;
    staged.persist_noclobber(&file).map_err(|failure| failure.error).doing("write", &file)?;
    Ok(())
}

/// The properties of the plan. `given` are those on this stage's command line.
pub(super) fn restore(state: &WorkflowState, given: &Properties) -> Result<Properties> {
    let mut properties = state.build_properties.clone();
    if !state.withheld_properties.is_empty()
        && let Ok(bytes) = fs::read(private_file(state))
    {
        properties.extend(serde_json::from_slice::<Properties>(&bytes).unwrap_or_default());
    }
    properties.extend(given.clone());
    if let Some(name) = state.withheld_properties.iter().find(|name| !properties.contains_key(*name)) {
        return Err(Error::usage(format!(
            "a run root does not keep the value of {name}, which may be secret; pass -p {name}=... to this stage too"
        )));
    }
    if Digest::of_value(&properties) != state.run.build_properties_fingerprint {
        return Err(Error::usage("this run was planned with other properties; pass the same -p flags, or plan again"));
    }
    Ok(properties)
}

/// Deletes the private file. A stage that is repeated after this must be given the properties again.
pub(super) fn forget(state: &WorkflowState) {
    if !state.withheld_properties.is_empty() {
        // The file exists only on the machine that planned.
        let _ = fs::remove_file(private_file(state));
    }
}

fn private_file(state: &WorkflowState) -> Utf8PathBuf {
    let name = format!("etp-properties-{:.32}", Digest::of(&state.run.run_id));
    Utf8PathBuf::from(env::temp_dir().to_string_lossy().into_owned()).join(name)
}
