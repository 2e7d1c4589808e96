//! The evidence that test projects would give if they were built, where only bodies in other projects have changed.

use std::collections::BTreeMap;

use super::{Checkout, Root, inputs};
use crate::{
    formats::carrier_index::ProjectEvidence,
    model::{RepoPath, project::ProjectId},
    sys::Digest,
};

impl Root {
    /// This root, which was built from the base, with `built` laid over it and loaded by each of `tests`.
    ///
    /// The caller vouches that `built` holds every changed project, and that all changes lie inside bodies: no other
    /// project then compiles to anything new.
    pub fn foresee(&self, checkout: Checkout, built: Root, tests: &[ProjectId]) -> Root {
        let inputs = inputs::fingerprints(checkout, tests.iter().copied());
        let foreseen = tests.iter().filter_map(|id| {
            let path = &checkout.graph[*id].path;
            let mut evidence = ProjectEvidence { inputs: inputs[id], ..self.index.projects.get(path)?.clone() };
            for (project, carrier) in evidence.targets.iter_mut().flat_map(|target| &mut target.loads) {
                *carrier = self.successor(&built, project, *carrier)?;
            }
            Some((path.clone(), evidence))
        });
        let foreseen = BTreeMap::from_iter(foreseen);
        let mut root = Root::compose([self.clone(), built]);
        root.index.projects.extend(foreseen);
        root
    }

    /// The carrier of the same project and framework in `built`, or the same one if that was not built. None if this
    /// root has a newer build of the project than the one that the test project loaded.
    fn successor(&self, built: &Root, project: &RepoPath, carrier: Digest) -> Option<Digest> {
        let mut before = self.index.projects.get(project)?.targets.iter().filter(|target| target.carrier == carrier);
        let first = before.next()?;
        let Some(now) = built.index.projects.get(project) else { return Some(carrier) };
        let same = now.targets.iter().find(|target| target.framework == first.framework)?;
        before.next().is_none().then_some(same.carrier)
    }
}
