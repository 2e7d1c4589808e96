//! A plan, as a person reads it.

use std::collections::{BTreeMap, BTreeSet};

use super::{count, inputs};
use crate::{
    formats::{
        CodeReason,
        selection::{ChangedSymbol, Selection, SelectionKind, SelectionManifest, SymbolChange, TestProject},
    },
    model::ChangeKind,
};

const LONGEST_LIST: usize = 12;

pub fn render(manifest: &SelectionManifest) -> String {
    let entries = inputs::entries(&manifest.inputs);
    let notes = inputs::notes(&manifest.inputs);
    [range(manifest), changes(manifest), entries, tests(manifest), widenings(manifest), unreached(manifest), notes]
        .concat()
}

/// For a selection that the user asked for, and that owes nothing to the changes.
pub fn of_request(manifest: &SelectionManifest) -> String {
    tests(manifest).trim_start().to_owned()
}

/// A heading and its lines, of which only the first are shown. Empty if there are none.
pub fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.into_iter().collect();
    if is_cut(lines.len()) {
        let rest = lines.split_off(LONGEST_LIST).len();
        lines.push(format!("and {rest} more"));
    }
    if lines.is_empty() { String::new() } else { format!("\n{heading}\n  {}\n", lines.join("\n  ")) }
}

/// One more line is shown, since the line that would count it takes as much room.
fn is_cut(lines: usize) -> bool {
    lines > LONGEST_LIST + 1
}

pub(super) fn range(manifest: &SelectionManifest) -> String {
    if manifest.inputs.changes_assumed {
        return "What if these files changed\n".to_owned();
    }
    let named = |name: &str, commit: &str| {
        let short = commit.get(..8).unwrap_or(commit);
        if commit.starts_with(name) { short.to_owned() } else { format!("{name} ({short})") }
    };
    let base = named(&manifest.base_ref, &manifest.base_commit);
    let head = named(&manifest.head_ref, &manifest.head_commit);
    format!("From {base} to {head}{}\n", if manifest.dirty { ", with uncommitted work" } else { "" })
}

fn changes(manifest: &SelectionManifest) -> String {
    let mut symbols: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for symbol in &manifest.changed_symbols {
        symbols.entry(&symbol.file).or_default().insert(symbol.label.as_str());
    }
    let outcomes: BTreeMap<_, _> = manifest.inputs.input_outcomes.iter().map(|input| (&input.path, input)).collect();
    let mut files = Vec::from_iter(&manifest.changed_files);
    if is_cut(files.len()) {
        // Edited code says the most.
        files.sort_by_key(|change| !symbols.contains_key(&change.path));
    }
    let lines = files.into_iter().map(|change| {
        let mark = match change.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Modified => 'M',
            ChangeKind::Deleted => 'D',
        };
        let labels = symbols.get(&change.path).map(|labels| format!(": {}", some_of(labels.iter().copied())));
        let outcome = outcomes.get(&change.path).map(|input| inputs::outcome(input));
        format!("{mark} {}{}", change.path, labels.or(outcome).unwrap_or_default())
    });
    match manifest.changed_files.len() {
        0 => "\nNothing changed.\n".to_owned(),
        files => section(&format!("Changed {}", count(files, "file")), lines),
    }
}

pub(super) fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let rest = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).collect::<Vec<_>>().join(", ");
    if rest == 0 { shown } else { format!("{shown} and {rest} more") }
}

/// How much of one test project is selected.
struct Share<'a> {
    project: &'a TestProject,
    is_whole: bool,
    selected: usize,
    listed: usize,
}

impl<'a> Share<'a> {
    fn of(project: &'a TestProject, selections: &[Selection]) -> Self {
        let sizes: BTreeMap<_, _> =
            project.classes.iter().map(|class| (class.name.as_str(), class.methods.len())).collect();
        let listed = sizes.values().sum();
        let size = |selection: &Selection| match selection.kind {
            SelectionKind::Project => listed,
            SelectionKind::Class => {
                selection.class_name.as_deref().and_then(|name| sizes.get(name)).copied().unwrap_or(0)
            }
            SelectionKind::Method => 1,
        };
        let is_whole = selections.iter().any(|selection| selection.kind == SelectionKind::Project);
        Self { project, is_whole, selected: selections.iter().map(size).sum(), listed }
    }

    fn is_counted(&self) -> bool {
        self.listed > 0 && (self.project.inventory_complete || !self.is_whole)
    }

    fn text(&self) -> String {
        match (self.is_whole, self.is_counted()) {
            (true, true) => format!("all {}", self.listed),
            (true, false) => "all".to_owned(),
            (false, _) => format!("{} of {}", self.selected, self.listed),
        }
    }
}

fn tests(manifest: &SelectionManifest) -> String {
    let by_project: BTreeMap<_, _> = manifest
        .selections
        .chunk_by(|a, b| a.project_path == b.project_path)
        .map(|group| (&group[0].project_path, group))
        .collect();
    let shares: Vec<_> = manifest
        .test_projects
        .iter()
        .filter_map(|project| Some(Share::of(project, by_project.get(&project.path)?)))
        .collect();
    let all_projects = count(manifest.test_projects.len(), "test project");
    if manifest.test_projects.is_empty() {
        return "\nNo test is selected: the workspace has no test project.\n".to_owned();
    }
    if shares.is_empty() {
        return format!("\nNo test is selected, of {all_projects}.\n");
    }
    let selected = shares.iter().map(|share| share.selected).sum();
    let amount = match selected {
        _ if shares.iter().all(Share::is_counted) => count(selected, "test"),
        0 => "all tests".to_owned(),
        _ => format!("at least {}", count(selected, "test")),
    };
    let width = shares.iter().map(|share| share.text().len()).max().unwrap_or(0);
    let lines = shares.iter().map(|share| format!("{:>width$}  {}", share.text(), share.project.path));
    section(&format!("Selected {amount} in {} of {all_projects}", shares.len()), lines) + &readers(manifest)
}

/// Without this, a file that belongs to no project would seem to select tests for no cause.
fn readers(manifest: &SelectionManifest) -> String {
    match manifest.selections.iter().filter(|selection| selection.reasons == [CodeReason::DataRead.into()]).count() {
        0 => String::new(),
        readers => format!("  {readers} only because they may read a changed file as data; `etp explain` shows how\n"),
    }
}

fn widenings(manifest: &SelectionManifest) -> String {
    // Those that select tests come first, since a long list is cut.
    let (selecting, idle): (Vec<_>, Vec<_>) =
        manifest.widenings.iter().partition(|widening| !widening.test_projects.is_empty());
    let lines = selecting.into_iter().chain(idle).map(|widening| {
        let projects = some_of(widening.test_projects.iter().map(|path| path.file_stem()));
        let effect = if projects.is_empty() { String::new() } else { format!("\n    selects all of {projects}") };
        let file = if widening.file.is_empty() { String::new() } else { format!("{}: ", widening.file) };
        format!("{file}{} [{}]{effect}", widening.detail, widening.reason)
    });
    section("Why whole projects are affected", lines)
}

fn unreached(manifest: &SelectionManifest) -> String {
    let lines = untested(manifest).into_iter().map(|(file, line, label)| format!("{file}:{line}  {label}"));
    section("Changed code that no test reaches", lines)
}

/// The file, line and label of each changed symbol that no test reaches.
pub(super) fn untested(manifest: &SelectionManifest) -> BTreeSet<(String, u32, String)> {
    let place = |symbol: &ChangedSymbol| (symbol.file.to_string(), symbol.line, symbol.label.clone());
    // A linked file has its symbols once for each project that compiles it.
    let reached: BTreeSet<_> = manifest.changed_symbols.iter().filter(|symbol| symbol.reached).map(place).collect();
    let still_there = manifest.changed_symbols.iter().filter(|symbol| symbol.change != SymbolChange::Removed);
    still_there.map(place).filter(|place| !reached.contains(place)).collect()
}
