//! The third stage: runs one partition, or all, and records the results for the current build attempt.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Run, Site, local::Lease, progress::Progress, results, roots, share::Share, ties};
use crate::{
    build::{Build, Builder},
    commands::ci::{self, build::Steps, phases::Phases},
    formats::{
        execution::Status,
        partition_settings::PartitionSettings,
        partitions::{Fragment, PartitionManifest},
        workflow::{BuildRecord, Phase, TestRecord, layout},
    },
    model::{RepoPath, project::ProjectGraph},
    msbuild::Dotnet,
    run::{Executor, Options},
    sys::{Error, Result},
};

pub fn test(site: &Site, options: &Options, lease: &Lease) -> Result<Status> {
    let phases = Phases::start("affected-tests-test");
    let run = Run::resume(site)?;
    let Some(build) = open_build(&run)? else { return Ok(Status::Succeeded) };
    lease.hold(&run)?;
    let (partitions, mut moved, record) =
        phases.time(Phase::StateValidation, |_| validate(&run, build, options.partition))?;
    let total = requested(&partitions, options.partition).count();
    if total == 0 {
        eprintln!("There is no test to run here.");
        return Ok(Status::Succeeded);
    }
    let (dotnet, folder) = (Dotnet::locate()?, empty_results_folder(&run, options.partition)?);
    if !record.rebuilt_projects.is_empty() {
        lease.hold_checkout(&run)?;
        let Some(rebuilt) = rebuild(&run, &dotnet, &record.rebuilt_projects, options, &phases, &folder)? else {
            return Ok(Status::Failed);
        };
        moved.assemblies.extend(rebuilt.assemblies);
    }
    let progress = Progress::new(&phases, total);
    let executor = Executor {
        dotnet: &dotnet,
        workspace: run.workspace(),
        run_root: &folder,
        module_root: Some(run.place(build).root),
        built: Some(&moved),
        properties: &run.root.state.build_properties,
        options: &Options { local: run.root.state.run.local, ..options.clone() },
        events: &|event| progress.tell(event),
    };
    let receipt = executor.execute(&partitions)?.receipt;
    ci::require_head(&run.repository, &run.root.state.run.head_commit)?;
    results::record(&receipt, record).map(|()| receipt.status)
}

/// None if the plan needs no build.
fn open_build(run: &Run) -> Result<Option<&BuildRecord>> {
    let refusal = match (run.finished_build(), &run.root.state.build) {
        _ if run.root.state.receipt_sha256.is_some() => "this run has been finalized".to_owned(),
        (None, Some(build)) => format!("the build of this run has the status {}", build.status),
        (None, None) if !run.needs_no_build() => "this run has not been built".to_owned(),
        (build, _) => return Ok(build),
    };
    Err(Error::usage(format!("{refusal}; run `etp workflow affected-tests build` first")))
}

fn validate(run: &Run, build: &BuildRecord, partition: Option<u32>) -> Result<(PartitionManifest, Build, TestRecord)> {
    run.root.verify_build()?;
    let partitions: PartitionManifest = run.root.read(layout::PARTITIONS)?;
    let count = partitions.partitions.len();
    if partition.is_some_and(|index| !(1..=count).contains(&(index as usize))) {
        return Err(Error::usage(format!("this run has partitions 1 to {count}; ask for one of them")));
    }
    let (place, fragments) = (run.place(build), Vec::from_iter(requested(&partitions, partition)));
    let share = Share::verified(&run.root.read(layout::MODULES)?, &partitions, fragments, place)?;
    let gone = build.built_in.iter().map(Utf8PathBuf::as_path);
    let gone = Vec::from_iter(gone.filter(|&folder| folder != place.root && folder != run.repository.root()));
    let graph = run.root.read(layout::GRAPH)?;
    let record = TestRecord {
        attempt_id: build.attempt_id.clone(),
        changed_files: run.changed_files(&graph)?,
        rebuilt_projects: ties::tied_projects(&share, &graph, &gone, run.root.state.plan.tests_may_leave_output)?,
        ..TestRecord::default()
    };
    let moved = share.put_back(&build.attempt_id, &record.changed_files)?;
    Ok((partitions, moved, record))
}

/// Builds projects in this checkout's own layout. None if that fails.
fn rebuild(
    run: &Run,
    dotnet: &Dotnet,
    projects: &[RepoPath],
    options: &Options,
    phases: &Phases,
    logs: &Utf8Path,
) -> Result<Option<Build>> {
    eprintln!("Some test modules name a folder of the build's machine, so they are built again here.");
    eprintln!("To spare that, give the checkout and the run root the same paths in every job.");
    let (settings, graph): (PartitionSettings, ProjectGraph) =
        (run.root.read(layout::SETTINGS)?, run.root.read(layout::GRAPH)?);
    let builder = Builder {
        dotnet,
        workspace: run.workspace(),
        properties: &run.root.state.build_properties,
        configuration: settings.configuration.as_deref(),
        isolated_outputs: None,
        max_node_count: options.build_max_node_count.or(settings.build_max_node_count),
        binlog: true,
    };
    let mut steps = Steps::new(builder, &settings, &graph, logs, &graph.paths());
    let succeeded = steps.build(phases, Phase::SupplementalBuild, projects)?;
    let assemblies = steps.assemblies.into_iter().filter(|built| projects.contains(&built.project)).collect();
    Ok(succeeded.then(|| Build { assemblies, ..Build::default() }))
}

fn requested(partitions: &PartitionManifest, index: Option<u32>) -> impl Iterator<Item = &Fragment> {
    let wanted = partitions.partitions.iter().filter(move |it| index.is_none_or(|index| index == it.index));
    wanted.flat_map(|partition| &partition.fragments)
}

/// Running a partition again replaces the results that held it.
fn empty_results_folder(run: &Run, partition: Option<u32>) -> Result<Utf8PathBuf> {
    let tests = run.path(layout::TEST);
    if partition.is_none() || tests.is_symlink() {
        roots::remove(&tests)?;
    }
    let all = tests.join("all");
    let own = partition.map_or(all.clone(), |index| tests.join(format!("partition-{index}")));
    roots::remove(&all).and_then(|()| roots::remove(&own)).map(|()| own)
}
