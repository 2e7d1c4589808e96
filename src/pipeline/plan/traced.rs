//! What the traces of earlier runs say about a plan's changes, without a build.

use std::{collections::BTreeSet, time::UNIX_EPOCH};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Plan;
use crate::{
    formats::{
        results::{Item, Place, Record, RecordedResult},
        scope::{Held, Scope, listed},
        selection::{SelectionManifest, SymbolChange},
    },
    libraries::reflection,
    model::{ChangeKind, RepoPath, TestId},
    reuse::results::Records,
    sys::Stamp,
};

/// The changes of a plan, as traces name them.
#[derive(Default)]
struct Changes<'a> {
    symbols: BTreeSet<&'a str>,
    /// The types that have a changed declaration, or are one.
    types: BTreeSet<&'a str>,
    files: BTreeSet<&'a str>,
    added_or_deleted: BTreeSet<&'a str>,
    /// Those that hold the added and deleted files.
    folders: BTreeSet<&'a str>,
}

impl<'a> Changes<'a> {
    fn of(manifest: &'a SelectionManifest) -> Self {
        let mut changes = Self::default();
        for symbol in &manifest.changed_symbols {
            changes.symbols.insert(&symbol.label);
            if symbol.change != SymbolChange::Body {
                changes.types.insert(&symbol.label);
                changes.types.extend(symbol.label.rsplit_once('.').map(|(owner, _)| owner));
            }
        }
        for change in &manifest.changed_files {
            changes.files.insert(&change.path);
            if change.kind != ChangeKind::Modified {
                changes.added_or_deleted.insert(&change.path);
                changes.folders.insert(change.path.rsplit_once('/').map_or("", |(folder, _)| folder));
            }
        }
        changes
    }

    fn has_member(&self, item: &Item) -> bool {
        let Item::Member { ty, name, .. } = item else { return false };
        let name = reflection::accessed_property(name).unwrap_or(name);
        self.symbols.contains(&*format!("{}.{}", ty.name, name.trim_start_matches('.')))
    }

    fn has_file(&self, item: &Item) -> bool {
        match item {
            Item::File(Place::Workspace(path)) => self.files.contains(path.as_str()),
            Item::Presence(Place::Workspace(path)) => self.added_or_deleted.contains(path.as_str()),
            Item::Listing(Place::Workspace(path)) => self.folders.contains(path.as_str()),
            _ => false,
        }
    }

    fn may_have(&self, item: &Item) -> bool {
        match item {
            Item::Declarations(ty) => self.types.contains(ty.name.as_str()),
            Item::AllCode | Item::Everything => !self.files.is_empty(),
            _ => self.has_member(item) || self.has_file(item),
        }
    }
}

fn records_of<'m>(records: &Records, manifest: &'m SelectionManifest) -> Vec<(&'m RepoPath, Record)> {
    let mut targets = Vec::new();
    for project in &manifest.test_projects {
        let runnable = project.targets.iter().filter(|target| target.runner.is_some());
        targets.extend(runnable.map(|target| (&project.path, &target.framework)));
    }
    targets.into_par_iter().map(|(project, framework)| (project, records.load(project, framework))).collect()
}

/// The tests that ran a plan's changed members, or looked at its changed files, when they were last recorded.
pub fn tests_touching(records: &Records, manifest: &SelectionManifest) -> BTreeSet<TestId> {
    let changes = Changes::of(manifest);
    let mut tests = BTreeSet::new();
    if changes.symbols.is_empty() && changes.files.is_empty() {
        return tests;
    }
    let scope = Scope::of(manifest);
    for (project, record) in records_of(records, manifest) {
        let touched = record.traces_with(|_, item| changes.has_member(item) || changes.has_file(item));
        let items = |last: &RecordedResult| record.overlap(last.trace, &touched).map(|index| &record.versions[index].0);
        let mut accounted_for = FxHashSet::default();
        let mut doubtful = Vec::new();
        for ((class, method), results) in &record.tests {
            // The newest result may be that of another branch.
            let Some(last) = results.iter().find(|result| touched.has(result.trace)) else { continue };
            let test = TestId::new(project, class, method);
            if touched.has(last.own_part) {
                accounted_for.extend(items(last));
                tests.insert(test);
            } else if scope.holds(&test) == Held::Yes {
                accounted_for.extend(items(last));
            } else {
                doubtful.push((test, last));
            }
        }
        // A trace also holds what shared code and other tests' threads did, and the plan knows better whom that served.
        // It is believed wherever some test that has the item is to be looked at, except on who reads a file.
        let is_open = |item: &Item| matches!(item, Item::File(_)) || !accounted_for.contains(item);
        doubtful.retain(|(_, last)| items(last).any(is_open));
        tests.extend(doubtful.into_iter().map(|(test, _)| test));
    }
    tests
}

/// How many of the plan's listed tests no result is likely to stand for. None if nothing has been recorded. Only a
/// build can show what a changed project file or generator does, so this takes them to do nothing.
pub fn expected_to_run(records: &Records, plan: &Plan) -> Option<usize> {
    let manifest = &plan.manifest;
    let found = if manifest.selections.is_empty() { Vec::new() } else { records_of(records, manifest) };
    if found.iter().all(|(_, record)| record.tests.is_empty()) {
        return None;
    }
    let changes = Changes::of(manifest);
    let saved = manifest.changed_files.iter().filter_map(|change| Stamp::of(&change.path.under(&plan.workspace)));
    let last_save = saved.filter_map(|stamp| stamp.touched().duration_since(UNIX_EPOCH).ok()).max();
    let is_since_last_save = |result: &RecordedResult| last_save.is_some_and(|it| it.as_secs() as i64 <= result.time);

    let scope = Scope::of(manifest);
    let selected = Vec::from_iter(listed(&manifest.test_projects).filter(|test| scope.holds(test) == Held::Yes));
    let mut to_run = BTreeSet::new();
    for (project, record) in &found {
        let touching = record.traces_with(|_, item| changes.may_have(item));
        let may_hold =
            |it: &RecordedResult| it.ending.is_green() && (!touching.has(it.trace) || is_since_last_save(it));
        let has_result = |test: &TestId| {
            let results = record.tests.get(&(test.class.clone(), test.method.clone()));
            results.and_then(|results| results.first()).is_some_and(may_hold)
        };
        to_run.extend(selected.iter().filter(|test| test.project == **project && !has_result(test)));
    }
    (!selected.is_empty()).then_some(to_run.len())
}
