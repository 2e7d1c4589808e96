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

use super::{crash::Crash, news::News};
use crate::sys::{IoContext, Result};

/// A log keeps this much of the start of the output, and `TAIL` of its end.
const HEAD: u64 = 32 << 20;
const TAIL: usize = 64 << 10;
const LINE_LIMIT: usize = 1000;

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
    news: News,
    crash: Crash,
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
            news: News::default(),
            crash: Crash::default(),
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

    /// Lends out what the runner has said so far. The output is not read meanwhile, so `read` must be quick.
    pub fn with_news<T>(&self, read: impl FnOnce(&mut News) -> T) -> T {
        read(&mut self.state().news)
    }

    pub fn crash(&self) -> Option<String> {
        self.state().crash.text()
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
                self.news.hear(&line);
                self.crash.hear(&line);
            }
        }
    }
}
