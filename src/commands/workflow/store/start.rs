//! Plans from what the store knows to be green.

use std::{cell::Cell, cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{conditions, job_in};
use crate::{
    formats::{
        durations::Durations,
        green_states::{Conditions, GreenState, StoreStart},
        refinement::Decision,
    },
    model::RepoPath,
    pipeline::{
        self, Context,
        build::roots,
        narrow::{GreenCommit, Narrowing},
        plan::{Plan, PlanOptions},
    },
    reuse::{
        green_states::{Origin, Scope, StateStore, has_expired},
        store::Store,
    },
    run::durations::read_history,
    sys::Result,
};

/// How far back a green ancestor is looked for.
const MOST_ANCESTORS: usize = 5000;
/// Each comparison costs a plan, so only the likeliest states of a scope are tried.
const MOST_COMPARISONS: usize = 3;

pub struct Start<'a> {
    context: &'a Context,
    conditions: Conditions,
    /// None if the job could not be told.
    place: Option<(Origin, StateStore)>,
    has_warned: Cell<bool>,
}

impl<'a> Start<'a> {
    pub fn new(context: &'a Context, store: &Store, conditions: Conditions) -> Result<Self> {
        let mut start = Self { context, conditions, place: None, has_warned: Cell::new(false) };
        start.place = start.tolerate(job_in(store, context.repository()?)).map(|(job, states)| (job.origin, states));
        Ok(start)
    }

    pub fn durations(&self) -> Option<Durations> {
        let file = self.tolerate(self.place.as_ref()?.1.durations_file())?;
        if file.exists() { self.tolerate(read_history(&file)) } else { None }
    }

    /// Plans from the newest green ancestor, or selects every test if there is none. Then other green states narrow that.
    pub fn plan(self, planning: &PlanOptions) -> Result<(Plan, StoreStart)> {
        let ancestor = if planning.force_full { None } else { self.green_ancestor()? };
        let mut from_ancestor = planning.clone();
        from_ancestor.range.base_ref = Some(ancestor.as_ref().map_or("HEAD", |state| &state.commit).to_owned());
        from_ancestor.lacks_green_base = ancestor.is_none();
        let mut plan = pipeline::plan(self.context, &from_ancestor)?;
        let mut relied_on = Vec::from_iter(ancestor);

        if !planning.force_full {
            for (scope, state) in self.other_states(&plan)? {
                if roots(&plan.manifest).is_empty() {
                    break;
                }
                if self.tolerate(self.narrow(&mut plan, planning, &scope, &state)) == Some(Decision::Narrowed) {
                    self.context
                        .events
                        .note(format!("Run {} was green, and spares what has not changed since", state.run));
                    relied_on.push(state);
                }
            }
        }
        Ok((plan, StoreStart { schema_version: Default::default(), conditions: self.conditions, relied_on }))
    }

    fn green_ancestor(&self) -> Result<Option<GreenState>> {
        let repository = self.context.repository()?;
        let listed = self.listed(&Scope::DefaultBranch);
        let usable = Vec::from_iter(listed.iter().filter(|state| self.is_usable(state)));
        let ancestors = repository.ancestors(&repository.commit("HEAD")?, MOST_ANCESTORS)?;
        let found = ancestors.iter().find_map(|commit| usable.iter().find(|state| state.commit == *commit));
        if let Some(&state) = found {
            self.context.events.note(format!("The last green commit of the default branch is {:.12}", state.commit));
            return Ok(Some(state.clone()));
        }

        let cause = if !usable.is_empty() {
            "none of its green commits is in this clone's history; fetch all of that".to_owned()
        } else if listed.iter().any(|state| state.conditions == self.conditions) {
            "it is over a week since all tests ran there".to_owned()
        } else if let Some(newest) = listed.first() {
            let differences = conditions::differences(&newest.conditions, &self.conditions);
            format!("its last green run differs from this one in {}", differences.join(", "))
        } else {
            "the store has no green run of it".to_owned()
        };
        self.context.events.note(format!("The default branch spares no test: {cause}"));
        Ok(None)
    }

    /// The states beside the default branch that this job may rely on, likeliest first.
    fn other_states(&self, plan: &Plan) -> Result<Vec<(Scope, GreenState)>> {
        let Some((origin, _)) = &self.place else { return Ok(Vec::new()) };
        let scope = if *origin == Origin::DefaultBranch { Scope::Proposed } else { Scope::of(origin) };
        let mut states = self.listed(&scope);
        states.retain(|state| self.is_usable(state));
        if scope == Scope::Proposed {
            // The pull requests that have been merged are those whose files changed since the last green commit.
            let workspace = &self.context.workspace;
            let root = self.context.repository()?.root();
            let changed = plan.manifest.changed_files.iter().map(|change| change.path.under(workspace));
            let changed = BTreeSet::from_iter(changed.map(|file| RepoPath::between(root, &file)));
            let overlap = |state: &GreenState| {
                let files = state.pack.iter().flat_map(|pack| &pack.changed_files);
                files.filter(|file| changed.contains(*file)).count()
            };
            states.retain(|state| state.is_shared && (changed.is_empty() || overlap(state) > 0));
            states.sort_by_cached_key(|state| Reverse(overlap(state)));
        }
        Ok(states.into_iter().take(MOST_COMPARISONS).map(|state| (scope.clone(), state)).collect())
    }

    fn narrow(&self, plan: &mut Plan, planning: &PlanOptions, scope: &Scope, state: &GreenState) -> Result<Decision> {
        let repository = self.context.repository()?;
        let Some(((_, store), pack)) = self.place.as_ref().zip(state.pack.as_ref()) else {
            return Ok(Decision::Retained);
        };
        // The pack holds only what differs from its base, which a shallow clone or a rewritten branch lacks.
        if repository.resolve(&pack.base)?.is_none() {
            return Ok(Decision::Retained);
        }
        repository.unpack(&store.pack(scope, pack)?)?;
        let narrowing = Narrowing {
            checkout: plan.checkout(),
            selection: &plan.manifest,
            sources: &[&GreenCommit { context: self.context, planning, commit: &state.commit }],
            allow_gaps: true,
        };
        let refinement = pipeline::narrow(self.context, &narrowing)?;
        plan.manifest = refinement.manifest;
        Ok(refinement.receipt.decision)
    }

    fn listed(&self, scope: &Scope) -> Vec<GreenState> {
        self.place.as_ref().and_then(|(_, store)| self.tolerate(store.states(scope))).unwrap_or_default()
    }

    fn is_usable(&self, state: &GreenState) -> bool {
        state.conditions == self.conditions && !has_expired(state, Timestamp::now())
    }

    /// A store that fails once mostly fails again for the same cause, so only the first fault is told.
    fn tolerate<T>(&self, result: Result<T>) -> Option<T> {
        if let Err(error) = &result
            && !self.has_warned.replace(true)
        {
            self.context.events.warn(format!("the store spares less than it could: {error}"));
        }
        result.ok()
    }
}
