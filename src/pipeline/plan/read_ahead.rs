//! Decodes cached summaries while a plan waits for git, and does not yet know which of them it needs.

use std::{
    mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use rustc_hash::FxHashMap;

use super::packs::{Key, Packs};
use crate::{
    graph::unit::Unit,
    model::{RepoPath, project::Project},
    sys::Cache,
};

const UNPOISONED: &str = "a stored summary decodes";

pub type Decoded = FxHashMap<Key, Arc<Unit>>;

/// The work stops when this is dropped.
#[derive(Default)]
pub struct ReadAhead(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_stopped: AtomicBool,
    /// The thread holds the lock for as long as it works.
    decoded: Mutex<Decoded>,
}

impl ReadAhead {
    pub fn start<'p>(&self, cache: &Cache, projects: impl Iterator<Item = &'p Project>) {
        let sizes = Vec::from_iter(projects.map(|it| (it.path.clone(), it.sources.len() + it.markup.len())));
        let packs = Packs::new(cache).on_this_machine();
        let shared = self.0.clone();
        // Not on the thread pool, where it could hold up work that is certain to be needed.
        thread::spawn(move || shared.decode(&packs, &sizes));
    }

    /// Stops the work, and hands over what it has got to.
    pub fn finish(&self) -> Decoded {
        self.stop();
        mem::take(&mut self.0.decoded.lock().expect(UNPOISONED))
    }

    fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    /// `sizes` has the number of files of each project. A pack's further records are of other commits.
    fn decode(&self, packs: &Packs, sizes: &[(RepoPath, usize)]) {
        let mut decoded = self.decoded.lock().expect(UNPOISONED);
        let goes_on = || !self.is_stopped.load(Ordering::Relaxed);
        for (project, files) in sizes.iter().take_while(|_| goes_on()) {
            let bytes = packs.read(project);
            let records = packs.records(&bytes).into_iter().take(*files).take_while(|_| goes_on());
            decoded.extend(records.map(|record| (record.key, record.decode())));
        }
    }
}
