//! Child processes that leave nothing behind.
//!
//! Each child leads a process group (a job on Windows), and carries a variable that only its scope sets. The variable
//! finds the descendants that left the group or lost their parent, and proves that they are ours to end.
//!
//! etp starts every process through this module, so that the log shows them all.

mod logged;

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    process::{ChildStderr, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use camino::Utf8Path;
use process_wrap::std::{ChildWrapper, CommandWrap};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

use self::logged::ProcessLog;
pub use self::logged::{Child, output, spawn};
use super::{
    Error, IoContext, Result,
    interrupt::{Deferral, interrupted},
};

/// How long a process gets to remove its sockets before it is killed.
const GRACE: Duration = Duration::from_millis(500);
/// How often a wait asks whether to stop. Outside Unix, it learns of an exit only then.
const TICK: Duration = Duration::from_millis(if cfg!(unix) { 40 } else { 4 });

/// Ends, when dropped, all that is left of the processes that it started. Until then, signals only set `interrupted`.
pub struct ProcessScope {
    id: String,
    started: AtomicUsize,
    spares_servers: bool,
    signals: Option<Deferral>,
}

impl ProcessScope {
    pub fn new() -> Result<Self> {
        let random = getrandom::u64().map_err(|error| Error::program("the system's random source", error))?;
        let id = format!("{random:016X}");
        Ok(Self { id, started: AtomicUsize::new(0), spares_servers: false, signals: Some(Deferral::begin()) })
    }

    /// A scope that lets what a child has started live on, if the child ends by itself.
    pub fn sparing_servers() -> Result<Self> {
        let mut scope = Self::new()?;
        scope.spares_servers = true;
        Ok(scope)
    }

    /// A scope that lets a signal end etp at once. It is for children that only wait, and that end when etp does.
    pub fn for_idle_children() -> Result<Self> {
        let mut scope = Self::new()?;
        drop(scope.signals.take());
        Ok(scope)
    }

    /// Unique on the machine.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The child cannot outlive etp, even if etp is killed: on Linux it dies with the calling thread, and on Windows
    /// with its job object.
    pub fn spawn(&self, mut command: Command) -> io::Result<ProcessTree> {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        command.stdin(Stdio::null()).env(self.variable(), format!("{number}."));
        let log = ProcessLog::starting(&command);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(target_os = "linux")]
        command.wrap(process_wrap::std::PropagateThreadDeath::default());
        #[cfg(windows)]
        if !self.spares_servers {
            command.wrap(process_wrap::std::KillOnDrop).wrap(process_wrap::std::JobObject);
        }
        let members = Members::new(format!("{}={number}.", self.variable()));
        let child = command.spawn().inspect_err(|error| log.ended(error))?;
        Ok(ProcessTree { child, log, ended: false, members, cpu: HashMap::new(), usage: Usage::default() })
    }

    /// Runs `program` to its end, with all its output going to `log`. A signal ends it, and is an error.
    pub fn finish(&self, program: &'static str, mut command: Command, log: &Utf8Path) -> Result<ExitStatus> {
        let output = File::create(log).doing("write", log)?;
        command.stderr(output.try_clone().doing("write", log)?).stdout(output);
        let status = self.spawn(command).and_then(|mut tree| tree.wait(|_| interrupted()));
        status.map_err(|error| Error::program(program, error))?.ok_or(Error::Interrupted)
    }

    fn variable(&self) -> String {
        format!("ETP_PROCESS_{}", self.id)
    }
}

impl Drop for ProcessScope {
    fn drop(&mut self) {
        if *self.started.get_mut() > 0 && !self.spares_servers {
            Members::new(format!("{}=", self.variable())).end(None);
        }
    }
}

/// A child and its descendants. Dropping it ends them, unless the child has exited.
pub struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    log: ProcessLog,
    ended: bool,
    members: Members,
    /// The last CPU time seen of each process, by id and start time.
    cpu: HashMap<(Pid, u64), u64>,
    usage: Usage,
}

/// On Unix this is exact for the processes that their parents waited for. The others count as far as samples saw them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cpu_milliseconds: u64,
    pub peak_memory_bytes: u64,
    pub process_count: usize,
}

impl ProcessTree {
    /// That of the child.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr().take()
    }

    /// Waits for the child to exit. Returns none, having ended the tree, once `should_stop` says so.
    pub fn wait(&mut self, mut should_stop: impl FnMut(&mut Self) -> bool) -> io::Result<Option<ExitStatus>> {
        #[cfg(unix)]
        self.unpark_on_exit();
        loop {
            if let Some(status) = self.try_wait()? {
                self.ended = true;
                self.log.ended(status);
                return Ok(Some(status));
            }
            if should_stop(self) {
                self.end();
                return Ok(None);
            }
            thread::park_timeout(TICK);
        }
    }

    /// Measures the living processes. Returns false where the system does not show them.
    pub fn sample(&mut self) -> bool {
        let living = self.members.find(Some(Pid::from_u32(self.child.id())));
        self.cpu.extend(living.iter().map(|one| ((one.pid(), one.start_time()), one.accumulated_cpu_time())));
        self.usage = Usage {
            cpu_milliseconds: self.cpu.values().sum(),
            peak_memory_bytes: self.usage.peak_memory_bytes.max(living.iter().map(|one| one.memory()).sum()),
            process_count: self.cpu.len(),
        };
        !living.is_empty()
    }

    pub fn usage(&self) -> Usage {
        Usage { process_count: self.usage.process_count.max(1), ..self.usage }
    }

    fn end(&mut self) {
        if self.ended {
            return;
        }
        self.ended = true;
        self.members.end(Some(Pid::from_u32(self.child.id())));
        // The child has not been waited for, so its id still names our group.
        let _ = self.child.kill();
        self.log.ended("stopped by etp");
    }

    /// The child is left for `try_wait` to collect, so that its id stays ours until then.
    #[cfg(unix)]
    fn unpark_on_exit(&self) {
        let id = self.child.id();
        let waiting = thread::current();
        thread::spawn(move || {
            // SAFETY: `siginfo_t` is plain data, and `waitid` writes only to it.
            unsafe { libc::waitid(libc::P_PID, id, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT) };
            waiting.unpark();
        });
    }

    #[cfg(unix)]
    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        use std::os::unix::process::ExitStatusExt;

        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, and `wait4` writes only to the two places that it is given.
        let mut used = unsafe { std::mem::zeroed::<libc::rusage>() };
        match unsafe { libc::wait4(self.child.id() as libc::pid_t, &mut status, libc::WNOHANG, &mut used) } {
            0 => Ok(None),
            -1 => Err(io::Error::last_os_error()),
            _ => {
                let milliseconds = |time: libc::timeval| time.tv_sec as u64 * 1000 + time.tv_usec as u64 / 1000;
                let cpu = milliseconds(used.ru_utime) + milliseconds(used.ru_stime);
                let memory = used.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 };
                self.usage.cpu_milliseconds = self.usage.cpu_milliseconds.max(cpu);
                self.usage.peak_memory_bytes = self.usage.peak_memory_bytes.max(memory);
                Ok(Some(ExitStatus::from_raw(status)))
            }
        }
    }

    #[cfg(not(unix))]
    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.inner_mut().try_wait()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.end();
    }
}

/// Finds the processes with an environment entry that starts with `mark`, and their descendants.
struct Members {
    mark: String,
    system: Option<System>,
}

impl Members {
    fn new(mark: String) -> Self {
        Self { mark, system: System::new().ok() }
    }

    fn find(&mut self, root: Option<Pid>) -> Vec<&Process> {
        let Some(system) = &mut self.system else { return Vec::new() };
        let facts = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts.with_environ(UpdateKind::OnlyIfNotSet));
        let is_mark = |entry: &OsString| OsStr::as_encoded_bytes(entry).starts_with(self.mark.as_bytes());
        let living = system.processes().values().filter(|one| one.status() != ProcessStatus::Zombie);
        let (mut ours, mut others): (Vec<_>, Vec<_>) =
            living.partition(|one| Some(one.pid()) == root || one.environ().iter().any(is_mark));
        let mut next = 0;
        while let Some(&parent) = ours.get(next) {
            // Windows keeps a dead parent's id, which a younger process may have taken.
            let is_child =
                |one: &mut &Process| one.parent() == Some(parent.pid()) && one.start_time() >= parent.start_time();
            ours.extend(others.extract_if(.., is_child));
            next += 1;
        }
        ours
    }

    fn end(&mut self, root: Option<Pid>) {
        let start = Instant::now();
        let mut asked = false;
        while start.elapsed() < GRACE * 6 {
            let living = self.find(root);
            if living.is_empty() {
                return;
            }
            for process in living {
                if start.elapsed() >= GRACE || !asked && process.kill_with(Signal::Term).is_none() {
                    process.kill();
                }
            }
            asked = true;
            thread::sleep(Duration::from_millis(15));
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    /// Starts a script that prints one process id.
    fn start(scope: &ProcessScope, script: &str) -> (ProcessTree, String) {
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdout(Stdio::piped());
        let mut tree = scope.spawn(command).unwrap();
        let id = BufReader::new(tree.child.stdout().take().unwrap()).lines().next().unwrap().unwrap();
        (tree, id)
    }

    fn is_running(id: &str) -> bool {
        std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
    }

    #[test]
    fn stopping_a_tree_ends_its_orphans_and_no_other_tree() {
        let scope = ProcessScope::new().unwrap();
        let script = "trap '' TERM; (setsid sh -c 'echo $$; exec sleep 60' &); sleep 60";
        let ((mut stopped, orphan), (_other, bystander)) = (start(&scope, script), start(&scope, script));
        assert!(stopped.wait(|_| true).unwrap().is_none());
        assert!(!is_running(&orphan) && is_running(&bystander));
    }

    #[test]
    fn a_scope_ends_what_outlived_its_children() {
        let scope = ProcessScope::new().unwrap();
        let (mut tree, daemon) = start(&scope, "setsid sh -c 'echo $$; exec sleep 60' & exit 3");
        assert_eq!(tree.wait(|_| false).unwrap().unwrap().code(), Some(3));
        assert!(is_running(&daemon));
        drop(scope);
        assert!(!is_running(&daemon));
    }

    #[test]
    fn the_work_of_descendants_counts() {
        let scope = ProcessScope::new().unwrap();
        let (mut tree, _) = start(&scope, "sh -c 'echo $$; while :; do :; done' & wait");
        tree.wait(|tree| tree.sample() && tree.usage().cpu_milliseconds >= 50).unwrap();
        assert!(tree.usage().process_count == 2 && tree.usage().peak_memory_bytes > 0);
    }
}
