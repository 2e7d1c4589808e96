//! Every test of a workspace. A plan lists only those of the projects that can see a change.

use super::{Plan, summaries::Summaries};
use crate::{
    formats::{inputs::Impact, selection::TestProject},
    select::Analysis,
    sys::Result,
};

pub fn all_tests(Plan { manifest, graph, diff, cache, .. }: &Plan) -> Result<Vec<TestProject>> {
    let tests = Vec::from_iter(graph.ids().filter(|&id| graph[id].is_test()));
    let code = Summaries::new(diff, graph, cache).load(&graph.closure(tests.iter().copied()), &Impact::default())?;
    let analysis = Analysis::new(graph, &code, manifest.analysis_depth);
    let listed = tests.into_iter().map(|id| TestProject {
        path: graph[id].path.clone(),
        targets: graph[id].targets.clone(),
        inventory_complete: analysis.lists_all_tests(id),
        classes: analysis.classes(id),
    });
    Ok(listed.collect())
}
