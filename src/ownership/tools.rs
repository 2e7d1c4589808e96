//! Analyzers, generators, tasks and programs that are built in the repository and then used by another project's build.
//! No symbol links their code to what they make, so any change to one affects its consumers as a whole.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{
    kinds::{self, lies_in},
    ledger::{Claim, Entry},
    packed,
    scripts::{Scripts, word_for, words},
};
use crate::{
    formats::inputs::InputReason,
    model::{
        Pattern, RepoPath,
        project::{MentionPlace, Project, ProjectGraph, ProjectId, ReferenceKind},
    },
};

const BEFORE_A_PROJECT: &[&str] = &["--project", "#:project", "build", "cd", "publish", "pushd"];

/// For each tool, the projects that are built with it.
pub type Consumers = BTreeMap<ProjectId, BTreeSet<ProjectId>>;

/// As far as evaluation shows them.
pub fn consumers(graph: &ProjectGraph) -> Consumers {
    let mut by_path = FxHashMap::default();
    let mut by_assembly = FxHashMap::default();
    for id in graph.ids() {
        let Project { path, assembly_name, .. } = &graph[id];
        for key in [path.as_str(), path.folder()] {
            by_path.entry(key).or_insert_with(Vec::new).push(id);
        }
        by_assembly.entry(assembly_name.as_str()).or_insert_with(Vec::new).push(id);
    }
    let tested = graph.closure(graph.ids().filter(|&id| graph[id].is_test()));
    let mut found = Consumers::new();
    for id in graph.ids() {
        let referenced =
            graph.references(id).filter(|(_, kind)| *kind != ReferenceKind::Assembly).map(|(tool, _)| tool);
        let run = named_by_targets(&graph[id]).filter(|path| !lies_in(&graph[id].path, path));
        let run = run.filter_map(|path| by_path.get(path.as_str()));
        let loaded = named_by_targets(&graph[id]).chain(graph[id].items.iter().map(|item| &item.path));
        // An assembly in the project's own folder is put there by hand: a project that no test needs is not built for it.
        let loaded = loaded.filter(|path| tested.binary_search(&id).is_ok() || !lies_in(path, graph[id].path.folder()));
        let loaded = loaded.filter_map(|path| by_assembly.get(assembly_name(path)?));
        let named = run.chain(loaded).flatten().copied();
        for tool in referenced.chain(named).chain(matched(graph, &graph[id])).filter(|&tool| tool != id) {
            found.entry(tool).or_default().insert(id);
        }
    }
    for (maker, user) in packed::taken_as_packages(graph) {
        found.entry(maker).or_default().insert(user);
    }
    found
}

/// The programs and tasks of the repository that the project's targets may run, and all that those reference.
pub fn tools_of_targets(graph: &ProjectGraph, id: ProjectId) -> Vec<ProjectId> {
    let is_analyzer = |tool| graph.references(id).any(|reference| reference == (tool, ReferenceKind::Analyzer));
    let used = consumers(graph).into_iter().filter(|(tool, users)| users.contains(&id) && !is_analyzer(*tool));
    graph.closure(used.map(|(tool, _)| tool).filter(|&tool| !is_only_for_compiler(&graph[tool])))
}

/// An analyzer that is referenced only so that it is built and packed. It is neither a program nor a task.
pub fn is_only_for_compiler(project: &Project) -> bool {
    let uses = |prefix: &str| project.packages.iter().any(|package| package.id.to_lowercase().starts_with(prefix));
    let is_program = project.properties.get("OutputType").is_some_and(|kind| kind.to_lowercase().ends_with("exe"));
    uses("microsoft.codeanalysis.csharp") && !uses("microsoft.build") && !is_program
}

/// Whether a path in a target stands for the file: by itself, or as a folder that is not just one around the project.
pub fn covers(project: &Project, pattern: &Pattern, file: &RepoPath) -> bool {
    pattern.matches(file)
        || pattern.literal().is_some_and(|folder| lies_in(file, folder) && !lies_in(&project.path, folder))
}

pub fn target_reads(project: &Project, file: &RepoPath) -> bool {
    patterns_in_targets(project).any(|pattern| covers(project, pattern, file))
}

/// Whether a build could make C# from the file. What a project compiles is read as code.
pub fn may_hold_template(file: &RepoPath, graph: &ProjectGraph) -> bool {
    if file.has_extension("cs") {
        return !graph.projects.iter().any(|project| project.sources.binary_search(file).is_ok());
    }
    !kinds::SOURCE_AND_BUILD.hold(file) && !file.has_extension("md")
}

/// The projects whose project file a wildcard matches, or whose output a wildcard or a folder takes.
fn matched(graph: &ProjectGraph, project: &Project) -> Vec<ProjectId> {
    let is_binary = |pattern: &&Pattern| {
        let text = pattern.as_str();
        text.split('/').any(|folder| folder == "bin") || text.ends_with(".dll") || text.ends_with(".exe")
    };
    let takes_output = |pattern: &Pattern, of: &Project| {
        let bin = RepoPath::new(&format!("{}/bin", of.path.folder()));
        let mut assemblies = of.targets.iter().map(|target| &target.assembly);
        pattern.as_str() == bin.as_str()
            || lies_in(pattern.as_str(), &bin)
            || assemblies.any(|assembly| pattern.matches(assembly) || lies_in(assembly, pattern.as_str()))
    };
    let included = project.globs.iter().flat_map(|glob| &glob.include);
    // Projects that share an output folder are not built with one another.
    let outputs =
        patterns_in_targets(project).chain(included).filter(is_binary).filter(|it| !takes_output(it, project));
    let built = outputs.flat_map(|pattern| graph.ids().filter(|&id| takes_output(pattern, &graph[id])));
    let files = patterns_in_targets(project).filter(|it| it.literal().is_none() && it.as_str().ends_with("proj"));
    built.chain(files.flat_map(|pattern| graph.ids().filter(|&id| pattern.matches(&graph[id].path)))).collect()
}

/// With the projects that the scripts of a build name.
pub fn consumers_with_scripts(graph: &ProjectGraph, scripts: &Scripts) -> Consumers {
    let mut found = consumers(graph);
    let mut started = BTreeMap::new();
    for id in graph.ids() {
        for (script, text) in scripts.texts_from(named_by_targets(&graph[id])) {
            for &tool in started.entry(script).or_insert_with(|| started_by(graph, text)).iter() {
                if tool != id {
                    found.entry(tool).or_default().insert(id);
                }
            }
        }
    }
    found
}

/// A folder's name may be any word, so it counts only at the end of a path or where a folder must stand.
fn started_by(graph: &ProjectGraph, script: &str) -> Vec<ProjectId> {
    // A git hook that a build installs runs tests, and they make nothing.
    let script = &script
        .lines()
        .filter(|line| !line.trim_start().starts_with("dotnet test ") || line.contains(['&', ';']))
        .collect::<Vec<_>>()
        .join("\n");
    let builds = ["dotnet", "msbuild", "#:project"].iter().any(|word| script.contains(word));
    let is_gap = |c: char| c.is_whitespace() || "\"'`;&|(),=".contains(c);
    let tokens: Vec<_> = script.split(is_gap).filter(|token| builds && !token.is_empty()).collect();
    let folders = tokens.windows(2).filter_map(|pair| {
        let is_folder = pair[1].contains(['/', '\\']) || BEFORE_A_PROJECT.contains(&pair[0]);
        pair[1].rsplit(['/', '\\']).find(|name| !name.is_empty()).filter(|_| is_folder)
    });
    let (folders, spelled): (BTreeSet<_>, BTreeSet<_>) = (folders.collect(), words(script).collect());
    let is_named = |Project { path, assembly_name, .. }: &Project| {
        let files = [word_for(path), format!("{assembly_name}.dll"), format!("{assembly_name}.exe")];
        files.iter().any(|file| spelled.contains(&*file.to_lowercase()))
            || folders.contains(&*RepoPath::new(path.folder()).file_name().to_lowercase())
    };
    graph.ids().filter(|&id| is_named(&graph[id])).collect()
}

pub fn patterns_in_targets(project: &Project) -> impl Iterator<Item = &Pattern> {
    let run = |place| matches!(place, MentionPlace::Target | MentionPlace::UsingTask);
    project.mentions.iter().filter(move |mention| run(mention.place)).map(|mention| &mention.pattern)
}

pub fn named_by_targets(project: &Project) -> impl Iterator<Item = &RepoPath> {
    patterns_in_targets(project).filter_map(Pattern::literal)
}

/// The assembly that a path into some output folder names.
fn assembly_name(path: &RepoPath) -> Option<&str> {
    if path.has_extension("dll") || path.has_extension("exe") {
        Some(path.file_stem())
    } else {
        path.folder().split('/').any(|folder| folder == "bin").then(|| path.file_name())
    }
}

pub fn claim_consumers(graph: &ProjectGraph, consumers: &Consumers, entry: &mut Entry) {
    let mut reached = graph.dependants(entry.claims.iter().map(|claim| claim.project));
    loop {
        let users = reached.iter().filter_map(|tool| consumers.get(tool)).flatten();
        let new = Vec::from_iter(users.copied().filter(|user| reached.binary_search(user).is_err()));
        if new.is_empty() {
            break;
        }
        reached = graph.dependants(reached.into_iter().chain(new));
    }
    for (tool, users) in reached.iter().filter_map(|tool| consumers.get_key_value(tool)) {
        let detail = format!("built with {}", graph[*tool].path.file_stem());
        entry.claims.extend(users.iter().map(|&user| Claim::new(user, InputReason::BuildTool, &detail)));
    }
}
