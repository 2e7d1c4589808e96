//! Copies a test process's output to a log. Neither the log nor memory grows past a limit.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use camino::Utf8Path;

use crate::sys::{IoContext, Result};

/// A log keeps this much of the start of the output, and `TAIL` of its end.
const HEAD: u64 = 32 << 20;
const TAIL: usize = 64 << 10;
const LINE_LIMIT: usize = 1000;
const MOST_ANNOUNCED: usize = 100;

pub struct Capture {
    state: Arc<Mutex<State>>,
    /// Disconnects at the end of the output.
    open: mpsc::Receiver<()>,
}

struct State {
    log: File,
    total: u64,
    tail: VecDeque<u8>,
    last_output: Option<Instant>,
    line: Vec<u8>,
    first_line: Option<String>,
    failing: Vec<String>,
    announced: usize,
    fault: Option<io::Error>,
    finished: bool,
}

impl Capture {
    pub fn start(mut pipe: impl Read + Send + 'static, log: File) -> Self {
        let state = State {
            log,
            total: 0,
            tail: VecDeque::new(),
            last_output: None,
            line: Vec::new(),
            first_line: None,
            failing: Vec::new(),
            announced: 0,
            fault: None,
            finished: false,
        };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let (reading, open) = mpsc::channel();
        thread::spawn(move || {
            // Dropping the sender when this thread ends tells `finish` that the output is complete.
            let _reading = reading;
            let mut buffer = vec![0; TAIL];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).take_in(&buffer[..count]);
            }
        });
        Self { state, open }
    }

    pub fn last_output(&self) -> Option<Instant> {
        self.state().last_output
    }

    pub fn first_line(&self) -> Option<String> {
        self.state().first_line.clone()
    }

    /// The tests that the runner has called failed since the last call. Only its report is taken as proof.
    pub fn take_failing(&self) -> Vec<String> {
        std::mem::take(&mut self.state().failing)
    }

    /// Completes the log, and returns the last lines.
    pub fn finish(&self, log: &Utf8Path) -> Result<Vec<String>> {
        // A process that a test left running may hold the pipe open for good.
        let _ = self.open.recv_timeout(Duration::from_millis(500));
        let mut state = self.state();
        state.finished = true;
        if let Some(fault) = state.fault.take() {
            return Err(fault).doing("write", log);
        }
        let tail = Vec::from(std::mem::take(&mut state.tail));
        let unwritten = state.total.saturating_sub(HEAD);
        let kept = unwritten.min(tail.len() as u64);
        if unwritten > kept {
            write!(state.log, "\n[etp left out {} bytes]\n", unwritten - kept).doing("write", log)?;
        }
        state.log.write_all(&tail[tail.len() - kept as usize..]).doing("write", log)?;
        let text = String::from_utf8_lossy(&tail);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(12)..];
        Ok(last.iter().map(|line| line[..line.floor_char_boundary(LINE_LIMIT)].to_owned()).collect())
    }

    pub fn append(&self, line: &str, log: &Utf8Path) -> Result<()> {
        writeln!(self.state().log, "\n{line}").doing("write", log)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn take_in(&mut self, bytes: &[u8]) {
        if self.finished {
            return;
        }
        let head = &bytes[..HEAD.saturating_sub(self.total).min(bytes.len() as u64) as usize];
        if self.fault.is_none() {
            self.fault = self.log.write_all(head).err();
        }
        self.total += bytes.len() as u64;
        self.last_output = Some(Instant::now());
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        for piece in head.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(LINE_LIMIT - self.line.len()));
            if piece.ends_with(b"\n") {
                let bytes = std::mem::take(&mut self.line);
                let line = String::from_utf8_lossy(&bytes);
                self.first_line.get_or_insert_with(|| line.trim().to_owned());
                if let Some(name) = failing_test(&line).filter(|_| self.announced < MOST_ANNOUNCED) {
                    self.announced += 1;
                    self.failing.push(name.to_owned());
                }
            }
        }
    }
}

/// Knows the English line of xUnit's runner, of VSTest and of Microsoft Testing Platform.
fn failing_test(line: &str) -> Option<&str> {
    let line = line.trim_end();
    let xunit = line.strip_prefix("    ").and_then(|rest| rest.strip_suffix(" [FAIL]"));
    let vstest = || Some(line.strip_prefix("  Failed ")?.rsplit_once(" [")?.0);
    let mtp = || Some(line.strip_prefix("failed ")?.strip_suffix("s)")?.rsplit_once(" (")?.0);
    xunit.or_else(vstest).or_else(mtp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_announces_a_failure_once() {
        let output = "    N.C.Fails [FAIL]\r\n[xUnit.net 00:00:00.23]     N.C.Fails [FAIL]\n  Failed N.C.Rows(a: [1]) [< 1 ms]\n\
                      failed Rows (2) (1s 2ms)\n  failed: 2\nfailed to connect (again)";
        let names: Vec<_> = output.lines().filter_map(failing_test).collect();
        assert_eq!(names, ["N.C.Fails", "N.C.Rows(a: [1])", "Rows (2)"]);
    }
}
