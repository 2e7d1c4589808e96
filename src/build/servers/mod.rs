//! The processes that stay warm between local builds, and how etp asks the compiler server for a compilation.
//!
//! They are the ones that `dotnet build` starts and uses, so they end when idle or on `dotnet build-server shutdown`.

#[cfg(unix)]
mod socket;

use std::fs;

use camino::Utf8Path;

use crate::{
    msbuild::{Dotnet, Sdk},
    sys::{self, IoContext, ProcessScope, Result},
};

/// Which servers a build shares with other builds.
#[derive(Clone, Debug, Default)]
pub struct Servers {
    /// The name of the compiler server, unless it is the SDK's usual one.
    pub compiler: Option<String>,
    pub reuses_nodes: bool,
}

impl Servers {
    /// How the name of each compiler server starts that only etp uses.
    pub const OWN_PREFIX: &str = "etp-compiler-";
}

/// The name of a compiler server. None stands for the SDK's usual one.
type ServerName<'a> = Option<&'a str>;

pub(super) struct CompilerRequest<'a> {
    pub dotnet: &'a Dotnet,
    pub sdk: &'a Sdk,
    /// If none, the compiler runs in a process of its own.
    pub server: Option<ServerName<'a>>,
    /// The folder that the arguments' paths start from.
    pub folder: &'a Utf8Path,
    /// A file with the arguments.
    pub response_file: &'a Utf8Path,
}

pub(super) struct CompilerAnswer {
    pub succeeded: bool,
    pub messages: String,
}

impl CompilerRequest<'_> {
    pub fn run(&self) -> Result<CompilerAnswer> {
        let arguments = ["/noconfig".to_owned(), format!("@{}", self.response_file)];
        #[cfg(unix)]
        if let Some(answer) = self.server.and_then(|name| socket::compile(self, name, &arguments)) {
            return Ok(answer);
        }
        // The compiler's own client starts the server if none runs, and does the work itself if the server will not.
        let mut command = self.dotnet.hosting(self.sdk).command();
        command.arg("exec").arg(self.sdk.directory.join("Roslyn/bincore/csc.dll")).args(arguments);
        command.current_dir(self.folder).env("DOTNET_HOST_PATH", self.sdk.host());
        let scope = match self.server {
            Some(name) => {
                command.arg(name.map_or("/shared".to_owned(), |name| format!("/shared:{name}")));
                ProcessScope::sparing_servers()?
            }
            None => ProcessScope::new()?,
        };
        let log = self.response_file.with_extension("log");
        let status = scope.finish("the C# compiler", command, &log)?;
        let messages = sys::decode_text(&fs::read(&log).doing("read", &log)?).into_owned();
        Ok(CompilerAnswer { succeeded: status.success(), messages })
    }
}
