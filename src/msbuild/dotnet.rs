//! Finds `dotnet`, and the SDK that it picks in a folder.

use std::{
    env,
    process::{Command, Stdio},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::{self, Error, Result};

const QUIET: [&str; 4] = [
    "DOTNET_CLI_TELEMETRY_OPTOUT",
    "TESTINGPLATFORM_TELEMETRY_OPTOUT",
    "DOTNET_NOLOGO",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
];

#[derive(Clone, Debug)]
pub struct Dotnet {
    program: Utf8PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sdk {
    pub version: String,
    /// The folder of MSBuild.dll.
    pub directory: Utf8PathBuf,
}

impl Dotnet {
    /// The one on PATH, else the one in `DOTNET_ROOT`. Starts no process.
    pub fn locate() -> Result<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path)
            .filter(|folder| folder.is_absolute())
            .chain(env::var_os("DOTNET_ROOT").map(Into::into))
            .filter_map(|folder| Utf8PathBuf::try_from(folder.join(format!("dotnet{}", env::consts::EXE_SUFFIX))).ok())
            .find(|program| program.is_file())
            .map(|program| Self { program })
            .ok_or_else(|| {
                Error::usage(
                    "dotnet is not on PATH or in DOTNET_ROOT; install a .NET SDK from https://dot.net/download",
                )
            })
    }

    /// The program at that path, as a flag may give it.
    pub fn at(program: Utf8PathBuf) -> Self {
        Self { program }
    }

    /// Tells one installation from another.
    pub fn real_path(&self) -> Utf8PathBuf {
        sys::real_path(&self.program).unwrap_or_else(|_| self.program.clone())
    }

    /// `dotnet`, with telemetry and banners off.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.envs(QUIET.map(|name| (name, "1"))).stdin(Stdio::null());
        command
    }

    /// Asks `dotnet`, so that global.json counts exactly as it does for a build.
    pub fn sdk(&self, folder: &Utf8Path) -> Result<Sdk> {
        let output = sys::output(self.command().arg("--info").current_dir(folder).env("DOTNET_CLI_UI_LANGUAGE", "en"))
            .map_err(|error| Error::program("dotnet", format!("cannot start {} ({error})", self.program)))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let Some(directory) = text.lines().find_map(|line| line.trim().strip_prefix("Base Path:")) else {
            return Err(self.no_sdk(folder, &text));
        };
        let directory = sys::real_path(directory.trim().as_ref())?;
        Ok(Sdk { version: directory.file_name().unwrap_or_default().to_owned(), directory })
    }

    fn no_sdk(&self, folder: &Utf8Path, info: &str) -> Error {
        let listed = info.lines().skip_while(|line| !line.contains("SDKs installed")).skip(1);
        let versions: Vec<_> = listed.map_while(|line| Some(line.trim().split_once(" [")?.0)).collect();
        let pin = folder.ancestors().map(|folder| folder.join("global.json")).find(|file| file.is_file());
        if let Some(Err(malformed)) = pin.as_deref().map(sys::read_settings::<serde_json::Value>) {
            return malformed;
        }
        match pin {
            Some(file) if !versions.is_empty() => Error::file(
                file,
                format!(
                    "asks for a .NET SDK that is not installed (found: {}); install it from https://dot.net/download, \
                     or change the file",
                    versions.join(", ")
                ),
            ),
            _ => Error::usage(format!("{} has no .NET SDK; install one from https://dot.net/download", self.program)),
        }
    }
}

impl Sdk {
    /// The folder of the installation, which holds `sdk` and `shared`.
    pub fn dotnet_root(&self) -> &Utf8Path {
        self.directory.ancestors().nth(2).unwrap_or(&self.directory)
    }
}
