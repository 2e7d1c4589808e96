//! Reads test results from the diagnostic log of Microsoft Testing Platform, for a project that has no reporter.
//!
//! At the level `Trace` the platform logs each result that the framework hands it, in the same form in every language.

use camino::{Utf8Path, Utf8PathBuf};

use super::results::{clip, clip_start, clock_milliseconds, clr_class, split_name};
use crate::model::test_result::{TestOutcome, TestResult};

pub const EXTENSION: &str = "diag";
/// Ends the line before each message.
const PUSHED: &str = ") pushed data:";
const UPDATE: &str = "TestNodeUpdateMessage {";
/// The message that follows the last result.
const END: &str = "TestRequestExecutionTimeInfo {";
const STATE: &str = "TestNodeStateProperty { Explanation = ";

pub fn arguments(folder: &Utf8Path) -> [&str; 5] {
    ["--diagnostic", "--diagnostic-verbosity", "Trace", "--diagnostic-output-directory", folder.as_str()]
}

/// The platform names the log. A process that only watches the test host writes a short one too.
pub fn find(folder: &Utf8Path) -> Utf8PathBuf {
    let files = folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    let logs = files.filter(|file| file.extension() == Some(EXTENSION));
    let longest = logs.max_by_key(|log| log.metadata().map_or(0, |found| found.len()));
    longest.unwrap_or_else(|| folder.join("log").with_extension(EXTENSION))
}

/// None if the log stops before the run does.
pub fn parse(log: &str) -> Option<Vec<TestResult>> {
    let messages = || log.split(PUSHED).skip(1).map(str::trim_start);
    let rows = messages().filter(|message| message.starts_with(UPDATE)).filter_map(row);
    messages().any(|message| message.starts_with(END)).then(|| rows.collect())
}

/// None for a test that has only started, or that its framework will try again.
fn row(message: &str) -> Option<TestResult> {
    let node = &message[message.find("TestNode = TestNode {")?..message.rfind(" } ] } }")?];
    let (properties, explanation) = node.split_once(STATE)?;
    let outcome = match properties.rsplit(' ').next()? {
        _ if properties.contains("IsSuperseded = True") => return None,
        "Discovered" | "InProgress" => return None,
        "Passed" => TestOutcome::Passed,
        "Skipped" => TestOutcome::Skipped,
        _ => TestOutcome::Failed,
    };
    let display = between(properties, " DisplayName = ", ", Properties = [")?;
    let identifier = properties.split_once("TestMethodIdentifierProperty {").map_or("", |(_, rest)| rest);
    let name = |key| between(identifier, key, ", ");
    let class = format!("{}.{}", name(" Namespace = ").unwrap_or_default(), name(" TypeName = ").unwrap_or_default());
    // The first versions of the platform name the method only among the properties that VSTest would have.
    let from_vstest = properties.split_once("[Id: TestCase.FullyQualifiedName]").map_or("", |(_, rest)| rest);
    let (class, method) = match (name(" MethodName = "), between(from_vstest, "[Value: ", "]")) {
        (Some(method), _) => (class.trim_start_matches('.'), method),
        (None, Some(qualified)) => split_name(qualified),
        (None, None) => ("", display),
    };
    let (reason, exception) = explanation.split_once(", Exception = ").unwrap_or((explanation, ""));
    let (thrown, stack) = exception.split_at(exception.find("\n   ").unwrap_or(exception.len()));
    Some(TestResult {
        assembly: String::new(),
        class: clr_class(class),
        method: method.to_owned(),
        display: clip(display),
        outcome,
        milliseconds: between(properties, " Duration = ", " ").map_or(0.0, clock_milliseconds),
        message: clip(if reason.is_empty() { thrown.trim_end() } else { reason }),
        stack_trace: clip(stack.trim_start_matches('\n').trim_end()),
        output: printed(properties),
    })
}

fn printed(properties: &str) -> String {
    let stream = |name: &str| {
        let (_, rest) = properties.split_once(&format!("{name}Property {{ {name} = "))?;
        Some(rest.split_once(" }, ")?.0.trim_end())
    };
    clip_start(&Vec::from_iter(["StandardOutput", "StandardError"].into_iter().filter_map(stream)).join("\n"))
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(display: &str, properties: &str) -> String {
        format!(
            "12:00 Bus TRACE The producer 'P' (ID: P{PUSHED}\r\n{UPDATE} DisplayName = TestNode update, TestNode = \
             TestNode {{ Uid = TestNodeUid {{ Value = 1 }}, DisplayName = {display}, Properties = [ {properties} }} ] }} }}\r\n"
        )
    }

    #[test]
    fn only_the_last_word_on_each_test_of_a_finished_run_counts() {
        let method = "TestMethodIdentifierProperty { AssemblyFullName = A, Version=1.0, Namespace = , TypeName = \
                      Sums(a, b), MethodName = Rows, MethodArity = 0 }";
        let log = [
            update("Rows (1)", &format!("{method}, InProgress{STATE}")),
            update("Rows (1)", &format!("RetryAttemptProperty {{ IsSuperseded = True }}, {method}, Failed{STATE}")),
            update("Rows (1)", &format!("TimingInfo {{ Duration = 00:00:01.5 }}, {method}, Passed{STATE}")),
            update("a spec", &format!("Timeout{STATE}, Exception = Late: too, late\n   at Spec()")),
        ]
        .concat();
        assert_eq!(parse(&log), None);
        let rows = parse(&format!("{log}{PUSHED}\n{END}")).unwrap();
        let told = |it: &TestResult| format!("{} {} {} {}", it.full_name(), it.outcome, it.milliseconds, it.message);
        assert_eq!(
            Vec::from_iter(rows.iter().map(told)),
            ["Sums.Rows(1) passed 1500 ", "a spec failed 0 Late: too, late"]
        );
        assert_eq!(rows[1].stack_trace, "   at Spec()");
    }
}
