//! Starts the `git` program.

use std::{
    io::{Seek, Write},
    process::{Command, Output, Stdio},
    thread,
};

use camino::Utf8Path;

use crate::sys::{self, Error, Result};

/// A git hook sets these for its own repository; they would mislead git in a submodule or another workspace.
const REPOSITORY_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

pub fn command(folder: &Utf8Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    if cfg!(windows) {
        command.args(["-c", "core.longpaths=true"]);
    }
    // `git status` may refresh the index, as it does for the user; else it hashes a fresh checkout again on every plan.
    command.args(args).current_dir(folder).stdin(Stdio::null());
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}

pub fn output(command: &mut Command) -> Result<Output> {
    sys::output(command)
        .map_err(|error| Error::program("git", format!("cannot be started ({error}); install git and put it on PATH")))
}

/// The standard output of a command that must succeed.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = output(command)?;
    if !output.status.success() {
        return Err(Error::program("git", String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(output.stdout)
}

pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Result<Vec<u8>> {
    // A file, unlike a pipe, cannot fill up while git waits for its output to be read.
    let staged = tempfile::tempfile().and_then(|mut file| {
        file.write_all(input.as_ref())?;
        file.rewind()?;
        Ok(file)
    });
    run(command.stdin(staged.map_err(|error| Error::program("git", format!("cannot be given its input: {error}")))?))
}

/// Runs both at once. This uses a plain thread, since a rayon worker that waits for git could do no other work.
pub fn together<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    let span = tracing::Span::current();
    thread::scope(|scope| {
        let second = scope.spawn(|| span.in_scope(second));
        (first(), second.join().expect("asking git does not panic"))
    })
}
