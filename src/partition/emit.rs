//! Decides which atoms share a process, and writes a fragment for each process.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Context, Load, filter,
    job::{Atom, Job, Part},
    lower_bound,
    pack::{self, Item},
    shorten,
};
use crate::{
    formats::{
        partitions::{ClassScope, Fragment, PartitionReason, Weight},
        selection::{Selection, SelectionKind},
    },
    model::{RepoPath, TestId, project::TestFramework},
};

pub struct Planned {
    pub fragment: Fragment,
    pub slot: usize,
    /// Fragments of one bundle stay in one partition.
    pub bundle: Option<String>,
}

pub fn emit(jobs: &[Job], context: Context) -> Vec<Planned> {
    let target = target_makespan(jobs, context);
    let mut numbers = BTreeMap::<_, usize>::new();
    let mut fragments = Vec::new();
    for (job, places) in jobs.iter().zip(place(jobs, target, context)) {
        let mut processes = BTreeMap::<_, Vec<_>>::new();
        for (atom, process) in job.atoms.iter().zip(places) {
            processes.entry(process).or_default().push(atom);
        }
        let is_split = processes.len() > 1;
        let sharding =
            (job.is_expansion && job.reason.is_none()).then(|| match (is_split, fits(job, target, context)) {
                (true, _) => PartitionReason::Sharded,
                (false, true) => PartitionReason::ShardingWithinTarget,
                (false, false) => PartitionReason::ShardingNoGain,
            });
        for (process, atoms) in processes {
            for mut fragment in write(job, &atoms, job.is_whole && !is_split, context) {
                let shares_collection =
                    fragment.classes.iter().any(|it| job.scope.inventory.shares_collection(&it.name));
                let bundle = fragment.exclusive_group.clone().or(shares_collection.then(|| fragment.id.clone()));
                fragment.process_isolated_safe &= !shares_collection;
                let number = numbers.entry(fragment.id.clone()).or_default();
                *number += 1;
                if *number > 1 {
                    fragment.id += &format!(" #{number}");
                }
                fragment.reasons.extend(sharding);
                fragments.push(Planned { fragment, slot: process % context.slots, bundle });
            }
        }
    }
    fragments
}

/// The lower bound, were every job split as far as it may be, with room for the processes that splitting adds.
fn target_makespan(jobs: &[Job], context: Context) -> u64 {
    let loads = jobs.iter().flat_map(|job| {
        let (group, needs_host) = job.group.as_ref().map(|it| (it.name.as_str(), it.needs_host)).unzip();
        let mut weights = atom_loads(job, context);
        if job.max_processes == 1 {
            weights = vec![weights.iter().sum()];
        }
        weights[0] += context.startup;
        weights.into_iter().map(move |weight| Load { id: "", weight, group, needs_host: needs_host == Some(true) })
    });
    let mut loads: Vec<_> = loads.collect();
    let added = Load { id: "", weight: context.startup, group: None, needs_host: false };
    loads.extend(std::iter::repeat_n(added, context.slots - 1));
    if context.settings.execution_slot_count == 0 {
        // The slots are then machines, and host-exclusive work holds up only its own.
        for load in &mut loads {
            load.needs_host = false;
        }
    }
    lower_bound(loads, context.slots as u32).shared
}

/// What each atom adds to a slot. A long filter needs more processes, and so more startups.
fn atom_loads(job: &Job, context: Context) -> Vec<u64> {
    let limit = if job.scope.whole { 0 } else { context.settings.max_filter_length as u64 };
    let load = |atom: &Atom| {
        let length: usize = atom.parts.iter().map(|part| filter::length(&part.class)).sum();
        atom.weight().total() + context.startup.saturating_mul(length as u64).checked_div(limit).unwrap_or(0)
    };
    job.atoms.iter().map(load).collect()
}

fn fits(job: &Job, target: u64, context: Context) -> bool {
    atom_loads(job, context).iter().sum::<u64>() + context.startup <= target
}

/// A number for the process of each atom of each job. Modulo the number of slots, it is the slot.
fn place(jobs: &[Job], target: u64, context: Context) -> Vec<Vec<usize>> {
    let (item_of, count) = pack::bundles(jobs.iter().map(|job| job.group.as_ref().map(|group| group.name.as_str())));
    let mut items: Vec<_> = (0..count).map(|_| Item { atoms: Vec::new(), max_slots: 1 }).collect();
    let mut first_atoms = Vec::new();
    for (job, &index) in jobs.iter().zip(&item_of) {
        let item = &mut items[index];
        if !item.atoms.is_empty() {
            item.atoms.push(context.startup);
        }
        first_atoms.push(item.atoms.len());
        item.atoms.extend(atom_loads(job, context));
        if job.group.is_none() && !(job.is_expansion && fits(job, target, context)) {
            item.max_slots = job.max_processes;
        }
    }
    let places = pack::pour(&items, context.slots, target, context.startup);
    let of_job = |((job, item), first): ((&Job, usize), usize)| {
        split_as_configured(job, context).unwrap_or_else(|| places[item][first..][..job.atoms.len()].to_vec())
    };
    jobs.iter().zip(item_of).zip(first_atoms).map(of_job).collect()
}

/// Without durations there is no makespan to go by, so a configured number of processes stands.
fn split_as_configured(job: &Job, context: Context) -> Option<Vec<usize>> {
    let is_timed = job.atoms.iter().all(|atom| atom.weight().is_duration());
    (job.is_expansion && !is_timed && context.settings.expanded_class_process_count > 0).then(|| {
        let item = Item { atoms: atom_loads(job, context), max_slots: job.max_processes };
        pack::pour(&[item], job.max_processes.min(job.atoms.len()), 0, 0).remove(0)
    })
}

/// One fragment, unless the filter is too long for one command.
fn write(job: &Job, atoms: &[&Atom], is_whole: bool, context: Context) -> Vec<Fragment> {
    let parts = atoms.iter().flat_map(|atom| atom.parts.iter().map(|part| (part, atom.recent_failure)));
    if is_whole {
        let mut fragment = fragment(job, &parts.map(|(part, _)| part).collect::<Vec<_>>(), true, context);
        // The classes of a project that was selected whole need not be shown to have run one by one.
        fragment.classes.retain(|class| job.scope.classes.contains_key(class.name.as_str()));
        let weight = atoms.iter().map(|atom| atom.weight()).sum();
        return vec![weighed(fragment, weight, atoms.iter().any(|atom| atom.recent_failure), context)];
    }
    // Classes that run in one order stay in one process, however long that makes its filter.
    let (ordered, others): (Vec<_>, Vec<_>) =
        parts.partition(|(part, _)| job.scope.inventory.shares_order(&part.class.name));
    let sets = others.into_iter().map(|part| vec![part]).chain([ordered]).filter(|set| !set.is_empty());
    let length = |set: &Vec<(&Part, bool)>| set.iter().map(|(part, _)| filter::length(&part.class)).sum::<usize>();
    let batches = filter::batch(sets, length, context.settings.max_filter_length);
    let batches = Vec::from_iter(batches.iter().map(|sets| sets.concat()));
    let of_batch = |batch: &Vec<(&Part, bool)>| {
        let parts: Vec<_> = batch.iter().map(|&(part, _)| part).collect();
        let mut fragment = fragment(job, &parts, false, context);
        fragment.reasons.extend((batches.len() > 1).then_some(PartitionReason::FilterLength));
        weighed(fragment, parts.iter().map(|part| part.weight).sum(), batch.iter().any(|&(_, failed)| failed), context)
    };
    batches.iter().map(of_batch).collect()
}

fn weighed(fragment: Fragment, work: Weight, recent_failure: bool, context: Context) -> Fragment {
    let weight = work + Weight { startup_milliseconds: context.startup, ..Weight::default() };
    let duration_estimate_is_complete = weight.is_duration();
    Fragment { weight, estimated_weight: weight.total(), duration_estimate_is_complete, recent_failure, ..fragment }
}

fn fragment(job: &Job, parts: &[&Part], is_whole: bool, context: Context) -> Fragment {
    let settings = context.settings;
    let inventory = &job.scope.inventory;
    let project = &inventory.project.path;
    let classes: Vec<_> = parts.iter().map(|part| part.class.clone()).collect();
    let filtered = if is_whole { &[] } else { &classes[..] };
    let (kind, selection_id) = identity(project, filtered);
    let collapsed = (is_whole && !job.scope.whole).then_some(PartitionReason::AllClassesSelected);
    let reasons = parts.iter().map(|part| part.widened).chain([job.scope.widened, collapsed, job.reason]);
    let required = |list| settings.prerequisites(std::slice::from_ref(project), list);
    let strategy = settings.execution_strategies.iter().find(|rule| rule.covers(project));
    let terms = filtered.iter().map(|class| if class.whole { 1 } else { class.methods.len() }).sum();
    let is_slow = shorten::is_costly(inventory, TestFramework::XunitV3, terms, context);
    Fragment {
        id: format!("{} ({})", project.file_stem(), job.target.framework),
        selection_id,
        kind,
        project_path: project.clone(),
        target_framework: job.target.framework.clone(),
        runner: job.runner,
        // The plan saw the path in its own configuration only, and the executor trusts none outside the workspace.
        test_module: Some(job.target.assembly.as_str())
            .filter(|path| settings.configuration.is_none() && !path.is_empty() && !path.starts_with("../"))
            .map(Into::into),
        run_settings: job.target.run_settings.clone(),
        hook: inventory.project.hook.clone(),
        start: job.target.start.clone(),
        may_be_empty: if is_whole {
            inventory.project.inventory_complete && inventory.classes.keys().all(|it| inventory.may_be_empty(it))
        } else {
            classes.iter().all(ClassScope::has_only_conditional_tests)
        },
        arguments_after_double_dash: filter::dotnet_test_arguments(
            job.runner,
            &job.target.start,
            filtered,
            &settings.mtp_arguments,
        ),
        patterns: is_slow.then(|| shorten::patterns(inventory, filtered)),
        classes,
        mtp_arguments: settings.mtp_arguments.clone(),
        report_trx: settings.report_trx,
        environment: settings.test_environment_variables.clone(),
        execution_strategy: strategy.map(|rule| rule.strategy).unwrap_or_default(),
        required_build_projects: required(|rule| &rule.required_projects),
        bootstrap_projects: required(|rule| &rule.bootstrap_projects),
        exclusive_group: job.group.as_ref().map(|group| group.name.clone()),
        requires_exclusive_host: job.group.as_ref().is_some_and(|group| group.needs_host),
        process_isolated_safe: inventory.is_isolated_safe,
        recent_failure: false,
        estimated_weight: 0,
        weight: Weight::default(),
        duration_estimate_is_complete: false,
        reasons: reasons.flatten().collect::<BTreeSet<_>>().into_iter().collect(),
    }
}

fn identity(project: &RepoPath, filtered: &[ClassScope]) -> (SelectionKind, String) {
    let first = match filtered.first() {
        None => Selection::project(project.clone(), Vec::new()),
        Some(class) if class.whole => Selection::class(project.clone(), &class.name, Vec::new()),
        Some(class) => Selection::method(TestId::new(project, &class.name, &class.methods[0]), Vec::new()),
    };
    let kind = if filtered.iter().all(|class| class.whole) { first.kind } else { SelectionKind::Method };
    (kind, first.id)
}
