//! A build in steps, each with its own logs and timings.

use std::{collections::BTreeSet, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};

use super::{phases::Phases, require_head};
use crate::{
    build::{Assembly, Builder, Shutdown},
    commands::test as affected,
    formats::{
        ci::CiBuild,
        durations::BUILD_TIMINGS_FILE,
        partition_settings::PartitionSettings,
        selection::SelectionManifest,
        workflow::{BuildStatus, BuildStep, Phase},
    },
    git::Repository,
    model::{RepoPath, project::ProjectGraph},
    pipeline::plan::{self, Survey},
    report,
    sys::{self, Result},
};

pub struct Steps<'a> {
    builder: Builder<'a>,
    settings: &'a PartitionSettings,
    graph: &'a ProjectGraph,
    logs: Utf8PathBuf,
    /// Those that no step has compiled afresh yet.
    recompile: Vec<RepoPath>,
    bootstrapped: Vec<RepoPath>,
    /// Kept so that the work after a step need not wait for its compiler server to end.
    shutdowns: Vec<Arc<Shutdown>>,
    pub done: Vec<BuildStep>,
    pub assemblies: BTreeSet<Assembly>,
}

impl<'a> Steps<'a> {
    pub fn new(
        builder: Builder<'a>,
        settings: &'a PartitionSettings,
        graph: &'a ProjectGraph,
        logs: &Utf8Path,
        recompile: &[RepoPath],
    ) -> Self {
        let (logs, recompile) = (logs.to_owned(), recompile.to_vec());
        Self {
            builder,
            settings,
            graph,
            logs,
            recompile,
            bootstrapped: Vec::new(),
            shutdowns: Vec::new(),
            done: Vec::new(),
            assemblies: BTreeSet::new(),
        }
    }

    /// Builds the roots with what the settings require for them. Returns whether that succeeded.
    pub fn build(&mut self, phases: &Phases, phase: Phase, roots: &[RepoPath]) -> Result<bool> {
        let mut bootstrap = self.settings.bootstrap_projects(self.graph, roots);
        bootstrap.retain(|project| !self.bootstrapped.contains(project));
        self.bootstrapped.extend(bootstrap.iter().cloned());
        let required = self.settings.prerequisites(roots, |rule| &rule.required_projects);
        let roots = Vec::from_iter(BTreeSet::from_iter(roots.iter().cloned().chain(required)));
        // Projects name the tools of their build by where the repository's own layout puts them.
        let in_place = Builder { isolated_outputs: None, max_node_count: Some(1), ..self.builder };
        Ok(self.step(phases, Phase::BootstrapBuild, &in_place, &bootstrap)?
            && self.step(phases, phase, &Builder { ..self.builder }, &roots)?)
    }

    fn step(&mut self, phases: &Phases, phase: Phase, builder: &Builder, roots: &[RepoPath]) -> Result<bool> {
        if roots.is_empty() {
            return Ok(true);
        }
        let name = format!("{}-{phase}", self.done.len() + 1);
        let folder = self.logs.join(&name);
        let build = phases.time(phase, |notes| {
            let build = builder.build(roots, &self.recompile, &folder)?;
            notes.failed = !build.succeeded();
            notes.add("roots", roots.len());
            notes.add("msbuildMilliseconds", (build.restore_time + build.build_time).as_millis());
            sys::write_document(&folder.join(BUILD_TIMINGS_FILE), &build.timings(&name)).map(|()| build)
        })?;
        let projects = BTreeSet::from_iter(build.assemblies.iter().map(|assembly| assembly.project.clone()));
        if builder.isolated_outputs == self.builder.isolated_outputs {
            self.recompile.retain(|project| !projects.contains(project));
            self.assemblies.extend(build.assemblies);
        }
        let step = BuildStep {
            phase,
            roots: roots.to_vec(),
            projects: projects.into_iter().collect(),
            restore_milliseconds: build.restore_time.as_millis() as u64,
            build_milliseconds: build.build_time.as_millis() as u64,
            errors: build.errors,
        };
        eprint!("{}", report::workflow::build_failure(&step, folder.as_str()));
        self.done.push(step);
        self.shutdowns.extend(build.shutdown);
        Ok(self.done.iter().all(|step| step.errors.is_empty()))
    }
}

/// What `etp ci build` builds.
pub enum Roots {
    Of(Box<SelectionManifest>),
    Named(Vec<RepoPath>),
}

pub fn build(
    repository: &Repository,
    builder: Builder,
    settings: &PartitionSettings,
    roots: Roots,
    logs: &Utf8Path,
) -> Result<CiBuild> {
    let phases = Phases::start("ci-build");
    let (roots, recompile) = match roots {
        Roots::Named(roots) => (roots, Vec::new()),
        Roots::Of(selection) => {
            require_head(repository, &selection.head_commit)?;
            (affected::roots(&selection), selection.recompile_projects)
        }
    };
    let graph = match settings.build_requirements.iter().any(|rule| !rule.bootstrap_projects.is_empty()) {
        true => {
            let (workspace, properties) = (Some(builder.workspace.to_owned()), builder.properties.clone());
            Survey::of_head(&plan::Options { workspace, properties, ..plan::Options::default() })?.graph
        }
        false => ProjectGraph::default(),
    };
    let mut steps = Steps::new(builder, settings, &graph, logs, &recompile);
    let succeeded = steps.build(&phases, Phase::SelectedBuild, &roots)?;
    Ok(CiBuild {
        schema_version: Default::default(),
        status: if succeeded { BuildStatus::Succeeded } else { BuildStatus::Failed },
        head_commit: repository.commit("HEAD")?,
        elapsed_milliseconds: phases.milliseconds(),
        steps: steps.done,
    })
}
