//! `etp.hotspots.v1`: the nodes that most witnesses of a selection pass through.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    schema,
    selection::{EdgeKind, SelectionManifest, Widening},
};
use crate::model::RepoPath;

schema!(pub HotspotsSchema = "etp.hotspots.v1");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Hotspots {
    pub schema_version: HotspotsSchema,
    pub selections: usize,
    pub witnessed_selections: usize,
    /// The busiest first. The tests and the changes themselves are not among them.
    pub nodes: Vec<Hotspot>,
    /// How many selections have a step of each kind.
    pub edge_kinds: BTreeMap<EdgeKind, usize>,
    /// The changes that select whole projects.
    pub widening_scopes: Vec<Widening>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Hotspot {
    pub label: String,
    pub via: EdgeKind,
    pub file: Option<RepoPath>,
    pub line: u32,
    pub selections: usize,
}

impl Hotspots {
    pub fn of(manifest: &SelectionManifest, top: usize) -> Self {
        let mut found = Self { selections: manifest.selections.len(), ..Self::default() };
        let mut counts = BTreeMap::new();
        for selection in manifest.selections.iter().filter(|selection| selection.witness.is_some()) {
            found.witnessed_selections += 1;
            let steps = || manifest.witness(selection).skip(1);
            let between =
                steps().filter(|step| step.next.is_some()).map(|step| (&step.label, step.via, &step.file, step.line));
            for node in between.collect::<BTreeSet<_>>() {
                *counts.entry(node).or_default() += 1;
            }
            let kinds: BTreeSet<_> = steps().map(|step| step.via).collect();
            for kind in kinds {
                *found.edge_kinds.entry(kind).or_default() += 1;
            }
        }
        let mut ranked: Vec<(_, usize)> = counts.into_iter().collect();
        ranked.sort_by_key(|&(_, selections)| std::cmp::Reverse(selections));
        found.nodes.extend(ranked.into_iter().take(top).map(|((label, via, file, line), selections)| Hotspot {
            label: label.clone(),
            via,
            file: file.clone(),
            line,
            selections,
        }));
        found
            .widening_scopes
            .extend(manifest.widenings.iter().filter(|widening| !widening.test_projects.is_empty()).cloned());
        found
    }
}
