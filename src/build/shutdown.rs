//! Stops a build's private compiler server, while the caller goes on with what was built.

use std::{
    process::Stdio,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use camino::Utf8Path;

use crate::{msbuild::Dotnet, sys::ProcessScope};

const PATIENCE: Duration = Duration::from_secs(3);

/// Dropping it waits until no process of the build is left.
#[derive(Debug)]
pub struct Shutdown(Option<JoinHandle<()>>);

impl Shutdown {
    /// The scope would end the server anyway, but one that is asked to stop removes its socket.
    pub(super) fn begin(dotnet: &Dotnet, scope: ProcessScope, sdk: &Utf8Path, server: &str) -> Self {
        let (mut command, start) = (dotnet.command(), Instant::now());
        command.arg(sdk.join("Roslyn/bincore/VBCSCompiler.dll")).args(["-shutdown", &format!("-pipename:{server}")]);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self(Some(thread::spawn(move || {
            let _ = scope.spawn(command).and_then(|mut tree| tree.wait(|_| start.elapsed() > PATIENCE));
        })))
    }
}

impl Drop for Shutdown {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}
