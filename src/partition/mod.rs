//! From selected tests to balanced commands.
//!
//! `scope` settles what runs of each project, and `cost` weighs it. `job` cuts that into the parts that may go to
//! different processes, `pack` shares those out among slots, and `emit` writes a fragment for each process.
//! `shorten` keeps the filter of a very large project from costing more than it saves.

mod bound;
mod cost;
mod emit;
pub mod filter;
mod groups;
mod job;
mod pack;
mod scope;
mod shorten;

pub use bound::{Load, lower_bound};
pub use groups::apply_exclusive_groups;

use self::{emit::Planned, scope::Scope};
use crate::{
    formats::{
        durations::Durations,
        partition_settings::PartitionSettings,
        partitions::{Accounting, Fragment, Matrix, MatrixRow, Partition, PartitionManifest, PartitionReason, Weight},
        selection::SelectionManifest,
    },
    sys::{Error, Result},
};

pub const MOST_PARTITIONS: u32 = 1024;

/// What the stages share.
#[derive(Clone, Copy)]
struct Context<'a> {
    settings: &'a PartitionSettings,
    history: &'a Durations,
    startup: u64,
    partitions: usize,
    slots: usize,
}

/// Equal inputs give equal partitions on every machine. The caller records where the settings came from.
pub fn partition(
    selection: &SelectionManifest,
    settings: &PartitionSettings,
    history: &Durations,
    partition_count: u32,
) -> Result<PartitionManifest> {
    if !(1..=MOST_PARTITIONS).contains(&partition_count) || settings.execution_slot_count > MOST_PARTITIONS {
        return Err(Error::usage(format!("ask for 1 to {MOST_PARTITIONS} partitions, and as many slots at most")));
    }
    let startup = settings.process_startup_milliseconds.or(history.calibrated_process_startup_milliseconds);
    let slots = if settings.execution_slot_count == 0 { partition_count } else { settings.execution_slot_count };
    let context = Context {
        settings,
        history,
        startup: startup.unwrap_or(0).min(cost::HEAVIEST),
        partitions: partition_count as usize,
        slots: slots as usize,
    };
    let (scopes, explicit_selections) = scope::settle(selection, context)?;
    let partitions = share_out(fragments(&scopes, context)?, context);
    let mut manifest = PartitionManifest {
        base_commit: selection.base_commit.clone(),
        head_commit: selection.head_commit.clone(),
        configuration: settings.configuration.clone(),
        accounting: account(&partitions, &scopes, context),
        github_matrix: matrix(&partitions),
        partitions,
        explicit_selections,
        ..PartitionManifest::default()
    };
    manifest.lower_bound = lower_bound(manifest.fragments().map(Load::estimated), slots);
    manifest.summary = summary(&manifest);
    Ok(manifest)
}

/// Makes the fragments. If there are more than the settings allow, jobs are no longer split across processes. If there
/// are still too many, that is an error: running more tests than were selected is for the user to choose.
fn fragments(scopes: &[Scope], context: Context) -> Result<Vec<Planned>> {
    let settings = context.settings;
    let exceeds = |count: usize, limit: usize| limit > 0 && count > limit;
    let mut jobs = job::cut(scopes, context);
    let mut fragments = emit::emit(&jobs, context);
    let shards = fragments.iter().filter(|planned| planned.fragment.reasons.contains(&PartitionReason::Sharded));
    if exceeds(shards.count(), settings.max_expanded_class_fragments) {
        for job in jobs.iter_mut().filter(|job| job.is_expansion) {
            job.give_up_splitting();
        }
        fragments = emit::emit(&jobs, context);
    }
    if exceeds(fragments.len(), settings.max_command_fragments) {
        for job in &mut jobs {
            job.give_up_splitting();
        }
        fragments = emit::emit(&jobs, context);
    }
    if exceeds(fragments.len(), settings.max_command_fragments) {
        return Err(Error::usage(format!(
            "running exactly this selection takes {} commands, and the limit is {}; raise --max-command-fragments or \
             the setting maxFilterLength (0 lifts either), or allow wider commands with --max-class-fragments-per-project",
            fragments.len(),
            settings.max_command_fragments
        )));
    }
    Ok(fragments)
}

fn share_out(planned: Vec<Planned>, context: Context) -> Vec<Partition> {
    let slots: Vec<_> = planned.iter().map(|it| it.slot).collect();
    let loads: Vec<_> =
        planned.iter().map(|it| Load { group: it.bundle.as_deref(), ..Load::estimated(&it.fragment) }).collect();
    let places = pack::balance(&loads, (context.slots == context.partitions).then_some(&slots), context.partitions);
    let mut partitions: Vec<_> =
        (1..=context.partitions as u32).map(|index| Partition { index, ..Partition::default() }).collect();
    for (place, Planned { fragment, .. }) in places.into_iter().zip(planned) {
        partitions[place].estimated_weight += fragment.estimated_weight;
        partitions[place].fragments.push(fragment);
    }
    for partition in &mut partitions {
        partition.fragments.sort_by_key(Fragment::urgency);
    }
    partitions
}

fn account(partitions: &[Partition], scopes: &[Scope], context: Context) -> Accounting {
    let fragments = || partitions.iter().flat_map(|partition| &partition.fragments);
    let sources: usize = scopes.iter().map(|scope| scope.selection_count * scope.targets().count()).sum();
    let weight: Weight = fragments().map(|fragment| fragment.weight).sum();
    Accounting {
        source_fragment_count: sources,
        emitted_fragment_count: fragments().count(),
        coalesced_fragment_count: sources.saturating_sub(fragments().count()),
        process_startup_milliseconds: context.startup,
        weight,
        total_weight: weight.total(),
        makespan: partitions.iter().map(|partition| partition.estimated_weight).max().unwrap_or(0),
    }
}

fn matrix(partitions: &[Partition]) -> Matrix {
    let row = |partition: &Partition| MatrixRow {
        partition: partition.index,
        fragments: partition.fragments.len(),
        weight: partition.estimated_weight,
    };
    Matrix { include: partitions.iter().map(row).filter(|row| row.fragments > 0).collect() }
}

fn summary(manifest: &PartitionManifest) -> String {
    let PartitionManifest { accounting, lower_bound: bound, .. } = manifest;
    let Weight { historical_milliseconds, default_milliseconds, default_weight, startup_milliseconds } =
        accounting.weight;
    let mut lines = vec![format!(
        "partitions: {}; fragments: {} from {} selections by framework",
        manifest.partitions.len(),
        accounting.emitted_fragment_count,
        accounting.source_fragment_count
    )];
    let rows = manifest.github_matrix.include.iter();
    lines.extend(
        rows.map(|row| format!("  partition {}: weight {}, fragments: {}", row.partition, row.weight, row.fragments)),
    );
    lines.push(format!(
        "weight {} = history {historical_milliseconds} ms + assumed {default_milliseconds} ms + startup \
         {startup_milliseconds} ms + without unit {default_weight}",
        accounting.total_weight
    ));
    lines.push(format!(
        "model lower bound with current duration weights over {} slots: host-exclusive {} + shared {} = {} (bound by {})",
        bound.slots,
        bound.host_exclusive,
        bound.shared,
        bound.total(),
        bound.binding_constraint
    ));
    if !accounting.weight.is_duration() {
        lines.push("some weights have no unit, so these are not predictions of wall time".to_owned());
    }
    lines.join("\n")
}
