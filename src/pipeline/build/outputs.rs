//! Holds the resources and copied files of a checkout against an output folder that an earlier build left.
//!
//! No PDB has their checksums. A file counts as changed if it was written or moved after its part of the output was,
//! unless the output holds the very same bytes.

use std::{fs, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use memchr::memmem;
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use crate::{
    build::freshness::last_touched,
    model::{RepoPath, project::Project},
    msbuild::input_files,
    sys::Digest,
};

pub(super) struct Outputs<'a> {
    workspace: &'a Utf8Path,
    /// By file name, in lower case. An item's `Link` may put its copy in any folder.
    files: FxHashMap<String, Vec<Utf8PathBuf>>,
}

impl<'a> Outputs<'a> {
    pub fn beside(assembly: &Utf8Path, workspace: &'a Utf8Path) -> Self {
        let mut files: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for entry in WalkDir::new(assembly.with_file_name("")).into_iter().flatten() {
            if entry.file_type().is_file()
                && let Ok(path) = Utf8PathBuf::try_from(entry.into_path())
            {
                files.entry(path.file_name().unwrap_or_default().to_lowercase()).or_default().push(path);
            }
        }
        Self { workspace, files }
    }

    /// `projects` are those whose outputs were copied into the folder.
    pub fn first_outdated(&self, projects: &[&Project]) -> Option<RepoPath> {
        let mut copied = Vec::new();
        for project in projects {
            for input in input_files(project, self.workspace) {
                let items = Vec::from_iter(project.items_of(&input));
                let is_resource = items.iter().any(|(kind, _)| matches!(*kind, "EmbeddedResource" | "AdditionalFiles"));
                let is_copied = items.iter().any(|&(_, is_copied)| is_copied);
                if is_resource && self.lacks_resource(project, &input.under(self.workspace)) {
                    return Some(input);
                }
                if is_copied {
                    copied.push(input);
                }
            }
        }
        copied.iter().find(|input| self.lacks_copy(input, &copied)).cloned()
    }

    fn named(&self, name: &str) -> &[Utf8PathBuf] {
        self.files.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    fn lacks_resource(&self, project: &Project, resource: &Utf8Path) -> bool {
        let names = ["dll", "exe", "resources.dll"].map(|ending| format!("{}.{ending}", project.assembly_name));
        let assemblies = Vec::from_iter(names.iter().flat_map(|name| self.named(name)));
        // A copy keeps the time at which the compiler wrote the assembly.
        let compiled_at = assemblies.iter().filter_map(|assembly| assembly.metadata().ok()?.modified().ok()).max();
        if !is_later(resource, compiled_at) {
            return false;
        }
        let Ok(content) = fs::read(resource) else { return false };
        // An assembly holds each resource after its length.
        let stored = [&(content.len() as u32).to_le_bytes()[..], &content].concat();
        !assemblies.iter().any(|assembly| fs::read(assembly).is_ok_and(|bytes| memmem::find(&bytes, &stored).is_some()))
    }

    fn lacks_copy(&self, input: &RepoPath, copied: &[RepoPath]) -> bool {
        let source = input.under(self.workspace);
        let copies = self.named(input.file_name());
        if copies.is_empty() {
            // It is new, or its copy has another name.
            let newest = self.files.values().flatten().filter_map(|file| last_touched(file)).max();
            return is_later(&source, newest);
        }
        if !is_later(&source, copies.iter().filter_map(|copy| last_touched(copy)).min()) {
            return false;
        }
        let digest = |file: &Utf8Path| Digest::of_file(file).ok();
        let held = Vec::from_iter(copies.iter().map(|copy| digest(copy)));
        if held.contains(&digest(&source)) {
            return false;
        }
        // Of several files that go to one place, such as appsettings.json, the output has only one.
        let namesakes = copied.iter().filter(|other| other.file_name().eq_ignore_ascii_case(input.file_name()));
        let current = Vec::from_iter(namesakes.map(|other| digest(&other.under(self.workspace))));
        held.iter().any(|copy| !current.contains(copy))
    }
}

fn is_later(input: &Utf8Path, output: Option<SystemTime>) -> bool {
    output.is_some() && last_touched(input) > output
}
