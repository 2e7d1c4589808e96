//! The text from which a project's targets may write C#. No target is run, so that code may name whatever this does.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::pieces::Words;
use crate::{
    git::Diff,
    graph::{Name, identifier_runs},
    model::{
        RepoPath,
        project::{MentionPlace, Project, ProjectGraph, ProjectId, ReferenceKind},
    },
    msbuild::{Properties, Solution, is_solution_file},
    ownership,
    sys::{Result, decode_text},
};

/// The words of the project's targets, of the tools that they run, of the files that they name, and of those that such
/// a file names in turn, as a script does its template.
pub fn words(diff: &Diff, graph: &ProjectGraph, id: ProjectId) -> Result<BTreeSet<Name>> {
    let project = &graph[id];
    let mut words = Words::default();
    if project.written_words.is_empty() || commits_what_it_writes(diff, project) {
        return Ok(BTreeSet::new());
    }
    for word in &project.written_words {
        words.add_from_target(word);
    }
    let files = diff.head.files.iter().map(|file| &file.path);
    // A solution leads to its programs.
    let is_input = |file: &&RepoPath| ownership::may_hold_template(file, graph) || is_solution_file(file);
    let inputs: Vec<&RepoPath> = files.filter(is_input).collect();
    let mut by_name: FxHashMap<&str, Vec<&RepoPath>> = FxHashMap::default();
    for &file in &inputs {
        by_name.entry(file.file_name()).or_default().push(file);
    }
    // A script starts a program by its project file or its folder.
    let is_program = |other: &&Project| {
        let is_exe = other.properties.get("OutputType").is_some_and(|kind| kind.eq_ignore_ascii_case("exe"));
        is_exe && !other.is_test() && other.path != project.path
    };
    for program in graph.projects.iter().filter(is_program) {
        for name in program.path.rsplit('/').take(2) {
            by_name.entry(name).or_default().extend(&program.sources);
        }
    }
    let mut pending: Vec<&RepoPath> =
        inputs.into_iter().filter(|file| ownership::target_reads(project, file)).collect();
    pending.extend(ownership::tools_of_targets(graph, id).into_iter().flat_map(|tool| &graph[tool].sources));
    let solution = Solution::find(diff.workspace(), &Properties::default());
    let built_first = solution.iter().filter_map(|it| it.member(&project.path)).flat_map(|it| &it.build_dependencies);
    pending.extend(built_first.filter_map(|tool| by_name.get(tool.file_name())).flatten());
    let mut seen = BTreeSet::new();
    while let Some(file) = pending.pop() {
        if !seen.insert(file) {
            continue;
        }
        let bytes = diff.read_head(file)?.unwrap_or_default();
        let text = decode_text(&bytes);
        if text.contains('\0') {
            continue;
        }
        words.add_text(file.file_name());
        words.add_text(&text);
        let names = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        pending.extend(BTreeSet::from_iter(names).into_iter().filter_map(|name| by_name.get(name)).flatten());
    }
    words.names(diff, graph, id)
}

/// Whether all C# that the targets name is in git and compiled. It is then read as code, and nothing need be guessed.
fn commits_what_it_writes(diff: &Diff, project: &Project) -> bool {
    let in_targets = project.mentions.iter().filter(|mention| mention.place == MentionPlace::Target);
    let named = Vec::from_iter(in_targets.map(|it| &it.pattern).filter(|pattern| pattern.as_str().ends_with(".cs")));
    let committed = || project.sources.iter().filter(|source| diff.head.get(source).is_some());
    !named.is_empty() && named.iter().all(|pattern| committed().any(|source| pattern.matches(source)))
}

/// The words by which the files that a project hands to the repository's generators may name its types and members.
pub fn generator_input_words(diff: &Diff, graph: &ProjectGraph, id: ProjectId) -> Result<Vec<Name>> {
    let project = &graph[id];
    if !graph.references(id).any(|(_, kind)| kind == ReferenceKind::Analyzer) {
        return Ok(Vec::new());
    }
    let named = project.items.iter().filter(|item| item.item_type == "AdditionalFiles").map(|item| &item.path);
    let globs = project.globs.iter().filter(|glob| glob.item_type == "AdditionalFiles");
    let matched = globs.flat_map(|glob| diff.head.files.iter().map(|file| &file.path).filter(|it| glob.matches(it)));
    let mut words = BTreeSet::new();
    for file in named.chain(matched) {
        let bytes = diff.read_head(file)?.unwrap_or_default();
        let text = decode_text(&bytes);
        let spelled = identifier_runs(&text).chain(identifier_runs(file.file_name()));
        words.extend(spelled.filter(|word| word.starts_with(char::is_uppercase)).map(Name::of));
    }
    Ok(Vec::from_iter(words))
}
