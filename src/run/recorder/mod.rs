//! Records what the tests of a process use.
//!
//! Two small programs go into the process, both named by variables. The `profiler` adds probes to methods in memory. The
//! `hook`, in C#, is what the probes call: it follows each test across threads, and writes a trace when the process ends.

mod launch;
mod trace_file;

use std::{env, ffi::OsString, fs};

use camino::{Utf8Path, Utf8PathBuf};

use super::Standby;
use crate::{
    formats::{
        probes::{PLAN_VARIABLE, ProbePlan, TRACE_EXTENSION},
        trace::Trace,
    },
    model::test_result::TestResult,
    msbuild::{self, Dotnet},
    sys::{self, Cache, Error, IoContext, Result, TemporaryFolder},
};

/// Empty if build.rs could not link it.
const PROFILER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/profiler"));
/// The profiler answers to any class, but the runtime wants one named.
const PROFILER_CLASS: &str = "{6e1b1d0a-7c59-4f0e-9d53-2a8f6c4be7a1}";
const HOOK: &str = "etp_hook.dll";
/// In the folder of an attempt.
const TRACES_FOLDER: &str = "traces";
/// In the folder of the traces.
pub(super) const PLAN_FILE: &str = "probes.txt";
const HOOKS_VARIABLE: &str = "DOTNET_STARTUP_HOOKS";

pub const HOOK_SOURCES: [(&str, &str); 10] = [
    ("Activity.cs", include_str!("hook/Activity.cs")),
    ("Calls.cs", include_str!("hook/Calls.cs")),
    ("Frame.cs", include_str!("hook/Frame.cs")),
    ("Observation.cs", include_str!("hook/Observation.cs")),
    ("Observer.cs", include_str!("hook/Observer.cs")),
    ("Probe.cs", include_str!("hook/Probe.cs")),
    ("Profiler.cs", include_str!("hook/Profiler.cs")),
    ("Scope.cs", include_str!("hook/Scope.cs")),
    ("StartupHook.cs", include_str!("hook/StartupHook.cs")),
    ("TraceFile.cs", include_str!("hook/TraceFile.cs")),
];

/// Says what to record in the processes of each test assembly.
pub trait Recorder: Sync {
    /// None if it is to run without probes.
    fn plan(&self, module: &Utf8Path) -> Option<(&Kit, ProbePlan)>;

    /// Whether the probes may be why one of these tests failed.
    fn may_have_disturbed(&self, module: &Utf8Path, trace: Option<&Trace>, rows: &[TestResult]) -> bool;

    /// The hosts that were started with probes ahead of time.
    fn standby(&self) -> Option<&Standby>;
}

/// What came of recording one attempt.
#[derive(Default)]
pub struct Recorded {
    /// None if the runtime took no probes, or a process ended without its trace.
    pub trace: Option<Trace>,
    /// The rows that failed with probes, if the attempt was then made again without. The trace says nothing of them.
    pub disturbed: Vec<TestResult>,
    /// Whether the runner may have stopped at a failure, and so have run only some cases of another test.
    pub may_be_partial: bool,
}

/// The profiler and the hook, in a folder where processes can load them.
pub struct Kit {
    folder: Utf8PathBuf,
}

/// Why no test can be recorded here, if that is so.
pub fn obstacle() -> Option<&'static str> {
    let is = |name, value: &str| env::var_os(name).is_some_and(|own| own == value);
    if PROFILER.is_empty() {
        Some("this etp was built without its profiler")
    } else if is("CORECLR_ENABLE_PROFILING", "1") || is("DOTNET_ENABLE_PROFILING", "1") {
        Some("the environment names another profiler, and a process takes only one")
    } else if is("DOTNET_EnableDiagnostics", "0") || is("DOTNET_EnableDiagnostics_Profiler", "0") {
        Some("DOTNET_EnableDiagnostics turns profilers off")
    } else {
        None
    }
}

/// Whether a target framework is .NET 6 or later. Older class libraries open files in other places.
pub fn takes_probes(framework: &str) -> bool {
    let major =
        framework.to_lowercase().strip_prefix("net").and_then(|rest| rest.split_once('.')?.0.parse::<u32>().ok());
    major.is_some_and(|major| major >= 6)
}

/// Compiles the hook if that has not been done, so that the first test need not wait. A fault is told when it is needed.
pub fn prepare(dotnet: &Dotnet, workspace: &Utf8Path) {
    if obstacle().is_none() {
        let _ = hook(dotnet, workspace);
    }
}

impl Kit {
    pub fn provide(dotnet: &Dotnet, workspace: &Utf8Path, folder: &Utf8Path) -> Result<Self> {
        let kit = Self { folder: sys::absolute(folder)? };
        fs::create_dir_all(folder).doing("create", folder)?;
        for (file, bytes) in [(kit.profiler(), PROFILER), (folder.join(HOOK), &hook(dotnet, workspace)?)] {
            // A host on standby may have loaded it.
            if !fs::read(&file).is_ok_and(|held| held == bytes) {
                fs::write(&file, bytes).doing("write", &file)?;
            }
        }
        Ok(kit)
    }

    /// The hook finds it beside itself, by the name that the system gives a library.
    fn profiler(&self) -> Utf8PathBuf {
        self.folder.join(format!("{}etp_profiler{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX))
    }

    /// Puts the plan in a new folder, and returns the variables that have a process follow it and leave its trace there.
    /// `own_hooks` are those that the process would have had.
    pub fn variables(
        &self,
        plan: &ProbePlan,
        folder: &Utf8Path,
        own_hooks: Option<OsString>,
    ) -> Result<Vec<(&'static str, OsString)>> {
        let file = folder.join(PLAN_FILE);
        fs::create_dir_all(folder).doing("create", folder)?;
        fs::write(&file, plan.to_text()).doing("write", &file)?;
        let own_hooks = own_hooks.iter().flat_map(env::split_paths);
        let hooks = env::join_paths([self.folder.join(HOOK).into()].into_iter().chain(own_hooks));
        Ok(vec![
            (PLAN_VARIABLE, file.into()),
            (HOOKS_VARIABLE, hooks.map_err(|error| Error::file(&self.folder, error))?),
            ("CORECLR_ENABLE_PROFILING", "1".into()),
            ("CORECLR_PROFILER", PROFILER_CLASS.into()),
            ("CORECLR_PROFILER_PATH", self.profiler().into()),
            // VSTest kills its test host 100 ms after the last test, which may be before the trace is written.
            ("VSTEST_TESTHOST_SHUTDOWN_TIMEOUT", "5000".into()),
        ])
    }
}

/// The startup hooks that a command would get.
pub(super) fn own_hooks(command: &std::process::Command) -> Option<OsString> {
    let set = command.get_envs().find(|(name, _)| *name == HOOKS_VARIABLE).and_then(|(_, value)| value);
    set.map(Into::into).or_else(|| env::var_os(HOOKS_VARIABLE)).filter(|hooks| !hooks.is_empty())
}

/// Moves the folder in which a host from the standby has left its trace to the folder of its attempt. If that fails, the
/// tests have no trace.
pub(super) fn adopt_traces(folder: &Utf8Path, attempt: &Utf8Path) {
    let traces = attempt.join(TRACES_FOLDER);
    let _ = fs::remove_dir_all(&traces).and_then(|()| fs::rename(folder, traces));
}

/// The traces of all processes that were given the folder, as one. None if there is none, or if one is not whole.
fn collect(folder: &Utf8Path, plan: &ProbePlan) -> Option<Trace> {
    let mut trace = Trace::default();
    for entry in folder.read_dir_utf8().ok()? {
        let file = entry.ok()?.into_path();
        if file.extension() == Some(TRACE_EXTENSION) {
            let read = trace_file::add(&mut trace, &sys::read(&file).ok()?, plan.methods.len());
            read.inspect_err(|fault| tracing::debug!(%file, %fault, "the trace is not whole")).ok()?;
        }
    }
    (!trace.scopes.is_empty()).then_some(trace)
}

/// Kept in the user's own cache only: a cache that others write must not supply code to run.
fn hook(dotnet: &Dotnet, workspace: &Utf8Path) -> Result<Vec<u8>> {
    let cache = Cache::of_user();
    let key = ("hook", HOOK_SOURCES);
    if let Some(bytes) = cache.get_bytes(&key) {
        return Ok(bytes);
    }
    let sdk = dotnet.sdk(workspace)?;
    let folder = TemporaryFolder::new()?;
    // Compiled for .NET Standard, it loads on any runtime that a test project may target.
    let options = ["-target:library", "-unsafe"];
    let references = [sdk.directory.join("ref/netstandard.dll")];
    let assembly = folder.path().join(HOOK);
    msbuild::compile(&dotnet.hosting(&sdk), &sdk, &HOOK_SOURCES, &references, &options, &assembly)?;
    let bytes = sys::read(&assembly)?;
    cache.put_bytes(&key, &bytes);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use crate::formats::probes::{Observation, Probe};

    /// The members of the one enum in a C# file.
    fn members(source: &str) -> Vec<&str> {
        let body = source.split_once("enum ").unwrap().1.split(['{', '}']).nth(1).unwrap();
        body.split(',').map(str::trim).filter(|member| !member.is_empty()).collect()
    }

    #[test]
    fn the_hook_numbers_observations_and_roles_as_etp_does() {
        let observations = (0..).map_while(Observation::from_number).map(|it| format!("{it:?}"));
        assert_eq!(members(include_str!("hook/Observation.cs")), Vec::from_iter(observations));
        let roles = [
            ("Keeps", Probe::KEEPS),
            ("Delegate", Probe::DELEGATE),
            ("Owns", Probe::OWNS),
            ("OwnsIfFree", Probe::OWNS_IF_FREE),
            ("Test", Probe::TEST),
            ("ByClass", Probe::BY_CLASS),
            ("Flows", Probe::FLOWS),
            ("ReturnsTask", Probe::RETURNS_TASK),
            ("OutlivesReturn", Probe::OUTLIVES_RETURN),
            ("InThis", Probe::IN_THIS),
            ("Makes", Probe::MAKES),
            ("ByMaker", Probe::BY_MAKER),
        ];
        assert_eq!(members(include_str!("hook/Probe.cs")), roles.map(|(name, flag)| format!("{name} = {flag}")));
    }
}
