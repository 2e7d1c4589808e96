//! The log lines of a child process, and the two ways to start a child that needs no `ProcessScope`.

use std::{
    ffi::OsStr,
    fmt::Display,
    io,
    process::{self, ChildStdout, Command, ExitStatus, Output},
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

/// [`Command::output`], with a log of the process.
pub fn output(command: &mut Command) -> io::Result<Output> {
    let log = ProcessLog::starting(command);
    let output = command.output().inspect_err(|error| log.ended(error))?;
    log.ended(output.status);
    Ok(output)
}

/// [`Command::spawn`], with a log of the process.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let log = ProcessLog::starting(command);
    let process = command.spawn().inspect_err(|error| log.ended(error))?;
    Ok(Child { process, log })
}

/// A child that goes on running if this is dropped.
pub struct Child {
    process: process::Child,
    log: ProcessLog,
}

impl Child {
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.process.stdout.take()
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        self.process.wait().inspect(|status| self.log.ended(status))
    }
}

/// One line when a process starts and one when it ends. They share a number, since processes overlap.
pub(super) struct ProcessLog {
    number: usize,
    start: Instant,
}

impl ProcessLog {
    pub(super) fn starting(command: &Command) -> Self {
        static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(1);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        tracing::info!("process {number} starts: {}", command_line(command));
        Self { number, start: Instant::now() }
    }

    pub(super) fn ended(&self, outcome: impl Display) {
        tracing::info!("process {} ended after {:.1?} ({outcome})", self.number, self.start.elapsed());
    }
}

/// The program and its arguments, fit for a public CI log. The environment is never shown.
fn command_line(command: &Command) -> String {
    let program = command.get_program();
    let mut line = quoted(&program.to_string_lossy());
    for argument in command.get_args() {
        // git is given only etp's own options, paths and the names of commits.
        let shown = if program == "git" { argument.to_string_lossy().into_owned() } else { without_value(argument) };
        line.push(' ');
        line.push_str(&quoted(&shown));
    }
    line
}

/// MSBuild and the test runners have many spellings for passing `NAME=VALUE`, and any value may be a secret.
fn without_value(argument: &OsStr) -> String {
    let argument = argument.to_string_lossy();
    match argument.split_once('=') {
        Some((name, _)) => format!("{name}=***"),
        None => argument.into_owned(),
    }
}

/// Escapes line breaks too, so that an argument cannot start a line that CI would take for a command.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || c.is_control());
    if is_plain { word.to_owned() } else { format!("{word:?}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_of_a_property_or_a_variable_is_shown() {
        let mut command = Command::new("dotnet");
        command.env("TOKEN", "secret");
        command.args(["msbuild", "-property:Key=secret", "/p:A=secret;B=secret", "-p", "C=secret=", "-nologo"]);
        assert_eq!(command_line(&command), "dotnet msbuild -property:Key=*** /p:A=*** -p C=*** -nologo");
    }

    #[test]
    fn an_argument_stays_one_word_on_one_line() {
        let mut command = Command::new("git");
        command.args(["--max-count=2", "my folder", "", "a\n::error::b"]);
        assert_eq!(command_line(&command), r#"git --max-count=2 "my folder" "" "a\n::error::b""#);
    }
}
