//! The build stage: projects to assemblies, in one or more steps that each have their own logs and timings.

use std::{collections::BTreeSet, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};

use super::Context;
use crate::{
    build::{Assembly, Builder, Shutdown},
    formats::{
        durations::BUILD_TIMINGS_FILE,
        selection::SelectionManifest,
        workflow::{BuildStep, Phase},
    },
    model::{RepoPath, project::ProjectGraph},
    report::events::Event,
    sys::{self, Result},
};

/// How to call MSBuild, beyond what the context says.
#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Where each project gets its own `bin` and `obj`. If unset, the repository's own layout is used.
    pub isolated_outputs: Option<Utf8PathBuf>,
    /// If unset, that of the settings, else one for each processor.
    pub max_node_count: Option<u32>,
    pub binlog: bool,
}

/// What a command has built so far. Each call of [`build`] adds to it.
pub struct Built {
    options: BuildOptions,
    logs: Utf8PathBuf,
    /// The projects that must be compiled afresh, and that no step has compiled yet.
    recompile: Vec<RepoPath>,
    bootstrapped: Vec<RepoPath>,
    /// Kept so that the work after a step need not wait for its compiler server to end.
    shutdowns: Vec<Arc<Shutdown>>,
    pub steps: Vec<BuildStep>,
    pub assemblies: BTreeSet<Assembly>,
}

impl Built {
    /// Each step will get a folder in `logs`.
    pub fn nothing(options: BuildOptions, logs: &Utf8Path, recompile: &[RepoPath]) -> Self {
        Self {
            options,
            logs: logs.to_owned(),
            recompile: recompile.to_vec(),
            bootstrapped: Vec::new(),
            shutdowns: Vec::new(),
            steps: Vec::new(),
            assemblies: BTreeSet::new(),
        }
    }

    pub fn succeeded(&self) -> bool {
        self.steps.iter().all(|step| step.errors.is_empty())
    }

    /// The first is the likeliest cause.
    pub fn errors(&self) -> Vec<String> {
        self.steps.iter().flat_map(|step| &step.errors).cloned().collect()
    }
}

/// The projects with selected tests, and those whose compilation the change can break.
pub fn roots(selection: &SelectionManifest) -> Vec<RepoPath> {
    let selected = selection.selections.iter().map(|selected| &selected.project_path);
    Vec::from_iter(BTreeSet::from_iter(selected.chain(&selection.build_projects).cloned()))
}

/// Builds the roots with what the settings require for them. A failed build is no error: see [`Built::succeeded`].
pub fn build(
    context: &Context,
    graph: &ProjectGraph,
    roots: &[RepoPath],
    phase: Phase,
    built: &mut Built,
) -> Result<()> {
    let settings = &context.settings.values;
    let mut bootstrap = settings.bootstrap_projects(graph, roots);
    bootstrap.retain(|project| !built.bootstrapped.contains(project));
    built.bootstrapped.extend(bootstrap.iter().cloned());
    // Projects name the tools of their build by where the repository's own layout puts them.
    let in_place = BuildOptions { isolated_outputs: None, max_node_count: Some(1), ..built.options };
    step(context, &in_place, &bootstrap, Phase::BootstrapBuild, built)?;
    if !built.succeeded() {
        return Ok(());
    }

    let required = settings.prerequisites(roots, |rule| &rule.required_projects);
    let roots = Vec::from_iter(BTreeSet::from_iter(roots.iter().cloned().chain(required)));
    step(context, &built.options.clone(), &roots, phase, built)
}

/// The one place where a [`Builder`] is put together.
pub(super) fn builder<'a>(context: &'a Context, options: &'a BuildOptions) -> Result<Builder<'a>> {
    let settings = &context.settings.values;
    Ok(Builder {
        dotnet: context.dotnet()?,
        workspace: &context.workspace,
        properties: &context.properties,
        configuration: settings.configuration.as_deref(),
        isolated_outputs: options.isolated_outputs.as_deref(),
        max_node_count: options.max_node_count.or(settings.build_max_node_count),
        binlog: options.binlog,
    })
}

/// One restore and one MSBuild graph.
fn step(context: &Context, options: &BuildOptions, roots: &[RepoPath], phase: Phase, built: &mut Built) -> Result<()> {
    if roots.is_empty() {
        return Ok(());
    }
    let builder = builder(context, options)?;
    let name = format!("{}-{phase}", built.steps.len() + 1);
    let folder = built.logs.join(&name);
    let build = context.events.phase(phase, |notes| {
        context.events.tell(&Event::BuildStart { roots: roots.len() });
        let build = builder.build(roots, &built.recompile, &folder)?;
        notes.failed = !build.succeeded();
        notes.add("roots", roots.len());
        notes.add("msbuildMilliseconds", (build.restore_time + build.build_time).as_millis());
        sys::write_document(&folder.join(BUILD_TIMINGS_FILE), &build.timings(&name))?;
        Ok(build)
    })?;

    let projects = BTreeSet::from_iter(build.assemblies.iter().map(|assembly| assembly.project.clone()));
    // A tool that was built in the repository's layout does not stand for its project in an isolated build.
    if options.isolated_outputs == built.options.isolated_outputs {
        built.recompile.retain(|project| !projects.contains(project));
        built.assemblies.extend(build.assemblies);
    }
    let step = BuildStep {
        phase,
        roots: roots.to_vec(),
        projects: projects.into_iter().collect(),
        restore_milliseconds: build.restore_time.as_millis() as u64,
        build_milliseconds: build.build_time.as_millis() as u64,
        errors: build.errors,
    };
    context.events.tell(&Event::BuildEnd { step: &step, log: &build.log });
    built.steps.push(step);
    built.shutdowns.extend(build.shutdown);
    Ok(())
}
