//! The test projects of a workspace, and what each is built as.

use std::collections::{BTreeMap, btree_map::Entry};

use camino::Utf8Path;

use crate::{
    formats::{
        ci::{InventoryProject, TestInventory},
        selection::SelectionManifest,
    },
    model::project::Target,
    msbuild::Dotnet,
    pipeline::plan::Survey,
    sys::{self, Error, Result},
};

pub fn take(Survey { diff, graph, .. }: &Survey) -> Result<TestInventory> {
    let (dotnet, mut sdks, mut projects) = (Dotnet::locate()?, BTreeMap::new(), Vec::new());
    for project in graph.projects.iter().filter(|project| project.is_test()) {
        let file = project.path.under(diff.workspace());
        if let Some(failure) = &project.failure {
            return Err(Error::file(file, format!("does not evaluate ({failure}); mend it, and try again")));
        }
        let context = file.ancestors().find(|folder| folder.join("global.json").is_file()).unwrap_or(diff.workspace());
        let sdk_version = match sdks.entry(context.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(dotnet.sdk(context)?.version),
        };
        projects.push(InventoryProject {
            path: project.path.clone(),
            sdk_version: sdk_version.clone(),
            assembly_name: project.assembly_name.clone(),
            targets: project.targets.clone(),
        });
    }
    let head_commit = diff.head_commit.clone();
    Ok(TestInventory { schema_version: Default::default(), head_commit, is_complete: false, projects })
}

/// Refuses an inventory whose projects and frameworks are not those of the plan.
pub fn check(file: &Utf8Path, selection: &SelectionManifest) -> Result<()> {
    let frameworks = |targets: &[Target]| Vec::from_iter(targets.iter().map(|target| target.framework.clone()));
    let inventory: TestInventory = sys::read_document(file)?;
    let listed = BTreeMap::from_iter(inventory.projects.iter().map(|it| (&it.path, frameworks(&it.targets))));
    let planned = BTreeMap::from_iter(selection.test_projects.iter().map(|it| (&it.path, frameworks(&it.targets))));
    match listed.keys().chain(planned.keys()).find(|path| listed.get(*path) != planned.get(*path)) {
        Some(path) => {
            Err(Error::file(file, format!("differs from the workspace in {path}; run `etp ci inventory` again")))
        }
        None => Ok(()),
    }
}
