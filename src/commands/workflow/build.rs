//! The second stage: builds what the plan needs, narrows the plan by the assemblies, and binds its commands to them.

use camino::Utf8PathBuf;

use super::{
    Run, RunLocation,
    local::{Lease, refuse_in_ci},
    modules, placement,
    plan::new_id,
    roots, share,
    store::{conditions, results},
};
use crate::{
    build::{
        carriers::{self, Checkout, Requirements, Root},
        reuse::{self, BuildPlace, Session},
    },
    commands::ci,
    formats::{
        baseline,
        build_outputs::CANDIDATES,
        durations::Durations,
        partitions::PartitionManifest,
        refinement::Decision,
        selection::SelectionManifest,
        workflow::{BuildMode, BuildRecord, BuildStatus, Phase, layout},
    },
    model::{RepoPath, project::ProjectGraph},
    msbuild::Properties,
    pipeline::{
        self, CacheOptions, Context, Events,
        build::{BuildOptions, Built},
        narrow::{Carriers, Narrowing, Refinement},
        partition::repartition,
        plan::settle_after_build,
    },
    report::{self, github},
    sys::{self, ArtifactTable, Error, Result},
};

#[derive(Clone, Debug, Default)]
pub struct BuildStageOptions {
    /// If none, local for a local plan, and for any other isolated as far as the tests allow.
    pub mode: Option<BuildMode>,
    /// Whether the tests will run in this checkout, so that nothing built in it needs a copy.
    pub stays: bool,
    /// The stable root of a local build. One in the work root, if none.
    pub output_root: Option<Utf8PathBuf>,
    pub work_root: Option<Utf8PathBuf>,
    /// Those that the run root does not keep.
    pub properties: Properties,
    /// A binlog holds every property, and each variable that the build read.
    pub binlog: bool,
    pub max_node_count: Option<u32>,
    pub complete_snapshot: bool,
    pub allow_retained_forced_full: bool,
    pub reuse: Option<reuse::Options>,
    pub split_min_projects: usize,
    pub split_min_fraction: f64,
    pub github_output: Option<Utf8PathBuf>,
}

/// What the plan stage left for this one.
struct Planned {
    graph: ProjectGraph,
    selection: SelectionManifest,
    base: Option<Root>,
}

/// One attempt at the stage.
pub(super) struct Attempt<'a> {
    pub context: &'a Context,
    pub run: &'a Run,
    pub options: &'a BuildStageOptions,
    pub checkout: Checkout<'a>,
    pub base: Option<&'a Root>,
    pub built: Built,
    pub record: BuildRecord,
}

/// Starts a new attempt, in place of any earlier one and its test results. A failed build is no error.
pub fn build(location: &RunLocation, options: &BuildStageOptions, lease: &Lease) -> Result<BuildStatus> {
    if options.mode == Some(BuildMode::LocalIncremental) {
        refuse_in_ci()?;
    }
    let events = Events::to_ci_log("affected-tests-build");
    let _lock = location.lock()?;
    let (mut run, planned) = events.phase(Phase::StateValidation, |_| validate(location))?;
    let mut context =
        run.context(&options.properties, &CacheOptions::from_record(&run.root.state.analysis_cache), events)?;
    let record = begin(&context, &mut run, options, &planned, lease)?;
    if let Some(reason) = &record.own_layout {
        context.events.milestone("own-layout", &[("reason", reason)]);
    }

    let keeps_layout = record.mode == BuildMode::InPlace || record.own_layout.is_some();
    if keeps_layout {
        lease.hold_checkout(&run)?;
        share::withdraw_others(&record.attempt_id, run.place(&record))?;
    }
    let outputs = (!keeps_layout).then(|| run.place(&record).root.join(layout::OUTPUTS));
    let place = BuildPlace {
        dotnet: &context.dotnet()?.clone(),
        repository: &run.repository,
        graph: &planned.graph,
        run_root: &run.root.path,
        outputs: outputs.as_deref(),
    };
    let session = options.reuse.as_ref().map(|options| Session::begin(options, &place)).transpose()?;
    context.properties.extend(session.iter().map(Session::property));

    // The repository's own output folders may hold files from anywhere, and a run that certifies cannot trust them.
    let is_untrusted = keeps_layout && !run.root.state.run.local;
    let recompile = if is_untrusted { planned.graph.paths() } else { planned.selection.recompile_projects.clone() };
    let building = BuildOptions {
        isolated_outputs: outputs.clone(),
        max_node_count: options.max_node_count,
        binlog: options.binlog,
        ..BuildOptions::default()
    };
    let mut attempt = Attempt {
        context: &context,
        run: &run,
        options,
        checkout: context.checkout(&planned.graph),
        base: planned.base.as_ref(),
        built: Built::nothing(building, &run.path(layout::BUILD), &recompile),
        record,
    };
    let records = results::start_of(&run.root)?.is_some_and(|start| start.records);
    let will_record = options.stays && records && !planned.selection.selections.is_empty();
    let status = pipeline::results::while_preparing(&context, will_record, || attempt.work(&planned.selection))?;
    if let Some(session) = session {
        session.finish()?;
    }
    let record = attempt.close(status)?;
    let selection_count = record.selection_count;
    run.root.state.build = Some(record);
    run.save()?;

    if status == BuildStatus::Succeeded {
        let partitions: PartitionManifest = run.root.read(layout::PARTITIONS)?;
        github::append(options.github_output.as_deref(), &github::of_work(selection_count, &partitions.github_matrix))?;
    }
    Ok(status)
}

fn validate(location: &RunLocation) -> Result<(Run, Planned)> {
    let run = Run::resume(location)?;
    conditions::require_for_build(&run.root)?;
    let graph = run.root.read(layout::GRAPH)?;
    if let Some(file) = run.changed_files(&graph)?.first() {
        return Err(Error::usage(format!("{file} has changed since the plan was made; undo that, or plan again")));
    }
    let selection = run.root.read(layout::PLANNED_SELECTION)?;
    let base = run.root.carriers(layout::BASE_CARRIERS)?;
    Ok((run, Planned { graph, selection, base }))
}

/// Records the attempt before anything is deleted or built, so that a kill leaves a build that is known to be unfinished.
fn begin(
    context: &Context,
    run: &mut Run,
    options: &BuildStageOptions,
    planned: &Planned,
    lease: &Lease,
) -> Result<BuildRecord> {
    let state = &run.root.state;
    let asked = options.mode.unwrap_or(if state.run.local { BuildMode::LocalIncremental } else { BuildMode::Isolated });
    check_flags(options, asked, &context.properties)?;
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
        output_root: needs_root.then(|| lease.claim_root(run, options, &context.settings.values)).transpose()?,
        own_layout,
        ..BuildRecord::default()
    };
    record.built_in = vec![run.repository.root().to_owned(), run.place(&record).root.to_owned()];
    run.root.state.run.local |= is_local;
    run.root.state.build = Some(record.clone());
    run.reopen()?;
    for name in [layout::TEST, layout::BUILD, layout::OUTPUTS, CANDIDATES] {
        roots::remove(&run.path(name))?;
    }
    Ok(record)
}

fn check_flags(options: &BuildStageOptions, mode: BuildMode, properties: &Properties) -> Result<()> {
    const OUTPUT_PROPERTIES: [&str; 6] =
        ["ArtifactsPath", "UseArtifactsOutput", "OutputPath", "OutDir", "BaseOutputPath", "BaseIntermediateOutputPath"];
    let is_local = mode == BuildMode::LocalIncremental;
    if is_local && options.complete_snapshot {
        return Err(Error::usage("a local build makes no snapshot; leave out --complete-snapshot"));
    }
    if !is_local && options.output_root.is_some() {
        return Err(Error::usage("--build-output-root is for local builds; add --local"));
    }
    let moves_outputs = |name: &&String| OUTPUT_PROPERTIES.iter().any(|known| known.eq_ignore_ascii_case(name));
    if let Some(name) = properties.keys().find(moves_outputs)
        && mode != BuildMode::InPlace
    {
        return Err(Error::usage(format!(
            "etp chooses the output folders of this build; plan without {name}, or use --build-mode in-place"
        )));
    }
    Ok(())
}

impl Attempt<'_> {
    fn work(&mut self, planned: &SelectionManifest) -> Result<BuildStatus> {
        let Some(mut selection) = self.prebuild(planned)? else { return Ok(BuildStatus::Failed) };
        let mut roots = pipeline::build::roots(&selection);
        self.built.limit_frameworks(self.checkout.graph, &mut roots, &self.run.root.state.run.frameworks);
        self.build(Phase::SelectedBuild, &roots)?;
        if self.built.succeeded() && self.options.complete_snapshot {
            self.build(Phase::SnapshotCompletion, &self.missing_from_snapshot())?;
        }
        if !self.built.succeeded() {
            return Ok(BuildStatus::Failed);
        }

        let is_isolated = self.record.mode != BuildMode::InPlace && self.record.own_layout.is_none();
        let listed = selection.test_projects.clone();
        settle_after_build(self.context, self.checkout.graph, &self.built.assemblies, is_isolated, &mut selection)?;
        let starts_otherwise = selection.test_projects != listed;

        let shadowed: Option<SelectionManifest> = self.run.root.read_optional(layout::PLANNED_SHADOWED_SELECTION)?;
        let mut refinement = self.narrow(shadowed.as_ref().unwrap_or(&selection))?;
        // Carriers come first, since a comparison with the base build must see the plan as it was made.
        let stage =
            results::Stage { context: self.context, run: self.run, build: &self.record, checkout: self.checkout };
        let reused = stage.narrow(&mut refinement, &Vec::from_iter(self.built.assemblies.iter().cloned()))?.reused;
        if shadowed.is_none() && !reused.is_empty() {
            sys::write_document(&self.run.path(layout::REUSED_TESTS), &reused)?;
            self.context.events.note(report::workflow::reused_methods(reused.len()));
        }
        sys::write_document(&self.run.path(layout::REFINEMENT), &refinement.receipt)?;
        self.record.refinement = refinement.receipt.decision;
        if refinement.receipt.decision == Decision::Rejected {
            self.context.events.note(report::refinement::verdict(&refinement.receipt));
            return Ok(BuildStatus::Rejected);
        }
        // A shadow run narrows only the plan that it is to judge.
        let to_run = if shadowed.is_some() {
            sys::write_document(&self.run.path(layout::SHADOWED_SELECTION), &refinement.manifest)?;
            &selection
        } else {
            &refinement.manifest
        };
        self.bind(to_run, starts_otherwise || to_run.selections != planned.selections)?;
        Ok(BuildStatus::Succeeded)
    }

    pub fn build(&mut self, phase: Phase, roots: &[RepoPath]) -> Result<()> {
        pipeline::build(self.context, self.checkout.graph, roots, phase, &mut self.built)
    }

    /// The base carriers, if they were built from the plan's base commit. Only then does the plan hold every change
    /// since, so that a member whose hash is the same is known to be untouched.
    pub fn comparable_base(&self) -> Option<&Root> {
        self.base.filter(|base| base.index.commit.as_ref() == Some(&self.run.root.state.run.base_commit))
    }

    /// The base carriers that still describe the checkout, and so can stand in for projects that are not built.
    /// Carriers from another build graph cannot: they are used only to find changed members.
    fn reusable_base(&self) -> Root {
        let is_of_other_graph = self.run.root.artifact(baseline::layout::PARTIAL_REUSE).is_some();
        match self.base {
            Some(base) if !is_of_other_graph => base.clone().checked(self.checkout),
            _ => Root::default(),
        }
    }

    pub fn read_build(&self) -> Result<Root> {
        let known = self.built.assemblies.iter().filter(|built| self.checkout.graph.find(&built.project).is_some());
        carriers::read_build(self.checkout, &Vec::from_iter(known.cloned()))
    }

    /// The projects that tests load, and that neither this build nor the base has a carrier for.
    fn missing_from_snapshot(&self) -> Vec<RepoPath> {
        let kept = self.reusable_base().index.projects;
        let mut missing = carriers::test_closure(self.checkout.graph);
        missing.retain(|project| kept.get(project).is_none_or(|evidence| evidence.problem.is_some()));
        missing.retain(|project| !self.built.assemblies.iter().any(|built| built.project == *project));
        missing
    }

    fn narrow(&mut self, selection: &SelectionManifest) -> Result<Refinement> {
        // A local run publishes no carriers, so unless it has a base to compare with, it reads only those it needs.
        let is_kept = !self.run.root.state.run.local || self.comparable_base().is_some();
        let extracted = if is_kept { Some(self.extract()?) } else { None };
        let assemblies = Vec::from_iter(self.built.assemblies.iter().cloned());
        let carriers = match &extracted {
            Some(head) => Carriers::Stored { head, base: self.comparable_base() },
            None => Carriers::Assemblies(&assemblies),
        };
        let narrowing = Narrowing {
            checkout: self.checkout,
            selection,
            sources: &[&carriers],
            allow_gaps: self.options.allow_retained_forced_full,
        };
        pipeline::narrow(self.context, &narrowing)
    }

    /// Writes the carriers of all that was built into the run root.
    fn extract(&mut self) -> Result<Root> {
        self.context.events.phase(Phase::CarrierExtraction, |notes| {
            let built = self.read_build()?;
            built.write_to(&self.run.path(layout::CARRIERS))?;
            notes.add("projects", built.index.projects.len());
            let all = Root::compose([self.reusable_base(), built.clone()]);
            self.record.snapshot_complete =
                all.inspect(self.checkout.graph, &Requirements::default()).complete_workspace;
            Ok(built)
        })
    }

    /// Gives each test command the assembly that it is to run, and writes what the test stage reads.
    fn bind(&mut self, selection: &SelectionManifest, is_narrowed: bool) -> Result<()> {
        let root = &self.run.root;
        let mut partitions: PartitionManifest = root.read(layout::PLANNED_PARTITIONS)?;
        self.context.events.phase(Phase::ModuleBinding, |notes| {
            if is_narrowed {
                let history: Durations = root.read_optional(layout::HISTORY)?.unwrap_or_default();
                partitions = repartition(self.context, selection, &history, &partitions)?;
            }
            let place = self.run.place(&self.record);
            let files = modules::bind(&mut partitions, &self.built.assemblies, self.checkout.graph, place)?;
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
            steps: self.built.steps,
            changed_files: self.run.changed_files(self.checkout.graph)?,
            artifacts: ArtifactTable::scan(&self.run.root.path, &[layout::BUILD])?,
            phase_timings: self.context.events.timings(),
            elapsed_milliseconds: self.context.events.milliseconds(),
            ..self.record
        };
        self.context.events.milestone(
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
