//! Which cache a command uses.

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    formats::workflow::AnalysisCache,
    git::Repository,
    sys::{self, Cache, Error, Result},
};

#[derive(Clone, Debug, Default)]
pub struct CacheOptions {
    /// The user's cache folder, if none.
    pub directory: Option<Utf8PathBuf>,
    /// Where parsed code is kept in its place, for other clones to use too.
    pub shared: Option<Utf8PathBuf>,
    pub off: bool,
    /// Whether a cache that cannot be written is an error.
    pub required: bool,
}

impl CacheOptions {
    /// What a run root keeps for its later stages. They parse no code, and so need no shared folder.
    pub fn record(&self) -> Result<AnalysisCache> {
        let directory = self.directory.as_deref().map(sys::absolute).transpose()?;
        Ok(AnalysisCache { directory, off: self.off, required: self.required })
    }

    pub fn from_record(record: &AnalysisCache) -> Self {
        Self { directory: record.directory.clone(), shared: None, off: record.off, required: record.required }
    }

    /// The worktrees of a repository share their entries. A folder that the user names may be carried to another
    /// machine, so nothing in it is tied to a path.
    pub fn open(&self, repository: &Repository) -> Result<Cache> {
        let cache = match &self.directory {
            _ if self.off => return Ok(Cache::default()),
            Some(directory) => Cache::at(&sys::absolute(directory)?),
            None => Cache::of_user().scoped(&repository.common_directory()),
        };
        let refusal = |cause| Error::usage(format!("a cache is required, but {cause}; name another --cache-directory"));
        if self.required && !cache.is_on() {
            return Err(refusal("this user has no cache folder".to_owned()));
        }
        if self.required {
            cache.open().map_err(|fault| refusal(format!("etp {fault}")))?;
        }
        match &self.shared {
            Some(folder) => Ok(cache.sharing(Cache::at(&outside_worktrees(folder, repository)?))),
            None => Ok(cache),
        }
    }
}

/// A folder in a worktree goes when that is cleaned or removed, while others are using it.
fn outside_worktrees(folder: &Utf8Path, repository: &Repository) -> Result<Utf8PathBuf> {
    let folder = sys::future_path(folder)?;
    let listing = repository.git(&["worktree", "list", "--porcelain"])?;
    let mut worktrees = listing.lines().filter_map(|line| sys::real_path(line.strip_prefix("worktree ")?.into()).ok());
    match worktrees.find(|worktree| folder.starts_with(worktree)) {
        Some(worktree) => {
            Err(Error::usage(format!("the shared cache {folder} lies in {worktree}; name a folder outside")))
        }
        None => Ok(folder),
    }
}
