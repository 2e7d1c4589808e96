//! Gathers the inputs of a plan and calls the core.

mod caching;
mod doctor;
pub mod inputs;
mod inventory;
mod last;
mod prepare;
pub mod replay;
mod summaries;
pub mod warm;
mod why;

use camino::Utf8PathBuf;

pub use caching::CacheOptions;
pub use doctor::diagnose;
pub use inventory::all_tests;
pub use last::read_selection;
use summaries::Summaries;
pub use why::why;

use crate::{
    formats::{
        index::{IndexManifest, IndexProfile},
        prepare::PrepareManifest,
        selection::{AnalysisDepth, SelectionManifest},
    },
    git::{Diff, Range, Repository},
    model::project::ProjectGraph,
    msbuild::{Dotnet, Evaluator, Properties, Recalled},
    ownership::{self, Ownership},
    select,
    sys::{Cache, Result},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The repository around the current directory, if none.
    pub workspace: Option<Utf8PathBuf>,
    pub range: Range,
    pub depth: AnalysisDepth,
    pub properties: Properties,
    pub cache: CacheOptions,
    pub inputs: inputs::Options,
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
}

/// The changes and the project graph, which every command starts from.
pub struct Survey {
    pub diff: Diff,
    pub graph: ProjectGraph,
    pub evaluator: Evaluator,
    pub cache: Cache,
}

impl Survey {
    pub fn take(options: &Options) -> Result<Self> {
        let repository = Repository::open(options.workspace.as_deref())?;
        let cache = options.cache.open(&repository)?;
        let repository = repository.with_cache(&cache);
        let evaluator = Evaluator::new(Dotnet::locate()?, options.properties.clone(), &cache);
        let mut recalled = Recalled::default();
        let diff = rayon::in_place_scope(|scope| {
            scope.spawn(|_| recalled = evaluator.recall(&repository));
            repository.diff(&options.range)
        })?;
        let graph = evaluator.head(&diff, recalled)?;
        Ok(Self { diff, graph, evaluator, cache })
    }

    /// For commands that compare nothing, and so must work where there is no base.
    pub fn of_head(options: &Options) -> Result<Self> {
        let range =
            Range { base_ref: options.range.head_ref.clone().or(Some("HEAD".to_owned())), ..options.range.clone() };
        Self::take(&Options { range, ..options.clone() })
    }

    /// With the assumed changes in place of the real ones, if there are any.
    fn to_plan(options: &Options) -> Result<Self> {
        if options.inputs.assumed.is_empty() {
            return Self::take(options);
        }
        let mut survey = Self::of_head(options)?;
        survey.diff.changes = inputs::assumed_changes(&survey, &options.inputs.assumed)?;
        Ok(survey)
    }
}

pub fn plan(options: &Options) -> Result<Plan> {
    let plan = trial(Survey::to_plan(options)?, options)?;
    last::remember(&plan.diff.repository, &plan.manifest);
    Ok(plan)
}

/// A plan that is not kept as the checkout's last.
pub fn trial(survey: Survey, options: &Options) -> Result<Plan> {
    let Survey { diff, graph, cache, .. } = &survey;
    let summaries = Summaries::new(diff, graph, cache);
    let mut found = inputs::gather(&survey, &options.inputs)?;
    inputs::records::apply(&survey, &summaries, &mut found)?;
    let Ownership { impact, report: inputs, recompile: recompile_projects } = found;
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
    tracing::debug_span!("select").in_scope(|| {
        select::select(
            &select::SelectionInput { graph, impact: &impact, depth: options.depth, code: &code },
            &mut manifest,
        )
    });
    ownership::apply_budgets(&options.inputs.budgets, graph, &mut manifest);
    let profile = summaries.profile(options.depth);
    let Survey { diff, graph, cache, .. } = survey;
    // Freeing a large code graph takes as long as loading it.
    rayon::spawn(move || drop(code));
    Ok(Plan { manifest, graph, workspace: diff.repository.workspace().to_owned(), diff, cache, profile })
}

/// Whether any test can see code that leaves its output folder, and so may depend on where that lies.
pub fn tests_may_leave_output(Plan { diff, graph, cache, .. }: &Plan) -> bool {
    let (summaries, tests) = (Summaries::new(diff, graph, cache), graph.ids().filter(|&id| graph[id].is_test()));
    graph.closure(tests).into_iter().any(|id| !graph[id].is_csharp() || summaries.reads_outside(id))
}

/// Lists the tests of every test project, and not only of those that the change reaches.
pub fn list_all_tests(Plan { manifest, diff, graph, cache, .. }: &mut Plan) -> Result<()> {
    let (impact, mut listed) = (Default::default(), SelectionManifest::default());
    let tested = graph.closure(graph.ids().filter(|&id| graph[id].is_test()));
    let code = Summaries::new(diff, graph, cache).load(&tested, &impact)?;
    select::select(
        &select::SelectionInput { graph, impact: &impact, depth: manifest.analysis_depth, code: &code },
        &mut listed,
    );
    manifest.test_projects = listed.test_projects;
    Ok(())
}

/// The project graph and the changes, with no reading of code.
pub fn prepare(options: &Options) -> Result<(PrepareManifest, Survey)> {
    let survey = Survey::take(options)?;
    let Ownership { impact, report, .. } = inputs::gather(&survey, &options.inputs)?;
    Ok((prepare::manifest(&survey, options, &impact, report)?, survey))
}

/// Fills the cache with all that a later plan can need.
pub fn index(options: &Options) -> Result<(IndexManifest, IndexProfile, Survey)> {
    let survey = Survey::of_head(options)?;
    let summaries = Summaries::new(&survey.diff, &survey.graph, &survey.cache);
    if options.depth != AnalysisDepth::FastProject {
        summaries.fill()?;
    }
    let profile = summaries.profile(options.depth);
    let manifest = IndexManifest::new(survey.diff.head_commit.clone(), options.depth, &survey.graph);
    Ok((manifest, profile, survey))
}
