//! Runs a project through `dotnet test` itself, so that what the project hooks onto that command runs too.

use std::process::Command;

use camino::Utf8PathBuf;

use super::{
    dialect::{Launch, TRX, reads_run_settings},
    mtp_arguments, start, trace,
};
use crate::{
    build::Builder,
    model::{
        project::{TestFramework, TestHook},
        test_filter::TestFilter,
        test_start::TestMode,
    },
    partition::filter,
};

/// The command that runs a fragment, and the report that it leaves in the launch's folder. Without one, the
/// results are in its `trace`. The project must have been built in the repository's own layout.
pub fn command(
    builder: &Builder,
    launch: &Launch,
    hook: &TestHook,
    user_filter: Option<&TestFilter>,
) -> (Command, Option<Utf8PathBuf>) {
    let Launch { fragment, folder, .. } = *launch;
    let project = fragment.project_path.under(builder.workspace);
    let mut command = builder.dotnet.command();
    // The hook was found under the global.json of the project's folder, so that one must apply here too.
    let selects_platform = fragment.start.mode == Some(TestMode::Platform);
    if selects_platform {
        command.current_dir(start::command_folder(&project, builder.workspace)).args(["test", "--project"]);
    } else {
        command.current_dir(project.parent().unwrap_or(builder.workspace)).arg("test");
    }
    command.arg(&project).args(["--framework", &fragment.target_framework]);
    if hook.needs_build {
        // The project is up to date, so this costs little. Its references may be in use by other test processes.
        command.args([
            "--no-restore",
            "-property:BuildProjectReferences=false",
            "-property:UseSharedCompilation=false",
        ]);
    } else {
        command.arg("--no-build");
    }
    command.args(builder.property_switches(&fragment.project_path));
    command.envs([("MSBUILDDISABLENODEREUSE", "1"), ("DOTNET_CLI_USE_MSBUILD_SERVER", "0")]);
    command.envs(fragment.environment.filled(builder.workspace));

    let report = Some(folder.join(TRX));
    // A plan selects such a project whole, so a fragment has a filter only where the user named tests.
    let named = fragment.filtered();
    if !hook.on_platform {
        let own = (!named.is_empty()).then(|| filter::test_case_filter(fragment.runner.framework, named));
        let mut parts = Vec::from_iter(user_filter.map(ToString::to_string).into_iter().chain(own));
        if !parts.is_empty() {
            // The switch replaces the project's own filter.
            parts.extend(fragment.start.settings.test_case_filter.iter().map(|text| launch.places().fill(text)));
            command.arg("--filter").arg(format!("({})", parts.join(")&(")));
        }
        if let Some(file) = &launch.run_settings {
            command.arg("--settings").arg(file);
        }
        command.args(["--logger", &format!("trx;LogFileName={TRX}"), "--results-directory", folder.as_str()]);
        return (command, report);
    }
    command.env("TUNIT_DISABLE_HTML_REPORTER", "true");
    let is_xunit = fragment.runner.framework == TestFramework::XunitV3;
    let has_report = is_xunit || launch.has_sound_trx();
    let mut folders = vec![mtp_arguments::RESULTS_DIRECTORY, folder.as_str()];
    if !has_report {
        folders.extend(trace::arguments(folder));
    }
    // In its own mode for the platform, `dotnet test` takes a folder after `--` for a project.
    if selects_platform {
        command.args(folders).arg("--");
    } else {
        command.arg("--").args(folders);
    }
    let arguments = filter::dotnet_test_arguments(fragment.runner, &fragment.start, named, &launch.start.arguments);
    command.args(mtp_arguments::with_one_filter(arguments));
    if let Some(file) = launch.run_settings.as_ref().filter(|_| reads_run_settings(fragment.runner.framework)) {
        command.arg("--settings").arg(file);
    }
    if is_xunit {
        command.args(["--report-xunit-trx", "--report-xunit-trx-filename", TRX]);
    } else if has_report {
        command.args(["--report-trx", "--report-trx-filename", TRX]);
    }
    (command, report.filter(|_| has_report))
}
