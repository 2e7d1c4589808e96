//! Tools that a build reaches through a solution: one that it builds, or its own, which has the tool built first.

use std::collections::BTreeSet;

use super::{
    OwnershipQuery, Side, Solution,
    build_files::BuildFiles,
    scripts::{Scripts, word_for, words},
    tools::{Consumers, named_by_targets, patterns_in_targets},
};
use crate::{
    model::{RepoPath, project::ProjectId},
    sys::Result,
};

pub fn add(request: &OwnershipQuery, files: &BuildFiles, scripts: &Scripts, consumers: &mut Consumers) -> Result<()> {
    let OwnershipQuery { graph, revisions, .. } = *request;
    let has_targets = |id: ProjectId| patterns_in_targets(&graph[id]).next().is_some();
    for (user, tool) in revisions.build_dependencies() {
        let (Some(user), Some(tool)) = (find(request, &user), find(request, &tool)) else { continue };
        // Without a step of its own, a build has no way to use what it does not reference.
        if !graph.closure([user]).contains(&tool) && (has_targets(user) || files.run_programs(user, "")?) {
            consumers.entry(tool).or_default().insert(user);
        }
    }
    let users = Vec::from_iter(graph.ids().filter(|&id| has_targets(id)));
    if users.is_empty() {
        return Ok(());
    }
    let solutions = Vec::from_iter(revisions.files().into_iter().filter(Solution::is_solution));
    for user in users {
        let texts = scripts.texts_from(named_by_targets(&graph[user]));
        let spelled: BTreeSet<&str> = texts.iter().flat_map(|(_, text)| words(text)).collect();
        for path in &solutions {
            // `dotnet build` also takes the folder of a solution.
            let folder = RepoPath::new(path.folder());
            let is_named =
                patterns_in_targets(&graph[user]).any(|it| it.matches(path) || it.literal() == Some(&folder));
            if !is_named && !spelled.contains(&*word_for(path)) && !spelled.contains(&*word_for(&folder)) {
                continue;
            }
            let bytes = revisions.read(Side::Head, path)?.unwrap_or_default();
            let members = Solution::parse(path, &bytes).unwrap_or_default().members;
            let members = Vec::from_iter(members.keys().filter_map(|member| find(request, member)));
            // A build that built its own solution would never end, so it names that one for another purpose.
            for &tool in members.iter().filter(|_| !members.contains(&user)) {
                consumers.entry(tool).or_default().insert(user);
            }
        }
    }
    Ok(())
}

/// A solution that was written on Windows may spell a path in another letter case.
fn find(request: &OwnershipQuery, path: &RepoPath) -> Option<ProjectId> {
    let graph = request.graph;
    graph.find(path).or_else(|| graph.ids().find(|&id| graph[id].path.eq_ignore_ascii_case(path)))
}
