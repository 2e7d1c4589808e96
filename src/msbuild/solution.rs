//! The solution that projects are evaluated and built through, and the global properties that this gives them.

use std::{collections::BTreeMap, env};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use super::{Properties, is_project_file, property, response_file, set_property};
use crate::{
    model::RepoPath,
    ownership::{self, ANY_CPU, Configuration},
    sys::{self, Error, Result},
};

/// The global property that holds the user's choice: a path from the workspace, or nothing for no solution. As a
/// property it reaches every later stage, and every fingerprint, along with the others.
pub const SOLUTION_PROPERTY: &str = "EtpSolution";

/// A solution, in the one configuration that the properties choose.
#[derive(Clone, Debug)]
pub struct Solution {
    /// It may be a filter.
    pub path: RepoPath,
    /// The .sln or .slnx file.
    whole: Utf8PathBuf,
    /// By path in lower case, since a solution that was written on Windows may spell it otherwise.
    members: BTreeMap<String, Member>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub path: RepoPath,
    /// None if the solution lacks the configuration that was asked for.
    pub configuration: Option<Configuration>,
    pub is_built: bool,
    /// Whether it gets what it would get outside the solution too.
    pub has_plain_configuration: bool,
    pub build_dependencies: Vec<RepoPath>,
}

/// The global properties that a build gives one project.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Given {
    pub properties: Properties,
    /// Whether the user chose the configuration. If only a solution did, a plan must hold for the others too.
    pub is_configuration_fixed: bool,
}

pub fn is_solution_file(path: &RepoPath) -> bool {
    ownership::Solution::is_solution(path)
}

/// The file that `dotnet test` takes when it is given this folder. None if there are several, or none.
pub fn sole_entry(workspace: &Utf8Path, folder: &RepoPath) -> Option<RepoPath> {
    let files = files_in(workspace, folder);
    let kinds: [fn(&RepoPath) -> bool; 3] =
        [is_whole_solution, is_project_file, |file: &RepoPath| file.has_extension("slnf")];
    for is_of_kind in kinds {
        match Vec::from_iter(files.iter().filter(|file| is_of_kind(file)))[..] {
            [] => {}
            [only] => return Some(only.clone()),
            _ => return None,
        }
    }
    None
}

fn is_whole_solution(file: &RepoPath) -> bool {
    file.has_extension("sln") || file.has_extension("slnx")
}

fn files_in(workspace: &Utf8Path, folder: &RepoPath) -> Vec<RepoPath> {
    let entries = folder.under(workspace).read_dir_utf8().into_iter().flatten().flatten();
    entries.map(|entry| RepoPath::new(&format!("{folder}/{}", entry.file_name()))).collect()
}

impl Solution {
    /// The file that the user named, else the one at the top of the workspace, else the only one a folder further down.
    pub fn choose(workspace: &Utf8Path, properties: &Properties) -> Option<RepoPath> {
        if let Some(named) = property(properties, SOLUTION_PROPERTY) {
            return (!named.is_empty()).then(|| RepoPath::new(named));
        }
        let top = files_in(workspace, &RepoPath::default());
        if top.iter().any(|file| is_solution_file(file) || is_project_file(file)) {
            return sole_entry(workspace, &RepoPath::default()).filter(is_solution_file);
        }
        let folders = top.iter().filter(|name| !name.starts_with('.'));
        let mut below = folders.flat_map(|folder| files_in(workspace, folder)).filter(is_whole_solution);
        let first = below.next();
        first.filter(|_| below.next().is_none())
    }

    /// The chosen solution. One that cannot be read counts as none; [`Self::open`] tells why.
    pub fn find(workspace: &Utf8Path, properties: &Properties) -> Option<Self> {
        Self::open(workspace, &Self::choose(workspace, properties)?, properties).ok()
    }

    pub fn open(workspace: &Utf8Path, path: &RepoPath, properties: &Properties) -> Result<Self> {
        let named = parse(workspace, path)?;
        let whole_path = named.filtered.as_ref().unwrap_or(path);
        let filtered = named.filtered.as_ref().map(|whole| parse(workspace, whole)).transpose()?;
        let whole = filtered.as_ref().unwrap_or(&named);

        let by_default = response_file::properties(&RepoPath::new(path.folder()).under(workspace));
        let asked = |name: &str| {
            let given = property(properties, name).or(property(&by_default, name));
            given.map(str::to_owned).or(env::var(name).ok()).filter(|value| !value.is_empty())
        };
        let build_type = asked("Configuration");
        let platform = asked("Platform");
        let chosen = Configuration::choose(&whole.configurations, build_type.as_deref(), platform.as_deref());
        let plain =
            Configuration::new(build_type.as_deref().unwrap_or("Debug"), platform.as_deref().unwrap_or(ANY_CPU));

        let mut members = BTreeMap::new();
        for (member, entry) in &whole.members {
            let mapping = chosen.map(|chosen| chosen.map(&entry.rules));
            let passes_filter = filtered.is_none() || named.members.keys().any(|it| it.eq_ignore_ascii_case(member));
            let member = Member {
                path: member.clone(),
                is_built: passes_filter && mapping.as_ref().is_none_or(|mapping| mapping.is_built),
                has_plain_configuration: mapping.as_ref().is_none_or(|mapping| mapping.configuration == plain),
                configuration: mapping.map(|mapping| mapping.configuration),
                build_dependencies: entry.build_dependencies.iter().cloned().collect(),
            };
            members.insert(member.path.to_lowercase(), member);
        }
        Ok(Self { path: path.clone(), whole: whole_path.under(workspace), members })
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.values()
    }

    pub fn member(&self, project: &RepoPath) -> Option<&Member> {
        self.members.get(&project.to_lowercase())
    }

    pub fn builds(&self, project: &RepoPath) -> bool {
        self.member(project).is_some_and(|member| member.is_built)
    }

    /// What MSBuild tells each project of the solution that it is built through.
    pub fn properties(&self) -> [(&'static str, String); 6] {
        let file = &self.whole;
        [
            ("BuildingSolutionFile", "true".to_owned()),
            ("SolutionDir", file.parent().unwrap_or(file).join("").into_string()),
            ("SolutionExt", format!(".{}", file.extension().unwrap_or_default())),
            ("SolutionFileName", file.file_name().unwrap_or_default().to_owned()),
            ("SolutionName", file.file_stem().unwrap_or_default().to_owned()),
            ("SolutionPath", file.to_string()),
        ]
    }

    /// The project's own `Configuration` and `Platform`, if the solution decides them.
    pub fn mapped_properties(&self, project: &RepoPath) -> Vec<(&'static str, &str)> {
        match self.member(project).and_then(|member| member.configuration.as_ref()) {
            Some(own) => vec![("Configuration", own.build_type.as_str()), ("Platform", own.platform.as_str())],
            None => Vec::new(),
        }
    }
}

fn parse(workspace: &Utf8Path, path: &RepoPath) -> Result<ownership::Solution> {
    let file = path.under(workspace);
    if !is_solution_file(path) || !file.is_file() {
        let fault = if file.exists() { "is not a solution" } else { "does not exist" };
        return Err(Error::usage(format!("{path} {fault}; name a .sln, .slnx or .slnf file with --solution")));
    }
    ownership::Solution::parse(path, &sys::read(&file)?)
        .map_err(|problem| Error::file(path.as_str(), format!("{problem}; mend it, or name another with --solution")))
}

/// The file that MSBuild is started on to build a project: its solution, or else the project itself.
pub fn entry_file<'a>(solution: Option<&'a Solution>, project: &'a RepoPath) -> &'a RepoPath {
    solution.filter(|solution| solution.member(project).is_some()).map_or(project, |solution| &solution.path)
}

impl Given {
    pub fn of(workspace: &Utf8Path, solution: Option<&Solution>, project: &RepoPath, requested: &Properties) -> Self {
        let solution = solution.filter(|solution| solution.member(project).is_some());
        let mut properties = Properties::new();
        for (name, value) in solution.into_iter().flat_map(Solution::properties) {
            set_property(&mut properties, name, &value.replace('%', "%25").replace(';', "%3B"));
        }
        let folder = RepoPath::new(entry_file(solution, project).folder()).under(workspace);
        for (name, value) in response_file::properties(&folder).iter().chain(requested) {
            set_property(&mut properties, name, value);
        }
        let is_configuration_fixed = property(&properties, "Configuration").is_some();
        for (name, value) in solution.into_iter().flat_map(|solution| solution.mapped_properties(project)) {
            set_property(&mut properties, name, value);
        }
        Self { properties, is_configuration_fixed }
    }

    /// The same in every checkout of a repository, whose top is `root`.
    pub(super) fn portable_hash(&self, root: &Utf8Path) -> u128 {
        let portable = self.properties.iter().map(|(name, value)| (name, value.replace(root.as_str(), "")));
        sys::quick_hash(&(Vec::from_iter(portable), self.is_configuration_fixed))
    }
}
