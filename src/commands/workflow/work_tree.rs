//! Notices a checkout that changes between the stages of a run.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    git::{Repository, Tree},
    model::{RepoPath, project::ProjectGraph},
    msbuild::is_project_file,
    sys::{Digest, Result},
};

/// Each file that differs from the checked-out commit, with its hash if it can be read.
pub type Uncommitted = BTreeMap<RepoPath, Option<Digest>>;

pub fn uncommitted(repository: &Repository) -> Result<Uncommitted> {
    against(repository, &repository.tree(&repository.commit("HEAD")?)?)
}

/// Logs and downloads come and go in a CI checkout, so an untracked file counts only if a project takes it in.
pub fn changed_since(repository: &Repository, before: &Uncommitted, graph: &ProjectGraph) -> Result<Vec<RepoPath>> {
    let head = repository.tree(&repository.commit("HEAD")?)?;
    let now = against(repository, &head)?;
    let changed = before.keys().chain(now.keys()).filter(|path| before.get(*path) != now.get(*path));
    let counted = changed.filter(|path| head.get(path).is_some() || is_build_input(path, graph));
    Ok(BTreeSet::from_iter(counted.cloned()).into_iter().collect())
}

fn against(repository: &Repository, head: &Tree) -> Result<Uncommitted> {
    let work = repository.work_tree()?;
    let written = work.files.iter().filter(|file| head.get(&file.path) != Some(file));
    let deleted = head.files.iter().filter(|file| work.get(&file.path).is_none());
    let content = |path: &RepoPath| Digest::of_file(&path.under(repository.workspace())).ok();
    Ok(written.chain(deleted).map(|file| (file.path.clone(), content(&file.path))).collect())
}

fn is_build_input(path: &RepoPath, graph: &ProjectGraph) -> bool {
    is_project_file(path)
        || graph.projects.iter().any(|project| {
            project.items_of(path).any(|(item_type, copied)| copied || item_type != "None")
                || project.imports.contains(path)
                || project.probes.iter().any(|probe| probe.matches(path))
        })
}
