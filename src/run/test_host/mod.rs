//! Runs VSTest's test host without VSTest's console, which takes about as long to start as the host does.
//!
//! The console only reads the settings, starts the host, tells it over a socket what to run, and passes the results to
//! loggers. Where a run has no settings, collectors or loggers, etp does those steps itself. `process` starts a host,
//! perhaps ahead of time on `standby`. `channel` and `conversation` speak the protocol, and `messages` reads what the
//! host says.

mod channel;
mod conversation;
pub mod messages;
mod process;
mod standby;

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use self::conversation::Request;
pub use self::{conversation::Ending, process::HostProcess, standby::Standby};
use super::{
    dialect::{Host, Launch},
    recorder::takes_probes,
    runsettings::RunSettings,
};
use crate::{
    model::project::TestFramework,
    sys::{self, IoContext, Result},
};

/// The major versions of the host whose protocol etp has been tested with.
const KNOWN_VERSIONS: [u32; 2] = [17, 18];
const HOST_PACKAGE: &str = "\"Microsoft.TestPlatform.TestHost/";

/// Whether the console would add nothing to this launch.
pub fn can_run_alone(launch: &Launch) -> bool {
    let fragment = launch.fragment;
    let own_variables = fragment.environment.iter().map(|(name, _)| name.clone());
    let mut variables = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).chain(own_variables);
    launch.host() == Host::VsTest
        && matches!(fragment.runner.framework, TestFramework::XunitV2 | TestFramework::MsTest | TestFramework::NUnit)
        && launch.run_settings.is_none()
        && !launch.report_trx
        && !fragment.start.settings.needs_vstest()
        && fragment.start.platform_target.is_none()
        && takes_probes(&fragment.target_framework)
        && !variables.any(|name| name.starts_with("VSTEST_"))
        && program(launch.module).is_file()
        && major_version(launch.module).is_some_and(|version| KNOWN_VERSIONS.contains(&version))
}

/// On Windows the console prefers the host's executable, which it has only for x64. Elsewhere `dotnet` runs the host.
pub fn program(module: &Utf8Path) -> Utf8PathBuf {
    let has_executable = cfg!(all(windows, target_arch = "x86_64"));
    module.with_file_name(if has_executable { "testhost.exe" } else { "testhost.dll" })
}

/// The switches that start the host as though it were the test assembly.
pub fn runtime_arguments(module: &Utf8Path) -> [String; 4] {
    let config = module.with_extension("runtimeconfig.json");
    let dependencies = module.with_extension("deps.json");
    ["--runtimeconfig", config.as_str(), "--depsfile", dependencies.as_str()].map(str::to_owned)
}

fn major_version(module: &Utf8Path) -> Option<u32> {
    let dependencies = sys::read(&module.with_extension("deps.json")).ok()?;
    sys::decode_text(&dependencies).split_once(HOST_PACKAGE)?.1.split_once('.')?.0.parse().ok()
}

pub fn adapters(launch: &Launch) -> Result<Vec<Utf8PathBuf>> {
    let output = launch.places().output();
    let files = output.read_dir_utf8().doing("list", output)?.flatten().map(|entry| entry.into_path());
    let mut adapters = Vec::from_iter(files.filter(|file| file.as_str().to_lowercase().ends_with("testadapter.dll")));
    adapters.sort();
    Ok(adapters)
}

/// What to ask of the host, and the file from which the results are read afterwards.
pub fn request(launch: &Launch) -> (Request, Utf8PathBuf) {
    let mut settings = RunSettings::default();
    let nunit_report = launch.filter_on_vstest(&mut settings);
    // These are what the console fills in.
    let version = launch.fragment.target_framework["net".len()..].split('-').next().unwrap_or_default();
    settings.set("RunConfiguration", "ResultsDirectory", launch.folder.as_str());
    settings.set("RunConfiguration", "TargetFrameworkVersion", &format!(".NETCoreApp,Version=v{version}"));
    settings.set("RunConfiguration", "DesignMode", "False");
    settings.set("RunConfiguration", "CollectSourceInformation", "False");

    let transcript = launch.folder.join("messages").with_extension(messages::EXTENSION);
    let report = nunit_report.unwrap_or(transcript.clone());
    (Request { module: launch.module.to_owned(), settings, transcript }, report)
}
