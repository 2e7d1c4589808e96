//! The test projects of a workspace, and what each is built as.

use std::collections::{BTreeMap, btree_map::Entry};

use camino::Utf8Path;

use crate::{
    commands::output,
    formats::{
        ci::{InventoryProject, TestInventory},
        selection::SelectionManifest,
    },
    model::project::Target,
    msbuild::{Dotnet, GlobalJson},
    pipeline::{Context, ContextOptions, Events, plan::Survey},
    reuse::overlay::check_prepared,
    sys::{self, Error, Result},
};

/// `prepared` is a manifest of `etp prepare` that must be for the same commit.
pub fn inventory(context: &ContextOptions, prepared: Option<&Utf8Path>, file: Option<&Utf8Path>) -> Result<()> {
    let context = Context::open(context, Events::to_ci_log("ci-inventory"))?;
    let survey = Survey::of_head(&context)?;
    check_prepared(prepared, None, &survey.diff.head_commit)?;
    output::deliver(file, &take(context.dotnet()?, &survey)?)
}

fn take(dotnet: &Dotnet, Survey { diff, graph, .. }: &Survey) -> Result<TestInventory> {
    let mut sdks = BTreeMap::new();
    let mut projects = Vec::new();
    for project in graph.projects.iter().filter(|project| project.is_test()) {
        let file = project.path.under(diff.workspace());
        if let Some(failure) = &project.failure {
            return Err(Error::file(file, format!("does not evaluate ({failure}); mend it, and try again")));
        }
        let context = GlobalJson::folder_of_nearest(&file).unwrap_or(diff.workspace());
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
