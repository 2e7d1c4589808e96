//! Cuts scopes into jobs. A job is work that one process could do; its atoms may go to different processes.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Context,
    cost::{self, Costs},
    filter,
    groups::{self, Group, Subject},
    scope::{Pick, Scope},
};
use crate::{
    formats::partitions::{ClassScope, PartitionReason, Weight},
    model::project::{Runner, Target},
};

pub struct Job<'a> {
    pub scope: &'a Scope<'a>,
    pub target: &'a Target,
    pub runner: Runner,
    pub group: Option<Group>,
    pub atoms: Vec<Atom>,
    /// Whether the atoms are all of the project, so that one process needs no filter.
    pub is_whole: bool,
    /// Whether the project was selected whole, and the settings let it be split.
    pub is_expansion: bool,
    pub max_processes: usize,
    pub reason: Option<PartitionReason>,
}

/// Classes that stay together.
#[derive(Clone, Default)]
pub struct Atom {
    pub parts: Vec<Part>,
    /// For a project that is not cut into classes, its weight.
    pub rest: Weight,
    pub recent_failure: bool,
}

/// A class, or as many of its methods as one filter can name.
#[derive(Clone)]
pub struct Part {
    pub class: ClassScope,
    pub weight: Weight,
    pub widened: Option<PartitionReason>,
}

impl Atom {
    pub fn weight(&self) -> Weight {
        self.parts.iter().map(|part| part.weight).sum::<Weight>() + self.rest
    }
}

impl Job<'_> {
    pub fn give_up_splitting(&mut self) {
        self.max_processes = 1;
        if self.is_expansion {
            self.reason = Some(PartitionReason::ShardingOverBudget);
        }
    }
}

pub fn cut<'a>(scopes: &'a [Scope<'a>], context: Context<'a>) -> Vec<Job<'a>> {
    let cutters: Vec<_> = scopes.iter().map(|scope| Cutter::new(scope, context)).collect();
    let units: Vec<Vec<Unit>> = cutters.iter().map(Cutter::units).collect();
    let names: Vec<_> = units.iter().flatten().map(|unit| unit.groups.clone()).collect();
    let mut groups = groups::merge(&names, &context.settings.exclusive_groups).into_iter();
    let mut jobs = Vec::new();
    for (cutter, units) in cutters.iter().zip(units) {
        let mut by_group = BTreeMap::<_, Vec<_>>::new();
        for (unit, group) in units.into_iter().zip(&mut groups) {
            by_group.entry(group).or_default().push(unit.atom);
        }
        let is_whole = by_group.len() == 1 && (cutter.scope.whole || cutter.scope.picks_everything());
        for (group, atoms) in by_group {
            jobs.extend(cutter.jobs(group, atoms, is_whole));
        }
    }
    jobs
}

/// An atom, with the names of its exclusive groups.
struct Unit<'a> {
    atom: Atom,
    groups: BTreeSet<&'a str>,
}

struct Cutter<'a> {
    scope: &'a Scope<'a>,
    costs: Costs<'a>,
    context: Context<'a>,
    lookalikes: BTreeMap<String, Vec<String>>,
}

impl<'a> Cutter<'a> {
    fn new(scope: &'a Scope<'a>, context: Context<'a>) -> Self {
        let by_substring =
            scope.targets().any(|(target, runner)| filter::may_name_classes_by_substring(target, runner));
        let lookalikes = filter::lookalikes(scope.inventory.classes.keys().copied().filter(|_| by_substring));
        Self { scope, costs: Costs::new(&scope.inventory, context), context, lookalikes }
    }

    fn units(&self) -> Vec<Unit<'a>> {
        if self.scope.whole {
            return vec![self.whole_project()];
        }
        let (sharing, alone): (Vec<_>, Vec<_>) =
            self.scope.classes.iter().partition(|(class, _)| self.scope.inventory.shares_collection(class));
        let sets = alone.into_iter().map(|class| vec![class]).chain([sharing]).filter(|set| !set.is_empty());
        let unit = |set: Vec<(&&str, &Pick)>| {
            let parts: Vec<_> = set.into_iter().flat_map(|(class, pick)| self.parts(class, pick)).collect();
            let classes: Vec<_> = parts.iter().map(|part| part.class.clone()).collect();
            self.unit(Atom { parts, ..Atom::default() }, &classes, false)
        };
        sets.map(unit).collect()
    }

    fn whole_project(&self) -> Unit<'a> {
        let inventory = &self.scope.inventory;
        let named =
            self.scope.classes.iter().map(|(class, pick)| self.whole_class(class, Some(pick), Weight::default()));
        let atom =
            Atom { parts: named.collect(), rest: self.costs.project(&self.scope.selected_for), ..Atom::default() };
        let known: BTreeSet<_> = inventory.runnable_classes().chain(self.costs.remembered_classes()).collect();
        let known =
            known.into_iter().map(|name| ClassScope { name: name.to_owned(), whole: true, ..ClassScope::default() });
        self.unit(atom, &known.collect::<Vec<_>>(), !inventory.project.inventory_complete)
    }

    /// Adds what the settings and the history say of the classes that the atom runs.
    fn unit(&self, mut atom: Atom, classes: &[ClassScope], is_open: bool) -> Unit<'a> {
        let subject = Subject { project: &self.scope.inventory.project.path, classes, is_open };
        let mut groups: BTreeSet<_> = subject.groups(&self.context.settings.exclusive_groups).collect();
        for class in classes {
            let runs =
                |method: &str| class.whole || class.methods.binary_search_by(|own| own.as_str().cmp(method)).is_ok();
            for (_, test) in self.costs.tests(&class.name).filter(|(method, _)| runs(method)) {
                atom.recent_failure |= test.recent_failure && self.context.settings.prioritize_recent_failures;
                groups.extend(test.exclusive_group.as_deref());
            }
        }
        Unit { atom, groups }
    }

    fn parts(&self, class: &str, pick: &Pick) -> Vec<Part> {
        let weight = pick.weight(class, self.costs);
        if pick.whole {
            return vec![self.whole_class(class, Some(pick), weight)];
        }
        let limit = self.context.settings.max_filter_length;
        let batches = filter::batch(pick.methods.iter().copied(), |method| filter::term_length(class, method), limit);
        let share =
            |methods: &Vec<&str>| self.costs.methods(class, methods.iter().copied(), &pick.selected_for).total();
        let weights = cost::divide(weight, &batches.iter().map(share).collect::<Vec<_>>());
        let part =
            |(methods, weight): (Vec<&str>, _)| Part { class: self.class_scope(class, methods), weight, widened: None };
        batches.into_iter().zip(weights).map(part).collect()
    }

    fn whole_class(&self, name: &str, pick: Option<&Pick>, weight: Weight) -> Part {
        let inventory = &self.scope.inventory;
        let class = ClassScope {
            whole: true,
            may_be_empty: inventory.may_be_empty(name),
            explicit: inventory.classes.get(name).map(|class| class.explicit.clone()).unwrap_or_default(),
            lookalikes: self.lookalikes.get(&name.to_lowercase()).cloned().unwrap_or_default(),
            ..self.class_scope(name, pick.into_iter().flat_map(|pick| pick.methods.iter().copied()).collect())
        };
        Part { class, weight, widened: pick.and_then(|pick| pick.widened) }
    }

    /// `methods` are sorted.
    fn class_scope(&self, name: &str, methods: Vec<&str>) -> ClassScope {
        let conditional = self.scope.inventory.classes.get(name).into_iter().flat_map(|class| &class.conditional);
        ClassScope {
            name: name.to_owned(),
            conditional: conditional
                .filter(|method| methods.binary_search(&method.as_str()).is_ok())
                .cloned()
                .collect(),
            methods: methods.into_iter().map(str::to_owned).collect(),
            ..ClassScope::default()
        }
    }

    fn jobs(&self, group: Option<Group>, mut atoms: Vec<Atom>, is_whole: bool) -> Vec<Job<'a>> {
        let Context { settings, slots, partitions, .. } = self.context;
        let wants_expansion = self.scope.whole && settings.expand_project_fragments_to_classes;
        let wants_expansion = wants_expansion && !settings.whole_project_fragments;
        let obstacle = self.obstacle_to_expansion(group.as_ref()).filter(|_| wants_expansion);
        let is_expansion = wants_expansion && obstacle.is_none();
        let max_processes = if is_expansion {
            atoms = self.expand(atoms[0].rest);
            Some(settings.expanded_class_process_count).filter(|&count| count > 0).unwrap_or(slots)
        } else if self.scope.inventory.is_isolated_safe {
            slots
        } else {
            // Its processes never overlap on one machine, so only more partitions can help.
            slots.min(partitions)
        };
        let needs_host = group.as_ref().is_some_and(|group| group.needs_host);
        let is_merged_for_host = needs_host && atoms.len() > 1 && settings.coalesce_exclusive_host_fragments;
        let reason = obstacle.or(is_merged_for_host.then_some(PartitionReason::ExclusiveHostProcess));
        let sets = if needs_host && !is_merged_for_host {
            atoms.into_iter().map(|atom| vec![atom]).collect()
        } else {
            vec![atoms]
        };
        let is_whole = is_whole && sets.len() == 1;
        let job = |atoms: &Vec<Atom>, (target, runner)| Job {
            scope: self.scope,
            target,
            runner,
            group: group.clone(),
            atoms: atoms.clone(),
            is_whole,
            is_expansion,
            max_processes,
            reason,
        };
        self.scope.targets().flat_map(|target| sets.iter().map(move |atoms| job(atoms, target))).collect()
    }

    fn obstacle_to_expansion(&self, group: Option<&Group>) -> Option<PartitionReason> {
        let inventory = &self.scope.inventory;
        let is_listed = inventory.project.inventory_complete
            && inventory.runnable_classes().next().is_some()
            && self.scope.classes.keys().all(|class| inventory.runnable(class).next().is_some())
            && inventory.targets().all(|(_, runner)| filter::can_filter(runner));
        let obstacles = [
            (!inventory.is_isolated_safe || inventory.project.hook.is_some(), PartitionReason::ShardingNotSafe),
            (!is_listed, PartitionReason::ShardingIncompleteInventory),
            (
                inventory.classes.values().any(|class| class.shares_collection),
                PartitionReason::ShardingSharedCollection,
            ),
            (group.is_some_and(|group| group.needs_host), PartitionReason::ShardingExclusiveHost),
            (group.is_some(), PartitionReason::ShardingExclusiveGroup),
        ];
        obstacles.into_iter().find(|&(applies, _)| applies).map(|(_, reason)| reason)
    }

    /// An atom for each class. Tests overlap, so a class's duration gives only its share of the project's.
    fn expand(&self, project: Weight) -> Vec<Atom> {
        let classes: Vec<_> = self.scope.inventory.runnable_classes().collect();
        let shares: Vec<_> =
            classes.iter().map(|class| self.costs.class(class, &self.scope.selected_for).total()).collect();
        let atom = |(class, weight): (&str, Weight)| {
            let part = self.whole_class(class, self.scope.classes.get(class), weight);
            let classes = [part.class.clone()];
            self.unit(Atom { parts: vec![part], ..Atom::default() }, &classes, false).atom
        };
        classes.into_iter().zip(cost::divide(project, &shares)).map(atom).collect()
    }
}
