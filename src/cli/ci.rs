use std::num::NonZero;

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{
    Exit,
    audit::CiEvaluateCommand,
    baseline::OverlayArgs,
    budgets::BudgetArgs,
    plan::{PlanArgs, WorkspaceArgs, properties, property},
    refine::RefineArgs,
    run::{ExecutionArgs, SettingsArgs, exit},
};
use crate::{
    commands::ci::{
        self, Economics,
        build::{CiBuildOptions, Roots},
        lane_test::LaneTestOptions,
        plan::{PlanFiles, SelectOptions},
    },
    formats::{overrides::SettingsOverrides, workflow::BuildStatus},
    model::RepoPath,
    pipeline::{ContextOptions, build::BuildOptions, partition::PartitionOptions},
    sys::Result,
};

#[derive(Subcommand)]
pub enum Command {
    /// Select and partition, and write a receipt of the decision
    Plan(Box<PlanCommand>),
    /// List the test projects with their SDKs, assembly names and frameworks
    Inventory(InventoryCommand),
    /// Build what a selection needs, in one restore and one MSBuild graph
    Build(BuildCommand),
    /// Narrow a selection from the assemblies of its build
    RefinePostBuild(Box<RefineArgs>),
    /// Print a hash of the files that shape the project graph, and of the SDKs that read them
    GraphFingerprint(FingerprintCommand),
    /// Decide what each of the repository's lanes must build and test
    LanePlan(Box<LanePlanCommand>),
    /// Run one lane's share of a lane plan, on assemblies that are already built
    LaneTest(LaneTestCommand),
    /// Hold recorded CI runs against a baseline, audits and reference selections
    Evaluate(CiEvaluateCommand),
}

/// The flags of every CI command that selects tests.
#[derive(Args, Clone, Debug)]
pub struct SelectArgs {
    /// Select every test, whatever changed
    #[arg(long)]
    force_full: bool,
    /// Durations to balance by and to compare with, as a run writes them
    #[arg(long, value_name = "FILE")]
    test_duration_baseline: Option<Utf8PathBuf>,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    pub plan: PlanArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
}

#[derive(Args, Clone, Debug)]
pub struct PartitioningArgs {
    /// How many jobs share the tests
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Partitions")]
    partition_count: NonZero<u32>,
    /// How many test processes will run at once, over all jobs
    #[arg(long, value_name = "N", help_heading = "Partitions")]
    execution_slot_count: Option<NonZero<u32>>,
    /// Run each selected project whole, in one process, which measures it for later baselines
    #[arg(long, help_heading = "Partitions")]
    whole_project_fragments: bool,
    /// Split long whole projects by class, if the settings list them as processIsolatedSafeProjects
    #[arg(long, conflicts_with = "whole_project_fragments", help_heading = "Partitions")]
    shard_long_poles: bool,
}

#[derive(Args)]
pub struct PlanCommand {
    /// Write the receipt here, and print the summary [default: print the receipt]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Write the selection manifest here
    #[arg(long, value_name = "FILE")]
    selection_output: Option<Utf8PathBuf>,
    /// Write the partition manifest here
    #[arg(long, value_name = "FILE")]
    partition_output: Option<Utf8PathBuf>,
    /// Write the summary here
    #[arg(long, value_name = "FILE")]
    summary_output: Option<Utf8PathBuf>,
    /// Add the decision and the matrix to this file of step outputs
    #[arg(long, value_name = "FILE")]
    github_output: Option<Utf8PathBuf>,
    /// Refuse to go on unless the workspace has the test projects of this file of `etp ci inventory`
    #[arg(long, value_name = "FILE")]
    test_inventory: Option<Utf8PathBuf>,
    /// Narrow the plan by this carrier root, for the projects whose files it was built from
    #[arg(long, value_name = "FOLDER")]
    build_impact_root: Option<Utf8PathBuf>,
    /// Also fill the cache with all that later plans can need
    #[arg(long, conflicts_with_all = ["force_full", "no_cache"])]
    refresh: bool,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    partitioning: PartitioningArgs,
    #[command(flatten)]
    economics: EconomicsArgs,
    #[command(flatten)]
    overlay: OverlayArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Economics")]
struct EconomicsArgs {
    /// Run every test unless the baseline shows that selecting saves this much
    #[arg(long, value_name = "MS")]
    economic_min_saving_ms: Option<u32>,
    /// What planning costs, which is taken off the saving
    #[arg(long, value_name = "MS", default_value_t = 0)]
    planner_p95_ms: u32,
    /// What starting one test process costs [default: the partition settings, else what the baseline measured]
    #[arg(long, value_name = "MS")]
    economic_process_startup_ms: Option<u64>,
}

#[derive(Args)]
pub struct InventoryCommand {
    /// Refuse to go on unless this manifest of `etp prepare` is for the commit that is checked out
    #[arg(long, value_name = "FILE")]
    prepare_manifest: Option<Utf8PathBuf>,
    /// Write the inventory here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

#[derive(Args)]
pub struct BuildCommand {
    /// The selection manifest [default: the last plan made in this checkout]
    #[arg(long, value_name = "FILE")]
    manifest: Option<Utf8PathBuf>,
    /// Build this project, by its path from the workspace, in place of a selection's; repeat for more
    #[arg(long, value_name = "PROJECT", conflicts_with = "manifest")]
    project: Vec<String>,
    /// Put bin and obj in this folder [default: where the repository puts them]
    #[arg(long, value_name = "FOLDER")]
    build_output_root: Option<Utf8PathBuf>,
    /// Write the logs, the binlog and the timings here [default: in the user's cache folder]
    #[arg(long, value_name = "FOLDER")]
    log_directory: Option<Utf8PathBuf>,
    /// How many MSBuild nodes the build may use
    #[arg(long, value_name = "N")]
    build_max_node_count: Option<NonZero<u32>>,
    /// Write the receipt here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    checkout: CheckoutArgs,
}

/// The flags of the commands that call MSBuild without planning.
#[derive(Args)]
struct CheckoutArgs {
    /// The folder that the projects' paths start from [default: the top of the repository]
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<Utf8PathBuf>,
    /// Evaluate and build through this .sln, .slnx or .slnf file [default: the one that `dotnet test` would pick]
    #[arg(long, value_name = "FILE")]
    solution: Option<Utf8PathBuf>,
    /// A global property of the build, such as Configuration=Release; repeat for more
    #[arg(long = "msbuild-property", short = 'p', value_name = "NAME=VALUE", value_parser = property)]
    properties: Vec<(String, String)>,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Args)]
pub struct FingerprintCommand {
    /// The folder whose files count
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    workspace: Utf8PathBuf,
    /// Also write a receipt with the SDK of each project
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// The dotnet program to ask [default: the one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    dotnet_command: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub struct LanePlanCommand {
    /// The folder of the lane manifests, from the workspace
    #[arg(long, value_name = "FOLDER", default_value = "eng/lanes")]
    lanes: Utf8PathBuf,
    /// Write the lane plan here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Add `lanes`, a JSON list of the lanes with work, to this file of step outputs
    #[arg(long, value_name = "FILE")]
    github_output: Option<Utf8PathBuf>,
    #[command(flatten)]
    select: SelectArgs,
}

#[derive(Args)]
pub struct LaneTestCommand {
    /// The file that `etp ci lane-plan` wrote
    #[arg(long, value_name = "FILE")]
    lane_plan: Utf8PathBuf,
    /// The manifest of the lane to run
    #[arg(long, value_name = "FILE")]
    lane_manifest: Utf8PathBuf,
    /// A new folder in the workspace, for the receipts, the logs and the summary
    #[arg(long, value_name = "FOLDER")]
    run_root: Utf8PathBuf,
    /// Also write TRX where the runner's usual report has another format
    #[arg(long)]
    report_trx: bool,
    #[command(flatten)]
    checkout: CheckoutArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Plan(command) => command.run(),
            Self::Inventory(command) => command.run(),
            Self::Build(command) => command.run(),
            Self::RefinePostBuild(command) => command.run(),
            Self::GraphFingerprint(command) => command.run(),
            Self::LanePlan(command) => command.run(),
            Self::LaneTest(command) => command.run(),
            Self::Evaluate(command) => command.run(),
        }
    }
}

impl SelectArgs {
    pub fn options(&self, partitioning: Option<&PartitioningArgs>) -> SelectOptions {
        let mut planning = self.plan.options();
        planning.inputs.budgets = self.budgets.budgets();
        planning.force_full = self.force_full;
        let partitioning = PartitionOptions {
            count: partitioning.map_or(1, |flags| flags.partition_count.get()),
            settings: self.settings.lookup(),
            overrides: partitioning.map(PartitioningArgs::overrides).unwrap_or_default(),
            history: self.test_duration_baseline.clone(),
        };
        SelectOptions {
            context: self.plan.workspace.options(),
            planning,
            partitioning,
            economics: Economics::default(),
        }
    }
}

impl PartitioningArgs {
    fn overrides(&self) -> SettingsOverrides {
        SettingsOverrides {
            execution_slot_count: self.execution_slot_count.map(NonZero::get),
            whole_project_fragments: self.whole_project_fragments,
            expand_project_fragments_to_classes: self.shard_long_poles,
            ..SettingsOverrides::default()
        }
    }
}

impl CheckoutArgs {
    fn options(&self) -> ContextOptions {
        let properties = properties(&self.properties);
        ContextOptions {
            workspace: self.workspace.clone(),
            solution: self.solution.clone(),
            properties,
            ..ContextOptions::default()
        }
    }
}

impl PlanCommand {
    fn run(self) -> Result<Exit> {
        let EconomicsArgs { economic_min_saving_ms, planner_p95_ms, economic_process_startup_ms } = self.economics;
        let mut options = self.select.options(Some(&self.partitioning));
        options.planning.refresh = self.refresh;
        options.partitioning.overrides.process_startup_milliseconds = economic_process_startup_ms;
        options.economics = Economics { economic_min_saving_ms, planner_p95_ms, economic_process_startup_ms };
        let files = PlanFiles {
            test_inventory: self.test_inventory,
            carrier_root: self.build_impact_root,
            overlay: self.overlay.options(),
            receipt: self.output,
            selection: self.selection_output,
            partitions: self.partition_output,
            summary: self.summary_output,
            github_output: self.github_output,
        };
        ci::plan::plan(&options, &files)?;
        Ok(Exit::Done)
    }
}

impl InventoryCommand {
    fn run(self) -> Result<Exit> {
        ci::inventory::inventory(&self.workspace.options(), self.prepare_manifest.as_deref(), self.output.as_deref())?;
        Ok(Exit::Done)
    }
}

impl BuildCommand {
    fn run(self) -> Result<Exit> {
        let roots = if self.project.is_empty() {
            Roots::OfSelection(self.manifest)
        } else {
            Roots::Named(self.project.iter().map(|path| RepoPath::new(path)).collect())
        };
        let status = ci::build::build(CiBuildOptions {
            context: self.checkout.options(),
            settings: self.checkout.settings.lookup(),
            roots,
            building: BuildOptions {
                no_restore: false,
                frameworks: Default::default(),
                isolated_outputs: self.build_output_root,
                max_node_count: self.build_max_node_count.map(NonZero::get),
                binlog: true,
            },
            logs: self.log_directory,
            receipt: self.output,
        })?;
        Ok(build_exit(status))
    }
}

impl FingerprintCommand {
    fn run(self) -> Result<Exit> {
        ci::print_graph_fingerprint(&self.workspace, self.dotnet_command.as_deref(), self.output.as_deref())?;
        Ok(Exit::Done)
    }
}

impl LanePlanCommand {
    fn run(self) -> Result<Exit> {
        let options = self.select.options(None);
        ci::lane_plan::plan(&options, &self.lanes, self.output.as_deref(), self.github_output.as_deref())?;
        Ok(Exit::Done)
    }
}

impl LaneTestCommand {
    fn run(self) -> Result<Exit> {
        exit(ci::lane_test::test(&LaneTestOptions {
            context: self.checkout.options(),
            lane_plan: self.lane_plan,
            lane_manifest: self.lane_manifest,
            run_root: self.run_root,
            running: self.execution.options(self.checkout.settings.lookup())?,
            report_trx: self.report_trx,
        })?)
    }
}

pub fn build_exit(status: BuildStatus) -> Exit {
    match status {
        BuildStatus::Succeeded => Exit::Done,
        BuildStatus::Rejected => Exit::Declined,
        BuildStatus::Started | BuildStatus::Failed => Exit::Failed,
    }
}
