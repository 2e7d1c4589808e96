//! Whether a build may have isolated outputs, or must put them where `dotnet test` would.

use std::collections::BTreeSet;

use crate::{
    formats::workflow::LayoutReason,
    git::Repository,
    model::{
        Pattern, RepoPath,
        project::{Project, ProjectGraph},
    },
};

/// Why the repository's own layout is kept. A user who insists on isolation is overruled only if it would not build.
pub fn own_layout(graph: &ProjectGraph, tests_may_leave_output: bool, insists: bool) -> Option<LayoutReason> {
    let found = [
        (LayoutReason::NamedOutput, names_another_output(graph)),
        (LayoutReason::OwnOutputPath, !insists && tested(graph).any(moves_its_output)),
        (LayoutReason::TestsLeaveOutput, !insists && tests_may_leave_output),
    ];
    found.into_iter().find_map(|(reason, holds)| holds.then_some(reason))
}

/// Whether the own layout puts every test module in the checkout.
pub fn builds_inside(graph: &ProjectGraph, repository: &Repository) -> bool {
    let workspace = RepoPath::between(repository.root(), repository.workspace());
    let mut targets = tested(graph).flat_map(|project| &project.targets);
    targets.all(|target| !RepoPath::new(&format!("./{workspace}/{}", target.assembly)).starts_with("../"))
}

fn tested(graph: &ProjectGraph) -> impl Iterator<Item = &Project> {
    graph.closure(graph.ids().filter(|&id| graph[id].is_test())).into_iter().map(|id| &graph[id])
}

fn names_another_output(graph: &ProjectGraph) -> bool {
    let folders = BTreeSet::from_iter(graph.projects.iter().map(|project| project.path.folder()));
    graph.projects.iter().any(|project| {
        let patterns =
            project.mentions.iter().map(|it| &it.pattern).chain(project.globs.iter().flat_map(|it| &it.include));
        let named = patterns.map(Pattern::as_str).chain(project.items.iter().map(|item| item.path.as_str()));
        let mut owners =
            named.filter_map(|path| path.split_once("/bin/").map(|(owner, _)| owner).or(path.strip_suffix("/bin")));
        owners.any(|owner| owner != project.path.folder() && folders.contains(owner))
    })
}

/// Isolation would not move such a path, and would stop the SDK from giving each framework a folder in it.
fn moves_its_output(project: &Project) -> bool {
    let configuration = project.properties.get("Configuration").map_or("Debug", String::as_str);
    let bin = RepoPath::new(&format!("{}/../bin", project.path));
    project.targets.iter().any(|target| {
        let usual = format!("/{configuration}/{}/", target.framework).to_lowercase();
        !target.assembly.strip_prefix(bin.as_str()).is_some_and(|below| below.to_lowercase().contains(&usual))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::project::{Item, Runner, Target, TestFramework, TestPlatform};

    fn graph(output: &str, named: &str) -> ProjectGraph {
        let target = Target {
            framework: "net10.0".into(),
            runner: Some(Runner { framework: TestFramework::XunitV3, platform: TestPlatform::Mtp }),
            assembly: RepoPath::new(&format!("{output}/Tests.dll")),
            ..Target::default()
        };
        let items = vec![Item { item_type: "Reference".into(), path: named.into(), copied: false }];
        let tests = Project { path: "Tests/Tests.csproj".into(), items, targets: vec![target], ..Project::default() };
        ProjectGraph { projects: vec![tests, Project { path: "Tool/Tool.csproj".into(), ..Project::default() }] }
    }

    #[test]
    fn only_another_projects_bin_folder_overrules_the_user() {
        let reason = |named| own_layout(&graph("out", named), true, true);
        let named = ["Tool/bin/Debug/Tool.dll", "Tests/bin/Debug/Tests.dll", "vendor/bin/protoc"];
        assert_eq!(named.map(reason), [Some(LayoutReason::NamedOutput), None, None]);
    }

    #[test]
    fn an_output_path_that_is_not_the_sdks_is_kept() {
        let is_kept = |output| own_layout(&graph(output, ""), false, false) == Some(LayoutReason::OwnOutputPath);
        assert_eq!(["Tests/bin/Debug/net10.0", "Tests/bin/x64/Debug/net10.0/win-x64"].map(is_kept), [false; 2]);
        assert_eq!(["Tests/bin/own/net10.0", "Tests/bin/Debug", "bin/Debug/net10.0"].map(is_kept), [true; 3]);
    }
}
