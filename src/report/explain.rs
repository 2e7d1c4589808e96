//! Why a test was selected. It prints what the plan recorded, and looks into the sources only for the line of a call.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::{count, reasons::because, summary::section};
use crate::{
    formats::{
        scope::listed,
        selection::{EdgeKind, Selection, SelectionManifest, StepRule, WitnessStep, name_in_id},
    },
    graph::identifier_runs,
    model::RepoPath,
    sys::{self, Error, Result},
};

pub(super) const MOST_EXPLAINED: usize = 10;

/// `query` is a selection's id, or any part of a test's name in any letter case.
pub fn render(manifest: &SelectionManifest, query: &str, workspace: Option<&Utf8Path>) -> Result<String> {
    let exact: Vec<_> = manifest.selections.iter().filter(|selection| selection.id == query).collect();
    let (selected, spared) = if exact.is_empty() { search(manifest, query) } else { (exact, Vec::new()) };
    if selected.is_empty() && spared.is_empty() {
        return Err(Error::usage(format!(
            "nothing in this plan matches {query:?}; check the spelling. A plan lists only the tests of projects that \
             can see a change, and no other test is selected"
        )));
    }
    let (shown, rest) = selected.split_at(selected.len().min(MOST_EXPLAINED));
    let chains: Vec<_> = shown.iter().map(|selection| explain(manifest, selection, workspace)).collect();
    let more = section(
        &format!("{} too; name one to see why", count(rest.len(), "more selection")),
        rest.iter().map(|found| found.id.clone()),
    );
    let spared = section("Not selected, since they reach nothing that changed", spared);
    Ok([chains.join("\n"), more, spared].concat().trim_start().to_owned())
}

/// Tells whether a name is one that the user asks about.
pub(super) fn matcher(query: &str) -> impl Fn(&str) -> bool + use<> {
    let comparable = |name: &str| name.to_lowercase().replace('+', ".");
    let wanted = comparable(name_in_id(query).split('(').next().unwrap_or_default());
    move |name| comparable(name).contains(&wanted)
}

/// The selections that match or hold a matching test, and the names of matching tests that none holds.
fn search<'a>(manifest: &'a SelectionManifest, query: &str) -> (Vec<&'a Selection>, Vec<String>) {
    let matches = matcher(query);
    let scope = |selection: &'a Selection| {
        (&selection.project_path, selection.class_name.as_deref(), selection.method_name.as_deref())
    };
    let scopes: BTreeMap<(&RepoPath, _, _), _> =
        manifest.selections.iter().map(|selection| (scope(selection), selection)).collect();

    let named = manifest.selections.iter().filter(|selection| matches(name_in_id(&selection.id)));
    let mut selected: BTreeMap<_, _> = named.map(|selection| (scope(selection), selection)).collect();
    let mut spared = Vec::new();
    for test in listed(&manifest.test_projects).filter(|test| matches(&test.to_string())) {
        let class = Some(test.class.as_str());
        let method = Some(test.method.as_str());
        let around = [(class, method), (class, None), (None, None)];
        match around.iter().find_map(|&(class, method)| scopes.get(&(&test.project, class, method))) {
            Some(&selection) => {
                selected.insert(scope(selection), selection);
            }
            None => spared.push(test.to_string()),
        }
    }
    if selected.is_empty() && spared.is_empty() {
        // The test may be in a project that runs whole, and whose tests the plan had no cause to list.
        let unlisted = manifest.test_projects.iter().filter(|project| !project.inventory_complete);
        return (unlisted.filter_map(|project| scopes.get(&(&project.path, None, None)).copied()).collect(), spared);
    }
    (selected.into_values().collect(), spared)
}

fn explain(manifest: &SelectionManifest, selection: &Selection, workspace: Option<&Utf8Path>) -> String {
    let mut text = format!("{}\n  in {}\n", selection.id, selection.project_path);
    text.extend(because(&selection.reasons).map(|line| format!("  {line}\n")));
    text += &chain(manifest, selection, "  <- changed", workspace);
    let causes = manifest.widenings.iter().filter(|widening| widening.test_projects.contains(&selection.project_path));
    text.extend(
        causes.map(|widening| format!("    the whole project runs for {}: {}\n", widening.file, widening.detail)),
    );
    text
}

/// One line for each step from the test to the end of its witness, which `end_mark` follows. With a workspace, a step
/// that the code spells out also gets the line that does so.
pub fn chain(
    manifest: &SelectionManifest,
    selection: &Selection,
    end_mark: &str,
    workspace: Option<&Utf8Path>,
) -> String {
    let steps: Vec<_> = manifest.witness(selection).collect();
    let mut actions = Vec::new();
    let mut holder = None;
    for &step in &steps {
        let spelled_at = workspace.zip(holder).and_then(|(workspace, holder)| spelled_at(workspace, holder, step));
        actions.push(action(step, spelled_at));
        if step.file.is_some() {
            holder = Some(step);
        }
    }
    let width = actions.iter().map(|action| action.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for (step, action) in steps.into_iter().zip(actions) {
        let place = step
            .file
            .as_ref()
            .map(|file| if step.line == 0 { file.to_string() } else { format!("{file}:{}", step.line) });
        let mark = if step.next.is_none() { end_mark } else { "" };
        text += format!("    {action:width$}  {}{mark}", place.unwrap_or_default()).trim_end();
        text.push('\n');
    }
    text
}

fn action(step: &WitnessStep, spelled_at: Option<String>) -> String {
    if step.via == EdgeKind::Test {
        return step.label.clone();
    }
    let mut text = format!("{} {}", step.via, step.label);
    if step.assumed {
        text += " (assumed)";
    }
    match (step.rule, spelled_at) {
        (Some(rule), Some(place)) => format!("{text} [{rule} at {place}]"),
        (Some(rule), None) => format!("{text} [{rule}]"),
        (None, _) => text,
    }
}

/// The first line of the member `holder` that has the step's name, as `File.cs:12`.
fn spelled_at(workspace: &Utf8Path, holder: &WitnessStep, step: &WitnessStep) -> Option<String> {
    use StepRule::{NameInString, Named, Override, SameName};
    if step.file.is_none() || !matches!(step.rule?, Named | SameName | Override | NameInString) {
        return None;
    }
    let file = holder.file.as_ref()?;
    let bytes = sys::read(&file.under(workspace)).ok()?;
    let text = sys::decode_text(&bytes);
    let lines = text.lines().zip(1..).filter(|(_, number)| (holder.line..=holder.end_line).contains(number));
    let code = lines.filter(|(line, _)| !line.trim_start().starts_with("//"));
    let words = code.flat_map(|(line, number)| identifier_runs(line).map(move |word| (word, number)));
    let name = simple_name(&step.label);
    // An overload has that name in its own declaration too.
    let declarations = usize::from(simple_name(&holder.label) == name);
    let (_, number) = words.filter(|&(word, _)| word == name).nth(declarations)?;
    Some(format!("{}:{number}", file.file_name()))
}

/// The name by which code calls a member or a constructor, or names a type.
fn simple_name(label: &str) -> &str {
    let last = label.trim_end_matches(".ctor").rsplit(['.', '+']).next().unwrap_or_default();
    last.split('`').next().unwrap_or_default()
}
