//! The third stage: runs one partition, or all, and records the results for the current build attempt.

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Run, RunLocation, baseline,
    local::Lease,
    results, roots,
    share::Share,
    store::{self, conditions},
    ties,
};
use crate::{
    build::Build,
    commands::ci,
    formats::{
        execution::Status,
        partitions::PartitionManifest,
        workflow::{BuildRecord, Phase, TestRecord, layout},
    },
    model::{RepoPath, project::ProjectGraph},
    msbuild::Properties,
    pipeline::{
        self, CacheOptions, Context, Events, Job,
        build::{BuildOptions, Built},
    },
    report::ci_log::CiLog,
    run::Options,
    sys::{Error, Result},
};

/// `junit` gets the tests of this job alone.
pub fn test(
    location: &RunLocation,
    options: &Options,
    properties: &Properties,
    junit: Option<&Utf8Path>,
    lease: &Lease,
) -> Result<Status> {
    let events = Events::to(CiLog::with_test_phases("affected-tests-test"));
    let run = Run::resume(location)?;
    conditions::require_for_tests(&run.root, options)?;
    let unplanned_test_environment = baseline::unplanned_environment(&run.root, &options.test_environment)?;
    let Some(build) = open_build(&run)? else { return pipeline::conclude(&[], None, &[], junit) };
    lease.hold(&run)?;
    let (partitions, moved, record) =
        events.phase(Phase::StateValidation, |_| validate(&run, build, options.partition))?;
    if partitions.fragments_of(options.partition).next().is_none() {
        events.note("There is no test to run here.");
        return pipeline::conclude(&[], None, &[], junit);
    }

    let recording = store::results::start_of(&run.root)?.filter(|start| start.records && !options.wants_plain_run());
    // Only recording has a use for the cache.
    let mut cache = CacheOptions { required: false, ..CacheOptions::from_record(&run.root.state.analysis_cache) };
    cache.off |= recording.is_none();
    let context = run.context(properties, &cache, events)?;
    let folder = empty_results_folder(&run, options.partition)?;
    let mut assemblies = moved.assemblies;
    if !record.rebuilt_projects.is_empty() {
        lease.hold_checkout(&run)?;
        let rebuilt = rebuild(&context, &run, &record.rebuilt_projects, options, &folder)?;
        if !rebuilt.succeeded() {
            return pipeline::conclude(&rebuilt.errors(), None, &[], junit);
        }
        assemblies.extend(rebuilt.assemblies.into_iter().filter(|it| record.rebuilt_projects.contains(&it.project)));
    }
    let identity = &run.root.state.run;
    let job = Job {
        recorder: None,
        partitions: &partitions,
        run_root: &folder,
        module_root: Some(run.place(build).root),
        assemblies,
        options: &Options { local: identity.local, filter: identity.filter.clone(), ..options.clone() },
    };
    let execution = match &recording {
        Some(start) => {
            let graph = run.root.read(layout::GRAPH)?;
            let checkout = context.checkout(&graph);
            store::results::Stage { context: &context, run: &run, build, checkout }.record(start, job)?
        }
        None => pipeline::execute(&context, job)?,
    };
    ci::require_head(&run.repository, &run.root.state.run.head_commit)?;
    results::record(&execution.receipt, TestRecord { unplanned_test_environment, ..record })?;
    pipeline::conclude(&[], Some(&execution), &[], junit)
}

/// The build whose tests may run. None if the plan needs no build.
fn open_build(run: &Run) -> Result<Option<&BuildRecord>> {
    let refuse = |cause: &str| Err(Error::usage(format!("{cause}; run `etp workflow affected-tests build` first")));
    if run.root.state.receipt_sha256.is_some() {
        return refuse("this run has been finalized");
    }
    if let Some(build) = run.finished_build() {
        return Ok(Some(build));
    }
    match &run.root.state.build {
        Some(build) => refuse(&format!("the build of this run has the status {}", build.status)),
        None if run.needs_no_build() => Ok(None),
        None => refuse("this run has not been built"),
    }
}

fn validate(run: &Run, build: &BuildRecord, partition: Option<u32>) -> Result<(PartitionManifest, Build, TestRecord)> {
    run.root.verify_build()?;
    let partitions: PartitionManifest = run.root.read(layout::PARTITIONS)?;
    let count = partitions.partitions.len();
    if partition.is_some_and(|index| !(1..=count).contains(&(index as usize))) {
        return Err(Error::usage(format!("this run has partitions 1 to {count}; ask for one of them")));
    }
    let place = run.place(build);
    let fragments = Vec::from_iter(partitions.fragments_of(partition));
    let share = Share::verified(&run.root.read(layout::MODULES)?, &partitions, fragments, place)?;
    let gone = build.built_in.iter().map(Utf8PathBuf::as_path);
    let gone = Vec::from_iter(gone.filter(|&folder| folder != place.root && folder != run.repository.root()));
    let graph = run.root.read(layout::GRAPH)?;
    let mut rebuilt_projects = ties::tied_projects(&share, &graph, &gone, run.root.state.plan.tests_may_leave_output)?;
    // `dotnet test` looks for a restore and a build in the checkout's own layout.
    let hooked = partitions.fragments_of(partition).filter(|fragment| fragment.hook.is_some());
    rebuilt_projects.extend(hooked.map(|fragment| fragment.project_path.clone()));
    rebuilt_projects.sort();
    rebuilt_projects.dedup();
    let record = TestRecord {
        attempt_id: build.attempt_id.clone(),
        changed_files: run.changed_files(&graph)?,
        rebuilt_projects,
        ..TestRecord::default()
    };
    let moved = share.put_back(&build.attempt_id, &record.changed_files)?;
    Ok((partitions, moved, record))
}

/// Builds projects in this checkout's own layout.
fn rebuild(context: &Context, run: &Run, projects: &[RepoPath], options: &Options, logs: &Utf8Path) -> Result<Built> {
    context.events.note(
        "Some test modules name a folder of the build's machine or run through `dotnet test`, so they are built again \
         here.\nTo spare the former, give the checkout and the run root the same paths in every job.",
    );
    let graph: ProjectGraph = run.root.read(layout::GRAPH)?;
    let building = BuildOptions { max_node_count: options.build_max_node_count, ..BuildOptions::default() };
    let mut built = Built::nothing(building, logs, &graph.paths());
    let mut roots = projects.to_vec();
    built.limit_frameworks(&graph, &mut roots, &run.root.state.run.frameworks);
    pipeline::build(context, &graph, &roots, Phase::SupplementalBuild, &mut built)?;
    Ok(built)
}

/// Running a partition again replaces the results that held it.
fn empty_results_folder(run: &Run, partition: Option<u32>) -> Result<Utf8PathBuf> {
    let tests = run.path(layout::TEST);
    if partition.is_none() || tests.is_symlink() {
        roots::remove(&tests)?;
    }
    let all = tests.join("all");
    let own = partition.map_or(all.clone(), |index| tests.join(format!("partition-{index}")));
    roots::remove(&all)?;
    roots::remove(&own)?;
    Ok(own)
}
