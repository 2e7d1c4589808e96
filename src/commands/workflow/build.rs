//! The second stage: builds what the plan needs, narrows the plan by the assemblies, and binds its commands to them.

use camino::Utf8PathBuf;

use super::{Run, Site, local::Lease, modules, placement, plan::new_id, roots, share};
use crate::{
    build::{
        Builder,
        carriers::{self, Checkout, Requirements, Root},
        refine::{self, Refinement},
        reuse::{self, Session},
    },
    commands::{
        ci::{self, build::Steps, phases::Phases},
        test as affected,
    },
    formats::{
        baseline,
        build_outputs::CANDIDATES,
        durations::Durations,
        inputs::InputReason,
        partition_settings::PartitionSettings,
        partitions::PartitionManifest,
        refinement::{Decision, RefinementReason},
        selection::SelectionManifest,
        workflow::{BuildMode, BuildRecord, BuildStatus, Phase, layout},
    },
    model::{RepoPath, project::ProjectGraph},
    msbuild::{Dotnet, Properties},
    partition::partition,
    pipeline::plan::CacheOptions,
    report::{self, markdown},
    sys::{self, ArtifactTable, Error, Result},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// If none, local for a local plan, and for any other isolated as far as the tests allow.
    pub mode: Option<BuildMode>,
    /// Whether the tests will run in this checkout, so that nothing built in it needs a copy.
    pub stays: bool,
    /// The stable root of a local build. One in the work root, if none.
    pub output_root: Option<Utf8PathBuf>,
    pub work_root: Option<Utf8PathBuf>,
    pub max_node_count: Option<u32>,
    pub complete_snapshot: bool,
    pub allow_retained_forced_full: bool,
    pub reuse: Option<reuse::Options>,
    pub split_min_projects: usize,
    pub split_min_fraction: f64,
}

/// What the plan stage left for this one.
struct Planned {
    graph: ProjectGraph,
    selection: SelectionManifest,
    settings: PartitionSettings,
    base: Option<Root>,
}

/// One attempt at the stage.
pub(super) struct Attempt<'a> {
    pub run: &'a Run,
    pub options: &'a Options,
    pub checkout: Checkout<'a>,
    pub settings: &'a PartitionSettings,
    pub base: Option<&'a Root>,
    pub steps: Steps<'a>,
    pub phases: &'a Phases,
    pub record: BuildRecord,
}

/// Starts a new attempt, in place of any earlier one and its test results. A failed build is no error.
pub fn build(site: &Site, options: &Options, lease: &Lease) -> Result<Run> {
    let (phases, _lock) = (Phases::start("affected-tests-build"), site.lock()?);
    let (mut run, planned) = phases.time(Phase::StateValidation, |_| validate(site))?;
    let record = begin(&mut run, options, &planned, lease)?;
    record.own_layout.iter().for_each(|reason| phases.tell("own-layout", &[("reason", reason)]));
    let (dotnet, cache) = (Dotnet::locate()?, CacheOptions::default().open(&run.repository)?);
    let keeps_layout = record.mode == BuildMode::InPlace || record.own_layout.is_some();
    if keeps_layout {
        lease.hold_checkout(&run)?;
        share::withdraw_others(&record.attempt_id, run.place(&record))?;
    }
    let outputs = (!keeps_layout).then(|| run.place(&record).root.join(layout::OUTPUTS));
    let (repository, graph, run_root) = (&run.repository, &planned.graph, &run.root.path);
    let place = reuse::BuildPlace { dotnet: &dotnet, repository, graph, run_root, outputs: outputs.as_deref() };
    let session = options.reuse.as_ref().map(|options| Session::begin(options, &place)).transpose()?;
    let mut properties = run.root.state.build_properties.clone();
    properties.extend(session.iter().map(Session::property));
    let builder = Builder {
        dotnet: &dotnet,
        workspace: run.workspace(),
        properties: &properties,
        configuration: planned.settings.configuration.as_deref(),
        isolated_outputs: outputs.as_deref(),
        max_node_count: options.max_node_count.or(planned.settings.build_max_node_count),
        binlog: true,
    };
    let mut attempt = Attempt {
        run: &run,
        options,
        checkout: Checkout { workspace: run.workspace(), graph: &planned.graph, cache: &cache },
        settings: &planned.settings,
        base: planned.base.as_ref(),
        steps: Steps::new(
            builder,
            &planned.settings,
            &planned.graph,
            &run.path(layout::BUILD),
            &recompile(&planned, keeps_layout && !run.root.state.run.local),
        ),
        phases: &phases,
        record,
    };
    let status = attempt.work(&planned.selection)?;
    session.map_or(Ok(()), Session::finish)?;
    run.root.state.build = Some(attempt.close(status)?);
    run.save().map(|()| run)
}

fn validate(site: &Site) -> Result<(Run, Planned)> {
    let run = Run::resume(site)?;
    let graph = run.root.read(layout::GRAPH)?;
    if let Some(file) = run.changed_files(&graph)?.first() {
        return Err(Error::usage(format!("{file} has changed since the plan was made; undo that, or plan again")));
    }
    let (selection, settings) = (run.root.read(layout::PLANNED_SELECTION)?, run.root.read(layout::SETTINGS)?);
    let base = run.root.carriers(layout::BASE_CARRIERS)?;
    Ok((run, Planned { graph, selection, settings, base }))
}

/// Records the attempt before anything is deleted or built, so that a kill leaves a build that is known to be unfinished.
fn begin(run: &mut Run, options: &Options, planned: &Planned, lease: &Lease) -> Result<BuildRecord> {
    let state = &run.root.state;
    let asked = options.mode.unwrap_or(if state.run.local { BuildMode::LocalIncremental } else { BuildMode::Isolated });
    check_flags(options, asked, &state.build_properties)?;
    let insists = options.mode == Some(BuildMode::Isolated) || options.output_root.is_some();
    let own_layout = placement::own_layout(&planned.graph, state.plan.tests_may_leave_output, insists)
        .filter(|_| asked != BuildMode::InPlace);
    let is_local = asked == BuildMode::LocalIncremental;
    let stays = own_layout.is_some()
        && (options.stays || is_local)
        && !insists
        && placement::builds_inside(&planned.graph, &run.repository);
    let needs_root = is_local && !stays && !state.plan.build_roots.is_empty();
    let mut record = BuildRecord {
        attempt_id: new_id()?,
        mode: if stays && !is_local { BuildMode::InPlace } else { asked },
        output_root: needs_root.then(|| lease.claim_root(run, options, &planned.settings)).transpose()?,
        own_layout,
        ..BuildRecord::default()
    };
    record.built_in = vec![run.repository.root().to_owned(), run.place(&record).root.to_owned()];
    run.root.state.run.local |= is_local;
    run.root.state.build = Some(record.clone());
    run.reopen()?;
    [layout::TEST, layout::BUILD, layout::OUTPUTS, CANDIDATES]
        .iter()
        .try_for_each(|name| roots::remove(&run.path(name)))?;
    Ok(record)
}

fn check_flags(options: &Options, mode: BuildMode, properties: &Properties) -> Result<()> {
    const OUTPUT_PROPERTIES: [&str; 6] =
        ["ArtifactsPath", "UseArtifactsOutput", "OutputPath", "OutDir", "BaseOutputPath", "BaseIntermediateOutputPath"];
    let moves_outputs = |name: &&String| OUTPUT_PROPERTIES.iter().any(|known| known.eq_ignore_ascii_case(name));
    let refusal = match (mode == BuildMode::LocalIncremental, properties.keys().find(moves_outputs)) {
        (true, _) if options.complete_snapshot => {
            "a local build makes no snapshot; leave out --complete-snapshot".into()
        }
        (false, _) if options.output_root.is_some() => "--build-output-root is for local builds; add --local".into(),
        (_, Some(name)) if mode != BuildMode::InPlace => {
            format!("etp chooses the output folders of this build; plan without {name}, or use --build-mode in-place")
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(refusal))
}

/// `all` is for a certifying build in the repository's own output folders, whose files may come from anywhere.
fn recompile(planned: &Planned, all: bool) -> Vec<RepoPath> {
    match all {
        true => planned.graph.paths(),
        false => planned.selection.recompile_projects.clone(),
    }
}

impl Attempt<'_> {
    fn work(&mut self, planned: &SelectionManifest) -> Result<BuildStatus> {
        let Some(selection) = self.prebuild(planned)? else { return Ok(BuildStatus::Failed) };
        if !self.steps.build(self.phases, Phase::SelectedBuild, &affected::roots(&selection))?
            || self.options.complete_snapshot && !self.complete_snapshot()?
        {
            return Ok(BuildStatus::Failed);
        }
        let built = self.extract()?;
        let refinement = self.refine(&selection, built)?;
        sys::write_document(&self.run.path(layout::REFINEMENT), &refinement.receipt)?;
        self.record.refinement = refinement.receipt.decision;
        if refinement.receipt.decision == Decision::Rejected {
            eprint!("{}", report::refinement::verdict(&refinement.receipt));
            return Ok(BuildStatus::Rejected);
        }
        self.bind(&refinement.manifest, refinement.manifest.selections != planned.selections)?;
        Ok(BuildStatus::Succeeded)
    }

    /// The base may be compared with only if the plan holds every change since it was built.
    pub fn comparable_base(&self) -> Option<&Root> {
        self.base.filter(|base| base.index.commit.as_ref() == Some(&self.run.root.state.run.base_commit))
    }

    /// What the base still describes. One of another build graph is only compared with.
    fn reusable_base(&self) -> Root {
        let is_partial = self.run.root.artifact(baseline::layout::PARTIAL_REUSE).is_some();
        self.base.filter(|_| !is_partial).cloned().unwrap_or_default().checked(self.checkout)
    }

    pub fn read_build(&self) -> Result<Root> {
        let known = self.steps.assemblies.iter().filter(|built| self.checkout.graph.find(&built.project).is_some());
        carriers::read_build(self.checkout, &Vec::from_iter(known.cloned()))
    }

    /// Builds the rest of the test projects' closure, but for what the base still describes.
    fn complete_snapshot(&mut self) -> Result<bool> {
        let kept = self.reusable_base().index.projects;
        let mut missing = carriers::test_closure(self.checkout.graph);
        missing.retain(|project| kept.get(project).is_none_or(|evidence| evidence.problem.is_some()));
        missing.retain(|project| !self.steps.assemblies.iter().any(|built| built.project == *project));
        self.steps.build(self.phases, Phase::SnapshotCompletion, &missing)
    }

    /// A local run publishes nothing, so it reads only what refinement needs.
    fn extract(&mut self) -> Result<Option<Root>> {
        if self.run.root.state.run.local && self.comparable_base().is_none() {
            return Ok(None);
        }
        let (built, is_complete) = self.phases.time(Phase::CarrierExtraction, |notes| {
            let built = self.read_build()?;
            built.write_to(&self.run.path(layout::CARRIERS))?;
            notes.add("projects", built.index.projects.len());
            let all = Root::compose([self.reusable_base(), built.clone()]);
            Ok((built, all.inspect(self.checkout.graph, &Requirements::default()).complete_workspace))
        })?;
        self.record.snapshot_complete = is_complete;
        Ok(Some(built))
    }

    fn refine(&self, selection: &SelectionManifest, built: Option<Root>) -> Result<Refinement> {
        self.phases.time(Phase::PostBuildRefinement, |notes| {
            let is_forced = selection.selections.iter().any(|it| it.reasons.contains(&InputReason::ForcedFull.into()));
            let refinement = match built {
                built if is_forced => self.judge_forced(selection, built.as_ref()),
                Some(built) => refine::from_roots(self.checkout, selection, built, self.comparable_base())?,
                None => {
                    let assemblies = Vec::from_iter(self.steps.assemblies.iter().cloned());
                    refine::from_assemblies(self.checkout, selection, &assemblies)?
                }
            };
            notes.add("decision", refinement.receipt.decision);
            notes.add("droppedTests", refinement.receipt.dropped_tests);
            Ok(refinement)
        })
    }

    /// A full run is what later runs start from, so it must leave evidence of every test project.
    fn judge_forced(&self, selection: &SelectionManifest, built: Option<&Root>) -> Refinement {
        let evidence = |project| built?.index.projects.get(project)?.problem.as_ref().map(|problem| (project, problem));
        let problems = Vec::from_iter(selection.selections.iter().filter_map(|it| evidence(&it.project_path)));
        for (project, problem) in &problems {
            eprintln!("{}", markdown::inert(&format!("{project} gives no carrier: {}", problem.detail)));
        }
        match problems.is_empty() || self.options.allow_retained_forced_full {
            true => Refinement::unchanged(selection, Decision::Retained, RefinementReason::ForcedFullRetained),
            false => Refinement::unchanged(selection, Decision::Rejected, RefinementReason::ForcedFullRejected),
        }
    }

    fn bind(&mut self, selection: &SelectionManifest, is_narrowed: bool) -> Result<()> {
        let root = &self.run.root;
        let mut partitions: PartitionManifest = root.read(layout::PLANNED_PARTITIONS)?;
        self.phases.time(Phase::ModuleBinding, |notes| {
            if is_narrowed {
                let history: Durations = root.read_optional(layout::HISTORY)?.unwrap_or_default();
                let again = partition(selection, self.settings, &history, partitions.partitions.len() as u32)?;
                partitions = PartitionManifest {
                    partition_settings_source: partitions.partition_settings_source.take(),
                    ..again
                };
            }
            let (assemblies, place) = (&self.steps.assemblies, self.run.place(&self.record));
            let files = modules::bind(&mut partitions, assemblies, self.checkout.graph, place)?;
            notes.add("files", files.len());
            sys::write_document(&self.run.path(layout::MODULES), &files)?;
            sys::write_document(&self.run.path(layout::SELECTION), selection)?;
            sys::write_document(&self.run.path(layout::PARTITIONS), &partitions)
        })?;
        self.record.selection_count = selection.selections.len();
        self.record.partitions = partitions.github_matrix.include.iter().map(|row| row.partition).collect();
        Ok(())
    }

    fn close(self, status: BuildStatus) -> Result<BuildRecord> {
        ci::require_head(&self.run.repository, &self.run.root.state.run.head_commit)?;
        let record = BuildRecord {
            status,
            steps: self.steps.done,
            changed_files: self.run.changed_files(self.checkout.graph)?,
            artifacts: ArtifactTable::scan(&self.run.root.path, &[layout::BUILD])?,
            phase_timings: self.phases.timings(),
            elapsed_milliseconds: self.phases.milliseconds(),
            ..self.record
        };
        self.phases.tell(
            "build-end",
            &[
                ("elapsedMilliseconds", &record.elapsed_milliseconds),
                ("status", &status),
                ("mode", &record.mode),
                ("prebuild", &record.prebuild_decision),
                ("refinement", &record.refinement),
                ("snapshotComplete", &record.snapshot_complete),
                ("effectiveTests", &record.selection_count),
                ("partitions", &record.partitions.len()),
            ],
        );
        Ok(record)
    }
}
