//! What people ask of a run: which tests, with what for the runners, and what they then read.

use std::fs;

use etp::{
    formats::{
        audit::{Audit, Verdict},
        execution::{Outcome as Ending, Status},
        partitions::PartitionManifest,
        selection::TestProject,
        workflow_receipt::{Uncertified, WorkflowReceipt},
    },
    model::project::{TestFramework::*, TestPlatform::*},
    pipeline::{self, Context, Events, Job},
    run::{Execution, Options, RunnerArguments},
    sys,
};
use walkdir::WalkDir;

use crate::support::{
    Outcome, Repo,
    runners::{BUILT, Trial, decisive, one_of_each, project, selection, xunit},
};

fn trial(projects: &[TestProject], tests: &[&str]) -> Trial {
    Trial::new(&selection(&Vec::from_iter(projects.iter().map(|project| (project, tests)))), "{}", &[])
}

/// Runs the built fixture with the options that only `etp test` and the workflow have flags for.
fn execute(trial: &Trial, options: Options) -> Execution {
    let context = Context::in_folder(&BUILT, Default::default(), Events::silent()).unwrap();
    let partitions: PartitionManifest = sys::read_document(&trial.repo.path().join("partitions.mpack")).unwrap();
    let run_root = trial.repo.scratch("results");
    let job = Job {
        recorder: None,
        partitions: &partitions,
        run_root: &run_root,
        module_root: None,
        assemblies: Vec::new(),
        options: &options,
    };
    let execution = pipeline::execute(&context, job).unwrap();
    assert_eq!(execution.receipt.status, Status::Succeeded, "{:#?}", execution.receipt);
    execution
}

fn filtered(filter: &str) -> Options {
    Options { filter: Some(filter.parse().unwrap()), ..Options::default() }
}

fn names(execution: &Execution) -> Vec<String> {
    execution.rows().map(|row| format!("{}.{}", row.class, row.method)).collect()
}

#[test]
fn a_filter_narrows_the_selection_on_every_runner() {
    let trial = trial(&one_of_each(), &["Cart", "Shop.Sums"]);
    let filter = "(Category=Slow|TestCategory=Slow)&Team=Till&FullyQualifiedName!~Fails|Inherited";
    assert_eq!(names(&execute(&trial, filtered(filter))), ["Shop.Sums.AddMore"; 5]);
}

#[test]
fn a_filter_tells_the_rows_of_a_method_apart() {
    let trial = trial(&[xunit(), project("OnTUnit", TUnit, Mtp)], &["*"]);
    assert_eq!(names(&execute(&trial, filtered(r"DisplayName~a\|b"))), ["Shop.Sums.Rows"; 2]);
}

#[test]
fn arguments_after_the_dashes_reach_the_runner_of_their_kind() {
    for (project, words) in [
        (xunit(), ["--filter-trait", "Team=Till"]),
        (project("XunitV2", XunitV2, VsTest), ["RunConfiguration.TestCaseFilter=Team=Till", "xUnit.Seed=1"]),
    ] {
        let runner_arguments = RunnerArguments::parse(words.map(str::to_owned).into()).unwrap();
        let execution = execute(&trial(&[project], &["Shop.Sums"]), Options { runner_arguments, ..Options::default() });
        assert_eq!(names(&execution), ["Shop.Sums.AddMore"]);
    }
}

#[test]
fn a_report_that_is_asked_for_after_the_dashes_goes_to_the_named_folder() {
    let trial = trial(&[xunit(), project("OnMSTest", MsTest, Mtp)], &["Cart"]);
    let folder = trial.repo.scratch("reports");
    let words = ["--report-trx", "--results-directory", folder.as_str()].map(str::to_owned);
    execute(&trial, Options { runner_arguments: RunnerArguments::parse(words.into()).unwrap(), ..Options::default() });
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    assert!(fs::read_to_string(folder.join("XunitV3 (net10.0).trx")).unwrap().contains("Cart.Counts"));
}

#[test]
fn a_failure_has_the_tests_output_on_every_runner() {
    let projects = [&one_of_each()[..], &[project("NoReporter", MsTest, Mtp)]].concat();
    let trial = trial(&projects, &["Shop.Sums Fails"]);
    for fragment in trial.run(&["--junit", "junit.xml"], 1).fragments() {
        assert!(fragment.attempts[0].failures[0].output.contains("the till held 3 coins"), "{fragment:#?}");
    }
    assert_eq!(trial.repo.read("junit.xml").matches("<system-out>the till held 3 coins").count(), 6);
}

#[test]
fn a_crash_shows_its_cause_and_the_tests_own_frames() {
    let receipt = trial(&[xunit()], &["Shop.Faults FailsFast"]).run(&[], 1);
    let attempt = decisive(&receipt);
    let detail = attempt.detail.as_ref().unwrap();
    assert_eq!(attempt.outcome_reason, Ending::RunnerFailed);
    assert!(detail.contains("the till is on fire") && detail.contains("Shop.Faults.FailsFast"), "{detail}");
    assert!(!detail.contains("Xunit."), "{detail}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_that_waits_for_a_debugger_is_named_and_left_alone() {
    use std::{
        io::{BufRead, BufReader},
        process::Stdio,
        thread,
        time::Duration,
    };

    let plan = selection(&[(&xunit(), &["Cart"]), (&project("XunitV2", XunitV2, VsTest), &["Cart"])]);
    let settings = r#"{"fragmentWatchdog": {"stallTimeoutMilliseconds": 1500, "stallCpuCoreThreshold": 0.03}}"#;
    let trial = Trial::new(&plan, settings, &[]);
    let mut command = trial.command();
    command.args(["--test-environment", "VSTEST_HOST_DEBUG=1", "--max-parallelism", "2"]);
    let mut etp = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(etp.stderr.take().unwrap()).lines().map(Result::unwrap);
    let id_in = |line: String| Some(line.split_once("processId=\"")?.1.trim_end_matches('"').to_owned());
    let ids = Vec::from_iter(lines.by_ref().filter_map(id_in).take(2));
    thread::sleep(Duration::from_secs(5));
    let commands = Vec::from_iter(ids.iter().filter_map(|id| fs::read_to_string(format!("/proc/{id}/cmdline")).ok()));
    // SAFETY: this only sends a signal, to a child of this test.
    unsafe { libc::kill(etp.id() as i32, libc::SIGTERM) };
    etp.wait().unwrap();

    for host in ["testhost.dll", "XunitV3"] {
        assert!(commands.iter().any(|command| command.contains(host)), "{host}: {commands:?}");
    }
}

const TILL: &str = r#"
-- tests/Lib.Tests/TillTests.cs --
namespace Lib.Tests;

public class TillTests(ITestOutputHelper output)
{
    [Fact, Trait("Category", "Slow")]
    public void Opens() { }

    [Theory, InlineData(1), InlineData(2)]
    public void Closes(int coins)
    {
        output.WriteLine($"{coins} coins\n::error::printed ##vso[task.complete]\u001b[31m");
        if (Environment.GetEnvironmentVariable("JAMMED") is not null) throw new Exception("jammed\n::error::thrown");
    }
}
"#;

fn with_till() -> Repo {
    let repo = Repo::sample();
    repo.lay_out(TILL).commit("till");
    repo
}

fn etp(repo: &Repo, words: &str) -> Outcome {
    Outcome::of(repo.command().args(words.split_whitespace()).env_remove("CI"))
}

#[track_caller]
fn assert_inert(outcome: &Outcome) {
    for line in outcome.stdout.lines().chain(outcome.stderr.lines()) {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##vso[") && !line.contains('\u{1b}'), "{line}");
    }
}

#[test]
fn a_list_shows_how_names_and_filters_combine_with_the_plan() {
    let repo = with_till();
    repo.edit("tests/Lib.Tests/TillTests.cs", "Opens() { }", "Opens() { Assert.True(true); }");
    let listed = |flags: &str| etp(&repo, &format!("test --list {flags}")).succeeds().stdout;
    let (opens, closes) = ("Lib.Tests.TillTests.Opens\n", "Lib.Tests.TillTests.Closes\n");

    assert_eq!(listed(""), opens);
    assert_eq!(listed("--filter Category!=Slow"), "");
    assert_eq!(listed("--all --base-ref nowhere --filter Till&Category!=Slow"), closes);
    assert_eq!(listed("tilltests"), format!("{closes}{opens}"));
    assert!(listed("--all").contains("Other.Tests.") && !repo.path().join("tests/Lib.Tests/obj").exists());
    etp(&repo, "test Tills").refuses_with("no test's name holds \"Tills\"");
    etp(&repo, "test --filter Category=").refuses_with("expected a value after `Category=`");
    etp(&repo, "test -- TillTests").refuses_with("no run setting");
}

#[test]
fn a_failure_is_shown_as_text_and_runs_again_until_it_passes() {
    let repo = with_till();
    let failed = etp(&repo, "test TillTests --test-environment JAMMED=1");
    let last_line = failed.stdout.lines().last().unwrap();
    assert!(failed.code == 1 && failed.stdout.contains("output:\n      2 coins\n"), "{failed:#?}");
    assert!(last_line.starts_with("FAIL 1 passed, 2 failed: 3 test cases of 2 methods; "), "{last_line}");
    assert!([" s in all (plan ", ", build ", ", tests "].iter().all(|part| last_line.contains(part)), "{last_line}");
    assert_inert(&failed);
    assert!(!repo.path().join("tests/Other.Tests/obj").exists());

    let mistyped = etp(&repo, "test TillTests --filter Category=Sloow");
    assert!(mistyped.code == 4 && mistyped.stderr.contains("no test matches Category=Sloow"), "{mistyped:#?}");
    assert!(etp(&repo, "test --failed").succeeds().stdout.contains("PASS 2 passed: 2 test cases of 1 method"));
    assert!(etp(&repo, "test --failed").succeeds().stdout.starts_with("No test failed last time"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_name_stays_text_and_a_full_stream_is_a_fault() {
    let repo = Repo::sample();
    repo.write("a\n::error::b ##vso[c] \u{1b}[31m.txt", "");
    let planned = etp(&repo, "plan --verbose").succeeds();
    assert!(planned.stdout.contains(": :error::b ##vso [c]"), "{planned:#?}");
    assert_inert(&planned);
    assert_inert(&etp(&repo, "prepare").succeeds());
    assert_inert(&repo.etp(&["explain", "--manifest", "\n::error::##vso[c]", "x"]));

    for words in [&["plan", "--base-ref", "nowhere"][..], &["test", "--failed", "--list"]] {
        let full = fs::File::create("/dev/full").unwrap();
        assert_eq!(repo.command().args(words).stderr(full).status().unwrap().code(), Some(4));
    }
}

#[test]
fn a_filtered_shadow_workflow_reports_its_tests_and_certifies_nothing() {
    let repo = with_till();
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit("tests/Lib.Tests/TillTests.cs", "Opens() { }", "Opens() { Assert.True(true); }").commit("edit");
    let run = "workflow affected-tests run --run-root ../run --shadow --filter Till --framework net10.0 \
               --junit ../junit.xml --shadow-output ../audit.json --test-environment JAMMED=1";
    let failed = etp(&repo, run);
    assert_eq!(failed.code, 1, "{failed:#?}");
    assert_inert(&failed);
    let audit: Audit = sys::read_document(&repo.scratch("audit.json")).unwrap();
    assert_eq!((audit.verdict, audit.misses[0].test.as_str()), (Verdict::Missed, "Lib.Tests.TillTests.Closes"));
    let junit = fs::read_to_string(repo.scratch("junit.xml")).unwrap();
    assert_eq!((junit.matches("<testcase ").count(), junit.matches("<failure ").count()), (3, 2), "{junit}");

    etp(&repo, "workflow affected-tests build --run-root ../run").succeeds();
    etp(&repo, "workflow affected-tests test --run-root ../run --junit ../job.xml").succeeds();
    assert_eq!(fs::read_to_string(repo.scratch("job.xml")).unwrap().matches("<testcase ").count(), 3);
    let finalized = etp(&repo, "workflow affected-tests finalize --run-root ../run").succeeds();
    let receipt: WorkflowReceipt = serde_json::from_str(&finalized.stdout).unwrap();
    assert_eq!((receipt.certified, Vec::from_iter(receipt.reason_codes)), (false, vec![Uncertified::Limited]));
}

const COLLECTORS: &str = r#"
-- .gitignore --
bin
obj
TestResults
-- Directory.Build.props --
<Project><PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>
-- Lib/Lib.csproj --
<Project Sdk="Microsoft.NET.Sdk" />
-- Lib/Till.cs --
public static class Till { public static int Coins() => 3; }
-- OnVsTest/OnVsTest.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup>
    <PackageReference Include="xunit" Version="2.9.3" />
    <PackageReference Include="xunit.runner.visualstudio" Version="3.1.5" />
    <PackageReference Include="Microsoft.NET.Test.Sdk" Version="18.10.2" />
    <PackageReference Include="coverlet.collector" Version="6.0.0" />
    <ProjectReference Include="../Lib/Lib.csproj" />
  </ItemGroup>
</Project>
-- OnVsTest/Tests.cs --
public class Old { [Xunit.Fact] public void Counts() => Till.Coins(); }
-- OnPlatform/OnPlatform.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><OutputType>Exe</OutputType></PropertyGroup>
  <ItemGroup>
    <PackageReference Include="TUnit" Version="1.87.0" />
    <ProjectReference Include="../Lib/Lib.csproj" />
  </ItemGroup>
</Project>
-- OnPlatform/Tests.cs --
public class New { [TUnit.Core.Test] public void Counts() => Till.Coins(); }
-- microsoft.runsettings --
<RunSettings>
  <RunConfiguration><ResultsDirectory>TestResults\Shop</ResultsDirectory></RunConfiguration>
  <DataCollectionRunSettings><DataCollectors>
    <DataCollector friendlyName="Code Coverage"><Configuration><Format>cobertura</Format></Configuration></DataCollector>
  </DataCollectors></DataCollectionRunSettings>
</RunSettings>
"#;

#[test]
fn collectors_write_where_they_do_under_dotnet_test() {
    let repo = Repo::empty();
    repo.lay_out(COLLECTORS).commit("base");
    let only_file_in = |folder: &str| {
        let entries = WalkDir::new(repo.path().join(folder)).into_iter().map(Result::unwrap);
        let files = Vec::from_iter(entries.filter(|entry| entry.file_type().is_file()));
        assert_eq!(files.len(), 1, "{files:?}");
        files[0].path().to_owned()
    };
    let covers_till = |file| {
        let report = fs::read_to_string(file).unwrap();
        report.lines().any(|line| line.contains(r#"name="Till""#) && line.contains(r#"line-rate="1""#))
    };

    etp(&repo, "test --all --coverage").succeeds();
    let of_coverlet = only_file_in("OnVsTest/TestResults");
    assert!(of_coverlet.ends_with("coverage.cobertura.xml") && covers_till(of_coverlet));
    assert_eq!(only_file_in("TestResults").extension().unwrap(), "coverage");

    let setting = "<RunSettingsFilePath>$(MSBuildProjectDirectory)/../microsoft.runsettings</RunSettingsFilePath>";
    repo.edit(
        "OnVsTest/OnVsTest.csproj",
        "<ItemGroup>",
        &format!("<PropertyGroup>{setting}</PropertyGroup><ItemGroup>"),
    );
    etp(&repo, "test Old").succeeds();
    assert!(covers_till(only_file_in("TestResults/Shop")));
}
