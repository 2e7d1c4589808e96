//! The tests that can see a new version or description of an assembly whose code is the same.

use super::Change;
use crate::{
    formats::{
        inputs::ProjectImpact,
        selection::{ChangedSymbol, SymbolChange},
    },
    graph::{Fact, Facts},
    model::project::ProjectGraph,
};

/// Besides code that asks for them, a scan, a package that is set up and a command line's help may read any attribute.
const READERS: Facts =
    Facts::of(&[Fact::ReadsAssembly, Fact::NamesAssembly, Fact::Scans, Fact::SetsUpPackage, Fact::RunsAnyCommand]);

pub fn change(graph: &ProjectGraph, found: &ProjectImpact) -> Change {
    let project = &graph[found.project];
    let symbol = ChangedSymbol {
        label: format!("the version or description of {}", project.path.file_stem()),
        project_path: project.path.clone(),
        file: found.file.clone(),
        line: 1,
        end_line: 1,
        change: SymbolChange::Declaration,
        reached: false,
    };
    let nodes = READERS.nodes().collect();
    Change {
        project: found.project,
        nodes,
        symbol,
        widening: None,
        is_api: true,
        is_documentation: false,
        indirect: None,
        conditions: Vec::new(),
        leak: None,
    }
}
