//! Finds the snapshot to start from: that of a commit, else of its nearest ancestor, else one of another build graph.
//!
//! A store keeps snapshots on *shelves*: one folder for each release of etp, build graph and scope, with a snapshot
//! for each commit. A shelf is written here as a `SnapshotKey` whose commit is ignored.
//!
//! Finding nothing gives a receipt with the reasons. A damaged snapshot is an error.

use std::{cmp::Reverse, collections::BTreeSet, time::Instant};

use camino::Utf8Path;

use super::{Keys, Snapshot, VERSION_PREFIX, publish::read_green_pointer};
use crate::{
    build::carriers::Root,
    formats::{
        baseline::BaselineReason as Reason,
        carrier_index::EvidenceVersion,
        snapshot::{GraphReuse, RestoreReceipt, RestoreStatus, SnapshotKey, files},
    },
    git::Repository,
    model::CommitId,
    reuse::{
        archive, history,
        store::{Put, Store, key_step, put_folder, unspell_step},
    },
    sys::{self, Digest, Error, Result},
};

pub const MAX_DISTANCE: u32 = 256;
const MOST_OTHER_VERSIONS: usize = 7;
const MOST_METADATA_CHECKS: usize = 24;
const MOST_FINGERPRINTS: usize = 32;
const MOST_PARTIAL_VALIDATIONS: usize = 3;

/// Gives the graph fingerprint of a commit's own tree.
pub type Fingerprinter<'a> = &'a dyn Fn(&str) -> Result<Digest>;

/// Says which snapshot is wanted, and which others will do in its place.
pub struct SnapshotQuery<'a> {
    pub store: &'a Store,
    pub repository: &'a Repository,
    pub key: SnapshotKey,
    pub max_distance: u32,
    /// Given if a snapshot of another build graph will do.
    pub partial: Option<Fingerprinter<'a>>,
    pub green_branch: Option<&'a str>,
    /// Given if a snapshot whose tests passed under other settings will not do.
    pub settings: Option<Digest>,
}

/// Writes the snapshot, if there is one, into a folder that is new or empty.
pub fn restore(query: &SnapshotQuery, output: &Utf8Path) -> Result<RestoreReceipt> {
    if output.is_file() || sys::has_entries(output) {
        return Err(archive::not_ours(output));
    }
    let (mut receipt, root) = find(query)?;
    if let Some(root) = root {
        if put_folder(output, &archive::files_of(&root, index_name(&receipt))?)? == Put::Different {
            return Err(archive::not_ours(output));
        }
        receipt.output_root = Some(sys::real_path(output)?);
    }
    Ok(receipt)
}

/// The root that [`restore`] wrote, if it is still the one of this receipt.
pub fn open_restored(folder: &Utf8Path, receipt: &RestoreReceipt) -> Result<Root> {
    let root = archive::root_of(folder, index_name(receipt), |name| sys::read(&folder.join(name)))?;
    if receipt.content_sha256 != Some(Digest::of_value(&root.index)) || receipt.commit != root.index.commit {
        return Err(Error::file(folder, "is not the root that the restore receipt describes; restore it again"));
    }
    Ok(root)
}

fn index_name(receipt: &RestoreReceipt) -> &'static str {
    if receipt.graph_reuse == Some(GraphReuse::Partial) { files::PARTIAL_INDEX } else { Root::INDEX_FILE }
}

pub fn find(query: &SnapshotQuery) -> Result<(RestoreReceipt, Option<Root>)> {
    let start = Instant::now();
    let mut search = Search::new(query)?;
    let mut found = search.same_graph()?;
    if found.is_none()
        && let Some(fingerprinter) = query.partial
    {
        found = search.other_graph(fingerprinter)?;
    }
    let root = found.as_ref().map(Snapshot::root).transpose()?;
    if let Some(snapshot) = &found {
        search.accept(snapshot);
    }
    Ok((RestoreReceipt { ancestor_search_milliseconds: start.elapsed().as_millis() as u64, ..search.receipt }, root))
}

struct Search<'a> {
    query: &'a SnapshotQuery<'a>,
    /// The wanted commit and its ancestors, nearest first.
    commits: Vec<CommitId>,
    /// Whether this clone shows all the ancestors that were asked for.
    has_lineage: bool,
    /// The releases of etp whose snapshots are searched, the running one first.
    versions: Vec<String>,
    has_more_versions: bool,
    receipt: RestoreReceipt,
}

impl<'a> Search<'a> {
    fn new(query: &'a SnapshotQuery<'a>) -> Result<Self> {
        let SnapshotQuery { repository, key, max_distance, .. } = query;
        let commits = history::first_parents(repository, &key.commit, *max_distance)?;
        let has_lineage = commits.len() > *max_distance as usize
            || history::known(repository, &key.commit)?.is_some()
                && repository.git(&["rev-parse", "--is-shallow-repository"])? == "false";
        let folders = query.store.list(&Keys::of(key).repository)?;
        let stored = folders.iter().filter_map(|name| unspell_step(name.strip_prefix(VERSION_PREFIX)?));
        let mut others = Vec::from_iter(stored.filter(|version| *version != key.etp_version));
        others.sort_by_key(|it| Reverse(Vec::from_iter(it.split(['.', '-']).map(|part| part.parse::<u64>().ok()))));
        let has_more_versions = others.len() > MOST_OTHER_VERSIONS;
        let versions = [key.etp_version.clone()].into_iter().chain(others).take(MOST_OTHER_VERSIONS + 1).collect();
        let receipt = RestoreReceipt { requested_commit: key.commit.clone(), ..RestoreReceipt::default() };
        Ok(Self { query, commits, has_lineage, versions, has_more_versions, receipt })
    }

    fn same_graph(&mut self) -> Result<Option<Snapshot>> {
        let shelves = Vec::from_iter(self.shelves_of(self.query.key.input_fingerprint));
        for key in self.candidates(&shelves)? {
            if let Some(snapshot) = self.open(&key)? {
                return Ok(Some(snapshot));
            }
        }
        self.note(Reason::SnapshotNotFound, true);
        self.note(Reason::CompatibilityUnproven, self.receipt.incompatible_evidence_objects > 0);
        self.note(Reason::VersionScanTruncated, self.has_more_versions);
        if self.query.max_distance > 0 {
            self.note(Reason::AncestorNotFound, self.has_lineage);
            self.note(Reason::AncestorLineageUnavailable, !self.has_lineage);
            let under_other_graph = self.candidates(&self.other_shelves()?.0)?;
            self.note(Reason::GraphFingerprintChanged, !under_other_graph.is_empty());
        }
        Ok(None)
    }

    /// Looks for a snapshot of another build graph. One counts only if it is filed under the fingerprint that its own
    /// commit has on this machine, because only then does the diff from that commit show all that differs in the graph.
    fn other_graph(&mut self, fingerprinter: Fingerprinter) -> Result<Option<Snapshot>> {
        let (mut shelves, is_truncated) = self.other_shelves()?;
        self.receipt.partial_fingerprint_directories = shelves.len();
        self.note(Reason::PartialScanTruncated, is_truncated);
        if let Some(green) = self.green_shelf()? {
            shelves.retain(|shelf| *shelf != green);
            shelves.insert(0, green);
        }
        let candidates = self.candidates(&shelves)?;
        self.receipt.partial_candidate_objects = candidates.len();
        let own = self.query.key.input_fingerprint;
        if !candidates.is_empty() && self.fingerprint(fingerprinter, "HEAD")? != Some(own) {
            self.note(Reason::PartialWorkspaceUnproven, true);
            return Ok(None);
        }
        let mut miss = if self.has_lineage { Reason::PartialNotFound } else { Reason::PartialLineageUnavailable };
        for key in candidates {
            if self.receipt.partial_validation_attempts == MOST_PARTIAL_VALIDATIONS {
                miss = Reason::PartialValidationLimit;
                break;
            }
            let Some(snapshot) = self.open(&key)? else { continue };
            self.receipt.partial_validation_attempts += 1;
            match self.fingerprint(fingerprinter, &key.commit)? {
                Some(found) if found == key.input_fingerprint => return Ok(Some(snapshot)),
                Some(found) if found == own => miss = Reason::PartialGraphUnchanged,
                Some(_) => {}
                None => miss = Reason::PartialCommitUnavailable,
            }
        }
        self.note(miss, true);
        Ok(None)
    }

    fn fingerprint(&mut self, fingerprinter: Fingerprinter, revision: &str) -> Result<Option<Digest>> {
        let start = Instant::now();
        let found = fingerprinter(revision);
        self.receipt.commit_graph_fingerprint_milliseconds += start.elapsed().as_millis() as u64;
        if sys::interrupted() { Err(Error::Interrupted) } else { Ok(found.ok()) }
    }

    /// The shelves of one build graph, one for each release of etp that is searched.
    fn shelves_of(&self, input_fingerprint: Digest) -> impl Iterator<Item = SnapshotKey> {
        let key = SnapshotKey { input_fingerprint, ..self.query.key.clone() };
        self.versions.iter().map(move |version| SnapshotKey { etp_version: version.clone(), ..key.clone() })
    }

    /// The shelves of other graphs, and whether a version had too many to look at.
    fn other_shelves(&self) -> Result<(Vec<SnapshotKey>, bool)> {
        let mut shelves = Vec::new();
        let mut is_truncated = false;
        for own in self.shelves_of(self.query.key.input_fingerprint) {
            let folders = self.query.store.list(&Keys::of(&own).version)?;
            let fingerprints = Vec::from_iter(folders.iter().filter_map(|name| name.parse::<Digest>().ok()));
            if fingerprints.len() > MOST_FINGERPRINTS {
                is_truncated = true;
                continue;
            }
            let others = fingerprints.into_iter().filter(|found| *found != own.input_fingerprint);
            shelves.extend(others.map(|input_fingerprint| SnapshotKey { input_fingerprint, ..own.clone() }));
        }
        Ok((shelves, is_truncated))
    }

    /// The shelf of another build graph that the green pointer of the branch names, if that pointer is sound.
    fn green_shelf(&self) -> Result<Option<SnapshotKey>> {
        let SnapshotQuery { store, key, green_branch: Some(branch), .. } = self.query else { return Ok(None) };
        let Some(file) = store.find(&Keys::of(key).green_pointer(branch))? else { return Ok(None) };
        let pointer = read_green_pointer(&file)?;
        let shelf = SnapshotKey { input_fingerprint: pointer.key.input_fingerprint, ..key.clone() };
        let named = SnapshotKey { commit: pointer.key.commit.clone(), ..shelf.clone() };
        let is_ours = named == pointer.key && pointer.branch == *branch && shelf != *key;
        let Some(folder) = store.find(&Keys::of(&named).object(&named.commit))?.filter(|_| is_ours) else {
            return Ok(None);
        };
        Ok((Snapshot::open_as(&folder, &named)?.metadata_sha256 == pointer.metadata_sha256).then_some(shelf))
    }

    /// The objects on these shelves, nearest commit first.
    fn candidates(&self, shelves: &[SnapshotKey]) -> Result<Vec<SnapshotKey>> {
        let list = |shelf| self.query.store.list(&Keys::of(shelf).commits()).map(BTreeSet::from_iter);
        let listings = shelves.iter().map(list).collect::<Result<Vec<_>>>()?;
        let mut found = Vec::new();
        for commit in &self.commits {
            let holding = shelves.iter().zip(&listings).filter(|(_, held)| held.contains(&key_step(commit)));
            found.extend(holding.map(|(shelf, _)| SnapshotKey { commit: commit.clone(), ..shelf.clone() }));
        }
        Ok(found)
    }

    /// Opens a snapshot, unless it is incomplete, was green under other settings, or has another version of evidence.
    fn open(&mut self, key: &SnapshotKey) -> Result<Option<Snapshot>> {
        if self.receipt.compatibility_metadata_checks == MOST_METADATA_CHECKS {
            self.note(Reason::MetadataLimit, true);
            return Ok(None);
        }
        self.receipt.compatibility_metadata_checks += 1;
        let snapshot = Snapshot::open_as(&self.query.store.path(&Keys::of(key).object(&key.commit))?, key)?;
        let is_compatible = snapshot.metadata.evidence_compatibility_version == EvidenceVersion::CURRENT;
        self.receipt.incompatible_evidence_objects += usize::from(!is_compatible);
        self.note(Reason::SnapshotIncomplete, !snapshot.metadata.complete_workspace);
        let is_comparable = self.query.settings.zip(snapshot.metadata.settings_fingerprint).is_none_or(|(a, b)| a == b);
        self.note(Reason::SnapshotSettingsMismatch, !is_comparable);
        Ok((is_compatible && is_comparable && snapshot.metadata.complete_workspace).then_some(snapshot))
    }

    fn accept(&mut self, Snapshot { metadata, .. }: &Snapshot) {
        let found = &metadata.key;
        let asked = &self.query.key;
        let is_partial = found.input_fingerprint != asked.input_fingerprint;
        self.note(Reason::SnapshotNotFound, found.commit != asked.commit);
        self.note(Reason::AncestorRestored, found.commit != asked.commit);
        self.note(Reason::CompatibleVersionRestored, found.etp_version != asked.etp_version);
        self.note(Reason::PartialReuse, is_partial);
        self.receipt = RestoreReceipt {
            status: RestoreStatus::Restored,
            commit: Some(found.commit.clone()),
            ancestor_distance: self.commits.iter().position(|commit| *commit == found.commit),
            graph_reuse: Some(if is_partial { GraphReuse::Partial } else { GraphReuse::Exact }),
            snapshot_etp_version: Some(found.etp_version.clone()),
            snapshot_input_fingerprint: Some(found.input_fingerprint),
            content_sha256: Some(metadata.content_sha256),
            ..std::mem::take(&mut self.receipt)
        };
    }

    fn note(&mut self, reason: Reason, holds: bool) {
        let reasons = &mut self.receipt.grounds.reason_codes;
        if holds && !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
}
