//! The workflow's stages, with real builds and runners.

#![cfg(unix)]

mod action;
mod builds;
mod faults;
mod local;

use std::{collections::BTreeMap, fs, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{
    formats::{
        replay::{Presence, ReplayInspection},
        savings::SavingsStatus,
        workflow::{Phase, PrebuildDecision, layout},
        workflow_receipt::{RunStatus, Uncertified, WorkflowReceipt},
    },
    reuse::run_root::RunRoot,
    sys::{self, ArtifactTable},
};

use crate::support::{Outcome, Repo};

const MATRIX_EXAMPLE: &str = include_str!("../../docs/examples/github-matrix.yml");
const RUN_ROOT: &str = "etp-run";

/// A third test project, which depends on where it lies, and which a variable can make fail or hang.
const THIRD_PROJECT: &str = r#"
-- tests/Moody.Tests/Moody.Tests.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup><ProjectReference Include="../../src/Lib/Lib.csproj" /></ItemGroup>
</Project>
-- tests/Moody.Tests/MoodTests.cs --
namespace Moody.Tests;

public class MoodTests
{
    [Fact]
    public void Obeys()
    {
        var mood = Environment.GetEnvironmentVariable("MOOD");
        if (mood == "hang") Thread.Sleep(60_000);
        Assert.True(mood != "fail", "told to fail | <b>");
        var project = Path.Combine(AppContext.BaseDirectory, "../../..");
        Assert.True(File.Exists(Path.Combine(project, "MoodTests.cs")));
        Assert.True(File.Exists(Path.Combine(project, "../../src/Lib/bin/Debug/net10.0/Lib.deps.json")));
        Assert.Equal(12, Lib.Prices.Taxed(10));
    }
}
"#;

/// Another machine's clone of a repository.
struct Checkout<'a> {
    repo: &'a Repo,
    path: Utf8PathBuf,
}

impl<'a> Checkout<'a> {
    fn of(repo: &'a Repo, name: &str) -> Self {
        let path = repo.scratch(name);
        repo.git(&["clone", "--quiet", ".", path.as_str()]);
        Self { repo, path }
    }

    fn root(&self) -> Utf8PathBuf {
        self.path.join(RUN_ROOT)
    }

    /// With etp on PATH and the variables of a GitHub runner.
    fn shell(&self, script: &str) -> Command {
        let program = Utf8Path::new(env!("CARGO_BIN_EXE_etp")).parent().unwrap();
        let mut command = self.repo.isolate(Command::new("bash"));
        command.args(["-ec", script]).current_dir(&self.path);
        command.env("PATH", format!("{program}:{}", std::env::var("PATH").unwrap()));
        command.env("GITHUB_BASE_REF", "main").env("RUNNER_TEMP", self.repo.scratch(""));
        command
            .env("GITHUB_OUTPUT", self.repo.scratch("outputs"))
            .env("GITHUB_STEP_SUMMARY", self.repo.scratch("summary"));
        command
    }

    #[track_caller]
    fn sh(&self, script: &str) -> Outcome {
        Outcome::of(&mut self.shell(script)).succeeds()
    }

    fn stage_command(&self, words: &str) -> Command {
        self.shell(&format!("exec etp workflow affected-tests {words} --run-root {RUN_ROOT}"))
    }

    fn stage(&self, words: &str) -> Outcome {
        Outcome::of(&mut self.stage_command(words))
    }

    /// The commands of one job of the matrix example. The runners share a temporary folder, in place of artifacts.
    fn job(&self, name: &str, partition: u64) {
        let body = MATRIX_EXAMPLE.lines().skip_while(|line| *line != format!("  {name}:")).skip(1);
        let steps = body.take_while(|line| !line.is_empty()).map(|line| line.trim_start_matches([' ', '-']));
        let scripts = Vec::from_iter(steps.filter_map(|line| line.strip_prefix("run: ")));
        // An empty store would select every test, and this story is about a selection.
        let script = scripts.join("\n").replace(r#" --store "$STORE""#, "");
        Outcome::of(self.shell(&script).env("PARTITION", partition.to_string())).succeeds();
    }
}

fn outputs(repo: &Repo) -> BTreeMap<String, String> {
    let text = fs::read_to_string(repo.scratch("outputs")).unwrap();
    text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

#[track_caller]
fn receipt(outcome: &Outcome) -> WorkflowReceipt {
    let receipt: WorkflowReceipt = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}"));
    assert_eq!(outcome.code, i32::from(receipt.status == RunStatus::Failed), "{outcome:#?}");
    receipt
}

#[test]
fn a_matrix_in_separate_checkouts_certifies_its_commit_and_no_fault_does() {
    let repo = Repo::sample();
    repo.lay_out(THIRD_PROJECT).commit("a third project");
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit("src/Lib/Prices.cs", "cents + cents / 5", "cents / 5 + cents");
    let head = repo.edit("src/Other/Greeter.cs", r#""Hello, " + name"#, r#"$"Hello, {name}""#).commit("change");

    let builder = Checkout::of(&repo, "builder");
    builder.job("build", 0);
    fs::rename(&builder.path, repo.scratch("gone")).unwrap();
    let matrix: serde_json::Value = serde_json::from_str(&outputs(&repo)["matrix"]).unwrap();
    for row in matrix["include"].as_array().unwrap() {
        let partition = row["partition"].as_u64().unwrap();
        Checkout::of(&repo, &format!("tester {partition}")).job("test", partition);
    }
    let judge = Checkout::of(&repo, "judge");
    judge.job("finalize", 0);

    let receipt = RunRoot::open(&judge.root()).unwrap().receipt().unwrap();
    assert!(receipt.certified, "{receipt:#?}");
    assert_eq!(
        (&receipt.run.head_commit, &receipt.run.head_tree),
        (&head.as_str().into(), &repo.git(&["rev-parse", "HEAD^{tree}"]))
    );
    assert_eq!((receipt.completed_partitions, receipt.tests.passed), (3, 3));
    assert_eq!(receipt.savings.status, SavingsStatus::Partial);
    assert!(receipt.artifacts.get(layout::DURATIONS).is_some());
    let summary = fs::read_to_string(repo.scratch("summary")).unwrap();
    for text in
        ["## Affected tests: passed\n", "src/Lib/Prices.cs", "CI savings vs full suite", "Effective plan inputs"]
    {
        assert!(summary.contains(text), "{text}: {summary}");
    }

    a_replay_tells_what_ran(&judge);
    stored_durations_reach_the_next_plan(&judge);
    faults::at_finalization(&judge);
    let tester = Checkout { repo: &repo, path: repo.scratch("tester 1") };
    a_split_build_spares_a_project_and_keeps_the_broken_test(&repo, &tester.root().join(layout::CARRIERS));
    faults::while_testing(&tester);
}

fn a_replay_tells_what_ran(judge: &Checkout) {
    let (root, archive) = (judge.root(), judge.repo.scratch("replay.zip"));
    let inspect = |damaged: &str| -> ReplayInspection {
        let files = ArtifactTable::scan(&root, &[""]).unwrap();
        let content =
            |file: &sys::Artifact| if *file.path == *damaged { b"{".into() } else { file.read(&root).unwrap() };
        let entries = files.iter().map(|file| (format!("some/folder/{}", file.path), content(file)));
        fs::write(&archive, sys::write_zip(entries).unwrap()).unwrap();
        serde_json::from_str(&judge.sh(&format!("etp inspect-replay --archive {archive}")).stdout).unwrap()
    };
    let from_state = inspect(layout::RECEIPT);
    assert_eq!((from_state.receipt_status, from_state.status), (Presence::Invalid, None));
    assert_eq!(inspect(layout::SELECTION).effective_scope_status, Presence::Invalid);
    let whole = inspect("");
    assert_eq!((whole.status, &whole.partitions), (Some(RunStatus::Succeeded), &from_state.partitions));
    assert_eq!(whole.partitions.iter().filter(|partition| partition.status.is_some()).count(), 3);
    assert!(judge.sh(&format!("etp explain Taxes --manifest {archive}")).stdout.contains("Prices.Taxed"));
}

fn stored_durations_reach_the_next_plan(judge: &Checkout) {
    let store = "--duration-baseline-store-root ../durations --duration-baseline-repository acme/shop";
    judge.stage(&format!("finalize --publish-durations {store}")).succeeds();
    let plan = |flags: &str| {
        let root = judge.sh(&format!("etp workflow affected-tests plan {store} {flags}")).stdout;
        let root = RunRoot::open(root.trim_end().into()).unwrap();
        let capture = root.state.plan.phase_timings.iter().find(|timing| timing.phase == Phase::InputCapture).unwrap();
        (capture.details["durationStore"][..5].to_owned(), root.artifact(layout::HISTORY).is_some())
    };
    assert_eq!(plan(""), ("verif".into(), true));
    assert_eq!(plan("--duration-baseline-max-age-days 0"), ("stale".into(), false));
    judge.sh("for file in ../durations/acme/shop/*.mpack; do echo >>$file; done");
    assert_eq!(plan(""), ("unava".into(), false));
}

fn a_split_build_spares_a_project_and_keeps_the_broken_test(repo: &Repo, base: &Utf8Path) {
    let next = Checkout { repo, path: repo.scratch("tester 2") };
    let modules = || next.sh("find tests -name '*.Tests.dll' -path '*/bin/*'").stdout;
    assert_ne!(modules(), "");
    // The second edit compiles to what there was.
    next.sh("sed -i.old 's/Hello/Goodbye/; s|cents / 2|(cents / 2)|' src/*/*.cs; rm src/*/*.old; git commit -qam next");
    fs::write(repo.scratch("settings.json"), r#"{"enablePreBuildRefinement": true}"#).unwrap();
    let flags = "--partition-settings ../settings.json --prebuild-split-min-avoidable-projects 0";
    let receipt = receipt(&next.stage(&format!("run --base-ref HEAD~1 --build-impact-root '{base}' {flags}")));
    let build = RunRoot::open(&next.root()).unwrap().state.build.unwrap();
    assert_eq!(build.prebuild_decision, PrebuildDecision::Split);
    assert_eq!(Vec::from_iter(build.steps.iter().map(|step| step.projects.len())), [2, 3]);
    assert_eq!((receipt.planned_selection_count, receipt.selection_count), (2, 1));
    assert_eq!(modules(), "tests/Other.Tests/bin/Debug/net10.0/Other.Tests.dll\n", "no earlier run's file stays");
    assert!(!next.root().join(layout::OUTPUTS).exists());
    assert_eq!(Vec::from_iter(receipt.reason_codes), [Uncertified::PartitionFailed]);
    assert_eq!(receipt.failures[0].test.as_deref(), Some("Other.Tests.GreeterTests.Greets"));
}

#[test]
fn a_plan_is_the_same_in_any_checkout_and_an_empty_one_needs_no_build() {
    let repo = Repo::sample();
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.write("notes.md", "text").commit("notes");
    let checkouts = ["one", "two"].map(|name| Checkout::of(&repo, name));
    // At once, and on one cache.
    let planning =
        checkouts.each_ref().map(|it| it.stage_command("plan --cache-directory ../both --shared-cache-root ../shared"));
    std::thread::scope(|scope| planning.map(|mut plan| scope.spawn(move || Outcome::of(&mut plan).succeeds())).len());
    let [one, two] = checkouts.each_ref().map(|checkout| receipt(&checkout.stage("finalize")));
    assert!(one.certified && two.certified && one.partition_count == 0);
    assert_eq!(one.effective_plan_inputs.inputs_sha256, two.effective_plan_inputs.inputs_sha256);

    let checkout = &checkouts[0];
    checkout.sh("echo more >>notes.md");
    let dirty = receipt(&checkout.stage("run"));
    assert_eq!((dirty.status, Vec::from_iter(dirty.reason_codes)), (RunStatus::Succeeded, vec![Uncertified::Dirty]));
    checkout.stage("plan --shared-cache-root inside").refuses_with("name a folder outside");
    checkout.stage("plan --head-ref HEAD~1").refuses_with("is not checked out");
    let plan = |flags: &str| Outcome::of(&mut checkout.shell(&format!("etp workflow affected-tests plan {flags}")));
    plan("--run-root src").refuses_with("holds files that etp did not put there");
    plan("--run-root new --base-ref nowhere").refuses_with("no commit named nowhere");
    assert!(!checkout.path.join("new").exists());
    faults::while_planning_and_building(&checkouts[1]);
}
