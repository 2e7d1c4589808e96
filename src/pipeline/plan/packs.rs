//! How summaries lie in the cache: those of a project are one entry, its pack.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::warm;
use crate::{
    graph::unit::Unit,
    model::RepoPath,
    sys::{Cache, Digest},
};

/// Stands for every argument of `source::summarize`.
pub type Key = u128;

pub struct Packs {
    cache: Cache,
    program: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
struct Pack<'a> {
    program: Option<Digest>,
    #[serde(borrow)]
    records: Vec<Record<'a>>,
}

/// The summary of one file, not yet decoded.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Record<'a> {
    pub key: Key,
    pub reads_outside: bool,
    pub unit: &'a [u8],
}

impl Record<'_> {
    pub fn decode(&self) -> Arc<Unit> {
        warm::unit(self.key, || postcard::from_bytes(self.unit).expect("this program wrote it, and its checksum holds"))
    }
}

impl Packs {
    pub fn new(cache: &Cache) -> Self {
        let program = cache.program_identity();
        let cache = if program.is_some() { cache.shareable().scoped(&"summaries") } else { Cache::default() };
        Self { cache, program }
    }

    /// The packs that need no download.
    pub fn on_this_machine(self) -> Self {
        Self { cache: self.cache.without_parcel(), ..self }
    }

    pub fn is_on(&self) -> bool {
        self.cache.is_on()
    }

    /// Empty if the project has no pack.
    pub fn read(&self, project: &RepoPath) -> Vec<u8> {
        self.cache.get_bytes(project).unwrap_or_default()
    }

    /// The most recently used first. There are none in a pack that another build of etp wrote.
    pub fn records<'b>(&self, bytes: &'b [u8]) -> Vec<Record<'b>> {
        let pack = postcard::from_bytes::<Pack>(bytes).ok().filter(|pack| pack.program == self.program);
        pack.map(|pack| pack.records).unwrap_or_default()
    }

    pub fn write(&self, project: &RepoPath, records: Vec<Record>) {
        self.cache.put(project, &Pack { program: self.program, records });
    }
}
