//! Test results as JUnit XML.

use std::{collections::BTreeMap, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use crate::{
    formats::{
        execution::{ExecutionReceipt, FragmentResult},
        reuse::ReusedTest,
    },
    model::test_result::{TestOutcome, TestResult},
};

// quick-junit drops tabs, and leaves a line break in an attribute bare, where XML readers turn it into a space. So each
// passes through it as one of the two code points that XML forbids, and is written as a character reference afterwards.
const LINE_BREAK: char = '\u{fffe}';
const TAB: char = '\u{ffff}';

/// The rows of each fragment's report, by the fragment's id.
type Rows = BTreeMap<String, Vec<TestResult>>;

/// One suite for each fragment, and one of skipped cases for each project with reused tests. `faults` are
/// the codes of what else fails the run, and each becomes a case.
pub fn of_executions<'a>(
    executions: impl IntoIterator<Item = (&'a ExecutionReceipt, &'a Rows)>,
    reused: &[ReusedTest],
    faults: &[&str],
) -> String {
    let mut suites = Vec::from_iter(executions.into_iter().flat_map(fragment_suites));
    suites.extend(reused.chunk_by(|one, other| one.test.project == other.test.project).map(reused_suite));
    if !faults.is_empty() {
        let mut suite = TestSuite::new("run");
        suite.set_time(Duration::ZERO);
        suite.add_test_cases(faults.iter().map(|code| error_case("run", code, code)));
        suites.push(suite);
    }
    document(suites)
}

/// The tests are of one project.
fn reused_suite(tests: &[ReusedTest]) -> TestSuite {
    let mut suite = TestSuite::new(text(&format!("{} (reused)", tests[0].test.project.file_stem())));
    suite.set_time(Duration::ZERO);
    for reused in tests {
        let mut status = TestCaseStatus::skipped();
        status.set_message(format!("reused: {}", super::reuse::standing(reused)));
        let mut case = TestCase::new(text(&reused.test.method), status);
        case.set_classname(text(&reused.test.class));
        suite.add_test_case(case);
    }
    suite
}

fn fragment_suites((receipt, results): (&ExecutionReceipt, &Rows)) -> Vec<TestSuite> {
    let rows = |fragment: &FragmentResult| results.get(&fragment.id).map(Vec::as_slice).unwrap_or_default();
    receipt.fragments().map(|fragment| fragment_suite(fragment, rows(fragment))).collect()
}

/// For a run that started no test: nothing was selected, or the build had these errors.
pub fn without_tests(build_errors: &[String]) -> String {
    if build_errors.is_empty() {
        return document([]);
    }
    let mut suite = TestSuite::new("build");
    suite.set_time(Duration::ZERO);
    suite.add_test_case(error_case("build", "build-failed", &build_errors.join("\n")));
    document([suite])
}

fn document(suites: impl IntoIterator<Item = TestSuite>) -> String {
    let mut report = Report::new("etp");
    report.add_test_suites(suites);
    let xml = report.to_string().expect("writing XML to memory cannot fail");
    xml.replace(LINE_BREAK, "&#10;").replace(TAB, "&#9;")
}

fn fragment_suite(fragment: &FragmentResult, rows: &[TestResult]) -> TestSuite {
    let mut suite = TestSuite::new(text(&fragment.id));
    suite.set_time(Duration::from_millis(fragment.elapsed_milliseconds));
    for row in rows {
        let mut case = test_case(row);
        if row.outcome == TestOutcome::Passed
            && let Some(failure) = fragment.retried_failures().iter().find(|failure| failure.name == row.full_name())
        {
            let mut rerun = TestRerun::new(NonSuccessKind::Failure);
            rerun.set_message(text(&failure.message)).set_stack_trace(text(&failure.stack_trace));
            case.status.add_rerun(rerun);
        }
        suite.add_test_case(case);
    }
    // A crash or a timeout may leave no failed test behind. It gets a case of its own, so that the report is red.
    if let Some(last) = fragment.attempts.last()
        && (!last.outcome_reason.is_finished() || last.detail.is_some())
    {
        let detail = last.detail.as_deref().unwrap_or_default();
        suite.add_test_case(error_case(&fragment.id, last.outcome_reason.code(), detail));
    }
    suite
}

fn test_case(row: &TestResult) -> TestCase {
    let mut status = match row.outcome {
        TestOutcome::Passed => TestCaseStatus::success(),
        TestOutcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TestOutcome::Skipped => TestCaseStatus::skipped(),
    };
    status.set_message(text(&row.message));
    if row.outcome == TestOutcome::Failed {
        status.set_description(text(&row.stack_trace));
    }
    let mut case = TestCase::new(text(&row.name()), status);
    case.set_classname(text(&row.class));
    if row.outcome == TestOutcome::Failed && !row.output.is_empty() {
        case.set_system_out(text(&row.output));
    }
    // A runner's report may give a negative time, if the clock was set back.
    case.set_time(Duration::try_from_secs_f64(row.milliseconds / 1000.0).unwrap_or_default());
    case
}

fn error_case(suite: &str, code: &str, detail: &str) -> TestCase {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(text(detail));
    let mut case = TestCase::new(code, status);
    case.set_classname(text(suite));
    case
}

/// XML has no way to write most control characters. They leave a mark, so that a name still shows where they were.
fn text(raw: &str) -> String {
    let substitute = |character| match character {
        '\n' => LINE_BREAK,
        '\t' => TAB,
        '\r' => '\r',
        '\0'..' ' | LINE_BREAK | TAB => char::REPLACEMENT_CHARACTER,
        other => other,
    };
    raw.chars().map(substitute).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Element;

    #[test]
    fn any_text_gives_well_formed_xml() {
        let xml = without_tests(&["<a> & \"b\"\u{1b}".to_owned(), "c\té\u{fffe}".to_owned()]);
        assert!(xml.contains("&#10;c&#9;"), "{xml}");
        let root = Element::parse(xml.as_bytes()).unwrap();
        let error = root.descendants().find(|element| element.is("error")).unwrap();
        assert_eq!(error.attribute("message"), Some("<a> & \"b\"\u{fffd}\nc\té\u{fffd}"));
    }
}
