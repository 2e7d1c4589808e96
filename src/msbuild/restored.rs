//! What packages add to the way in which `dotnet test` starts a project. Only a restore brings their MSBuild files.
//!
//! The project graph leaves those files out, so that it is the same before a restore and after. Few packages touch the
//! start of tests, so their files are searched first, and only a project with such a package is evaluated again.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::{Evaluator, graph::settle_test_hook, set_property};
use crate::{
    model::{RepoPath, project::Project},
    sys::{self, Element, Result},
};

/// The packages whose part etp plays by itself, in lower case.
const KNOWN_PACKAGES: [&str; 4] =
    ["coverlet.collector", "microsoft.testing.platform", "microsoft.testing.platform.msbuild", "tunit.engine"];
/// The properties and items that `dotnet test` reads, besides those that begin with `VSTest`.
const SETTINGS: [&str; 12] = [
    "AppDesignerFolder",
    "CollectCoverage",
    "RunArguments",
    "RunCommand",
    "RunSettingsFilePath",
    "RunWorkingDirectory",
    "StartArguments",
    "StartProgram",
    "TestingPlatformCommandLineArguments",
    "TestingPlatformDotnetTestSupport",
    "TestingPlatformEnvironmentVariable",
    "Threshold",
];
/// Parts of the names of the targets that `dotnet test` runs, in lower case.
const TARGETS: [&str; 5] =
    ["buildproject", "computerunarguments", "generatecoverageresult", "invoketestingplatform", "vstest"];

/// An artifacts folder has `bin/Project/pivot/Project.dll` and `obj/Project`.
pub fn restore_folder_in_artifacts(assembly: &Utf8Path) -> Option<Utf8PathBuf> {
    let of_project = assembly.ancestors().nth(2)?;
    Some(of_project.parent()?.with_file_name("obj").join(of_project.file_name()?))
}

impl Evaluator {
    /// Of test projects, each with the folder of its restore, those whose packages have a say in how their tests start.
    /// They come back with the hook and the start that `dotnet test` would find.
    pub fn restored(
        &self,
        workspace: &Utf8Path,
        root: &Utf8Path,
        projects: &[(&Project, Utf8PathBuf)],
    ) -> Result<Vec<Project>> {
        let packages: Vec<_> = projects.par_iter().map(|(project, folder)| unknown_packages(project, folder)).collect();
        let distinct = BTreeSet::from_iter(packages.iter().flatten());
        let involved: BTreeSet<_> = distinct.into_par_iter().filter(|package| touches_tests(package)).collect();

        // Projects that were restored in their own folders share one process.
        let mut batches: BTreeMap<Option<&Utf8PathBuf>, Vec<RepoPath>> = BTreeMap::new();
        for ((project, folder), own) in projects.iter().zip(&packages) {
            if own.iter().any(|package| involved.contains(package)) {
                let is_elsewhere = *folder != project.restore_folder.under(workspace);
                batches.entry(is_elsewhere.then_some(folder)).or_default().push(project.path.clone());
            }
        }
        let mut restored = Vec::new();
        for (folder, paths) in batches {
            let mut properties = self.properties.clone();
            set_property(&mut properties, "ImportProjectExtensionProps", "true");
            set_property(&mut properties, "ImportProjectExtensionTargets", "true");
            if let Some(folder) = folder {
                set_property(&mut properties, "MSBuildProjectExtensionsPath", folder.join("").as_str());
            }
            for evaluated in self.with_properties(properties).evaluate(&self.location(workspace, root), paths)? {
                let planned = projects.iter().find(|(project, _)| project.path == evaluated.project.path);
                restored.extend(planned.map(|(project, _)| started_like(project, evaluated.project)));
            }
        }
        Ok(restored)
    }
}

fn started_like(planned: &Project, restored: Project) -> Project {
    let mut project = planned.clone();
    project.test_hook = restored.test_hook.or(project.test_hook);
    for target in project.targets.iter_mut().filter(|target| target.runner.is_some()) {
        let Some(found) = restored.targets.iter().find(|found| found.framework == target.framework) else { continue };
        // Every package for the platform registers an extension, which is not what this field means.
        let has_own_entry_point = target.start.settings.has_own_entry_point;
        target.run_settings.clone_from(&found.run_settings);
        target.start.mode = found.start.mode;
        target.start.settings.clone_from(&found.start.settings);
        target.start.settings.has_own_entry_point = has_own_entry_point;
    }
    settle_test_hook(&mut project);
    project
}

/// The folders of the packages whose MSBuild files the project imports. Empty before a restore.
fn unknown_packages(project: &Project, restore_folder: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
    let read = |kind: &str| {
        let file = restore_folder.join(format!("{}.nuget.g.{kind}", project.path.file_name()));
        Element::parse(&sys::read(&file).ok()?).ok()
    };
    let lists = Vec::from_iter(["props", "targets"].into_iter().filter_map(read));
    let elements = || lists.iter().flat_map(Element::descendants);
    let Some(roots) = elements().find(|element| element.is("NuGetPackageFolders")) else { return BTreeSet::new() };
    let roots = Vec::from_iter(roots.text.split(';').map(|root| Utf8Path::new(root.trim())));
    // The project graph has the threshold of a coverlet.msbuild that the project names itself.
    let names_coverlet = project.packages.iter().any(|package| package.id.eq_ignore_ascii_case("coverlet.msbuild"));

    let mut packages = BTreeSet::new();
    for import in elements().filter(|element| element.is("Import")).filter_map(|it| it.attribute("Project")) {
        let below_root = import.strip_prefix("$(NuGetPackageRoot)").map(|rest| rest.trim_start_matches(['/', '\\']));
        let file = roots[0].join(below_root.unwrap_or(import));
        let is_version_folder =
            |folder: &&Utf8Path| folder.ancestors().nth(2).is_some_and(|above| roots.contains(&above));
        let Some(package) = file.ancestors().find(is_version_folder) else { continue };
        let id = package.parent().and_then(Utf8Path::file_name).unwrap_or_default();
        let is_known = KNOWN_PACKAGES.contains(&id) || names_coverlet && id == "coverlet.msbuild";
        if !is_known {
            packages.insert(package.to_owned());
        }
    }
    packages
}

/// Whether any MSBuild file of the package sets what `dotnet test` reads, or names a target that it runs.
fn touches_tests(package: &Utf8Path) -> bool {
    let holds_binaries = |entry: &DirEntry| {
        entry.depth() == 1 && ["analyzers", "lib", "ref", "runtimes"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(package).into_iter().filter_entry(|entry| !holds_binaries(entry)).flatten();
    let files = entries.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
    files.filter(|file| matches!(file.extension(), Some("props" | "targets"))).any(|file| {
        let parsed = sys::read(&file).ok().and_then(|bytes| Element::parse(&bytes).ok());
        parsed.is_none_or(|root| root.descendants().any(concerns_tests))
    })
}

fn concerns_tests(element: &Element) -> bool {
    if !element.is("Target") {
        let name = element.name.to_ascii_lowercase();
        return name.starts_with("vstest") || SETTINGS.iter().any(|setting| setting.eq_ignore_ascii_case(&name));
    }
    let lists = ["Name", "BeforeTargets", "AfterTargets"].into_iter().filter_map(|name| element.attribute(name));
    lists.map(str::to_ascii_lowercase).any(|list| TARGETS.iter().any(|target| list.contains(target)))
}
