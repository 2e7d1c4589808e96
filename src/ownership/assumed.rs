//! `--assume-changed`: from what the user typed to a list of changed files.

use std::collections::BTreeSet;

use super::{kinds::lies_in, settings::projects_matching};
use crate::{
    formats::Glob,
    model::{ChangeKind, FileChange, RepoPath, project::ProjectGraph},
    sys::{Error, Result},
};

/// Each word is a file, a folder, a glob or a project's name. Paths start at `here`, or else at the workspace.
pub fn assumed_changes(
    words: &[String],
    here: &str,
    files: &[RepoPath],
    graph: &ProjectGraph,
) -> Result<Vec<FileChange>> {
    let mut paths = BTreeSet::new();
    for word in words {
        let mut found = files_matching(&RepoPath::new(&format!("{here}/{word}")), files);
        if found.is_empty() {
            found = files_matching(&RepoPath::new(word), files);
        }
        if found.is_empty() {
            let glob = Glob::new(word).map_err(|problem| Error::usage(format!("--assume-changed: {problem}")))?;
            found.extend(projects_matching(graph, &glob).map(|id| &graph[id].path));
        }
        if found.is_empty() {
            return Err(Error::usage(format!(
                "--assume-changed: `{word}` matches no file, folder or project; check its spelling"
            )));
        }
        paths.extend(found.into_iter().cloned());
    }
    Ok(paths.into_iter().map(|path| FileChange { path, kind: ChangeKind::Modified }).collect())
}

fn files_matching<'a>(pattern: &RepoPath, files: &'a [RepoPath]) -> Vec<&'a RepoPath> {
    let glob = Glob::new(pattern).ok();
    let matches = |file: &&RepoPath| {
        *file == pattern || lies_in(file, pattern) || glob.as_ref().is_some_and(|glob| glob.is_match(file))
    };
    files.iter().filter(matches).collect()
}
