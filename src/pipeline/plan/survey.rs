//! The changes and the project graph, which every plan and every question about the code starts from.

use std::time::SystemTime;

use super::read_ahead::ReadAhead;
use crate::{
    git::{Diff, Range},
    model::project::{ProjectGraph, ProjectId},
    msbuild::{Evaluator, Recalled, Solution},
    pipeline::Context,
    report::summary,
    sys::{Cache, Result},
};

pub struct Survey {
    pub diff: Diff,
    pub graph: ProjectGraph,
    pub evaluator: Evaluator,
    pub cache: Cache,
    pub started_at: SystemTime,
    pub solution: Option<Solution>,
    /// The projects that a run may build, sorted. The solution and the user's paths leave out the others.
    pub buildable: Vec<ProjectId>,
    /// What the user should know of the solution.
    pub notes: Vec<String>,
    pub(super) read_ahead: ReadAhead,
}

impl Survey {
    pub fn take(context: &Context, range: &Range) -> Result<Self> {
        let started_at = SystemTime::now();
        let repository = context.repository()?;
        let evaluator = Evaluator::new(context.dotnet()?.clone(), context.properties.clone(), &context.cache);
        let mut recalled = Recalled::default();
        let read_ahead = ReadAhead::default();
        let diff = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                recalled = evaluator.recall(repository);
                read_ahead.start(&context.cache, recalled.projects());
            });
            repository.diff(range)
        })?;
        let mut graph = evaluator.head(&diff, recalled)?;
        warn_of_failures(context, &graph);

        let mut notes = Vec::new();
        let chosen = Solution::choose(diff.workspace(), &context.properties);
        let opened = chosen.map(|path| Solution::open(diff.workspace(), &path, &context.properties)).transpose();
        let solution = opened.unwrap_or_else(|error| {
            notes.push(format!("projects are built without a solution: {error}"));
            None
        });
        for project in context.scope.drop_tests(&mut graph, solution.as_ref())? {
            notes.push(format!("the solution does not build {project}, so its tests are left out"));
        }
        let buildable = context.scope.buildable(&graph, solution.as_ref());
        let cache = context.cache.clone();
        Ok(Self { diff, graph, evaluator, cache, started_at, solution, buildable, notes, read_ahead })
    }

    /// Of the checkout as it is, for commands that compare nothing and so must work where there is no base.
    pub fn of_head(context: &Context) -> Result<Self> {
        Self::take(context, &without_base(&Range::default()))
    }
}

/// The same head, compared with itself.
pub(super) fn without_base(range: &Range) -> Range {
    let head = range.head_ref.clone().unwrap_or_else(|| "HEAD".to_owned());
    Range { base_ref: Some(head), ..range.clone() }
}

fn warn_of_failures(context: &Context, graph: &ProjectGraph) {
    let failures = graph.projects.iter().filter_map(|project| {
        let first_line = project.failure.as_ref()?.lines().next().unwrap_or_default();
        Some(format!("{}: {first_line}", project.path))
    });
    let text = summary::section("these projects do not evaluate", failures);
    if !text.is_empty() {
        context.events.warn(text.trim());
    }
}
