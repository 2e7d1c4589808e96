//! Projects that read a changed file through a symbolic link.

use std::collections::BTreeSet;

use super::{OwnershipQuery, Side, build_files::BuildFiles, claims, kinds::lies_in, ledger::Claim};
use crate::{
    formats::inputs::InputReason,
    model::{ChangeKind, FileChange, RepoPath},
    sys::Result,
};

pub struct Links {
    base: Vec<Link>,
    head: Vec<Link>,
}

/// A symbolic link, and where it points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub path: RepoPath,
    pub target: RepoPath,
}

impl Links {
    pub fn new(request: &OwnershipQuery) -> Result<Self> {
        Ok(Self { base: request.revisions.links(Side::Base)?, head: request.revisions.links(Side::Head)? })
    }

    /// Git holds a link's target and not its content, so such a project is affected as a whole.
    pub fn claims(&self, request: &OwnershipQuery, files: &BuildFiles, change: &FileChange) -> Result<Vec<Claim>> {
        let mut seen = BTreeSet::new();
        let mut add = |path: &RepoPath, kind| {
            seen.extend(aliases(&self.head, path).into_iter().map(|path| FileChange { path, kind }));
        };
        add(&change.path, change.kind);
        // A link that changes brings or takes the file that it points to, or all in the folder.
        let mut carried = Vec::new();
        for link in self.base.iter().chain(&self.head).filter(|link| link.path == change.path) {
            carried.extend(request.revisions.files().iter().filter_map(|file| link.alias_of(file)));
            carried.push(link.path.clone());
        }
        carried.iter().for_each(|path| add(path, ChangeKind::Added));
        seen.extend(carried.into_iter().map(|path| FileChange { path, kind: ChangeKind::Added }));

        let mut found = Vec::new();
        for alias in &seen {
            let linked =
                |claim: Claim| Claim::new(claim.project, InputReason::LinkedFile, format!("read as {}", alias.path));
            found.extend(claims::of(request, files, alias)?.into_iter().map(linked));
        }
        Ok(found)
    }
}

impl Link {
    /// The path as it is seen through this link, if the link leads to it.
    fn alias_of(&self, path: &RepoPath) -> Option<RepoPath> {
        let rest =
            path.strip_prefix(self.target.as_str()).filter(|rest| rest.is_empty() || lies_in(path, &self.target))?;
        Some(RepoPath::new(&format!("{}/{rest}", self.path)))
    }
}

/// Each link is passed through in one round only, since a link into its own folder would lead on for ever.
fn aliases(links: &[Link], path: &RepoPath) -> Vec<RepoPath> {
    let mut all = Vec::new();
    let mut last = vec![path.clone()];
    let mut unused = Vec::from_iter(links);
    while !last.is_empty() {
        let mut next = Vec::new();
        unused.retain(|link| {
            let known = next.len();
            next.extend(last.iter().filter_map(|path| link.alias_of(path)));
            next.len() == known
        });
        all.extend(next.iter().cloned());
        last = next;
    }
    all
}
