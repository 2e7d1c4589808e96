//! The state of a watch, and the lines that show it.

use anstyle::{AnsiColor, Style};
use serde::{Deserialize, Serialize};

use super::news::{Failure, News};
use crate::report::{
    count,
    verdict::{BAD, GOOD},
};

const BUSY: Style = AnsiColor::Yellow.on_default().bold();
const FAINT: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();
const MESSAGE_LINES: usize = 4;
const KEYS: &str = "Enter run   a all   f failed   / filter   q quit";

/// Which tests a run is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tests {
    /// Those that the command line asks for: by default, the affected ones.
    #[default]
    Usual,
    All,
    Failed,
    /// The failed ones, after a run that has not shown some of them to fail. It may have left them out.
    Rechecked,
}

/// Pieces of text, each with its style.
pub type Line = Vec<(Style, String)>;

#[derive(Default)]
pub struct Board {
    /// The filter that is being typed.
    pub typed_filter: Option<String>,
    pub filter_fault: Option<String>,
    filter: Option<String>,
    runs: usize,
    /// What the run is of, apart from a recheck that ends it.
    tests: Tests,
    is_rechecking: bool,
    /// None once the run has ended.
    progress: Option<String>,
    verdict: Option<(bool, String)>,
    /// The lines of a failed build, or of what else kept the run from testing.
    errors: Vec<String>,
    warnings: Vec<String>,
    failures: Vec<Failure>,
    /// The failures of earlier runs that this one has not repeated.
    doubtful: Vec<Failure>,
}

impl Board {
    pub fn start(&mut self, tests: Tests) {
        self.doubtful.append(&mut self.failures);
        self.is_rechecking = tests == Tests::Rechecked;
        if self.is_rechecking {
            self.progress = Some("Checking earlier failures".to_owned());
            return;
        }
        self.runs += 1;
        self.tests = tests;
        self.progress = Some("Planning".to_owned());
        self.verdict = None;
        self.errors.clear();
        self.warnings.clear();
    }

    pub fn hear(&mut self, news: News) {
        match news {
            News::Progress(text) => self.progress = Some(text),
            News::Warning(text) if !self.is_rechecking => self.warn(text),
            News::Warning(_) => {}
            News::BuildErrors(errors) => self.errors.extend(errors),
            News::Failing(failure) => self.add(failure),
            News::ProcessEnd { process, failures } => {
                self.failures.retain(|failure| failure.process != process);
                for failure in failures {
                    self.add(failure);
                }
            }
            // A recheck that passes leaves the counts of the run before it standing.
            News::Verdict { has_passed: true, .. } if self.is_rechecking => {}
            News::Verdict { has_passed, text } => self.verdict = Some((has_passed, text)),
        }
    }

    fn add(&mut self, failure: Failure) {
        self.doubtful.retain(|old| old.name != failure.name || old.process != failure.process);
        self.failures.push(failure);
    }

    pub fn warn(&mut self, text: String) {
        self.warnings.push(text);
    }

    /// `error` is what kept the run from reaching a verdict.
    pub fn end(&mut self, error: Option<String>) {
        self.progress = None;
        if let Some(error) = error {
            self.verdict = None;
            self.errors.extend(error.lines().map(str::to_owned));
        }
        let ran_every_failure = self.is_rechecking || self.tests != Tests::Usual;
        if ran_every_failure && self.errors.is_empty() {
            self.doubtful.clear();
        }
    }

    pub fn cancel(&mut self) {
        self.progress = None;
        self.verdict = None;
    }

    /// Whether some test failed earlier that the last run either passed or left out.
    pub fn has_doubtful_failures(&self) -> bool {
        !self.doubtful.is_empty() && self.errors.is_empty()
    }

    /// The failures so far may lie outside the new filter.
    pub fn set_filter(&mut self, filter: Option<String>) {
        self.filter = filter;
        self.failures.clear();
        self.doubtful.clear();
    }

    /// The headline, then the errors, the warnings and as many failures as fit in `height` lines.
    pub fn status(&self, height: usize) -> Vec<Line> {
        let mut lines = vec![self.headline()];
        lines.extend(self.errors.iter().map(|error| indented(2, PLAIN, error)));
        for warning in &self.warnings {
            lines.extend(format!("warning: {warning}").lines().map(|line| indented(2, FAINT, line)));
        }
        let current = self.failures.iter().map(|failure| (failure, BAD));
        let failures = Vec::from_iter(current.chain(self.doubtful.iter().map(|failure| (failure, FAINT))));
        for (index, &(failure, style)) in failures.iter().enumerate() {
            lines.push(indented(2, style, &failure.name.replace('\n', " ")));
            // The names of the later failures come before the details of this one.
            let room = height.saturating_sub(lines.len() + failures.len() - index - 1);
            let message = failure.message.lines().take(MESSAGE_LINES).map(|line| indented(4, PLAIN, line));
            lines.extend(failure.place.iter().map(|place| indented(4, FAINT, place)).chain(message).take(room));
        }
        if lines.len() > height {
            let hidden = lines.drain(height.max(2) - 1..).count();
            lines.push(indented(2, FAINT, &format!("and {}", count(hidden, "more line"))));
        }
        lines
    }

    fn headline(&self) -> Line {
        let (style, label, text) = match (&self.progress, &self.verdict) {
            (Some(progress), _) => (BUSY, "RUN ", progress.as_str()),
            (None, Some((true, text))) => (GOOD, "PASS", text.as_str()),
            (None, Some((false, text))) => (BAD, "FAIL", text.as_str()),
            (None, None) => (BAD, "STOP", "there is no verdict"),
        };
        let tests = match self.tests {
            Tests::Usual => "",
            Tests::All => ", all tests",
            Tests::Failed | Tests::Rechecked => ", failed tests",
        };
        let filter = self.filter.as_ref().map(|filter| format!(", filter {filter}")).unwrap_or_default();
        let run = format!(" (run {}{tests}{filter})", self.runs);
        vec![(style, label.to_owned()), (PLAIN, format!(" {text}")), (FAINT, run)]
    }

    /// The keys, or the filter that is being typed.
    pub fn footer(&self) -> Line {
        let Some(typed) = &self.typed_filter else { return vec![(FAINT, KEYS.to_owned())] };
        let hint = self.filter_fault.as_deref().unwrap_or("a name or an expression; empty for none");
        vec![(PLAIN, format!("filter: {typed}_  ")), (FAINT, hint.to_owned())]
    }
}

fn indented(width: usize, style: Style, text: &str) -> Line {
    vec![(style, format!("{:width$}{}", "", text.replace('\t', "  ")))]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(board: &mut Board, tests: Tests, failing: &[&str]) {
        let failure = |&name: &&str| Failure {
            process: "T".to_owned(),
            name: name.to_owned(),
            message: "why".to_owned(),
            place: None,
        };
        board.start(tests);
        board.hear(News::ProcessEnd { process: "T".to_owned(), failures: failing.iter().map(failure).collect() });
        board.hear(News::Verdict { has_passed: failing.is_empty(), text: format!("{tests:?}") });
        board.end(None);
    }

    fn shown(board: &Board, height: usize) -> Vec<String> {
        let text = |line: Line| String::from_iter(line.into_iter().map(|(_, text)| text)).trim().to_owned();
        board.status(height).into_iter().map(text).collect()
    }

    #[test]
    fn a_failure_stays_until_a_run_that_must_hold_it_passes() {
        let mut board = Board::default();
        run(&mut board, Tests::All, &["A", "B"]);
        run(&mut board, Tests::Usual, &[]);
        assert!(board.has_doubtful_failures());
        run(&mut board, Tests::Rechecked, &["B"]);
        assert_eq!(shown(&board, 9), ["FAIL Rechecked (run 2)", "B", "why"]);

        run(&mut board, Tests::Usual, &["B"]);
        assert!(!board.has_doubtful_failures());
        run(&mut board, Tests::Usual, &[]);
        run(&mut board, Tests::Rechecked, &[]);
        assert_eq!(shown(&board, 9), ["PASS Usual (run 4)"]);
    }

    #[test]
    fn a_small_screen_drops_details_before_names() {
        let mut board = Board::default();
        run(&mut board, Tests::Usual, &["A", "B", "C"]);
        assert_eq!(shown(&board, 5)[1..], ["A", "why", "B", "C"]);
        assert_eq!(shown(&board, 3)[1..], ["A", "and 2 more lines"]);
        assert_eq!(shown(&board, 0).len(), 2);
    }
}
