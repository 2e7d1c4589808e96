//! Reads test reports: TRX, xUnit's and NUnit's own XML, JUnit, the log of Microsoft Testing Platform, and the
//! messages of VSTest's test host.

use std::collections::HashMap;

use camino::Utf8Path;

use super::{test_host::messages, trace};
use crate::{
    model::test_result::{TestOutcome, TestResult},
    sys::{self, Element, Error, Result},
};

const SIZE_LIMIT: u64 = 256 << 20;
/// Of a message or stack trace. The report keeps the rest.
const TEXT_LIMIT: usize = 4000;
const OUTPUT_LIMIT: usize = 16_000;

pub fn read(path: &Utf8Path) -> Result<Vec<TestResult>> {
    if path.extension() == Some(trace::EXTENSION) {
        let results = trace::parse(&sys::decode_text(&sys::read_at_most(path, SIZE_LIMIT)?));
        return results.ok_or_else(|| Error::file(path, "the log stops before the last test, so run the tests again"));
    }
    if path.extension() == Some(messages::EXTENSION) {
        let transcript = sys::read(path)?;
        return messages::results(&sys::decode_text(&transcript)).map_err(|error| Error::file(path, error));
    }
    try_read(path)?.ok_or_else(|| Error::file(path, "not a TRX, xUnit, NUnit or JUnit report; check the path"))
}

/// None for well-formed XML of another kind. The root element tells the format.
pub fn try_read(path: &Utf8Path) -> Result<Option<Vec<TestResult>>> {
    read_xml(path).map(|root| parse(&root))
}

pub fn read_xml(path: &Utf8Path) -> Result<Element> {
    Element::parse(&sys::read_at_most(path, SIZE_LIMIT)?).map_err(|error| {
        Error::file(path, format!("{error}; the report is damaged or cut short, so run the tests again"))
    })
}

pub fn parse(root: &Element) -> Option<Vec<TestResult>> {
    match root.name.as_str() {
        "TestRun" => Some(trx(root)),
        "assemblies" | "assembly" => Some(xunit(root)),
        "test-run" | "test-suite" => Some(nunit(root, "", "")),
        "testsuites" | "testsuite" => Some(junit(root)),
        _ => None,
    }
}

fn trx(root: &Element) -> Vec<TestResult> {
    let definitions: HashMap<_, _> = named(root, "UnitTest").map(|test| (attribute(test, "id"), test)).collect();
    let row = |result: &Element| {
        let display = attribute(result, "testName");
        let definition = definitions.get(attribute(result, "testId"));
        let method = definition.and_then(|test| test.child("TestMethod"));
        let (class, name) = match method {
            Some(method) => (clr_class(attribute(method, "className")), attribute(method, "name")),
            None => (clr_class(split_name(display).0), display),
        };
        // xUnit v3 escapes names and messages as in its own XML, and gives the reason for a skip as output.
        let is_xunit = method.is_some_and(|method| attribute(method, "adapterTypeName").contains("/xunit.v3/"));
        let plain = |text: String| if is_xunit { without_backslash_escapes(&text) } else { text };
        let mut message = text(result, &["Output", "ErrorInfo", "Message"]);
        if is_xunit && attribute(result, "outcome") == "NotExecuted" {
            message += &text(result, &["Output", "StdOut"]);
        }
        TestResult {
            assembly: method.map(|method| stem(attribute(method, "codeBase"))).unwrap_or_default(),
            class,
            method: split_name(name).1.to_owned(),
            display: plain(clip(display)),
            outcome: match attribute(result, "outcome") {
                "Passed" | "Completed" | "Warning" => TestOutcome::Passed,
                "NotExecuted" | "NotRunnable" | "Inconclusive" | "Pending" => TestOutcome::Skipped,
                _ => TestOutcome::Failed,
            },
            milliseconds: clock_milliseconds(attribute(result, "duration")),
            message: plain(message),
            stack_trace: text(result, &["Output", "ErrorInfo", "StackTrace"]),
            output: result.child("Output").map(printed).unwrap_or_default(),
        }
    };
    // A result with inner results only sums them up.
    let is_leaf = |result: &&Element| result.child("InnerResults").is_none_or(|inner| inner.children.is_empty());
    named(root, "UnitTestResult").filter(is_leaf).map(row).collect()
}

fn xunit(root: &Element) -> Vec<TestResult> {
    let row = |assembly: &Element, test: &Element| TestResult {
        assembly: stem(attribute(assembly, "name")),
        class: attribute(test, "type").to_owned(),
        method: attribute(test, "method").to_owned(),
        display: without_backslash_escapes(&clip(attribute(test, "name"))),
        outcome: match attribute(test, "result") {
            "Pass" => TestOutcome::Passed,
            "Skip" | "NotRun" => TestOutcome::Skipped,
            _ => TestOutcome::Failed,
        },
        milliseconds: milliseconds(attribute(test, "time")),
        message: without_backslash_escapes(&(text(test, &["failure", "message"]) + &text(test, &["reason"]))),
        stack_trace: text(test, &["failure", "stack-trace"]),
        output: without_backslash_escapes(&printed(test)),
    };
    named(root, "assembly").flat_map(|assembly| named(assembly, "test").map(move |test| row(assembly, test))).collect()
}

/// A case's own class is the one that declares it, so the class that ran it is taken from the fixture around it.
fn nunit(element: &Element, assembly: &str, fixture: &str) -> Vec<TestResult> {
    if element.is("test-case") {
        return vec![TestResult {
            assembly: stem(assembly),
            class: if fixture.is_empty() { attribute(element, "classname") } else { fixture }.to_owned(),
            method: attribute(element, "methodname").to_owned(),
            display: clip(attribute(element, "name")),
            outcome: match attribute(element, "result") {
                "Passed" | "Warning" => TestOutcome::Passed,
                "Skipped" | "Inconclusive" => TestOutcome::Skipped,
                _ => TestOutcome::Failed,
            },
            milliseconds: milliseconds(attribute(element, "duration")),
            message: text(element, &["failure", "message"]) + &text(element, &["reason", "message"]),
            stack_trace: text(element, &["failure", "stack-trace"]),
            output: printed(element),
        }];
    }
    let (assembly, fixture) = match attribute(element, "type") {
        "Assembly" => (attribute(element, "name"), fixture),
        "TestFixture" => (assembly, attribute(element, "classname")),
        _ => (assembly, fixture),
    };
    element.children.iter().flat_map(|child| nunit(child, assembly, fixture)).collect()
}

fn junit(root: &Element) -> Vec<TestResult> {
    let row = |case: &Element| {
        let failure = case.child("failure").or(case.child("error"));
        TestResult {
            assembly: String::new(),
            class: clr_class(attribute(case, "classname")),
            method: split_name(attribute(case, "name")).1.to_owned(),
            display: clip(attribute(case, "name")),
            outcome: match (failure, case.child("skipped")) {
                (Some(_), _) => TestOutcome::Failed,
                (None, Some(_)) => TestOutcome::Skipped,
                (None, None) => TestOutcome::Passed,
            },
            milliseconds: milliseconds(attribute(case, "time")),
            message: failure.map(|failure| clip(attribute(failure, "message"))).unwrap_or_default(),
            stack_trace: failure.map(|failure| clip(&failure.text)).unwrap_or_default(),
            output: printed(case),
        }
    };
    named(root, "testcase").map(row).collect()
}

/// The class and the method of `Ns.Class.Method(arguments)`. Either may carry arguments, with dots in them.
pub fn split_name(name: &str) -> (&str, &str) {
    let mut depth = 0;
    let mut last_dot = None;
    let mut in_text = false;
    let mut escaped = false;
    for (at, c) in name.char_indices() {
        match c {
            '"' if !escaped => in_text = !in_text,
            '(' | '<' if !in_text => depth += 1,
            ')' | '>' if !in_text => depth -= 1,
            '.' if !in_text && depth == 0 => last_dot = Some(at),
            _ => {}
        }
        escaped = c == '\\' && !escaped;
    }
    let (class, method) = last_dot.map_or(("", name), |at| (&name[..at], &name[at + 1..]));
    (class, method.split(['(', '<']).next().unwrap_or_default().trim_end())
}

/// Drops fixture arguments and an assembly's name, and turns `Box<Int32>` into its CLR name.
pub(super) fn clr_class(name: &str) -> String {
    let mut clr = String::new();
    let mut depth = 0;
    let mut arity = 0;
    for c in name.split(['(', '[']).next().unwrap_or_default().chars() {
        match (c, depth) {
            (',', 0) => break,
            ('<', 0) => (depth, arity) = (1, 1),
            (_, 0) => clr.push(c),
            ('>', 1) => {
                depth = 0;
                clr += &format!("`{arity}");
            }
            (',', 1) => arity += 1,
            _ => depth += i32::from(c == '<') - i32::from(c == '>'),
        }
    }
    clr
}

fn named<'a>(root: &'a Element, name: &'a str) -> impl Iterator<Item = &'a Element> {
    root.descendants().filter(move |element| element.is(name))
}

fn attribute<'a>(element: &'a Element, name: &str) -> &'a str {
    element.attribute(name).unwrap_or_default()
}

fn text(element: &Element, path: &[&str]) -> String {
    path.iter()
        .try_fold(element, |parent, name| parent.child(name))
        .map(|it| clip(it.text.trim_end()))
        .unwrap_or_default()
}

/// What a test printed, from the children in which each kind of report has that.
fn printed(parent: &Element) -> String {
    const STREAMS: [&str; 7] = ["StdOut", "StdErr", "DebugTrace", "TextMessages", "output", "system-out", "system-err"];
    let streams = parent.children.iter().filter(|child| STREAMS.iter().any(|name| child.is(name)));
    let pieces = streams.flat_map(Element::descendants).map(|element| element.text.trim_end());
    clip_start(&Vec::from_iter(pieces.filter(|piece| !piece.is_empty())).join("\n"))
}

/// Keeps the end of a test's output, which is nearest to its failure.
pub(super) fn clip_start(output: &str) -> String {
    match output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_LIMIT)) {
        0 => output.to_owned(),
        start => format!("[cut short] {}", &output[start..]),
    }
}

pub(super) fn clip(text: &str) -> String {
    match text.floor_char_boundary(TEXT_LIMIT) {
        end if end < text.len() => format!("{} [cut short]", &text[..end]),
        _ => text.to_owned(),
    }
}

/// Of `hours:minutes:seconds`.
pub(super) fn clock_milliseconds(time: &str) -> f64 {
    time.split(':').fold(0.0, |sum, part| sum * 60.0 + milliseconds(part))
}

fn milliseconds(seconds: &str) -> f64 {
    let seconds = seconds.trim().replace(',', ".").parse::<f64>().ok();
    seconds.filter(|seconds| (0.0..1e9).contains(seconds)).unwrap_or(0.0) * 1000.0
}

pub(super) fn stem(path: &str) -> String {
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned()
}

fn without_backslash_escapes(text: &str) -> String {
    let plain = |piece: &str| piece.replace("\\n", "\n").replace("\\r", "").replace("\\t", "\t").replace("\\\"", "\"");
    text.split(r"\\").map(plain).collect::<Vec<_>>().join(r"\")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(xml: &str) -> Vec<String> {
        let results = parse(&Element::parse(xml.as_bytes()).unwrap()).unwrap();
        results.iter().map(|it| format!("{} {} {} {}", it.class, it.name(), it.outcome, it.milliseconds)).collect()
    }

    #[test]
    fn trx_rows_get_clr_names_with_or_without_definitions() {
        let trx = r#"<TestRun xmlns="x"><Results>
            <UnitTestResult testId="1" testName="Sums" outcome="Failed"><InnerResults>
              <UnitTestResult testId="1" testName="Sums (1)" outcome="Timeout" duration="00:01:02.5"/>
            </InnerResults></UnitTestResult>
            <UnitTestResult testId="2" testName="a name. (odd)" outcome="NotExecuted"/>
            <UnitTestResult testName='N.C.Parses(text: "a).b")' outcome="Passed"/>
          </Results><TestDefinitions>
            <UnitTest id="1"><TestMethod className="N.C+Inner, Tests, Version=1.0" name="Sums"/></UnitTest>
            <UnitTest id="2"><TestMethod className='N.Box&lt;List&lt;A,B&gt;,C&gt;("a.b")' name="Holds(2)"/></UnitTest>
          </TestDefinitions></TestRun>"#;
        let expected = [
            "N.C+Inner Sums(1) failed 62500",
            "N.Box`2 Holds(a name. (odd)) skipped 0",
            r#"N.C Parses(text: "a).b") passed 0"#,
        ];
        assert_eq!(rows(trx), expected);
    }

    #[test]
    fn an_unknown_outcome_is_a_failure() {
        let xunit = r#"<assemblies><assembly><test type="C" method="M" name="C.M" result="?" time="NaN"/></assembly></assemblies>"#;
        assert_eq!(rows(xunit), ["C M failed 0"]);
    }
}
