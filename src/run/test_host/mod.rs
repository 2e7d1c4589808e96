//! Runs VSTest's test host without VSTest's console, which takes about as long to start as the host does.
//!
//! The console only reads the settings, starts the host, tells it over a socket what to run, and passes the results to
//! loggers. Where a run has no settings, collectors or loggers, etp does those steps itself. `conversation` speaks the
//! protocol, and `messages` reads what the host says.

mod conversation;
pub mod messages;

use std::{
    env, io,
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    process::{self, Command},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use camino::{Utf8Path, Utf8PathBuf};

pub use self::conversation::Ending;
use self::conversation::{Conversation, Request};
use super::{
    dialect::{Host, Launch},
    recorder::takes_probes,
    runsettings::RunSettings,
    watch::{Ended, Watch},
};
use crate::{
    formats::execution::Outcome,
    model::project::TestFramework,
    sys::{self, IoContext, Result},
};

/// The major versions of the host whose protocol etp has been tested with.
const KNOWN_VERSIONS: [u32; 2] = [17, 18];
const HOST_PACKAGE: &str = "\"Microsoft.TestPlatform.TestHost/";

/// A thread that a test has left running keeps the host alive for good. The console waits this long for it to exit.
const PATIENCE: Duration = Duration::from_millis(100);
/// The trace is written as the host exits.
const PATIENCE_WITH_PROBES: Duration = Duration::from_secs(5);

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

/// A port on which etp waits for one host.
pub struct Session {
    listener: TcpListener,
    port: u16,
    request: Request,
    /// The file from which the results are read afterwards.
    pub report: Utf8PathBuf,
}

impl Session {
    pub fn open(launch: &Launch) -> Result<Self> {
        let failed = |error| sys::Error::program("the test host", error);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();

        let mut settings = RunSettings::default();
        let nunit_report = launch.filter_on_vstest(&mut settings);
        // These are what the console fills in.
        let version = launch.fragment.target_framework["net".len()..].split('-').next().unwrap_or_default();
        settings.set("RunConfiguration", "ResultsDirectory", launch.folder.as_str());
        settings.set("RunConfiguration", "TargetFrameworkVersion", &format!(".NETCoreApp,Version=v{version}"));
        settings.set("RunConfiguration", "DesignMode", "False");
        settings.set("RunConfiguration", "CollectSourceInformation", "False");

        let output = launch.places().output();
        let files = output.read_dir_utf8().doing("list", output)?.flatten().map(|entry| entry.into_path());
        let mut adapters =
            Vec::from_iter(files.filter(|file| file.as_str().to_lowercase().ends_with("testadapter.dll")));
        adapters.sort();
        let transcript = launch.folder.join("messages").with_extension(messages::EXTENSION);
        let report = nunit_report.unwrap_or(transcript.clone());
        let request = Request { module: launch.module.to_owned(), adapters, settings, transcript };
        Ok(Self { listener, port, request, report })
    }

    /// Those that have the host connect to this session, and end if etp does.
    pub fn arguments(&self) -> Vec<String> {
        let Self { port, .. } = self;
        let parent = process::id();
        let line = format!("--port {port} --endpoint 127.0.0.1:{port} --role client --parentprocessid {parent}");
        line.split(' ').chain(["--telemetryoptedin", "false"]).map(str::to_owned).collect()
    }

    /// A host that lingers after its last test is ended, and its status is then `Err(Outcome::Passed)`.
    pub fn run(&self, mut command: Command, launch: &Launch, watch: &Watch) -> Result<(Ended, Ending)> {
        let stdout_log = launch.folder.join("stdout.log");
        // The conversation writes a line for each test between those of the host, as the console would.
        let (output, lines) = io::pipe().doing("write", &stdout_log)?;
        command.stdout(lines.try_clone().doing("write", &stdout_log)?);

        let stream = OnceLock::new();
        let over_at = OnceLock::new();
        let patience = if launch.probes.is_empty() { PATIENCE } else { PATIENCE_WITH_PROBES };
        let lingers = || over_at.get().is_some_and(|moment: &Instant| moment.elapsed() > patience);
        let stop = || (watch.stop)().or_else(|| lingers().then_some(Outcome::Passed));
        thread::scope(|scope| {
            let talk = scope.spawn(|| {
                let accepted = self.listener.accept().map(|(accepted, _)| stream.get_or_init(|| accepted));
                let conversation = accepted.and_then(|stream| Conversation::new(stream, &self.request, lines));
                let ending = conversation.map_or(Ending::NeedsConsole, Conversation::hold);
                over_at.get_or_init(Instant::now);
                ending
            });
            let watch = Watch { stop: &stop, ..*watch };
            let ended = watch.run_into(command, output, &stdout_log, &launch.folder.join("stderr.log"));

            // The host is gone, so the conversation must wait neither for its next message nor for it to connect.
            let _ = match stream.get() {
                Some(stream) => stream.shutdown(Shutdown::Both),
                None => TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).map(drop),
            };
            Ok((ended?, talk.join().expect("the conversation does not panic")))
        })
    }
}
