//! What a test run sees besides the repository's own code.

use std::collections::BTreeMap;

use camino::Utf8Path;
use serde_json::Value;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_128;

use super::{Assembly, Checkout};
use crate::{
    carrier::ecma::{Image, Table},
    select::refine::Program,
    sys::{self, Digest, Error, Result},
};

/// What a project leaves beside its assembly that has a carrier, or that no test's outcome depends on.
const OWN_SUFFIXES: [&str; 4] = [".dll", ".exe", ".pdb", ""];

/// The hash of a test project's output folder without the assemblies of `program`, and of how its tests are started.
pub fn other_files(checkout: Checkout, built: &Assembly, program: &Program) -> Result<Digest> {
    let folder = built.path.parent().unwrap_or(".".into());
    let is_own = |name: &str, endings: &[&str]| {
        let mut suffixes = program.iter().filter_map(|(id, _)| name.strip_prefix(&checkout.graph[*id].assembly_name));
        suffixes.any(|suffix| endings.contains(&suffix))
    };
    let mut files = BTreeMap::new();
    for entry in
        WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != "TestResults")
    {
        let entry = entry.map_err(|error| Error::file(folder, error))?;
        let path =
            Utf8Path::from_path(entry.path()).ok_or_else(|| Error::file(folder, "holds a name that is not Unicode"))?;
        let name = path.strip_prefix(folder).unwrap_or(path).as_str().replace('\\', "/");
        if entry.file_type().is_file() && !is_own(&name, &OWN_SUFFIXES) && !name.contains("SourceRootsMapping_") {
            // Narrowing keeps the readers of a changed project's documentation, so only the file's presence counts.
            let bytes = if is_own(&name, &[".xml"]) { Vec::new() } else { sys::read(path)? };
            let hash = xxh3_128(&essence(checkout.workspace, &name, &bytes).unwrap_or(bytes));
            files.insert(name, hash.to_string());
        }
    }
    let project = &checkout.graph[program[0].0];
    let runners: Vec<_> = project.targets.iter().map(|target| (target.runner, &target.run_settings)).collect();
    let starts = Vec::from_iter(project.targets.iter().map(|target| &target.start.settings));
    // Stored snapshots hold this hash, so a project that sets nothing of its start must keep its own.
    if starts.iter().all(|settings| settings.is_default()) {
        return Ok(Digest::of_value(&(files, runners)));
    }
    Ok(Digest::of_value(&(files, runners, starts)))
}

/// A file without what differs from one commit or checkout to the next: the versions of projects, and their folders.
fn essence(workspace: &Utf8Path, name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    if name.ends_with(".deps.json") {
        packages_of(bytes)
    } else if name.ends_with(".resources.dll") {
        resources_of(bytes)
    } else if name == "MvcTestingAppManifest.json" || name.ends_with(".staticwebassets.runtime.json") {
        let folder = workspace.as_str().replace('\\', "\\\\");
        Some(str::from_utf8(bytes).ok()?.replace(&folder, "").into_bytes())
    } else {
        None
    }
}

fn resources_of(satellite: &[u8]) -> Option<Vec<u8>> {
    let image = Image::parse(satellite).ok()??;
    let mut hashes = Vec::new();
    for row in image.metadata.rows(Table::ManifestResource) {
        hashes.extend(xxh3_128(row.string(2).ok()?.as_bytes()).to_le_bytes());
        hashes.extend(xxh3_128(image.resource(row.number(0)).ok()?).to_le_bytes());
    }
    Some(hashes)
}

fn packages_of(deps: &[u8]) -> Option<Vec<u8>> {
    let mut deps: Value = serde_json::from_slice(deps).ok()?;
    let libraries = deps.get_mut("libraries")?.as_object_mut()?;
    libraries.retain(|_, library| library["type"] != "project");
    Some(sys::canonical_json(libraries))
}
