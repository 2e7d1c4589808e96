//! Merges what the evaluator reports for each framework and configuration into one project.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Properties,
    probe::WorkspaceLocation,
    runners::{StartFacts, TestSigns},
    symbols,
};
use crate::model::{
    Pattern, RepoPath,
    project::{Item, ItemGlob, Mention, Package, Project, ProjectReference, Target, TestHook, Using},
};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    pub path: RepoPath,
    pub failure: Option<String>,
    evaluations: Vec<Evaluation>,
    /// With those outside the repository, but not the SDK's own.
    pub imports: Vec<RepoPath>,
    pub probes: Vec<Pattern>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Evaluation {
    /// Whether it is what a plain build takes for its framework.
    is_default: bool,
    pub properties: BTreeMap<String, String>,
    pub sdks: Vec<String>,
    assembly: RepoPath,
    restore_folder: RepoPath,
    run_settings: Option<RepoPath>,
    pub start: StartFacts,
    pub platform_versions: Vec<String>,
    references: Vec<ProjectReference>,
    pub packages: Vec<Package>,
    pinned_packages: Vec<Package>,
    usings: Vec<Using>,
    items: Vec<Item>,
    globs: Vec<ItemGlob>,
    sources_in_targets: Vec<ItemGlob>,
    mentions: Vec<Mention>,
    reads_unnamed_files: bool,
    documentation_files: Vec<String>,
    written_words: Vec<String>,
    passed_properties: Vec<(RepoPath, Properties)>,
    shaping_properties: Vec<String>,
    test_hook: Option<TestHook>,
}

/// All that evaluation alone decides. Sources and runners depend on the disk and on other projects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluated {
    pub project: Project,
    /// One for each target.
    pub test_signs: Vec<TestSigns>,
    /// The global properties that its references set for their projects. Names are in upper case.
    pub passed_properties: Vec<(RepoPath, Properties)>,
    /// The names, in upper case, that its items, imports and other properties may be made from.
    pub shaping_properties: Vec<String>,
}

impl Evaluation {
    pub fn property(&self, name: &str) -> &str {
        self.properties.get(name).map_or("", String::as_str)
    }

    pub fn enables(&self, name: &str) -> bool {
        self.property(name).eq_ignore_ascii_case("true")
    }

    fn source_globs(&self) -> impl Iterator<Item = &ItemGlob> {
        self.globs.iter().filter(|glob| glob.item_type == "Compile")
    }

    fn included_sources(&self) -> BTreeSet<Pattern> {
        let named = self.items.iter().filter(|item| item.item_type == "Compile").map(|item| Pattern::new(&item.path));
        self.source_globs().flat_map(|glob| &glob.include).cloned().chain(named).collect()
    }

    fn excluded_sources(&self) -> BTreeSet<Pattern> {
        self.source_globs().flat_map(|glob| without_needless_excludes(glob).exclude).collect()
    }

    fn target(&self) -> Target {
        let framework = self.property("TargetFramework").to_owned();
        Target {
            framework,
            runner: None,
            assembly: self.assembly.clone(),
            run_settings: self.run_settings.clone(),
            start: self.start.of(self),
        }
    }
}

impl Report {
    pub fn is_cacheable(&self) -> bool {
        !self.evaluations.iter().any(|evaluation| evaluation.reads_unnamed_files)
    }

    pub fn merge(self, location: &WorkspaceLocation, configuration_is_fixed: bool) -> Evaluated {
        let all = &self.evaluations;
        let defaults = || all.iter().filter(|evaluation| evaluation.is_default);
        let imports = sorted(self.imports.iter().filter(|path| location.holds(path)).cloned());
        let is_import =
            |probe: &Pattern| probe.literal().is_some_and(|path| *path == self.path || imports.contains(path));
        let probes =
            sorted(self.probes.iter().filter(|probe| location.holds(probe.as_str()) && !is_import(probe)).cloned());
        let derive_configuration = !configuration_is_fixed
            && sorted(all.iter().map(|evaluation| evaluation.property("Configuration"))).len() == 1;
        let late_sources = union(all, |evaluation| &evaluation.sources_in_targets);
        let conditional_sources = [
            disputed(all, Evaluation::included_sources),
            disputed(all, Evaluation::excluded_sources),
            late_sources.iter().flat_map(|glob| glob.include.clone()).collect(),
        ];
        let globs = all.iter().flat_map(|evaluation| &evaluation.globs).chain(&late_sources);
        let project = Project {
            path: self.path.clone(),
            failure: self.failure.clone(),
            assembly_name: all.first().map_or(self.path.file_stem(), |first| first.property("AssemblyName")).to_owned(),
            references: union(all, |evaluation| &evaluation.references),
            packages: packages(all, |evaluation| &evaluation.packages),
            pinned_packages: packages(all, |evaluation| &evaluation.pinned_packages),
            usings: union(all, |evaluation| &evaluation.usings),
            sources: Vec::new(),
            conditional_sources: sorted(conditional_sources.concat()),
            markup: Vec::new(),
            symbol_sets: sorted(all.iter().flat_map(|evaluation| symbols::sets(evaluation, derive_configuration))),
            targets: defaults().map(Evaluation::target).collect(),
            test_hook: all.iter().find_map(|evaluation| evaluation.test_hook.clone()),
            restore_folder: all.first().map(|first| first.restore_folder.clone()).unwrap_or_default(),
            imports,
            probes,
            reads_unnamed_files: !self.is_cacheable(),
            documentation_files: union(all, |evaluation| &evaluation.documentation_files),
            written_words: union(all, |evaluation| &evaluation.written_words),
            items: union(all, |evaluation| &evaluation.items),
            globs: sorted(globs.map(without_needless_excludes)),
            mentions: union(all, |evaluation| &evaluation.mentions),
            properties: all.first().map(|first| first.properties.clone()).unwrap_or_default(),
        };
        Evaluated {
            project,
            test_signs: defaults().map(TestSigns::of).collect(),
            passed_properties: union(all, |evaluation| &evaluation.passed_properties),
            shaping_properties: union(all, |evaluation| &evaluation.shaping_properties),
        }
    }
}

/// The SDK excludes `bin/Debug/net10.0` as well as `bin`, which alone would make the globs of each framework differ.
fn without_needless_excludes(glob: &ItemGlob) -> ItemGlob {
    let is_within_another = |pattern: &Pattern| {
        let mut folders = pattern.root().match_indices('/').map(|(at, _)| &pattern.root()[..at]);
        folders.any(|folder| glob.exclude.iter().any(|other| other.covers(folder)))
    };
    ItemGlob {
        exclude: sorted(glob.exclude.iter().filter(|pattern| !is_within_another(pattern)).cloned()),
        ..glob.clone()
    }
}

/// The patterns that some evaluations list and others do not.
fn disputed(evaluations: &[Evaluation], list: fn(&Evaluation) -> BTreeSet<Pattern>) -> Vec<Pattern> {
    let lists: Vec<_> = evaluations.iter().map(list).collect();
    lists.iter().flatten().filter(|pattern| lists.iter().any(|other| !other.contains(*pattern))).cloned().collect()
}

/// A package that only some builds have says which, or a version that moves between frameworks would look unchanged.
fn packages(evaluations: &[Evaluation], list: fn(&Evaluation) -> &Vec<Package>) -> Vec<Package> {
    let lists: Vec<BTreeSet<&Package>> =
        evaluations.iter().map(|evaluation| list(evaluation).iter().collect()).collect();
    let build =
        |evaluation: &Evaluation| ["TargetFramework", "Configuration"].map(|name| evaluation.property(name)).join("|");
    let mut packages = union(evaluations, list);
    for package in &mut packages {
        let holders: Vec<_> = evaluations.iter().zip(&lists).filter(|(_, list)| list.contains(&*package)).collect();
        if holders.len() < evaluations.len() {
            let builds = sorted(holders.into_iter().map(|(evaluation, _)| build(evaluation)));
            package.metadata.push(format!("Builds={}", builds.join(";")));
        }
    }
    packages
}

fn union<T: Clone + Ord>(evaluations: &[Evaluation], list: impl Fn(&Evaluation) -> &Vec<T>) -> Vec<T> {
    sorted(evaluations.iter().flat_map(list).cloned())
}

/// Without duplicates.
pub fn sorted<T: Ord>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values.dedup();
    values
}
