//! What a runner's output says while it runs. This is shown to the user, and proves nothing: only the report does.

use crate::report::tally::Finished;

const MOST_ANNOUNCED: usize = 100;

/// What the lines so far have told.
#[derive(Default)]
pub struct News {
    pub finished: Finished,
    /// The names of failed tests that have not been passed on yet.
    pub failing: Vec<String>,
    /// Set once a process has said that it waits for a debugger.
    pub debuggee: Option<Debuggee>,
    last_line_named_debugger: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Debuggee {
    /// The process that etp started.
    Runner,
    Process(u32),
}

impl News {
    /// Knows the English lines of xUnit's runner, of VSTest and of Microsoft Testing Platform.
    pub fn hear(&mut self, line: &str) {
        let line = line.trim_end();
        let vstest = ["  Passed ", "  Failed ", "  Skipped "].iter().any(|word| on_vstest(line, word).is_some());
        let mtp = ["passed ", "failed ", "skipped "].iter().any(|word| on_mtp(line, word).is_some());
        if vstest || mtp || line.starts_with("    ") && line.contains(" [FINISHED] Time: ") {
            self.finished.tests += 1;
        }
        if let Some(name) = failing_test(line) {
            self.finished.failed += 1;
            if self.finished.failed <= MOST_ANNOUNCED {
                self.failing.push(name.to_owned());
            }
        }

        let names_debugger = line.contains("debugger");
        if line.starts_with("Waiting for debugger to be attached") {
            self.debuggee = Some(Debuggee::Runner);
        } else if (names_debugger || self.last_line_named_debugger)
            && let Some(id) = process_id(line)
        {
            self.debuggee = Some(Debuggee::Process(id));
        }
        self.last_line_named_debugger = names_debugger;
    }
}

fn failing_test(line: &str) -> Option<&str> {
    let xunit = line.strip_prefix("    ").and_then(|rest| rest.strip_suffix(" [FAIL]"));
    xunit.or_else(|| on_vstest(line, "  Failed ")).or_else(|| on_mtp(line, "failed "))
}

/// The name in `  Passed Name [1 ms]`.
fn on_vstest<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    Some(line.strip_prefix(word)?.rsplit_once(" [")?.0)
}

/// The name in `passed Name (1ms)`.
fn on_mtp<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    Some(line.strip_prefix(word)?.strip_suffix("s)")?.rsplit_once(" (")?.0)
}

fn process_id(line: &str) -> Option<u32> {
    line.split_once("Process Id: ")?.1.split_once(", Name: ")?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(output: &str) -> News {
        let mut news = News::default();
        output.lines().for_each(|line| news.hear(line));
        news
    }

    #[test]
    fn each_runner_announces_a_test_once() {
        let news = heard(
            "    N.C.Fails [STARTING]\n    N.C.Fails [FAIL]\r\n    N.C.Fails [FINISHED] Time: 0.1s\n\
             [xUnit.net 00:00:00.23]     N.C.Fails [FAIL]\n  Failed N.C.Rows(a: [1]) [< 1 ms]\n  Passed N.C.Adds [2 ms]\n\
             failed Rows (2) (1s 2ms)\nskipped Later (0ms)\n  failed: 2\nfailed to connect (again)",
        );
        assert_eq!(news.failing, ["N.C.Fails", "N.C.Rows(a: [1])", "Rows (2)"]);
        assert_eq!(news.finished, Finished { tests: 5, failed: 3 });
    }

    #[test]
    fn a_process_id_counts_only_beside_a_word_of_debugging() {
        let debuggee = |output| heard(output).debuggee;
        assert_eq!(debuggee("Please attach debugger.\nProcess Id: 7, Name: dotnet"), Some(Debuggee::Process(7)));
        assert_eq!(debuggee("Waiting for debugger to attach... Process Id: 8, Name: A"), Some(Debuggee::Process(8)));
        assert_eq!(debuggee("Waiting for debugger to be attached... (press Ctrl+C)"), Some(Debuggee::Runner));
        assert_eq!(debuggee("Started a server\nProcess Id: 9, Name: redis"), None);
    }
}
