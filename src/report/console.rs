//! The one way to standard output and standard error.
//!
//! Text is made [`inert`] here, so no caller need ask whether a test or a file name had a part in it. A stream that
//! cannot be written never stops a build or a test half way: the fault is noted, and the command ends with it.

use std::{
    io::{self, ErrorKind, Write},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use anstyle::Style;

use super::ci_page;
use crate::sys::{CiSystem, IoContext, Result, inert, inert_json};

static HAS_LOST_OUTPUT: AtomicBool = AtomicBool::new(false);
/// Set while a CI system folds away what is written.
static OPEN_FOLD: Mutex<Option<CiSystem>> = Mutex::new(None);

/// Writes a command's result to standard output.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    end_fold();
    print_exactly(inert(text.as_ref()).as_bytes())
}

pub fn print_json(json: &[u8]) -> Result<()> {
    print_exactly(inert_json(&String::from_utf8_lossy(json)).as_bytes())
}

/// For what is no text, is etp's own throughout, or goes to another program that is not a log.
pub fn print_exactly(bytes: &[u8]) -> Result<()> {
    write(io::stdout().lock(), bytes).doing("write to", "standard output")
}

/// Writes whole lines to standard error. Empty text writes nothing.
pub fn tell(text: impl AsRef<str>) {
    tell_lines(text.as_ref(), false);
}

/// The same for lines that scripts read. A CI system's log folds them away.
pub fn tell_folded(text: impl AsRef<str>) {
    tell_lines(text.as_ref(), true);
}

fn tell_lines(text: &str, is_folded: bool) {
    let mut lines = inert(text);
    if lines.is_empty() {
        return;
    }
    if !lines.ends_with('\n') {
        lines.push('\n');
    }
    write_in_fold(is_folded, || tell_exactly(lines.as_bytes()));
}

/// Folds away what follows, up to the next line for people.
pub fn begin_fold() {
    write_in_fold(true, || ());
}

pub fn end_fold() {
    write_in_fold(false, || ());
}

/// Opens or closes the fold as need be, and keeps it so against other threads while `write` runs.
fn write_in_fold(is_folded: bool, write: impl FnOnce()) {
    let mut fold = OPEN_FOLD.lock().unwrap_or_else(PoisonError::into_inner);
    if !is_folded && let Some(system) = fold.take() {
        tell_exactly(ci_page::fold_end(system).as_bytes());
    } else if is_folded
        && fold.is_none()
        && let Some(system) = CiSystem::detect()
    {
        *fold = Some(system);
        tell_exactly(ci_page::fold_start(system).as_bytes());
    }
    write();
}

/// For what another etp process has made inert already.
pub fn tell_exactly(bytes: &[u8]) {
    note_loss(write(io::stderr().lock(), bytes));
}

/// Whether something could not be written since the last call.
pub fn take_loss() -> bool {
    HAS_LOST_OUTPUT.swap(false, Ordering::Relaxed)
}

/// Text with colours, which only a terminal gets.
#[derive(Default)]
pub struct Styled(String);

impl Styled {
    pub fn plain(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.0 += &inert(text.as_ref());
        self
    }

    pub fn styled(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        self.0 += &format!("{style}{}{style:#}", inert(text.as_ref()));
        self
    }

    pub fn print(&self) {
        note_loss(write(anstream::stdout().lock(), self.0.as_bytes()));
    }

    pub fn tell(&self) {
        write_in_fold(false, || note_loss(write(anstream::stderr().lock(), self.0.as_bytes())));
    }
}

/// A reader that has had enough, such as `head`, is no error.
fn write(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn note_loss(written: io::Result<()>) {
    if written.is_err() {
        HAS_LOST_OUTPUT.store(true, Ordering::Relaxed);
    }
}
