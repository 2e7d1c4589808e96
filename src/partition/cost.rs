//! What a test, class or project weighs: its own history, else a share of a wider one, else the settings.

use std::collections::BTreeSet;

use super::{Context, scope::Inventory};
use crate::formats::{
    Reason,
    durations::{Average, ClassDurations, ProjectDurations, TestHistory},
    partition_settings::WeightRule,
    partitions::Weight,
    selection::TestClass,
};

/// Over a year in milliseconds. With no weight above it, sums cannot overflow.
pub const HEAVIEST: u64 = 1 << 35;

/// The weights of one project's tests, for one of its frameworks.
#[derive(Clone, Copy)]
pub struct Costs<'a> {
    context: Context<'a>,
    inventory: &'a Inventory<'a>,
    own: Option<&'a ProjectDurations>,
    /// History that names no project.
    loose: Option<&'a ProjectDurations>,
}

impl<'a> Costs<'a> {
    pub fn new(inventory: &'a Inventory<'a>, context: Context<'a>) -> Self {
        let projects = &context.history.projects;
        Self { context, inventory, own: projects.get(&inventory.project.path), loose: projects.get("") }
    }

    pub fn methods<'m>(
        self,
        class: &str,
        methods: impl IntoIterator<Item = &'m str>,
        reasons: &BTreeSet<Reason>,
    ) -> Weight {
        let of_class = self.process_time(class).map(|time| time / self.inventory.runnable(class).count().max(1) as f64);
        let share = of_class.or_else(|| self.share_of_project());
        let mut known = 0.0;
        let mut unknown = Weight::default();
        let rules: Vec<_> = self.rules(Some(class), reasons).collect();
        for method in methods {
            let own = self.class_histories(class).find_map(|history| history.tests.get(method)?.duration);
            match own.map(milliseconds).or(share) {
                Some(time) => known += time,
                None => {
                    let rule = rules.iter().find(|rule| self.has_trait(rule, Some(class), Some(method)));
                    unknown = unknown + rule.map_or_else(|| self.by_default(), |rule| configured(rule.weight));
                }
            }
        }
        measured(known) + unknown
    }

    pub fn class(self, class: &str, reasons: &BTreeSet<Reason>) -> Weight {
        if let Some(time) = self.process_time(class) {
            return measured(time);
        }
        let has_history = self.tests(class).next().is_some() || self.share_of_project().is_some();
        if let Some(weight) = self.by_rule(Some(class), reasons).filter(|_| !has_history) {
            return weight;
        }
        let mut methods: BTreeSet<_> = self.inventory.runnable(class).collect();
        if !self.inventory.project.inventory_complete {
            methods.extend(self.tests(class).map(|(method, _)| method));
        }
        if methods.is_empty() { self.by_default() } else { self.methods(class, methods, reasons) }
    }

    pub fn project(self, reasons: &BTreeSet<Reason>) -> Weight {
        let is_complete = self.inventory.project.inventory_complete;
        let is_timed_by_class = is_complete
            && self.inventory.is_isolated_safe
            && self.inventory.runnable_classes().all(|class| self.process_time(class).is_some());
        if let Some(time) = self.runner_time().filter(|_| !is_timed_by_class) {
            return measured(time);
        }
        if let Some(weight) = self.by_rule(None, reasons).filter(|_| self.own.is_none_or(|own| own.classes.is_empty()))
        {
            return weight;
        }
        let mut classes: BTreeSet<_> = self.inventory.runnable_classes().collect();
        if !is_complete {
            classes.extend(self.remembered_classes());
        }
        let known: Weight = classes.into_iter().map(|class| self.class(class, reasons)).sum();
        // Unlisted tests add a weight without a unit, which marks the sum as not being a duration.
        if is_complete { known } else { known + configured(self.context.settings.default_weight) }
    }

    /// The classes that the project's own history names.
    pub fn remembered_classes(self) -> impl Iterator<Item = &'a str> {
        self.own.into_iter().flat_map(|own| own.classes.keys().map(String::as_str))
    }

    pub fn tests(self, class: &str) -> impl Iterator<Item = (&'a str, &'a TestHistory)> {
        self.class_histories(class).flat_map(|history| &history.tests).map(|(method, test)| (method.as_str(), test))
    }

    fn class_histories(self, class: &str) -> impl Iterator<Item = &'a ClassDurations> + use<'a> {
        [self.own, self.loose].map(|project| project?.classes.get(class)).into_iter().flatten()
    }

    fn process_time(self, class: &str) -> Option<f64> {
        self.class_histories(class).find_map(|history| history.process).map(milliseconds)
    }

    fn runner_time(self) -> Option<f64> {
        Some(milliseconds(self.own?.runner?) / self.inventory.targets().count() as f64)
    }

    fn share_of_project(self) -> Option<f64> {
        Some(self.runner_time()? / self.inventory.test_count.max(1) as f64)
    }

    /// The weight that a rule gives to a whole class or, if no class is named, to the project. None if no rule matches,
    /// or if the rule names a trait, so that the tests must be weighed one by one.
    fn by_rule(self, class: Option<&str>, reasons: &BTreeSet<Reason>) -> Option<Weight> {
        let rule = self.rules(class, reasons).find(|rule| self.has_trait(rule, class, None))?;
        rule.with_trait.is_none().then(|| configured(rule.weight))
    }

    /// The weight rules that match the project, the class and the reasons. The caller still has to check their traits.
    fn rules(self, class: Option<&str>, reasons: &BTreeSet<Reason>) -> impl Iterator<Item = &'a WeightRule> {
        let has_reason = |code: &String| reasons.iter().any(|reason| reason.to_string().eq_ignore_ascii_case(code));
        self.context.settings.weights.iter().filter(move |rule| {
            rule.covers(&self.inventory.project.path)
                && rule.class_glob.as_ref().is_none_or(|glob| class.is_some_and(|class| glob.is_match(class)))
                && rule.reason.as_ref().is_none_or(has_reason)
        })
    }

    /// Whether the method has the trait that the rule asks for. Without a method, any test of the class counts, and
    /// without a class, any test of the project.
    fn has_trait(self, rule: &WeightRule, class: Option<&str>, method: Option<&str>) -> bool {
        let Some(wanted) = &rule.with_trait else { return true };
        let is_wanted = |label: &str| label.splitn(2, '=').chain([label]).any(|part| part.eq_ignore_ascii_case(wanted));
        let is_among =
            |methods: &[String]| method.is_none_or(|name| methods.binary_search_by(|it| (**it).cmp(name)).is_ok());
        let has =
            |class: &&TestClass| class.traits.iter().any(|(label, methods)| is_wanted(label) && is_among(methods));
        match class {
            Some(name) => self.inventory.classes.get(name).is_some_and(has),
            None => self.inventory.classes.values().any(has),
        }
    }

    fn by_default(self) -> Weight {
        let settings = self.context.settings;
        match settings.default_test_duration_milliseconds {
            0 => configured(settings.default_weight),
            time => Weight { default_milliseconds: time.min(HEAVIEST), ..Weight::default() },
        }
    }
}

fn milliseconds(average: Average) -> f64 {
    average.milliseconds.max(0.0)
}

fn configured(weight: u64) -> Weight {
    Weight { default_weight: weight.clamp(1, HEAVIEST), ..Weight::default() }
}

fn measured(milliseconds: f64) -> Weight {
    Weight { historical_milliseconds: (milliseconds.ceil() as u64).min(HEAVIEST), ..Weight::default() }
}

/// Divides `whole` in proportion to `shares`, losing nothing to rounding.
pub fn divide(whole: Weight, shares: &[u64]) -> Vec<Weight> {
    let total: u128 = shares.iter().map(|&share| u128::from(share.max(1))).sum();
    let mut before = 0;
    let cut = |share: &u64| {
        let from = before;
        let to = before + u128::from(*share.max(&1));
        before = to;
        let part = |amount: u64| (u128::from(amount) * to / total - u128::from(amount) * from / total) as u64;
        Weight {
            historical_milliseconds: part(whole.historical_milliseconds),
            default_milliseconds: part(whole.default_milliseconds),
            default_weight: part(whole.default_weight),
            startup_milliseconds: part(whole.startup_milliseconds),
        }
    };
    shares.iter().map(cut).collect()
}
