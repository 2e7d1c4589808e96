//! The names of files and folders in the strings of an application's code and settings.

use std::{cell::RefCell, collections::hash_map::Entry};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{OwnershipQuery, Side, kinds::Names};
use crate::{
    model::project::ProjectId,
    sys::{Result, decode_text},
};

/// In lower case, for each project that was asked about.
#[derive(Default)]
pub struct QuotedNames(RefCell<FxHashMap<ProjectId, FxHashSet<String>>>);

impl QuotedNames {
    pub fn hold_any(&self, request: &OwnershipQuery, id: ProjectId, names: &[&str]) -> Result<bool> {
        let mut known = self.0.borrow_mut();
        let quoted = match known.entry(id) {
            Entry::Occupied(found) => found.into_mut(),
            Entry::Vacant(place) => place.insert(read(request, id)?),
        };
        Ok(names.iter().any(|name| quoted.contains(&name.to_lowercase())))
    }
}

fn read(request: &OwnershipQuery, id: ProjectId) -> Result<FxHashSet<String>> {
    let project = &request.graph[id];
    let mut settings = request.revisions.files();
    settings.retain(|file| file.folder() == project.path.folder() && Names(&["appsettings*.json"]).hold(file));
    let mut names = FxHashSet::default();
    for file in project.sources.iter().chain(&project.markup).chain(&settings) {
        let bytes = request.revisions.read(Side::Head, file)?.unwrap_or_default();
        let text = decode_text(&bytes);
        // A link to a document elsewhere names no file here.
        let strings = text.lines().flat_map(|line| line.split('"').skip(1)).filter(|part| !part.contains("://"));
        names.extend(strings.flat_map(|part| part.split(['/', '\\', '}'])).map(str::to_lowercase));
    }
    Ok(names)
}
