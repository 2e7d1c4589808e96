//! One side of the comparison: a copy of the repository, with build outputs and build servers of its own.

use std::{
    fs::{self, File},
    process::Command,
    time::{Duration, Instant},
};

use camino::{Utf8Path, Utf8PathBuf};

use super::past::{Past, PastCommit};
use crate::{
    commands::audit::sandbox::{NUGET_SETTINGS_PROPERTY, Sandbox},
    git::Repository,
    sys::{self, Error, IoContext, ProcessScope, ProcessTree, Result},
};

/// A commit may hang, so a command gets this many times the longest one before it, and no less than the minimum.
const TIME_LIMIT_FACTOR: u32 = 5;
const LEAST_TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

// Fields are dropped in this order, so the servers have ended before their folder is deleted.
pub struct Side {
    /// On Windows, the servers that a command has started live only as long as its tree is kept.
    trees: Vec<ProcessTree>,
    scope: ProcessScope,
    servers: ServerName,
    pub sandbox: Sandbox,
    original_root: Utf8PathBuf,
    longest: Duration,
}

/// No other build shares a compiler server and MSBuild nodes of this name, so they are ours to end.
struct ServerName(String);

impl Drop for ServerName {
    /// A compiler server that is ended by a signal leaves its socket, which is in /tmp whatever `TMPDIR` says.
    fn drop(&mut self) {
        if cfg!(unix) {
            let _ = fs::remove_file(Utf8Path::new("/tmp").join(&self.0));
        }
    }
}

/// How a command ended.
pub struct Ended {
    /// None if it was stopped, or killed.
    pub code: Option<i32>,
    pub elapsed: Duration,
    /// All that it printed, with paths from the root of the copy.
    pub output: String,
}

impl Side {
    pub fn new(original: &Repository, past: &Past) -> Result<Self> {
        let scope = ProcessScope::new()?;
        Ok(Self {
            trees: Vec::new(),
            servers: ServerName(format!("etp-evaluate-{}", scope.id())),
            scope,
            sandbox: Sandbox::sharing_commits(original, &past.sandbox)?,
            original_root: original.root().to_owned(),
            longest: Duration::ZERO,
        })
    }

    pub fn switch_to(&mut self, commit: &PastCommit) -> Result<()> {
        self.sandbox.nuget_settings_folder = (!commit.has_nuget_settings).then(|| self.original_root.clone());
        self.sandbox.switch_to(&commit.copy)
    }

    /// Runs a command to its end, and leaves the servers that it has started for the next one.
    pub fn run(&mut self, program: &'static str, mut command: Command) -> Result<Ended> {
        command.env("SharedCompilationId", &self.servers.0).env("MSBUILDNODEHANDSHAKESALT", &self.servers.0);
        if let Some(folder) = &self.sandbox.nuget_settings_folder {
            command.env(NUGET_SETTINGS_PROPERTY, folder);
        }
        // A server would hold a pipe open, and may still hold the last log.
        let log = self.sandbox.scratch(&format!("command-{}.log", self.trees.len()));
        let file = File::create(&log).doing("write", &log)?;
        command.stderr(file.try_clone().doing("write", &log)?).stdout(file);

        let limit = LEAST_TIME_LIMIT.max(self.longest * TIME_LIMIT_FACTOR);
        let is_first = self.trees.is_empty();
        let start = Instant::now();
        let mut tree = self.scope.spawn(command).map_err(|error| Error::program(program, error))?;
        let status = tree.wait(|_| sys::interrupted() || (!is_first && start.elapsed() > limit));
        let elapsed = start.elapsed();
        let status = status.map_err(|error| Error::program(program, error))?;
        self.trees.push(tree);
        if sys::interrupted() {
            return Err(Error::Interrupted);
        }

        let root = self.sandbox.repository.root().join("");
        let mut output = sys::decode_text(&sys::read(&log)?).replace(root.as_str(), "");
        let _ = fs::remove_file(&log);
        match status {
            Some(_) => self.longest = self.longest.max(elapsed),
            None => output += &format!("\nIt was stopped after {} minutes.", elapsed.as_secs() / 60),
        }
        Ok(Ended { code: status.and_then(|status| status.code()), elapsed, output })
    }
}

impl Ended {
    /// For a failure that nothing else explains.
    pub fn last_lines(&self) -> String {
        let lines = Vec::from_iter(self.output.lines().map(str::trim).filter(|line| !line.is_empty()));
        lines[lines.len().saturating_sub(3)..].join(" ")
    }
}
