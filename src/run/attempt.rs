//! One attempt at one fragment: start its runner, read the report, and decide.

use std::{
    fs, iter,
    process::{Command, ExitStatus, Stdio},
    sync::OnceLock,
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Executor,
    absence::Comparison,
    clock::Stopwatch,
    controls,
    dialect::{Host, Launch, vstest_console},
    dotnet_test, leniency, listing, mtp_arguments, picking,
    prepare::{Module, Unrunnable},
    recorder::{self, Recorded, Recorder},
    start,
    test_host::{self, Ending, HostProcess},
    trace,
    verdict::{Exit, compare},
    watch::{Ended, Watch},
};
use crate::{
    formats::{
        execution::{Attempt, Outcome, Resources},
        partition_settings::WatchdogPolicy,
        partitions::Fragment,
    },
    model::{RepoPath, project::TestHook, test_filter::TestFilter, test_result::TestResult, test_start::TestMode},
    report::run_events::RunEvent,
    sys::{self, Error, IoContext, ProcessScope, Result},
};

/// The exit code of `timeout`, which the receipt shows for a fragment that the watchdog ended.
const WATCHDOG_EXIT: i32 = 124;

/// What the attempts of one execution share.
pub struct Bench<'a> {
    pub executor: &'a Executor<'a>,
    pub scope: &'a ProcessScope,
    pub results_directory: &'a Utf8Path,
    pub watchdog: WatchdogPolicy,
    pub vstest: OnceLock<Result<Utf8PathBuf, String>>,
}

/// A fragment that is to run.
pub struct Task<'a> {
    pub partition: u32,
    /// Its place in its partition, from 1.
    pub ordinal: usize,
    pub fragment: &'a Fragment,
    pub module: &'a Module,
    pub siblings: Vec<&'a Utf8Path>,
}

#[derive(Default)]
pub struct Tried {
    pub attempt: Attempt,
    pub results: Vec<TestResult>,
    pub recorded: Option<Recorded>,
    /// What the test host said of its run, if etp spoke to it.
    pub ending: Option<Ending>,
}

impl Bench<'_> {
    /// Whatever goes wrong is the attempt's outcome, so that the other fragments still run.
    pub fn attempt(&self, task: &Task, number: usize, stop: &dyn Fn() -> Option<Outcome>) -> Tried {
        let Task { partition, ordinal, fragment, .. } = *task;
        let events = self.executor.events;
        events(&RunEvent::FragmentStart { partition, fragment, attempt: number });
        let stopwatch = Stopwatch::start();
        let mut tried = Tried::default();
        let evidence = RepoPath::new(&format!("partition-{partition}/fragment-{ordinal}/attempt-{number}"));
        let folder = evidence.under(self.results_directory);
        tried.attempt.evidence_directory = evidence;
        let time_limit = self.executor.options.time_limit;
        let watch = Watch { scope: self.scope, policy: self.watchdog, time_limit, fragment, stop, events };

        let verdict = task.module.clone().and_then(|module| {
            let launch = Launch::new(fragment, &module, self.executor.workspace, &folder);
            if let Some(text) = &launch.start.warning {
                events(&RunEvent::Warning { text });
            }
            self.launch_with_controls(task, launch, &watch, &mut tried)
                .unwrap_or_else(|error| Err((Outcome::LaunchFailed, error.to_string())))
        });
        let attempt = &mut tried.attempt;
        (attempt.outcome_reason, attempt.detail) = match verdict {
            Ok(()) => (Outcome::Passed, None),
            Err((outcome, detail)) => (outcome, Some(detail).filter(|detail| !detail.is_empty())),
        };
        attempt.window = stopwatch.window();
        if let Some(used) = &mut attempt.resources {
            let elapsed = attempt.window.elapsed_milliseconds.max(1);
            used.process_tree_average_core_utilization =
                (used.process_tree_cpu_milliseconds * 100 / elapsed) as f64 / 100.0;
        }
        events(&RunEvent::FragmentEnd { partition, fragment, attempt, folder: &folder });
        tried
    }

    fn launch_with_controls(
        &self,
        task: &Task,
        launch: Launch,
        watch: &Watch,
        tried: &mut Tried,
    ) -> Result<Result<(), Unrunnable>> {
        fs::create_dir_all(launch.folder).doing("create", launch.folder)?;
        let controlled = controls::apply(self.executor, launch)?;
        let launch = controlled.launch;
        let verdict = match (&task.fragment.hook, controlled.unread_filter) {
            (Some(hook), Some(_)) if hook.on_platform => {
                let detail = "this runner takes no --filter through `dotnet test`; give its own filter after --, or pass \
                              -p EtpIgnoreTestHooks=true";
                Err((Outcome::LaunchFailed, detail.to_owned()))
            }
            (Some(hook), _) => self.launch_hooked(task, hook, &launch, watch, tried)?,
            (None, Some(filter)) => self.launch_matching(task, &launch, filter, watch, tried)?,
            (None, None) => self.launch_recorded(task, &launch, watch, tried)?,
        };
        if let Some(delivery) = &controlled.delivery {
            for file in delivery.copy_from(launch.folder, &launch.nunit_report())? {
                (self.executor.events)(&RunEvent::Collected { fragment: task.fragment, file: &file });
            }
        }
        Ok(verdict)
    }

    /// Has the runner list its tests, and launches those that match.
    fn launch_matching(
        &self,
        task: &Task,
        launch: &Launch,
        filter: &TestFilter,
        watch: &Watch,
        tried: &mut Tried,
    ) -> Result<Result<(), Unrunnable>> {
        let mut command = self.command(launch)?;
        command.args(picking::listing_arguments(launch)?);
        let list = launch.folder.join("cases.json");
        let ended = watch.run(command, &list, &launch.folder.join("cases.log"))?;
        let status = match record(&ended, &mut tried.attempt) {
            Ok(status) => status,
            Err(stopped) => return Ok(Err(stopped)),
        };
        let cases = picking::cases(launch.fragment.runner.framework, &sys::decode_text(&sys::read(&list)?));
        let Some(cases) = cases.filter(|_| status.success()) else {
            let cause = ended.crash.or(ended.first_line).unwrap_or_else(|| status.to_string());
            let advice = "update the test framework, or give its own filter after --";
            let detail = format!("the runner did not list its tests, which --filter needs; {advice}. It said: {cause}");
            return Ok(Err((Outcome::RunnerFailed, detail)));
        };
        match picking::pick(launch, &cases, filter)? {
            Some((fragment, arguments)) => {
                let mut picked = Launch { fragment: &fragment, ..launch.clone() };
                picked.start.arguments = arguments;
                self.launch(task, &picked, watch, tried)
            }
            None => Ok(compare(&self.comparison(task, launch, true), tried)),
        }
    }

    fn comparison<'a>(&self, task: &'a Task, launch: &Launch<'a>, has_own_filter: bool) -> Comparison<'a> {
        Comparison {
            fragment: task.fragment,
            module: launch.module,
            siblings: &task.siblings,
            has_user_filter: has_own_filter || self.executor.options.filter.is_some(),
        }
    }

    pub(super) fn launch(
        &self,
        task: &Task,
        launch: &Launch,
        watch: &Watch,
        tried: &mut Tried,
    ) -> Result<Result<(), Unrunnable>> {
        // A receipt that others rely on has the reports of the runner itself.
        if self.executor.options.local
            && test_host::can_run_alone(launch)
            && let Some(verdict) = self.launch_test_host(task, launch, watch, tried)?
        {
            return Ok(verdict);
        }
        tried.ending = None;
        let ids = match self.list_ids(launch, watch)? {
            Ok(ids) => ids,
            Err(ended) => return Ok(record(&ended, &mut tried.attempt).map(drop)),
        };
        let invocation = launch.invocation(ids.as_deref())?;
        let comparison = self.comparison(task, launch, invocation.has_user_filter);
        if ids.is_some_and(|ids| ids.is_empty()) {
            // With no id there would be no filter, and everything would run.
            return Ok(compare(&comparison, tried));
        }
        let mut command = self.command(launch)?;
        command.args(&invocation.arguments).envs(launch.probes.iter().cloned());
        tried.attempt.command = start::without_secrets(task.fragment, words(&command));
        let ended = watch.run(command, &launch.folder.join("stdout.log"), &launch.folder.join("stderr.log"))?;
        let host = launch.host();
        let must_run_a_test = self.is_like_dotnet_test_on_platform(task.fragment);
        let verdict = record(&ended, &mut tried.attempt).and_then(|status| {
            let report = invocation.report.clone().unwrap_or_else(|| trace::find(launch.folder));
            let report = leniency::report_of_first_try(&report);
            let forgives_failures = host == Host::Mtp && leniency::forgives_failures(launch);
            let exit = Exit { status, host, ended: &ended, report: &report, forgives_failures, must_run_a_test };
            exit.judge(&comparison, self.results_directory, tried)
        });
        // Versions of the platform differ in what they make of such a run, so the one that is there is asked.
        let ran_nothing = verdict.is_ok() && tried.attempt.tests.passed == 0;
        if ran_nothing && must_run_a_test && host == Host::Xunit && launch.installed.has_platform() {
            return self.launch(task, &Launch { insists_on_platform: true, ..launch.clone() }, watch, tried);
        }
        Ok(verdict)
    }

    /// None if VSTest's console is needed after all.
    fn launch_test_host(
        &self,
        task: &Task,
        launch: &Launch,
        watch: &Watch,
        tried: &mut Tried,
    ) -> Result<Option<Result<(), Unrunnable>>> {
        let program = test_host::program(launch.module);
        let mut command = self.executor.dotnet.command();
        if program.extension() == Some("exe") {
            command = with_variables_of(&command, &program);
            command.args(test_host::runtime_arguments(launch.module));
        } else {
            command.arg("exec").args(test_host::runtime_arguments(launch.module)).arg(program);
        }
        self.set_environment(&mut command, launch);
        // The standby keeps the command for the next run, so that must hold no variable of the user's, which may be secret.
        let is_plain = launch.fragment.environment.is_empty()
            && launch.start.variables.is_empty()
            && recorder::own_hooks(&command).is_none();
        command.envs(launch.probes.iter().cloned()).current_dir(launch.places().output());

        let adapters = test_host::adapters(launch)?;
        let standby = self.executor.recorder.and_then(Recorder::standby).filter(|_| is_plain);
        let (host, traces) = standby.and_then(|it| it.take(&task.fragment.project_path, &command, &adapters)).unzip();
        let host = host.map_or_else(|| HostProcess::start(self.scope, command, adapters), Ok);
        let host = host.map_err(|error| Error::program("the test host", error))?;
        tried.attempt.command = host.words.clone();

        let (request, report) = test_host::request(launch);
        let (ended, ending) = host.run(&request, launch, watch)?;
        if let Some(traces) = traces {
            recorder::adopt_traces(&traces, launch.folder);
        }
        let status = match record(&ended, &mut tried.attempt) {
            Ok(status) => status,
            Err(stopped) => return Ok(Some(Err(stopped))),
        };
        if ending == Ending::NeedsConsole {
            return Ok(None);
        }
        tried.ending = Some(ending);
        let exit = Exit {
            status,
            host: Host::VsTest,
            ended: &ended,
            report: &report,
            forgives_failures: false,
            must_run_a_test: false,
        };
        Ok(Some(exit.judge(&self.comparison(task, launch, false), self.results_directory, tried)))
    }

    /// Whether the project runs whole on the platform. A filter that was given to etp is for all projects at once, and
    /// may rightly match nothing in one.
    fn is_like_dotnet_test_on_platform(&self, fragment: &Fragment) -> bool {
        matches!(fragment.start.mode, Some(TestMode::Platform | TestMode::Bridge))
            && fragment.filtered().is_empty()
            && !self.executor.options.may_leave_tests_out()
            && !mtp_arguments::has_filter(&fragment.mtp_arguments)
    }

    fn launch_hooked(
        &self,
        task: &Task,
        hook: &TestHook,
        launch: &Launch,
        watch: &Watch,
        tried: &mut Tried,
    ) -> Result<Result<(), Unrunnable>> {
        let (command, report) =
            dotnet_test::command(&self.executor.builder, launch, hook, self.executor.options.filter.as_ref());
        let may_filter = launch.run_settings.is_some()
            || !launch.fragment.start.settings.is_default()
            || !launch.start.arguments.is_empty();
        let comparison = self.comparison(task, launch, may_filter);
        tried.attempt.command = words(&command);
        let ended = watch.run(command, &launch.folder.join("stdout.log"), &launch.folder.join("stderr.log"))?;
        Ok(record(&ended, &mut tried.attempt).and_then(|status| {
            let report = report.unwrap_or_else(|| trace::find(launch.folder));
            let report = leniency::report_of_first_try(&report);
            // Like VSTest's console, `dotnet test` outlives the tests, and its exit code is the verdict.
            let exit = Exit {
                status,
                host: Host::VsTest,
                ended: &ended,
                report: &report,
                forgives_failures: hook.on_platform,
                must_run_a_test: false,
            };
            exit.judge(&comparison, self.results_directory, tried)
        }))
    }

    /// None where the filter is exact already, or where the runner is too old to list ids. Err if etp ended the listing.
    fn list_ids(&self, launch: &Launch, watch: &Watch) -> Result<Result<Option<Vec<String>>, Ended>> {
        let classes = launch.fragment.filtered();
        if !launch.needs_ids() {
            return Ok(Ok(None));
        }
        let mut command = self.command(launch)?;
        let list = launch.folder.join("list.json");
        command.args(launch.listing_arguments());
        let ended = watch.run(command, &list, &launch.folder.join("list.log"))?;
        Ok(match ended.status {
            Ok(status) if status.success() => Ok(listing::selected_ids(&sys::decode_text(&sys::read(&list)?), classes)),
            Ok(_) => Ok(None),
            Err(_) => Err(ended),
        })
    }

    pub(super) fn command(&self, launch: &Launch) -> Result<Command> {
        let Executor { dotnet, workspace, .. } = self.executor;
        let mut command = dotnet.command();
        if launch.host() == Host::VsTest {
            let console = self.vstest.get_or_init(|| vstest_console(dotnet, workspace).map_err(|it| it.to_string()));
            command.arg(console.clone().map_err(Error::usage)?);
        } else if let Some(executable) = &launch.start.program {
            command = with_variables_of(&command, executable);
        } else {
            command.arg(launch.module);
        }
        self.set_environment(&mut command, launch);
        command.current_dir(launch.working_directory());
        Ok(command)
    }

    fn set_environment(&self, command: &mut Command, launch: &Launch) {
        let Executor { dotnet, workspace, .. } = self.executor;
        // `dotnet test` sets the first two, and test hosts find the runtime by them.
        let host = dotnet.real_path();
        let root = std::env::var_os("DOTNET_ROOT").unwrap_or_else(|| host.with_file_name("").into());
        // An executable prefers this one, which `dotnet test` points at its own installation.
        let own_root = format!("DOTNET_ROOT_{}", if cfg!(target_arch = "aarch64") { "ARM64" } else { "X64" });
        if std::env::var_os(&own_root).is_none() && host.with_file_name("shared").is_dir() {
            command.env(own_root, host.with_file_name(""));
        }
        command.env("DOTNET_HOST_PATH", host).env("DOTNET_ROOT", root).env("TUNIT_DISABLE_HTML_REPORTER", "true");
        command.envs(launch.start.variables.iter().map(|(name, value)| (name, value)));
        command.envs(launch.fragment.environment.filled(workspace));
    }
}

fn with_variables_of(other: &Command, program: &Utf8Path) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    command.envs(other.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

pub(super) fn words(command: &Command) -> Vec<String> {
    let words = iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Notes how the process ended. Err if etp ended it.
fn record(ended: &Ended, attempt: &mut Attempt) -> Result<ExitStatus, Unrunnable> {
    attempt.exit_code =
        ended.status.ok().and_then(|status| status.code()).or(ended.watchdog.as_ref().map(|_| WATCHDOG_EXIT));
    attempt.watchdog = ended.watchdog.clone();
    attempt.resources = Some(Resources {
        process_tree_cpu_milliseconds: ended.usage.cpu_milliseconds,
        process_tree_peak_memory_bytes: ended.usage.peak_memory_bytes,
        process_tree_process_count: ended.usage.process_count,
        ..Resources::default()
    });
    ended.status.map_err(|outcome| {
        let what = if outcome == Outcome::Stalled { "was silent and idle for" } else { "ran for more than" };
        let detail = ended.watchdog.as_ref().map(|report| {
            format!(
                "it {what} {} ms, so the watchdog ended it; the setting is fragmentWatchdog",
                report.threshold_milliseconds
            )
        });
        (outcome, detail.unwrap_or_default())
    })
}
