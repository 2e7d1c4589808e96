//! Frees the space of local builds and old runs. Only a folder with etp's marker is touched, and no link is followed.

use std::{cmp::Reverse, fs, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::{
    local::{HOLDER, LEASE},
    roots::{self, MARKER, RootKind},
    run::LOCK,
};
use crate::{
    formats::workflow::layout,
    reuse::run_root::RunRoot,
    sys::{self, Error, IoContext, Lock, Result},
};

/// Outputs are moved here before they are deleted, so that no build meets half of them.
const EVICTED: &str = "evicted";

#[derive(Debug, Default)]
pub struct Collection {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub removed: Vec<(Utf8PathBuf, u64)>,
    /// Each with the reason.
    pub skipped: Vec<(Utf8PathBuf, &'static str)>,
    pub failed: Vec<Error>,
}

/// Those of a local build or of a finalized run.
struct Outputs {
    root: Utf8PathBuf,
    /// The name of the lock that a build in this root holds.
    lock: &'static str,
    used_at: Option<SystemTime>,
    bytes: u64,
}

/// Evicts the least recently used outputs until the rest fit. `root` is a work root, or a folder of them.
pub fn collect(root: Option<&Utf8Path>, max_bytes: u64, dry_run: bool) -> Result<Collection> {
    let storage = roots::storage()?;
    let work_roots = match root.map(sys::real_path).transpose()?.filter(|root| *root != storage) {
        None => folders(&storage),
        Some(root) if root.starts_with(&storage) || is_work_root(&root) => vec![root],
        Some(root) => return Err(Error::file(root, "is no work root of etp; name the --work-root of your runs")),
    };
    let mut builds = Vec::new();
    for root in &work_roots {
        builds.extend(marked_builds(root).into_iter().map(|root| Outputs::measure(root, LEASE, HOLDER)));
        let runs = disposable_runs(&root.join(roots::RUNS));
        builds.extend(runs.into_iter().map(|run| Outputs::measure(run.path, LOCK, layout::STATE)));
    }
    builds.sort_by_key(|build| (!build.is_half_evicted(), build.used_at));
    let bytes = builds.iter().map(|build| build.bytes).sum();
    let mut collection = Collection { bytes_before: bytes, bytes_after: bytes, ..Collection::default() };
    for build in builds.into_iter().filter(|build| build.bytes > 0 || build.is_half_evicted()) {
        if collection.bytes_after > max_bytes || build.is_half_evicted() {
            collection.evict(build, dry_run);
        }
    }
    for root in work_roots.into_iter().filter(|root| root.starts_with(&storage) && holds_only_folders(root)) {
        if dry_run || remove_empty_folders(&root) {
            collection.removed.push((root, 0));
        }
    }
    Ok(collection)
}

impl Collection {
    fn evict(&mut self, build: Outputs, dry_run: bool) {
        let lease = build.root.join(build.lock);
        let _lease = match (lease.exists() || !dry_run).then(|| Lock::try_acquire(&lease)).transpose() {
            Ok(Some(None)) => return self.skipped.push((build.root, "a run is using it")),
            Ok(lease) => lease,
            Err(error) => return self.failed.push(error),
        };
        if holds_links_or_roots(&build.root) {
            return self.skipped.push((build.root, "it holds a link or another root"));
        }
        let removed = if dry_run { Ok(()) } else { build.remove() };
        let left = if dry_run { 0 } else { output_bytes(&build.root) };
        self.bytes_after -= build.bytes.saturating_sub(left);
        match removed {
            Ok(()) => self.removed.push((build.root, build.bytes)),
            Err(error) => self.failed.push(error),
        }
    }
}

impl Outputs {
    /// The time of the file `stamp` tells when they were last used.
    fn measure(root: Utf8PathBuf, lock: &'static str, stamp: &str) -> Self {
        let used_at = root.join(stamp).metadata().and_then(|found| found.modified()).ok();
        Self { bytes: output_bytes(&root), root, lock, used_at }
    }

    fn is_half_evicted(&self) -> bool {
        self.root.join(EVICTED).exists()
    }

    /// The marker and the lease stay, since a build may be waiting for them.
    fn remove(&self) -> Result<()> {
        let outputs = self.root.join(layout::OUTPUTS);
        let evicted = self.root.join(EVICTED);
        roots::remove(&evicted)?;
        if outputs.exists() {
            fs::rename(&outputs, &evicted).doing("move", &outputs)?;
        }
        roots::remove(&evicted)
    }
}

/// Deletes the oldest finalized runs beside this one, until `keep` are left with it. Returns what went wrong.
pub fn keep_runs(current: &Utf8Path, keep: usize) -> Vec<Error> {
    let mut runs = current.parent().map(disposable_runs).unwrap_or_default();
    runs.retain(|run| run.path != current && !holds_links_or_roots(&run.path));
    runs.sort_by_key(|root| Reverse(root.state.run.started_at_utc));
    let remove = |root: &RunRoot| {
        // Windows cannot delete an open file, so the lock is held only until the run is no run any more.
        let Some(lock) = Lock::try_acquire(&root.path.join(LOCK))? else { return Ok(()) };
        roots::remove(&root.path.join(layout::STATE))?;
        drop(lock);
        roots::remove(&root.path)
    };
    runs.iter().skip(keep.saturating_sub(1)).filter_map(|root| remove(root).err()).collect()
}

fn disposable_runs(parent: &Utf8Path) -> Vec<RunRoot> {
    let marked = folders(parent).into_iter().filter(|folder| RootKind::Run.marks(folder));
    let runs = marked.filter_map(|folder| RunRoot::open_state(&folder).ok());
    runs.filter(|run| run.state.receipt_sha256.is_some() && !run.path.join(".keep").exists()).collect()
}

fn output_bytes(root: &Utf8Path) -> u64 {
    let entries = [layout::OUTPUTS, EVICTED].into_iter().flat_map(|name| walk(&root.join(name))).flatten();
    entries.filter_map(|entry| entry.metadata().ok()).filter(|found| found.is_file()).map(|found| found.len()).sum()
}

/// The folders in a folder, without those that are links.
fn folders(parent: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = parent.read_dir_utf8().into_iter().flatten().flatten().filter(|_| !parent.is_symlink());
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.into_path()).collect()
}

fn marked_builds(work_root: &Utf8Path) -> Vec<Utf8PathBuf> {
    let roots = folders(&work_root.join(roots::LOCAL_BUILDS)).into_iter().flat_map(|workspace| folders(&workspace));
    roots.filter(|root| RootKind::LocalBuild.marks(root)).collect()
}

fn is_work_root(folder: &Utf8Path) -> bool {
    !marked_builds(folder).is_empty() || folders(&folder.join(roots::RUNS)).iter().any(|run| RootKind::Run.marks(run))
}

fn walk(folder: &Utf8Path) -> WalkDir {
    WalkDir::new(folder).follow_root_links(false)
}

fn holds_links_or_roots(root: &Utf8Path) -> bool {
    let is_nested_marker = |entry: &walkdir::DirEntry| entry.depth() > 1 && entry.file_name() == MARKER;
    walk(root).into_iter().flatten().any(|entry| entry.path_is_symlink() || is_nested_marker(&entry))
}

fn holds_only_folders(root: &Utf8Path) -> bool {
    walk(root).into_iter().all(|entry| entry.is_ok_and(|entry| entry.file_type().is_dir()))
}

/// A run that has just put a file there wins.
fn remove_empty_folders(root: &Utf8Path) -> bool {
    walk(root).contents_first(true).into_iter().flatten().all(|entry| fs::remove_dir(entry.path()).is_ok())
}
