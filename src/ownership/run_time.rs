//! Paths that reach running code from outside its C#: from an attribute that the build writes, or from copied settings.

use std::collections::BTreeSet;

use super::{
    OwnershipQuery, Side,
    kinds::{self, Names, lies_in},
    ledger::{Claim, Reading},
};
use crate::{
    formats::inputs::InputReason,
    model::{
        Pattern, RepoPath,
        project::{MentionPlace, Project, ProjectId},
    },
    sys::{Result, decode_text},
};

/// A web project copies these, but does not read them.
const NODE_FILES: Names = Names(&["tsconfig*.json", "jsconfig*.json", "package.json", "package-lock.json"]);

/// Each file, folder or wildcard, with the project that is given it and by what.
pub struct GivenPaths(BTreeSet<(ProjectId, Pattern, String)>);

impl GivenPaths {
    pub fn new(request: &OwnershipQuery) -> Result<Self> {
        let (mut files, mut given) = (request.revisions.files(), BTreeSet::new());
        files.retain(|file| kinds::SETTINGS_FORMATS.hold(file));
        for id in request.graph.ids() {
            let project = &request.graph[id];
            for mention in project.mentions.iter().filter(|mention| mention.place == MentionPlace::Attribute) {
                given.insert((id, Pattern::new(mention.pattern.as_str()), format!("the attribute {}", mention.name)));
            }
            for file in copied_settings(project, &files) {
                let bytes = request.revisions.read(Side::Head, file)?.unwrap_or_default();
                given.extend(ways_out(project, &decode_text(&bytes)).map(|path| (id, path, file.to_string())));
            }
        }
        Ok(Self(given))
    }

    pub fn claims(&self, path: &RepoPath) -> impl Iterator<Item = Claim> {
        let leading = self.0.iter().filter(|(_, given, _)| given.matches(path) || lies_in(path, given.as_str()));
        leading.map(|(id, _, giver)| {
            Claim::new(*id, InputReason::NamedInput, format!("{giver} holds a path to it")).read_as(Reading::RunTime)
        })
    }
}

/// Test data has the same formats, and there may be much of it. It lies in subfolders, under other names.
fn copied_settings<'a>(project: &'a Project, files: &'a [RepoPath]) -> impl Iterator<Item = &'a RepoPath> {
    let folder = project.path.folder();
    let is_settings = move |file: &&RepoPath| {
        let name = file.strip_prefix(folder).unwrap_or(file.file_name()).to_ascii_lowercase();
        (file.folder() == folder || name.contains("settings") || name.contains("config")) && !NODE_FILES.hold(file)
    };
    let named = project.items.iter().map(|item| &item.path).filter(|file| kinds::SETTINGS_FORMATS.hold(file));
    let candidates = files.iter().filter(move |file| lies_in(file, folder)).chain(named);
    candidates.filter(is_settings).filter(|file| project.items_of(file).any(|(_, copied)| copied))
}

/// Where the values that start with `..` lead, from each folder that the project may run in.
fn ways_out(project: &Project, text: &str) -> impl Iterator<Item = Pattern> {
    let content_root = project.enables("UsingMicrosoftNETSdkWeb").then(|| project.path.folder());
    let starts = project.targets.iter().map(|target| target.assembly.folder()).chain(content_root);
    let values = text.split(['"', '\'', '\n', '=', ';', ':', '<', '>']).map(str::trim);
    let climbing = values.filter(|value| value.trim_start_matches("./").split(['/', '\\']).next() == Some(".."));
    // JSON may write a letter as an escape.
    let readings =
        climbing.flat_map(|value| serde_json::from_str(&format!("\"{value}\"")).into_iter().chain([value.to_owned()]));
    let paths = readings
        .flat_map(move |value: String| starts.clone().map(move |start| Pattern::new(&format!("{start}/{value}"))));
    paths.filter(|path| !path.as_str().starts_with(".."))
}
