//! `etp plan --format`: the affected projects, with paths that hold where the list is put.

use camino::Utf8Path;

use super::{in_workspace, locate};
use crate::{
    model::RepoPath,
    ownership::{ListFormat, Listing},
    pipeline::plan::Plan,
    sys::{Error, Result},
};

pub struct ListOptions<'a> {
    pub format: ListFormat,
    pub with_dependencies: bool,
    pub solution: Option<&'a Utf8Path>,
    /// Standard output, if none.
    pub file: Option<&'a Utf8Path>,
}

/// The text, and the projects that a solution filter cannot hold because its solution lacks them.
pub fn render<'a>(plan: &'a Plan, options: &ListOptions) -> Result<(String, Vec<&'a RepoPath>)> {
    let listing = Listing::new(&plan.graph, &plan.manifest, options.with_dependencies);
    let written = in_workspace(options.file.unwrap_or("list".into()), &plan.workspace)?;
    let folder = plan.workspace.join(written.folder());
    let from_list = |path: &RepoPath| RepoPath::between(&folder, &plan.workspace.join(path.as_str()));
    let text = match options.format {
        ListFormat::Text => listing.text(),
        ListFormat::Json => listing.json(),
        ListFormat::Traversal => listing.traversal(from_list),
        ListFormat::Slnf => {
            let solution = match options.solution {
                Some(file) => in_workspace(&locate(file, &plan.workspace), &plan.workspace)?,
                None => Listing::default_solution(plan.diff.head.files.iter().map(|file| &file.path))?.clone(),
            };
            let missing =
                || Error::usage(format!("{solution} does not exist; name a .sln or .slnx file with --solution"));
            return listing.filter(&solution, &plan.diff.read_head(&solution)?.ok_or_else(missing)?, from_list);
        }
    };
    Ok((text, Vec::new()))
}
