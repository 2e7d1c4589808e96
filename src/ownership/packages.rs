//! Who is affected by an edit of package entries, or of properties that only hold their versions.
//!
//! The text of the build files says which packages the edit can touch, and who may use them. Evaluating those projects
//! at the base then clears the ones whose packages are the same, whatever the nesting, conditions and overrides.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    OwnershipQuery,
    build_files::{BuildFiles, is_late, properties_in, values},
    central_edit::{EntryEdit, PackageEdit, package_id},
    kinds,
    ledger::{Claim, Entry, Reading},
    properties,
};
use crate::{
    formats::inputs::{CentralPackageChange, InputReason as Reason},
    model::{
        RepoPath,
        project::{Package, Project, ProjectId},
    },
    sys::{Element, Result},
};

/// Properties that the SDK reads itself, and that teams also use as package versions.
const SDK_PROPERTIES: &[&str] = &[
    "version",
    "versionprefix",
    "versionsuffix",
    "packageversion",
    "assemblyversion",
    "fileversion",
    "informationalversion",
    "runtimeframeworkversion",
    "targetframework",
    "targetframeworks",
    "langversion",
];

/// Replaces the claims of all who import an edited file by those of the packages' consumers.
pub fn settle(
    request: &OwnershipQuery,
    files: &BuildFiles,
    edits: &[(usize, PackageEdit)],
    entries: &mut [Entry],
) -> Result<Vec<CentralPackageChange>> {
    let mut reaches = Vec::new();
    for (index, edit) in edits {
        reaches.extend(Reach::of(request, files, edit, entries[*index].parsers())?.map(|reach| (*index, reach)));
    }
    let doubted: BTreeSet<_> = reaches.iter().flat_map(|(_, reach)| reach.worth_evaluating()).collect();
    let paths: Vec<RepoPath> = doubted.iter().map(|&id| request.graph[id].path.clone()).collect();
    let evaluated = if paths.is_empty() { Vec::new() } else { request.revisions.evaluate_base(&paths)? };
    let sound = evaluated.iter().filter(|project| project.failure.is_none());
    let base: Base = sound.filter_map(|project| Some((request.graph.find(&project.path)?, project))).collect();
    Ok(reaches.iter().flat_map(|(index, reach)| reach.settle(&base, &mut entries[*index])).collect())
}

type Base<'a> = BTreeMap<ProjectId, &'a Project>;

/// How far one edit can reach, by the text of the build files.
struct Reach<'a> {
    request: &'a OwnershipQuery<'a>,
    edit: PackageEdit,
    importers: Vec<ProjectId>,
    /// Importers that use a changed property, or the list of versions, for something else.
    other_users: BTreeSet<ProjectId>,
    /// Importers that may get a package where no evaluation shows it. `None` stands for any package.
    late_users: BTreeSet<(ProjectId, Option<String>)>,
    /// Projects that restore any package at all, and so may have a pinned one among their dependencies.
    restorers: Vec<ProjectId>,
}

/// What one file does with the changed properties and with packages.
#[derive(Default)]
struct Uses {
    other: bool,
    late_references: Vec<Option<String>>,
}

impl<'a> Reach<'a> {
    /// `None` if a changed property is more than a version.
    fn of(
        request: &'a OwnershipQuery,
        files: &BuildFiles,
        edit: &PackageEdit,
        importers: Vec<ProjectId>,
    ) -> Result<Option<Self>> {
        let mut documents = BTreeMap::new();
        for path in importers.iter().flat_map(|&id| files.of(id)) {
            let Some(root) = files.get(path)? else { return Ok(None) };
            documents.insert(path, root);
        }
        let mut tracer = Tracer { edit: edit.clone(), used: edit.read_by_old_entries.clone() };
        let uses = loop {
            let known = tracer.edit.properties.len();
            let uses: BTreeMap<_, _> = documents.iter().map(|(&path, root)| (path, tracer.trace(root))).collect();
            if tracer.edit.properties.len() == known {
                break uses;
            }
        };
        let Tracer { edit, used } = tracer;
        if edit.properties.iter().any(|name| !used.contains(name) || SDK_PROPERTIES.contains(&name.as_str())) {
            return Ok(None);
        }
        let mut other_users = BTreeSet::new();
        let mut late_users = BTreeSet::new();
        for &id in &importers {
            for found in files.of(id).map(|path| &uses[path]) {
                other_users.extend(found.other.then_some(id));
                late_users.extend(found.late_references.iter().map(|package| (id, package.clone())));
            }
        }
        let graph = request.graph;
        let restorers = graph.dependants(graph.ids().filter(|&id| !graph[id].packages.is_empty()));
        Ok(Some(Self { request, edit, importers, other_users, late_users, restorers }))
    }

    fn pins(&self, id: ProjectId) -> bool {
        let project = &self.request.graph[id];
        (project.enables("CentralPackageTransitivePinningEnabled") || !project.pinned_packages.is_empty())
            && self.restorers.binary_search(&id).is_ok()
    }

    fn may_consume(&self, id: ProjectId, entry: &EntryEdit) -> bool {
        entry.references || self.pins(id) || named(&self.request.graph[id].packages, &entry.id).next().is_some()
    }

    fn worth_evaluating(&self) -> impl Iterator<Item = ProjectId> {
        let doubted = |&id: &ProjectId| {
            !self.edit.properties.is_empty() || self.edit.entries.values().any(|entry| self.may_consume(id, entry))
        };
        self.importers.iter().copied().filter(move |id| !self.edit.late && doubted(id))
    }

    /// Why the project is affected by the entry, if it is.
    fn consumes(&self, id: ProjectId, entry: &EntryEdit, base: &Base) -> Option<Reason> {
        let head = &self.request.graph[id];
        let base = base.get(&id).filter(|_| !self.edit.late);
        let differs = |list: fn(&Project) -> &[Package]| {
            base.is_none_or(|base| named(list(base), &entry.id).ne(named(list(head), &entry.id)))
        };
        let referenced = entry.references || named(&head.packages, &entry.id).next().is_some();
        if [None, Some(entry.id.to_lowercase())].into_iter().any(|package| self.late_users.contains(&(id, package)))
            || referenced && differs(|project| &project.packages)
        {
            Some(Reason::CentralPackageConsumer)
        } else {
            (self.pins(id) && differs(|project| &project.pinned_packages)).then_some(Reason::CentralPackagePinning)
        }
    }

    /// Whether the project may feel the edit other than through the packages that it names.
    fn feels_otherwise(&self, id: ProjectId, base: &Base) -> bool {
        let head = &self.request.graph[id];
        let unnamed = |package: &&Package| !self.edit.entries.contains_key(&package.id.to_lowercase());
        let same = |base: &&Project| {
            base.packages.iter().filter(unnamed).eq(head.packages.iter().filter(unnamed))
                && (&base.symbol_sets, &base.usings, &base.references)
                    == (&head.symbol_sets, &head.usings, &head.references)
        };
        self.other_users.contains(&id) || !self.edit.properties.is_empty() && !base.get(&id).is_some_and(same)
    }

    fn settle(&self, base: &Base, entry: &mut Entry) -> Vec<CentralPackageChange> {
        let unchanged = self.edit.entries.is_empty() && self.edit.properties.is_empty();
        entry.dismiss_parsed_claims(if unchanged {
            kinds::no_op_reason(entry.path())
        } else {
            Reason::CentralPackageEntry
        });
        for &id in self.importers.iter().filter(|&&id| !unchanged && self.feels_otherwise(id, base)) {
            let detail = "a changed version is used for more than a package";
            entry.claims.push(Claim::new(id, Reason::CentralPackageProperty, detail).read_as(Reading::Parsed));
        }
        self.edit.entries.values().map(|package| self.settle_package(package, base, entry)).collect()
    }

    fn settle_package(&self, package: &EntryEdit, base: &Base, entry: &mut Entry) -> CentralPackageChange {
        let graph = self.request.graph;
        let consumers: Vec<_> =
            self.importers.iter().filter_map(|&id| Some((id, self.consumes(id, package, base)?))).collect();
        let version = |written: &Option<String>, project: Option<&Project>| {
            let mut all =
                project.into_iter().flat_map(|project| project.packages.iter().chain(&project.pinned_packages));
            let evaluated = all.find(|found| found.id.eq_ignore_ascii_case(&package.id));
            let computed = evaluated.filter(|_| written.as_ref().is_some_and(|text| text.contains("$(")));
            computed.map(|found| found.version.clone()).or(written.clone())
        };
        let first = consumers.first().map(|(id, _)| *id);
        let base_version = version(&package.base_version, first.and_then(|id| base.get(&id).copied()));
        let head_version = version(&package.head_version, first.map(|id| &graph[id]));
        let [from, to] = [&base_version, &head_version].map(|version| version.as_deref().unwrap_or("none"));
        let detail = format!("{} {from} -> {to}", package.id);
        let only_reports = properties::is_analyzer_package(&package.id);
        for &(id, reason) in &consumers {
            entry.claims.push(Claim::new(id, if only_reports { Reason::BuildOnly } else { reason }, &detail));
        }
        CentralPackageChange {
            file: entry.path().clone(),
            package_id: package.id.clone(),
            change: package.change,
            base_version,
            head_version,
            consumers: consumers.iter().map(|&(id, _)| graph[id].path.clone()).collect(),
        }
    }
}

/// The versions and metadata under which the list holds the package.
fn named<'a>(packages: &'a [Package], id: &'a str) -> impl Iterator<Item = (&'a String, &'a Vec<String>)> {
    packages.iter().filter(|package| package.id.eq_ignore_ascii_case(id)).map(|found| (&found.version, &found.metadata))
}

/// Follows changed properties to the properties and package entries that read them, and adds those to the edit.
struct Tracer {
    edit: PackageEdit,
    /// The changed properties that lead to something.
    used: BTreeSet<String>,
}

impl Tracer {
    fn trace(&mut self, root: &Element) -> Uses {
        let mut uses = Uses::default();
        let mut pending = vec![(root, false, false)];
        while let Some((element, late, is_property)) = pending.pop() {
            let id = package_id(element);
            let late = late || is_late(element);
            if late && element.is("PackageReference") {
                uses.late_references.push(id.map(str::to_lowercase));
            }
            if is_property || id.is_some() {
                uses.other |= self.trace_definition(element, id, late);
            } else {
                uses.other |= values(element).any(|value| self.is_read_by(&value))
                    || element.is("CompilerVisibleProperty")
                        && values(element)
                            .any(|value| value.split(';').any(|name| self.edit.properties.contains(name.trim())));
                pending.extend(element.children.iter().map(|child| (child, late, element.is("PropertyGroup"))));
            }
        }
        uses
    }

    /// Follows a property, or the entry of a package. Returns whether it reads a changed value outside its version.
    fn trace_definition(&mut self, element: &Element, package: Option<&str>, late: bool) -> bool {
        let is_version =
            |name: &str| ["Version", "VersionOverride"].iter().any(|known| name.eq_ignore_ascii_case(known));
        let mut other = false;
        for part in element.descendants() {
            let attributes = part.attributes.iter().map(|(name, value)| (is_version(name), value));
            for (holds_version, value) in attributes.chain([(package.is_none() || is_version(&part.name), &part.text)])
            {
                let mut read = properties_in(value);
                read.retain(|name| self.edit.properties.contains(name) && !element.is(name));
                other |= !holds_version && !read.is_empty() || lists_versions(&value.to_ascii_lowercase());
                if holds_version && !read.is_empty() {
                    self.edit.late |= late || element.descendants().any(is_late);
                    self.add(element, package);
                    self.used.extend(read);
                }
            }
        }
        other
    }

    fn is_read_by(&self, value: &str) -> bool {
        lists_versions(value) || properties_in(value).iter().any(|name| self.edit.properties.contains(name))
    }

    fn add(&mut self, reader: &Element, package: Option<&str>) {
        let Some(id) = package else {
            self.edit.properties.insert(reader.name.to_ascii_lowercase());
            return;
        };
        let found = EntryEdit::through_property(reader, id);
        self.edit
            .entries
            .entry(id.to_lowercase())
            .and_modify(|known| known.references |= found.references)
            .or_insert(found);
    }
}

fn lists_versions(value: &str) -> bool {
    value.contains("@(packageversion") || value.contains("%(packageversion.")
}
