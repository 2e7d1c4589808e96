//! Finds the errors in a build's log.

use std::{
    collections::VecDeque,
    fs::File,
    io::{BufRead, BufReader},
    process::ExitStatus,
};

use camino::Utf8Path;

use crate::sys::{IoContext, Result};

const MOST_ERRORS: usize = 20;
/// "A task returned false" and "a command exited with a code": they follow a cause, and do not name it.
const ECHOES: [&str; 2] = ["error MSB4181", "error MSB3073"];

/// Never empty: a log with no error in it gives its last lines.
pub fn errors(log: &Utf8Path, status: ExitStatus) -> Result<Vec<String>> {
    let lines = BufReader::new(File::open(log).doing("read", log)?).split(b'\n').map_while(|line| line.ok());
    Ok(pick(lines.map(|line| String::from_utf8_lossy(&line).trim().to_owned()), &status.to_string()))
}

/// The same for the messages of a compiler that failed.
pub fn errors_in(messages: &str) -> Vec<String> {
    pick(messages.lines().map(|line| line.trim().to_owned()), "the compiler failed")
}

fn pick(lines: impl Iterator<Item = String>, status: &str) -> Vec<String> {
    let mut errors = Vec::new();
    let mut last = VecDeque::new();
    for line in lines.filter(|line| !line.is_empty()) {
        if line.contains(": error ") || line.starts_with("error ") {
            let error = without_project(&line).to_owned();
            if errors.len() < MOST_ERRORS && !errors.contains(&error) {
                errors.push(error);
            }
        }
        last.push_back(line);
        last.drain(..last.len().saturating_sub(10));
    }
    if errors.is_empty() {
        last.push_front(format!("MSBuild named no error ({status}). Its last lines:"));
        return vec![Vec::from(last).join("\n")];
    }
    errors.sort_by_key(|error| ECHOES.iter().any(|echo| error.contains(echo)));
    errors
}

/// The compiler's errors name a file, and come again for each framework with another `[project]` at the end.
fn without_project(line: &str) -> &str {
    let is_from_compiler =
        [": error CS", ": error BC", ": error FS"].iter().any(|code| line.contains(&format!("){code}")));
    line.rsplit_once(" [").filter(|_| is_from_compiler && line.ends_with(']')).map_or(line, |(error, _)| error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picked(log: &str) -> Vec<String> {
        pick(log.lines().map(str::to_owned), "exit status: 1")
    }

    #[test]
    fn the_cause_comes_first_and_once() {
        let log = "a.targets(3,5): error MSB4181: The task returned false [a.csproj]\n\
                   A.cs(1,1): warning CS0168: an error is unused [a.csproj]\n\
                   A.cs(2,7): error CS0103: no such name [a.csproj::TargetFramework=net8.0]\n\
                   A.cs(2,7): error CS0103: no such name [a.csproj::TargetFramework=net10.0]";
        let expected = ["A.cs(2,7): error CS0103: no such name", log.lines().next().unwrap()];
        assert_eq!(picked(log), expected);
    }

    #[test]
    fn a_log_without_errors_gives_its_end() {
        assert_eq!(
            picked("Out of memory."),
            ["MSBuild named no error (exit status: 1). Its last lines:\nOut of memory."]
        );
    }
}
