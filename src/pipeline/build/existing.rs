//! `--no-build`: takes the assemblies that an earlier build left.

use super::{Built, builder, outputs::Outputs};
use crate::{
    build::{Assembly, freshness::Compiled},
    model::{
        RepoPath,
        project::{Project, ProjectGraph},
    },
    pipeline::Context,
    sys::{Error, Result},
};

const ADVICE: &str = "build first, or leave out --no-build";

/// Finds the assemblies of the test projects among `roots`. It is an error if one is missing, or was made from other
/// files, since its tests would then say nothing of the checkout.
pub(super) fn take(context: &Context, graph: &ProjectGraph, roots: &[RepoPath], built: &mut Built) -> Result<()> {
    let mut assemblies = Vec::new();
    for project in roots.iter().filter_map(|root| graph.find(root)).map(|id| &graph[id]) {
        let wanted = built.options.frameworks.get(&project.path);
        for target in project.targets.iter().filter(|target| target.runner.is_some()) {
            if wanted.is_none_or(|wanted| wanted.contains(&target.framework)) {
                let path = target.assembly.under(&context.workspace);
                assemblies.push(Assembly { project: project.path.clone(), framework: target.framework.clone(), path });
            }
        }
    }
    // The graph has the paths of the plan's own configuration only.
    if context.settings.values.configuration.is_some() {
        let targets = Vec::from_iter(assemblies.iter().map(|it| (&it.project, it.framework.as_str())));
        let located = builder(context, &built.options)?.locate(&targets, &built.logs.join("locate"))?;
        if let Some(error) = located.errors.first() {
            return Err(Error::program("MSBuild", error));
        }
        assemblies = located.assemblies;
    }
    for assembly in &assemblies {
        if !assembly.path.is_file() {
            return Err(Error::usage(format!("{} does not exist; {ADVICE}", assembly.path)));
        }
        let loaded = graph.loaded_by(graph.find(&assembly.project));
        let loaded = Vec::from_iter(loaded.into_iter().map(|id| &graph[id]));
        for project in &loaded {
            require_current(context, project, assembly)?;
        }
        if let Some(file) = Outputs::beside(&assembly.path, &context.workspace).first_outdated(&loaded) {
            return Err(outdated(&file, assembly));
        }
    }
    built.assemblies.extend(assemblies);
    Ok(())
}

/// Checks the copy of a project's assembly that lies beside a test assembly.
fn require_current(context: &Context, project: &Project, test: &Assembly) -> Result<()> {
    let mut copies = project.targets.iter().map(|target| test.path.with_file_name(target.assembly.file_name()));
    let Some(compiled) = copies.find_map(|copy| Compiled::read(&copy)) else { return Ok(()) };
    // Another framework may compile another file of the same name.
    let is_always_compiled = |source: &&RepoPath| !project.conditional_sources.iter().any(|it| it.matches(source));
    let sources = Vec::from_iter(project.sources.iter().filter(is_always_compiled));
    match compiled.first_outdated(&sources, &context.workspace) {
        Some(source) => Err(outdated(source, test)),
        None => Ok(()),
    }
}

fn outdated(file: &RepoPath, test: &Assembly) -> Error {
    Error::usage(format!("{file} has changed since {} was built; {ADVICE}", test.project))
}
