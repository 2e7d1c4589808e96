//! The affected projects as a list that other tools take.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{kinds::lies_in, solution::Solution};
use crate::{
    formats::selection::SelectionManifest,
    model::{RepoPath, codes, project::ProjectGraph},
    sys::{Encoding, Error, Result, encode_document},
};

const TRAVERSAL_SDK: &str = "Microsoft.Build.Traversal/4.1.82";

codes! {
    pub enum ListFormat {
        /// One path a line
        Text = "text",
        /// An array of objects
        Json = "json",
        /// A solution filter
        Slnf = "slnf",
        /// A project for the Microsoft.Build.Traversal SDK
        Traversal = "traversal",
    }
}

pub struct Listing<'a> {
    graph: &'a ProjectGraph,
    manifest: &'a SelectionManifest,
    projects: BTreeSet<&'a RepoPath>,
}

impl<'a> Listing<'a> {
    /// The affected projects and those with a selected test; if asked, also all that these reference.
    pub fn new(graph: &'a ProjectGraph, manifest: &'a SelectionManifest, with_dependencies: bool) -> Self {
        let selected = manifest.selections.iter().map(|selection| &selection.project_path);
        let mut projects: BTreeSet<_> = manifest.affected_projects.iter().chain(selected).collect();
        if with_dependencies {
            let closure = graph.closure(projects.iter().filter_map(|path| graph.find(path)));
            projects.extend(closure.into_iter().map(|id| &graph[id].path));
        }
        Self { graph, manifest, projects }
    }

    pub fn text(&self) -> String {
        self.projects.iter().map(|path| format!("{path}\n")).collect()
    }

    pub fn json(&self) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "PascalCase")]
        struct Row<'a> {
            name: &'a str,
            path: &'a str,
            is_test: bool,
            has_selected_tests: bool,
        }
        let selected: BTreeSet<_> = self.manifest.selections.iter().map(|selection| &selection.project_path).collect();
        let rows = self.projects.iter().map(|&path| Row {
            name: path.file_stem(),
            path,
            is_test: self.graph.find(path).is_some_and(|id| self.graph[id].is_test()),
            has_selected_tests: selected.contains(path),
        });
        json_text(&rows.collect::<Vec<_>>())
    }

    /// `locate` gives the way from the folder of the written file to a path of the workspace.
    pub fn traversal(&self, locate: impl Fn(&RepoPath) -> RepoPath) -> String {
        let item = |path: &&RepoPath| format!("    <ProjectReference Include=\"{}\" />\n", item_spec(&locate(path)));
        let items: String = self.projects.iter().map(item).collect();
        format!("<Project Sdk=\"{TRAVERSAL_SDK}\">\n  <ItemGroup>\n{items}  </ItemGroup>\n</Project>\n")
    }

    /// The filter, and the projects that it leaves out because the solution does not hold them.
    pub fn filter(
        &self,
        solution: &RepoPath,
        content: &[u8],
        locate: impl Fn(&RepoPath) -> RepoPath,
    ) -> Result<(String, Vec<&'a RepoPath>)> {
        let parsed = Solution::parse(solution, content).map_err(|problem| {
            Error::file(solution.as_str(), format!("{problem}; mend it, or name another with --solution"))
        })?;
        let mut inside = Vec::new();
        let mut outside = Vec::new();
        for &path in &self.projects {
            match parsed.members.keys().find(|member| member.eq_ignore_ascii_case(path)) {
                // MSBuild takes only these slashes on every system.
                Some(member) => {
                    inside.push(RepoPath::between(solution.folder().into(), member.as_str().into()).replace('/', "\\"))
                }
                None => outside.push(path),
            }
        }
        let filter = serde_json::json!({ "solution": { "path": locate(solution), "projects": inside } });
        Ok((json_text(&filter), outside))
    }

    /// The one .sln or .slnx nearest the top of the workspace.
    pub fn default_solution<'f>(files: impl Iterator<Item = &'f RepoPath>) -> Result<&'f RepoPath> {
        let is_whole = |path: &&RepoPath| path.has_extension("sln") || path.has_extension("slnx");
        let mut solutions: Vec<_> = files.filter(is_whole).filter(|path| lies_in(path, "")).collect();
        let depth = |path: &&RepoPath| path.matches('/').count();
        let least = solutions.iter().map(depth).min();
        solutions.retain(|path| Some(depth(path)) == least);
        match solutions[..] {
            [only] => Ok(only),
            [] => Err(Error::usage("a solution filter needs a solution, and there is none; use --format traversal")),
            [first, second, ..] => {
                Err(Error::usage(format!("{first} and {second} are both solutions; choose one with --solution")))
            }
        }
    }
}

fn json_text(value: &impl Serialize) -> String {
    String::from_utf8_lossy(&encode_document(Encoding::Json, value)).into_owned()
}

/// MSBuild's own escapes serve for XML's special characters too.
fn item_spec(path: &str) -> String {
    let escaped = |c: char| if "%$@;'*?&<>\"".contains(c) { format!("%{:02X}", c as u32) } else { c.to_string() };
    path.chars().map(escaped).collect()
}
