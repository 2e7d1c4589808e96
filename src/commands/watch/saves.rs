//! Notices that the checkout has changed.
//!
//! The system's events only say when to look. Whether anything has changed is then decided by content, so a save of the
//! same text, an editor's temporary file and all that git ignores start no run.

use std::{
    collections::BTreeSet,
    path::Path,
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{
    commands::workflow::work_tree::{self, Uncommitted},
    git::Repository,
    model::{CommitId, RepoPath},
    msbuild::is_project_file,
    sys::{self, Error, Result},
};

/// An editor saves in several steps, and git writes many files. They are given this long to finish.
const SETTLING: Duration = Duration::from_millis(30);
/// A file that is written all the time must not hide the others.
const LONGEST_SETTLING: Duration = Duration::from_millis(500);
const CODE_EXTENSIONS: [&str; 9] = ["cs", "fs", "vb", "razor", "cshtml", "props", "targets", "sln", "slnx"];

pub enum Change {
    /// Of sources, build files or the commit that is checked out.
    Code,
    /// Of other files alone, such as this one.
    Data(RepoPath),
}

pub struct Saves {
    repository: Repository,
    /// The folder of HEAD, which lies outside a linked worktree.
    git_folder: Utf8PathBuf,
    events: Receiver<notify::Result<Event>>,
    _watcher: RecommendedWatcher,
    /// When the first and the last of the events came that have not been looked into.
    stirred: Option<(Instant, Instant)>,
    seen: (CommitId, Uncommitted),
    /// Whether the last run, too, ended with data files that had changed while it ran.
    has_echoed: bool,
}

impl Saves {
    pub fn follow(repository: Repository) -> Result<Self> {
        let git_folder = sys::real_path(repository.git(&["rev-parse", "--absolute-git-dir"])?.as_ref())?;
        let (sender, events) = mpsc::channel();
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let mut watcher = RecommendedWatcher::new(sender, config).map_err(cannot_watch)?;
        watcher.watch(repository.root().as_std_path(), RecursiveMode::Recursive).map_err(cannot_watch)?;
        if !git_folder.starts_with(repository.root()) {
            watcher.watch(git_folder.as_std_path(), RecursiveMode::NonRecursive).map_err(cannot_watch)?;
        }
        let seen = look(&repository)?;
        Ok(Self { repository, git_folder, events, _watcher: watcher, stirred: None, seen, has_echoed: false })
    }

    /// What has changed since the last change that this returned. It does not wait.
    pub fn poll(&mut self) -> Option<Change> {
        self.poll_after(SETTLING)
    }

    /// The same, with the files that were written a moment ago, as a run's last ones are.
    pub fn catch_up(&mut self) -> Option<Change> {
        thread::sleep(SETTLING);
        self.poll_after(Duration::ZERO)
    }

    fn poll_after(&mut self, quiet: Duration) -> Option<Change> {
        let mut is_stirred = false;
        for event in self.events.try_iter() {
            // After an error or an overflow of the queue, anything may have changed.
            is_stirred = is_stirred
                || event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(|path| self.counts(path)));
        }
        let now = Instant::now();
        if is_stirred {
            self.stirred = Some((self.stirred.map_or(now, |(first, _)| first), now));
        }
        self.stirred.take_if(|(first, last)| now - *last >= quiet || now - *first >= LONGEST_SETTLING)?;

        // git can fail while it is changing the checkout. The run then either works or shows the cause.
        let Ok(found) = look(&self.repository) else { return Some(Change::Code) };
        let (head, files) = std::mem::replace(&mut self.seen, found);
        let (new_head, new_files) = &self.seen;
        let differs = |path: &&RepoPath| files.get(*path) != new_files.get(*path);
        let changed = BTreeSet::from_iter(files.keys().chain(new_files.keys()).filter(differs));
        if head != *new_head || changed.iter().any(|path| is_code(path)) {
            return Some(Change::Code);
        }
        changed.first().map(|&path| Change::Data(path.clone()))
    }

    /// Notes that data files changed during a run. True if they did during the one before too: the runs are then taken
    /// to write them, and one more would only do the same.
    pub fn is_echo(&mut self) -> bool {
        std::mem::replace(&mut self.has_echoed, true)
    }

    pub fn forget_echoes(&mut self) {
        self.has_echoed = false;
    }

    fn counts(&self, path: &Path) -> bool {
        // Every look at the checkout may write git's index.
        if let Ok(inner) = path.strip_prefix(&self.git_folder) {
            return inner == "HEAD";
        }
        path.strip_prefix(self.repository.root()).is_ok_and(|inner| !self.repository.ignores(inner))
    }
}

fn look(repository: &Repository) -> Result<(CommitId, Uncommitted)> {
    Ok((repository.commit("HEAD")?, work_tree::uncommitted(repository)?))
}

/// A snapshot test of a source generator writes what it received as C#.
fn is_code(path: &RepoPath) -> bool {
    let name = path.file_name().to_lowercase();
    let has_code_extension = name.rsplit_once('.').is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&extension));
    is_project_file(path) || (has_code_extension && !name.contains(".received."))
}

fn cannot_watch(error: notify::Error) -> Error {
    let is_limit = matches!(error.kind, notify::ErrorKind::MaxFilesWatch);
    let advice = if is_limit { "raise fs.inotify.max_user_watches with sysctl" } else { "use `etp test` here" };
    Error::usage(format!("cannot watch the checkout: {error}; {advice}"))
}
