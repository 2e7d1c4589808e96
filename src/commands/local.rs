//! `etp local`: looks after the files of local runs.

use camino::Utf8PathBuf;

use super::{
    output,
    protocols::{Answer, checkout::commit_id},
    workflow::{gc, roots},
};
use crate::{
    git::Repository,
    report,
    reuse::local_baseline,
    sys::{Error, Result},
};

pub struct GcOptions {
    /// The work root to collect. If there is none, all in the user's cache folder are.
    pub root: Option<Utf8PathBuf>,
    pub max_bytes: u64,
    pub dry_run: bool,
}

/// Whether `gc` removed all that it meant to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collected {
    Fully,
    Partly,
}

pub struct ImportOptions {
    pub evidence_zip: Utf8PathBuf,
    pub workspace: Option<Utf8PathBuf>,
    pub expected_commit: Option<String>,
    /// The folder to keep the baseline in, in place of the work root.
    pub shared_cache_root: Option<Utf8PathBuf>,
    /// Where to write a copy of the receipt.
    pub receipt: Option<Utf8PathBuf>,
}

/// Deletes the build outputs that were used longest ago, and lists them.
pub fn gc(options: &GcOptions) -> Result<Collected> {
    let found = gc::collect(options.root.as_deref(), options.max_bytes, options.dry_run)?;
    let verb = if options.dry_run { "Would free" } else { "Freed" };
    let mut text = String::new();
    for (root, bytes) in &found.removed {
        text += &format!("{verb} {bytes} bytes in {root}\n");
    }
    for (root, reason) in &found.skipped {
        text += &format!("Kept {root}: {reason}\n");
    }
    text += &format!("Build outputs: {} bytes before, {} after\n", found.bytes_before, found.bytes_after);
    report::print(text)?;
    for error in &found.failed {
        report::tell(format!("error: {error}"));
    }
    Ok(if found.failed.is_empty() { Collected::Fully } else { Collected::Partly })
}

/// Keeps the baseline of a CI run, and prints its folder.
pub fn import_baseline(options: &ImportOptions) -> Result<Answer> {
    let repository = Repository::open(options.workspace.as_deref())?;
    let expected = options.expected_commit.as_ref().map(|name| commit_id(&repository, name)).transpose()?;
    let cache = roots::work_root(options.shared_cache_root.as_deref(), repository.workspace())?;
    let imported = match local_baseline::import(&options.evidence_zip, expected.as_deref(), &cache) {
        Ok(imported) => imported,
        // A fault in the content of the ZIP, or of an earlier import, declines it. A fault of the machine is an error.
        Err(refusal @ Error::File { .. }) => {
            report::tell(format!("error: {refusal}"));
            return Ok(Answer::Declined);
        }
        Err(error) => return Err(error),
    };
    output::write(options.receipt.as_deref(), &imported.receipt)?;
    report::print(format!("{}\n", imported.folder))?;
    Ok(Answer::Accepted)
}
