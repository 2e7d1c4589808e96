//! How a test assembly is started, as far as that can decide how its tests end.

use std::env;

use camino::Utf8Path;

use super::{
    Options, RunnerArguments, coverage, dialect::Launch, launch_profile::LaunchProfile, mtp_arguments,
    runsettings::RunSettings, start,
};
use crate::{formats::partitions::Fragment, sys};

/// With one of these set, a test process waits for a debugger.
const DEBUGGING: [&str; 4] = [
    "VSTEST_HOST_DEBUG",
    "VSTEST_RUNNER_DEBUG",
    "TESTINGPLATFORM_WAIT_ATTACH_DEBUGGER",
    "TESTINGPLATFORM_LAUNCH_ATTACH_DEBUGGER",
];

impl Options {
    /// Whether the user wants more of the run than its verdict, so that no test may be left out or given probes.
    pub fn wants_plain_run(&self) -> bool {
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        self.coverage || !matches!(self.runner_arguments, RunnerArguments::None) || DEBUGGING.iter().any(is_set)
    }
}

#[derive(Clone)]
pub struct Conditions {
    /// The same in any checkout where a fragment is started in the same way. It may hold secrets.
    pub text: String,
    /// The variables whose values it may hold.
    pub variables: Vec<String>,
}

/// None if a hook or a collector watches the run as a whole. `movable` is a folder whose path is not to count.
pub fn conditions(
    fragment: &Fragment,
    module: &Utf8Path,
    workspace: &Utf8Path,
    movable: Option<&Utf8Path>,
    options: &Options,
) -> Option<Conditions> {
    let launch = Launch::new(fragment, module, workspace, workspace);
    let start = &launch.start;
    let settings = launch.run_settings.as_deref().map(RunSettings::read).transpose().ok()?.unwrap_or_default();
    let collects = !coverage::collectors_in(&settings).is_empty()
        || fragment.start.settings.names_collector()
        || start.arguments.iter().any(|argument| coverage::is_switch(argument));
    if fragment.hook.is_some() || collects {
        return None;
    }
    // etp reads these two for the runner, so the process itself may never open them.
    let named_files = [mtp_arguments::SETTINGS, mtp_arguments::CONFIG_FILE].map(|switch| {
        let (file, _) = mtp_arguments::split_off(&start.arguments, switch);
        sys::read(&start.directory.join(file?)).ok()
    });
    let written = serde_json::to_string(&fragment.start).ok()?;
    let of_project = launch.places().fill(&written);
    let of_start = (start.mode, &start.program, &start.directory, &start.arguments, &start.variables);
    let variables = (&fragment.environment, &options.test_environment);
    let all = (fragment.runner, of_project, of_start, settings.to_xml(), named_files, variables);
    let mut text = serde_json::to_string(&all).ok()?;
    for (folder, placeholder) in
        movable.map(|folder| (folder, "{output}")).into_iter().chain([(workspace, "{workspace}")])
    {
        text = text.replace(serde_json::to_string(folder).ok()?.trim_matches('"'), placeholder);
    }

    let project = fragment.project_path.under(workspace);
    let mut variables = LaunchProfile::named_variables(&project, fragment.start.settings.profile_folder.as_deref());
    variables.extend(start::variable_names(&written).map(str::to_owned));
    Some(Conditions { text, variables })
}
