//! `etp cache`: shows and clears what etp keeps in the user's cache folder.

use std::fs;

use camino::Utf8Path;
use indicatif::HumanBytes;
use walkdir::WalkDir;

use super::{
    local::{self, Collected, GcOptions},
    workflow::roots,
};
use crate::{
    report, run,
    sys::{self, Cache, IoContext, Lock, Result},
};

pub fn show() -> Result<()> {
    let folder = sys::require_user_cache_folder()?;
    let limit = HumanBytes(Cache::MOST_BYTES);
    let parts = [
        (folder.join(Cache::FOLDER), format!("recorded results, projects, parsed code and builds; at most {limit}")),
        (folder.join(run::RUNS_FOLDER), "the logs of each checkout's last run".to_owned()),
        (roots::storage()?, "the outputs of workflow runs and local builds".to_owned()),
    ];
    let mut text = format!("{folder}\n");
    for (part, meaning) in parts {
        text += &format!("{:>12}  {meaning}\n", HumanBytes(size(&part)).to_string());
    }
    report::print(text)
}

/// What a running etp is using stays.
pub fn clear() -> Result<Collected> {
    let folder = sys::require_user_cache_folder()?;
    let before = size(&folder);
    Cache::of_user().clear();
    for checkout in folder.join(run::RUNS_FOLDER).read_dir_utf8().into_iter().flatten().flatten() {
        // The lock shows that etp made the folder.
        let lock = checkout.path().join(run::LOCK_FILE);
        let logs = checkout.path().join(run::LAST_RUN_FOLDER);
        if lock.is_file()
            && logs.is_dir()
            && let Some(_held) = Lock::try_acquire(&lock)?
        {
            fs::remove_dir_all(&logs).doing("delete", &logs)?;
        }
    }
    let collected = local::gc(&GcOptions { root: None, max_bytes: 0, dry_run: false })?;
    report::print(format!("Freed {} in all\n", HumanBytes(before.saturating_sub(size(&folder)))))?;
    Ok(collected)
}

fn size(folder: &Utf8Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum()
}
