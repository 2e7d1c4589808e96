//! Files that a build reads because another of its inputs names them: a .resx, a .proto, a script, a tool's source.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{
    OwnershipQuery,
    build_files::BuildFiles,
    claims, kinds,
    ledger::{Claim, Reading},
    scripts::{Scripts, naming_text, word_for, words},
    tools::{Consumers, named_by_targets},
};
use crate::{
    formats::inputs::InputReason,
    model::{ChangeKind, FileChange, RepoPath, project::ProjectId},
    sys::Result,
};

/// The changed files that are looked for.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Compiled C#. Nearly every plan asks, so few files are read; and a generator spells the names of its own output.
    Sources,
    Others(&'a Consumers),
}

pub struct NamedFiles<'a> {
    scope: Scope<'a>,
    request: &'a OwnershipQuery<'a>,
    files: &'a BuildFiles<'a>,
    scripts: &'a Scripts,
    /// For a word that may be a file's name, the files that spell it. Built on first use.
    spellers: Option<FxHashMap<String, Vec<RepoPath>>>,
    /// For a source of a build tool, that tool.
    tool_sources: FxHashMap<RepoPath, Vec<ProjectId>>,
}

impl<'a> NamedFiles<'a> {
    pub fn new(request: &'a OwnershipQuery, files: &'a BuildFiles, scripts: &'a Scripts, scope: Scope<'a>) -> Self {
        Self { scope, request, files, scripts, spellers: None, tool_sources: FxHashMap::default() }
    }

    /// Names are compared without their folders, since each format has its own rules for those.
    pub fn claims(&mut self, path: &RepoPath) -> Result<Vec<Claim>> {
        let spellers = match self.spellers.take() {
            Some(known) => known,
            None => self.index()?,
        };
        let mut pending = vec![path];
        let mut seen = BTreeSet::from([path]);
        let mut found = Vec::new();
        while let Some(named) = pending.pop() {
            for speller in spellers.get(&word_for(named)).into_iter().flatten().filter(|speller| seen.insert(speller)) {
                let claim = |id| Claim::new(id, InputReason::NamedInput, format!("named by {speller}"));
                found.extend(self.builders_with(speller)?.into_iter().map(claim));
                pending.extend((!self.tool_sources.contains_key(speller)).then_some(speller));
            }
        }
        self.spellers = Some(spellers);
        Ok(found)
    }

    /// The projects whose build reads or runs the file.
    fn builders_with(&self, file: &RepoPath) -> Result<Vec<ProjectId>> {
        if let Some(tools) = self.tool_sources.get(file) {
            return Ok(tools.clone());
        }
        let claims =
            claims::of(self.request, self.files, &FileChange { path: file.clone(), kind: ChangeKind::Modified })?;
        Ok(claims.iter().filter(|claim| claim.reading != Reading::RunTime).map(|claim| claim.project).collect())
    }

    /// Each with the part of its text that may name others.
    fn naming_files(&mut self) -> Result<BTreeMap<RepoPath, String>> {
        let request = self.request;
        let files = self.request.revisions.files();
        let mut texts = self.scripts.texts().clone();
        let read = |file: &RepoPath| Ok((file.clone(), naming_text(request, file)?));
        match self.scope {
            Scope::Sources => {
                let resources: BTreeSet<_> = files.into_iter().filter(|file| file.has_extension("resx")).collect();
                let neutral = resources.iter().filter(|file| !is_translation(file, &resources));
                texts.extend(neutral.map(read).collect::<Result<Vec<_>>>()?);
            }
            Scope::Others(tools) => {
                for &tool in tools.keys() {
                    for file in &request.graph[tool].sources {
                        self.tool_sources.entry(file.clone()).or_default().push(tool);
                    }
                }
                // A target may read a list of other files.
                let read_by_targets: BTreeSet<_> = request.graph.projects.iter().flat_map(named_by_targets).collect();
                let is_list = |file: &RepoPath| kinds::LISTS.hold(file) && read_by_targets.contains(file);
                let naming = files.iter().filter(|file| kinds::NAMING_FILES.hold(file) || is_list(file));
                texts.extend(naming.chain(self.tool_sources.keys()).map(read).collect::<Result<Vec<_>>>()?);
                // They may be large, and refer only to their own kind.
                if request.changes.iter().any(|change| kinds::DESCRIPTIONS.hold(&change.path)) {
                    texts.extend(Scripts::descriptions(request, &files, &texts)?.texts().clone());
                }
            }
        }
        Ok(texts)
    }

    fn index(&mut self) -> Result<FxHashMap<String, Vec<RepoPath>>> {
        let naming = self.naming_files()?;
        let sought = self.request.changes.iter().map(|change| &change.path).chain(naming.keys());
        let mut spellers: FxHashMap<String, Vec<RepoPath>> = sought.map(|path| (word_for(path), Vec::new())).collect();
        for (file, text) in &naming {
            for word in words(text) {
                if let Some(known) = spellers.get_mut(word).filter(|known| known.last() != Some(file)) {
                    known.push(file.clone());
                }
            }
        }
        Ok(spellers)
    }
}

/// `Texts.fr.resx`, beside `Texts.resx`.
fn is_translation(file: &RepoPath, resources: &BTreeSet<RepoPath>) -> bool {
    let neutral = |(stem, _): (&str, &str)| RepoPath::new(&format!("{}/{stem}.resx", file.folder()));
    file.file_stem().rsplit_once('.').map(neutral).is_some_and(|path| resources.contains(&path))
}
