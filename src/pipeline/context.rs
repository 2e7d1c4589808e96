//! What every stage of one command shares.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};

use super::{CacheOptions, Events, Scope};
use crate::{
    build::carriers::Checkout,
    formats::{
        overrides::SettingsOverrides,
        partition_settings::{PartitionSettings, SettingsSource},
    },
    git::Repository,
    model::project::ProjectGraph,
    msbuild::{Dotnet, Properties},
    report::events::Event,
    run::settings::Lookup,
    sys::{self, Cache, Error, Result},
};

/// What the flags say about where and how a command works.
#[derive(Clone, Debug, Default)]
pub struct ContextOptions {
    /// The repository around the current directory, if none.
    pub workspace: Option<Utf8PathBuf>,
    /// The one that `dotnet test` would pick, if none.
    pub solution: Option<Utf8PathBuf>,
    /// The projects, solutions and folders that a run is limited to. All of the workspace, if there are none.
    pub paths: Vec<Utf8PathBuf>,
    pub properties: Properties,
    pub cache: CacheOptions,
}

pub struct Context {
    /// The absolute folder that project paths start from.
    pub workspace: Utf8PathBuf,
    /// The global properties of every evaluation and build.
    pub properties: Properties,
    pub scope: Scope,
    /// The defaults, until [`Context::load_settings`] is called. A plan alone reads no settings.
    pub settings: Settings,
    pub cache: Cache,
    pub events: Events,
    is_cache_required: bool,
    // Both are found on first use, since some commands work without git and others without .NET.
    repository: OnceLock<Repository>,
    dotnet: OnceLock<Dotnet>,
}

/// The partition settings in force, and how they came about.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Those of the file, with the overrides applied.
    pub values: PartitionSettings,
    pub source: Option<SettingsSource>,
    pub overrides: SettingsOverrides,
}

impl Context {
    pub fn open(options: &ContextOptions, events: Events) -> Result<Self> {
        Self::open_in(Repository::open(options.workspace.as_deref())?, options, events)
    }

    /// For a caller that has opened the repository of the options already.
    pub fn open_in(repository: Repository, options: &ContextOptions, events: Events) -> Result<Self> {
        let mut properties = options.properties.clone();
        let scope =
            Scope::resolve(repository.workspace(), options.solution.as_deref(), &options.paths, &mut properties)?;
        let mut context = Self::in_repository(repository, properties, &options.cache, events)?;
        context.scope = scope;
        Ok(context)
    }

    pub fn in_repository(
        repository: Repository,
        properties: Properties,
        cache: &CacheOptions,
        events: Events,
    ) -> Result<Self> {
        let is_cache_required = cache.required;
        let cache = cache.open(&repository)?;
        Ok(Self {
            is_cache_required,
            workspace: repository.workspace().to_owned(),
            properties,
            scope: Scope::default(),
            settings: Settings::default(),
            repository: repository.with_cache(&cache).into(),
            cache,
            events,
            dotnet: OnceLock::new(),
        })
    }

    /// For the commands that need neither git nor a cache.
    pub fn in_folder(folder: &Utf8Path, properties: Properties, events: Events) -> Result<Self> {
        Ok(Self {
            workspace: sys::real_path(folder)?,
            properties,
            scope: Scope::default(),
            settings: Settings::default(),
            cache: Cache::default(),
            is_cache_required: false,
            events,
            repository: OnceLock::new(),
            dotnet: OnceLock::new(),
        })
    }

    pub fn load_settings(&mut self, lookup: &Lookup, overrides: &SettingsOverrides) -> Result<()> {
        let found = lookup.find(&self.workspace, &|event| self.events.tell(&Event::Run(event)))?;
        self.settings =
            Settings { values: overrides.apply(found.settings), source: found.source, overrides: overrides.clone() };
        Ok(())
    }

    pub fn repository(&self) -> Result<&Repository> {
        get_or_find(&self.repository, || Repository::open(Some(&self.workspace)))
    }

    pub fn dotnet(&self) -> Result<&Dotnet> {
        get_or_find(&self.dotnet, Dotnet::locate)
    }

    /// Fails if the user asked for a cache, and some entry could not be written, as on a full disk.
    pub fn require_cache(&self) -> Result<()> {
        match self.cache.fault() {
            Some(fault) if self.is_cache_required => Err(Error::usage(format!(
                "a cache is required, but etp {fault}; make room, or name another --cache-directory"
            ))),
            _ => Ok(()),
        }
    }

    /// The files of the workspace, as the readers of assemblies see them.
    pub fn checkout<'a>(&'a self, graph: &'a ProjectGraph) -> Checkout<'a> {
        Checkout { workspace: &self.workspace, graph, cache: &self.cache }
    }
}

impl Drop for Context {
    /// Any stage may be the first to find that the cache cannot be written, so that is told at the end.
    fn drop(&mut self) {
        if let Some(fault) = self.cache.fault().filter(|_| !self.is_cache_required) {
            self.events.warn(format!("nothing was cached: {fault}; name another --cache-directory"));
        }
    }
}

fn get_or_find<T>(cell: &OnceLock<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(found) = cell.get() {
        return Ok(found);
    }
    let found = find()?;
    Ok(cell.get_or_init(|| found))
}
