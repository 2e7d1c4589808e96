use std::num::NonZero;

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{
    Exit,
    durations::DurationsCommand,
    partition::PartitionCommand,
    plan::{PlanArgs, properties, property},
};
use crate::{
    commands::{
        partition::{self, ExecuteOptions},
        test::{self, TestOptions, Wanted},
    },
    formats::{execution::Status, partition_settings::TestEnvironment},
    model::test_filter::TestFilter,
    pipeline::{ContextOptions, Events, Scope, build::BuildSteps},
    reuse::shared_store::SharedStore,
    run::{Options, RunnerArguments, settings::Lookup},
    sys::{self, Error, Result},
};

#[derive(Subcommand)]
pub enum Command {
    /// Build and run the tests that the changes can break
    Test(Box<TestCommand>),
    /// Turn a selection into balanced commands, without git or MSBuild
    Partition(PartitionCommand),
    /// Run partitions, check that each selected test ran, and print a receipt
    ExecuteTestPartitions(ExecuteCommand),
    /// Keep a baseline of how long tests take
    #[command(subcommand)]
    Durations(DurationsCommand),
}

/// The flags of every command that runs tests.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Running")]
pub struct ExecutionArgs {
    /// How many test processes run at once [default: the number of processors]
    #[arg(long, value_name = "N")]
    pub max_parallelism: Option<NonZero<usize>>,
    /// Stop once this many test processes have failed
    #[arg(long, value_name = "N")]
    pub max_failures: Option<NonZero<usize>>,
    /// The same as --max-failures 1
    #[arg(long, conflicts_with = "max_failures")]
    pub fail_fast: bool,
    /// Run the failed tests of each process once more at the end, alone
    #[arg(long)]
    pub retry_failed_fragments: bool,
    /// How many MSBuild nodes a build may use
    #[arg(long, value_name = "N")]
    pub build_max_node_count: Option<NonZero<u32>>,
    /// A variable for the tests, in which {workspace} stands for the workspace; repeat for more
    #[arg(long, value_name = "NAME=VALUE")]
    pub test_environment: Vec<String>,
}

#[derive(Args)]
pub struct CoverageArgs {
    /// Measure the coverage of the tests that run, with the collector that each test project has
    #[arg(long, help_heading = "Running")]
    pub coverage: bool,
}

#[derive(Args, Clone, Debug)]
pub struct SettingsArgs {
    /// The partition settings [default: ETP_PARTITION_SETTINGS, else .etp/partition-settings.json]
    #[arg(long, visible_alias = "settings", value_name = "FILE")]
    pub partition_settings: Option<Utf8PathBuf>,
    /// Use no partition settings, from any source
    #[arg(long)]
    pub no_partition_settings: bool,
}

#[derive(Args)]
pub struct TestCommand {
    /// Run these tests, whatever changed: each is a test's full name, or any part of some names. A project, solution or folder limits the run to its tests
    #[arg(value_name = "TEST_OR_PATH")]
    words: Vec<String>,
    /// Run and record every test that `dotnet test` would, whatever changed; this needs no base to compare with
    #[arg(long)]
    all: bool,
    /// Run the tests that failed in this checkout and have not passed since, whatever changed
    #[arg(long, conflicts_with = "shadow")]
    failed: bool,
    /// Of the tests that would run, run only those that match, as with `dotnet test --filter`
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<TestFilter>,
    /// Print the names of the tests that would run, and build nothing
    #[arg(long, visible_alias = "list-tests", conflicts_with_all = ["junit", "shadow"])]
    list: bool,
    /// Write every test that ran to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<Utf8PathBuf>,
    /// Build and run for this target framework only; repeat for more
    #[arg(long, short, value_name = "TFM")]
    framework: Vec<String>,
    /// Build and run in this configuration, such as Release
    #[arg(long, short, value_name = "NAME")]
    configuration: Option<String>,
    /// Run the assemblies of an earlier build; it is an error if their sources have changed since
    #[arg(long)]
    no_build: bool,
    /// Build without restoring packages first
    #[arg(long)]
    no_restore: bool,
    /// Run the whole plan, and do not narrow it from the compiled assemblies
    #[arg(long)]
    no_refine: bool,
    /// Run the tests of the plan even if a recorded result stands for them
    #[arg(long)]
    no_reuse: bool,
    /// Also reuse the results that CI has recorded on the default branch, from its store. Nothing is written there
    #[arg(long, value_name = "STORE", conflicts_with = "no_reuse")]
    store: Option<String>,
    /// Run the tests without probes, and keep none of their results
    #[arg(long)]
    no_record: bool,
    /// Run the whole suite, and report each failure that the plan would have left out
    #[arg(long, conflicts_with_all = ["fail_fast", "max_failures"])]
    shadow: bool,
    /// Write what --shadow found to this file, as `etp audit` does
    #[arg(long, value_name = "FILE", requires = "shadow")]
    shadow_output: Option<Utf8PathBuf>,
    /// For the runners: run settings as Section.Name=Value, or switches of Microsoft Testing Platform
    #[arg(last = true, value_name = "ARGUMENT", conflicts_with = "list")]
    runner_arguments: Vec<String>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
    #[command(flatten)]
    coverage: CoverageArgs,
}

#[derive(Args)]
pub struct ExecuteCommand {
    /// The file that `etp partition` wrote
    #[arg(long, value_name = "FILE")]
    partition_manifest: Utf8PathBuf,
    /// Run only this partition, counting from 1, one process at a time
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    /// The folder that the manifest's paths start from, and that tests run in
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    workspace: Utf8PathBuf,
    /// Take the built test assemblies from this folder, in place of the workspace
    #[arg(long, value_name = "FOLDER")]
    module_root: Option<Utf8PathBuf>,
    /// Make the folder for the logs, the reports and the receipt in this one [default: the temporary folder]
    #[arg(long, value_name = "FOLDER")]
    run_root: Option<Utf8PathBuf>,
    /// Write every test that ran to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<Utf8PathBuf>,
    /// A global property of prerequisite builds; repeat for more
    #[arg(long = "msbuild-property", short = 'p', value_name = "NAME=VALUE", value_parser = property)]
    properties: Vec<(String, String)>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Test(command) => command.run().and_then(exit),
            Self::ExecuteTestPartitions(command) => command.run().and_then(exit),
            Self::Partition(command) => command.run().map(|()| Exit::Done),
            Self::Durations(command) => command.run().map(|()| Exit::Done),
        }
    }
}

pub fn exit(status: Status) -> Result<Exit> {
    match status {
        _ if sys::interrupted() => Err(Error::Interrupted),
        Status::Succeeded => Ok(Exit::Done),
        Status::Failed | Status::Cancelled => Ok(Exit::Failed),
    }
}

impl SettingsArgs {
    pub fn lookup(&self) -> Lookup {
        Lookup { explicit: self.partition_settings.clone(), disabled: self.no_partition_settings }
    }
}

/// clap would repeat a value that it refused, and this one may be a secret.
pub fn test_environment(words: &[String]) -> Result<TestEnvironment> {
    let pair = |text: &String| text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    let pairs = words.iter().map(pair).collect::<Option<Vec<_>>>();
    let variables = pairs.ok_or("expected NAME=VALUE".to_owned()).and_then(TestEnvironment::new);
    variables.map_err(|fault| Error::usage(format!("--test-environment: {fault}")))
}

impl ExecutionArgs {
    pub fn options(&self, settings: Lookup) -> Result<Options> {
        Ok(Options {
            max_parallelism: self.max_parallelism,
            max_failures: self.max_failures.or(NonZero::new(self.fail_fast.into())),
            retry_failed_fragments: self.retry_failed_fragments,
            build_max_node_count: self.build_max_node_count.map(NonZero::get),
            test_environment: test_environment(&self.test_environment)?,
            settings,
            ..Options::default()
        })
    }
}

impl TestCommand {
    fn run(self) -> Result<Status> {
        test::test(&self.options()?, Events::to_terminal())
    }

    pub fn options(self) -> Result<TestOptions> {
        let (paths, names): (Vec<_>, Vec<_>) = self.words.iter().cloned().partition(|word| Scope::is_path(word));
        let wanted = self.wanted(names)?;
        let build_steps = match (self.no_build, self.no_restore) {
            (true, _) => BuildSteps::Neither,
            (false, true) => BuildSteps::BuildOnly,
            (false, false) => BuildSteps::RestoreAndBuild,
        };
        Ok(TestOptions {
            context: ContextOptions {
                paths: paths.into_iter().map(Into::into).collect(),
                ..self.plan.workspace.options()
            },
            configuration: self.configuration,
            build_steps,
            planning: self.plan.options(),
            running: Options {
                filter: self.filter,
                coverage: self.coverage.coverage,
                runner_arguments: RunnerArguments::parse(self.runner_arguments)?,
                ..self.execution.options(self.settings.lookup())?
            },
            frameworks: self.framework,
            junit: self.junit,
            refine: !self.no_refine,
            reuse: !self.no_reuse,
            store: self.store.as_deref().map(SharedStore::open).transpose()?,
            record: !self.no_record,
            shadow: self.shadow,
            shadow_output: self.shadow_output,
            wanted,
            list: self.list,
        })
    }

    fn wanted(&self, names: Vec<String>) -> Result<Wanted> {
        if let Some(name) = names.first().filter(|_| self.failed || self.shadow) {
            let flag = if self.failed { "--failed" } else { "--shadow" };
            return Err(Error::usage(format!("the test name '{name}' cannot be used with '{flag}'; leave out one")));
        }
        Ok(if !names.is_empty() {
            Wanted::Named(names)
        } else if self.failed {
            Wanted::Failed
        } else if self.all && !self.shadow {
            Wanted::All
        } else {
            // A shadow run has every test anyway, and is there to judge the plan of the changes.
            Wanted::Affected
        })
    }
}

impl ExecuteCommand {
    fn run(self) -> Result<Status> {
        partition::execute(ExecuteOptions {
            partition_manifest: self.partition_manifest,
            workspace: self.workspace,
            properties: properties(&self.properties),
            module_root: self.module_root,
            run_root: self.run_root,
            junit: self.junit,
            running: Options { partition: self.partition, ..self.execution.options(self.settings.lookup())? },
        })
    }
}
