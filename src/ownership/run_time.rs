//! Paths that reach running code from outside its C#: from an attribute that the build writes, or from a file that it
//! copies or embeds.

use std::collections::BTreeSet;

use super::{
    OwnershipQuery,
    build_files::BuildFiles,
    kinds::{self, Names, lies_in},
    ledger::{Claim, Reading},
};
use crate::{
    formats::inputs::InputReason,
    libraries::Role,
    model::{
        Pattern, RepoPath,
        project::{MentionPlace, Project, ProjectGraph, ProjectId},
    },
    sys::{Result, decode_text},
};

/// A web project copies these, but does not read them.
const NODE_FILES: Names = Names(&["tsconfig*.json", "jsconfig*.json", "package.json", "package-lock.json"]);

/// Each comes with the project that is given it, and by what.
pub struct GivenPaths {
    /// Files, folders and wildcards.
    whole: BTreeSet<(ProjectId, Pattern, String)>,
    /// The ends of paths to C# files, which code may join to any folder.
    source_names: BTreeSet<(ProjectId, Pattern, String)>,
}

impl GivenPaths {
    pub fn new(request: &OwnershipQuery) -> Result<Self> {
        let graph = request.graph;
        let files = request.revisions.files();
        let mut given = BTreeSet::new();
        let mut source_names = BTreeSet::new();
        let mut carried = Vec::new();
        for id in graph.ids() {
            for mention in graph[id].mentions.iter().filter(|mention| mention.place == MentionPlace::Attribute) {
                given.insert((id, Pattern::new(mention.pattern.as_str()), format!("the attribute {}", mention.name)));
            }
            carried.extend(carried_files(&graph[id], &files).into_iter().map(|file| (id, file)));
        }
        // What git does not track is read anew each time, which an edit of C# alone cannot afford.
        if request.changes.iter().all(|change| change.path.has_extension("cs")) {
            carried.retain(|(_, file)| files.binary_search(file).is_ok());
        }
        let paths: Vec<&RepoPath> = carried.iter().map(|&(_, file)| file).collect();
        let values = request.revisions.extract("paths", &paths, path_values)?;
        for ((id, file), values) in carried.into_iter().zip(values).filter(|(_, values)| !values.is_empty()) {
            let (climbing, names): (Vec<_>, Vec<_>) = values.into_iter().partition(|value| climbs(value));
            given.extend(ways_out(graph, id, file, &climbing).into_iter().map(|path| (id, path, file.to_string())));
            // Code, documents and expected output speak of source files without leading anyone to them.
            if !file.has_extension("cs") && !file.has_extension("md") && !Role::SnapshotFile.fits(file.file_stem()) {
                source_names
                    .extend(names.iter().map(|name| (id, Pattern::new(&format!("**/{name}")), file.to_string())));
            }
        }
        Ok(Self { whole: given, source_names })
    }

    pub fn claims(&self, path: &RepoPath) -> impl Iterator<Item = Claim> {
        let leading = self.whole.iter().filter(|(_, given, _)| given.matches(path) || lies_in(path, given.as_str()));
        leading.map(|(id, _, giver)| claim(*id, giver))
    }

    /// A folder that holds projects is mostly given for its other files, so there the project must also ask for C#.
    pub fn claims_on_source(
        &self,
        request: &OwnershipQuery,
        files: &BuildFiles,
        path: &RepoPath,
    ) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for (id, given, giver) in self.whole.iter().chain(&self.source_names) {
            let holds_projects = || request.graph.projects.iter().any(|it| lies_in(&it.path, given.as_str()));
            if given.matches(path)
                || lies_in(path, given.as_str())
                    && (!holds_projects() || files.quoted.hold_any(request, *id, &["*.cs", ".cs", path.file_name()])?)
            {
                claims.push(claim(*id, giver));
            }
        }
        Ok(claims)
    }
}

fn claim(id: ProjectId, giver: &str) -> Claim {
    Claim::new(id, InputReason::NamedInput, format!("{giver} holds a path to it")).read_as(Reading::RunTime)
}

/// The files that it copies or embeds.
fn carried_files<'a>(project: &'a Project, files: &'a [RepoPath]) -> BTreeSet<&'a RepoPath> {
    let is_embedded = |item_type: &str| item_type == "EmbeddedResource";
    let named = project.items.iter().filter(|item| item.copied || is_embedded(&item.item_type));
    let mut carried: BTreeSet<_> = named.map(|item| &item.path).collect();
    for glob in &project.globs {
        let patterns = if is_embedded(&glob.item_type) { &glob.include } else { &glob.copy };
        for pattern in patterns {
            let within = files_in(files, pattern.root()).into_iter().filter(|file| pattern.matches(file));
            carried.extend(within.filter(|file| glob.matches(file)));
        }
    }
    carried.retain(|file| !NODE_FILES.hold(file));
    carried
}

/// Every plan asks this for each wildcard, so the sorted files are searched in full only if none has the folder's spelling.
fn files_in<'a>(files: &'a [RepoPath], folder: &str) -> Vec<&'a RepoPath> {
    let start = format!("{folder}/");
    let from = files.partition_point(|file| file.as_str() < start.as_str());
    let spelled = Vec::from_iter(files[from..].iter().take_while(|file| file.starts_with(&start)));
    if spelled.is_empty() || folder.starts_with("..") {
        return files.iter().filter(|file| lies_in(file, folder)).collect();
    }
    spelled
}

fn climbs(value: &str) -> bool {
    value.trim_start_matches("./").split(['/', '\\']).next() == Some("..")
}

/// A pattern such as `*.cs` says nothing of where the files are.
fn names_source(value: &str) -> bool {
    value.strip_suffix(".cs").is_some_and(|start| start.contains(char::is_alphanumeric) && !start.contains('*'))
}

/// The values of a text file that start with `..`, or name C# files.
fn path_values(bytes: &[u8]) -> Vec<String> {
    const SNIFFED: usize = 1024;
    if decode_text(&bytes[..bytes.len().min(SNIFFED)]).contains('\0') {
        return Vec::new();
    }
    let text = decode_text(bytes);
    let phrases = text.split(['"', '\'', '\n', '=', ';', ':', '<', '>']);
    let phrases = phrases.filter(|phrase| phrase.contains("..") || phrase.contains(".cs"));
    // A path may hold what also parts the cells of a table.
    let values = phrases.flat_map(|phrase| {
        let cells = phrase.split([',', '\t', '|']);
        cells.clone().chain(cells.flat_map(str::split_whitespace)).chain([phrase]).map(str::trim)
    });
    let mut found = BTreeSet::new();
    for value in BTreeSet::from_iter(values.filter(|value| climbs(value) || names_source(value))) {
        // JSON may write a letter as an escape.
        found.extend(serde_json::from_str::<String>(&format!("\"{value}\"")));
        found.insert(value.to_owned());
    }
    found.into_iter().collect()
}

/// Where the values lead, from each folder that the project may run in and from the place of the file's copy there.
fn ways_out(graph: &ProjectGraph, id: ProjectId, file: &RepoPath, values: &[String]) -> Vec<Pattern> {
    let project = &graph[id];
    let folder = project.path.folder();
    let subfolder = file.folder().strip_prefix(folder).unwrap_or_default();
    let hosts = graph.dependants([id]).into_iter().filter(|&host| host == id || graph[host].is_test());
    let outputs = hosts.flat_map(|host| &graph[host].targets).map(|target| target.assembly.folder());
    let content_root = project.enables("UsingMicrosoftNETSdkWeb").then_some(folder);
    let starts: BTreeSet<String> =
        outputs.chain(content_root).flat_map(|start| [start.to_owned(), format!("{start}/{subfolder}")]).collect();
    let name = file.strip_prefix(folder).unwrap_or(file.file_name()).to_ascii_lowercase();
    let is_settings = kinds::SETTINGS_FORMATS.hold(file)
        && (file.folder() == folder || name.contains("settings") || name.contains("config"));
    // In data, dots alone are more often a sample or an ellipsis than the way to everything above.
    let meant = values.iter().filter(|value| is_settings || value.contains(char::is_alphanumeric));
    let paths = meant.flat_map(|value| starts.iter().map(move |start| Pattern::new(&format!("{start}/{value}"))));
    paths.filter(|path| !path.as_str().starts_with("..")).collect()
}
