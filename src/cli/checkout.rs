//! The flags and values by which the commands for snapshots and checkpoints name a checkout, a commit or a hash.

use camino::Utf8PathBuf;
use clap::Args;

use crate::{commands::protocols::checkout::CheckoutOptions, sys::Digest};

#[derive(Args)]
pub struct CheckoutArgs {
    /// The folder whose projects count [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<Utf8PathBuf>,
    #[command(flatten)]
    dotnet: DotnetArgs,
}

#[derive(Args)]
pub struct DotnetArgs {
    /// The dotnet program to ask for the versions of the SDKs [default: the one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    dotnet_command: Option<Utf8PathBuf>,
}

impl CheckoutArgs {
    pub fn options(self) -> CheckoutOptions {
        self.dotnet.options(self.workspace)
    }
}

impl DotnetArgs {
    pub fn options(self, workspace: Option<Utf8PathBuf>) -> CheckoutOptions {
        CheckoutOptions { workspace, dotnet: self.dotnet_command }
    }
}

pub fn digest(text: &str) -> Result<Digest, &'static str> {
    text.trim().trim_start_matches("sha256:").parse()
}
