//! A run root together with the checkout that it is used in.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    modules::Place,
    properties,
    roots::{self, RootKind},
    work_tree,
};
use crate::{
    commands::ci,
    formats::{
        partitions::PartitionManifest,
        workflow::{BuildMode, BuildRecord, BuildStatus, Checked, layout},
    },
    git::Repository,
    model::{RepoPath, project::ProjectGraph},
    msbuild::Properties,
    pipeline::{CacheOptions, Context, Events, Settings},
    reuse::run_root::RunRoot,
    sys::{self, Error, Lock, Result},
};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(super) const LOCK: &str = ".etp-stage.lock";

/// Where a stage after the first works.
#[derive(Clone, Debug)]
pub struct RunLocation {
    /// The repository around the current directory, if none.
    pub workspace: Option<Utf8PathBuf>,
    pub run_root: Utf8PathBuf,
}

pub struct Run {
    pub root: RunRoot,
    pub repository: Repository,
}

impl RunLocation {
    /// Keeps out every other stage that writes the state.
    pub fn lock(&self) -> Result<Lock> {
        RunRoot::open_state(&self.run_root)?;
        lock(&self.run_root)
    }
}

pub(super) fn lock(run_root: &Utf8Path) -> Result<Lock> {
    Lock::acquire(&run_root.join(LOCK), Duration::ZERO)
        .map_err(|error| Error::usage(format!("{error}, or give each job a run root of its own")))
}

impl Run {
    /// Checks the plan's files, and that its commit is checked out.
    pub fn resume(location: &RunLocation) -> Result<Self> {
        let root = RunRoot::open(&location.run_root)?;
        let repository = Repository::open(location.workspace.as_deref())?;
        let planner = &root.state.run.tool_version;
        if planner != VERSION {
            return Err(Error::usage(format!(
                "etp {planner} planned this run, and this is {VERSION}; use one version"
            )));
        }
        ci::require_head(&repository, &root.state.run.head_commit)?;
        RootKind::Run.claim(&root.path)?;
        Ok(Self { root, repository })
    }

    /// A context with the properties and the settings of the plan. `given` are the properties on the command line.
    pub(super) fn context(&self, given: &Properties, cache: &CacheOptions, events: Events) -> Result<Context> {
        let properties = properties::restore(&self.root.state, given)?;
        let mut context = Context::in_repository(self.repository.clone(), properties, cache, events)?;
        let planned: PartitionManifest = self.root.read(layout::PLANNED_PARTITIONS)?;
        context.settings = Settings {
            values: self.root.read(layout::SETTINGS)?,
            source: planned.partition_settings_source,
            overrides: planned.settings_overrides,
        };
        Ok(context)
    }

    pub fn workspace(&self) -> &Utf8Path {
        self.repository.workspace()
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        self.root.path.join(name)
    }

    pub fn save(&self) -> Result<()> {
        sys::write_document(&self.path(layout::STATE), &Checked::new(&self.root.state))
    }

    /// Withdraws the verdict of an earlier finalization.
    pub(super) fn reopen(&mut self) -> Result<()> {
        for name in [layout::RECEIPT, layout::SUMMARY, layout::DURATIONS, layout::REUSED] {
            roots::remove(&self.path(name))?;
        }
        self.root.state.receipt_sha256 = None;
        self.save()
    }

    pub fn finished_build(&self) -> Option<&BuildRecord> {
        self.root.state.build.as_ref().filter(|build| build.status == BuildStatus::Succeeded)
    }

    pub fn needs_no_build(&self) -> bool {
        self.root.state.build.is_none() && self.root.state.plan.build_roots.is_empty()
    }

    /// Where the test modules of a build lie.
    pub(super) fn place<'a>(&'a self, build: &'a BuildRecord) -> Place<'a> {
        let root = match (&build.output_root, build.mode) {
            (Some(root), _) => root.as_path(),
            (None, BuildMode::Isolated) => &self.root.path,
            (None, _) => self.repository.root(),
        };
        Place { root, repository: &self.repository }
    }

    /// The files that are not as they were planned.
    pub(super) fn changed_files(&self, graph: &ProjectGraph) -> Result<Vec<RepoPath>> {
        work_tree::changed_since(&self.repository, &self.root.state.uncommitted, graph)
    }
}
