//! Test projects that hook something onto `dotnet test`, which is then a part of their verdict.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::{Survey, suite};
use crate::{
    build::Assembly,
    formats::{inputs::InputReason, selection::SelectionManifest},
    model::{
        RepoPath,
        project::{Project, ProjectGraph},
    },
    msbuild::{Evaluator, restore_folder_in_artifacts},
    pipeline::Context,
    sys::{Error, Result},
};

/// One of these lies beside every assembly that `dotnet test` runs.
const TEST_HOSTS: [&str; 3] = ["testhost.dll", "Microsoft.Testing.Platform.dll", "xunit.v3.core.dll"];

/// Selects a hooked project whole if anything that it is built from has changed, or if any of its tests is selected. A
/// hook may judge the run as a whole, and no analysis of the tests tells when it fails.
pub(super) fn select_hooked(survey: &Survey, manifest: &mut SelectionManifest) -> Result<()> {
    let Survey { diff, graph, evaluator, .. } = survey;
    let concerned = graph.projects.iter().filter(|project| {
        project.is_test()
            && (is_selected(manifest, &project.path) || manifest.affected_projects.contains(&project.path))
    });
    let concerned = Vec::from_iter(concerned.map(|project| (project, project.restore_folder.under(diff.workspace()))));
    let restored = evaluator.restored(diff.workspace(), diff.root(), &concerned)?;
    for (planned, _) in concerned {
        let project = restored.iter().find(|project| project.path == planned.path).unwrap_or(planned);
        take_start(manifest, project);
        widen_for_hook(manifest, project);
    }
    Ok(())
}

/// Adds to a selection what only its build shows: the hooks and the settings that the restored packages bring.
pub fn settle_after_build(
    context: &Context,
    graph: &ProjectGraph,
    assemblies: &BTreeSet<Assembly>,
    is_isolated: bool,
    manifest: &mut SelectionManifest,
) -> Result<()> {
    let mut built: Vec<(&Project, Utf8PathBuf)> = Vec::new();
    for project in &graph.projects {
        let Some(assembly) = assemblies.iter().find(|assembly| assembly.project == project.path) else { continue };
        require_known_tests(project, assembly)?;
        if project.is_test() {
            let in_artifacts = restore_folder_in_artifacts(&assembly.path).filter(|_| is_isolated);
            built.push((project, in_artifacts.unwrap_or_else(|| project.restore_folder.under(&context.workspace))));
        }
    }
    let evaluator = Evaluator::new(context.dotnet()?.clone(), context.properties.clone(), &context.cache);
    let restored = evaluator.restored(&context.workspace, context.repository()?.root(), &built)?;
    for (planned, _) in built {
        // The plan may have read an earlier restore, with other packages.
        let project = restored.iter().find(|project| project.path == planned.path).unwrap_or(planned);
        let was_hooked = manifest.test_projects.iter().any(|it| it.path == project.path && it.hook.is_some());
        take_start(manifest, project);
        // Tests that the user asked for by name stay as they are.
        let is_concerned = is_selected(manifest, &project.path) || manifest.affected_projects.contains(&project.path);
        let is_listed = manifest.test_projects.iter().any(|listed| listed.path == project.path);
        if is_concerned && is_listed && !was_hooked && !suite::is_forced_full(manifest) {
            widen_for_hook(manifest, project);
        }
    }
    Ok(())
}

/// A project that MSBuild builds though etp cannot evaluate it has tests that no plan holds.
fn require_known_tests(project: &Project, assembly: &Assembly) -> Result<()> {
    let Some(failure) = project.failure.as_ref().filter(|_| project.targets.is_empty()) else { return Ok(()) };
    if !TEST_HOSTS.iter().any(|host| assembly.path.with_file_name(host).is_file()) {
        return Ok(());
    }
    Err(Error::usage(format!(
        "{} holds tests that etp cannot run, since it does not evaluate before a restore; mend this: {failure}",
        project.path
    )))
}

fn is_selected(manifest: &SelectionManifest, project: &RepoPath) -> bool {
    manifest.selections.iter().any(|selected| selected.project_path == *project)
}

fn take_start(manifest: &mut SelectionManifest, project: &Project) {
    let Some(listed) = manifest.test_projects.iter_mut().find(|listed| listed.path == project.path) else { return };
    listed.hook.clone_from(&project.test_hook);
    for target in &mut listed.targets {
        if let Some(found) = project.targets.iter().find(|found| found.framework == target.framework) {
            target.run_settings.clone_from(&found.run_settings);
            target.start.clone_from(&found.start);
        }
    }
}

fn widen_for_hook(manifest: &mut SelectionManifest, project: &Project) {
    let Some(hook) = &project.test_hook else { return };
    let detail = format!(
        "runs through `dotnet test` for {}; set the property EtpIgnoreTestHooks to true to do without",
        hook.name
    );
    suite::widen(manifest, &project.path, InputReason::TestHook, &detail, vec![project.path.clone()]);
}
