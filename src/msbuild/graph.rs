use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    sync::Mutex,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::{
    Dotnet, Given, GlobalJson, Properties, RESPONSE_FILE, Sdk, Solution,
    entries::Entries,
    entry_file,
    evaluation::{Evaluated, Report, sorted},
    host, listing,
    probe::{Probe, WorkspaceLocation},
    property, runners, set_property,
};
use crate::{
    git::{Diff, Repository, Tree},
    model::{
        Pattern, RepoPath,
        project::{Project, ProjectGraph, TestPlatform},
        test_start::TestMode,
    },
    report::progress::Progress,
    sys::{self, Cache, Result},
};

/// The code that decides what a cached result holds and means. Results outlive every other change to etp.
const FORMAT: [&str; 8] = [
    include_str!("../model/project.rs"),
    include_str!("../model/test_start.rs"),
    include_str!("entries.rs"),
    include_str!("evaluation.rs"),
    include_str!("graph.rs"),
    include_str!("probe.rs"),
    include_str!("runners.rs"),
    include_str!("symbols.rs"),
];

/// Other kinds of project join the graph only when one of these references them.
pub fn is_project_file(path: &RepoPath) -> bool {
    ["csproj", "fsproj", "vbproj"].iter().any(|extension| path.has_extension(extension))
}

pub struct Evaluator {
    dotnet: Dotnet,
    pub(super) properties: Properties,
    /// Those of the user, without any that references pass on.
    requested: Properties,
    cache: Cache,
    unscoped_cache: Cache,
    variables: Mutex<BTreeSet<String>>,
}

/// Projects by path.
pub(super) type Found = BTreeMap<RepoPath, Evaluated>;

/// The cached evaluations that hold for the work tree, with the files that their globs match there.
#[derive(Default)]
pub struct Recalled(Found);

impl Recalled {
    pub fn projects(&self) -> impl Iterator<Item = &Project> {
        self.0.values().map(|found| &found.project)
    }
}

/// Projects that one SDK evaluates.
#[derive(Default)]
struct Batch {
    projects: Vec<RepoPath>,
    /// For projects whose own global.json cannot be met, and which this SDK evaluates instead.
    failures: BTreeMap<RepoPath, String>,
}

impl Evaluator {
    pub fn new(dotnet: Dotnet, properties: Properties, cache: &Cache) -> Self {
        let scoped = cache.scoped(&("graph", host::SOURCES, FORMAT, dotnet.real_path(), &properties));
        Self {
            dotnet,
            requested: properties.clone(),
            properties,
            cache: scoped,
            unscoped_cache: cache.clone(),
            variables: Mutex::default(),
        }
    }

    /// In upper case, every environment variable that the evaluations so far could have read.
    pub fn variables(&self) -> BTreeSet<String> {
        self.variables.lock().expect("noting a name does not panic").clone()
    }

    fn note_variables(&self, names: &BTreeSet<String>) {
        let mut variables = self.variables.lock().expect("noting a name does not panic");
        variables.extend(names.iter().map(|name| name.to_ascii_uppercase()));
    }

    pub(super) fn with_properties(&self, properties: Properties) -> Self {
        Self { requested: self.requested.clone(), ..Self::new(self.dotnet.clone(), properties, &self.unscoped_cache) }
    }

    pub(super) fn location<'a>(&self, workspace: &'a Utf8Path, root: &'a Utf8Path) -> WorkspaceLocation<'a> {
        let mut location = WorkspaceLocation::new(workspace, root);
        location.solution = Solution::find(workspace, &self.requested);
        location
    }

    fn given(&self, location: &WorkspaceLocation, project: &RepoPath) -> Given {
        let mut given = Given::of(location.workspace, location.solution.as_ref(), project, &self.requested);
        // What a reference passes on overrules the solution.
        for (name, value) in &self.properties {
            if property(&self.requested, name) != Some(value.as_str()) {
                set_property(&mut given.properties, name, value);
                given.is_configuration_fixed |= name.eq_ignore_ascii_case("Configuration");
            }
        }
        given
    }

    fn given_hash(&self, location: &WorkspaceLocation, project: &RepoPath) -> u128 {
        self.given(location, project).portable_hash(location.root)
    }

    /// Needs no list of files, so it can run while git makes one.
    pub fn recall(&self, repository: &Repository) -> Recalled {
        let _span = tracing::debug_span!("cached_projects").entered();
        let location = self.location(repository.workspace(), repository.root());
        let entries: Entries = self.cache.get(&cache_key(&location)).unwrap_or_default();
        self.note_variables(entries.variables());
        let cached = entries.look_up(&location, &entries.projects(), |path| self.given_hash(&location, path));
        let cached = cached.into_iter().flatten().collect();
        Recalled(
            with_code_files(cached, &location).into_iter().map(|found| (found.project.path.clone(), found)).collect(),
        )
    }

    /// Every project of the workspace, and all that they reference.
    pub fn head(&self, diff: &Diff, recalled: Recalled) -> Result<ProjectGraph> {
        let _span = tracing::debug_span!("project_graph").entered();
        let location = self.location(diff.workspace(), diff.root());
        let listed = diff.head.files.iter().map(|file| &file.path).filter(|path| is_project_file(path));
        let wanted = listed.filter(|path| !path.starts_with("../")).cloned().collect();
        let recalled = if diff.head_is_checked_out() { recalled } else { Recalled::default() };
        let mut found = self.closure(&location, &diff.head, wanted, recalled)?;
        self.add_variants(&location, &diff.head, &mut found)?;
        self.add_builds_without_solution(&location, &diff.head, &mut found)?;
        let (projects, signs): (_, Vec<_>) = found.into_values().map(|found| (found.project, found.test_signs)).unzip();
        let mut graph = ProjectGraph { projects };
        graph.projects.par_iter_mut().for_each(|project| {
            for paths in [&mut project.sources, &mut project.markup] {
                *paths = sorted(paths.iter().map(|path| tracked_path(path, &diff.head, location.workspace)));
            }
        });
        runners::assign(&mut graph, &signs);
        graph.projects.iter_mut().for_each(settle_test_hook);
        Ok(graph)
    }

    /// These projects and all that they reference.
    pub(super) fn closure(
        &self,
        location: &WorkspaceLocation,
        tree: &Tree,
        mut wanted: Vec<RepoPath>,
        Recalled(mut recalled): Recalled,
    ) -> Result<Found> {
        let mut found = Found::new();
        while !wanted.is_empty() {
            let mut referenced = BTreeSet::new();
            let unknown = wanted.iter().filter(|path| !recalled.contains_key(*path)).cloned().collect();
            let known = wanted.iter().filter_map(|path| recalled.remove(path));
            for mut evaluated in known.chain(with_code_files(self.evaluate(location, unknown)?, location)) {
                for reference in &mut evaluated.project.references {
                    reference.path = tracked_path(&reference.path, tree, location.workspace);
                    referenced.insert(reference.path.clone());
                }
                found.insert(evaluated.project.path.clone(), evaluated);
            }
            wanted = referenced.into_iter().filter(|path| !found.contains_key(path)).collect();
        }
        Ok(found)
    }

    /// Those of the projects that the base has, as they were there, without sources, markup or runners.
    pub fn base(&self, diff: &Diff, projects: &[RepoPath]) -> Result<Vec<Project>> {
        if projects.is_empty() {
            return Ok(Vec::new());
        }
        let export = diff.repository.export(&diff.base_commit)?;
        let evaluated = self.evaluate(&self.location(export.workspace(), export.root()), projects.to_vec())?;
        Ok(evaluated.into_iter().map(|evaluated| evaluated.project).collect())
    }

    /// Sorted by path. A project file that is not on disk, as in a sparse checkout, is left out.
    pub(super) fn evaluate(&self, location: &WorkspaceLocation, mut projects: Vec<RepoPath>) -> Result<Vec<Evaluated>> {
        projects.retain(|path| path.under(location.workspace).is_file());
        if projects.is_empty() {
            return Ok(Vec::new());
        }
        let key = cache_key(location);
        let mut entries: Entries = self.cache.get(&key).unwrap_or_default();
        let cached = entries.look_up(location, &projects, |path| self.given_hash(location, path));
        let stale: Vec<_> =
            iter::zip(projects, &cached).filter_map(|(path, found)| found.is_none().then_some(path)).collect();
        let mut results: Vec<_> = cached.into_iter().flatten().collect();
        if !stale.is_empty() {
            let progress = Progress::counting("Evaluating projects", stale.len());
            for (sdk, batch) in self.batches(location, stale)? {
                results.extend(self.run(location, &sdk, &batch, &mut entries, &progress)?);
            }
            self.cache.put(&key, &entries);
        }
        results.sort_by(|a, b| a.project.path.cmp(&b.project.path));
        Ok(results)
    }

    fn batches(&self, location: &WorkspaceLocation, projects: Vec<RepoPath>) -> Result<BTreeMap<Sdk, Batch>> {
        let pinning_folder =
            |folder: &Utf8Path| GlobalJson::folder_of_nearest(folder).unwrap_or(location.workspace).to_owned();
        let mut by_folder: BTreeMap<Utf8PathBuf, Vec<RepoPath>> = BTreeMap::new();
        for path in projects {
            by_folder
                .entry(pinning_folder(&RepoPath::new(path.folder()).under(location.workspace)))
                .or_default()
                .push(path);
        }
        let mut batches: BTreeMap<Sdk, Batch> = BTreeMap::new();
        for (folder, projects) in by_folder {
            let (sdk, failure) = match self.dotnet.remembered_sdk(&folder) {
                Ok(sdk) => (sdk, None),
                Err(error) => (
                    self.dotnet.sdk(location.workspace)?,
                    Some(error.to_string().replace(location.workspace.join("").as_str(), "")),
                ),
            };
            let batch = batches.entry(sdk).or_default();
            batch.failures.extend(projects.iter().filter_map(|path| Some((path.clone(), failure.clone()?))));
            batch.projects.extend(projects);
        }
        Ok(batches)
    }

    fn run(
        &self,
        location: &WorkspaceLocation,
        sdk: &Sdk,
        batch: &Batch,
        entries: &mut Entries,
        progress: &Progress,
    ) -> Result<Vec<Evaluated>> {
        let request = host::HostInput {
            workspace: location.workspace,
            root: location.root,
            dotnet_root: sdk.dotnet_root(),
            projects: &batch.projects,
            given: batch.projects.iter().map(|path| self.given(location, path)).collect(),
        };
        let start = SystemTime::now();
        let answer = host::evaluate(&self.dotnet, sdk, &request, progress)?;
        self.note_variables(&answer.variables);
        let finish = |mut report: Report| {
            report.failure = batch.failures.get(&report.path).cloned().or(report.failure);
            report.probes.extend(searches_above(&report.path, "global.json", location));
            let entry = entry_file(location.solution.as_ref(), &report.path);
            report.probes.extend(searches_above(entry, RESPONSE_FILE, location));
            let probes = report.is_cacheable().then(|| probes(&report, location, sdk));
            let given = self.given(location, &report.path);
            (report.merge(location, given.is_configuration_fixed), probes)
        };
        let (results, probes): (Vec<_>, Vec<_>) = answer.reports.into_par_iter().map(finish).unzip();
        if self.cache.is_on() {
            let cacheable = iter::zip(&results, probes).filter_map(|(result, probes)| Some((result, probes?)));
            entries.add(location, start, &answer.variables, &cacheable.collect::<Vec<_>>(), |path| {
                self.given_hash(location, path)
            });
        }
        Ok(results)
    }
}

fn cache_key(location: &WorkspaceLocation) -> RepoPath {
    RepoPath::between(location.root, location.workspace)
}

fn with_code_files(mut evaluated: Vec<Evaluated>, location: &WorkspaceLocation) -> Vec<Evaluated> {
    evaluated.par_iter_mut().for_each(|Evaluated { project, .. }| {
        (project.sources, project.markup) = listing::code_files(project, location.workspace);
    });
    evaluated
}

/// Keeps a hook only where `dotnet test` runs the project's tests, which takes VSTest's host or the platform's own task.
pub(super) fn settle_test_hook(project: &mut Project) {
    let platform = project.targets.iter().find_map(|target| target.runner).map(|runner| runner.platform);
    let brings_host = |id: &str| ["Microsoft.NET.Test.Sdk", "MSTest"].iter().any(|own| own.eq_ignore_ascii_case(id));
    let has_host = project.packages.iter().any(|package| brings_host(&package.id));
    let Some(hook) = &mut project.test_hook else { return };
    hook.on_platform &= platform == Some(TestPlatform::Mtp);
    let runs_tests = platform.is_some_and(|platform| hook.on_platform || has_host || platform == TestPlatform::VsTest);
    // Where global.json selects the platform, `dotnet test` refuses a project that only VSTest can run.
    let is_refused = !hook.on_platform && project.targets.iter().any(|it| it.start.mode == Some(TestMode::Platform));
    if !runs_tests || is_refused {
        project.test_hook = None;
    }
}

/// Each place that `dotnet` looks in for the nearest file of a name, from the folder of `start` upwards.
fn searches_above(start: &RepoPath, name: &str, location: &WorkspaceLocation) -> Vec<Pattern> {
    let mut pins = Vec::new();
    let mut folder = start.folder().to_owned();
    loop {
        let pin = RepoPath::new(&format!("{folder}/{name}"));
        pins.push(Pattern::new(&pin));
        if !location.holds(&pin) || pin.under(location.workspace).is_file() {
            return pins;
        }
        folder.push_str("/..");
    }
}

fn probes(report: &Report, location: &WorkspaceLocation, sdk: &Sdk) -> Vec<Probe> {
    let files = report.imports.iter().chain([&report.path]).map(|path| Pattern::new(path));
    let read = files.chain(report.probes.iter().cloned()).flat_map(|read| location.probes(&read));
    sorted(read.chain([Probe::Installed(sdk.dotnet_root().join("sdk").into())]))
}

/// Git's own name for a file that a project names through a linked folder, or in another letter case.
pub(super) fn tracked_path(path: &RepoPath, tree: &Tree, workspace: &Utf8Path) -> RepoPath {
    if tree.get(path).is_some() {
        return path.clone();
    }
    let real = |path: &RepoPath| Some(RepoPath::between(workspace, &sys::real_path(&path.under(workspace)).ok()?));
    let Some(on_disk) = real(path) else { return path.clone() };
    // Where the disk ignores letter case, git keeps the spelling that it first saw, which the disk may no longer have.
    let respelled = || {
        let mut alike = tree.files.iter().filter(|file| file.path.eq_ignore_ascii_case(path));
        alike.find(|file| real(&file.path).as_ref() == Some(&on_disk))
    };
    tree.get(&on_disk).or_else(respelled).map_or(path, |file| &file.path).clone()
}
