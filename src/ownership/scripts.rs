//! The scripts that a build runs and the API descriptions that it reads, with those that they name in turn.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{OwnershipQuery, Side, kinds, tools};
use crate::{
    model::{RepoPath, project::ProjectGraph},
    sys::{Result, decode_text},
};

/// Item types whose files a build only carries along.
const CARRIED_ITEMS: &[&str] = &["Compile", "Content", "EmbeddedResource", "None"];

/// Files, each with the part of its text that may name others, in lower case.
#[derive(Default)]
pub struct Scripts {
    texts: BTreeMap<RepoPath, String>,
    named: BTreeMap<RepoPath, Vec<RepoPath>>,
}

impl Scripts {
    pub fn run_by_targets(request: &OwnershipQuery) -> Result<Self> {
        let is_compiled = |file: &RepoPath| request.graph.projects.iter().any(|project| project.compiles(file));
        let is_script = |file: &RepoPath| {
            kinds::NAMING_FILES.hold(file)
                || kinds::PROGRAMS.hold(file)
                || file.has_extension("cs") && !is_compiled(file)
        };
        let named: BTreeSet<_> = request.graph.projects.iter().flat_map(tools::named_by_targets).collect();
        Self::follow(request, named.into_iter().cloned().collect(), is_script)
    }

    /// Those among `files` that a build reads, or that the text of one of `readers` names.
    pub fn descriptions(
        request: &OwnershipQuery,
        files: &[RepoPath],
        readers: &BTreeMap<RepoPath, String>,
    ) -> Result<Self> {
        let is_description = |file: &RepoPath| kinds::DESCRIPTIONS.hold(file);
        let spelled: BTreeSet<_> = readers.values().flat_map(|text| words(text)).collect();
        let is_input = inputs(request.graph);
        let is_read = |file: &&RepoPath| is_description(file) && (is_input(file) || spelled.contains(&*word_for(file)));
        Self::follow(request, files.iter().filter(is_read).cloned().collect(), is_description)
    }

    fn follow(
        request: &OwnershipQuery,
        mut pending: Vec<RepoPath>,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Self> {
        pending.retain(&wanted);
        let mut by_word: FxHashMap<String, Vec<RepoPath>> = FxHashMap::default();
        for file in if pending.is_empty() { Vec::new() } else { request.revisions.files() } {
            by_word.entry(word_for(&file)).or_default().push(file);
        }
        let mut found = Self::default();
        while let Some(file) = pending.pop() {
            if found.texts.contains_key(&file) {
                continue;
            }
            let text = naming_text(request, &file)?;
            let spelled: BTreeSet<_> = words(&text).collect();
            let named = spelled.iter().filter_map(|word| by_word.get(*word)).flatten().filter(|other| wanted(other));
            let named: Vec<_> = named.cloned().collect();
            pending.extend(named.iter().cloned());
            found.named.insert(file.clone(), named);
            found.texts.insert(file, text);
        }
        Ok(found)
    }

    pub fn texts(&self) -> &BTreeMap<RepoPath, String> {
        &self.texts
    }

    /// The texts of those among the files, and of all that they lead to.
    pub fn texts_from<'a>(&'a self, files: impl Iterator<Item = &'a RepoPath>) -> Vec<(&'a RepoPath, &'a str)> {
        let mut pending = Vec::from_iter(files);
        let mut found = BTreeMap::new();
        while let Some(file) = pending.pop() {
            if self.texts.get(file).is_some_and(|text| found.insert(file, text.as_str()).is_none()) {
                pending.extend(&self.named[file]);
            }
        }
        found.into_iter().collect()
    }
}

/// Tells whether a target or a generator of any project is given a file.
fn inputs(graph: &ProjectGraph) -> impl Fn(&RepoPath) -> bool {
    let is_read = |item_type: &str| !CARRIED_ITEMS.contains(&item_type);
    let mut files = BTreeSet::new();
    let mut patterns = BTreeSet::new();
    for project in &graph.projects {
        files.extend(project.items.iter().filter(|item| is_read(&item.item_type)).map(|item| &item.path));
        patterns.extend(project.globs.iter().filter(|glob| is_read(&glob.item_type)).flat_map(|glob| &glob.include));
        patterns.extend(tools::patterns_in_targets(project));
    }
    move |file| files.contains(file) || patterns.iter().any(|pattern| pattern.matches(file))
}

/// In lower case. A .resx and a description hold prose, which names no input.
pub fn naming_text(request: &OwnershipQuery, file: &RepoPath) -> Result<String> {
    let bytes = request.revisions.read(Side::Head, file)?.unwrap_or_default();
    let text = decode_text(&bytes);
    Ok(if file.has_extension("resx") && !text.contains("ResXFileRef") {
        String::new()
    } else if kinds::DESCRIPTIONS.hold(file) && !kinds::NAMING_FILES.hold(file) {
        let references = text.split("$ref").skip(1).filter_map(|rest| rest.split(['\n', ',', '#']).next());
        references.collect::<Vec<_>>().join("\n").to_lowercase()
    } else {
        let is_comment =
            |line: &str| ["# ", "// ", ":: ", "rem "].iter().any(|mark| line.trim_start().starts_with(mark));
        // A batch file writes its own folder with no separator after it.
        let text = text.to_lowercase().replace("%~dp0", "/");
        text.lines().filter(|line| file.has_extension("resx") || !is_comment(line)).collect::<Vec<_>>().join("\n")
    })
}

/// The word that a text must hold to name the file.
pub fn word_for(file: &RepoPath) -> String {
    words(file.file_name()).last().unwrap_or_default().to_lowercase()
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty())
}
