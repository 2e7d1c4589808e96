//! Answers ownership's questions from git and MSBuild.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::in_workspace;
use crate::{
    git::{FileKind, Tree, TreeFile},
    model::{RepoPath, project::Project},
    ownership::{Extractor, Link, Revisions, Side},
    pipeline::plan::Survey,
    sys::Result,
};

impl Survey {
    fn tree(&self, side: Side) -> &Tree {
        if side == Side::Base { &self.diff.base } else { &self.diff.head }
    }

    fn link(&self, side: Side, file: &TreeFile) -> Result<Link> {
        let written = self.diff.link_target(self.tree(side), file)?;
        let target = match Utf8Path::new(&written) {
            target if target.is_absolute() => in_workspace(target, self.diff.repository.workspace())?,
            _ => RepoPath::new(&format!("{}/{written}", file.path.folder())),
        };
        Ok(Link { path: file.path.clone(), target })
    }
}

impl Revisions for Survey {
    fn read(&self, side: Side, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        if side == Side::Base { self.diff.read_base(path) } else { self.diff.read_head(path) }
    }

    fn extract(&self, name: &str, files: &[&RepoPath], extract: Extractor) -> Result<Vec<Vec<String>>> {
        let key = ("extracts", name, self.cache.program_identity());
        let known: BTreeMap<String, Vec<String>> = self.cache.get(&key).unwrap_or_default();
        let mut used = BTreeMap::new();
        let mut found = Vec::new();
        for file in files {
            let listed = self.diff.head.get(file).filter(|listed| listed.kind == FileKind::File);
            let id = listed.and_then(|listed| listed.id.as_ref()).map(|id| id.as_str().to_owned());
            let values = match id.as_ref().and_then(|id| known.get(id)) {
                Some(values) => values.clone(),
                None => extract(&self.diff.read_head(file)?.unwrap_or_default()),
            };
            used.extend(id.map(|id| (id, values.clone())));
            found.push(values);
        }
        if used != known {
            self.cache.put(&key, &used);
        }
        Ok(found)
    }

    fn has_folder(&self, side: Side, folder: &str) -> bool {
        let files = &self.tree(side).files;
        let start = format!("{folder}/");
        let first = files.get(files.partition_point(|file| file.path.as_str() < start.as_str()));
        first.is_some_and(|file| file.path.starts_with(&start))
    }

    fn is_unlisted_submodule(&self, path: &str) -> bool {
        [&self.diff.base, &self.diff.head]
            .iter()
            .filter_map(|tree| tree.get(path))
            .any(|file| file.kind == FileKind::Submodule)
    }

    fn files(&self) -> Vec<RepoPath> {
        self.diff.head.files.iter().map(|file| file.path.clone()).collect()
    }

    fn links(&self, side: Side) -> Result<Vec<Link>> {
        let links = self.tree(side).files.iter().filter(|file| file.kind == FileKind::Link);
        links.map(|file| self.link(side, file)).collect()
    }

    fn build_dependencies(&self) -> Vec<(RepoPath, RepoPath)> {
        let members = self.solution.iter().flat_map(|solution| solution.members());
        members.flat_map(|it| it.build_dependencies.iter().map(|other| (it.path.clone(), other.clone()))).collect()
    }

    fn evaluate_base(&self, projects: &[RepoPath]) -> Result<Vec<Project>> {
        self.evaluator.base(&self.diff, projects)
    }
}
