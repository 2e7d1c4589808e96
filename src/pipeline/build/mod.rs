//! The build stage: projects to assemblies, in one or more steps that each have their own logs and timings.

mod existing;
mod outputs;
mod settle;
mod shortcuts;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};

use self::shortcuts::Shortcuts;
use super::{
    Context,
    plan::{Plan, suite},
};
pub use crate::formats::selection::roots;
use crate::{
    build::{Assembly, Builder, Frameworks, Shutdown, Way},
    formats::{
        durations::BUILD_TIMINGS_FILE,
        inputs::InputReason,
        selection::SelectionManifest,
        workflow::{BuildStep, Phase},
    },
    model::{RepoPath, project::ProjectGraph},
    msbuild,
    report::events::Event,
    sys::{self, FileHashes, Result},
};

/// How to call MSBuild, beyond what the context says.
#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Where each project gets its own `bin` and `obj`. If unset, the repository's own layout is used.
    pub isolated_outputs: Option<Utf8PathBuf>,
    /// If unset, that of the settings, else one for each processor.
    pub max_node_count: Option<u32>,
    pub binlog: bool,
    pub no_restore: bool,
    pub frameworks: Frameworks,
}

/// What a command has built so far. Each call of [`build`] adds to it.
pub struct Built {
    options: BuildOptions,
    logs: Utf8PathBuf,
    /// The projects that must be compiled afresh.
    recompile: Vec<RepoPath>,
    /// The projects that a step has built, and that need not be compiled afresh a second time.
    cleaned: BTreeSet<RepoPath>,
    bootstrapped: Vec<RepoPath>,
    /// Kept so that the work after a step need not wait for its compiler server to end.
    shutdowns: Vec<Arc<Shutdown>>,
    /// The files that changed while a step ran, which the plan therefore did not see.
    saved_meanwhile: BTreeSet<RepoPath>,
    /// When the plan began. The first step takes it, to look for files that were saved since.
    planned_at: Option<SystemTime>,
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
            cleaned: BTreeSet::new(),
            bootstrapped: Vec::new(),
            shutdowns: Vec::new(),
            saved_meanwhile: BTreeSet::new(),
            planned_at: None,
            steps: Vec::new(),
            assemblies: BTreeSet::new(),
        }
    }

    /// Leaves out of `roots` what none of the frameworks needs, and has later steps build only those frameworks of the rest.
    pub fn limit_frameworks(&mut self, graph: &ProjectGraph, roots: &mut Vec<RepoPath>, wanted: &[String]) {
        self.options.frameworks = limit_frameworks(graph, roots, wanted);
    }

    pub fn succeeded(&self) -> bool {
        self.steps.iter().all(|step| step.errors.is_empty())
    }

    /// The first is the likeliest cause.
    pub fn errors(&self) -> Vec<String> {
        self.steps.iter().flat_map(|step| &step.errors).cloned().collect()
    }
}

fn limit_frameworks(graph: &ProjectGraph, roots: &mut Vec<RepoPath>, wanted: &[String]) -> Frameworks {
    let mut frameworks = Frameworks::new();
    if wanted.is_empty() {
        return frameworks;
    }
    let is_wanted = |framework: &&String| wanted.iter().any(|name| name.eq_ignore_ascii_case(framework));
    let mut others = Vec::new();
    roots.retain(|root| {
        let Some(id) = graph.find(root) else { return true };
        let own = graph[id].targets.iter().map(|target| &target.framework);
        let own = Vec::from_iter(own.filter(is_wanted).cloned());
        if own.is_empty() {
            others.push(id);
            return false;
        }
        if own.len() < graph[id].targets.len() {
            frameworks.insert(root.clone(), own);
        }
        true
    });
    // A library for .NET Standard serves every framework. If a root references it, MSBuild picks the form that is needed.
    let referenced = graph.closure(roots.iter().filter_map(|root| graph.find(root)));
    for id in others.into_iter().filter(|id| referenced.binary_search(id).is_err()) {
        let own = graph[id].targets.iter().map(|target| &target.framework);
        let portable = Vec::from_iter(own.filter(|name| name.starts_with("netstandard")).cloned());
        if !portable.is_empty() {
            roots.push(graph[id].path.clone());
        }
        if !portable.is_empty() && portable.len() < graph[id].targets.len() {
            frameworks.insert(graph[id].path.clone(), portable);
        }
    }
    frameworks
}

/// How much of a build a command does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuildSteps {
    #[default]
    RestoreAndBuild,
    BuildOnly,
    /// The assemblies of an earlier build are taken.
    Neither,
}

/// Builds what a selection needs, for the named frameworks or for all. A file that is saved meanwhile widens the
/// selection, since the plan has not seen it. `before_replay` is called before etp itself compiles or copies.
pub fn build_selection(
    context: &Context,
    plan: &Plan,
    selection: &mut SelectionManifest,
    frameworks: &[String],
    extent: BuildSteps,
    before_replay: &(dyn Fn() + Sync),
    built: &mut Built,
) -> Result<()> {
    let graph = &plan.graph;
    built.planned_at = Some(plan.started_at);
    built.options.no_restore = extent != BuildSteps::RestoreAndBuild;
    let hashes = file_hashes(context);
    let shortcuts = if extent == BuildSteps::Neither { None } else { Shortcuts::prepare(context, plan, &hashes)? };
    built.shutdowns.extend(shortcuts.as_ref().and_then(|shortcuts| shortcuts.shutdown.clone()));
    let stage = Stage { context, graph, hashes: &hashes, shortcuts: shortcuts.as_ref(), before_replay };
    let mut done = Vec::new();
    while built.succeeded() {
        let mut missing = roots(selection);
        built.limit_frameworks(graph, &mut missing, frameworks);
        missing.retain(|root| !done.contains(root));
        if extent == BuildSteps::Neither {
            return existing::take(context, graph, &missing, built);
        }
        if missing.is_empty() {
            break;
        }
        stage.build(&missing, Phase::SelectedBuild, built)?;
        done.extend(missing);
        select_for_late_edits(graph, built, selection);
    }
    Ok(())
}

/// Selects every test that can see a file which was saved during the build.
fn select_for_late_edits(graph: &ProjectGraph, built: &mut Built, selection: &mut SelectionManifest) {
    let files = std::mem::take(&mut built.saved_meanwhile);
    for file in &files {
        let owners = graph.ids().filter(|&id| {
            let project = &graph[id];
            project.path == *file
                || project.items_of(file).any(|(item_type, copied)| copied || item_type != "None")
                || project.imports.contains(file)
                || project.probes.iter().any(|probe| probe.matches(file))
        });
        let tests = graph.dependants(owners).into_iter().filter(|&id| graph[id].is_test());
        let tests = tests.map(|id| graph[id].path.clone()).collect();
        suite::widen(selection, file, InputReason::ChangedDuringBuild, "it changed after the plan was made", tests);
    }
}

/// Builds the roots with what the settings require for them. A failed build is no error: see [`Built::succeeded`].
pub fn build(
    context: &Context,
    graph: &ProjectGraph,
    roots: &[RepoPath],
    phase: Phase,
    built: &mut Built,
) -> Result<()> {
    Stage { context, graph, hashes: &file_hashes(context), shortcuts: None, before_replay: &|| {} }
        .build(roots, phase, built)
}

fn file_hashes(context: &Context) -> FileHashes {
    FileHashes::open(context.cache.scoped(&context.workspace))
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
        restore: !options.no_restore,
        frameworks: &options.frameworks,
        servers: None,
        traced_with: None,
    })
}

/// What all steps of one build share.
struct Stage<'a> {
    context: &'a Context,
    graph: &'a ProjectGraph,
    hashes: &'a FileHashes,
    shortcuts: Option<&'a Shortcuts<'a>>,
    before_replay: &'a (dyn Fn() + Sync),
}

impl Stage<'_> {
    fn build(&self, roots: &[RepoPath], phase: Phase, built: &mut Built) -> Result<()> {
        let Self { context, graph, .. } = *self;
        let settings = &context.settings.values;
        let mut bootstrap = settings.bootstrap_projects(graph, roots);
        bootstrap.retain(|project| !built.bootstrapped.contains(project));
        built.bootstrapped.extend(bootstrap.iter().cloned());
        // Projects name the tools of their build by where the repository's own layout puts them.
        let in_place = BuildOptions { isolated_outputs: None, max_node_count: Some(1), ..built.options.clone() };
        self.steps(&in_place, &bootstrap, Phase::BootstrapBuild, built)?;
        if !built.succeeded() {
            return Ok(());
        }

        let required = settings.prerequisites(roots, |rule| &rule.required_projects);
        let roots = Vec::from_iter(BTreeSet::from_iter(roots.iter().cloned().chain(required)));
        self.steps(&built.options.clone(), &roots, phase, built)
    }

    /// One step for the solution's projects, after one for each set of other projects that share a Directory.Build.rsp.
    fn steps(&self, options: &BuildOptions, roots: &[RepoPath], phase: Phase, built: &mut Built) -> Result<()> {
        let Self { context, graph, .. } = *self;
        let solution = builder(context, options)?.solution_of(roots);
        let is_member = |root: &RepoPath| solution.as_ref().is_some_and(|solution| solution.member(root).is_some());
        let (members, others): (Vec<_>, Vec<_>) = roots.iter().cloned().partition(is_member);
        let referenced = graph.closure(members.iter().filter_map(|member| graph.find(member)));
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for root in others {
            // A library that the solution's projects reference is built as they ask for it.
            if !graph.find(&root).is_some_and(|id| referenced.contains(&id) && !graph[id].is_test()) {
                let folder = RepoPath::new(root.folder()).under(&context.workspace);
                groups.entry(msbuild::response_file(&folder)).or_default().push(root);
            }
        }
        for roots in groups.into_values().chain([members]) {
            if built.succeeded() {
                self.step(options, &roots, phase, built)?;
            }
        }
        Ok(())
    }

    /// One restore and one MSBuild graph.
    fn step(&self, options: &BuildOptions, roots: &[RepoPath], phase: Phase, built: &mut Built) -> Result<()> {
        let Self { context, graph, .. } = *self;
        if roots.is_empty() {
            return Ok(());
        }
        let builder = Builder {
            servers: self.shortcuts.and_then(|shortcuts| shortcuts.servers.as_ref()),
            traced_with: self.shortcuts.map(|shortcuts| &shortcuts.sdk),
            ..builder(context, options)?
        };
        let name = format!("{}-{phase}", built.steps.len() + 1);
        let folder = built.logs.join(&name);
        let build = context.events.phase(phase, |notes| {
            context.events.tell(&Event::BuildStart { roots: roots.len() });
            let job = settle::Job {
                context,
                graph,
                builder: &builder,
                hashes: self.hashes,
                shortcuts: self.shortcuts,
                before_replay: self.before_replay,
                roots,
                asked_to_clean: &built.recompile,
                cleaned: &built.cleaned,
                planned_at: built.planned_at.take(),
            };
            let build = job.build(&folder, &mut built.saved_meanwhile)?;
            notes.failed = !build.succeeded();
            notes.add("roots", roots.len());
            notes.add("msbuildMilliseconds", (build.restore_time + build.build_time).as_millis());
            if build.way == Way::MsBuild {
                sys::write_document(&folder.join(BUILD_TIMINGS_FILE), &build.timings(&name))?;
            }
            Ok(build)
        })?;

        let projects = BTreeSet::from_iter(build.assemblies.iter().map(|assembly| assembly.project.clone()));
        // A tool that was built in the repository's layout does not stand for its project in an isolated build.
        if options.isolated_outputs == built.options.isolated_outputs {
            built.cleaned.extend(projects.iter().cloned());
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
        let compiled = match &build.way {
            Way::MsBuild => None,
            Way::Replay(projects) => Some(projects.len()),
            Way::Nothing => Some(0),
        };
        context.events.tell(&Event::BuildEnd { step: &step, compiled, log: &build.log });
        built.steps.push(step);
        built.shutdowns.extend(build.shutdown);
        Ok(())
    }
}
