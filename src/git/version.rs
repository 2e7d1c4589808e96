//! What a build can learn from git, and write into a version or a source link.

use camino::Utf8Path;

use crate::sys::quick_hash;

/// A hash of the head, the tags and the remotes of the work tree at `root`. None if libgit2 cannot read them.
pub fn version_state(root: &Utf8Path) -> Option<u128> {
    let repository = git2::Repository::open(root).ok()?;
    let describe = |reference: git2::Reference| {
        (reference.name_bytes().to_vec(), reference.target().map(|commit| commit.as_bytes().to_vec()))
    };
    let head = describe(repository.head().ok()?);
    let mut tags = Vec::new();
    for tag in repository.references_glob("refs/tags/*").ok()? {
        tags.push(describe(tag.ok()?));
    }
    tags.sort();

    let mut addresses = Vec::new();
    let settings = repository.config().ok()?;
    let entries = settings.entries(Some(r"^(remote\..*\.url|url\..*)$")).ok()?;
    entries.for_each(|entry| addresses.push((entry.name_bytes().to_vec(), entry.value_bytes().to_vec()))).ok()?;
    // Fetching more history changes how many commits lie between the head and a tag.
    let cut_off = std::fs::read(repository.commondir().join("shallow")).ok();
    Some(quick_hash(&(head, tags, addresses, cut_off)))
}
