//! Starts test hosts while the compiler works, so that the tests need not wait for that.
//!
//! How a host is to be started is known only after the build. So each is started as it was last time, which is right
//! after most edits of a method's body. A run takes it only if it would have started the very same host, and if nothing
//! that the host may have loaded has changed since. Any other host is ended.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::HostProcess;
use crate::{
    formats::probes::{LOADED_EXTENSION, PLAN_VARIABLE, ProbePlan},
    model::RepoPath,
    run::{execute::processor_count, recorder::PLAN_FILE},
    sys::{Cache, ProcessScope, Stamp},
};

pub struct Standby {
    /// It holds commands to run, so it is never one that others can write.
    cache: Cache,
    folder: Utf8PathBuf,
    hosts: Mutex<Option<Hosts>>,
}

struct Hosts {
    waiting: Vec<Waiting>,
    /// It also ends what the tests of a host that was taken have left running.
    _scope: ProcessScope,
}

/// All that makes one host differ from another, but for its port and the folder of its trace.
#[derive(PartialEq, Serialize, Deserialize)]
struct Recipe {
    program: OsString,
    arguments: Vec<OsString>,
    variables: BTreeMap<OsString, OsString>,
    /// The output folder of the test assembly, in which the host starts.
    folder: Utf8PathBuf,
    adapters: Vec<Utf8PathBuf>,
    probe_plan: String,
}

struct Waiting {
    recipe: Recipe,
    host: HostProcess,
    /// It holds the plan of the probes, and gets the trace.
    traces: Utf8PathBuf,
    packages: BTreeMap<Utf8PathBuf, Option<Stamp>>,
}

impl Standby {
    /// `folder` is a new one, for this run.
    pub fn new(workspace: &Utf8Path, folder: Utf8PathBuf) -> Self {
        let cache = Cache::of_user();
        let cache = cache.scoped(&("test hosts", cache.program_identity(), workspace));
        Self { cache, folder, hosts: Mutex::default() }
    }

    /// Starts the hosts of the first of these projects that have had one, for half of the processors. The thread must
    /// outlive them. `provide_kit` says whether the recorder lies where the last run had it.
    pub fn start(&self, projects: &[RepoPath], provide_kit: impl FnOnce() -> bool) {
        let mut hosts = self.hosts();
        // On Windows, a build cannot replace the files that a host has loaded.
        if cfg!(windows) || hosts.is_some() {
            return;
        }
        let recipes = projects.iter().filter_map(|project| self.cache.get::<Recipe>(project));
        let recipes = Vec::from_iter(recipes.take(processor_count() / 2));
        if !recipes.is_empty()
            && provide_kit()
            && let Ok(scope) = ProcessScope::for_idle_children()
        {
            let start = |(index, recipe): (usize, Recipe)| recipe.start(&scope, self.folder.join(index.to_string()));
            let waiting = recipes.into_iter().enumerate().filter_map(start).collect();
            *hosts = Some(Hosts { waiting, _scope: scope });
        }
    }

    /// Ends every process that it has started.
    pub fn end(&self) {
        *self.hosts() = None;
    }

    fn hosts(&self) -> MutexGuard<'_, Option<Hosts>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A host that is just as this command with probes would make it, and the folder in which it will leave its trace.
    /// If there is none, the command is kept for the next run.
    pub fn take(
        &self,
        project: &RepoPath,
        command: &Command,
        adapters: &[Utf8PathBuf],
    ) -> Option<(HostProcess, Utf8PathBuf)> {
        let recipe = Recipe::of(command, adapters)?;
        let found =
            self.hosts().as_mut().and_then(|hosts| hosts.waiting.extract_if(.., |it| it.recipe == recipe).next());
        let Some(Waiting { host, traces, packages, .. }) = found else {
            self.cache.put(project, &recipe);
            return None;
        };
        let has_own_code = files_in(&traces)?.iter().any(|file| file.extension() == Some(LOADED_EXTENSION));
        if has_own_code || recipe.packages()? != packages {
            return None;
        }
        tracing::info!("the test host of {project} has started during the build");
        Some((host, traces))
    }
}

impl Recipe {
    fn of(command: &Command, adapters: &[Utf8PathBuf]) -> Option<Self> {
        let variables = command.get_envs().map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let mut variables: BTreeMap<_, _> = variables.collect::<Option<_>>()?;
        let probe_plan = fs::read_to_string(variables.remove(&OsString::from(PLAN_VARIABLE))?).ok()?;
        Some(Self {
            program: command.get_program().to_owned(),
            arguments: command.get_args().map(ToOwned::to_owned).collect(),
            variables,
            folder: Utf8Path::from_path(command.get_current_dir()?)?.to_owned(),
            adapters: adapters.to_vec(),
            probe_plan,
        })
    }

    fn start(self, scope: &ProcessScope, traces: Utf8PathBuf) -> Option<Waiting> {
        let packages = self.packages()?;
        let plan = traces.join(PLAN_FILE);
        fs::create_dir_all(traces.parent()?).and_then(|()| fs::create_dir(&traces)).ok()?;
        fs::write(&plan, &self.probe_plan).ok()?;
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(&self.variables).env(PLAN_VARIABLE, plan).current_dir(&self.folder);
        let host = HostProcess::start(scope, command, self.adapters.clone()).ok()?;
        Some(Waiting { recipe: self, host, traces, packages })
    }

    /// The files that a host reads as it starts, without the assemblies that get probes. The profiler tells of those.
    fn packages(&self) -> Option<BTreeMap<Utf8PathBuf, Option<Stamp>>> {
        let plan = ProbePlan::parse(&self.probe_plan)?;
        let is_probed =
            |file: &Utf8Path| plan.modules.iter().any(|it| Utf8Path::new(&it.path).file_name() == file.file_name());
        let files = files_in(&self.folder)?.into_iter();
        let read = files.filter(|file| matches!(file.extension(), Some("dll" | "json")) && !is_probed(file));
        Some(read.map(|file| (file.clone(), Stamp::of(&file))).collect())
    }
}

fn files_in(folder: &Utf8Path) -> Option<Vec<Utf8PathBuf>> {
    folder.read_dir_utf8().ok()?.map(|entry| Some(entry.ok()?.into_path())).collect()
}
