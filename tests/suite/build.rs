//! `etp test` and the build driver, against real MSBuild.

use std::fs;

use etp::{
    build::{Build, Builder, Frameworks, Recompile},
    formats::execution::ExecutionReceipt,
    model::RepoPath,
    msbuild::Properties,
};

use crate::support::{Outcome, Repo, dotnet};

/// Runs `etp test`, and reads its JUnit report.
fn test_with_junit(repo: &Repo, flags: &[&str]) -> (Outcome, String) {
    let outcome = Outcome::of(repo.command().args(["test", "--junit", "../junit.xml"]).args(flags));
    (outcome, fs::read_to_string(repo.scratch("junit.xml")).unwrap())
}

#[test]
fn etp_test_builds_nothing_when_nothing_changed() {
    let repo = Repo::evaluated_sample();
    let (outcome, report) = test_with_junit(&repo, &["--base-ref", "main"]);
    outcome.succeeds();
    assert!(!report.contains("<testcase"), "{report}");
    assert!(!repo.path().join("src/Lib/obj").exists());
}

#[test]
fn etp_test_reports_a_compiler_error() {
    let repo = Repo::evaluated_sample();
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / two");
    let (outcome, report) = test_with_junit(&repo, &[]);
    assert!(outcome.code == 1 && outcome.stdout.contains("error CS0103"), "{outcome:#?}");
    assert!(report.contains("CS0103"), "{report}");
}

#[test]
fn etp_test_builds_only_what_it_needs_and_reports_a_failed_test() {
    let repo = Repo::evaluated_sample();
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    let (outcome, report) = test_with_junit(&repo, &["--framework", "net10.0"]);
    assert!(outcome.code == 1 && outcome.stdout.contains("Lib.Tests.PricesTests.Halves"), "{outcome:#?}");
    for text in [r#"classname="Lib.Tests.PricesTests""#, r#"name="Halves""#, "<failure"] {
        assert!(report.contains(text), "{text:?} is not in {report}");
    }
    assert!(!repo.path().join("src/Other/obj").exists());
    assert_eq!(repo.git(&["status", "--porcelain"]), " M src/Lib/Prices.cs");
}

#[test]
fn etp_test_refuses_a_framework_that_no_selected_project_has() {
    let repo = Repo::evaluated_sample();
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    let refused = repo.etp(&["test", "--framework", "net48"]);
    assert!(refused.code == 4 && refused.stderr.contains("choose from net10.0"), "{refused:#?}");
}

#[test]
fn the_executor_builds_or_finds_what_the_manifest_lacks() {
    let repo = Repo::sample();
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents >> 1").plan(&[]);
    let execute = |settings: &str| {
        fs::write(repo.scratch("settings.json"), settings).unwrap();
        repo.etp(&["partition", "--settings", "../settings.json", "--output", "../partitions.json"]).succeeds();
        let outcome = repo.etp(&[
            "execute-test-partitions",
            "--partition-manifest",
            "../partitions.json",
            "--run-root",
            "../runs",
            "--build-max-node-count=2",
        ]);
        let receipt: ExecutionReceipt = serde_json::from_str(&outcome.succeeds().stdout).unwrap();
        assert!(receipt.test_counts().passed > 0);
    };
    execute(
        r#"{"configuration": "Release", "executionStrategies": [{"strategy": "build-before-test"}],
            "buildRequirements": [{"projectGlob": "tests/**", "requiredProjects": ["src\\Other\\Other.csproj"]}]}"#,
    );
    assert!(repo.path().join("src/Other/bin/Release/net10.0/Other.dll").exists());
    execute(r#"{"configuration": "Release"}"#);
}

#[test]
fn prerequisites_that_would_write_the_same_files_are_not_built_in_parallel() {
    let repo = Repo::sample();
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents >> 1").plan(&[]);
    let twin = r#"<ProjectReference Include="../Lib/Lib.csproj" AdditionalProperties="Flavour=hunter2" />"#;
    let project = repo.read("src/Lib/Lib.csproj");
    repo.write(
        "src/Twin/Twin.csproj",
        project.replace("</Project>", &format!("<ItemGroup>{twin}</ItemGroup></Project>")),
    );
    let settings = r#"{"buildMaxNodeCount": 2, "executionStrategies": [{"strategy": "build-before-test"}],
                       "buildRequirements": [{"requiredProjects": ["src/Twin/Twin.csproj"]}]}"#;
    repo.write("settings.json", settings).etp(&["partition", "--settings", "settings.json", "-o", "p.json"]).succeeds();
    let outcome = repo.etp(&["execute-test-partitions", "--partition-manifest", "p.json", "--run-root", "../runs"]);
    let named = ["prerequisite-build-failed", "Lib.csproj would be built into", "different values of Flavour;"];
    assert!(outcome.code == 1 && named.iter().all(|text| outcome.stdout.contains(text)), "{outcome:#?}");
    assert!(!outcome.stdout.contains("hunter2") && !repo.path().join("src/Lib/obj").exists());
}

#[test]
fn builds_are_isolated_incremental_and_leave_no_process() {
    let repo = Repo::empty();
    let project = r#"<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>"#;
    let roots: [RepoPath; 2] = ["Zoë's & co (1)/Lib.csproj".into(), "other/Lib.csproj".into()];
    repo.write(&roots[0], project).write(&roots[1], project);
    let (outputs, logs) = (repo.scratch("out, isolated"), repo.scratch("logs (1)"));
    let builder = Builder {
        dotnet: &dotnet(),
        workspace: repo.path(),
        properties: &Properties::from([("NuGetAudit".into(), "false".into()), ("Note".into(), "a;b,c".into())]),
        configuration: None,
        isolated_outputs: Some(&outputs),
        max_node_count: Some(2),
        binlog: true,
        restore: true,
        frameworks: &Frameworks::new(),
        servers: None,
        traced_with: None,
    };
    let build = |recompile: &[Recompile]| {
        let build = Build { shutdown: None, ..builder.build(&roots, recompile, &logs).unwrap() };
        assert!(build.succeeded() && build.binlog.as_ref().unwrap().exists(), "{build:#?}");
        let server = build.command.iter().find_map(|word| word.strip_prefix("-property:SharedCompilationId=")).unwrap();
        if cfg!(unix) {
            assert!(!Outcome::of(std::process::Command::new("ps").args(["-Awwo", "args"])).stdout.contains(server));
        }
        let assemblies = roots.each_ref().map(|root| build.assembly(root, "net10.0").unwrap());
        assert!(assemblies[0] != assemblies[1] && assemblies.iter().all(|path| path.starts_with(&outputs)));
        assemblies.map(|path| path.metadata().unwrap().modified().unwrap())
    };
    let (first, second) = (build(&[]), build(&[Recompile::clean(&roots[0])]));
    assert!(first[0] < second[0] && first[1] == second[1]);
    assert_eq!(repo.git(&["ls-files", "--others"]).lines().count(), 2);
}
