//! What a solution, and the paths that the user named, leave out of a run.

use camino::{Utf8Path, Utf8PathBuf};

use super::plan::inputs::{in_workspace, locate};
use crate::{
    model::{
        RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    msbuild::{self, Properties, SOLUTION_PROPERTY, Solution},
    sys::{Error, Result},
};

/// The projects that a run is limited to. The default has no limit.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Project files and folders.
    limits: Option<Vec<RepoPath>>,
}

impl Scope {
    /// Whether a word of a command line names a folder that exists, a project or a solution.
    pub fn is_path(word: &str) -> bool {
        let name = RepoPath::new(word);
        Utf8Path::new(word).is_dir() || msbuild::is_project_file(&name) || msbuild::is_solution_file(&name)
    }

    /// Reads `paths` as `dotnet test` does, and records in `properties` which solution applies.
    pub(super) fn resolve(
        workspace: &Utf8Path,
        solution: Option<&Utf8Path>,
        paths: &[Utf8PathBuf],
        properties: &mut Properties,
    ) -> Result<Self> {
        let mut limits = Vec::new();
        let mut chosen = None;
        for typed in paths {
            let path = from_workspace(typed, workspace)?;
            let file = path.under(workspace);
            if !file.exists() {
                return Err(Error::usage(format!("{typed} does not exist; name a project, a solution or a folder")));
            }
            let path = if file.is_dir() { msbuild::sole_entry(workspace, &path).unwrap_or(path) } else { path };
            if msbuild::is_solution_file(&path) {
                let listed = Solution::open(workspace, &path, properties)?;
                limits.extend(listed.members().filter(|member| member.is_built).map(|member| member.path.clone()));
                if let Some(other) = chosen.replace(path.clone()).filter(|other| *other != path) {
                    return Err(Error::usage(format!("{other} and {path} are both solutions; test one at a time")));
                }
            } else {
                limits.push(path);
            }
        }
        if let Some(typed) = solution {
            let path = from_workspace(typed, workspace)?;
            Solution::open(workspace, &path, properties)?;
            chosen = Some(path);
        }
        // `dotnet test` builds a project that it is given without any solution.
        let names_only_projects = !paths.is_empty() && limits.iter().all(msbuild::is_project_file);
        if let Some(path) = chosen.or(names_only_projects.then(RepoPath::default)) {
            msbuild::set_property(properties, SOLUTION_PROPERTY, &path);
        }
        Ok(Self { limits: (!paths.is_empty()).then_some(limits) })
    }

    fn holds(&self, project: &RepoPath) -> bool {
        let covers = |limit: &RepoPath| {
            limit.eq_ignore_ascii_case(project) || Utf8Path::new(project.as_str()).starts_with(limit.as_str())
        };
        self.limits.as_ref().is_none_or(|limits| limits.iter().any(covers))
    }

    /// Makes plain projects of the test projects that are out of scope, or that the solution marks as not built.
    /// Returns the latter, since the user may not expect them to be left out.
    pub(super) fn drop_tests(&self, graph: &mut ProjectGraph, solution: Option<&Solution>) -> Result<Vec<RepoPath>> {
        if self.limits.is_some() && !graph.projects.iter().any(|project| project.is_test() && self.holds(&project.path))
        {
            return Err(Error::usage(
                "a word that names a folder or a project is taken for a path, and these paths hold no test project; name \
                 others, or for tests of that name use --filter",
            ));
        }
        let mut not_built = Vec::new();
        for project in graph.projects.iter_mut().filter(|project| project.is_test()) {
            let is_wanted = self.holds(&project.path);
            let is_built = solution.and_then(|it| it.member(&project.path)).is_none_or(|member| member.is_built);
            if is_wanted && is_built {
                continue;
            }
            if is_wanted {
                not_built.push(project.path.clone());
            }
            project.test_hook = None;
            for target in &mut project.targets {
                target.runner = None;
            }
        }
        Ok(not_built)
    }

    /// The projects that a run of every test may build: the tests, the solution's own, and all that these reference.
    pub(super) fn buildable(&self, graph: &ProjectGraph, solution: Option<&Solution>) -> Vec<ProjectId> {
        let is_root = |&id: &ProjectId| {
            let path = &graph[id].path;
            graph[id].is_test() || (self.holds(path) && solution.is_none_or(|solution| solution.builds(path)))
        };
        graph.closure(graph.ids().filter(is_root))
    }
}

fn from_workspace(typed: &Utf8Path, workspace: &Utf8Path) -> Result<RepoPath> {
    in_workspace(&locate(typed, workspace), workspace)
}
