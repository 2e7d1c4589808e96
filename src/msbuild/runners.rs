//! Recognises test projects by their packages, since `IsTestProject` is empty until a restore.

use serde::{Deserialize, Serialize};

use super::evaluation::Evaluation;
use crate::model::{
    project::{Package, ProjectGraph, ProjectId, Runner, TestFramework, TestPlatform},
    test_start::{StartSettings, TestMode, TestStart},
};

/// From this version, TUnit reads alternatives in a segment of a tree filter.
const TUNIT_READS_ALTERNATIVES: (u32, u32) = (1, 46);

/// What the evaluator reports of how `dotnet test` starts one target.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StartFacts {
    /// Whether the nearest global.json names Microsoft Testing Platform as the test runner.
    selects_platform: bool,
    /// `TestingPlatformDotnetTestSupport`, if it is set before a restore.
    dotnet_test_support: Option<bool>,
    /// Whether MSTest.Sdk's `IsTestApplication` is off.
    is_library: bool,
    platform_target: Option<String>,
    settings: StartSettings,
}

/// What one target says about being a test project.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestSigns {
    framework: Option<TestFramework>,
    platform: TestPlatform,
    runnable: Runnable,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Runnable {
    Yes,
    No,
    /// A program that runs its own tests, but denies `IsTestProject`: either to keep VSTest away, or as a helper.
    UnlessReferenced,
    /// It names nothing that runs tests, but a package or project that it references may bring that along.
    Unknown,
}

/// Lower-case package ids; one that ends in a dot or a dash is a prefix.
const FRAMEWORKS: [(TestFramework, &[&str]); 5] = [
    (TestFramework::XunitV3, &["xunit.v3", "xunit.v3."]),
    (TestFramework::TUnit, &["tunit", "tunit.engine", "tunit.core", "tunit.playwright", "tunit.aspnetcore"]),
    (TestFramework::XunitV2, &["xunit", "xunit.core", "xunit.extensibility."]),
    (TestFramework::NUnit, &["nunit", "nunit3testadapter"]),
    (TestFramework::MsTest, &["mstest", "mstest.testframework", "mstest.testadapter"]),
];
/// The parts of frameworks that their users may add to a test project of any other.
const ASSERTIONS_ONLY: &[&str] = &["xunit.v3.assert", "xunit.v3.assert.", "xunit.v3.common", "xunit.v3.runner."];
const VSTEST_HOSTS: &[&str] =
    &["microsoft.net.test.sdk", "mstest", "mstest.testadapter", "nunit3testadapter", "xunit.runner.visualstudio"];
const MTP_HOSTS: &[&str] = &[
    "xunit.v3",
    "xunit.v3.core",
    "xunit.v3.core.",
    "xunit.v3.mtp-",
    "xunit.v3.aot",
    "xunit.v3.aot.",
    "tunit",
    "tunit.engine",
    "tunit.playwright",
    "tunit.aspnetcore",
];

fn is_among(package: &Package, ids: &[&str]) -> bool {
    let own = package.id.to_ascii_lowercase();
    ids.iter().any(|id| if id.ends_with(['.', '-']) { own.starts_with(id) } else { own == *id })
}

fn framework_of(packages: &[Package]) -> Option<TestFramework> {
    let uses = |ids| packages.iter().any(|package| is_among(package, ids) && !is_among(package, ASSERTIONS_ONLY));
    FRAMEWORKS.iter().find(|(_, ids)| uses(ids)).map(|(framework, _)| *framework)
}

impl StartFacts {
    pub fn of(&self, evaluation: &Evaluation) -> TestStart {
        let tunit = evaluation.packages.iter().find(|package| is_among(package, &["tunit", "tunit.engine"]));
        // Without VSTest, xUnit v3 is started as `dotnet run` would start it.
        let runs_on_platform = evaluation.enables("UseMicrosoftTestingPlatformRunner")
            && !evaluation.packages.iter().any(|package| is_among(package, VSTEST_HOSTS));
        let mode = if self.selects_platform {
            TestMode::Platform
        } else if self.dotnet_test_support.unwrap_or(tunit.is_some()) || runs_on_platform {
            TestMode::Bridge
        } else {
            TestMode::VsTest
        };
        let version = tunit.and_then(|package| lowest_version(&package.version));
        TestStart {
            mode: Some(mode),
            needs_plain_filter: version.is_none_or(|version| version < TUNIT_READS_ALTERNATIVES),
            platform_target: self.platform_target.clone(),
            settings: self.settings.clone(),
        }
    }
}

/// The major and minor number of a version, or of the start of a range.
fn lowest_version(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim_start_matches(['[', '(']).split(['.', ',', ']']);
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

impl TestSigns {
    pub fn of(evaluation: &Evaluation) -> Self {
        let uses = |ids| evaluation.packages.iter().any(|package| is_among(package, ids));
        let denies = |name| evaluation.property(name).eq_ignore_ascii_case("false");
        let mstest_sdk = evaluation.sdks.iter().any(|sdk| sdk.to_ascii_lowercase().starts_with("mstest.sdk"));
        let is_program = evaluation.property("OutputType").to_ascii_lowercase().ends_with("exe");
        let hosts_itself = uses(MTP_HOSTS)
            || (mstest_sdk && !evaluation.enables("UseVSTest"))
            || ["EnableMSTestRunner", "EnableNUnitRunner", "IsTestingPlatformApplication"]
                .iter()
                .any(|name| evaluation.enables(name));
        let is_off =
            denies("IsTestProject") && !(hosts_itself && is_program && !denies("IsTestingPlatformApplication"));
        let is_library = mstest_sdk && evaluation.start.is_library;
        let runnable = if is_off || is_library || evaluation.property("TargetFrameworkIdentifier") == ".NETStandard" {
            Runnable::No
        } else if denies("IsTestProject") {
            Runnable::UnlessReferenced
        } else if uses(MTP_HOSTS) || uses(VSTEST_HOSTS) || mstest_sdk || (hosts_itself && is_program) {
            Runnable::Yes
        } else {
            Runnable::Unknown
        };
        Self {
            framework: if mstest_sdk { Some(TestFramework::MsTest) } else { framework_of(&evaluation.packages) },
            platform: if hosts_itself { TestPlatform::Mtp } else { TestPlatform::VsTest },
            runnable,
        }
    }
}

/// Sets the runner of each target. `signs` goes by project, then by target.
pub fn assign(graph: &mut ProjectGraph, signs: &[Vec<TestSigns>]) {
    let mut referenced = vec![false; graph.projects.len()];
    graph.ids().flat_map(|id| graph.references(id)).for_each(|(target, _)| referenced[target.index()] = true);
    for id in graph.ids() {
        for (index, mut own) in signs[id.index()].iter().copied().enumerate() {
            let inherited = || graph.closure([id]).iter().find_map(|&other| framework_of(&graph[other].packages));
            let is_test = match own.runnable {
                Runnable::Yes => true,
                Runnable::No => false,
                Runnable::UnlessReferenced => !referenced[id.index()],
                Runnable::Unknown if inherits_host(graph, id) => {
                    own.platform = TestPlatform::Mtp;
                    true
                }
                Runnable::Unknown => !referenced[id.index()] && seems_a_test(graph, id, || inherited().is_some()),
            };
            if is_test {
                let framework = own.framework.or_else(inherited).unwrap_or(TestFramework::Other);
                graph.projects[id.index()].targets[index].runner = Some(Runner { framework, platform: own.platform });
                graph.projects[id.index()].targets[index].start.needs_plain_filter &= framework == TestFramework::TUnit;
            } else {
                graph.projects[id.index()].targets[index].start = TestStart::default();
            }
        }
    }
}

/// The targets of these packages pass through project references, and make a test application of a program.
fn inherits_host(graph: &ProjectGraph, id: ProjectId) -> bool {
    let project = &graph[id];
    let name = graph[id].path.file_stem().to_ascii_lowercase();
    let hosts = |&other: &ProjectId| graph[other].packages.iter().any(|package| is_among(package, MTP_HOSTS));
    ["test", "spec"].iter().any(|word| name.split('.').any(|part| part.trim_end_matches('s').ends_with(word)))
        && project.properties.get("OutputType").is_some_and(|kind| kind.eq_ignore_ascii_case("exe"))
        && graph.closure([id]).iter().any(hosts)
}

/// For a project that takes its runner from a package of its own team, whose content is unknown before a restore.
fn seems_a_test(graph: &ProjectGraph, id: ProjectId, reaches_framework: impl Fn() -> bool) -> bool {
    let project = &graph[id];
    let name = project.path.file_stem().to_ascii_lowercase();
    let is_named_so = ["tests", ".test", "specs"].iter().any(|ending| name.ends_with(ending));
    let has_test_package = || project.packages.iter().any(|package| package.id.to_ascii_lowercase().contains("test"));
    (is_named_so || project.enables("IsTestProject")) && (has_test_package() || reaches_framework())
        || (is_named_so && project.enables("IsTestProject"))
}
