//! Stops a build's private compiler server, while the caller goes on with what was built.

use std::{
    env,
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
    pub fn begin(dotnet: &Dotnet, scope: ProcessScope, sdk: &Utf8Path, server: &str) -> Self {
        // With `sdk.paths` in global.json, only the SDK's own installation may have the runtime for its compiler.
        let host = sdk.ancestors().nth(2).map(|root| root.join("dotnet").with_extension(env::consts::EXE_EXTENSION));
        let own = host.filter(|host| host.is_file()).map(Dotnet::at);
        let mut command = own.as_ref().unwrap_or(dotnet).command();
        let start = Instant::now();
        command.arg(sdk.join("Roslyn/bincore/VBCSCompiler.dll")).args(["-shutdown", &format!("-pipename:{server}")]);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self(Some(thread::spawn(move || {
            let _ = scope.spawn(command).and_then(|mut tree| tree.wait(|_| start.elapsed() > PATIENCE));
        })))
    }
}

impl Drop for Shutdown {
    fn drop(&mut self) {
        if let Some(stopping) = self.0.take() {
            let _ = stopping.join();
        }
    }
}
