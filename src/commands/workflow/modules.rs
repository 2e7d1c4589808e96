//! Binds commands to the assemblies that a build made, and gathers their folders in one root.

use std::{collections::BTreeSet, fs};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use serde::Deserialize;

use super::roots;
use crate::{
    build::{Assembly, Build},
    formats::partitions::{Fragment, PartitionManifest},
    git::Repository,
    model::{RepoPath, project::ProjectGraph},
    sys::{self, ArtifactTable, Digest, Error, InnerPath, IoContext, Result},
};

/// In a root, the copies of folders that were not built there.
const FROM_CHECKOUT: &str = "out/workspace";
const FROM_ELSEWHERE: &str = "out/elsewhere";

#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// What the paths of modules start from.
    pub root: &'a Utf8Path,
    pub repository: &'a Repository,
}

/// Names each fragment's module from the root, and returns the table of their folders.
///
/// Copies of the folders that were built somewhere else keep a run root portable. Those of the projects that the tests
/// reference go with them, since a test may start or load one from where it lies.
pub fn bind(
    partitions: &mut PartitionManifest,
    assemblies: &BTreeSet<Assembly>,
    graph: &ProjectGraph,
    place: Place,
) -> Result<ArtifactTable> {
    let build = Build { assemblies: assemblies.iter().cloned().collect(), ..Build::default() };
    let mut needed = BTreeSet::new();
    for fragment in partitions.fragments_mut() {
        let project = &fragment.project_path;
        let framework = &fragment.target_framework;
        let unbuilt = || Error::usage(format!("MSBuild made no assembly of {project} for {framework}; see its log"));
        let module = build.assembly(project, framework).filter(|path| path.is_file()).ok_or_else(unbuilt)?;
        let folder = module.with_file_name("");
        let path = RepoPath::new(&format!("{}/{}", place.name(&folder)?, module.file_name().unwrap_or_default()));
        fragment.test_module = Some(path.as_str().into());
        needed.insert(folder);
    }
    let mut tabled = folders(partitions.fragments());
    if place.root != place.repository.root() {
        let tested = graph.closure(partitions.fragments().filter_map(|fragment| graph.find(&fragment.project_path)));
        let referenced = assemblies.iter().filter(|it| graph.find(&it.project).is_some_and(|id| tested.contains(&id)));
        let outputs = referenced.flat_map(|it| web_assets(&it.path).into_iter().chain([it.path.with_file_name("")]));
        needed.extend(outputs.filter(|folder| folder.is_dir() && place.lies_in_checkout(folder)));
        place.bring_in(&needed)?;
        tabled.insert(FROM_CHECKOUT);
    }
    ArtifactTable::scan(place.root, &Vec::from_iter(tabled))
}

/// The folders in `obj` that a web application serves files from. It does not start without them.
fn web_assets(assembly: &Utf8Path) -> Vec<Utf8PathBuf> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Manifest {
        content_roots: Vec<Utf8PathBuf>,
    }
    let manifest = sys::read_document::<Manifest>(&assembly.with_extension("staticwebassets.runtime.json"));
    let roots = manifest.into_iter().flat_map(|manifest| manifest.content_roots);
    roots.filter(|root| root.iter().any(|step| step == "obj")).collect()
}

pub fn folders<'a>(fragments: impl Iterator<Item = &'a Fragment>) -> BTreeSet<&'a str> {
    fragments.filter_map(|fragment| fragment.test_module.as_ref()?.parent()).map(Utf8Path::as_str).collect()
}

impl Place<'_> {
    fn lies_in_checkout(self, folder: &Utf8Path) -> bool {
        let checkout = self.repository.root();
        folder.starts_with(checkout) && folder != checkout && !self.root.starts_with(folder)
    }

    /// Where the root holds a folder, or its copy.
    fn name(self, folder: &Utf8Path) -> Result<RepoPath> {
        let checkout = self.repository.root();
        if folder.starts_with(self.root) {
            Ok(RepoPath::between(self.root, folder))
        } else if self.lies_in_checkout(folder) {
            Ok(RepoPath::new(&format!("{FROM_CHECKOUT}/{}", RepoPath::between(checkout, folder))))
        } else if self.root == checkout {
            Err(Error::file(folder, "was built outside the checkout; leave out --build-mode in-place"))
        } else if self.root.starts_with(folder) || folder == checkout {
            Err(Error::file(
                folder,
                "holds more than a build's outputs, and cannot be copied; use --build-mode in-place",
            ))
        } else {
            Ok(RepoPath::new(&format!("{FROM_ELSEWHERE}/{:.12}", Digest::of(folder.as_str()))))
        }
    }

    fn bring_in(self, folders: &BTreeSet<Utf8PathBuf>) -> Result<()> {
        [FROM_CHECKOUT, FROM_ELSEWHERE].iter().try_for_each(|earlier| roots::remove(&self.root.join(earlier)))?;
        for folder in folders.iter().filter(|folder| !folder.starts_with(self.root)) {
            let target = self.name(folder)?.under(self.root);
            let files = InnerPath::list(folder, &[""])?;
            files.par_iter().try_for_each(|file| copy(&folder.join(&**file), &target.join(&**file)))?;
        }
        Ok(())
    }

    /// Where a file of the root was built, if that was in the checkout.
    pub fn home(self, path: &str) -> Option<Utf8PathBuf> {
        Some(self.repository.root().join(Utf8Path::new(path).strip_prefix(FROM_CHECKOUT).ok()?))
    }
}

/// Whole or not at all, since another partition may be running from the same checkout.
pub fn copy(file: &Utf8Path, target: &Utf8Path) -> Result<()> {
    let staged = sys::stage(target)?.into_temp_path();
    fs::copy(file, &staged).and_then(|_| Ok(staged.persist(target)?)).doing("write", target)
}
