//! A reference can pass properties, as with `AdditionalProperties`, under which its project has other files.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use super::{
    Evaluator, Properties, Recalled,
    evaluation::sorted,
    graph::{Found, tracked_path},
    probe::WorkspaceLocation,
    set_property,
};
use crate::{
    git::Tree,
    model::{Pattern, RepoPath, project::Project},
    sys::Result,
};

/// Each takes an MSBuild process, and a cycle of references could make new ones for ever.
const MOST_VARIANTS: usize = 32;

impl Evaluator {
    pub(super) fn add_variants(&self, location: &WorkspaceLocation, tree: &Tree, found: &mut Found) -> Result<()> {
        let mut variants = Vec::from_iter(passed_on(found, &self.properties, found));
        let mut done = 0;
        while let Some((properties, roots)) = variants.get(done).cloned() {
            done += 1;
            let roots = roots.iter().map(|root| tracked_path(root, tree, location.workspace));
            if done > MOST_VARIANTS {
                for root in roots {
                    let failure = format!("references pass more than {MOST_VARIANTS} sets of properties");
                    found.entry(root).and_modify(|root| root.project.failure = Some(failure));
                }
                continue;
            }
            let evaluator = self.with_properties(properties);
            let reached = evaluator.closure(location, tree, roots.collect(), Recalled::default())?;
            for nested in passed_on(&reached, &evaluator.properties, found) {
                variants.extend((!variants.contains(&nested)).then_some(nested));
            }
            for (path, variant) in reached {
                match found.entry(path) {
                    Entry::Occupied(mut own) => absorb(&mut own.get_mut().project, variant.project),
                    Entry::Vacant(place) => _ = place.insert(variant),
                }
            }
        }
        Ok(())
    }

    /// A test project outside the solution is built without it, and so are the members that it references. That
    /// matters where the solution gives one of those another configuration or platform.
    pub(super) fn add_builds_without_solution(
        &self,
        location: &WorkspaceLocation,
        tree: &Tree,
        found: &mut Found,
    ) -> Result<()> {
        let Some(solution) = &location.solution else { return Ok(()) };
        if solution.members().all(|member| member.has_plain_configuration) {
            return Ok(());
        }
        let is_outside = |path: &&RepoPath| solution.member(path).is_none();
        let may_hold_tests = |path: &&RepoPath| !found[*path].project.packages.is_empty();
        let outside = found.keys().filter(is_outside).filter(may_hold_tests).cloned().collect();
        let plain = WorkspaceLocation::new(location.workspace, location.root);
        for (path, variant) in self.closure(&plain, tree, outside, Recalled::default())? {
            let is_mapped = solution.member(&path).is_some_and(|member| !member.has_plain_configuration);
            if let Some(own) = found.get_mut(&path).filter(|_| is_mapped) {
                absorb(&mut own.project, variant.project);
            }
        }
        Ok(())
    }
}

/// Each set of properties that these projects, evaluated under `outer`, pass on, and to whom. A property that gives
/// no project of `all` its shape is left out.
fn passed_on(found: &Found, outer: &Properties, all: &Found) -> BTreeMap<Properties, BTreeSet<RepoPath>> {
    let mut passed = found.values().flat_map(|evaluated| &evaluated.passed_properties).peekable();
    let shaping: BTreeSet<_> = match passed.peek() {
        Some(_) => all.values().flat_map(|evaluated| &evaluated.shaping_properties).collect(),
        None => return BTreeMap::new(),
    };
    let mut variants: BTreeMap<Properties, BTreeSet<RepoPath>> = BTreeMap::new();
    for (project, properties) in passed {
        let mut merged = outer.clone();
        let is_own_framework = |value: &str| {
            all.get(project).is_some_and(|own| {
                own.project.targets.iter().any(|target| target.framework.eq_ignore_ascii_case(value))
            })
        };
        let matters = |&(name, value): &(&String, &String)| {
            shaping.contains(name) && !(name == "TARGETFRAMEWORK" && is_own_framework(value))
        };
        for (name, value) in properties.iter().filter(matters) {
            set_property(&mut merged, name, value);
        }
        if merged != *outer {
            variants.entry(merged).or_default().insert(project.clone());
        }
    }
    variants
}

/// Adds what the project is built from in a variant.
fn absorb(project: &mut Project, variant: Project) {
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
    join(&mut project.documentation_files, variant.documentation_files);
    join(&mut project.written_words, variant.written_words);
    project.failure = project.failure.take().or(variant.failure);
    project.reads_unnamed_files |= variant.reads_unnamed_files;
}
