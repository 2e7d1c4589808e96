use std::{env, num::NonZero, time::Duration};

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{
    Exit,
    baseline::BaselineArgs,
    ci::{PartitioningArgs, SelectArgs},
    output::deliver,
    partition::share,
    plan::warn,
    run::{ExecutionArgs, SettingsArgs, exit},
    trust::{outputs::ReuseArgs, publish::PublishCommand},
};
use crate::{
    commands::{
        ci::replay,
        workflow::{
            Site, build,
            duration_store::DurationStore,
            finalize::{self, Finalized},
            gc,
            local::Lease,
            plan, test,
        },
    },
    formats::{
        partition_settings::Share,
        partitions::PartitionManifest,
        workflow::{BuildMode, BuildStatus, layout},
        workflow_receipt::{RunStatus, Uncertified},
    },
    report::{self, github, markdown, summary},
    reuse::intent,
    run::{self, settings::Lookup},
    sys::{self, Error, Result},
};

const LOCAL: &str = "Local runs";

#[derive(Subcommand)]
pub enum Command {
    /// The stages of a CI run, which may each run on another machine
    #[command(subcommand)]
    Workflow(Workflow),
    /// Tell how far a run got, from a ZIP of its run root
    InspectReplay {
        /// The ZIP file
        #[arg(long, value_name = "FILE")]
        archive: Utf8PathBuf,
    },
}

#[derive(Subcommand)]
pub enum Workflow {
    /// Plan, build, test and finalize what a change affects
    #[command(subcommand)]
    AffectedTests(Stage),
}

#[derive(Subcommand)]
pub enum Stage {
    /// Select and partition the tests, make a run root, and print its path
    Plan(Box<PlanCommand>),
    /// Build what the plan needs, and narrow the plan by the assemblies
    Build(Box<BuildCommand>),
    /// Run one partition, or all
    Test(Box<TestCommand>),
    /// Decide whether the results certify the commit, and print the receipt
    Finalize(Box<FinalizeCommand>),
    /// Publish what a run that was finalized with --defer-publication has earned
    Publish(Box<PublishCommand>),
    /// All four stages, on this machine
    Run(Box<RunCommand>),
}

#[derive(Args)]
pub struct PlanCommand {
    #[command(flatten)]
    outputs: OutputArgs,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    stage: PlanStage,
}

#[derive(Args)]
pub struct BuildCommand {
    #[command(flatten)]
    site: SiteArgs,
    #[command(flatten)]
    outputs: OutputArgs,
    /// How many MSBuild nodes the build may use [default: the partition settings, else one for each processor]
    #[arg(long, value_name = "N")]
    build_max_node_count: Option<NonZero<u32>>,
    #[command(flatten)]
    stage: BuildStage,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    lease: LeaseArgs,
}

#[derive(Args)]
pub struct TestCommand {
    #[command(flatten)]
    site: SiteArgs,
    /// Run only this partition, counting from 1, one process at a time
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    lease: LeaseArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
}

#[derive(Args)]
pub struct FinalizeCommand {
    #[command(flatten)]
    site: SiteArgs,
    #[command(flatten)]
    outputs: OutputArgs,
    /// The CI step that failed after the build, to be named if no test started
    #[arg(long, value_name = "STEP")]
    upstream_failure: Option<String>,
    /// If no test started, let the sealed run that this green-tree preparation reuses stand for them; exit 3 if it cannot
    #[arg(long, value_name = "FILE")]
    reuse_preparation: Option<Utf8PathBuf>,
    #[command(flatten)]
    stage: FinalizeStage,
    #[command(flatten)]
    durations: DurationStoreArgs,
    #[command(flatten)]
    lease: LeaseArgs,
}

#[derive(Args)]
pub struct RunCommand {
    #[command(flatten)]
    outputs: OutputArgs,
    #[command(flatten)]
    build: BuildStage,
    #[command(flatten)]
    finalize: FinalizeStage,
    /// After a green run, delete the oldest finalized runs beside it until this many are left [default: 3 for a local
    /// run in the work root, else all stay]
    #[arg(long, value_name = "N", help_heading = LOCAL)]
    keep_runs: Option<usize>,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    lease: LeaseArgs,
    #[command(flatten)]
    plan: PlanStage,
    #[command(flatten)]
    execution: ExecutionArgs,
}

#[derive(Args)]
pub struct SiteArgs {
    /// The folder that the plan stage made, or a copy of it
    #[arg(long, value_name = "FOLDER")]
    run_root: Utf8PathBuf,
    /// The folder that was planned, in this checkout [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<Utf8PathBuf>,
}

#[derive(Args)]
struct OutputArgs {
    /// Add the stage's results to this file of step outputs
    #[arg(long, value_name = "FILE")]
    github_output: Option<Utf8PathBuf>,
}

#[derive(Args)]
struct LocalArgs {
    /// Keep runs and local builds in this folder [default: one in the user's cache folder]
    #[arg(long, value_name = "FOLDER")]
    work_root: Option<Utf8PathBuf>,
    /// Build incrementally, into a root that outlives the run. The run then certifies nothing
    #[arg(long, help_heading = LOCAL)]
    local: bool,
}

#[derive(Args)]
struct LeaseArgs {
    /// How long to wait while another run uses the root of a local build
    #[arg(long, value_name = "SECONDS", default_value_t = 600, help_heading = LOCAL)]
    build_lease_timeout: u64,
}

#[derive(Args)]
struct DurationStoreArgs {
    /// A folder that keeps each repository's latest duration baseline
    #[arg(long, value_name = "FOLDER", requires = "duration_baseline_repository")]
    duration_baseline_store_root: Option<Utf8PathBuf>,
    /// This repository's name in that store
    #[arg(long, value_name = "OWNER/NAME", requires = "duration_baseline_store_root")]
    duration_baseline_repository: Option<String>,
}

/// The flags that `plan` and `run` share.
#[derive(Args)]
struct PlanStage {
    /// The folder for the run's files: new, empty, or that of a run to replace [default: a new one in the work root]
    #[arg(long, value_name = "FOLDER")]
    run_root: Option<Utf8PathBuf>,
    #[command(flatten)]
    durations: DurationStoreArgs,
    /// Pass over a stored duration baseline of this age
    #[arg(long, value_name = "DAYS", default_value_t = 8)]
    duration_baseline_max_age_days: u64,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    partitioning: PartitioningArgs,
    #[command(flatten)]
    baseline: BaselineArgs,
}

/// The flags that `build` and `run` share.
#[derive(Args)]
struct BuildStage {
    /// Where the build goes [default: isolated, unless the tests may depend on the repository's own layout]
    #[arg(long, value_enum, value_name = "MODE")]
    build_mode: Option<BuildMode>,
    /// The root of a local build [default: one in the work root]
    #[arg(long, value_name = "FOLDER", help_heading = LOCAL)]
    build_output_root: Option<Utf8PathBuf>,
    /// Also build what a snapshot of every test project still lacks
    #[arg(long, conflicts_with = "local")]
    complete_snapshot: bool,
    /// Let a --force-full run go on though some test assemblies give no evidence, in place of exit 2
    #[arg(long)]
    allow_retained_forced_full: bool,
    /// With enablePreBuildRefinement, build the changed projects first only if that can spare this many others
    #[arg(long, value_name = "N", default_value_t = 12)]
    prebuild_split_min_avoidable_projects: usize,
    /// The same, as a share of the projects to build
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.3")]
    prebuild_split_min_avoidable_fraction: Share,
    #[command(flatten)]
    reuse: ReuseArgs,
}

/// The flags that `finalize` and `run` share.
#[derive(Args)]
struct FinalizeStage {
    /// Print the summary, as Markdown, in place of the receipt
    #[arg(long)]
    summary: bool,
    /// Make the durations of a certified run the latest in the duration store
    #[arg(long, requires = "duration_baseline_store_root")]
    publish_durations: bool,
    /// Write the intent that lets `publish` work on this run later
    #[arg(long)]
    defer_publication: bool,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Workflow(Workflow::AffectedTests(stage)) => stage.run(),
            Self::InspectReplay { archive } => deliver(None, &replay::inspect(&archive)?),
        }
    }
}

impl Stage {
    fn run(self) -> Result<Exit> {
        match self {
            Self::Plan(command) => {
                let site = command.stage.run(&command.local, &command.outputs)?;
                report::print(format!("{}\n", site.run_root)).map(|()| Exit::Done)
            }
            Self::Build(command) => {
                let options = command.stage.options(&command.local, command.build_max_node_count)?;
                build_stage(&command.site.site(), &options, &command.lease.lease(), &command.outputs)
            }
            Self::Test(command) => {
                let options = command.execution.options(command.settings.lookup())?;
                let options = run::Options { partition: command.partition, ..options };
                exit(test::test(&command.site.site(), &options, &command.lease.lease())?)
            }
            Self::Finalize(command) => {
                let (site, upstream) = (command.site.site(), command.upstream_failure.as_deref());
                let finalized =
                    finalize::finalize(&site, upstream, command.reuse_preparation.as_deref(), &command.lease.lease())?;
                command.stage.conclude(&finalized, &command.durations, &command.outputs)
            }
            Self::Publish(command) => command.run(),
            Self::Run(command) => command.run(),
        }
    }
}

impl RunCommand {
    fn run(self) -> Result<Exit> {
        let build = self.build.options(&self.local, self.execution.build_max_node_count)?;
        let build = build::Options { stays: true, ..build };
        // The partitions hold what the settings say.
        let execution = self.execution.options(Lookup::default())?;
        let (site, lease) = (self.plan.run(&self.local, &self.outputs)?, self.lease.lease());
        let built = build_stage(&site, &build, &lease, &self.outputs)?;
        if built == Exit::Done {
            exit(test::test(&site, &execution, &lease)?)?;
        }
        let finalized = finalize::finalize(&site, None, None, &lease)?;
        let is_own_folder = finalized.receipt.run.local && self.plan.run_root.is_none();
        let keep =
            self.keep_runs.or(is_own_folder.then_some(3)).filter(|_| finalized.receipt.status == RunStatus::Succeeded);
        for error in keep.into_iter().flat_map(|keep| gc::keep_runs(&site.run_root, keep)) {
            eprintln!("warning: an old run stays: {error}");
        }
        let verdict = self.finalize.conclude(&finalized, &self.plan.durations, &self.outputs)?;
        Ok(if built == Exit::Done { verdict } else { built })
    }
}

impl PlanStage {
    fn run(&self, local: &LocalArgs, outputs: &OutputArgs) -> Result<Site> {
        let options = plan::Options {
            request: self.select.request(Some(&self.partitioning))?,
            run_root: self.run_root.clone(),
            work_root: local.work_root.clone(),
            local: local.local && refuse_in_ci().map(|()| true)?,
            baseline: self.baseline.options(),
            duration_store: self.durations.store()?,
            duration_max_age_days: self.duration_baseline_max_age_days,
        };
        let (run, planned) = plan::plan(&options)?;
        warn(&planned.plan.graph, &planned.plan.cache);
        eprintln!("{}\n\nThe run root is {}", markdown::inert(&summary::render(&planned.plan.manifest)), run.root.path);
        outputs.append([vec![("run-root", run.root.path.to_string())], github::of_plan(&planned.receipt)].concat())?;
        Ok(Site { workspace: Some(run.workspace().to_owned()), run_root: run.root.path })
    }
}

impl BuildStage {
    fn options(&self, local: &LocalArgs, nodes: Option<NonZero<u32>>) -> Result<build::Options> {
        let mode = self.build_mode.or(local.local.then_some(BuildMode::LocalIncremental));
        match mode {
            Some(BuildMode::LocalIncremental) => refuse_in_ci()?,
            Some(other) if local.local => {
                return Err(Error::usage(format!("pass --local or --build-mode {other}, not both")));
            }
            _ => {}
        }
        Ok(build::Options {
            mode,
            stays: false,
            output_root: self.build_output_root.clone(),
            work_root: local.work_root.clone(),
            max_node_count: nodes.map(NonZero::get),
            complete_snapshot: self.complete_snapshot,
            allow_retained_forced_full: self.allow_retained_forced_full,
            reuse: self.reuse.options()?,
            split_min_projects: self.prebuild_split_min_avoidable_projects,
            split_min_fraction: self.prebuild_split_min_avoidable_fraction.into(),
        })
    }
}

fn build_stage(site: &Site, options: &build::Options, lease: &Lease, outputs: &OutputArgs) -> Result<Exit> {
    let run = build::build(site, options, lease)?;
    let Some(build) = run.finished_build() else {
        let is_rejected = run.root.state.build.is_some_and(|build| build.status == BuildStatus::Rejected);
        return Ok(if is_rejected { Exit::Declined } else { Exit::Failed });
    };
    let partitions: PartitionManifest = run.root.read(layout::PARTITIONS)?;
    outputs.append(github::of_work(build.selection_count, &partitions.github_matrix)).map(|()| Exit::Done)
}

impl FinalizeStage {
    fn conclude(&self, finalized: &Finalized, durations: &DurationStoreArgs, outputs: &OutputArgs) -> Result<Exit> {
        let Finalized { run, receipt, summary } = finalized;
        eprint!("{}", report::workflow::conclusion(receipt));
        if self.defer_publication {
            intent::write(&run.root, receipt)?;
        }
        if let Some(store) = durations.store()?.filter(|_| self.publish_durations)
            && !store.publish(&run.root, receipt)?
        {
            eprintln!("No durations were published; that takes a certified run with tests.");
        }
        outputs.append(vec![("status", receipt.status.to_string()), ("certified", receipt.certified.to_string())])?;
        if self.summary { report::print(summary) } else { deliver(None, receipt).map(drop) }?;
        Ok(match receipt.status {
            RunStatus::Succeeded => Exit::Done,
            RunStatus::Failed if receipt.reason_codes.contains(&Uncertified::ReuseRejected) => Exit::Invalid,
            RunStatus::Failed => Exit::Failed,
        })
    }
}

impl SiteArgs {
    pub fn site(&self) -> Site {
        Site { workspace: self.workspace.clone(), run_root: self.run_root.clone() }
    }
}

impl OutputArgs {
    fn append(&self, outputs: github::Outputs) -> Result<()> {
        github::append(self.github_output.as_deref(), &outputs)
    }
}

impl LeaseArgs {
    fn lease(&self) -> Lease {
        Lease::new(Duration::from_secs(self.build_lease_timeout))
    }
}

impl DurationStoreArgs {
    fn store(&self) -> Result<Option<DurationStore>> {
        let named = self.duration_baseline_store_root.as_ref().zip(self.duration_baseline_repository.as_ref());
        named.map(|(root, repository)| DurationStore::new(&sys::absolute(root)?, repository)).transpose()
    }
}

fn refuse_in_ci() -> Result<()> {
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !["", "0", "false"].contains(&&*value.to_lowercase()));
    match ["CI", "GITHUB_ACTIONS", "TF_BUILD"].into_iter().find(is_set) {
        Some(name) => Err(Error::usage(format!("{name} is set, and a local run certifies nothing; leave out --local"))),
        None => Ok(()),
    }
}
