//! Test results as JUnit XML.

use std::collections::BTreeMap;

use crate::{
    formats::execution::{ExecutionReceipt, FragmentResult, Outcome},
    model::test_result::{TestOutcome, TestResult},
};

/// One suite for each fragment. A fragment that failed with no failed test gets a case of its own, so the file is red.
pub fn of_execution(receipt: &ExecutionReceipt, results: &BTreeMap<String, Vec<TestResult>>) -> String {
    let suite = |fragment: &FragmentResult| {
        let rows = results.get(&fragment.id).map_or(&[][..], Vec::as_slice);
        let last =
            fragment.attempts.last().filter(|it| !matches!(it.outcome_reason, Outcome::Passed | Outcome::TestsFailed));
        let error = last.map(|attempt| (attempt.outcome_reason.code(), attempt.detail.as_deref().unwrap_or_default()));
        suite(&fragment.id, rows, error, fragment.elapsed_milliseconds as f64)
    };
    document(&receipt.fragments().map(suite).collect::<String>())
}

/// For a run that started no test: nothing was selected, or the build had these errors.
pub fn without_tests(build_errors: &[String]) -> String {
    match build_errors {
        [] => document(""),
        errors => document(&suite("build", &[], Some(("build-failed", &errors.join("\n"))), 0.0)),
    }
}

fn document(suites: &str) -> String {
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"etp\">\n{suites}</testsuites>\n")
}

fn suite(name: &str, rows: &[TestResult], error: Option<(&str, &str)>, milliseconds: f64) -> String {
    let (name, errors) = (text(name), usize::from(error.is_some()));
    let count = |outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    let error = error.map(|(code, detail)| {
        format!("    <testcase classname=\"{name}\" name=\"{code}\"><error message=\"{}\"/></testcase>\n", text(detail))
    });
    format!(
        "  <testsuite name=\"{name}\" tests=\"{}\" failures=\"{}\" errors=\"{errors}\" skipped=\"{}\" time=\"{:.3}\">\n{}  </testsuite>\n",
        rows.len() + errors,
        count(TestOutcome::Failed),
        count(TestOutcome::Skipped),
        milliseconds / 1000.0,
        rows.iter().map(case).chain(error).collect::<String>()
    )
}

fn case(row: &TestResult) -> String {
    let (class, name, message) = (text(&row.class), text(&row.name()), text(&row.message));
    let inner = match row.outcome {
        TestOutcome::Passed => String::new(),
        TestOutcome::Failed => format!("<failure message=\"{message}\">{}</failure>", text(&row.stack_trace)),
        TestOutcome::Skipped => format!("<skipped message=\"{message}\"/>"),
    };
    format!(
        "    <testcase classname=\"{class}\" name=\"{name}\" time=\"{:.3}\">{inner}</testcase>\n",
        row.milliseconds / 1000.0
    )
}

/// XML has no way to write most control characters.
fn text(raw: &str) -> String {
    let is_forbidden = |c: char| c < ' ' && !matches!(c, '\n' | '\r' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    quick_xml::escape::escape(raw.replace(is_forbidden, "\u{fffd}")).replace('\n', "&#10;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Element;

    #[test]
    fn any_text_gives_well_formed_xml() {
        let root = Element::parse(without_tests(&["<a> & \"b\"\u{1b}".to_owned(), "c".to_owned()]).as_bytes()).unwrap();
        let error = root.descendants().find(|element| element.is("error")).unwrap();
        assert_eq!(error.attribute("message"), Some("<a> & \"b\"\u{fffd}\nc"));
    }
}
