//! A hash of the files that shape the project graph, and of the SDKs that read them. It needs neither git nor MSBuild.

use std::{
    collections::BTreeMap,
    fs::File,
    time::{Duration, Instant},
};

use camino::Utf8Path;
use walkdir::{DirEntry, WalkDir};

use crate::{
    commands::output,
    formats::{
        ci::{FingerprintSchema, GraphFingerprint, SdkContext},
        workflow::layout,
    },
    model::RepoPath,
    msbuild::{Dotnet, is_project_file},
    report,
    sys::{self, Digest, Error, IoContext, ProcessScope, Result, TemporaryFolder},
};

const PRUNED: [&str; 6] = ["bin", "obj", "artifacts", ".etp", ".git", "node_modules"];
const PROBE_TIME: Duration = Duration::from_secs(30);

/// `program` is the `dotnet` to ask, in place of the usual one.
pub fn print_graph_fingerprint(
    workspace: &Utf8Path,
    program: Option<&Utf8Path>,
    receipt: Option<&Utf8Path>,
) -> Result<()> {
    let dotnet = named_dotnet(program)?;
    let found = graph_fingerprint(&sys::real_path(workspace)?, &dotnet)?;
    output::write(receipt, &found)?;
    report::print(format!("{}\n", found.fingerprint))
}

/// The `dotnet` that the user named, or else the usual one.
pub fn named_dotnet(program: Option<&Utf8Path>) -> Result<Dotnet> {
    match program {
        None => Dotnet::locate(),
        // The program is started in other folders, where a relative path would not find it.
        Some(file) if file.is_file() => Ok(Dotnet::at(sys::absolute(file)?)),
        Some(name) => Ok(Dotnet::at(name.to_owned())),
    }
}

pub fn graph_fingerprint(workspace: &Utf8Path, dotnet: &Dotnet) -> Result<GraphFingerprint> {
    let files = graph_files(workspace)?;
    let hashed = files.iter().map(|path| Ok((path, Digest::of_file(&path.under(workspace))?)));
    let hashed = hashed.collect::<Result<Vec<_>>>()?;
    let mut contexts =
        BTreeMap::from_iter(files.iter().filter(|path| is_global_json(path)).map(|it| (Some(it), vec![])));
    for project in files.iter().filter(|path| is_project_file(path)) {
        let above = contexts.keys().flatten().filter(|file| Utf8Path::new(project.as_str()).starts_with(file.folder()));
        let nearest = above.max_by_key(|file| file.len()).copied();
        contexts.entry(nearest).or_default().push(project.clone());
    }
    let context = |(global_json, projects): (Option<&RepoPath>, _)| {
        let requested_version =
            global_json.map(|file| requested_version(&file.under(workspace))).transpose()?.flatten();
        let effective_version = probe(dotnet, &workspace.join(global_json.map_or("", RepoPath::folder)))?;
        Ok(SdkContext { global_json: global_json.cloned(), requested_version, effective_version, projects })
    };
    let sdks = contexts.into_iter().map(context).collect::<Result<Vec<_>>>()?;
    let schema_version = FingerprintSchema::Current;
    let fingerprint = Digest::of_value(&(schema_version, &hashed, &sdks));
    Ok(GraphFingerprint { schema_version, fingerprint, file_count: files.len(), sdks })
}

fn is_global_json(path: &RepoPath) -> bool {
    path.file_name().eq_ignore_ascii_case("global.json")
}

pub(super) fn is_graph_input(path: &RepoPath) -> bool {
    is_global_json(path)
        || path.file_name().eq_ignore_ascii_case("NuGet.Config")
        || is_project_file(path)
        || ["props", "targets", "sln", "slnx"].iter().any(|extension| path.has_extension(extension))
        || path.starts_with("eng/lanes/") && path.has_extension("json")
}

/// Sorted. A run root holds the files of a restore, and is left out wherever it lies.
fn graph_files(workspace: &Utf8Path) -> Result<Vec<RepoPath>> {
    let is_pruned = |entry: &DirEntry| {
        PRUNED.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name))
            || entry.file_type().is_dir() && entry.path().join(layout::STATE).exists()
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(workspace).min_depth(1).into_iter().filter_entry(|entry| !is_pruned(entry)) {
        let entry = entry.map_err(std::io::Error::from).doing("list", workspace)?;
        let path = RepoPath::between(workspace, entry.path().to_string_lossy().as_ref().into());
        if entry.path_is_symlink() && leads_outside(&entry, &path, workspace) {
            let problem = "is a link that brings in files from outside the workspace; replace it with the files";
            return Err(Error::file(path.under(workspace), problem));
        }
        if is_graph_input(&path) && entry.path().is_file() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn leads_outside(link: &DirEntry, path: &RepoPath, workspace: &Utf8Path) -> bool {
    (is_graph_input(path) || link.path().is_dir())
        && sys::real_path(&path.under(workspace)).is_ok_and(|target| !target.starts_with(workspace))
}

/// A global.json may choose only a test runner or project SDKs, and so have none.
fn requested_version(file: &Utf8Path) -> Result<Option<String>> {
    let content: serde_json::Value = sys::read_settings(file)?;
    Ok(content["sdk"]["version"].as_str().map(str::to_owned))
}

fn probe(dotnet: &Dotnet, folder: &Utf8Path) -> Result<String> {
    let scope = ProcessScope::new()?;
    let scratch = TemporaryFolder::new()?;
    let mut command = dotnet.command();
    let log = scratch.path().join("version");
    command.arg("--version").current_dir(folder).stdout(File::create(&log).doing("write", &log)?);
    let start = Instant::now();
    let status =
        scope.spawn(command).and_then(|mut tree| tree.wait(|_| sys::interrupted() || start.elapsed() > PROBE_TIME));
    let fault = |problem: String| Error::program("dotnet --version", problem);
    let status = status.map_err(|error| fault(format!("{error}; check the path of dotnet")))?;
    let version = sys::decode_text(&sys::read(&log)?).trim().to_owned();
    match status {
        Some(status) if status.success() && !version.is_empty() => Ok(version),
        Some(_) => Err(fault(format!("found no SDK for {folder}; install the one that global.json asks for"))),
        None if sys::interrupted() => Err(Error::Interrupted),
        None => Err(fault(format!("gave no answer within {} s in {folder}", PROBE_TIME.as_secs()))),
    }
}
