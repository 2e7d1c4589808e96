//! The built files that one test job needs: checked, and put back where the build had them.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::{
    modules::{Place, copy, folders},
    plan::new_id,
    roots,
};
use crate::{
    build::{Assembly, Build},
    formats::partitions::{Fragment, PartitionManifest},
    model::RepoPath,
    sys::{self, Artifact, ArtifactTable, Digest, Result},
};

pub struct Share<'a> {
    pub files: ArtifactTable,
    pub fragments: Vec<&'a Fragment>,
    pub place: Place<'a>,
}

impl<'a> Share<'a> {
    /// All of `files` but the modules that only other fragments run. Tests may add files beside their module, so only
    /// the recorded ones are checked.
    pub fn verified(
        files: &ArtifactTable,
        partitions: &PartitionManifest,
        fragments: Vec<&'a Fragment>,
        place: Place<'a>,
    ) -> Result<Self> {
        let own = folders(fragments.iter().copied());
        let all = folders(partitions.fragments());
        let lies_in = |path: &str, folders: &BTreeSet<&str>| {
            Utf8Path::new(path).ancestors().any(|above| folders.contains(above.as_str()))
        };
        let needed = files.iter().filter(|file| lies_in(&file.path, &own) || !lies_in(&file.path, &all));
        let files = ArtifactTable::from_iter(needed.cloned());
        let checked = files.verify(place.root);
        checked.map_err(|mismatch| mismatch.advise("copy the build's files again, or run the build stage again"))?;
        Ok(Self { files, fragments, place })
    }

    /// Puts what was built in a checkout back in its place in this one, but over no file that the user has `edited`.
    /// Returns where the modules then lie.
    pub fn put_back(&self, attempt_id: &str, edited: &[RepoPath]) -> Result<Build> {
        withdraw_others(attempt_id, self.place)?;
        let edited = BTreeSet::from_iter(edited.iter().map(|file| file.under(self.place.repository.workspace())));
        let homes = self.files.par_iter().filter_map(|file| Some((file, self.place.home(&file.path)?)));
        let due: Vec<_> = homes
            .filter(|(file, home)| !edited.contains(home) && Digest::of_file(home).ok() != Some(file.sha256))
            .collect();
        let new = Vec::from_iter(due.iter().filter(|(_, home)| !home.exists()).map(|(file, _)| file));
        if !new.is_empty() {
            sys::write_document(&ledgers(self.place)?.join(format!("{attempt_id}+{}.mpack", new_id()?)), &new)?;
        }
        due.par_iter().try_for_each(|(file, home)| copy(&self.place.root.join(&*file.path), home))?;
        let assembly = |fragment: &&Fragment| {
            let project = fragment.project_path.clone();
            let framework = fragment.target_framework.clone();
            Some(Assembly { project, framework, path: self.place.home(fragment.test_module.as_ref()?.as_str())? })
        };
        Ok(Build { assemblies: self.fragments.iter().filter_map(assembly).collect(), ..Build::default() })
    }
}

/// Deletes the files that other build attempts added to this checkout, if they are still as those left them.
/// MSBuild knows nothing of them, and a test must not pass on a file that its commit has dropped.
pub fn withdraw_others(attempt_id: &str, place: Place) -> Result<()> {
    let entries = ledgers(place).ok().and_then(|folder| folder.read_dir_utf8().ok()).into_iter().flatten().flatten();
    for ledger in entries.filter(|it| it.file_name().split_once('+').is_some_and(|(id, _)| id != attempt_id)) {
        for file in sys::read_document::<Vec<Artifact>>(ledger.path()).unwrap_or_default() {
            let home = place.home(&file.path).filter(|home| Digest::of_file(home).ok() == Some(file.sha256));
            home.map_or(Ok(()), |home| roots::remove(&home))?;
        }
        roots::remove(ledger.path())?;
    }
    Ok(())
}

/// The folder with a list for each time that files were added to this checkout.
fn ledgers(place: Place) -> Result<Utf8PathBuf> {
    Ok(roots::work_root(None, place.repository.root())?.join("put-back"))
}
