//! What MSBuild's decisions about a project rest on, and whether that is still so.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::{ZonedDateTime, tz::TimeZone};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::{
    build::{Builder, freshness::Inputs},
    git::{self, Tree},
    model::{Pattern, RepoPath, project::Project},
    msbuild::{self, Given, Solution},
    sys::{FileHashes, Stamp, quick_hash},
};

/// The variables that `dotnet`, MSBuild, NuGet and the compiler read in their own code start with one of these.
const TOOL_VARIABLES: [&str; 9] =
    ["DOTNET_", "MSBUILD", "NUGET_", "ROSLYN", "HOME", "USERPROFILE", "APPDATA", "LANG", "LC_ALL"];
/// What builds and test runs write. A repository may have failed to ignore them.
const OUTPUT_FOLDERS: [&str; 3] = ["bin", "obj", "TestResults"];

/// One project of a build, as the caller sees it now.
pub struct Subject<'a> {
    pub inputs: &'a Inputs<'a>,
    /// The files that git does not ignore.
    pub tree: &'a Tree,
    /// The hash of the changes for which the plan asks for a clean build of it, if it does.
    pub cause_to_clean: Option<u128>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Premises {
    /// From [`Present::build_settings`] or [`Present::restore_settings`].
    pub settings: u128,
    pub environment: u128,
    /// None if the build does not read git.
    pub git: Option<u128>,
    pub files: Vec<Watched>,
    /// Wildcards that targets name, each with the hash of the paths that it matched.
    pub listings: Vec<(Pattern, u128)>,
}

/// A file as it was. One that did not exist has no state.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watched {
    pub path: Utf8PathBuf,
    pub by: Aspect,
    pub state: Option<u128>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Aspect {
    Content,
    /// For files that are large and rarely change, and for those whose times MSBuild compares.
    Stamp,
    Existence,
}

impl Premises {
    pub fn hash(&self) -> u128 {
        quick_hash(self)
    }
}

/// The checkout and the environment, as they are now.
pub struct Present<'a> {
    workspace: &'a Utf8Path,
    pub hashes: &'a FileHashes,
    projects: BTreeMap<RepoPath, ProjectState>,
    pub environment: u128,
}

#[derive(PartialEq)]
struct ProjectState {
    build_settings: u128,
    restore_settings: u128,
    git: Option<u128>,
}

impl<'a> Present<'a> {
    pub fn read(
        builder: &Builder<'a>,
        solution: Option<&Solution>,
        subjects: &[Subject],
        variables: &BTreeSet<String>,
        hashes: &'a FileHashes,
    ) -> Self {
        let workspace = builder.workspace;
        let properties = builder.global_properties();
        // A project in a submodule takes its version from that.
        let work_tree = |subject: &Subject| {
            let file = subject.inputs.project.path.under(workspace);
            file.ancestors().skip(1).find(|folder| folder.join(".git").exists()).map(Utf8Path::to_owned)
        };
        let work_trees = Vec::from_iter(subjects.iter().map(work_tree));
        let distinct = BTreeSet::from_iter(work_trees.iter().flatten());
        let git_states = BTreeMap::from_iter(distinct.into_iter().map(|root| (root, git::version_state(root))));

        let read = |(subject, work_tree): (&Subject, &Option<Utf8PathBuf>)| {
            let project = subject.inputs.project;
            let given = Given::of(workspace, solution, &project.path, &properties);
            let files = (subject.inputs.hash_but_for_source_text(), neighbours(subject, workspace, hashes));
            let state = ProjectState {
                build_settings: quick_hash(&(project, &given, files, subject.cause_to_clean)),
                restore_settings: quick_hash(&(&given, restore_settings(project, workspace, hashes))),
                git: work_tree.as_ref().and_then(|root| git_states[root]),
            };
            (project.path.clone(), state)
        };
        let projects = subjects.par_iter().zip(&work_trees).map(read).collect();
        Self { workspace, hashes, projects, environment: environment(variables) }
    }

    pub fn build_settings(&self, project: &RepoPath) -> Option<u128> {
        self.projects.get(project).map(|state| state.build_settings)
    }

    pub fn restore_settings(&self, project: &RepoPath) -> Option<u128> {
        self.projects.get(project).map(|state| state.restore_settings)
    }

    pub fn git(&self, project: &RepoPath) -> Option<u128> {
        self.projects.get(project)?.git
    }

    pub fn has_same_projects(&self, other: &Self) -> bool {
        self.projects == other.projects
    }

    pub fn watch(&self, path: Utf8PathBuf, by: Aspect) -> Watched {
        Watched { state: self.state(&path, by), path, by }
    }

    pub fn holds(&self, watched: &Watched) -> bool {
        self.state(&watched.path, watched.by) == watched.state
    }

    /// Whether both files exist, and have the same content.
    pub fn is_copy(&self, source: &Utf8Path, copy: &Utf8Path) -> bool {
        self.hashes.of(source).is_some_and(|hash| self.hashes.of(copy) == Some(hash))
    }

    fn state(&self, path: &Utf8Path, by: Aspect) -> Option<u128> {
        match by {
            Aspect::Content => self.hashes.of(path),
            Aspect::Stamp => Stamp::of(path).map(|stamp| quick_hash(&stamp)),
            Aspect::Existence => path.exists().then_some(0),
        }
    }

    pub fn listing(&self, pattern: &Pattern) -> u128 {
        quick_hash(&BTreeSet::from_iter(msbuild::matches(pattern, &[], self.workspace)))
    }

    /// Takes each project with its premises and its present settings. Files that several share are looked at once.
    pub fn check(&self, all: &[(&RepoPath, &Premises, Option<u128>)]) -> Result<(), Doubt> {
        let mut seen = FxHashSet::default();
        let mut files = Vec::new();
        for &(project, premises, settings) in all {
            if settings != Some(premises.settings) {
                return Err(format!("the settings or the files of {project} have changed"));
            }
            if premises.environment != self.environment {
                return Err("an environment variable that the build reads has changed".to_owned());
            }
            if premises.git.is_some() && premises.git != self.git(project) {
                return Err(format!("{project} takes its version from git, where the head or a tag has moved"));
            }
            if let Some((pattern, _)) = premises.listings.iter().find(|(it, hash)| self.listing(it) != *hash) {
                return Err(format!("{pattern} matches other files"));
            }
            files.extend(premises.files.iter().filter(|file| seen.insert((file.path.as_str(), file.by, file.state))));
        }
        match files.par_iter().find_any(|file| !self.holds(file)) {
            Some(file) => Err(format!("{} has changed", file.path)),
            None => Ok(()),
        }
    }
}

/// The year counts because a copyright notice may be made from it.
pub fn environment(variables: &BTreeSet<String>) -> u128 {
    let is_read = |name: &str| variables.contains(name) || TOOL_VARIABLES.iter().any(|start| name.starts_with(start));
    let read = env::vars_os().filter(|(name, _)| is_read(&name.to_string_lossy().to_ascii_uppercase()));
    let now = ZonedDateTime::now();
    quick_hash(&(BTreeSet::from_iter(read), now.year(), now.with_time_zone(TimeZone::UTC).year()))
}

/// The other files in a project's folder. The SDK and packages read many by convention, such as testconfig.json.
fn neighbours(subject: &Subject, workspace: &Utf8Path, hashes: &FileHashes) -> u128 {
    let folder = subject.inputs.project.path.folder();
    let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let files = &subject.tree.files;
    let first = files.partition_point(|file| file.path.as_str() < start.as_str());
    let within = files[first..].iter().map(|file| &file.path).take_while(|path| path.starts_with(&start));
    let is_output = |path: &RepoPath| path[start.len()..].split('/').any(|step| OUTPUT_FOLDERS.contains(&step));
    let others = within.filter(|path| !path.has_extension("cs") && !is_output(path));
    quick_hash(&Vec::from_iter(others.map(|path| (path, hashes.of(&path.under(workspace))))))
}

fn restore_settings(project: &Project, workspace: &Utf8Path, hashes: &FileHashes) -> u128 {
    let probed = project.probes.iter().filter_map(Pattern::literal);
    let files = project.imports.iter().chain(probed).chain([&project.path]);
    let files = Vec::from_iter(files.map(|path| (path, hashes.of(&path.under(workspace)))));
    let uses = (&project.references, &project.packages, &project.pinned_packages);
    quick_hash(&(files, uses, &project.targets, &project.properties))
}
