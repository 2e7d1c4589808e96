//! Selections that hold every test.

use std::collections::BTreeSet;

use crate::formats::{
    inputs::InputReason,
    selection::{Selection, SelectionKind, SelectionManifest, Widening},
};

/// The same plan with every test project selected whole.
pub fn whole(selection: &SelectionManifest, reason: InputReason) -> SelectionManifest {
    let listed = selection.test_projects.iter().map(|project| &project.path);
    let selected = selection.selections.iter().map(|selected| &selected.project_path);
    let test_projects = Vec::from_iter(BTreeSet::from_iter(listed.chain(selected).cloned()));
    let detail = match reason {
        InputReason::ForcedFull => "every test was asked for",
        _ => "selecting would save too little",
    };
    let mut whole = selection.clone();
    whole.selections = test_projects.iter().map(|path| Selection::project(path.clone(), vec![reason.into()])).collect();
    whole.widenings.push(Widening { file: "".into(), reason: reason.into(), detail: detail.into(), test_projects });
    whole
}

pub fn is_whole(selection: &SelectionManifest) -> bool {
    let whole = selection.selections.iter().filter(|selected| selected.kind == SelectionKind::Project);
    whole.count() >= selection.test_projects.len()
}

/// Whether every test was asked for, whatever changed.
pub fn is_forced_full(selection: &SelectionManifest) -> bool {
    selection.selections.iter().any(|selected| selected.reasons.contains(&InputReason::ForcedFull.into()))
}
