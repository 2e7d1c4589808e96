use std::{num::NonZero, time::Duration};

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{
    Exit,
    baseline::BaselineArgs,
    ci::{PartitioningArgs, SelectArgs, build_exit},
    partition::share,
    plan::{properties, property},
    run::{CoverageArgs, ExecutionArgs, SettingsArgs, exit, test_environment},
    trust::{outputs::ReuseArgs, publish::PublishCommand},
};
use crate::{
    commands::{
        ci::replay,
        output,
        workflow::{
            RunLocation,
            all_stages::{self, RunOptions},
            build::{self, BuildStageOptions},
            duration_store::DurationStore,
            finalize::{self, Delivery},
            local::Lease,
            plan::{self, PlanStageOptions},
            test,
        },
    },
    formats::{
        partition_settings::Share,
        workflow::{BuildMode, BuildStatus},
        workflow_receipt::{RunStatus, Uncertified, WorkflowReceipt},
    },
    model::test_filter::TestFilter,
    report,
    reuse::shared_store::SharedStore,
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
    /// A variable that the test stage will be given, so that no run with other variables spares its tests
    #[arg(long, value_name = "NAME=VALUE")]
    test_environment: Vec<String>,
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
    properties: WithheldArgs,
    #[command(flatten)]
    location: RunLocationArgs,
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
    properties: WithheldArgs,
    #[command(flatten)]
    location: RunLocationArgs,
    /// Run only this partition, counting from 1, one process at a time
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    /// Write every test that ran in this job to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<Utf8PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    lease: LeaseArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
    #[command(flatten)]
    coverage: CoverageArgs,
}

#[derive(Args)]
pub struct FinalizeCommand {
    /// Add a certified run to this store, which its plan was given too
    #[arg(long, value_name = "STORE")]
    store: Option<String>,
    #[command(flatten)]
    location: RunLocationArgs,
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
    #[command(flatten)]
    coverage: CoverageArgs,
}

#[derive(Args)]
pub struct RunLocationArgs {
    /// The folder that the plan stage made, or a copy of it
    #[arg(long, value_name = "FOLDER")]
    run_root: Utf8PathBuf,
    /// The folder that was planned, in this checkout [default: the whole repository]
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<Utf8PathBuf>,
}

#[derive(Args)]
struct WithheldArgs {
    /// A property of the plan whose value the run root does not keep, on another machine than the plan's
    #[arg(long = "msbuild-property", short = 'p', value_name = "NAME=VALUE", value_parser = property)]
    pairs: Vec<(String, String)>,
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
    /// Run only the selected tests that match, as with `dotnet test --filter`. The run then certifies nothing
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<TestFilter>,
    /// Run the tests of this target framework only; repeat for more. The run then certifies nothing
    #[arg(long, short, value_name = "TFM")]
    framework: Vec<String>,
    /// Run the whole suite, and report each failure that the plan would have left out
    #[arg(long)]
    shadow: bool,
    /// Run the tests of the plan even if a recorded result in the store stands for them
    #[arg(long, requires = "store")]
    no_reuse: bool,
    /// Run the tests without probes, and add none of their results to the store
    #[arg(long, requires = "store")]
    no_record: bool,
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
    /// Keep a binlog of each build in the run root. It holds the properties, and the variables that the build read
    #[arg(long)]
    binlog: bool,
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
    /// Write every test that ran, in any job, to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<Utf8PathBuf>,
    /// Write what --shadow found to this file, as `etp audit` does
    #[arg(long, value_name = "FILE")]
    shadow_output: Option<Utf8PathBuf>,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Workflow(Workflow::AffectedTests(stage)) => stage.run(),
            Self::InspectReplay { archive } => {
                output::print(&replay::inspect(&archive)?)?;
                Ok(Exit::Done)
            }
        }
    }
}

impl Stage {
    fn run(self) -> Result<Exit> {
        match self {
            Self::Plan(command) => command.run(),
            Self::Build(command) => command.run(),
            Self::Test(command) => command.run(),
            Self::Finalize(command) => command.run(),
            Self::Publish(command) => command.run(),
            Self::Run(command) => command.run(),
        }
    }
}

impl PlanCommand {
    fn run(self) -> Result<Exit> {
        let location = plan::plan(&self.stage.options(&self.local, &self.test_environment, &self.outputs)?)?;
        report::print(format!("{}\n", location.run_root))?;
        Ok(Exit::Done)
    }
}

impl BuildCommand {
    fn run(self) -> Result<Exit> {
        let mut options = self.stage.options(&self.local, self.build_max_node_count, &self.outputs)?;
        options.properties = properties(&self.properties.pairs);
        Ok(build_exit(build::build(&self.location.location(), &options, &self.lease.lease())?))
    }
}

impl TestCommand {
    fn run(self) -> Result<Exit> {
        let options = run::Options {
            partition: self.partition,
            coverage: self.coverage.coverage,
            ..self.execution.options(self.settings.lookup())?
        };
        let properties = properties(&self.properties.pairs);
        exit(test::test(&self.location.location(), &options, &properties, self.junit.as_deref(), &self.lease.lease())?)
    }
}

impl FinalizeCommand {
    fn run(self) -> Result<Exit> {
        let store = self.store.as_deref().map(SharedStore::open).transpose()?;
        let delivery = self.stage.delivery(store, &self.durations, &self.outputs)?;
        let upstream = self.upstream_failure.as_deref();
        let preparation = self.reuse_preparation.as_deref();
        let finalized = finalize::finalize(&self.location.location(), upstream, preparation, &self.lease.lease())?;
        delivery.deliver(&finalized)?;
        Ok(run_exit(&finalized.receipt))
    }
}

impl RunCommand {
    fn run(self) -> Result<Exit> {
        let mut plan = self.plan.options(&self.local, &self.execution.test_environment, &self.outputs)?;
        // A test that is reused adds nothing to the coverage.
        plan.reuse &= !self.coverage.coverage;
        let options = RunOptions {
            build: self.build.options(&self.local, self.execution.build_max_node_count, &self.outputs)?,
            // The partitions hold what the settings say.
            running: run::Options { coverage: self.coverage.coverage, ..self.execution.options(Lookup::default())? },
            delivery: self.finalize.delivery(plan.store.clone(), &self.plan.durations, &self.outputs)?,
            keep_runs: self.keep_runs,
            plan,
        };
        let (built, receipt) = all_stages::run(&options, &self.lease.lease())?;
        Ok(if built == BuildStatus::Succeeded { run_exit(&receipt) } else { build_exit(built) })
    }
}

fn run_exit(receipt: &WorkflowReceipt) -> Exit {
    match receipt.status {
        RunStatus::Succeeded => Exit::Done,
        RunStatus::Failed if receipt.reason_codes.contains(&Uncertified::ReuseRejected) => Exit::Invalid,
        RunStatus::Failed => Exit::Failed,
    }
}

impl PlanStage {
    fn options(&self, local: &LocalArgs, variables: &[String], outputs: &OutputArgs) -> Result<PlanStageOptions> {
        Ok(PlanStageOptions {
            select: self.select.options(Some(&self.partitioning)),
            run_root: self.run_root.clone(),
            work_root: local.work_root.clone(),
            local: local.local,
            baseline: self.baseline.options(),
            store: self.baseline.store.as_deref().map(SharedStore::open).transpose()?,
            scope: self.baseline.scope.clone(),
            test_environment: test_environment(variables)?,
            duration_store: self.durations.store()?,
            duration_max_age_days: self.duration_baseline_max_age_days,
            filter: self.filter.clone(),
            frameworks: self.framework.clone(),
            shadow: self.shadow,
            reuse: !self.no_reuse,
            record: !self.no_record,
            github_output: outputs.github_output.clone(),
        })
    }
}

impl BuildStage {
    fn options(
        &self,
        local: &LocalArgs,
        nodes: Option<NonZero<u32>>,
        outputs: &OutputArgs,
    ) -> Result<BuildStageOptions> {
        let mode = self.build_mode.or(local.local.then_some(BuildMode::LocalIncremental));
        if let Some(other) = mode.filter(|&mode| local.local && mode != BuildMode::LocalIncremental) {
            return Err(Error::usage(format!("pass --local or --build-mode {other}, not both")));
        }
        Ok(BuildStageOptions {
            mode,
            stays: false,
            properties: Default::default(),
            binlog: self.binlog,
            output_root: self.build_output_root.clone(),
            work_root: local.work_root.clone(),
            max_node_count: nodes.map(NonZero::get),
            complete_snapshot: self.complete_snapshot,
            allow_retained_forced_full: self.allow_retained_forced_full,
            reuse: self.reuse.options()?,
            split_min_projects: self.prebuild_split_min_avoidable_projects,
            split_min_fraction: self.prebuild_split_min_avoidable_fraction.into(),
            github_output: outputs.github_output.clone(),
        })
    }
}

impl FinalizeStage {
    fn delivery(
        &self,
        store: Option<SharedStore>,
        durations: &DurationStoreArgs,
        outputs: &OutputArgs,
    ) -> Result<Delivery> {
        Ok(Delivery {
            summary: self.summary,
            store,
            defer_publication: self.defer_publication,
            duration_store: durations.store()?.filter(|_| self.publish_durations),
            junit: self.junit.clone(),
            shadow_output: self.shadow_output.clone(),
            github_output: outputs.github_output.clone(),
        })
    }
}

impl RunLocationArgs {
    pub fn location(&self) -> RunLocation {
        RunLocation { workspace: self.workspace.clone(), run_root: self.run_root.clone() }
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
