//! A selection with its partitions, checked and made the same for every commit of one tree.

use camino::Utf8Path;

use crate::{
    formats::{
        partitions::PartitionManifest,
        selection::{AnalysisDepth, SelectionManifest},
        trust::{Objection, Refusal},
    },
    sys::{self, Encoding},
};

pub(super) struct Manifests {
    pub selection: SelectionManifest,
    pub partitions: PartitionManifest,
}

impl Manifests {
    pub fn read(selection: &Utf8Path, partitions: &Utf8Path) -> Result<Self, Refusal> {
        let unreadable = |error| Objection::Plan.because(error);
        Ok(Self {
            selection: sys::read_document(selection).map_err(unreadable)?,
            partitions: sys::read_document(partitions).map_err(unreadable)?,
        })
    }

    pub fn check(&self, head: &str, base: &str, depth: AnalysisDepth) -> Result<(), Refusal> {
        let Self { selection, partitions } = self;
        Objection::Plan.unless(!selection.dirty, "the plan holds uncommitted work")?;
        Objection::Plan.unless(!selection.inputs.changes_assumed, "the plan is of assumed changes")?;
        Objection::Plan.unless_equal("selection's head", &*selection.head_commit, head)?;
        Objection::Plan.unless_equal("selection's base", &*selection.base_commit, base)?;
        Objection::Plan.unless_equal("partitions' head", &*partitions.head_commit, head)?;
        Objection::Plan.unless_equal("partitions' base", &*partitions.base_commit, base)?;
        let meaning = |depth| if depth == AnalysisDepth::Semantic { AnalysisDepth::Balanced } else { depth };
        Objection::Plan.unless_equal("plan's depth", &meaning(selection.analysis_depth), &meaning(depth))
    }

    /// How many selections there are, and how many partitions have work.
    pub fn counts(&self) -> (usize, usize) {
        (self.selection.selections.len(), self.partitions.github_matrix.include.len())
    }

    /// Encodes both as named files. The refs and the head commit are blanked, so that all commits of one tree give the
    /// same bytes. Where the head must match too, the obligation records it.
    pub fn portable(self, [first, second]: [Encoding; 2]) -> [(&'static str, Vec<u8>); 2] {
        let blank = String::new;
        let selection =
            SelectionManifest { base_ref: blank(), head_ref: blank(), head_commit: blank().into(), ..self.selection };
        let partitions = PartitionManifest { head_commit: blank().into(), ..self.partitions };
        let name = |encoding, json, packed| if encoding == Encoding::Json { json } else { packed };
        [
            (name(first, "selection.json", "selection.mpack"), sys::encode_document(first, &selection)),
            (name(second, "partitions.json", "partitions.mpack"), sys::encode_document(second, &partitions)),
        ]
    }
}
