//! The arguments that make a runner tell what it does: a line for each test, and that it waits for a debugger.

use std::env;

use super::dialect::{Host, Launch};
use crate::sys;

/// Empty for a runner that may be too old to know them. They only serve to show progress, and such a runner would
/// refuse to start.
pub fn arguments(launch: &Launch) -> Vec<String> {
    let holds = |assembly: &str, text: &[u8]| {
        let bytes = sys::read(&launch.module.with_file_name(assembly)).unwrap_or_default();
        memchr::memmem::find(&bytes, text).is_some()
    };
    let words: &[&str] = match launch.host() {
        Host::VsTest => &["--logger:console;verbosity=normal"],
        Host::Xunit if holds("xunit.v3.runner.common.dll", &sys::encode_utf16("choose a reporter")) => {
            &["-reporter", "verbose"]
        }
        Host::Mtp
            if !launch.start.arguments.iter().any(|argument| argument.starts_with("--output"))
                && holds("Microsoft.Testing.Platform.dll", b"TerminalTestReporterCommandLineOptionsProvider") =>
        {
            &["--output", "Detailed"]
        }
        _ => &[],
    };
    let waits = (launch.host() == Host::Xunit && wants_debugger(launch)).then_some(&"-waitForDebugger");
    words.iter().chain(waits).map(|&word| word.to_owned()).collect()
}

/// xUnit's own runner does not read the variables that make the hosts of `dotnet test` wait for a debugger.
fn wants_debugger(launch: &Launch) -> bool {
    ["VSTEST_HOST_DEBUG", "TESTINGPLATFORM_WAIT_ATTACH_DEBUGGER"].into_iter().any(|variable| {
        let own = launch.fragment.environment.iter().find(|(name, _)| *name == variable);
        own.map(|(_, value)| value.clone()).or_else(|| env::var(variable).ok()).is_some_and(|value| value == "1")
    })
}
