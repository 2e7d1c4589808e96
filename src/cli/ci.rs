use std::num::NonZero;

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{
    Exit,
    audit::CiEvaluateCommand,
    baseline::OverlayArgs,
    budgets::BudgetArgs,
    output::deliver,
    plan::{PlanArgs, WorkspaceArgs, property, warn},
    refine::RefineArgs,
    run::{ExecutionArgs, SettingsArgs, exit},
};
use crate::{
    build::{Builder, carriers::Root},
    commands::{
        ci::{
            self, Economics,
            build::Roots,
            lanes::{self, LaneTest},
            phases::Phases,
            plan::{Partitioning, Planned, Request},
        },
        workflow::roots,
    },
    formats::{ci::ImpactMode, lanes::LaneDecision, workflow::BuildStatus},
    git::Repository,
    model::RepoPath,
    msbuild::Dotnet,
    pipeline::plan::{self, Survey},
    report::{self, github, run_events, summary},
    reuse::overlay::check_prepared,
    sys::{self, Result},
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
    economics: Economics,
    #[command(flatten)]
    overlay: OverlayArgs,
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
    pub fn request(&self, partitions: Option<&PartitioningArgs>) -> Result<Request> {
        let mut planning = self.plan.options()?;
        planning.inputs.budgets = self.budgets.budgets();
        let partitioning = Partitioning {
            count: partitions.map_or(1, |flags| flags.partition_count.get()),
            settings: self.settings.lookup(),
            slots: partitions.and_then(|flags| flags.execution_slot_count).map(NonZero::get),
            whole_projects: partitions.is_some_and(|flags| flags.whole_project_fragments),
            shard_long_poles: partitions.is_some_and(|flags| flags.shard_long_poles),
            history: self.test_duration_baseline.clone(),
        };
        Ok(Request { planning, force_full: self.force_full, partitioning, ..Request::default() })
    }
}

impl PlanCommand {
    fn run(self) -> Result<Exit> {
        let request = self.select.request(Some(&self.partitioning))?;
        let request = Request { refresh: self.refresh, economics: self.economics.clone(), ..request };
        let phases = Phases::start("ci-plan");
        let mut plan = request.select(&phases)?;
        warn(&plan.graph, &plan.cache);
        self.test_inventory.iter().try_for_each(|file| ci::inventory::check(file, &plan.manifest))?;
        let root = self.build_impact_root.as_deref().map(Root::open).transpose()?;
        let mode =
            match (self.overlay.options().layers(root.as_ref(), &plan.manifest, &request.planning.properties)?, root) {
                (Some(layers), _) => {
                    ci::plan::refine_from(&phases, &mut plan, layers.newest, Some(&layers.green))?;
                    ImpactMode::SnapshotOverlay
                }
                (None, Some(root)) => ci::plan::refine_from(&phases, &mut plan, root, None)?,
                (None, None) => ImpactMode::PlannerOnly,
            };
        let (settings, history) = (request.settings(&plan.workspace)?, request.history().unwrap_or_default());
        self.deliver(&request.conclude(&phases, plan, mode, &settings, &history)?)
    }

    fn deliver(&self, Planned { plan, partitions, receipt }: &Planned) -> Result<Exit> {
        let text = format!("{}\n{}\n", summary::render(&plan.manifest), partitions.summary);
        self.selection_output.iter().try_for_each(|file| sys::write_document(file, &plan.manifest))?;
        self.partition_output.iter().try_for_each(|file| sys::write_document(file, partitions))?;
        self.summary_output.iter().try_for_each(|file| sys::write_atomic(file, text.as_bytes()))?;
        deliver(self.output.as_deref(), receipt)?;
        github::append(self.github_output.as_deref(), &github::of_plan(receipt))?;
        self.output.iter().try_for_each(|_| report::print(&text)).map(|()| Exit::Done)
    }
}

impl InventoryCommand {
    fn run(self) -> Result<Exit> {
        let survey = Survey::of_head(&self.workspace.options())?;
        warn(&survey.graph, &survey.cache);
        check_prepared(self.prepare_manifest.as_deref(), None, &survey.diff.head_commit)?;
        deliver(self.output.as_deref(), &ci::inventory::take(&survey)?)
    }
}

impl BuildCommand {
    fn run(self) -> Result<Exit> {
        let repository = Repository::open(self.checkout.workspace.as_deref())?;
        let workspace = repository.workspace();
        let settings = self.checkout.settings.lookup().find(workspace, &run_events::log)?.settings;
        let roots = match self.project.is_empty() {
            true => Roots::Of(Box::new(plan::read_selection(self.manifest.as_deref())?)),
            false => Roots::Named(self.project.iter().map(|path| RepoPath::new(path)).collect()),
        };
        let builder = Builder {
            dotnet: &Dotnet::locate()?,
            workspace,
            properties: &self.checkout.properties.into_iter().collect(),
            configuration: settings.configuration.as_deref(),
            isolated_outputs: self.build_output_root.as_deref(),
            max_node_count: self.build_max_node_count.map(NonZero::get).or(settings.build_max_node_count),
            binlog: true,
        };
        let logs =
            self.log_directory.map_or_else(|| roots::work_root(None, workspace).map(|it| it.join("ci-build")), Ok)?;
        let receipt = ci::build::build(&repository, builder, &settings, roots, &logs)?;
        deliver(self.output.as_deref(), &receipt)?;
        Ok(if receipt.status == BuildStatus::Succeeded { Exit::Done } else { Exit::Failed })
    }
}

impl FingerprintCommand {
    fn run(self) -> Result<Exit> {
        let program = self.dotnet_command.map(|path| if path.is_file() { sys::absolute(&path) } else { Ok(path) });
        let dotnet = program.map_or_else(Dotnet::locate, |path| path.map(Dotnet::at))?;
        let receipt = ci::graph_fingerprint(&sys::real_path(&self.workspace)?, &dotnet)?;
        self.output.iter().try_for_each(|file| sys::write_document(file, &receipt))?;
        report::print(format!("{}\n", receipt.fingerprint)).map(|()| Exit::Done)
    }
}

impl LanePlanCommand {
    fn run(self) -> Result<Exit> {
        let request = self.select.request(None)?;
        let repository = Repository::open(request.planning.workspace.as_deref())?;
        let manifests = lanes::read_lanes(&repository.workspace().join(&self.lanes))?;
        let plan = request.select(&Phases::start("ci-lane-plan"))?;
        warn(&plan.graph, &plan.cache);
        let (settings, history) = (request.settings(&plan.workspace)?, request.history().unwrap_or_default());
        let decided = lanes::plan(&plan, &manifests, &settings, &history)?;
        let unbuilt = decided.unbuilt_projects.iter().map(ToString::to_string);
        eprint!("{}", summary::section("warning: the change can break these, and no lane builds them", unbuilt));
        let busy = decided.lanes.iter().filter(|lane| lane.decision != LaneDecision::Skip).map(|lane| &*lane.name);
        github::append(self.github_output.as_deref(), &[("lanes", serde_json::Value::from_iter(busy).to_string())])?;
        deliver(self.output.as_deref(), &decided)
    }
}

impl LaneTestCommand {
    fn run(self) -> Result<Exit> {
        let repository = Repository::open(self.checkout.workspace.as_deref())?;
        let test = LaneTest {
            workspace: repository.workspace(),
            run_root: &self.run_root,
            options: &self.execution.options(self.checkout.settings.lookup())?,
            properties: &self.checkout.properties.into_iter().collect(),
            report_trx: self.report_trx,
        };
        let receipt = test.run(lanes::recorded_lane(&repository, &self.lane_plan, &self.lane_manifest)?)?;
        deliver(None, &receipt).and_then(|_| exit(receipt.status))
    }
}
