//! What a project says of how `dotnet test` starts its tests.

use serde::{Deserialize, Serialize};

use super::{
    codes,
    project::{Runner, TestPlatform},
};

/// Each mode of `dotnet test` reads only some of this.
///
/// A plan may run on another machine, and must hold no secret. So text may hold `{workspace}` and `{output}` for those
/// folders, and `{variable:NAME}` for the value of an environment variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TestStart {
    /// If unset, it follows from the runner's platform.
    pub mode: Option<TestMode>,
    /// Whether the framework may be too old to read alternatives in a tree filter.
    pub needs_plain_filter: bool,
    /// `PlatformTarget`, unless that is any processor.
    pub platform_target: Option<String>,
    pub settings: StartSettings,
}

codes! {
    /// The ways in which `dotnet test` starts a project.
    pub enum TestMode {
        /// global.json names Microsoft Testing Platform as the test runner.
        Platform = "platform",
        /// `TestingPlatformDotnetTestSupport` has MSBuild start that platform in place of VSTest.
        Bridge = "platform-through-msbuild",
        VsTest = "vstest",
    }
}

/// What the project's own files set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct StartSettings {
    /// `RunCommand` or `StartProgram`.
    pub run_command: Option<String>,
    /// `RunArguments` or `StartArguments`, as one command line.
    pub run_arguments: Option<String>,
    /// `RunWorkingDirectory`.
    pub run_directory: Option<String>,
    /// `AppDesignerFolder`, which holds launchSettings.json.
    pub profile_folder: Option<String>,
    /// `TestingPlatformCommandLineArguments`, as one command line.
    pub platform_arguments: Option<String>,
    /// `TestingPlatformEnvironmentVariable` items.
    pub platform_variables: Vec<(String, String)>,
    /// Whether the project has a `Main` of its own, or has the generated one register extensions of its own.
    pub has_own_entry_point: bool,
    /// `VSTestTestCaseFilter`.
    pub test_case_filter: Option<String>,
    /// `VSTestResultsDirectory`.
    pub results_directory: Option<String>,
    /// `VSTestCLIRunSettings`.
    pub inline_settings: Vec<String>,
    /// The switches that the SDK makes of the other `VSTest` properties.
    pub vstest_switches: Vec<String>,
    /// Whether its settings have MSTest run the tests of a class in the order of their names.
    pub orders_by_name: bool,
}

impl TestStart {
    pub fn mode(&self, runner: Runner) -> TestMode {
        match runner.platform {
            TestPlatform::VsTest => TestMode::VsTest,
            TestPlatform::Mtp => self.mode.unwrap_or(TestMode::Platform),
        }
    }
}

impl StartSettings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `VSTestListTests` has VSTest print the names of the tests in place of running them.
    pub fn only_lists(&self) -> bool {
        self.vstest_switches.iter().any(|switch| switch == "--ListTests")
    }

    /// Whether `VSTestCollect` turns a data collector on.
    pub fn names_collector(&self) -> bool {
        self.vstest_switches.iter().any(|switch| switch.starts_with("--Collect:"))
    }

    /// Whether it asks for anything that only VSTest does.
    pub fn needs_vstest(&self) -> bool {
        self.test_case_filter.is_some()
            || self.results_directory.is_some()
            || !self.inline_settings.is_empty()
            || !self.vstest_switches.is_empty()
    }
}
