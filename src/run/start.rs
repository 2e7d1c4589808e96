//! The program, folder, arguments and variables with which `dotnet test` would start a test project.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use super::{command_line, installed::Installed, launch_profile::LaunchProfile};
use crate::{
    formats::partitions::Fragment,
    model::{
        project::{Runner, TestFramework, TestPlatform},
        test_start::TestMode,
    },
    msbuild::GlobalJson,
};

/// From this version of Microsoft Testing Platform, its MSBuild task starts the project's own executable.
const BRIDGE_STARTS_EXECUTABLE: (u32, u32) = (1, 7);
const VARIABLE: &str = "{variable:";

#[derive(Clone)]
pub struct Start {
    pub mode: TestMode,
    /// None if `dotnet` runs the assembly.
    pub program: Option<Utf8PathBuf>,
    /// The folder in which module initializers run. Most frameworks then move to that of the assembly.
    pub directory: Utf8PathBuf,
    /// For Microsoft Testing Platform: those of the project, and then `mtpArguments`.
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// Why a launch profile was passed over.
    pub warning: Option<String>,
}

/// Fills in the placeholders of a project's settings.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub workspace: &'a Utf8Path,
    pub module: &'a Utf8Path,
}

impl Start {
    pub fn of(fragment: &Fragment, places: Places, installed: &Installed) -> Self {
        let settings = &fragment.start.settings;
        let words = |line: &Option<String>| command_line::split(&places.fill(line.as_deref().unwrap_or_default()));
        let project = fragment.project_path.under(places.workspace);
        let mut start = Self {
            mode: mode(fragment, installed),
            program: installed.executable(),
            directory: places.output().to_owned(),
            arguments: Vec::new(),
            variables: Vec::new(),
            warning: None,
        };
        match start.mode {
            TestMode::Platform => {
                start.directory = match &settings.run_directory {
                    Some(directory) => places.fill(directory).into(),
                    None => command_folder(&project, places.workspace).to_owned(),
                };
                if let Some(command) = &settings.run_command {
                    start.program = Some(places.fill(command).into());
                }
                start.arguments = [words(&settings.run_arguments), words(&settings.platform_arguments)].concat();
                match LaunchProfile::find(&project, settings.profile_folder.as_deref()) {
                    Ok(profile) => {
                        start.arguments.extend(profile.arguments);
                        start.variables = profile.variables;
                    }
                    Err(problem) => start.warning = Some(problem),
                }
            }
            TestMode::Bridge => {
                start.directory = places.project_folder(fragment);
                if installed.platform_version.is_some_and(|version| version < BRIDGE_STARTS_EXECUTABLE) {
                    start.program.take_if(|program| program != places.module);
                }
                start.arguments = words(&settings.platform_arguments);
                start.arguments.extend(settings.inline_settings.iter().map(|word| places.fill(word)));
                for (name, value) in &settings.platform_variables {
                    start.variables.push((name.clone(), places.fill(value)));
                }
            }
            TestMode::VsTest => {}
        }
        if fragment.hook.is_some() {
            // Such a project runs through `dotnet test`, which passes these itself.
            start.arguments.clear();
        }
        start.arguments.extend_from_slice(&fragment.mtp_arguments);
        start
    }
}

impl<'a> Places<'a> {
    pub fn output(self) -> &'a Utf8Path {
        self.module.parent().unwrap_or(self.workspace)
    }

    /// MSBuild runs its tasks there. A job that only runs tests may have no sources, and then takes the workspace.
    pub fn project_folder(self, fragment: &Fragment) -> Utf8PathBuf {
        let project = fragment.project_path.under(self.workspace);
        project.parent().filter(|folder| folder.is_dir()).unwrap_or(self.workspace).to_owned()
    }

    pub fn fill(self, text: &str) -> String {
        let mut filled =
            text.replace("{workspace}", self.workspace.as_str()).replace("{output}", self.output().as_str());
        for (placeholder, value) in variables_in(text) {
            filled = filled.replace(&placeholder, &value);
        }
        filled
    }
}

/// Puts the placeholders of variables back into a command, so that a receipt holds no secret.
pub fn without_secrets(fragment: &Fragment, mut command: Vec<String>) -> Vec<String> {
    let settings = serde_json::to_string(&fragment.start.settings).expect("settings are plain data");
    for (placeholder, value) in variables_in(&settings).filter(|(_, value)| !value.is_empty()) {
        for word in &mut command {
            *word = word.replace(&value, &placeholder);
        }
    }
    command
}

/// Each placeholder of a variable, with its value. As in MSBuild, a variable that is not set is empty.
fn variables_in(text: &str) -> impl Iterator<Item = (String, String)> {
    variable_names(text).map(|name| (format!("{VARIABLE}{name}}}"), env::var(name).unwrap_or_default()))
}

pub fn variable_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(VARIABLE).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// The project's mode, unless that is VSTest and only the project itself can run its tests.
fn mode(fragment: &Fragment, installed: &Installed) -> TestMode {
    let Runner { framework, platform } = fragment.runner;
    // xUnit v3 needs no VSTest, since it has the runner of its own that VSTest would start.
    let can_run_on_vstest =
        platform == TestPlatform::VsTest || framework == TestFramework::XunitV3 || installed.has_vstest_for(framework);
    match fragment.start.mode(fragment.runner) {
        TestMode::VsTest if !can_run_on_vstest => TestMode::Bridge,
        mode => mode,
    }
}

/// Where a user types `dotnet test`: the workspace, unless the global.json that chooses the runner lies deeper.
pub fn command_folder<'a>(project: &'a Utf8Path, workspace: &'a Utf8Path) -> &'a Utf8Path {
    GlobalJson::folder_of_nearest(project).filter(|folder| folder.starts_with(workspace)).unwrap_or(workspace)
}
