//! The answer of `etp doctor`.

use super::count;
use crate::formats::diagnosis::{Diagnosis, Finding, Obstacle, Place};

/// Shows at most `top` places for each cause.
pub fn render(diagnosis: &Diagnosis, top: usize) -> String {
    let projects = count(diagnosis.projects, "project");
    let tests = count(diagnosis.tests, "test");
    let mut text = format!("{projects}; {tests} in {}\n", count(diagnosis.test_projects, "test project"));
    if diagnosis.test_projects == 0 {
        text += "\nNo project references a test framework or Microsoft.NET.Test.Sdk, so nothing can be selected.\n";
    } else if diagnosis.findings.is_empty() {
        text += "\nNothing here keeps selections wide.\n";
    }
    text.extend(diagnosis.findings.iter().map(|finding| describe(finding, diagnosis.tests, top)));
    text
}

fn describe(finding: &Finding, all_tests: usize, top: usize) -> String {
    let Advice { title, effect, remedy } = advice(finding.cause);
    let projects = count(finding.test_projects.len(), "test project");
    let reach = match finding.tests {
        0 if finding.test_projects.is_empty() => "no test depends on it".to_owned(),
        0 => projects,
        tests => format!("{tests} of {}, in {projects}", count(all_tests, "test")),
    };
    let mut text = format!("\n{title}: {reach} [{}]\n  {effect}\n", finding.cause);
    if finding.added_tests > 0 {
        text += &format!("  It adds {} to an average change.\n", count(finding.added_tests, "test"));
    }
    text.extend(finding.places.iter().take(top).map(place));
    if finding.places.len() > top {
        text += &format!("{:9}and {} more; --top shows them\n", "", finding.places.len() - top);
    }
    text + &format!("  Mend: {remedy}\n")
}

fn place(place: &Place) -> String {
    let tests = if place.tests == 0 { "-".to_owned() } else { place.tests.to_string() };
    let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{tests:>7}  {}{line}  {}", place.file, place.detail).trim_end().to_owned() + "\n"
}

struct Advice {
    title: &'static str,
    effect: &'static str,
    remedy: &'static str,
}

fn advice(cause: Obstacle) -> Advice {
    match cause {
        Obstacle::EvaluationFailed => Advice {
            title: "Projects that do not evaluate",
            effect: "The tests that depend on them run whatever changes.",
            remedy: "install the SDK or workload that MSBuild asks for, or pass the build's properties with -p.",
        },
        Obstacle::Unparsed => Advice {
            title: "Files that do not parse",
            effect: "All that they name counts as called, and an edit of one runs every test that can see it.",
            remedy: "correct the syntax. If the file compiles, move the unusual construct to a small file of its own.",
        },
        Obstacle::UnknownRunner => Advice {
            title: "Test projects of an unknown framework",
            effect: "They run whole for any change that they can see.",
            remedy: "reference xUnit, MSTest, NUnit or TUnit; if it holds no tests, set IsTestProject to false.",
        },
        Obstacle::UnlistedTests => Advice {
            title: "Tests that cannot be listed",
            effect: "A package or a generator supplies them, so their class or their project runs whole.",
            remedy: "move them to a test project of their own, so that the others are selected one by one.",
        },
        Obstacle::LeavesOutput => Advice {
            title: "Code that leaves the output folder",
            effect: "The tests that reach it may read any file, so they run for every changed file that is not C#.",
            remedy: "copy the data to the output folder and read it there, or record what a test file reads with\n        \
                     `etp ownership draft FILE`, or name the files that no test reads in an --input-policy.",
        },
        Obstacle::ScansTypes => Advice {
            title: "Code that scans assemblies",
            effect: "The tests that reach it may create any type there, so they run for many changes.",
            remedy: "scan one assembly, as in typeof(T).Assembly.GetTypes(), or register the types by name, or keep the\n        \
                     scan out of set-up that other tests share.",
        },
        Obstacle::SetsUpPackage => Advice {
            title: "Set-up of packages that etp does not know",
            effect: "Such a package may find types by their bases, attributes or names, so its tests reach all of those.",
            remedy: "keep the call out of set-up that other tests share.",
        },
        Obstacle::ListsMethods => Advice {
            title: "Code that finds methods by reflection",
            effect: "The tests that reach it may call any method of the types that they create or pass to other code.",
            remedy: "name the type and the method, as in typeof(T).GetMethod(nameof(T.Run)).",
        },
        Obstacle::GeneratedCode => Advice {
            title: "Code that a source generator may write",
            effect: "The tests that use a page, or a partial class that a generator may add to, reach all its members.\n  \
                     They also reach whatever the strings of the repository's own generators name.",
            remedy: "split a large page or partial class into several. In a generator, keep templates in strings and not\n        \
                     in embedded files, and spell out the names of their classes.",
        },
        Obstacle::ReadsBodies => Advice {
            title: "Code that reads compiled method bodies",
            effect: "The tests that reach it run for every change of code that their project can see.",
            remedy: "that suits a test of the architecture; keep the call out of set-up that other tests share.",
        },
        Obstacle::BuildTool => Advice {
            title: "Generators, analyzers and tools built in the repository",
            effect: "A change to one, or to what it references, runs every test that is built with it.",
            remedy: "keep them from referencing code that changes often, and use them only in the projects that need them.",
        },
        Obstacle::OtherLanguage => Advice {
            title: "Projects in another language",
            effect: "A change to one, or to what it references, selects every test that depends on it.",
            remedy: "run `etp test`, which narrows edits of method bodies from the built assemblies, or reference the\n        \
                     project from fewer test projects.",
        },
    }
}
