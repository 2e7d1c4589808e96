//! The builds that a run makes besides the selected one, and the full run that leaves no evidence.

use etp::{
    formats::{
        partitions::PartitionManifest,
        workflow::{Phase, TestRecord, layout},
    },
    reuse::run_root::RunRoot,
    sys::{self, ArtifactTable},
};

use super::{Checkout, receipt};
use crate::support::{Outcome, Repo};

/// Other needs a tool that the settings name only for its tests, and some of those read their own source file.
const TOOL_AND_READER: &str = r#"
-- etp.json --
{"buildRequirements": [{"project": "tests/Other.Tests/Other.Tests.csproj", "bootstrapProjects": ["eng/Tool.proj"]}],
 "processIsolatedSafeProjects": ["tests/**"]}
-- eng/Tool.proj --
<Project>
  <Target Name="Build"><WriteLinesToFile File="obj/tool" Lines="made" /></Target>
</Project>
-- src/Other/Other.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <Target Name="UseTool" BeforeTargets="CoreCompile">
    <Error Condition="!Exists('../../eng/obj/tool')" Text="no tool" />
  </Target>
</Project>
-- src/Other/Untested.cs --
static class Untested { static int One() => 1; }
-- tests/Other.Tests/SourceTests.cs --
public class SourceTests
{
    static string Here([System.Runtime.CompilerServices.CallerFilePath] string path = "") => path;

    [Fact]
    public void Exists() => Assert.True(File.Exists(Here()));

    [Fact]
    public void HasText() => Assert.NotEmpty(File.ReadAllText(Here()));
}
"#;

impl Checkout<'_> {
    /// With a compiler server, which builds of several projects are quicker with.
    fn building(&self, words: &str) -> Outcome {
        Outcome::of(self.stage_command(words).env_remove("UseSharedCompilation"))
    }
}

#[test]
fn tools_come_first_a_snapshot_is_completed_and_a_tied_module_is_built_again() {
    let repo = Repo::sample();
    repo.lay_out(TOOL_AND_READER).commit("a tool and a reader");
    repo.edit("src/Other/Untested.cs", "=> 1", "=> 2").commit("change");
    let builder = Checkout::of(&repo, "builder");
    builder.stage("plan --base-ref HEAD~1 --settings etp.json").succeeds();
    builder.building("build --complete-snapshot --build-mode isolated").succeeds();
    let build = RunRoot::open(&builder.root()).unwrap().state.build.unwrap();
    let steps = Vec::from_iter(build.steps.iter().map(|step| (step.phase, step.roots.len())));
    assert_eq!(steps, [(Phase::BootstrapBuild, 1), (Phase::SelectedBuild, 1), (Phase::SnapshotCompletion, 3)]);
    assert!(build.snapshot_complete && !builder.path.join("src/Other/obj").exists());
    assert_eq!(receipt(&builder.stage("finalize")).savings.build.unwrap().saved_percent, Some(0));

    let fragments = |flags: &str| {
        builder.stage(&format!("plan --force-full --settings etp.json --execution-slot-count 8 {flags}")).succeeds();
        let root = RunRoot::open(&builder.root()).unwrap();
        root.read::<PartitionManifest>(layout::PLANNED_PARTITIONS).unwrap().fragments().count()
    };
    assert_eq!((fragments(""), fragments("--shard-long-poles -p DebugType=none")), (2, 3));
    let rejected = builder.building("build");
    assert!(rejected.code == 2 && rejected.stderr.contains("Lib.Tests.csproj gives no carrier"), "{rejected:#?}");
    builder.stage("test").refuses_with("has the status rejected");
    assert!(builder.stage("finalize --summary").stdout.contains("--allow-retained-forced-full"));
    builder.building("build --allow-retained-forced-full --build-mode isolated").succeeds();

    let tester = Checkout::of(&repo, "tester");
    tester.sh("mv ../builder/etp-run .; rm -rf ../builder");
    tester.building("test").succeeds();
    let receipt = receipt(&tester.stage("finalize"));
    assert!(receipt.certified && receipt.tests.passed == 5, "{receipt:#?}");
    let record = receipt.artifacts.iter().find(|file| file.path.ends_with(layout::TEST_RECORD)).unwrap();
    let record: TestRecord = sys::read_document(&tester.root().join(&*record.path)).unwrap();
    assert_eq!(record.rebuilt_projects, ["tests/Other.Tests/Other.Tests.csproj".into()]);

    tester.sh("mkdir -p ../work/runs; mv etp-run ../work/runs; etp local gc --max-bytes 0 --root ../work");
    let collected = RunRoot::open(&repo.scratch("work/runs/etp-run")).unwrap();
    assert!(collected.receipt().is_ok() && ArtifactTable::scan(&collected.path, &["out"]).unwrap().is_empty());
}
