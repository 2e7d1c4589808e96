//! The cached evaluations of a workspace: one cache entry, with a few results for each project.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    time::{Duration, SystemTime},
};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    evaluation::{Evaluated, sorted},
    probe::{Probe, WorkspaceLocation},
};
use crate::{model::RepoPath, sys::quick_hash};

/// Enough for the base, the head and a branch or two.
const RESULTS_PER_PROJECT: usize = 4;
/// A failure may come from the network, so it is tried again.
const FAILURE_LIFE: Duration = Duration::from_secs(60 * 60);
const ABSENT_PROJECT_LIFE: Duration = Duration::from_secs(14 * 24 * 60 * 60);

#[derive(Default, Serialize, Deserialize)]
pub struct Entries {
    /// In upper case, every environment variable that any evaluation here could have read.
    variables: BTreeSet<String>,
    /// Newest first.
    by_project: BTreeMap<RepoPath, Vec<Entry>>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    made: SystemTime,
    failed: bool,
    environment: u128,
    /// The hash of the global properties that the project was given.
    given: u128,
    answers: Vec<(Probe, u64)>,
    /// An `Evaluated`, which is decoded only if it is used.
    result: Box<[u8]>,
}

impl Entry {
    fn is_older_than(&self, life: Duration) -> bool {
        self.made.elapsed().is_ok_and(|age| age > life)
    }
}

impl Entries {
    pub fn variables(&self) -> &BTreeSet<String> {
        &self.variables
    }

    pub fn projects(&self) -> Vec<RepoPath> {
        self.by_project.keys().cloned().collect()
    }

    /// The result for each project, where one still holds. `given` hashes a project's global properties.
    pub fn look_up(
        &self,
        location: &WorkspaceLocation,
        projects: &[RepoPath],
        given: impl Fn(&RepoPath) -> u128 + Sync,
    ) -> Vec<Option<Evaluated>> {
        let environment = self.environment();
        let given: FxHashMap<_, _> = projects.par_iter().map(|path| (path, given(path))).collect();
        let candidates = |path: &RepoPath| {
            let entries = self.by_project.get(path).into_iter().flatten();
            let given = given[path];
            entries.filter(move |entry| {
                (entry.environment, entry.given) == (environment, given)
                    && !(entry.failed && entry.is_older_than(FAILURE_LIFE))
            })
        };
        let answers = answer_all(
            location,
            projects.iter().flat_map(candidates).flat_map(|entry| &entry.answers).map(|(probe, _)| probe),
        );
        let holds = |entry: &&Entry| entry.answers.iter().all(|(probe, answer)| answers[probe] == *answer);
        projects.par_iter().map(|path| postcard::from_bytes(&candidates(path).find(holds)?.result).ok()).collect()
    }

    pub fn add(
        &mut self,
        location: &WorkspaceLocation,
        start: SystemTime,
        variables: &BTreeSet<String>,
        results: &[(&Evaluated, Vec<Probe>)],
        given: impl Fn(&RepoPath) -> u128,
    ) {
        self.variables.extend(variables.iter().map(|name| name.to_ascii_uppercase()));
        let environment = self.environment();
        let answers = answer_all(location, results.iter().flat_map(|(_, probes)| probes));
        let unsettled: Vec<_> = answers.keys().filter(|probe| location.changed_since(probe, start)).collect();
        for (result, probes) in
            results.iter().filter(|(_, probes)| !probes.iter().any(|probe| unsettled.contains(&&probe)))
        {
            let entry = Entry {
                made: start,
                failed: result.project.failure.is_some(),
                environment,
                given: given(&result.project.path),
                answers: probes.iter().map(|probe| (probe.clone(), answers[probe])).collect(),
                result: postcard::to_stdvec(result).expect("projects are plain data").into(),
            };
            let entries = self.by_project.entry(result.project.path.clone()).or_default();
            entries.insert(0, entry);
            entries.truncate(RESULTS_PER_PROJECT);
        }
        self.by_project.retain(|path, entries| {
            entries.iter().any(|entry| !entry.is_older_than(ABSENT_PROJECT_LIFE))
                || path.under(location.workspace).exists()
        });
    }

    fn environment(&self) -> u128 {
        let is_read = |name: &std::ffi::OsStr| self.variables.contains(&name.to_string_lossy().to_ascii_uppercase());
        quick_hash(&sorted(env::vars_os().filter(|(name, _)| is_read(name))))
    }
}

fn answer_all<'a>(location: &WorkspaceLocation, probes: impl Iterator<Item = &'a Probe>) -> FxHashMap<&'a Probe, u64> {
    let mut answers: FxHashMap<_, _> = probes.map(|probe| (probe, 0)).collect();
    answers.par_iter_mut().for_each(|(probe, answer)| *answer = location.answer(probe));
    answers
}
