//! Finds why a test host crashed, in what the .NET runtime wrote to standard error as it ended the process.

/// How the runtime starts that text. VSTest repeats it behind words of its own.
const OPENINGS: [&str; 5] =
    ["Process terminated.", "Unhandled exception.", "Unhandled Exception:", "Stack overflow.", "Fatal error."];
/// All that VSTest says of a host that ended without a word, as after `Environment.Exit`.
const ABORTED: &str = "The active test run was aborted.";
/// The namespaces of the runtime and of the test frameworks.
const OUTSIDE_CODE: [&str; 7] = ["System.", "Microsoft.", "Xunit.", "NUnit.", "TUnit.", "DynamicClass.", "InvokeStub_"];
const MOST_CAUSE_LINES: usize = 20;
const MOST_FRAMES: usize = 8;

/// Reads a stream line by line, since a long stack pushes its cause out of any tail that is kept.
#[derive(Default)]
pub struct Crash {
    cause: Vec<String>,
    frames: Vec<String>,
    is_in_stack: bool,
}

impl Crash {
    pub fn hear(&mut self, line: &str) {
        let line = line.trim();
        if let Some(frame) = line.strip_prefix("at ") {
            self.is_in_stack = true;
            let is_own = !OUTSIDE_CODE.iter().any(|outside| frame.starts_with(outside));
            if is_own && self.frames.len() < MOST_FRAMES {
                self.frames.push(format!("  {line}"));
            }
        } else if let Some(start) = OPENINGS.iter().filter_map(|opening| line.find(opening)).min() {
            // The last one counts, since an earlier one may be that of a process which a test started.
            *self = Self { cause: vec![line[start..].to_owned()], ..Self::default() };
        } else if line.starts_with(ABORTED) && self.cause.is_empty() {
            *self = Self { cause: vec![line.to_owned()], ..Self::default() };
        } else if !self.is_in_stack && !line.is_empty() && (1..MOST_CAUSE_LINES).contains(&self.cause.len()) {
            self.cause.push(line.to_owned());
        }
    }

    /// The cause, and the frames of the repository's own code.
    pub fn text(&self) -> Option<String> {
        (!self.cause.is_empty()).then(|| [&self.cause[..], &self.frames].concat().join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(output: &str) -> Option<String> {
        let mut crash = Crash::default();
        output.lines().for_each(|line| crash.hear(line));
        crash.text()
    }

    #[test]
    fn the_cause_stays_and_the_runners_frames_go() {
        let output = "Unhandled exception. Of a child\n   at Child.Main()\n\
                      The active test run was aborted. Reason: Test host process crashed : Process terminated.\n\
                      the till is empty\n   at System.Environment.FailFast(System.String)\n   at Shop.Till.Opens()\n\
                      \x20  at Xunit.Sdk.TestInvoker.RunAsync()\n\nTest Run Aborted.";
        assert_eq!(cause(output).unwrap(), "Process terminated.\nthe till is empty\n  at Shop.Till.Opens()");
        assert!(cause("The active test run was aborted. Reason: Test host process crashed").is_some());
        assert_eq!(cause("a warning\n   at Shop.Till.Opens()"), None);
    }
}
