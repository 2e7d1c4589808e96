//! The parts of the page that show a selection.

use std::collections::{BTreeMap, HashMap};

use super::{
    graph,
    markup::{Html, aside, classed, code, folded, section, table, tag, text, tiles},
};
use crate::{
    formats::selection::{Selection, SelectionManifest, TestClass},
    model::RepoPath,
    report::{count, explain, inputs, reasons::because, summary},
};

/// Of one chain, so that the page grows no faster than the number of tests.
const MOST_STEPS: usize = 12;

/// The listed test classes, by project and name.
pub struct Classes<'a>(HashMap<&'a RepoPath, BTreeMap<&'a str, &'a TestClass>>);

impl<'a> Classes<'a> {
    fn of(manifest: &'a SelectionManifest) -> Self {
        let by_name = |classes: &'a [TestClass]| classes.iter().map(|class| (class.name.as_str(), class)).collect();
        Self(manifest.test_projects.iter().map(|project| (&project.path, by_name(&project.classes))).collect())
    }

    /// Those that a project or class selection takes whole.
    fn whole(&self, project: &RepoPath, class: Option<&str>) -> Vec<&'a TestClass> {
        let Some(classes) = self.0.get(project) else { return Vec::new() };
        class.map_or_else(|| classes.values().copied().collect(), |name| Vec::from_iter(classes.get(name).copied()))
    }

    pub fn tests_in(&self, project: &RepoPath, class: Option<&str>) -> usize {
        self.whole(project, class).iter().map(|class| class.methods.len()).sum()
    }

    pub fn size(&self, selection: &Selection) -> usize {
        match selection.method_name {
            Some(_) => 1,
            None => self.tests_in(&selection.project_path, selection.class_name.as_deref()),
        }
    }
}

pub fn heading(manifest: &SelectionManifest) -> Html {
    classed("p", "note", [text(summary::range(manifest))])
}

pub fn render(manifest: &SelectionManifest) -> Html {
    let classes = Classes::of(manifest);
    let untested = summary::untested(manifest);
    let projects = Vec::from_iter(manifest.selections.chunk_by(|a, b| a.project_path == b.project_path));
    let has_unlisted = manifest.test_projects.iter().filter(|project| !project.inventory_complete).any(|project| {
        projects.iter().any(|of| of[0].project_path == project.path && of.iter().any(|it| it.method_name.is_none()))
    });
    let selected: usize = manifest.selections.iter().map(|selection| classes.size(selection)).sum();
    let notes = inputs::entries(&manifest.inputs) + &inputs::notes(&manifest.inputs);
    Html::from_iter([
        tiles([
            (manifest.changed_files.len().to_string(), "changed files"),
            (format!("{selected}{}", if has_unlisted { "+" } else { "" }), "selected tests"),
            (format!("{} of {}", projects.len(), manifest.test_projects.len()), "test projects"),
            (manifest.widenings.len().to_string(), "causes for whole projects"),
            (untested.len().to_string(), "untested changes"),
        ]),
        section(
            "From changes to tests",
            "Each test is drawn from the nearest change that it reaches. An orange line selects a whole project.",
            graph::render(manifest, &classes),
        ),
        section(
            "Why whole projects are affected",
            "Changes that select more than the tests that can be shown to reach them.",
            widenings(manifest),
        ),
        section(
            "Untested changes",
            "Changed code that no test reaches.",
            table(
                ["Code", "Place"],
                untested.iter().map(|(file, line, label)| [code(label), code(format!("{file}:{line}"))]),
            ),
        ),
        section(
            "Selected tests",
            "Open a test to see why it is selected.",
            projects.iter().map(|selections| project(manifest, &classes, selections)).collect(),
        ),
        section("Changed files", "", changed_files(manifest)),
        section("Inputs", "", Html::from_iter((!notes.is_empty()).then(|| tag("pre", [text(notes.trim())])))),
    ])
}

fn widenings(manifest: &SelectionManifest) -> Html {
    let rows = manifest.widenings.iter().map(|widening| {
        let projects = summary::some_of(widening.test_projects.iter().map(RepoPath::file_stem));
        [code(&widening.file), text(&widening.detail), code(widening.reason), text(projects)]
    });
    table(["File", "Cause", "Reason", "Selects all of"], rows)
}

fn changed_files(manifest: &SelectionManifest) -> Html {
    let outcomes = HashMap::<_, _>::from_iter(manifest.inputs.input_outcomes.iter().map(|input| (&input.path, input)));
    let rows = manifest.changed_files.iter().map(|change| {
        let outcome = outcomes.get(&change.path).map(|input| inputs::outcome(input)).unwrap_or_default();
        [text(change.kind), code(&change.path), text(outcome.trim_start_matches(": "))]
    });
    table(["Change", "File", "Effect, if it is not code"], rows)
}

fn project(manifest: &SelectionManifest, classes: &Classes, selections: &[Selection]) -> Html {
    let path = &selections[0].project_path;
    let size = |of: &[Selection]| of.iter().map(|it| classes.size(it)).sum();
    let of_classes = selections.chunk_by(|a, b| a.class_name == b.class_name).map(|of_class| {
        let tests = of_class.iter().map(|selection| selected(manifest, classes, selection)).collect();
        match &of_class[0].class_name {
            Some(class) => folded([code(class), aside(count(size(of_class), "test"))], tests),
            None => tests,
        }
    });
    let amount = match selections[0].class_name {
        Some(_) => format!("{} of {}", size(selections), count(classes.tests_in(path, None), "test")),
        None => "whole".to_owned(),
    };
    folded([code(path), aside(amount)], of_classes.collect())
}

fn selected(manifest: &SelectionManifest, classes: &Classes, selection: &Selection) -> Html {
    let chain = explain::chain(manifest, selection, "  <- changed", None);
    let mut steps = Vec::from_iter(chain.lines().map(str::trim_start));
    if steps.len() > MOST_STEPS {
        steps.splice(MOST_STEPS / 2..steps.len() - MOST_STEPS / 2, ["(`etp explain` has the steps between)"]);
    }
    let reasons = Vec::from_iter(because(&selection.reasons)).join("\n");
    let why = tag("pre", [text(format!("{reasons}\n{}", steps.join("\n")))]);
    if let Some(method) = &selection.method_name {
        return folded([code(method)], why);
    }
    let listed = classes.whole(&selection.project_path, selection.class_name.as_deref()).into_iter().map(|class| {
        let methods = tag("pre", [text(class.methods.join("\n"))]);
        folded([code(&class.name), aside(count(class.methods.len(), "test"))], methods)
    });
    [why].into_iter().chain(listed).collect()
}
