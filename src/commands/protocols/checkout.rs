//! What the commands for snapshots and checkpoints need to know of the checkout that they run in.

use camino::Utf8PathBuf;

use crate::{
    commands::ci,
    formats::checkpoint::Fingerprints,
    git::Repository,
    model::CommitId,
    msbuild::Dotnet,
    pipeline::{Context, ContextOptions, Events, plan::Survey},
    reuse::built::Surveyed,
    sys::{Digest, Result},
};

#[derive(Clone, Debug)]
pub struct CheckoutOptions {
    pub workspace: Option<Utf8PathBuf>,
    /// The program to ask for the versions of the SDKs, in place of the one on PATH.
    pub dotnet: Option<Utf8PathBuf>,
}

impl CheckoutOptions {
    pub(super) fn open(&self) -> Result<Repository> {
        Repository::open(self.workspace.as_deref())
    }

    pub(super) fn dotnet(&self) -> Result<Dotnet> {
        ci::named_dotnet(self.dotnet.as_deref())
    }

    pub(super) fn graph_fingerprint(&self, repository: &Repository) -> Result<Digest> {
        Ok(ci::graph_fingerprint(repository.workspace(), &self.dotnet()?)?.fingerprint)
    }

    pub(super) fn fingerprints(&self, repository: &Repository) -> Result<Fingerprints> {
        ci::baseline::fingerprints(repository.workspace(), &self.dotnet()?)
    }
}

/// Evaluates the projects of the commit that is checked out.
pub(super) fn survey(context: &ContextOptions) -> Result<Surveyed> {
    let Survey { diff, graph, .. } = Survey::of_head(&Context::open(context, Events::to_terminal())?)?;
    Ok(Surveyed { repository: diff.repository.clone(), graph })
}

/// The commit that a name stands for. A full id is taken as it is, since that commit need not be in this clone.
pub fn commit_id(repository: &Repository, name: &str) -> Result<CommitId> {
    let is_id = matches!(name.len(), 40 | 64) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(name.to_ascii_lowercase().into()) } else { repository.commit(name) }
}
