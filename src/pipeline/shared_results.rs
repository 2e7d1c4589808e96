//! Recorded results that come from a store, or go to one. They never pass through the local cache, so that neither can
//! taint the other.

use std::{
    collections::BTreeSet,
    env::consts::{ARCH, OS},
};

use super::{
    Context,
    narrow::{Narrowing, RecordedResults, Refinement},
    results::{Outputs, Results},
};
use crate::{
    build::carriers::Checkout,
    formats::{
        partition_settings::TestEnvironment,
        results::SharedResults,
        reuse::{Cause, Reuse},
        selection::{SelectionManifest, TestProject},
    },
    git::Diff,
    model::{RepoPath, TestId},
    reuse::{results::Records, shared_store::defines_ci},
    run::recorder::HOOK_SOURCES,
    sys::{Digest, Result, quick_hash},
};

/// The code that decides what a trace holds, with that of the hook. Any build of etp from the same may use
/// another's results.
const FORMAT: [&str; 13] = [
    include_str!("../carrier/ecma/il.rs"),
    include_str!("../carrier/extract/effects.rs"),
    include_str!("../carrier/extract/memos.rs"),
    include_str!("../formats/results/item.rs"),
    include_str!("../formats/results/mod.rs"),
    include_str!("../libraries/recording.rs"),
    include_str!("../reuse/results/learn.rs"),
    include_str!("../select/traced/credit.rs"),
    include_str!("../select/traced/entries.rs"),
    include_str!("../select/traced/keepers.rs"),
    include_str!("../select/traced/links.rs"),
    include_str!("../select/traced/meaning.rs"),
    include_str!("../select/traced/memos.rs"),
];

/// What the user says of a kind of job.
pub struct JobKind<'a> {
    pub scope: Option<&'a str>,
    pub test_environment: &'a TestEnvironment,
    /// The hash of the variables that choose what is compiled.
    pub build_variables: Digest,
}

/// The hash of what no trace shows. That includes the definitions of CI: they set up the services and the variables of
/// a test job, which the job that decides on reuse cannot see.
pub fn key(context: &Context, diff: &Diff, kind: &JobKind) -> Digest {
    let from_top = |path: &RepoPath| RepoPath::between(diff.root(), &path.under(diff.workspace()));
    let files = diff.head.files.iter().map(|file| (from_top(&file.path), file.id.as_ref().map(|id| id.as_str())));
    let definitions = Vec::from_iter(files.filter(|(path, _)| defines_ci(path)));
    let program = (env!("CARGO_PKG_VERSION"), quick_hash(&(FORMAT, HOOK_SOURCES)).to_string(), OS, ARCH);
    let workspace = RepoPath::between(diff.root(), diff.workspace());
    let job = (kind.scope, kind.test_environment, kind.build_variables);
    Digest::of_value(&(program, workspace, &context.properties, job, definitions))
}

pub struct SharedNarrowing<'a> {
    pub checkout: Checkout<'a>,
    pub selection: &'a SelectionManifest,
    pub outputs: &'a Outputs<'a>,
    pub list_tests: &'a (dyn Fn() -> Result<Vec<TestProject>> + Sync),
    pub must_run: &'a (dyn Fn(&TestId) -> bool + Sync),
}

impl SharedNarrowing<'_> {
    /// A test that last failed on this same content may have been broken by another test beside it. Alone it would then
    /// pass, so its project reuses nothing. Nor does one with a failure that left no result.
    pub fn narrow(&self, context: &Context, stored: SharedResults) -> Result<(Refinement, Reuse)> {
        let results = self.outputs.results_in(Records::in_memory(stored.records));
        let mut in_doubt = BTreeSet::from_iter(stored.unrecorded_failures.keys());
        let (refinement, reuse) = self.narrow_except(context, &results, &in_doubt)?;
        let failed = reuse.causes.iter().filter(|(_, cause)| matches!(cause, Cause::Failed));
        let failing_projects = BTreeSet::from_iter(failed.map(|(test, _)| &test.project));
        if failing_projects.is_empty() {
            return Ok((refinement, reuse));
        }
        in_doubt.extend(failing_projects);
        self.narrow_except(context, &results, &in_doubt)
    }

    fn narrow_except(
        &self,
        context: &Context,
        results: &Results,
        projects: &BTreeSet<&RepoPath>,
    ) -> Result<(Refinement, Reuse)> {
        let Self { checkout, selection, list_tests, .. } = *self;
        let must_run = |test: &TestId| projects.contains(&test.project) || (self.must_run)(test);
        let recorded = RecordedResults::new(results, list_tests, &must_run);
        let refinement = Narrowing { checkout, selection, sources: &[&recorded], allow_gaps: true }.decide(context)?;
        Ok((refinement, recorded.into_reuse()))
    }
}
