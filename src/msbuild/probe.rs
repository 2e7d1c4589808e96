//! The questions that an evaluation put to the disk. Its result holds, in any checkout, while their answers do.

use std::{fs, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{Solution, evaluation::sorted, listing};
use crate::{
    model::{Pattern, RepoPath},
    sys::quick_hash,
};

/// A folder that holds a repository's files.
pub struct WorkspaceLocation<'a> {
    pub workspace: &'a Utf8Path,
    pub root: &'a Utf8Path,
    /// The solution that its projects are built through.
    pub solution: Option<Solution>,
    /// How many folders the root lies above the workspace.
    depth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Probe {
    /// What a path from the workspace holds: some bytes, a folder or nothing.
    Path(RepoPath),
    /// Which files match.
    Matches(Pattern),
    /// Which solutions lie below a folder.
    Solutions(RepoPath),
    /// What a name holds in each folder above the repository.
    Above(String),
    /// What an absolute path holds.
    Outside(String),
    /// The names in the folder of SDKs.
    Installed(String),
}

fn steps_up(path: &str) -> usize {
    path.split('/').take_while(|step| *step == "..").count()
}

impl<'a> WorkspaceLocation<'a> {
    pub fn new(workspace: &'a Utf8Path, root: &'a Utf8Path) -> Self {
        Self { workspace, root, solution: None, depth: steps_up(&RepoPath::between(workspace, root)) }
    }

    /// Whether a path from the workspace lies in the repository.
    pub fn holds(&self, path: &str) -> bool {
        steps_up(path) <= self.depth && !Utf8Path::new(path).is_absolute()
    }

    /// The probes that stand for a path or wildcard that was read.
    pub fn probes(&self, read: &Pattern) -> Vec<Probe> {
        if let Some(folder) = ["**/*.sln", "**/*.slnx"].iter().find_map(|tail| read.as_str().strip_suffix(tail)) {
            return vec![Probe::Solutions(RepoPath::new(folder))];
        }
        let Some(path) = read.literal() else { return vec![Probe::Matches(read.clone())] };
        if self.holds(path) {
            return vec![Probe::Path(path.clone())];
        }
        let up = steps_up(path);
        let rest = path.get(up * "../".len()..).unwrap_or_default();
        if !rest.contains('/') {
            return vec![Probe::Above(rest.to_owned())];
        }
        // It is not known whether the project named it from its own folder or by an absolute path.
        let absolute = self.workspace.ancestors().nth(up).unwrap_or(self.workspace).join(rest);
        let outside = Probe::Outside(absolute.to_string());
        if self.workspace.ancestors().count() == up + 1 {
            vec![outside]
        } else {
            vec![outside, Probe::Path(path.clone())]
        }
    }

    pub fn answer(&self, probe: &Probe) -> u64 {
        (match probe {
            Probe::Matches(pattern) => quick_hash(&sorted(listing::matches(pattern, &[], self.workspace))),
            Probe::Solutions(folder) => {
                // These folders are large, and hold no solution that anyone builds.
                let skipped =
                    ["bin", "node_modules", "obj"].map(|name| Pattern::new(&format!("{folder}/**/{name}/**")));
                let solutions = Pattern::new(&format!("{folder}/**/*.sln*"));
                quick_hash(&sorted(listing::matches(&solutions, &skipped, self.workspace)))
            }
            Probe::Installed(folder) => {
                quick_hash(&sorted(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())))
            }
            _ => {
                let found =
                    self.places(probe).into_iter().enumerate().filter_map(|(at, path)| Some((at, content(&path)?)));
                quick_hash(&found.collect::<Vec<_>>())
            }
        }) as u64
    }

    /// Whether the answer may differ from the one that an evaluation which began then was given.
    pub fn changed_since(&self, probe: &Probe, start: SystemTime) -> bool {
        let now = SystemTime::now();
        let is_fresh = |path: &Utf8PathBuf| {
            path.metadata()
                .is_ok_and(|found| found.is_file() && found.modified().is_ok_and(|time| (start..=now).contains(&time)))
        };
        self.places(probe).iter().any(is_fresh)
    }

    fn places(&self, probe: &Probe) -> Vec<Utf8PathBuf> {
        match probe {
            Probe::Path(path) => vec![self.workspace.join(path.as_str())],
            Probe::Above(name) if name.is_empty() => Vec::new(),
            Probe::Above(name) => self.root.ancestors().skip(1).map(|folder| folder.join(name)).collect(),
            Probe::Outside(path) => vec![path.into()],
            Probe::Matches(_) | Probe::Solutions(_) | Probe::Installed(_) => Vec::new(),
        }
    }
}

/// A file too large to be MSBuild's own input is told by its size.
fn content(path: &Utf8Path) -> Option<u128> {
    const LARGEST_READ: u64 = 8 << 20;
    let found = path.metadata().ok()?;
    Some(match found.len() {
        _ if !found.is_file() => 0,
        size if size > LARGEST_READ => size.into(),
        _ => fs::read(path).map_or(1, |bytes| xxhash_rust::xxh3::xxh3_128(&bytes)),
    })
}
