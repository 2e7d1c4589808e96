//! Finds `dotnet`, and the SDK that it picks in a folder.

use std::{
    env,
    process::{Command, Stdio},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::GlobalJson;
use crate::sys::{self, Cache, Error, Result, Stamp};

const QUIET: [&str; 4] = [
    "DOTNET_CLI_TELEMETRY_OPTOUT",
    "TESTINGPLATFORM_TELEMETRY_OPTOUT",
    "DOTNET_NOLOGO",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
];

#[derive(Clone, Debug)]
pub struct Dotnet {
    program: Utf8PathBuf,
    /// The host of the installation, where `program` is known to be only a launcher of it.
    host: Option<Utf8PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sdk {
    pub version: String,
    /// The folder of MSBuild.dll.
    pub directory: Utf8PathBuf,
    /// Whether `sdk.paths` in global.json chose it, so that `dotnet`'s own installation may lack its runtime.
    pub is_from_sdk_paths: bool,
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
            .map(Self::at)
            .ok_or_else(|| {
                Error::usage(
                    "dotnet is not on PATH or in DOTNET_ROOT; install a .NET SDK from https://dot.net/download",
                )
            })
    }

    /// The program at that path, as a flag may give it.
    pub fn at(program: Utf8PathBuf) -> Self {
        Self { program, host: None }
    }

    /// The same, knowing the installation that holds a folder's SDK. `dotnet` is asked only where that can be another
    /// than its own: under `sdk.paths`, or if it is a launcher such as a script or a snap.
    pub fn installed_for(&self, folder: &Utf8Path) -> Result<Self> {
        if !GlobalJson::nearest(folder)?.has_sdk_paths && self.real_path().with_file_name("shared").is_dir() {
            return Ok(self.clone());
        }
        let sdk = self.sdk(folder)?;
        Ok(Self { host: Some(sdk.host()), ..self.hosting(&sdk) })
    }

    /// What can run the programs of an SDK.
    pub fn hosting(&self, sdk: &Sdk) -> Self {
        if sdk.is_from_sdk_paths && sdk.host().is_file() { Self::at(sdk.host()) } else { self.clone() }
    }

    /// Tells one installation from another.
    pub fn real_path(&self) -> Utf8PathBuf {
        let host = self.host.as_ref().unwrap_or(&self.program);
        sys::real_path(host).unwrap_or_else(|_| host.clone())
    }

    /// `dotnet`, with telemetry and banners off.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.envs(QUIET.map(|name| (name, "1"))).stdin(Stdio::null());
        command
    }

    /// Asks `dotnet`, so that global.json counts exactly as it does for a build.
    pub fn sdk(&self, folder: &Utf8Path) -> Result<Sdk> {
        let pin = GlobalJson::nearest(folder)?;
        let output = sys::output(self.command().arg("--info").current_dir(folder).env("DOTNET_CLI_UI_LANGUAGE", "en"))
            .map_err(|error| Error::program("dotnet", format!("cannot start {} ({error})", self.program)))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let Some(directory) = text.lines().find_map(|line| line.trim().strip_prefix("Base Path:")) else {
            return Err(self.no_sdk(pin.file, &text));
        };
        let directory = sys::real_path(directory.trim().as_ref())?;
        Ok(Sdk {
            version: directory.file_name().unwrap_or_default().to_owned(),
            directory,
            is_from_sdk_paths: pin.has_sdk_paths,
        })
    }

    /// The same answer, from the user's cache while global.json and the installed SDKs stay as they are.
    pub fn remembered_sdk(&self, folder: &Utf8Path) -> Result<Sdk> {
        let pin = GlobalJson::nearest(folder)?;
        let installed = self.real_path().with_file_name("sdk");
        let Some(stamp) = Stamp::of(&installed).filter(|_| !pin.has_sdk_paths) else { return self.sdk(folder) };
        let cache = Cache::of_user();
        let key = ("sdk", &installed, stamp, pin.file.map(|file| sys::read(&file)).transpose()?);
        if let Some(sdk) = cache.get(&key) {
            return Ok(sdk);
        }
        self.sdk(folder).inspect(|sdk| cache.put(&key, sdk))
    }

    fn no_sdk(&self, pin: Option<Utf8PathBuf>, info: &str) -> Error {
        let listed = info.lines().skip_while(|line| !line.contains("SDKs installed")).skip(1);
        let versions: Vec<_> = listed.map_while(|line| Some(line.trim().split_once(" [")?.0)).collect();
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
    /// The `dotnet` of its own installation.
    pub fn host(&self) -> Utf8PathBuf {
        self.dotnet_root().join(format!("dotnet{}", env::consts::EXE_SUFFIX))
    }

    /// The folder of the installation, which holds `sdk` and `shared`.
    pub fn dotnet_root(&self) -> &Utf8Path {
        self.directory.ancestors().nth(2).unwrap_or(&self.directory)
    }
}
