//! Where `etp test` must do as `dotnet test` does: the bytes that it builds, the solution, hooks and the SDK.

use std::{
    fs::{self, File},
    io::Write,
    time::{Duration, SystemTime},
};

use etp::formats::workflow_receipt::{Uncertified, WorkflowReceipt};

use crate::support::{Outcome, Repo, selected};

const BOTH_PROJECTS: [&str; 2] =
    ["project:tests/Lib.Tests/Lib.Tests.csproj", "project:tests/Other.Tests/Other.Tests.csproj"];

#[track_caller]
fn assert_says(outcome: &Outcome, code: i32, texts: &[&str]) {
    let said = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(outcome.code == code && texts.iter().all(|text| said.contains(text)), "expected {texts:?}: {outcome:#?}");
}

/// Edits a file, and dates it before any build.
fn edit_in_the_past(repo: &Repo, path: &str, old: &str, new: &str) {
    let file = File::options().write(true).open(repo.edit(path, old, new).path().join(path)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
}

/// Each kind of input is in another project, so that the remedy for one does not hide the lack of another.
const THREE_INPUTS: &str = r#"
-- src/Other/Other.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup><EmbeddedResource Include="motto.txt" LogicalName="motto" /></ItemGroup>
</Project>
-- src/Other/motto.txt --
good
-- tests/Lib.Tests/rates.txt --
good
-- tests/Lib.Tests/Lib.Tests.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup>
    <ProjectReference Include="../../src/Lib/Lib.csproj;../../src/Other/Other.csproj" />
    <None Update="rates.txt" CopyToOutputDirectory="PreserveNewest" />
  </ItemGroup>
</Project>
-- tests/Lib.Tests/FileTests.cs --
namespace Lib.Tests;

public class FileTests
{
    [Fact]
    public void Copied() => Assert.StartsWith("good", File.ReadAllText(Path.Combine(AppContext.BaseDirectory, "rates.txt")));

    [Fact]
    public void Embedded() =>
        Assert.StartsWith("good", new StreamReader(typeof(Other.Greeter).Assembly.GetManifestResourceStream("motto")).ReadToEnd());
}
"#;

#[test]
fn files_older_than_the_build_are_built_by_their_content() {
    let repo = Repo::sample();
    repo.lay_out(THREE_INPUTS).commit("three inputs");
    repo.dotnet(&["build", "tests/Lib.Tests"]).succeeds();
    let edits = [
        ("src/Lib/Prices.cs", "cents / 2", "cents / 3"),
        ("src/Other/motto.txt", "good", "evil"),
        ("tests/Lib.Tests/rates.txt", "good", "evil"),
    ];
    let test = |flag: &str| repo.etp(&["test", "tests/Lib.Tests", "--all", flag]);

    // A source is named before a resource, and that before a copied file.
    for (path, old, new) in edits.into_iter().rev() {
        edit_in_the_past(&repo, path, old, new);
        assert_says(&test("--no-build"), 4, &[&format!("{path} has changed since")]);
    }
    repo.commit("no diff shows these edits");
    assert_says(&test("--no-restore"), 1, &["PricesTests.Halves", "FileTests.Copied", "FileTests.Embedded"]);

    for (path, old, new) in edits {
        edit_in_the_past(&repo, path, new, old);
    }
    test("--no-restore").succeeds();
    test("--no-build").succeeds();
    assert!(!repo.path().join("tests/Other.Tests/obj").exists());
}

/// A target stands in for the editor.
fn saving_after_the_compiler(line: &str, condition: &str) -> String {
    format!(
        r#"<Target Name="Save" AfterTargets="CoreCompile" Condition="{condition}">
             <WriteLinesToFile File="$([System.String]::Concat('Pri', 'ces.cs'))" Lines="{line}" />
           </Target></Project>"#
    )
}

#[test]
fn a_save_during_the_build_is_built_too() {
    let repo = Repo::sample();
    let late = "public class Late { public static int Value = Nowhere.Value%3B }";
    let once = "!$([System.IO.File]::ReadAllText('Prices.cs').Contains('Late'))";
    repo.edit("src/Lib/Lib.csproj", "</Project>", &saving_after_the_compiler(late, once));
    let built = repo.etp(&["ci", "build", "--project", "src/Lib/Lib.csproj"]);
    assert_says(&built, 1, &["src/Lib/Prices.cs changed during the build", "CS0103"]);
}

#[test]
fn files_that_keep_changing_fail_the_build() {
    let repo = Repo::sample();
    repo.edit("src/Lib/Lib.csproj", "</Project>", &saving_after_the_compiler("// more", "true"));
    assert_says(&repo.etp(&["test"]), 1, &["src/Lib/Prices.cs keeps changing"]);
}

#[test]
fn a_commit_is_not_compared_with_itself() {
    let repo = Repo::evaluated_sample();
    let before = repo.git(&["rev-parse", "HEAD"]);
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3").commit("merged");
    assert_eq!(selected(&repo.plan(&[])), BOTH_PROJECTS);

    let plan_of_push = |before: &str| {
        fs::write(repo.scratch("event.json"), format!(r#"{{"before": "{before}"}}"#)).unwrap();
        let mut command = repo.command();
        command.arg("plan").env("GITHUB_EVENT_NAME", "push").env("GITHUB_EVENT_PATH", repo.scratch("event.json"));
        Outcome::of(&mut command)
    };
    assert_says(&plan_of_push(&before), 0, &["Selected 1 test in 1 of 2"]);
    assert_says(&plan_of_push(&"0".repeat(40)), 0, &["no-base-to-compare"]);

    let stage =
        |words: &[&str]| repo.etp(&[&["workflow", "affected-tests"], words, &["--run-root", "../run"]].concat());
    stage(&["plan", "--base-ref", "main"]).succeeds();
    let receipt: WorkflowReceipt = serde_json::from_str(&stage(&["finalize"]).succeeds().stdout).unwrap();
    assert!(!receipt.certified && receipt.reason_codes.contains(&Uncertified::SelfComparison), "{receipt:#?}");
}

/// The test passes only if the library is built as the solution and its response file say.
const MAPPING_SOLUTION: &str = r#"
-- Shop.slnx --
<Solution>
  <Configurations><Platform Name="x64" /></Configurations>
  <Project Path="src/Lib/Lib.csproj"><Platform Project="x64" /><BuildType Solution="Release|*" Project="Ship" /></Project>
  <Project Path="tests/Lib.Tests/Lib.Tests.csproj"><Platform Project="x64" /></Project>
  <Project Path="tests/Other.Tests/Other.Tests.csproj"><Build Solution="Release|*" Project="false" /></Project>
</Solution>
-- Directory.Build.rsp --
-nologo -p:First=A;Second=%SECOND_FROM_ENVIRONMENT%
-- src/Lib/Lib.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework />
    <TargetFrameworks>net10.0;net10.0-windows</TargetFrameworks>
    <DefineConstants>$(DefineConstants);$(SolutionName)_$(Configuration)_$(Platform)_$(First)$(Second)</DefineConstants>
  </PropertyGroup>
</Project>
-- src/Lib/Prices.cs --
namespace Lib;

public static class Prices
{
    public static int Taxed(int cents) => cents + cents / 5;
#if Shop_Ship_x64_AB
    public static int Halved(int cents) => cents / 2;
#else
    public static int Halved(int cents) => 0;
#endif
}
-- tests/Lib.Tests/Lib.Tests.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup><ProjectReference Include="$(SolutionDir)src/Lib/Lib.csproj" /></ItemGroup>
</Project>
-- tools/Kiosk/Kiosk.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup><ProjectReference Include="../../src/Lib/Lib.csproj" /></ItemGroup>
</Project>
-- tools/Kiosk/Broken.cs --
class Broken : NotOnThisSystem { }
"#;

#[test]
fn the_solution_decides_what_is_built_and_how() {
    let repo = Repo::sample();
    repo.lay_out(MAPPING_SOLUTION).commit("a solution");
    repo.edit("src/Lib/Prices.cs", "Halved(int cents) => cents / 2", "Halved(int cents, int by = 2) => cents / by");
    repo.edit("src/Other/Greeter.cs", "Hello", "Broken");
    let mut command = repo.command();
    command.args(["test", "-c", "Release", "-f", "net10.0", "--junit", "../junit.xml"]);
    let outcome = Outcome::of(command.env("SECOND_FROM_ENVIRONMENT", "B"));
    assert_says(&outcome, 0, &["the solution does not build tests/Other.Tests/Other.Tests.csproj"]);
    assert!(fs::read_to_string(repo.scratch("junit.xml")).unwrap().contains(r#"name="Halves""#));
    let is_built = |framework: &str| repo.path().join(format!("src/Lib/bin/x64/Ship/{framework}/Lib.dll")).exists();
    assert!(is_built("net10.0") && !is_built("net10.0-windows"));
}

#[test]
fn a_filter_leaves_out_the_projects_that_it_lacks() {
    let repo = Repo::sample();
    let projects = r#"<Project Path="../tests/Lib.Tests/Lib.Tests.csproj" /><Project Path="../tests/Other.Tests/Other.Tests.csproj" />"#;
    repo.write("eng/All.slnx", format!("<Solution>{projects}</Solution>"));
    let filter =
        r#"{"solution": {"path": "..\\eng\\All.slnx", "projects": ["..\\tests\\Lib.Tests\\Lib.Tests.csproj"]}}"#;
    repo.write("filters/Lib.slnf", filter).commit("solutions");
    assert_eq!(selected(&repo.plan(&["--solution", "filters/Lib.slnf"])), BOTH_PROJECTS[..1]);
    repo.etp(&["plan", "--solution", "None.sln"]).refuses_with("None.sln does not exist");
}

#[test]
fn all_tests_are_those_of_the_solution_and_a_change_still_reaches_the_others() {
    let repo = Repo::evaluated_sample();
    repo.write("Shop.slnx", r#"<Solution><Project Path="tests/Lib.Tests/Lib.Tests.csproj" /></Solution>"#);
    repo.commit("a solution");
    let all = repo.etp(&["test", "--all", "--list"]);
    assert_says(&all, 0, &["Halves", "--all leaves out tests/Other.Tests/Other.Tests.csproj"]);
    assert!(!all.stdout.contains("Greets"), "{all:#?}");
    assert_says(&repo.etp(&["test", "--all", "--list", "tests/Other.Tests"]), 0, &["Greets"]);
    repo.edit("src/Other/Greeter.cs", "Hello", "Broken");
    assert_says(&repo.etp(&["test", "--list"]), 0, &["Greets"]);
}

const ON_VSTEST: &str = r#"
-- tests/Directory.Build.props --
<Project>
  <Import Project="../Directory.Build.props" />
  <ItemGroup>
    <PackageReference Include="Microsoft.NET.Test.Sdk" VersionOverride="17.8.0" />
    <PackageReference Include="xunit" VersionOverride="2.9.3" />
    <PackageReference Include="xunit.runner.visualstudio" VersionOverride="2.8.2" />
    <Using Include="Xunit" />
  </ItemGroup>
</Project>
"#;

const HOOKS: &str = r#"
-- tests/Directory.Build.targets --
<Project>
  <Target Name="Announce" AfterTargets="VSTest"><Message Text="done" /></Target>
  <Target Name="Upload" AfterTargets="VSTest" Condition="'$(UploadResults)' == 'true'"><Error Text="no server" /></Target>
</Project>
-- tests/Lib.Tests/Lib.Tests.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><CollectCoverage>true</CollectCoverage><Threshold>90</Threshold></PropertyGroup>
  <ItemGroup>
    <PackageReference Include="coverlet.msbuild" VersionOverride="6.0.2" />
    <ProjectReference Include="../../src/Lib/Lib.csproj" />
  </ItemGroup>
  <Target Name="Prepare" BeforeTargets="VSTest"><Touch Files="$(OutDir)prepared" AlwaysCreate="true" /></Target>
</Project>
"#;

#[test]
fn hooks_on_dotnet_test_are_part_of_the_verdict() {
    let repo = Repo::sample();
    repo.lay_out(ON_VSTEST).lay_out(HOOKS).commit("hooks");
    repo.write("src/Lib/Untested.cs", "public class Untested { public int One() => 1; }");
    repo.edit("src/Other/Greeter.cs", "string name)", "string name) /* no hook counts here */");
    let outcome = repo.etp(&["test", "--junit", "../junit.xml"]);
    let named = "the target Prepare and the Threshold of coverlet.msbuild; set the property EtpIgnoreTestHooks";
    assert_says(&outcome, 1, &[named, "coverage is below the specified 90"]);
    assert!(repo.path().join("tests/Lib.Tests/bin/Debug/net10.0/prepared").exists());
    let report = fs::read_to_string(repo.scratch("junit.xml")).unwrap();
    assert!(report.contains(r#"name="Halves""#) && !report.contains("Greets"), "{report}");
    assert!(repo.plan(&["-p", "EtpIgnoreTestHooks=true"]).selections.is_empty());
}

#[test]
fn a_hook_on_the_build_inside_dotnet_test_runs_too() {
    let repo = Repo::sample();
    let gate =
        r#"<Target Name="Gate" AfterTargets="BuildProject"><Error Text="the gate is shut" /></Target></Project>"#;
    repo.lay_out(ON_VSTEST).edit("tests/Lib.Tests/Lib.Tests.csproj", "</Project>", gate).commit("a gate");
    repo.edit("src/Lib/Prices.cs", "cents + cents / 5", "cents / 5 + cents");
    assert_says(&repo.etp(&["test"]), 1, &["the target Gate", "the gate is shut"]);
}

/// A package that filters one test out, and on request gates the run. Its source is a folder of the repository.
fn add_team_package(repo: &Repo) {
    let files = [
        (
            "Team.Rules.nuspec",
            "<package><metadata><id>Team.Rules</id><version>1.0.0</version><authors>Team</authors>\
             <description>Rules</description></metadata></package>",
        ),
        (
            "build/Team.Rules.targets",
            r#"<Project>
                 <PropertyGroup><VSTestTestCaseFilter>FullyQualifiedName!~Halves</VSTestTestCaseFilter></PropertyGroup>
                 <Target Name="TeamGate" AfterTargets="VSTest" Condition="'$(Gate)' == 'shut'"><Error Text="the gate is shut" /></Target>
               </Project>"#,
        ),
    ];
    repo.write("feed/README", "");
    let mut package = zip::ZipWriter::new(File::create(repo.path().join("feed/team.rules.1.0.0.nupkg")).unwrap());
    for (name, text) in files {
        package.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        package.write_all(text.as_bytes()).unwrap();
    }
    package.finish().unwrap();
    let reference = r#"<PropertyGroup>
          <RestoreAdditionalProjectSources>../../feed</RestoreAdditionalProjectSources>
          <RestorePackagesPath>$(MSBuildThisFileDirectory)../../../packages</RestorePackagesPath>
          <PlatformTarget>$([System.Runtime.InteropServices.RuntimeInformation]::ProcessArchitecture)</PlatformTarget>
        </PropertyGroup>
        <ItemGroup><PackageReference Include="Team.Rules" VersionOverride="1.0.0" /></ItemGroup></Project>"#;
    repo.edit("tests/Lib.Tests/Lib.Tests.csproj", "</Project>", reference);
}

#[test]
fn what_a_package_sets_for_dotnet_test_applies() {
    let repo = Repo::sample();
    add_team_package(repo.lay_out(ON_VSTEST));
    repo.commit("a package");
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    // Nothing is restored yet, so only the build can show the filter.
    assert_says(&repo.etp(&["test"]), 0, &["excluded-by-user-filter"]);
    assert_says(&repo.etp(&["test", "--no-build", "-p", "Gate=shut"]), 1, &["the target TeamGate", "the gate is shut"]);
    let listing = ["test", "tests/Lib.Tests", "--all", "--no-build", "-p", "VSTestListTests=true"];
    assert_says(&repo.etp(&listing), 0, &["0 test cases"]);
}

const ON_PLATFORM: &str = r#"
-- global.json --
{ "test": { "runner": "Microsoft.Testing.Platform" } }
-- tests/Directory.Build.targets --
<Project>
  <Target Name="Choose" AfterTargets="ComputeRunArguments" Condition="'$(Late)' != ''">
    <PropertyGroup><RunArguments>$(RunArguments) $(Late)</RunArguments></PropertyGroup>
  </Target>
</Project>
"#;

#[test]
fn the_exit_code_of_the_platform_is_the_verdict() {
    let repo = Repo::sample();
    repo.lay_out(ON_PLATFORM).commit("the platform");
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    repo.dotnet(&["build", "tests/Lib.Tests"]).succeeds();
    let settings = [
        ("TestingPlatformCommandLineArguments=--ignore-exit-code 2", 0, "1 failed"),
        ("TestingPlatformCommandLineArguments=--filter-trait No=Such", 1, "exit code 8"),
        ("Late=--filter-not-method *.Halves", 0, "1 passed"),
    ];
    for (property, code, text) in settings {
        let oracle = repo.dotnet(&["test", "--project", "tests/Lib.Tests", "--no-build", &format!("-p:{property}")]);
        assert_eq!(oracle.code == 0, code == 0, "{oracle:#?}");
        assert_says(&repo.etp(&["test", "tests/Lib.Tests", "--all", "--no-build", "-p", property]), code, &[text]);
    }
}

#[test]
fn a_test_project_that_does_not_evaluate_fails_a_full_run() {
    let repo = Repo::sample();
    repo.edit("tests/Lib.Tests/Lib.Tests.csproj", "</Project>", "<Unclosed></Project>").commit("broken");
    assert_says(&repo.etp(&["test", "--all"]), 1, &["Lib.Tests.csproj", "the build failed"]);
}

#[test]
fn a_folder_that_git_spells_otherwise_hides_no_test() {
    let repo = Repo::evaluated_sample();
    repo.git(&["config", "core.ignorecase", "true"]);
    repo.write("tests/Lib.Tests/Unit/Notes.txt", "").commit("a folder");
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    let test = "namespace Lib.Tests; public class NewTests { [Fact] public void Fails() => Assert.Fail(); }";
    repo.write("tests/Lib.Tests/Unit/NewTests.cs", test).commit("a test");
    fs::rename(repo.path().join("tests/Lib.Tests/Unit"), repo.path().join("tests/Lib.Tests/unit")).unwrap();
    assert_eq!(selected(&repo.plan(&[])), ["method:Lib.Tests.NewTests.Fails()"]);
}

#[cfg(target_os = "linux")]
#[test]
fn sdk_8_plans_builds_and_runs_from_where_global_json_finds_it() {
    let root = std::env::var("DOTNET_8_ROOT").expect("this test needs the .NET 8 SDK; scripts/test installs it");
    let repo = Repo::sample();
    repo.lay_out(ON_VSTEST).edit("Directory.Build.props", "net10.0", "net8.0");
    // VSTest asks for a package that the runtime has built in, and that only SDK 10 knows not to restore.
    let identity = "<PackageId>System.Reflection.Metadata</PackageId><Version>1.6.0</Version></PropertyGroup>";
    repo.edit("src/Lib/Lib.csproj", "</Project>", &format!("<PropertyGroup>{identity}</Project>"));
    let pin = format!(r#"{{"sdk": {{"version": "8.0.100", "rollForward": "latestFeature", "paths": ["{root}"]}}}}"#);
    repo.write("global.json", pin).commit("SDK 8");
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents / 3");
    let outcome = Outcome::of(repo.command().args(["test", "--junit", "../junit.xml"]));
    assert_says(&outcome, 1, &["Lib.Tests.PricesTests.Halves"]);
    let report = fs::read_to_string(repo.scratch("junit.xml")).unwrap();
    assert!(report.contains("<failure") && !report.contains("Taxes"), "{report}");
}
