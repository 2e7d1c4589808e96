//! Compiles and runs the C# program that drives MSBuild.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{Dotnet, Given, Sdk, evaluation::Report};
use crate::{
    model::RepoPath,
    report::progress::Progress,
    sys::{self, Cache, Error, IoContext, Result, TemporaryFolder},
};

pub const SOURCES: [(&str, &str); 16] = [
    ("BuildFile.cs", include_str!("evaluator/BuildFile.cs")),
    ("BuildFile.Targets.cs", include_str!("evaluator/BuildFile.Targets.cs")),
    ("BuildTrace.cs", include_str!("evaluator/BuildTrace.cs")),
    ("Evaluator.cs", include_str!("evaluator/Evaluator.cs")),
    ("Facts.cs", include_str!("evaluator/Facts.cs")),
    ("Facts.Files.cs", include_str!("evaluator/Facts.Files.cs")),
    ("Facts.Hooks.cs", include_str!("evaluator/Facts.Hooks.cs")),
    ("Facts.Mentions.cs", include_str!("evaluator/Facts.Mentions.cs")),
    ("Facts.Start.cs", include_str!("evaluator/Facts.Start.cs")),
    ("Facts.Targets.cs", include_str!("evaluator/Facts.Targets.cs")),
    ("Facts.Written.cs", include_str!("evaluator/Facts.Written.cs")),
    ("Program.cs", include_str!("evaluator/Program.cs")),
    ("RecordingFileSystem.cs", include_str!("evaluator/RecordingFileSystem.cs")),
    ("SharedOutputs.cs", include_str!("evaluator/SharedOutputs.cs")),
    ("Solutions.cs", include_str!("evaluator/Solutions.cs")),
    ("Workspace.cs", include_str!("evaluator/Workspace.cs")),
];

const RUNTIME_ASSEMBLIES: [&str; 11] = [
    "System.Collections",
    "System.Collections.Concurrent",
    "System.Console",
    "System.Linq",
    "System.Memory",
    "System.Private.CoreLib",
    "System.Runtime",
    "System.Runtime.Loader",
    "System.Text.Json",
    "System.Text.RegularExpressions",
    "System.Threading.Tasks.Parallel",
];

/// These processes live for seconds: profiling and a background collector cost more than they give back.
const SHORT_LIVED: [(&str, &str); 3] =
    [("DOTNET_TieredPGO", "0"), ("DOTNET_gcConcurrent", "0"), ("DOTNET_GCgen0size", "0x4000000")];

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct HostInput<'a> {
    pub workspace: &'a Utf8Path,
    pub root: &'a Utf8Path,
    pub dotnet_root: &'a Utf8Path,
    pub projects: &'a [RepoPath],
    /// One for each project.
    pub given: Vec<Given>,
}

#[derive(Default)]
pub struct Answer {
    pub reports: Vec<Report>,
    /// The name of every environment variable that the evaluations could have read.
    pub variables: BTreeSet<String>,
}

#[derive(Deserialize)]
enum Line {
    Project(Report),
    Variables(BTreeSet<String>),
}

pub fn evaluate(dotnet: &Dotnet, sdk: &Sdk, request: &HostInput, progress: &Progress) -> Result<Answer> {
    let _span = tracing::debug_span!("evaluate", projects = request.projects.len()).entered();
    let folder = TemporaryFolder::new()?;
    let log = folder.path().join("errors.txt");
    let mut command = command(dotnet, sdk, "evaluate", request, folder.path())?;
    command.stdout(Stdio::piped()).stderr(File::create(&log).doing("create", &log)?);
    let mut child = sys::spawn(&mut command).map_err(|error| Error::program("MSBuild", error))?;

    let mut answer = Answer::default();
    // An SDK resolver may print lines of its own.
    for line in BufReader::new(child.take_stdout().expect("it was piped")).split(b'\n').map_while(Result::ok) {
        match serde_json::from_slice(&line) {
            Ok(Line::Project(report)) => {
                answer.reports.push(report);
                progress.advance();
            }
            Ok(Line::Variables(names)) => answer.variables = names,
            Err(_) => {}
        }
    }
    let status = child.wait().map_err(|error| Error::program("MSBuild", error))?;
    if !status.success() || answer.reports.len() != request.projects.len() {
        let done = answer.reports.len();
        let total = request.projects.len();
        let errors = sys::read(&log)?;
        let errors = String::from_utf8_lossy(&errors);
        return Err(Error::program(
            "MSBuild",
            format!("stopped after {done} of {total} projects ({status})\n{errors}"),
        ));
    }
    Ok(answer)
}

/// Has the program do `job`. It and its request are put in `folder`.
pub fn command(dotnet: &Dotnet, sdk: &Sdk, job: &str, request: &HostInput, folder: &Utf8Path) -> Result<Command> {
    let dotnet = &dotnet.hosting(sdk);
    let [program, request_file] = ["evaluator.dll", "request.json"].map(|name| folder.join(name));
    provide_program(dotnet, sdk, &program)?;
    fs::write(&request_file, sys::canonical_json(request)).doing("write", &request_file)?;

    let mut command = dotnet.command();
    command.args(["exec", "--runtimeconfig"]).arg(sdk.directory.join("MSBuild.runtimeconfig.json"));
    command.args([&program, &sdk.directory, &request_file]).arg(job).current_dir(request.workspace).envs(SHORT_LIVED);
    command
        .env("MSBUILD_EXE_PATH", sdk.directory.join("MSBuild.dll"))
        .env("MSBuildSDKsPath", sdk.directory.join("Sdks"));
    command.env("MSBuildExtensionsPath", sdk.directory.join("")).env("DOTNET_HOST_PATH", sdk.host());
    Ok(command)
}

/// Writes the program, which is also the logger that traces a build, to that path. Its sources may be left beside it.
///
/// The compiled program is kept in the user's own cache only: a cache that others write must not supply code to run.
pub fn provide_program(dotnet: &Dotnet, sdk: &Sdk, program: &Utf8Path) -> Result<()> {
    let cache = Cache::of_user();
    let key = ("evaluator", &sdk.version, SOURCES);
    if let Some(bytes) = cache.get_bytes(&key) {
        return fs::write(program, bytes).doing("write", program);
    }
    let runtime = runtime_folder(sdk)?;
    let of_runtime = RUNTIME_ASSEMBLIES.map(|name| runtime.join(format!("{name}.dll")));
    let of_msbuild = ["Microsoft.Build.dll", "Microsoft.Build.Framework.dll"].map(|name| sdk.directory.join(name));
    compile(dotnet, sdk, &SOURCES, &[&of_runtime[..], &of_msbuild].concat(), &[], program)?;
    cache.put_bytes(&key, &sys::read(program)?);
    Ok(())
}

/// Compiles a program of etp's own with the SDK's compiler. The sources are written beside the assembly.
pub fn compile(
    dotnet: &Dotnet,
    sdk: &Sdk,
    sources: &[(&str, &str)],
    references: &[Utf8PathBuf],
    options: &[&str],
    assembly: &Utf8Path,
) -> Result<()> {
    let _span = tracing::debug_span!("compile", assembly = assembly.file_name()).entered();
    let folder = assembly.with_file_name("");
    let mut command = dotnet.command();
    command.arg("exec").arg(sdk.directory.join("Roslyn/bincore/csc.dll")).current_dir(&folder).envs(SHORT_LIVED);
    command.args(["-nologo", "-noconfig", "-nostdlib", "-optimize", "-warn:0", "-nullable:annotations", "-utf8output"]);
    command.args(options).arg(format!("-out:{}", assembly.file_name().unwrap_or_default()));
    command.args(references.iter().map(|reference| format!("-reference:{reference}")));
    for (name, text) in sources {
        fs::write(folder.join(name), text).doing("write", folder.join(name))?;
        command.arg(name);
    }
    let output = sys::output(&mut command).doing("start the compiler of", &sdk.directory)?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let name = assembly.file_stem().unwrap_or_default();
        let problem = format!("SDK {} cannot compile etp's {name}; use SDK 7.0.400 or later\n{errors}", sdk.version);
        return Err(Error::program("dotnet", problem));
    }
    Ok(())
}

/// The runtime that the SDK's MSBuild runs on. Any patch of it will do to compile against.
fn runtime_folder(sdk: &Sdk) -> Result<Utf8PathBuf> {
    let shared = sdk.dotnet_root().join("shared").join("Microsoft.NETCore.App");
    let major = |version: &str| version.split('.').next().and_then(|number| number.parse::<u32>().ok());
    let runtimes = shared.read_dir_utf8().doing("list", &shared)?.flatten();
    let usable = runtimes.filter(|runtime| {
        major(runtime.file_name()) >= major(&sdk.version) && runtime.path().join("System.Runtime.dll").exists()
    });
    (usable.min_by_key(|runtime| major(runtime.file_name())).map(|runtime| runtime.into_path()))
        .ok_or_else(|| Error::file(shared, format!("has no runtime for SDK {}; install that SDK again", sdk.version)))
}
