//! The flags and values by which the commands for snapshots and checkpoints name a checkout, a commit or a hash.

use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;

use crate::{
    commands::ci,
    git::Repository,
    model::CommitId,
    msbuild::Dotnet,
    sys::{self, Digest, Result},
};

#[derive(Args)]
pub struct CheckoutArgs {
    /// The folder whose projects count [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    pub workspace: Option<Utf8PathBuf>,
    #[command(flatten)]
    pub dotnet: DotnetArgs,
}

#[derive(Args)]
pub struct DotnetArgs {
    /// The dotnet program to ask for the versions of the SDKs [default: the one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    dotnet_command: Option<Utf8PathBuf>,
}

impl CheckoutArgs {
    pub fn open(&self) -> Result<Repository> {
        Repository::open(self.workspace.as_deref())
    }
}

impl DotnetArgs {
    pub fn locate(&self) -> Result<Dotnet> {
        // The SDK is asked in other folders than the current one.
        let resolve = |program: &Utf8Path| if program.is_file() { sys::absolute(program) } else { Ok(program.into()) };
        self.dotnet_command.as_deref().map_or_else(Dotnet::locate, |program| resolve(program).map(Dotnet::at))
    }

    pub fn graph_fingerprint(&self, repository: &Repository) -> Result<Digest> {
        Ok(ci::graph_fingerprint(repository.workspace(), &self.locate()?)?.fingerprint)
    }
}

/// A full id need not be in this clone.
pub fn commit_id(repository: &Repository, name: &str) -> Result<CommitId> {
    let is_id = matches!(name.len(), 40 | 64) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(name.to_ascii_lowercase().into()) } else { repository.commit(name) }
}

pub fn digest(text: &str) -> Result<Digest, &'static str> {
    text.trim().trim_start_matches("sha256:").parse()
}
