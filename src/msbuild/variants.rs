//! A reference can pass properties, as with `AdditionalProperties`, under which its project has other files.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Properties,
    evaluation::{Evaluated, sorted},
};
use crate::manifest::{Pattern, RepoPath, project::Project};

/// Projects by path.
pub type Found = BTreeMap<RepoPath, Evaluated>;

/// Each set of properties that these projects, evaluated under `outer`, pass on, and to whom. A property that gives
/// no project of `all` its shape is left out.
pub fn passed_on(found: &Found, outer: &Properties, all: &Found) -> BTreeMap<Properties, BTreeSet<RepoPath>> {
    let mut passed = found.values().flat_map(|evaluated| &evaluated.passed_properties).peekable();
    let shaping: BTreeSet<_> = match passed.peek() {
        Some(_) => all.values().flat_map(|evaluated| &evaluated.shaping_properties).collect(),
        None => return BTreeMap::new(),
    };
    let mut variants: BTreeMap<Properties, BTreeSet<RepoPath>> = BTreeMap::new();
    for (project, properties) in passed {
        let mut merged = outer.clone();
        // Every framework has been evaluated already.
        for (name, value) in properties.iter().filter(|(name, _)| *name != "TARGETFRAMEWORK" && shaping.contains(name))
        {
            merged.retain(|earlier, _| !earlier.eq_ignore_ascii_case(name));
            merged.insert(name.clone(), value.clone());
        }
        if merged != *outer {
            variants.entry(merged).or_default().insert(project.clone());
        }
    }
    variants
}

/// Adds what the project is built from in a variant.
pub fn absorb(project: &mut Project, variant: Project) {
    fn join<T: Ord>(own: &mut Vec<T>, other: Vec<T>) {
        *own = sorted(own.drain(..).chain(other));
    }
    let [own, other] = [&project.sources, &variant.sources].map(BTreeSet::from_iter);
    let disputed = own.symmetric_difference(&other).map(|path| Pattern::new(path));
    join(&mut project.conditional_sources, disputed.chain(variant.conditional_sources).collect());
    join(&mut project.references, variant.references);
    join(&mut project.packages, variant.packages);
    join(&mut project.pinned_packages, variant.pinned_packages);
    join(&mut project.usings, variant.usings);
    join(&mut project.sources, variant.sources);
    join(&mut project.markup, variant.markup);
    join(&mut project.symbol_sets, variant.symbol_sets);
    join(&mut project.imports, variant.imports);
    join(&mut project.probes, variant.probes);
    join(&mut project.items, variant.items);
    join(&mut project.globs, variant.globs);
    join(&mut project.mentions, variant.mentions);
    project.failure = project.failure.take().or(variant.failure);
    project.reads_unnamed_files |= variant.reads_unnamed_files;
    project.writes_documentation |= variant.writes_documentation;
}
