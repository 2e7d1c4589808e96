//! `etp doctor` on a repository that has each cause of wide selections once.

use etp::{
    formats::{diagnosis::Diagnosis, records::RECORDS_PATH},
    sys,
};
use serde_json::{Value, json};

use crate::support::Repo;

const OBSTACLES: &str = include_str!("../../fixtures/obstacles.txt");

/// Each cause with its count of tests, and its places with theirs.
fn findings(repo: &Repo) -> (Vec<String>, String) {
    let output = repo.scratch("diagnosis.json");
    let printed = repo.etp(&["doctor", "--top", "1", "--output", output.as_str()]).succeeds().stdout;
    let findings = sys::read_document::<Diagnosis>(&output).unwrap().findings.into_iter().map(|finding| {
        let places = finding.places.iter().map(|place| {
            let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
            format!("{}{line} {}", place.file.file_name(), place.tests)
        });
        format!("{} {}: {}", finding.cause, finding.tests, Vec::from_iter(places).join(", "))
    });
    (findings.collect(), printed)
}

#[test]
fn a_plain_repository_has_no_finding() {
    let clean = Repo::evaluated_sample().etp(&["doctor"]).succeeds().stdout;
    assert_eq!(clean, "4 projects; 3 tests in 2 test projects\n\nNothing here keeps selections wide.\n");
}

#[test]
fn each_cause_is_placed_and_counted() {
    let repo = Repo::sample();
    repo.lay_out(OBSTACLES);
    let (found, printed) = findings(&repo);
    let expected = [
        "leaves-output-folder 3: Files.cs:4 2, ReaderTests.cs:6 1",
        "source-does-not-parse 2: Draft.cs 2",
        "tests-cannot-be-listed 1: InheritedTests.cs:2 1",
        "scans-assemblies 1: ScanTests.cs:4 1",
        "reads-method-bodies 1: ScanTests.cs:5 1",
        // These touch the most tests, but hold no method that an edit could change.
        "build-tool 8: Generator.csproj 8",
        "other-language 8: Sums.fsproj 8",
        "project-evaluation-failed 0: Broken.csproj 0",
        "unknown-test-framework 0: Odd.Tests.csproj 0",
    ];
    assert_eq!(found, expected, "{printed}");
    for line in [
        "Code that leaves the output folder: 3 of 10 tests, in 1 test project [leaves-output-folder]",
        "2  tests/Other.Tests/Files.cs:4  ",
        "It adds 3 tests to an average change.",
        "and 1 more",
        "Projects that do not evaluate: no test depends on it",
        "missing.props",
    ] {
        assert!(printed.contains(line), "{line:?} is not in {printed}");
    }
}

#[test]
fn a_partial_class_with_an_attribute_is_named_for_the_members_that_a_generator_may_call() {
    let repo = Repo::evaluated_sample();
    repo.write(
        "src/Other/Checks.cs",
        "namespace Other;\nclass MarkedAttribute : System.Attribute;\n[Marked] public static partial class Checks\n\
         { public static int One() => 1; public static int Two() => 2; }",
    );
    repo.write(
        "tests/Other.Tests/ChecksTests.cs",
        "namespace Other.Tests;\npublic class ChecksTests { [Xunit.Fact] public void One() => Checks.One(); }",
    );
    let (found, printed) = findings(&repo);
    assert_eq!(found, ["generated-code 1: Checks.cs:3 1"], "{printed}");
}

#[test]
fn an_ownership_record_mends_its_finding_and_no_other() {
    let repo = Repo::sample();
    repo.lay_out(OBSTACLES);
    let (mut expected, _) = findings(&repo);
    let position = expected.iter().position(|finding| finding.starts_with("leaves-output-folder")).unwrap();
    expected.remove(position);

    let draft = repo.etp(&["ownership", "draft", "tests/Other.Tests/ReaderTests.cs"]).succeeds().stdout;
    let mut record: Value = serde_json::from_str(&draft).unwrap();
    record["reason"] = json!("They read nothing that is committed");
    repo.write(RECORDS_PATH, json!({ "records": [record] }).to_string());
    let (mended, _) = findings(&repo);
    assert_eq!(mended, expected);
}
