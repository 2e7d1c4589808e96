//! The files of a compiler extension that only report: analyzers and code fixes which none of its other code uses.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    OwnershipQuery, Side,
    analyzers::{WORDS_OF_ANALYZERS, WORDS_OF_GENERATORS},
};
use crate::{
    graph::{Name, identifier_runs},
    model::{RepoPath, project::ProjectId},
    sys::{Result, decode_text},
};

/// With any of these, a file may take effect in code that does not name its types.
const SIGNS_OF_UNNAMED_USE: &[&str] = &[
    "(this ",
    "\nthis ",
    "[assembly:",
    "[module:",
    "delegate ",
    "extension(",
    "extension<",
    "global using",
    "ModuleInitializer",
    "partial ",
];

pub struct ReportingFiles<'a> {
    request: &'a OwnershipQuery<'a>,
    by_tool: BTreeMap<ProjectId, BTreeSet<RepoPath>>,
}

struct File {
    path: RepoPath,
    words: BTreeSet<Name>,
    /// Empty unless it may be a file that only reports.
    types: Vec<Name>,
}

impl<'a> ReportingFiles<'a> {
    pub fn new(request: &'a OwnershipQuery) -> Self {
        Self { request, by_tool: BTreeMap::new() }
    }

    pub fn holds(&mut self, tool: ProjectId, path: &RepoPath) -> Result<bool> {
        if self.request.assumed || self.read(path, true)?.types.is_empty() {
            return Ok(false);
        }
        if !self.by_tool.contains_key(&tool) {
            self.by_tool.insert(tool, self.find(tool)?);
        }
        Ok(self.by_tool[&tool].contains(path))
    }

    fn find(&self, tool: ProjectId) -> Result<BTreeSet<RepoPath>> {
        let OwnershipQuery { graph, changes, .. } = *self.request;
        let mut paths = BTreeMap::new();
        for project in graph.closure([tool]).into_iter().map(|id| &graph[id]) {
            if !project.is_csharp() || project.failure.is_some() {
                return Ok(BTreeSet::new());
            }
            paths.extend(project.sources.iter().map(|path| (path, false)));
            paths.extend(changes.iter().filter(|it| project.compiles(&it.path)).map(|it| (&it.path, true)));
        }
        let mut unused = Vec::new();
        for (path, is_changed) in paths {
            unused.push(self.read(path, is_changed)?);
        }
        let mut spelled = BTreeSet::new();
        loop {
            let lists_types = spelled.contains(&Name::of("GetTypes")) || spelled.contains(&Name::of("DefinedTypes"));
            let is_used = |file: &mut File| {
                lists_types || file.types.is_empty() || file.types.iter().any(|ty| spelled.contains(ty))
            };
            let used = Vec::from_iter(unused.extract_if(.., is_used));
            if used.is_empty() {
                return Ok(unused.into_iter().map(|file| file.path).collect());
            }
            spelled.extend(used.into_iter().flat_map(|file| file.words));
        }
    }

    /// The base of a changed file counts too, since the change may be the removal of a use.
    fn read(&self, path: &RepoPath, is_changed: bool) -> Result<File> {
        let mut code = String::new();
        for side in [Side::Head].into_iter().chain(is_changed.then_some(Side::Base)) {
            let bytes = self.request.revisions.read(side, path)?.unwrap_or_default();
            for line in decode_text(&bytes).lines().filter(|line| !line.trim_start().starts_with("//")) {
                code += &without_mere_names(line.trim_start());
                code.push('\n');
            }
        }
        let words = Vec::from_iter(identifier_runs(&code).filter(|word| !word.is_empty()));
        let only_reports = words.iter().any(|word| WORDS_OF_ANALYZERS.contains(word))
            && !words.iter().any(|word| WORDS_OF_GENERATORS.contains(word))
            && !SIGNS_OF_UNNAMED_USE.iter().any(|sign| code.contains(sign));
        let declares = |pair: &&[&str]| matches!(pair[0], "class" | "enum" | "interface" | "record" | "struct");
        let declared = words.windows(2).filter(declares).map(|pair| pair[1]);
        // An attribute is used without its suffix. A keyword follows in `record struct` and after a constraint.
        let types = declared.filter(|name| only_reports && !matches!(*name, "class" | "struct" | "where" | "new"));
        let types = types.flat_map(|name| [name, name.trim_end_matches("Attribute")]).map(Name::of).collect();
        Ok(File { path: path.clone(), words: words.iter().map(|word| Name::of(word)).collect(), types })
    }
}

/// A table of diagnostics gives each the name of its analyzer, which runs none of its code.
fn without_mere_names(line: &str) -> String {
    let mut line = line.to_owned();
    for (start, end) in [("nameof(", ")"), ("typeof(", ").FullName"), ("typeof(", ").Name")] {
        if let Some((before, rest)) = line.split_once(start)
            && let Some((name, after)) = rest.split_once(end)
            && name.chars().all(char::is_alphanumeric)
        {
            line = format!("{before} {after}");
        }
    }
    line
}
