//! The changes and the project graph, which every plan and every question about the code starts from.

use crate::{
    git::{Diff, Range},
    model::project::ProjectGraph,
    msbuild::{Evaluator, Recalled},
    pipeline::Context,
    report::summary,
    sys::{Cache, Result},
};

pub struct Survey {
    pub diff: Diff,
    pub graph: ProjectGraph,
    pub evaluator: Evaluator,
    pub cache: Cache,
}

impl Survey {
    pub fn take(context: &Context, range: &Range) -> Result<Self> {
        let repository = context.repository()?;
        let evaluator = Evaluator::new(context.dotnet()?.clone(), context.properties.clone(), &context.cache);
        let mut recalled = Recalled::default();
        let diff = rayon::in_place_scope(|scope| {
            scope.spawn(|_| recalled = evaluator.recall(repository));
            repository.diff(range)
        })?;
        let graph = evaluator.head(&diff, recalled)?;
        warn_of_failures(context, &graph);
        Ok(Self { diff, graph, evaluator, cache: context.cache.clone() })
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
