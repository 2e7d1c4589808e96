//! Times a plan with no cache, then the filling of a cache, and then the same plan twice with that cache.

use std::{collections::BTreeMap, time::Instant};

use camino::Utf8Path;

use super::{Finding, evaluate::measure};
use crate::{
    commands::output,
    formats::{
        benchmark::{Benchmark, Lane, LaneName, TimedPlan},
        index::IndexProfile,
        selection::SelectionManifest,
    },
    pipeline::{
        CacheOptions, Context, ContextOptions, Events,
        plan::{
            PlanOptions, Survey, {self},
        },
    },
    report,
    sys::{self, Error, Result, TemporaryFolder},
};

/// `etp benchmark`. It prints a summary if the manifest goes to a file, and otherwise the manifest.
pub fn run(context: &ContextOptions, options: &PlanOptions, file: Option<&Utf8Path>) -> Result<Finding> {
    let benchmark = benchmark(context, options)?;
    output::deliver(file, &benchmark)?;
    if file.is_some() {
        report::print(report::audit::benchmark(&benchmark))?;
    }
    Ok(Finding::faulty_if(!benchmark.is_equivalent()))
}

fn benchmark(context: &ContextOptions, options: &PlanOptions) -> Result<Benchmark> {
    if context.cache.off || context.cache.shared.is_some() {
        return Err(Error::usage(
            "a benchmark times the plan with no cache and with one of its own; leave out --no-cache and --shared-cache-root",
        ));
    }
    let temporary = TemporaryFolder::new()?;
    let directory = context.cache.directory.clone().unwrap_or_else(|| temporary.path().to_owned());
    if sys::has_entries(&directory) {
        return Err(Error::file(directory, "is not empty, so the index would not start cold; name an empty folder"));
    }
    let with = |cache| ContextOptions { cache, ..context.clone() };
    let cached = with(CacheOptions { directory: Some(directory), required: true, ..CacheOptions::default() });

    let (cold, reference) =
        time_plan(LaneName::ColdPlan, &with(CacheOptions { off: true, ..Default::default() }), options, None)?;
    let start = Instant::now();
    let profile = plan::index(&Context::open(&cached, Events::silent())?, options)?.1;
    let mut lanes = vec![cold, lane(LaneName::ColdIndex, milliseconds(start), &profile, None)];
    for name in [LaneName::WarmPlan, LaneName::SecondWarmPlan] {
        lanes.push(time_plan(name, &cached, options, Some(&reference))?.0);
    }
    Ok(Benchmark {
        schema_version: Default::default(),
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        base_commit: reference.base_commit,
        head_commit: reference.head_commit,
        analysis_depth: options.depth,
        lanes,
    })
}

fn time_plan(
    name: LaneName,
    context: &ContextOptions,
    options: &PlanOptions,
    cold: Option<&SelectionManifest>,
) -> Result<(Lane, SelectionManifest)> {
    let start = Instant::now();
    let survey = Survey::take(&Context::open(context, Events::silent())?, &options.range)?;
    let survey_milliseconds = milliseconds(start);
    let plan = plan::select_from(survey, options)?;
    let elapsed = milliseconds(start);
    let manifest = plan.manifest;

    let mut reason_code_counts = BTreeMap::new();
    for reason in manifest.selections.iter().flat_map(|selection| &selection.reasons) {
        *reason_code_counts.entry(reason.to_string()).or_default() += 1;
    }
    let timed = TimedPlan {
        survey_milliseconds,
        selection_milliseconds: elapsed - survey_milliseconds,
        selected_test_count: measure(&manifest, &manifest.test_projects).selected_tests,
        selection_ids: manifest.selections.iter().map(|selection| selection.id.clone()).collect(),
        reason_code_counts,
        graph_nodes: manifest.symbol_impact_graph.len(),
        graph_edges: manifest.symbol_impact_graph.iter().filter_map(|step| step.next).count(),
        equivalent_to_cold_plan: cold.is_none_or(|cold| *cold == manifest),
    };
    Ok((lane(name, elapsed, &plan.profile, Some(timed)), manifest))
}

fn lane(name: LaneName, elapsed_milliseconds: u64, profile: &IndexProfile, plan: Option<TimedPlan>) -> Lane {
    let parsed_files = profile.projects.iter().map(|project| project.files).sum();
    Lane { name, elapsed_milliseconds, cache_status: profile.status, parsed_files, plan }
}

fn milliseconds(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}
