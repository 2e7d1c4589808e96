//! One ZIP file of all that a run leaves as evidence. The build's outputs are not part of it.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Outcome, Publisher};
use crate::{
    formats::{publication, workflow::layout},
    sys::{self, Artifact, Digest, Error, InnerPath, IoContext, MismatchKind, Result, ZipStream},
};

const PLACES: [&str; 11] = [
    layout::STATE,
    layout::RECEIPT,
    layout::SUMMARY,
    layout::INPUTS,
    layout::PLAN,
    layout::BUILD,
    layout::TEST,
    layout::REUSED,
    layout::DURATIONS,
    publication::layout::CHECKPOINT,
    publication::layout::SNAPSHOT,
];

/// The file behind each name.
type Sources = BTreeMap<InnerPath, Utf8PathBuf>;

impl Publisher<'_> {
    pub(super) fn archive(&self) -> Result<Outcome> {
        let Some(destination) = &self.options.evidence_archive else {
            return Ok(Outcome::lacking("--evidence-archive"));
        };
        let sources = self.sources()?;
        let mut staged = sys::stage(destination)?;
        let mut zip = ZipStream::new(staged.as_file_mut(), sources.keys().map(|name| &**name))?;
        let mut entries = Vec::new();
        for (name, file) in sources {
            let bytes = sys::read(&file)?;
            zip.add(&name, &bytes)?;
            entries.push(self.check_bound(Artifact::of(name, &bytes))?);
        }
        zip.finish()?.sync_data().doing("write", destination)?;
        let staged_sha256 = Digest::of_file(Utf8Path::new(&staged.path().to_string_lossy()))?;
        let is_new = sys::keep_new(staged, destination)?;
        if !is_new && Digest::of_file(destination)? != staged_sha256 {
            return Err(Error::file(destination, "holds other evidence, and stays; name a new file"));
        }
        let sha256 = Some(Digest::of_value(&entries));
        Ok(Outcome { sha256, entries: entries.into_iter().collect(), ..Outcome::done(is_new, destination) })
    }

    fn sources(&self) -> Result<Sources> {
        let mut sources = visible(&self.root.path, &PLACES, "")?;
        if let Some(root) = self.options.green_tree_root.as_ref().filter(|root| root.exists()) {
            sources.extend(visible(root, &[""], "green-tree/")?);
        }
        if let Some(file) = &self.options.checkpoint_resolution {
            if file.is_symlink() {
                return Err(MismatchKind::Linked.at(file).into());
            }
            sources.insert(InnerPath::new("checkpoint/resolution.json").map_err(Error::usage)?, file.clone());
        }
        Ok(sources)
    }

    /// What goes in is what was certified, even if a file has changed since the run was opened.
    fn check_bound(&self, entry: Artifact) -> Result<Artifact> {
        let bound = match &*entry.path {
            layout::DURATIONS => None,
            layout::RECEIPT => self.root.state.receipt_sha256,
            path => self.receipt.artifacts.get(path).map(|artifact| artifact.sha256),
        };
        if bound.is_none_or(|sha256| sha256 == entry.sha256) {
            Ok(entry)
        } else {
            Err(MismatchKind::Changed.at(self.root.path.join(&*entry.path)).into())
        }
    }
}

fn visible(root: &Utf8Path, places: &[&str], prefix: &str) -> Result<Sources> {
    let mut files = InnerPath::list(root, places)?;
    files.retain(|path| !path.split('/').any(|step| step.starts_with('.')));
    let named = |path: InnerPath| Ok((InnerPath::new(&format!("{prefix}{path}"))?, root.join(&*path)));
    files.into_iter().map(named).collect::<Result<_, String>>().map_err(Error::usage)
}
