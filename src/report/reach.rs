//! The answers of `etp why` and `etp hotspots`.

use camino::Utf8Path;

use super::{count, explain, summary::section};
use crate::formats::{
    hotspots::Hotspots,
    selection::{SelectionKind, SelectionManifest},
};

/// Lists the tests that reach the target. With `chains`, each comes with its way there.
pub fn why(manifest: &SelectionManifest, chains: bool, workspace: &Utf8Path) -> String {
    let found =
        manifest.changed_symbols.iter().map(|symbol| format!("{}  {}:{}", symbol.label, symbol.file, symbol.line));
    let mut text = section("Code", found).trim_start().to_owned();
    let methods =
        manifest.test_projects.iter().flat_map(|project| &project.classes).map(|class| class.methods.len()).sum();
    let reaching = manifest.selections.iter().filter(|selection| selection.kind == SelectionKind::Method).count();
    text += &format!("\n{reaching} of {} can reach it\n", count(methods, "test"));
    for of_project in manifest.selections.chunk_by(|a, b| a.project_path == b.project_path) {
        text += &format!("\n{}\n", of_project[0].project_path);
        for selection in of_project {
            text += &match (&selection.class_name, &selection.method_name) {
                (Some(class), Some(method)) => format!("  {class}.{method}\n"),
                (Some(class), None) => format!("  all of {class}\n"),
                _ => "  any of its tests, which cannot be followed from source\n".to_owned(),
            };
            if chains {
                text += &explain::chain(manifest, selection, "", Some(workspace));
            }
        }
    }
    text
}

pub fn hotspots(hotspots: &Hotspots) -> String {
    let mut text = format!(
        "{} of {} have a recorded chain\n",
        hotspots.witnessed_selections,
        count(hotspots.selections, "selection")
    );
    if !hotspots.nodes.is_empty() {
        text += "\nSelections whose shortest chain passes through\n";
    }
    for node in &hotspots.nodes {
        let place = node.file.as_ref().map(|file| format!("  {file}:{}", node.line)).unwrap_or_default();
        text += &format!("{:>7}  {} {}{place}\n", node.selections, node.via, node.label);
    }
    let kinds = hotspots.edge_kinds.iter().map(|(kind, selections)| format!("{selections:>5}  {kind}"));
    let whole = hotspots.widening_scopes.iter().map(|widening| {
        format!("{}: {} ({})", widening.file, count(widening.test_projects.len(), "test project"), widening.reason)
    });
    text + &section("Selections by kind of step", kinds) + &section("Changes that select whole projects", whole)
}
