//! Evaluated projects and parsed code, which the default branch leaves in the store for runners that start with no cache.
//!
//! They decide what is selected and how tests are started, so no other scope's are ever read.

use std::sync::Arc;

use super::{SPARES_LESS, conditions, tolerate};
use crate::{
    commands::workflow::{plan::PlanStageOptions, properties},
    model::RepoPath,
    pipeline::{
        Context,
        plan::{Plan, Survey},
    },
    reuse::{
        green_states::{JobStates, analysis_name},
        results::may_be_secret,
        shared_store::{Objects, Origin, Scope, SharedStore},
    },
    sys::{Digest, Parcel, Result},
};

pub struct Analysis {
    store: SharedStore,
    objects: Objects,
    name: String,
    parcel: Arc<Parcel>,
    may_publish: bool,
}

impl Analysis {
    /// Has the context's cache fall back on the store. None if there is no cache.
    pub fn attach(context: &mut Context, states: &JobStates, stage: &PlanStageOptions) -> Result<Option<Self>> {
        let Some(program) = context.cache.program_identity() else { return Ok(None) };
        let workspace = RepoPath::between(context.repository()?.root(), &context.workspace);
        let job = (workspace, &context.properties, &stage.scope, conditions::of_build_variables());
        let name = analysis_name(Digest::of_value(&(program, job)));
        let objects = states.store.objects(&states.job.repository, &Scope::DefaultBranch);

        let source = (states.store.clone(), context.events.clone(), objects.clone(), name.clone());
        let parcel = Arc::new(Parcel::new(move || {
            let (store, events, objects, name) = &source;
            tolerate(store, events, SPARES_LESS, objects.get(name)).flatten()
        }));
        context.cache = context.cache.clone().with_parcel(parcel.clone());
        let may_publish = states.job.origin == Origin::DefaultBranch
            && context.properties.iter().all(|(name, value)| properties::is_harmless(name, value));
        Ok(Some(Self { store: states.store.clone(), objects, name, parcel, may_publish }))
    }

    /// An evaluation holds what the projects have made of their variables, and a hash of those.
    pub fn keep_secrets_of(&mut self, survey: &Survey) {
        let named = conditions::named_variables(survey);
        let set = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let mut read = set.filter(|name| named.contains(&name.to_ascii_uppercase()));
        self.may_publish &= !survey.diff.dirty && !read.any(|name| may_be_secret(&name));
    }

    pub fn publish(self, context: &Context, plan: &Plan) {
        if !self.may_publish {
            return;
        }
        // This plan may have had no need to read some code that the next will. It is no loss if that fails.
        let _ = plan.read_all_code();
        if let Some(bytes) = self.parcel.pack() {
            let cost = "lacks this plan's analysis, so later plans will repeat it";
            tolerate(&self.store, &context.events, cost, self.objects.put(&self.name, &bytes));
        }
    }
}
