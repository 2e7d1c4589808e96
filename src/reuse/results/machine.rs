//! What a test process takes from its machine before any probe is there.

use std::{collections::BTreeSet, env};

use camino::Utf8Path;
use serde_json::Value;

use crate::sys;

/// The runtime reads variables that start so.
const RUNTIME_VARIABLES: [&str; 9] =
    ["DOTNET_", "COMPLUS_", "LANG", "LC_", "TZ", "LD_", "DYLD_", "SSL_CERT_", "OPENSSL_"];

/// Of those, the ones that start so say where .NET is installed, or steer its command line.
const TOOL_VARIABLES: [&str; 11] = [
    "DOTNET_CLI_",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE",
    "DOTNET_HOST_PATH",
    "DOTNET_INSTALL_DIR",
    "DOTNET_MULTILEVEL_LOOKUP",
    "DOTNET_NOLOGO",
    "DOTNET_NUGET_",
    "DOTNET_ROOT",
    "DOTNET_SDK_VERSION",
    "DOTNET_SKIP_FIRST_TIME_EXPERIENCE",
    "DOTNET_VERSION",
];

pub fn is_for_runtime(variable: &str) -> bool {
    let name = variable.to_uppercase();
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    starts_with_any(&RUNTIME_VARIABLES) && !starts_with_any(&TOOL_VARIABLES)
}

/// The installed frameworks that an assembly with this runtimeconfig.json could be given, as `NAME/VERSION`. Those of
/// other major versions count only if it may roll forward to one.
pub fn runtimes(dotnet_root: &Utf8Path, runtime_config: &Utf8Path) -> BTreeSet<String> {
    let names = |folder: &Utf8Path| {
        let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
        Vec::from_iter(entries.map(|entry| entry.file_name().to_owned()))
    };
    let major = fixed_major_version(runtime_config);
    let shared = dotnet_root.join("shared");
    let mut installed = BTreeSet::new();
    for framework in names(&shared) {
        let mut versions = names(&shared.join(&framework));
        versions.retain(|version| major.as_ref().is_none_or(|major| version.split('.').next() == Some(major)));
        installed.extend(versions.into_iter().map(|version| format!("{framework}/{version}")));
    }
    installed
}

fn fixed_major_version(runtime_config: &Utf8Path) -> Option<String> {
    let bytes = sys::read(runtime_config).ok()?;
    let text = sys::decode_text(&bytes);
    let is_told_to_roll =
        env::vars_os().any(|(name, _)| name.to_string_lossy().to_uppercase().contains("ROLL_FORWARD"));
    if is_told_to_roll || text.contains("rollForward") {
        return None;
    }
    let config: Value = serde_json::from_str(&text).ok()?;
    let options = &config["runtimeOptions"];
    let frameworks = options["frameworks"].as_array().into_iter().flatten().chain(options.get("framework"));
    let majors: Option<BTreeSet<_>> = frameworks.map(|it| it["version"].as_str()?.split('.').next()).collect();
    let [major] = Vec::from_iter(majors?)[..] else { return None };
    Some(major.to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::sys::TemporaryFolder;

    #[test]
    fn another_major_version_counts_only_for_an_assembly_that_may_roll_forward() {
        let folder = TemporaryFolder::new().unwrap();
        for version in ["8.0.1", "8.0.2", "10.0.0"] {
            fs::create_dir_all(folder.path().join("shared/Core").join(version)).unwrap();
        }
        let config = folder.path().join("Tests.runtimeconfig.json");
        let found = |more: &str| {
            fs::write(&config, format!(r#"{{"runtimeOptions": {{{more} "framework": {{"version": "8.0.0"}}}}}}"#))
                .unwrap();
            Vec::from_iter(runtimes(folder.path(), &config))
        };
        assert_eq!(found(""), ["Core/8.0.1", "Core/8.0.2"]);
        assert_eq!(found(r#""rollForward": "Major","#).len(), 3);
    }
}
