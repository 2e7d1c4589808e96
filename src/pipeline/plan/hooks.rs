//! Test projects that hook something onto `dotnet test`, which is then a part of their verdict.

use super::suite;
use crate::{
    formats::{inputs::InputReason, selection::SelectionManifest},
    model::project::ProjectGraph,
};

/// Selects such a project whole if anything that it is built from has changed, or if any of its tests is selected. A
/// hook may judge the run as a whole, and no analysis of the tests tells when it fails.
pub(super) fn select_hooked(graph: &ProjectGraph, manifest: &mut SelectionManifest) {
    for project in &graph.projects {
        let Some(hook) = &project.test_hook else { continue };
        let is_selected = manifest.selections.iter().any(|selected| selected.project_path == project.path);
        if is_selected || manifest.affected_projects.contains(&project.path) {
            let detail = format!(
                "runs through `dotnet test` for {}; set the property EtpIgnoreTestHooks to true to do without",
                hook.name
            );
            suite::widen(manifest, &project.path, InputReason::TestHook, &detail, vec![project.path.clone()]);
        }
    }
}
