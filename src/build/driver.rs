//! One restore and one MSBuild graph for a set of projects.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    iter,
    process::Command,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Servers, Shutdown, diagnostics,
    journal::TRACE_FILE,
    script::{self, Root},
};
use crate::{
    formats::durations::{BuildTiming, BuildTimings},
    model::RepoPath,
    msbuild::{self, Dotnet, Properties, Sdk, Solution},
    sys::{self, Error, IoContext, ProcessScope, Result},
};

/// The first SDK with `CustomAfterDirectoryBuildTargets`, the property through which etp hooks into every project.
const OLDEST_SDK: [u32; 3] = [7, 0, 400];

/// The frameworks to build, for each root that is not to be built for all of its own.
pub type Frameworks = BTreeMap<RepoPath, Vec<String>>;

/// How to call MSBuild.
pub struct Builder<'a> {
    pub dotnet: &'a Dotnet,
    pub workspace: &'a Utf8Path,
    pub properties: &'a Properties,
    /// It overrides a `Configuration` among the properties.
    pub configuration: Option<&'a str>,
    /// Where each project gets its own `bin` and `obj`. If unset, the repository's own layout is used.
    pub isolated_outputs: Option<&'a Utf8Path>,
    /// If unset, one for each processor.
    pub max_node_count: Option<u32>,
    pub binlog: bool,
    pub restore: bool,
    pub frameworks: &'a Frameworks,
    /// If unset, the build has servers of its own, and stops them.
    pub servers: Option<&'a Servers>,
    /// The SDK that builds, if the build is to be traced for the journal.
    pub traced_with: Option<&'a Sdk>,
}

/// A project that must be compiled, though MSBuild may take it to be up to date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recompile {
    pub project: RepoPath,
    /// All of them, if none.
    pub framework: Option<String>,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    /// Run the compiler.
    Compile,
    /// Delete all outputs first, so that every step runs.
    Clean,
}

impl Recompile {
    pub fn clean(project: &RepoPath) -> Self {
        Self { project: project.clone(), framework: None, remedy: Remedy::Clean }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Build {
    /// Empty if the build succeeded. The first one is the likeliest cause.
    pub errors: Vec<String>,
    /// Of the roots and of all that they reference, sorted.
    pub assemblies: Vec<Assembly>,
    pub roots: Vec<RepoPath>,
    pub command: Vec<String>,
    pub log: Utf8PathBuf,
    pub binlog: Option<Utf8PathBuf>,
    pub restore_time: Duration,
    pub build_time: Duration,
    pub shutdown: Option<Arc<Shutdown>>,
    /// The folder of the trace.
    pub trace: Option<Utf8PathBuf>,
    pub way: Way,
}

/// How a build came to its assemblies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Way {
    #[default]
    MsBuild,
    /// etp ran the compiler for these projects, and renewed the copies.
    Replay(BTreeSet<RepoPath>),
    /// All were up to date.
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assembly {
    pub project: RepoPath,
    pub framework: String,
    pub path: Utf8PathBuf,
}

/// One call of MSBuild.
struct Request<'a> {
    /// The text of the project that it is started on.
    project: String,
    /// The solution or project that `dotnet build` would be started on.
    entry: &'a RepoPath,
    solution: Option<&'a Solution>,
    recompile: &'a [Recompile],
    restore: bool,
}

impl Builder<'_> {
    /// Restores and builds `roots`, compiling afresh those of `recompile` that the graph holds.
    ///
    /// The generated project and the logs go to `folder`. A failed build is a value, and not an error.
    pub fn build(&self, roots: &[RepoPath], recompile: &[Recompile], folder: &Utf8Path) -> Result<Build> {
        let Some(first) = roots.first() else { return Ok(Build::default()) };
        let solution = self.solution_of(roots);
        let mut items = Vec::new();
        for root in roots {
            match self.frameworks.get(root) {
                Some(frameworks) => {
                    for framework in frameworks {
                        items.push(self.root(solution.as_ref(), root, Some(framework))?);
                    }
                }
                None => items.push(self.root(solution.as_ref(), root, None)?),
            }
        }
        let request = Request {
            project: script::build(&items),
            entry: solution.as_ref().map_or(first, |solution| &solution.path),
            solution: solution.as_ref(),
            recompile,
            restore: self.restore,
        };
        Ok(Build { roots: roots.to_vec(), ..self.run(&request, folder)? })
    }

    /// Asks where a build puts the assembly of each project and framework. Builds nothing.
    pub fn locate(&self, targets: &[(&RepoPath, &str)], folder: &Utf8Path) -> Result<Build> {
        let Some(&(first, _)) = targets.first() else { return Ok(Build::default()) };
        let solution = self.solution_of(targets.iter().map(|&(project, _)| project));
        let items = targets.iter().map(|&(project, framework)| self.root(solution.as_ref(), project, Some(framework)));
        let request = Request {
            project: script::locate(&items.collect::<Result<Vec<_>>>()?),
            entry: solution.as_ref().map_or(first, |solution| &solution.path),
            solution: solution.as_ref(),
            recompile: &[],
            restore: false,
        };
        self.run(&request, folder)
    }

    /// The user's properties, with the configuration among them.
    pub fn global_properties(&self) -> Properties {
        let mut properties = self.properties.clone();
        if let Some(configuration) = self.configuration {
            msbuild::set_property(&mut properties, "Configuration", configuration);
        }
        properties
    }

    /// The solution that applies, if it lists any of the projects.
    pub fn solution_of<'p>(&self, projects: impl IntoIterator<Item = &'p RepoPath>) -> Option<Solution> {
        let solution = Solution::find(self.workspace, &self.global_properties())?;
        let lists_any = projects.into_iter().any(|project| solution.member(project).is_some());
        lists_any.then_some(solution)
    }

    /// What another `dotnet` command needs to see a project as it was built.
    pub fn property_switches(&self, project: &RepoPath) -> Vec<String> {
        let solution = self.solution_of([project]);
        let mut properties = self.shared_properties(solution.as_ref());
        for (name, value) in solution.iter().flat_map(|solution| solution.mapped_properties(project)) {
            msbuild::set_property(&mut properties, name, value);
        }
        properties.iter().map(|(name, value)| property_switch(name, value)).collect()
    }

    /// Those that every project of a build gets. The user's overrule the solution's.
    fn shared_properties(&self, solution: Option<&Solution>) -> Properties {
        let mut properties = Properties::new();
        for (name, value) in solution.into_iter().flat_map(Solution::properties) {
            msbuild::set_property(&mut properties, name, &value);
        }
        for (name, value) in self.global_properties() {
            msbuild::set_property(&mut properties, &name, &value);
        }
        properties
    }

    fn root<'r>(
        &self,
        solution: Option<&'r Solution>,
        project: &RepoPath,
        framework: Option<&'r str>,
    ) -> Result<Root<'r>> {
        let mut properties = solution.map(|solution| solution.mapped_properties(project)).unwrap_or_default();
        properties.extend(framework.map(|framework| ("TargetFramework", framework)));
        Ok(Root { file: self.project_file(project)?, properties })
    }

    fn project_file(&self, project: &RepoPath) -> Result<Utf8PathBuf> {
        let file = RepoPath::new(project).under(self.workspace);
        if !file.is_file() {
            return Err(Error::file(
                file,
                "this project must be built but does not exist; check its path, or plan again",
            ));
        }
        Ok(file)
    }

    fn run(&self, request: &Request, folder: &Utf8Path) -> Result<Build> {
        let folder = &sys::absolute(folder)?;
        let project_file = folder.join("build.proj");
        let log = folder.join("build.log");
        let binlog = self.binlog.then(|| folder.join("build.binlog"));
        sys::write_atomic(&project_file, request.project.as_bytes())?;
        // MSBuild looks for this file beside the project that it is given, and then reads the real one in its own way.
        let real = msbuild::response_file(&RepoPath::new(request.entry.folder()).under(self.workspace));
        let line = real.map(|file| format!("@\"{file}\"\n")).unwrap_or_default();
        sys::write_atomic(&folder.join(msbuild::RESPONSE_FILE), line.as_bytes())?;
        let records = tempfile::Builder::new().prefix("records-").tempdir_in(folder).doing("write in", folder)?;
        let records_path = Utf8Path::from_path(records.path()).expect("an ASCII name in a UTF-8 folder");

        // No other build can be using a compiler server of this name, so it is ours to stop.
        let scope = if self.servers.is_some() { ProcessScope::sparing_servers()? } else { ProcessScope::new()? };
        let private_server = format!("{}{}", Servers::OWN_PREFIX, scope.id());
        let server = self.servers.map_or(Some(private_server.as_str()), |servers| servers.compiler.as_deref());
        let mut command = self.msbuild(request.solution, server, records_path)?;
        let trace = self.traced_with.map(|sdk| self.trace(&mut command, sdk, folder)).transpose()?;
        command
            .arg(&project_file)
            .args(request.restore.then_some("-restore"))
            .args(binlog.iter().map(|file| format!("-binaryLogger:\"{file}\"")));
        let hooks = self.hooks(request);
        // A node that is used again keeps the text of a file for as long as its path and its time stay the same.
        let hooks_file = folder.join(format!("etp-{:016x}.targets", sys::quick_hash(&hooks) as u64));
        import(&mut command, "CustomAfterDirectoryBuildTargets", &hooks_file, &hooks)?;
        if self.isolated_outputs.is_some() {
            let names = script::output_names(self.workspace);
            import(&mut command, "CustomAfterDirectoryBuildProps", &folder.join("etp.props"), &names)?;
        }
        let words = iter::once(command.get_program()).chain(command.get_args());
        let words = words.map(|word| word.to_string_lossy().into_owned()).collect();

        let started_at = SystemTime::now();
        let start = Instant::now();
        let status = scope.finish("dotnet msbuild", command, &log)?;
        let elapsed = start.elapsed();
        let sdk = fs::read_to_string(records_path.join(script::RESTORED)).ok();
        let too_old = sdk.as_deref().and_then(|folder| refuse_old_sdk(folder.trim().into()).err());
        let stop_server = |sdk: String| Shutdown::begin(self.dotnet, scope, sdk.trim().into(), &private_server);
        let shutdown = sdk.filter(|_| self.servers.is_none()).map(stop_server).map(Arc::new);
        if let Some(error) = too_old {
            return Err(error);
        }
        let restored_at = records_path.join(script::RESTORED).metadata().and_then(|mark| mark.modified()).ok();
        let restore_time =
            restored_at.and_then(|at| at.duration_since(started_at).ok()).unwrap_or(elapsed).min(elapsed);
        Ok(Build {
            errors: if status.success() { Vec::new() } else { diagnostics::errors(&log, status)? },
            assemblies: self.read_records(records_path)?,
            roots: Vec::new(),
            command: words,
            log,
            binlog,
            restore_time,
            build_time: elapsed - restore_time,
            shutdown,
            trace,
            way: Way::MsBuild,
        })
    }

    /// Adds the logger to the command. Returns the new, empty folder of the trace.
    fn trace(&self, command: &mut Command, sdk: &Sdk, folder: &Utf8Path) -> Result<Utf8PathBuf> {
        let trace = tempfile::Builder::new().prefix("trace-").tempdir_in(folder).doing("write in", folder)?.keep();
        let trace = Utf8PathBuf::try_from(trace).expect("an ASCII name in a UTF-8 folder");
        let logger = trace.join("evaluator.dll");
        msbuild::provide_program(&self.dotnet.hosting(sdk), sdk, &logger)?;
        command.arg(format!("-logger:Etp.BuildTrace,\"{logger}\";\"{}\"", trace.join(TRACE_FILE)));
        command.arg(property_switch(script::TRACE, trace.as_str())).env("MSBUILDLOGIMPORTS", "1");
        Ok(trace)
    }

    fn hooks(&self, request: &Request) -> String {
        let Some(solution) = request.solution else { return script::hooks(self.workspace, request.recompile, "") };
        let given = msbuild::Given::of(self.workspace, None, request.entry, &self.global_properties());
        let is_chosen = given.is_configuration_fixed || msbuild::property(&given.properties, "Platform").is_some();
        let properties = script::solution_properties(self.workspace, solution, is_chosen);
        script::hooks(self.workspace, request.recompile, &properties)
    }

    fn msbuild(&self, solution: Option<&Solution>, server: Option<&str>, records: &Utf8Path) -> Result<Command> {
        let mut command = self.dotnet.command();
        command.current_dir(self.workspace).env("DOTNET_CLI_USE_MSBUILD_SERVER", "0").arg("msbuild");
        command.args(["-target:Build", "-nologo", "-verbosity:minimal"]);
        if !self.servers.is_some_and(|servers| servers.reuses_nodes) {
            command.arg("-nodeReuse:false");
        }
        command
            .arg(self.max_node_count.map_or("-maxCpuCount".into(), |count| format!("-maxCpuCount:{}", count.max(1))));

        let outputs = self.isolated_outputs.map(sys::absolute).transpose()?;
        let shared = self.shared_properties(solution);
        let properties = [("UseRazorBuildServer", "false")]
            .into_iter()
            .chain(server.map(|server| ("SharedCompilationId", server)))
            .chain(shared.iter().map(|(name, value)| (name.as_str(), value.as_str())))
            .chain(outputs.as_ref().map(|outputs| ("ArtifactsPath", outputs.as_str())))
            .chain([(script::RECORDS, records.as_str())]);
        command.args(properties.map(|(name, value)| property_switch(name, value)));
        Ok(command)
    }

    fn read_records(&self, records: &Utf8Path) -> Result<Vec<Assembly>> {
        let mut assemblies = Vec::new();
        for entry in fs::read_dir(records).doing("list", records)? {
            let bytes = entry.and_then(|entry| fs::read(entry.path())).doing("read", records)?;
            if let [project, framework, path] = sys::decode_text(&bytes).lines().collect::<Vec<_>>()[..]
                && let Ok(project) = Utf8Path::new(project).strip_prefix(self.workspace)
            {
                assemblies.push(Assembly {
                    project: project.as_str().into(),
                    framework: framework.into(),
                    path: path.into(),
                });
            }
        }
        assemblies.sort();
        assemblies.dedup();
        Ok(assemblies)
    }
}

pub fn property_switch(name: &str, value: &str) -> String {
    format!("-property:{name}={}", script::argument(value))
}

/// An SDK before [`OLDEST_SDK`] would build, but without the hook by which etp learns where the assemblies are.
fn refuse_old_sdk(folder: &Utf8Path) -> Result<()> {
    let version = folder.file_name().unwrap_or_default();
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    if numbers.len() == OLDEST_SDK.len() && numbers[..] < OLDEST_SDK[..] {
        return Err(Error::usage(format!(
            "etp cannot build with SDK {version}; install 7.0.400 or later, and let global.json roll forward to it"
        )));
    }
    Ok(())
}

/// Has every project import `text`, through a property that lists files.
fn import(command: &mut Command, property: &str, file: &Utf8Path, text: &str) -> Result<()> {
    sys::write_atomic(file, text.as_bytes())?;
    // A project's newest import is an input of its compiler, so a new file would undo the incremental build.
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    File::options().write(true).open(file).and_then(|file| file.set_modified(long_ago)).doing("write", file)?;
    // Unlike a global property, a variable lets the repository add to the list.
    let earlier = std::env::var(property).map(|list| list + ";").unwrap_or_default();
    command.env(property, earlier + &script::literal(file.as_str()));
    Ok(())
}

impl Build {
    pub fn succeeded(&self) -> bool {
        self.errors.is_empty()
    }

    /// Where the project's assembly lies. A reference may have had it built a second way too, and then the plain build
    /// is the one with the shorter path.
    pub fn assembly(&self, project: &RepoPath, framework: &str) -> Option<&Utf8Path> {
        let built = self.assemblies.iter().filter(|it| it.project == *project && it.framework == framework);
        built.map(|assembly| assembly.path.as_path()).min_by_key(|path| path.as_str().len())
    }

    pub fn timings(&self, graph: &str) -> BuildTimings {
        let entry = |root: &RepoPath| BuildTiming {
            graph: graph.to_owned(),
            project_path: root.clone(),
            restore_duration_milliseconds: self.restore_time.as_millis() as u64,
            build_duration_milliseconds: self.build_time.as_millis() as u64,
        };
        BuildTimings { entries: self.roots.iter().map(entry).collect(), ..BuildTimings::default() }
    }
}
