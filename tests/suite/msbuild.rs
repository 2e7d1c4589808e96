//! The project graph, against what MSBuild's own command line says.

use std::sync::LazyLock;

use etp::{
    model::project::{Project, ProjectGraph, ReferenceKind, TestFramework, TestPlatform},
    pipeline::{CacheOptions, Context, ContextOptions, Events, plan::Survey},
};

use crate::support::Repo;

struct Evaluated {
    repo: Repo,
    graph: ProjectGraph,
}

fn survey(options: &ContextOptions) -> Survey {
    Survey::of_head(&Context::open(options, Events::silent()).unwrap()).unwrap()
}

fn options(repo: &Repo) -> ContextOptions {
    let cache = CacheOptions { off: true, ..CacheOptions::default() };
    ContextOptions { workspace: Some(repo.path().to_owned()), cache, ..ContextOptions::default() }
}

fn evaluate() -> Evaluated {
    let repo = Repo::empty();
    repo.lay_out(include_str!("../../fixtures/projects.txt")).commit("base");
    Evaluated { graph: survey(&options(&repo)).graph, repo }
}

static GRAPH: LazyLock<ProjectGraph> = LazyLock::new(|| evaluate().graph);

fn project(name: &str) -> &'static Project {
    GRAPH.projects.iter().find(|project| project.path.file_stem() == name).unwrap()
}

fn texts(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

#[test]
fn sources_symbols_and_output_are_those_of_the_command_line() {
    let Evaluated { repo, graph } = evaluate();
    let core = &graph[graph.find("Core/Core.csproj").unwrap()];
    let mut compiled = Vec::new();
    for (framework, configuration) in
        [("net10.0", "Debug"), ("netstandard2.0", "Release"), ("net472", "Debug"), ("net8.0-windows", "Debug")]
    {
        let properties = format!("-p:TargetFramework={framework};Configuration={configuration}");
        let asked = ["-t:AddImplicitDefineConstants", "-getProperty:DefineConstants,TargetPath", "-getItem:Compile"];
        let answer = repo.dotnet(&[&["msbuild", core.path.as_str(), &properties], &asked[..]].concat()).succeeds();
        let answer: serde_json::Value = serde_json::from_str(&answer.stdout).unwrap();
        let from_root =
            |path: &serde_json::Value| etp::model::RepoPath::between(repo.path(), path.as_str().unwrap().as_ref());

        let mut symbols =
            texts(answer["Properties"]["DefineConstants"].as_str().unwrap().split(';').filter(|name| !name.is_empty()));
        symbols.sort();
        symbols.dedup();
        assert!(core.symbol_sets.contains(&symbols), "{symbols:?} is not among {:#?}", core.symbol_sets);
        if configuration == "Debug" {
            let target = core.targets.iter().find(|target| target.framework == framework).unwrap();
            assert_eq!(target.assembly, from_root(&answer["Properties"]["TargetPath"]));
        }
        compiled.extend(answer["Items"]["Compile"].as_array().unwrap().iter().map(|item| from_root(&item["FullPath"])));
    }
    compiled.sort();
    compiled.dedup();
    assert_eq!(core.sources, compiled);
    assert!(core.sources.contains(&"Core/Ignored.g.cs".into()));
}

#[test]
fn a_restore_changes_nothing() {
    let repo = Repo::sample();
    let before = survey(&options(&repo)).graph;
    repo.dotnet(&["restore", "tests/Lib.Tests"]).succeeds();
    assert_eq!(survey(&options(&repo)).graph, before);
}

#[test]
fn globs_own_files_that_do_not_exist() {
    let items = |path| project("Core").items_of(path).collect::<Vec<_>>();
    assert_eq!(items("Core/New/Thing.cs"), [("Compile", false)]);
    assert_eq!(items("shared/New.cs"), [("Compile", false)]);
    assert_eq!(items("Core/data/new.json"), [("None", true)]);
    assert_eq!(items("Core/notes.txt"), [("None", false)]);
    assert_eq!(items("Core/Drafts/New.cs"), []);
    assert_eq!(items("Core/obj/New.cs"), []);
    assert_eq!(texts(&project("Web").markup), ["Web/Pages/Home.razor"]);
}

#[test]
fn what_only_another_framework_configuration_or_a_restore_adds_is_included() {
    let references =
        |name| texts(project(name).references.iter().map(|found| format!("{} {}", found.kind, found.path)));
    assert_eq!(references("Core"), ["analyzer Generator/Generator.csproj", "assembly Polyfill/Polyfill.csproj"]);
    assert_eq!(references("Web"), ["assembly Core/Core.csproj", "build-order Generator/Generator.csproj"]);
    assert_eq!(references("XunitTwo"), ["assembly Helpers/Helpers.csproj"]);
    assert!(project("Helpers").references.iter().all(|found| found.kind != ReferenceKind::Assembly));
    assert!(project("Generator").symbol_sets.iter().any(|set| set.contains(&"RELEASE".to_owned())));
    assert!(project("Generator").symbol_sets.iter().all(|set| set.contains(&"FROM_RSP".to_owned())));
}

#[test]
fn a_source_of_one_framework_is_conditional() {
    let is_conditional = |path: &str| project("Core").conditional_sources.iter().any(|pattern| pattern.matches(path));
    assert!(is_conditional("Core/Drafts/Legacy.cs"));
    assert!(!is_conditional("Core/Plain.cs") && !is_conditional("Core/Drafts/Kept.cs"));
}

#[test]
fn imports_probes_and_mentions_name_what_was_read() {
    let core = project("Core");
    assert_eq!(texts(&core.imports), ["Directory.Build.targets", "Directory.Packages.props", "eng/on.props"]);
    for path in ["eng/absent.props", "eng/features/*.props", "eng/version.txt", "Directory.Build.props", "global.json"]
    {
        assert!(texts(&core.probes).contains(&path.to_owned()), "{path} is not among {:?}", core.probes);
    }
    let mentions = texts(core.mentions.iter().map(|found| format!("{} {} {}", found.place, found.name, found.pattern)));
    assert!(mentions.contains(&"target Stamp eng/stamp.sh".to_owned()), "{mentions:?}");
    let versions = texts(core.packages.iter().map(|found| format!("{} {} {}", found.id, found.version, found.central)));
    assert!(
        versions.contains(&"humanizer.core 2.14.1 true".to_owned())
            && versions.contains(&"Moq 4.20.70 false".to_owned())
    );
}

#[test]
fn test_projects_are_known_before_a_restore() {
    use TestFramework::*;
    use TestPlatform::*;
    for (name, expected) in [
        ("XunitThree", Some((XunitV3, Mtp))),
        ("XunitTwo", Some((XunitV2, VsTest))),
        ("MsTestClassic", Some((MsTest, VsTest))),
        ("NUnitRunner", Some((NUnit, Mtp))),
        ("TUnitOnly", Some((TUnit, Mtp))),
        ("InHouse.Tests", Some((Other, VsTest))),
        ("NoSdk", Some((MsTest, Mtp))),
        ("Helpers", None),
        ("SwitchedOff", None),
        ("Core", None),
    ] {
        let runner = project(name).targets[0].runner;
        assert_eq!(runner.map(|runner| (runner.framework, runner.platform)), expected, "{name}");
    }
}

#[test]
fn a_project_that_fails_says_why_and_keeps_what_can_be_found() {
    for (name, cause) in [("NoImport", "missing.props"), ("NoSdk", "MSTest.Sdk"), ("Pinned", "global.json")] {
        let failed = project(name);
        assert!(failed.failure.as_ref().is_some_and(|message| message.contains(cause)), "{name}: {:?}", failed.failure);
        assert_eq!(texts(&failed.sources), [format!("{name}/Code.cs")]);
    }
    assert!(project("Malformed").failure.is_some());
    assert_eq!(GRAPH.projects.iter().filter(|project| project.failure.is_some()).count(), 4);
}

#[test]
fn build_properties_apply_and_the_base_is_evaluated_as_it_was() {
    let repo = Repo::sample();
    repo.edit("Directory.Packages.props", "3.2.2", "4.0.3");
    let properties = [("Configuration".to_owned(), "Release".to_owned())].into();
    let Survey { diff, graph, evaluator, .. } = survey(&ContextOptions { properties, ..options(&repo) });
    let head = &graph[graph.find("tests/Lib.Tests/Lib.Tests.csproj").unwrap()];
    assert_eq!(head.targets[0].assembly.as_str(), "tests/Lib.Tests/bin/Release/net10.0/Lib.Tests.dll");
    assert_eq!(head.symbol_sets.len(), 1);

    let base = evaluator.base(&diff, &[head.path.clone(), "Absent.csproj".into()]).unwrap();
    assert_eq!(
        (base.len(), base[0].packages[0].version.as_str(), head.packages[0].version.as_str()),
        (1, "3.2.2", "4.0.3")
    );
    assert_eq!((&base[0].globs, &base[0].imports), (&head.globs, &head.imports));
}
