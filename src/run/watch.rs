//! Runs one test process to its end, or ends it: on a stall, past its ceiling, or when the run stops.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, PipeReader},
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use camino::Utf8Path;

use super::{capture::Capture, news::Debuggee};
use crate::{
    formats::{
        execution::{Outcome, WatchdogReport},
        partition_settings::WatchdogPolicy,
        partitions::Fragment,
    },
    report::{
        run_events::{Events, RunEvent},
        tally::Finished,
    },
    sys::{Error, IoContext, ProcessScope, ProcessTree, Result, Usage},
};

/// Taking a sample is costly, since it reads every process of the machine. On Unix the usage of a process is known
/// when it exits, so a short run is never sampled.
const FIRST_SAMPLE: Duration = if cfg!(unix) { LONGEST_INTERVAL } else { Duration::from_millis(250) };
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// The stretch over which the use of processors is judged.
const IDLE_WINDOW: Duration = Duration::from_secs(15);
const KEPT_SAMPLES: usize = 40;

pub struct Watch<'a> {
    pub scope: &'a ProcessScope,
    pub policy: WatchdogPolicy,
    pub time_limit: Option<Duration>,
    pub fragment: &'a Fragment,
    /// Why the whole run is stopping, if it is.
    pub stop: &'a dyn Fn() -> Option<Outcome>,
    pub events: Events<'a>,
}

/// What has been passed on of a runner's news.
#[derive(Default)]
struct Told {
    finished: Finished,
    debuggee: Option<Debuggee>,
}

pub struct Ended {
    /// How it exited, or why etp ended it.
    pub status: Result<ExitStatus, Outcome>,
    pub usage: Usage,
    pub first_line: Option<String>,
    pub last_lines: Vec<String>,
    /// What the runtime said, if it ended a process.
    pub crash: Option<String>,
    pub watchdog: Option<WatchdogReport>,
}

impl Watch<'_> {
    pub fn run(&self, mut command: Command, stdout_log: &Utf8Path, stderr_log: &Utf8Path) -> Result<Ended> {
        let (stdout, writer) = io::pipe().doing("write", stdout_log)?;
        command.stdout(writer).stderr(Stdio::piped());
        self.follow(self.scope.spawn(command).map_err(failed)?, stdout, stdout_log, stderr_log)
    }

    /// For a process whose standard error is piped, and whose standard output goes to the other end of `stdout`.
    pub fn follow(
        &self,
        mut tree: ProcessTree,
        stdout: PipeReader,
        stdout_log: &Utf8Path,
        stderr_log: &Utf8Path,
    ) -> Result<Ended> {
        let create = |log: &Utf8Path| File::create(log).doing("write", log);
        let stdout_file = create(stdout_log)?;
        let stderr_file = create(stderr_log)?;
        let stderr = tree.take_stderr().expect("it is piped");
        let stdout = Capture::start(stdout, stdout_file);
        let stderr = Capture::start(stderr, stderr_file);

        let mut watchdog = Watchdog::new(self.policy, self.fragment);
        let mut cause = None;
        watchdog.ceiling = watchdog.ceiling.or(self.time_limit);
        let mut told = Told::default();
        let status = tree.wait(|tree| {
            self.pass_on(&stdout, tree, &mut told);
            cause = (self.stop)();
            // Under a debugger, a process may stand still for as long as its user likes.
            if cause.is_none() && told.debuggee.is_none() {
                cause = watchdog.check(tree, stdout.last_output().max(stderr.last_output()));
            }
            cause.is_some()
        });
        let status = status.map_err(failed)?.ok_or(cause.unwrap_or(Outcome::Interrupted));
        let last_lines = [stdout.finish(stdout_log)?, stderr.finish(stderr_log)?].concat();
        let report = watchdog.report.map(|report| WatchdogReport { last_output_lines: last_lines.clone(), ..report });
        if let (Err(outcome), Some(report)) = (status, &report) {
            stderr
                .append(&format!("[etp watchdog] {outcome} after {} ms", report.threshold_milliseconds), stderr_log)?;
        }
        let first_line = stdout.first_line();
        Ok(Ended { status, usage: tree.usage(), first_line, last_lines, crash: stderr.crash(), watchdog: report })
    }

    fn pass_on(&self, stdout: &Capture, tree: &ProcessTree, told: &mut Told) {
        let fragment = self.fragment;
        let (failing, finished, debuggee) =
            stdout.with_news(|news| (std::mem::take(&mut news.failing), news.finished, news.debuggee));
        for name in &failing {
            (self.events)(&RunEvent::TestFailing { fragment, name });
        }
        if finished != told.finished {
            (self.events)(&RunEvent::TestsProgress { fragment, finished });
        }
        if let Some(waiting) = debuggee.filter(|_| debuggee != told.debuggee) {
            let process_id = match waiting {
                Debuggee::Runner => tree.id(),
                Debuggee::Process(id) => id,
            };
            (self.events)(&RunEvent::WaitsForDebugger { fragment, process_id });
        }
        *told = Told { finished, debuggee };
    }
}

fn failed(error: io::Error) -> Error {
    Error::program("the test process", error)
}

struct Watchdog {
    idle_cores: f64,
    stall: Option<Duration>,
    ceiling: Option<Duration>,
    start: Instant,
    next_sample: Duration,
    /// When the current window began, and the CPU time until then.
    window: (Duration, u64),
    last_busy: Duration,
    samples: VecDeque<u64>,
    report: Option<WatchdogReport>,
}

impl Watchdog {
    fn new(policy: WatchdogPolicy, fragment: &Fragment) -> Self {
        let factor = policy.duration_ceiling_factor.filter(|_| fragment.duration_estimate_is_complete);
        let ceiling = factor.map(|factor| (factor.0 * fragment.estimated_weight as f64) as u64);
        let stall = Some(Duration::from_millis(policy.stall_timeout_milliseconds)).filter(|stall| !stall.is_zero());
        Self {
            idle_cores: policy.stall_cpu_core_threshold,
            stall,
            ceiling: ceiling
                .map(|ceiling| Duration::from_millis(ceiling.max(policy.duration_ceiling_floor_milliseconds))),
            start: Instant::now(),
            next_sample: stall.map_or(FIRST_SAMPLE, |stall| stall.min(FIRST_SAMPLE)),
            window: (Duration::ZERO, 0),
            last_busy: Duration::ZERO,
            samples: VecDeque::new(),
            report: None,
        }
    }

    fn check(&mut self, tree: &mut ProcessTree, last_output: Option<Instant>) -> Option<Outcome> {
        let now = self.start.elapsed();
        if now >= self.next_sample {
            self.next_sample = now + now.min(LONGEST_INTERVAL).min(self.window_length());
            let cpu = tree.sample().then(|| tree.usage().cpu_milliseconds);
            self.observe(now, cpu);
        }
        let last_output = last_output.map(|at| at.saturating_duration_since(self.start));
        // Only time in windows that have been judged counts as idle.
        let inactive = self.window.0.saturating_sub(self.last_busy.max(last_output.unwrap_or_default()));
        let stalled = self.stall.filter(|&stall| inactive >= stall).map(|stall| (Outcome::Stalled, stall));
        let (outcome, threshold) =
            stalled.or(self.ceiling.filter(|&it| now >= it).map(|it| (Outcome::TimedOut, it)))?;
        self.report = Some(WatchdogReport {
            threshold_milliseconds: threshold.as_millis() as u64,
            inactive_milliseconds: inactive.as_millis() as u64,
            last_output_at_milliseconds: last_output.map(|at| at.as_millis() as u64),
            cpu_samples_milliseconds: self.samples.iter().copied().collect(),
            last_output_lines: Vec::new(),
        });
        Some(outcome)
    }

    /// A tree that cannot be measured counts as busy.
    fn observe(&mut self, now: Duration, cpu: Option<u64>) {
        let (since, cpu_before) = self.window;
        if now - since < self.window_length() {
            return;
        }
        let cores = |cpu: u64| cpu.saturating_sub(cpu_before) as f64 / (now - since).as_millis() as f64;
        if cpu.is_none_or(|cpu| cores(cpu) >= self.idle_cores) {
            self.last_busy = now;
        }
        self.window = (now, cpu.unwrap_or(cpu_before));
        self.samples.extend(cpu);
        self.samples.drain(..self.samples.len().saturating_sub(KEPT_SAMPLES));
    }

    fn window_length(&self) -> Duration {
        self.stall.map_or(IDLE_WINDOW, |stall| stall.clamp(Duration::from_millis(100), IDLE_WINDOW))
    }
}
