//! Selections that hold every test.

use std::collections::BTreeSet;

use crate::{
    formats::{
        inputs::InputReason,
        selection::{Selection, SelectionKind, SelectionManifest, Widening},
    },
    model::RepoPath,
};

/// The same plan with every test project selected whole.
pub fn whole(selection: &SelectionManifest, reason: InputReason) -> SelectionManifest {
    let listed = selection.test_projects.iter().map(|project| &project.path);
    let selected = selection.selections.iter().map(|selected| &selected.project_path);
    let test_projects = Vec::from_iter(BTreeSet::from_iter(listed.chain(selected).cloned()));
    let detail = match reason {
        InputReason::ForcedFull => "every test was asked for",
        InputReason::NoBase => {
            "the base is the checked-out commit itself, so no commit is known to be good; name one with --base-ref"
        }
        InputReason::NoGreenState => "no earlier commit is known to be green",
        _ => "selecting would save too little",
    };
    let mut whole = selection.clone();
    whole.selections = test_projects.iter().map(|path| Selection::project(path.clone(), vec![reason.into()])).collect();
    whole.widenings.push(Widening { file: "".into(), reason: reason.into(), detail: detail.into(), test_projects });
    whole
}

/// Selects some test projects whole because of a file. Their selections keep the reasons that they had.
pub fn widen(
    selection: &mut SelectionManifest,
    file: &RepoPath,
    reason: InputReason,
    detail: &str,
    test_projects: Vec<RepoPath>,
) {
    for project in &test_projects {
        let earlier = selection.selections.extract_if(.., |selected| selected.project_path == *project);
        let reasons = BTreeSet::from_iter(earlier.flat_map(|selected| selected.reasons).chain([reason.into()]));
        selection.selections.push(Selection::project(project.clone(), Vec::from_iter(reasons)));
    }
    selection.selections.sort_by(|a, b| a.project_path.cmp(&b.project_path));
    selection.widenings.push(Widening {
        file: file.clone(),
        reason: reason.into(),
        detail: detail.into(),
        test_projects,
    });
}

pub fn is_whole(selection: &SelectionManifest) -> bool {
    let whole = selection.selections.iter().filter(|selected| selected.kind == SelectionKind::Project);
    whole.count() >= selection.test_projects.len()
}

/// Whether every test was asked for, whatever changed.
pub fn is_forced_full(selection: &SelectionManifest) -> bool {
    selection.selections.iter().any(|selected| selected.reasons.contains(&InputReason::ForcedFull.into()))
}
