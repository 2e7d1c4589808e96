//! The plan stage: two commits to a selection. It does the I/O, so that `ownership` and `select` can be pure.

mod doctor;
mod hooks;
pub mod inputs;
mod last;
mod packs;
mod pieces;
mod prepare;
mod read_ahead;
pub mod replay;
pub mod suite;
mod summaries;
mod survey;
pub mod traced;
pub mod warm;
mod why;
mod written;

use std::time::SystemTime;

use camino::Utf8PathBuf;

pub use doctor::diagnose;
pub use hooks::settle_after_build;
pub use last::read_selection;
use summaries::Summaries;
pub use survey::Survey;
use survey::without_base;
pub use why::why;

use super::Context;
use crate::{
    build::carriers::Checkout,
    formats::{
        index::{IndexManifest, IndexProfile},
        inputs::{Impact, InputReason},
        prepare::PrepareManifest,
        selection::{AnalysisDepth, SelectionManifest, TestProject},
        workflow::Phase,
    },
    git::{Diff, Range},
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    msbuild::GlobalJson,
    ownership::{self, Ownership},
    select::{self, Analysis},
    sys::{Cache, Result},
};

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub range: Range,
    pub depth: AnalysisDepth,
    pub inputs: inputs::Options,
    /// Whether to select every test, whatever changed.
    pub force_full: bool,
    /// Whether to start from every test because no commit is known to be green. Evidence may still narrow that.
    pub lacks_green_base: bool,
    /// Whether to fill the cache first with all that later plans can need.
    pub refresh: bool,
}

impl PlanOptions {
    /// Selects every test of the files as they are. It compares nothing, so it works where the base cannot be found.
    pub fn of_every_test(self) -> Self {
        let range = Range { head_ref: self.range.head_ref, ..Range::default() };
        Self { range, force_full: true, ..self }
    }
}

pub struct Plan {
    pub manifest: SelectionManifest,
    pub graph: ProjectGraph,
    /// The user's own folder, even if the head was planned from an export.
    pub workspace: Utf8PathBuf,
    pub diff: Diff,
    /// Scoped to this repository.
    pub cache: Cache,
    pub profile: IndexProfile,
    /// The plan may not have seen a file that was saved after this.
    pub started_at: SystemTime,
}

pub fn plan(context: &Context, options: &PlanOptions) -> Result<Plan> {
    plan_with(context, options, || survey_for(context, options))
}

/// For a caller that needed the project graph to choose the base. `of_head` is from [`Survey::of_head`].
pub fn plan_after(context: &Context, of_head: Survey, options: &PlanOptions) -> Result<Plan> {
    if !options.inputs.assumed.is_empty() {
        return plan(context, options);
    }
    plan_with(context, options, || Ok(Survey { diff: context.repository()?.diff(&options.range)?, ..of_head }))
}

fn plan_with(context: &Context, options: &PlanOptions, survey: impl FnOnce() -> Result<Survey>) -> Result<Plan> {
    context.events.phase(Phase::PlanResolution, |notes| {
        if options.refresh {
            index(context, options)?;
        }
        let survey = survey()?;
        let whole = if options.force_full {
            Some(InputReason::ForcedFull)
        } else if options.lacks_green_base {
            Some(InputReason::NoGreenState)
        } else {
            has_nothing_to_compare(&survey, options).then_some(InputReason::NoBase)
        };
        let always_built = if whole.is_some() { built_by_dotnet_test(&survey)? } else { Vec::new() };
        let mut plan = select_from(survey, options)?;
        if let Some(reason) = whole {
            plan.manifest = suite::whole(&plan.manifest, reason);
            plan.manifest.build_projects.extend(always_built);
            plan.manifest.build_projects.sort();
            plan.manifest.build_projects.dedup();
        }
        context.require_cache()?;
        notes.add("changedFiles", plan.manifest.changed_files.len());
        notes.add("projects", plan.graph.projects.len());
        notes.add("testProjects", plan.manifest.test_projects.len());
        notes.add("selections", plan.manifest.selections.len());
        Ok(plan)
    })
}

fn survey_for(context: &Context, options: &PlanOptions) -> Result<Survey> {
    if !options.inputs.assumed.is_empty() {
        let mut survey = Survey::take(context, &without_base(&options.range))?;
        survey.diff.changes = inputs::assumed_changes(&survey, &options.inputs.assumed)?;
        return Ok(survey);
    }
    // A full run compares nothing, and so must work in a clone that has no base.
    if options.force_full && options.range.base_ref.is_none() {
        return Survey::take(context, &without_base(&options.range));
    }
    let survey = Survey::take(context, &options.range)?;
    let Diff { repository, base_commit, head_commit, .. } = &survey.diff;
    if options.range.base_ref.is_none()
        && base_commit == head_commit
        && let Some(before) = repository.commit_before_push(head_commit)?
    {
        return Survey::take(context, &Range { base_ref: Some(before.to_string()), ..options.range.clone() });
    }
    Ok(survey)
}

/// Whether the base that etp chose is the head itself, as on the default branch. An empty plan would then pass off as
/// tested what nobody has tested. A user who names that base vouches for it.
fn has_nothing_to_compare(Survey { diff, .. }: &Survey, options: &PlanOptions) -> bool {
    options.range.base_ref.is_none()
        && options.inputs.assumed.is_empty()
        && diff.base_commit == diff.head_commit
        && diff.changes.is_empty()
}

/// The projects that `dotnet test` builds though no known test needs them. With VSTest those are only the ones that do
/// not evaluate, since any of them may hold tests.
fn built_by_dotnet_test(Survey { diff, graph, solution, buildable, .. }: &Survey) -> Result<Vec<RepoPath>> {
    if solution.is_none() || !GlobalJson::nearest(diff.workspace())?.selects_testing_platform {
        let is_member = |path: &RepoPath| solution.as_ref().is_some_and(|solution| solution.builds(path));
        let is_named_like_tests = |path: &RepoPath| solution.is_none() && path.to_lowercase().contains("test");
        let broken = buildable.iter().map(|&id| &graph[id]).filter(|project| project.failure.is_some());
        let paths = broken.map(|project| project.path.clone());
        return Ok(paths.filter(|path| is_member(path) || is_named_like_tests(path)).collect());
    }
    let needed = graph.closure(graph.ids().filter(|&id| graph[id].is_test()));
    let unneeded = buildable.iter().filter(|id| needed.binary_search(id).is_err());
    Ok(unneeded.map(|&id| graph[id].path.clone()).collect())
}

/// The second half of [`plan`]: gives each change its owners, and finds the tests that reach it.
pub fn select_from(survey: Survey, options: &PlanOptions) -> Result<Plan> {
    let Survey { diff, graph, .. } = &survey;
    let mut found = inputs::gather(&survey, &options.inputs)?;
    let summaries = Summaries::of(&survey);
    inputs::records::apply(&survey, &summaries, &mut found)?;
    let Ownership { mut impact, report: inputs, recompile: recompile_projects } = found;
    let mut manifest = SelectionManifest {
        base_ref: diff.base_ref.clone(),
        head_ref: diff.head_ref.clone(),
        base_commit: diff.base_commit.clone(),
        head_commit: diff.head_commit.clone(),
        dirty: diff.dirty,
        analysis_depth: options.depth,
        graph_fingerprint: graph.fingerprint(),
        changed_files: diff.changes.clone(),
        inputs,
        recompile_projects,
        ..SelectionManifest::default()
    };
    let code = summaries.code_for(&impact)?;
    inputs::namesakes::find(&survey, &code, &manifest.inputs, &mut impact)?;
    let input = select::SelectionInput { graph, impact: &impact, depth: options.depth, code: &code };
    let span = tracing::debug_span!("select");
    // From outside the thread pool, each parallel step would wait for a thread to wake, and then for the way back.
    rayon::scope(|_| span.in_scope(|| select::select(&input, &mut manifest)));
    drop(span);
    ownership::apply_budgets(&options.inputs.budgets, graph, &mut manifest);
    hooks::select_hooked(&survey, &mut manifest)?;
    let is_buildable = |path: &RepoPath| graph.find(path).is_some_and(|id| survey.buildable.binary_search(&id).is_ok());
    manifest.build_projects.retain(is_buildable);
    manifest.inputs.input_notes.extend(survey.notes.iter().cloned());
    let profile = summaries.profile(options.depth);
    let Survey { diff, graph, cache, started_at, .. } = survey;
    // Freeing a large code graph takes as long as loading it.
    rayon::spawn(move || drop(code));
    Ok(Plan { manifest, graph, workspace: diff.repository.workspace().to_owned(), diff, cache, profile, started_at })
}

impl Plan {
    /// Keeps the selection as the checkout's last plan, which `etp explain` and `etp ci build` read when given none.
    /// A command calls this once nothing more will widen or narrow the plan that it shows.
    pub fn remember(&self) {
        last::remember(&self.diff.repository, &self.manifest);
    }

    /// The files of the head, which lie in a temporary export if another commit is checked out.
    pub fn checkout(&self) -> Checkout<'_> {
        Checkout { workspace: self.diff.workspace(), graph: &self.graph, cache: &self.cache }
    }

    /// Whether any test can see code that leaves its output folder, and so may depend on where that lies.
    pub fn tests_may_leave_output(&self) -> bool {
        let summaries = self.summaries();
        let visible = self.graph.closure(self.test_projects());
        visible.into_iter().any(|id| !self.graph[id].is_csharp() || summaries.reads_outside(id))
    }

    /// Into the cache.
    pub fn read_all_code(&self) -> Result<()> {
        self.summaries().fill()
    }

    /// Every test of the workspace. The manifest lists only those of the projects that can see a change.
    pub fn all_tests(&self) -> Result<Vec<TestProject>> {
        let graph = &self.graph;
        let code = self.summaries().load(&graph.closure(self.test_projects()), &Impact::default())?;
        let analysis = Analysis::new(graph, &code, self.manifest.analysis_depth);
        let listed = self.test_projects().map(|id| TestProject {
            path: graph[id].path.clone(),
            targets: graph[id].targets.clone(),
            inventory_complete: analysis.lists_all_tests(id),
            classes: analysis.classes(id),
            hook: graph[id].test_hook.clone(),
        });
        Ok(listed.collect())
    }

    /// Puts those into the manifest, whose projects and target frameworks stay as they are.
    pub fn list_all_tests(&mut self) -> Result<()> {
        for listed in self.all_tests()? {
            if let Some(project) = self.manifest.test_projects.iter_mut().find(|project| project.path == listed.path) {
                project.inventory_complete = listed.inventory_complete;
                project.classes = listed.classes;
            }
        }
        Ok(())
    }

    fn test_projects(&self) -> impl Iterator<Item = ProjectId> {
        self.graph.ids().filter(|&id| self.graph[id].is_test())
    }

    fn summaries(&self) -> Summaries<'_> {
        Summaries::new(&self.diff, &self.graph, &self.cache)
    }
}

/// The project graph and the changes, with no reading of code.
pub fn prepare(context: &Context, options: &PlanOptions) -> Result<PrepareManifest> {
    let survey = Survey::take(context, &options.range)?;
    let Ownership { impact, report, .. } = inputs::gather(&survey, &options.inputs)?;
    context.require_cache()?;
    prepare::manifest(&survey, &context.properties, &impact, report)
}

/// Fills the cache with all that a later plan can need.
pub fn index(context: &Context, options: &PlanOptions) -> Result<(IndexManifest, IndexProfile)> {
    let depth = options.depth;
    let survey = Survey::take(context, &without_base(&options.range))?;
    let summaries = Summaries::of(&survey);
    if depth != AnalysisDepth::FastProject {
        summaries.fill()?;
    }
    context.require_cache()?;
    let manifest = IndexManifest::new(survey.diff.head_commit.clone(), depth, &survey.graph);
    Ok((manifest, summaries.profile(depth)))
}
