//! One restore and one MSBuild graph for a set of projects.

use std::{
    fs::{self, File},
    iter,
    process::Command,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Shutdown, diagnostics, script};
use crate::{
    formats::durations::{BuildTiming, BuildTimings},
    model::RepoPath,
    msbuild::{Dotnet, Properties},
    sys::{self, Error, IoContext, ProcessScope, Result},
};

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
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assembly {
    pub project: RepoPath,
    pub framework: String,
    pub path: Utf8PathBuf,
}

impl Builder<'_> {
    /// Restores and builds `roots`, compiling afresh those of `recompile` that the graph holds.
    ///
    /// The generated project and the logs go to `folder`. A failed build is a value, and not an error.
    pub fn build(&self, roots: &[RepoPath], recompile: &[RepoPath], folder: &Utf8Path) -> Result<Build> {
        if roots.is_empty() {
            return Ok(Build::default());
        }
        let files = roots.iter().map(|root| self.project_file(root)).collect::<Result<Vec<_>>>()?;
        let recompile: Vec<_> = recompile.iter().map(|project| project.under(self.workspace)).collect();
        let build = self.run(&script::build(&files), &recompile, &["-restore"], folder)?;
        Ok(Build { roots: roots.to_vec(), ..build })
    }

    /// Asks where a build puts the assembly of each project and framework. Builds nothing.
    pub fn locate(&self, targets: &[(&RepoPath, &str)], folder: &Utf8Path) -> Result<Build> {
        let targets = targets.iter().map(|&(project, framework)| Ok((self.project_file(project)?, framework)));
        self.run(&script::locate(&targets.collect::<Result<Vec<_>>>()?), &[], &[], folder)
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

    fn run(&self, project: &str, recompile: &[Utf8PathBuf], switches: &[&str], folder: &Utf8Path) -> Result<Build> {
        let folder = &sys::absolute(folder)?;
        let (project_file, log) = (folder.join("build.proj"), folder.join("build.log"));
        let binlog = self.binlog.then(|| folder.join("build.binlog"));
        sys::write_atomic(&project_file, project.as_bytes())?;
        let records = tempfile::Builder::new().prefix("records-").tempdir_in(folder).doing("write in", folder)?;
        let records_path = Utf8Path::from_path(records.path()).expect("an ASCII name in a UTF-8 folder");

        // No other build can be using a compiler server of this name, so it is ours to stop.
        let scope = ProcessScope::new()?;
        let server = format!("etp-compiler-{}", scope.id());
        let mut command = self.msbuild(&server, records_path)?;
        command.arg(&project_file).args(switches).args(binlog.iter().map(|file| format!("-binaryLogger:\"{file}\"")));
        import(
            &mut command,
            "CustomAfterDirectoryBuildTargets",
            &folder.join("etp.targets"),
            &script::hooks(recompile),
        )?;
        if self.isolated_outputs.is_some() {
            let names = script::output_names(self.workspace);
            import(&mut command, "CustomAfterDirectoryBuildProps", &folder.join("etp.props"), &names)?;
        }
        let words = iter::once(command.get_program()).chain(command.get_args());
        let words = words.map(|word| word.to_string_lossy().into_owned()).collect();

        let (started_at, start) = (SystemTime::now(), Instant::now());
        let status = scope.finish("dotnet msbuild", command, &log)?;
        let elapsed = start.elapsed();
        let sdk = fs::read_to_string(records_path.join(script::RESTORED)).ok();
        let shutdown = sdk.map(|sdk| Arc::new(Shutdown::begin(self.dotnet, scope, sdk.trim().into(), &server)));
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
        })
    }

    fn msbuild(&self, server: &str, records: &Utf8Path) -> Result<Command> {
        let mut command = self.dotnet.command();
        command.current_dir(self.workspace).env("DOTNET_CLI_USE_MSBUILD_SERVER", "0").arg("msbuild");
        // MSBuild looks for this file above the project that it is given, which here is not in the workspace.
        let response_file = self.workspace.ancestors().map(|up| up.join("Directory.Build.rsp")).find(|it| it.is_file());
        command.args(response_file.map(|file| format!("@{file}")));
        command.args(["-target:Build", "-nologo", "-verbosity:minimal", "-nodeReuse:false"]);
        command
            .arg(self.max_node_count.map_or("-maxCpuCount".into(), |count| format!("-maxCpuCount:{}", count.max(1))));

        let outputs = self.isolated_outputs.map(sys::absolute).transpose()?;
        let properties = [("SharedCompilationId", server), ("UseRazorBuildServer", "false")]
            .into_iter()
            .chain(self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str())))
            .chain(self.configuration.map(|configuration| ("Configuration", configuration)))
            .chain(outputs.as_ref().map(|outputs| ("ArtifactsPath", outputs.as_str())))
            .chain([(script::RECORDS, records.as_str())]);
        command.args(properties.map(|(name, value)| format!("-property:{name}={}", script::argument(value))));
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

    /// If a reference had the project built a second way too, the plain build has the shorter path.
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
