//! One attempt at one fragment: start its runner, read the report, and decide.

use std::{
    fs, iter,
    process::{Command, ExitStatus},
    sync::OnceLock,
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Executor,
    clock::Stopwatch,
    dialect::{Host, Invocation, Launch, fewest_tests, vstest_console},
    listing,
    prepare::{Module, Unrunnable},
    results,
    verdict::Comparison,
    watch::{Ended, Watch},
};
use crate::{
    manifest::{
        RepoPath,
        execution::{Attempt, Outcome, Resources, TestCounts, TestFailure},
        partition_settings::{TestEnvironment, WatchdogPolicy},
        partitions::Fragment,
        project::TestFramework,
        test_result::{TestOutcome, TestResult},
    },
    report::run_events::RunEvent,
    store::{self, Error, IoContext, ProcessScope, Result},
};

/// The exit code of `timeout`, which the receipt shows for a fragment that the watchdog ended.
const WATCHDOG_EXIT: i32 = 124;
/// Microsoft Testing Platform's exit code for "no test ran". Some versions give it when all were skipped.
const MTP_NO_TESTS: i32 = 8;
const MTP_TOO_FEW_TESTS: i32 = 9;
const TOO_FEW: &str = "fewer tests ran than were selected; to learn which, add the package \
                       Microsoft.Testing.Extensions.TrxReport to the project";
const MOST_FAILURES: usize = 50;
const RUNTIME_ERRORS: [&str; 2] = ["You must install or update .NET", "Could not find 'mono' host"];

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
}

impl Bench<'_> {
    /// Whatever goes wrong is the attempt's outcome, so that the other fragments still run.
    pub fn attempt(&self, task: &Task, number: usize, stop: &dyn Fn() -> Option<Outcome>) -> Tried {
        let Task { partition, ordinal, fragment, .. } = *task;
        let events = self.executor.events;
        events(&RunEvent::FragmentStart { partition, fragment, attempt: number });
        let (stopwatch, mut tried) = (Stopwatch::start(), Tried::default());
        let evidence = RepoPath::new(&format!("partition-{partition}/fragment-{ordinal}/attempt-{number}"));
        let folder = evidence.under(self.results_directory);
        tried.attempt.evidence_directory = evidence;
        let on_failing = |name: &str| events(&RunEvent::TestFailing { fragment, name });
        let time_limit = self.executor.options.time_limit;
        let watch =
            Watch { scope: self.scope, policy: self.watchdog, time_limit, fragment, stop, on_failing: &on_failing };

        let verdict = task.module.clone().and_then(|module| {
            let launch = Launch { fragment, module: &module, workspace: self.executor.workspace, folder: &folder };
            self.launch(task, &launch, &watch, &mut tried)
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

    fn launch(&self, task: &Task, launch: &Launch, watch: &Watch, tried: &mut Tried) -> Result<Result<(), Unrunnable>> {
        fs::create_dir_all(launch.folder).doing("create", launch.folder)?;
        let ids = match self.list_ids(launch, watch)? {
            Ok(ids) => ids,
            Err(ended) => return Ok(record(&ended, &mut tried.attempt).map(drop)),
        };
        let invocation = launch.invocation(ids.as_deref())?;
        let comparison = Comparison {
            fragment: task.fragment,
            module: launch.module,
            siblings: &task.siblings,
            has_user_filter: invocation.has_user_filter,
        };
        if ids.is_some_and(|ids| ids.is_empty()) {
            // With no id there would be no filter, and everything would run.
            return Ok(compare(&comparison, tried));
        }
        let mut command = self.command(launch)?;
        command.args(&invocation.arguments);
        let words = iter::once(command.get_program()).chain(command.get_args());
        tried.attempt.command = words.map(|word| word.to_string_lossy().into_owned()).collect();
        let ended = watch.run(command, &launch.folder.join("stdout.log"), &launch.folder.join("stderr.log"))?;
        Ok(record(&ended, &mut tried.attempt).and_then(|status| {
            let exit = Exit { status, host: launch.host(), last_lines: &ended.last_lines };
            self.judge(&exit, &invocation, &comparison, tried)
        }))
    }

    /// None where the filter is exact already, or where the runner is too old to list ids. Err if etp ended the listing.
    fn list_ids(&self, launch: &Launch, watch: &Watch) -> Result<Result<Option<Vec<String>>, Ended>> {
        let classes = launch.fragment.filtered();
        if launch.fragment.runner.framework != TestFramework::TUnit || classes.is_empty() {
            return Ok(Ok(None));
        }
        let (mut command, list) = (self.command(launch)?, launch.folder.join("list.json"));
        command.args(listing::ARGUMENTS).args(["--results-directory", launch.folder.as_str()]);
        let ended = watch.run(command, &list, &launch.folder.join("list.log"))?;
        Ok(match ended.status {
            Ok(status) if status.success() => {
                Ok(listing::selected_ids(&store::decode_text(&store::read(&list)?), classes))
            }
            Ok(_) => Ok(None),
            Err(_) => Err(ended),
        })
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        let Executor { dotnet, workspace, .. } = self.executor;
        let mut command = dotnet.command();
        if launch.host() == Host::VsTest {
            let console = self.vstest.get_or_init(|| vstest_console(dotnet, workspace).map_err(|it| it.to_string()));
            command.arg(console.clone().map_err(Error::usage)?);
        } else if launch.module.extension() == Some("exe") {
            let mut program = Command::new(launch.module);
            program.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            command = program;
        } else {
            command.arg(launch.module);
        }
        // `dotnet test` sets the first two, and test hosts find the runtime by them.
        let host = dotnet.real_path();
        let root = std::env::var_os("DOTNET_ROOT").unwrap_or_else(|| host.with_file_name("").into());
        command.env("DOTNET_HOST_PATH", host).env("DOTNET_ROOT", root).env("TUNIT_DISABLE_HTML_REPORTER", "true");
        let variables = launch.fragment.environment.iter();
        command.envs(variables.map(|(name, value)| (name, value.replace("{workspace}", workspace.as_str()))));
        command.env(TestEnvironment::WORKSPACE, workspace).current_dir(launch.working_directory());
        Ok(command)
    }

    fn judge(
        &self,
        exit: &Exit,
        invocation: &Invocation,
        comparison: &Comparison,
        tried: &mut Tried,
    ) -> Result<(), Unrunnable> {
        let Some(report) = &invocation.report else {
            let is_rightly_empty = exit.found_no_tests() && comparison.fragment.may_be_empty;
            let fewest = if comparison.has_user_filter { 0 } else { fewest_tests(comparison.fragment) };
            return match exit.status.code() {
                _ if exit.status.success() || is_rightly_empty => Ok(()),
                // The runner's own check leaves skipped tests out.
                Some(MTP_NO_TESTS | MTP_TOO_FEW_TESTS) if exit.counts_at_least(fewest) => Ok(()),
                Some(MTP_NO_TESTS | MTP_TOO_FEW_TESTS) => Err((Outcome::TestsMissing, TOO_FEW.to_owned())),
                _ => Err(exit.failure()),
            };
        };
        // VSTest outlives its test host, so its word that all went well can be taken.
        let needs_none = exit.found_no_tests() || exit.host == Host::VsTest && exit.status.success();
        let read = if needs_none && !report.exists() { Ok(Vec::new()) } else { results::read(report) };
        let damage = read.map(|results| tried.results = results).err();
        if damage.is_none() && report.exists() {
            tried.attempt.report = report.strip_prefix(self.results_directory).ok().map(|path| path.as_str().into());
        }
        summarize(tried);
        if tried.attempt.tests.failed > 0 {
            (tried.attempt.missing_tests, tried.attempt.excused_tests) = comparison.absent(&tried.results);
            return Err((Outcome::TestsFailed, String::new()));
        }
        if !exit.status.success() && !exit.found_no_tests() {
            return Err(exit.failure());
        }
        match damage {
            Some(error) => {
                Err((Outcome::NoReport, format!("the runner exited as if all went well, but left no proof: {error}")))
            }
            None => compare(comparison, tried),
        }
    }
}

struct Exit<'a> {
    status: ExitStatus,
    host: Host,
    last_lines: &'a [String],
}

impl Exit<'_> {
    fn found_no_tests(&self) -> bool {
        self.host == Host::Mtp && self.status.code() == Some(MTP_NO_TESTS)
    }

    /// Whether the summary of Microsoft Testing Platform shows that many tests, and no failure.
    fn counts_at_least(&self, fewest: usize) -> bool {
        let count = |label: &str| {
            self.last_lines.iter().rev().find_map(|line| line.trim().strip_prefix(label)?.parse::<usize>().ok())
        };
        count("failed: ") == Some(0) && count("total: ").is_some_and(|total| total >= fewest)
    }

    fn failure(&self) -> Unrunnable {
        if self.last_lines.iter().any(|line| RUNTIME_ERRORS.iter().any(|error| line.contains(error))) {
            return (Outcome::RuntimeMissing, super::prepare::NO_RUNTIME.to_owned());
        }
        let last = &self.last_lines[self.last_lines.len().saturating_sub(16)..];
        (Outcome::RunnerFailed, format!("the runner ended with {}. Its last lines:\n{}", self.status, last.join("\n")))
    }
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

fn summarize(Tried { attempt, results }: &mut Tried) {
    let with = |outcome| results.iter().filter(move |result| result.outcome == outcome);
    attempt.tests = TestCounts {
        passed: with(TestOutcome::Passed).count(),
        failed: with(TestOutcome::Failed).count(),
        skipped: with(TestOutcome::Skipped).count(),
    };
    let failure = |it: &TestResult| TestFailure {
        name: it.full_name(),
        message: it.message.clone(),
        stack_trace: it.stack_trace.clone(),
    };
    attempt.failures = with(TestOutcome::Failed).take(MOST_FAILURES).map(failure).collect();
    attempt.failures_truncated = attempt.tests.failed > MOST_FAILURES;
}

fn compare(comparison: &Comparison, Tried { attempt, results }: &mut Tried) -> Result<(), Unrunnable> {
    (attempt.missing_tests, attempt.excused_tests) = comparison.absent(results);
    if let [first, rest @ ..] = &attempt.missing_tests[..] {
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let detail =
            format!("the runner did not run {first}{more}; if the plan or the build is out of date, make it again");
        return Err((Outcome::TestsMissing, detail));
    }
    let may_be_empty =
        comparison.fragment.may_be_empty || comparison.has_user_filter || !attempt.excused_tests.is_empty();
    if results.is_empty() && !may_be_empty {
        let detail = "the runner found no test; check the project's test adapter, or set IsTestProject to false if it has no tests";
        return Err((Outcome::NoTests, detail.to_owned()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_report_the_summary_counts_skipped_tests() {
        let counts = |summary: &str, fewest: usize| {
            let lines: Vec<String> = summary.lines().map(str::to_owned).collect();
            Exit { status: ExitStatus::default(), host: Host::Mtp, last_lines: &lines }.counts_at_least(fewest)
        };
        let summary = "  total: 2\n  failed: 0\n  succeeded: 1\n  skipped: 1";
        assert!(counts(summary, 2) && !counts(summary, 3));
        assert!(!counts("  total: 2\n  failed: 1", 2) && !counts("Aborted", 0));
    }
}
