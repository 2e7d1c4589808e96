use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// A path from the workspace, with forward slashes. It starts with `../` for a file outside the workspace.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RepoPath(Arc<str>);

impl RepoPath {
    /// Takes either kind of slash, and folds `.` and `..`.
    pub fn new(path: &str) -> Self {
        let is_plain = |part: &[u8]| !matches!(part, b"" | b"." | b"..");
        if !path.contains('\\') && path.as_bytes().split(|&byte| byte == b'/').all(is_plain) {
            return Self(path.into());
        }
        let mut parts: Vec<&str> = Vec::new();
        for part in path.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|last| *last != "..") => {
                    parts.pop();
                }
                _ => parts.push(part),
            }
        }
        Self(parts.join("/").into())
    }

    /// The way from one absolute path to another. Nothing is looked up on disk.
    pub fn between(from: &Utf8Path, to: &Utf8Path) -> Self {
        let from = Self::new(from.as_str());
        let to = Self::new(to.as_str());
        let [from, to] = [&from, &to].map(|path| path.0.split_terminator('/'));
        // Editors on Windows hand out `c:` for `C:`.
        let is_same = |(a, b): &(&str, &str)| if cfg!(windows) { a.eq_ignore_ascii_case(b) } else { a == b };
        let shared = from.clone().zip(to.clone()).take_while(is_same).count();
        let steps: Vec<_> = from.skip(shared).map(|_| "..").chain(to.skip(shared)).collect();
        Self(steps.join("/").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The folder that holds this path; empty at the top.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&*self.0, |(_, name)| name)
    }

    pub fn file_stem(&self) -> &str {
        self.file_name().rsplit_once('.').map_or(self.file_name(), |(stem, _)| stem)
    }

    /// In any letter case; `extension` has no dot.
    pub fn has_extension(&self, extension: &str) -> bool {
        self.file_name().rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
    }

    pub fn under(&self, workspace: &Utf8Path) -> Utf8PathBuf {
        // On Windows, `..` never leads to another drive, so a drive name starts the path afresh.
        let is_drive = |part: &str| cfg!(windows) && part.len() == 2 && part.ends_with(':');
        let step = |path: Utf8PathBuf, part| if is_drive(part) { format!("{part}\\").into() } else { path.join(part) };
        self.0.split('/').fold(workspace.to_owned(), step)
    }
}

impl From<&str> for RepoPath {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

impl Deref for RepoPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for RepoPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
