use std::num::NonZero;

use camino::Utf8PathBuf;
use clap::{ArgGroup, Args};

use super::{
    Exit,
    ownership::PolicyArgs,
    plan::{PlanArgs, WorkspaceArgs},
    run::{ExecutionArgs, SettingsArgs},
};
use crate::{
    commands::audit::{
        Finding, benchmark,
        broad::{self, AuditOptions},
        ci::{self, BaselineFile, ReplayInputs},
        evaluate::{self, Trials},
        history::History,
        subject::{self, ReportOptions},
    },
    formats::selection::AnalysisDepth,
    pipeline::plan::PlanOptions,
    run,
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check that a plan left out no test that failed in a broad run, or that runs changed code
    Audit(AuditCommand),
    /// Show the seconds that etp saves on your last commits, and look for failures that it would hide
    Evaluate(Box<EvaluateCommand>),
    /// Write a plan, a run or an evaluation as one HTML page
    Report(ReportCommand),
    /// Time a plan with a cold cache and a warm one, and check that they agree
    Benchmark(Box<BenchmarkCommand>),
}

#[derive(Args)]
#[command(group(ArgGroup::new("evidence").required(true).multiple(true)))]
pub struct AuditCommand {
    /// The selection manifest [default: the last plan made in this checkout]
    #[arg(long, value_name = "FILE")]
    manifest: Option<Utf8PathBuf>,
    /// TRX, xUnit, NUnit or JUnit reports of a run of the plan's head, or folders of them
    #[arg(long, value_name = "PATH", num_args = 1.., group = "evidence")]
    broad_results: Vec<Utf8PathBuf>,
    /// Which lines each test runs at the plan's head: etp.coverage-map.v1, or LCOV with test names
    #[arg(long, value_name = "FILE", num_args = 1.., group = "evidence")]
    coverage_map: Vec<Utf8PathBuf>,
    /// Write the audit to this file too
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("mode").required(true)))]
// No mode takes these two, since a run that stops early could hide a miss.
#[command(mut_arg("fail_fast", |flag| flag.hide(true)), mut_arg("max_failures", |flag| flag.hide(true)))]
pub struct EvaluateCommand {
    /// Plan each of the last N commits against its parent, and estimate the seconds from known durations
    #[arg(long, value_name = "N", group = "mode", conflicts_with_all = FOR_MUTATIONS)]
    last: Option<NonZero<usize>>,
    /// Build and test those commits in temporary copies, with `etp test` and with `dotnet test`, and time both
    #[arg(long, conflicts_with_all = NOT_FOR_A_RUN)]
    run: bool,
    /// Break N methods in a temporary copy, one at a time, and run the whole suite for each
    #[arg(long, value_name = "N", group = "mode", conflicts_with_all = ["fail_fast", "max_failures", "head_ref"])]
    mutate: Option<NonZero<usize>>,
    /// Plan the cases of this etp.corpus.v1 file, and check what each selects
    #[arg(long, value_name = "FILE", group = "mode", conflicts_with_all = FOR_MUTATIONS, conflicts_with = "head_ref")]
    corpus: Option<Utf8PathBuf>,
    /// The newest commit for --last [default: the one checked out]
    #[arg(long, value_name = "REF")]
    head_ref: Option<String>,
    /// Another number makes --mutate pick other methods
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write the evaluation to this file too, for `etp report`
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// How far to follow a change
    #[arg(long, value_enum, default_value_t, value_name = "DEPTH")]
    analysis_depth: AnalysisDepth,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
    #[command(flatten)]
    execution: ExecutionArgs,
}

/// The flags, and groups of flags, that only a run of tests can honour.
const FOR_MUTATIONS: [&str; 3] = ["seed", "SettingsArgs", "ExecutionArgs"];

/// `--run` goes with `--last`, and has a cache of its own so that it starts from no recorded result.
const NOT_FOR_A_RUN: [&str; 5] = ["mutate", "corpus", "cache_directory", "cache_required", "no_cache"];

#[derive(Args)]
pub struct ReportCommand {
    /// A selection manifest, execution receipts, a run root or its ZIP file, or an evaluation [default: the last plan made in this checkout]
    #[arg(value_name = "PATH")]
    inputs: Vec<Utf8PathBuf>,
    /// Show the last run of `etp test` in this checkout
    #[arg(long, conflicts_with = "inputs")]
    last_run: bool,
    /// Write the page here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
}

#[derive(Args)]
// A benchmark refuses these two flags. It must not fail for the variable, which a CI job may set for all commands.
#[command(mut_arg("no_cache", |flag| flag.hide(true)), mut_arg("shared_cache_root", |flag| flag.hide(true).env(None)))]
pub struct BenchmarkCommand {
    /// Write the benchmark manifest here, and print a summary [default: print the manifest]
    #[arg(long, short, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    plan: PlanArgs,
}

#[derive(Args)]
pub struct CiEvaluateCommand {
    /// The cases and thresholds: an etp.ci-replay-corpus.v1 file
    #[arg(long, value_name = "FILE")]
    corpus: Utf8PathBuf,
    /// Holds a finalized run root for each case, named for its id
    #[arg(long, value_name = "FOLDER")]
    records: Utf8PathBuf,
    /// Times to compare with: caseId, buildMilliseconds, testMilliseconds, totalMilliseconds
    #[arg(long, value_name = "FILE")]
    baseline_csv: Option<Utf8PathBuf>,
    /// Compare with the times of an earlier ci-evaluation-report.json
    #[arg(long, value_name = "FILE", conflicts_with = "baseline_csv")]
    baseline_report: Option<Utf8PathBuf>,
    /// Files that `etp audit --output` wrote
    #[arg(long, value_name = "FILE", num_args = 1..)]
    audit: Vec<Utf8PathBuf>,
    /// A selection manifest whose every test must have run in that case; repeat for more
    #[arg(long, value_name = "CASE=FILE", num_args = 1.., value_parser = reference)]
    reference_selection: Vec<(String, Utf8PathBuf)>,
    /// Write ci-evaluation-report.json and .md in this folder too
    #[arg(long, short, value_name = "FOLDER")]
    output: Option<Utf8PathBuf>,
}

fn reference(text: &str) -> Result<(String, Utf8PathBuf), &'static str> {
    text.split_once('=').map(|(case, file)| (case.to_owned(), file.into())).ok_or("expected CASE=FILE")
}

impl From<Finding> for Exit {
    fn from(finding: Finding) -> Self {
        match finding {
            Finding::Sound => Self::Done,
            Finding::Faulty => Self::Failed,
        }
    }
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Audit(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Benchmark(command) => command.run(),
        }
    }
}

impl AuditCommand {
    fn run(self) -> Result<Exit> {
        let options = AuditOptions {
            manifest: self.manifest,
            broad_results: self.broad_results,
            coverage_maps: self.coverage_map,
            output: self.output,
        };
        Ok(broad::run(&options)?.into())
    }
}

impl EvaluateCommand {
    fn run(self) -> Result<Exit> {
        let planning =
            PlanOptions { depth: self.analysis_depth, inputs: self.policy.options(), ..PlanOptions::default() };
        let trials = if let Some(corpus) = self.corpus {
            Trials::Corpus(corpus)
        } else if let Some(last) = self.last {
            Trials::History(History {
                head: self.head_ref.unwrap_or_else(|| "HEAD".to_owned()),
                commits: last.get(),
                run: self.run,
                shared_cache: self.workspace.shared_cache_root.clone(),
            })
        } else {
            let running = run::Options { local: true, ..self.execution.options(self.settings.lookup())? };
            Trials::Mutations {
                methods: self.mutate.map_or(0, NonZero::get),
                seed: self.seed,
                running: Box::new(running),
            }
        };
        Ok(evaluate::run(&self.workspace.options(), &planning, &trials, self.output.as_deref())?.into())
    }
}

impl ReportCommand {
    fn run(self) -> Result<Exit> {
        subject::report(&ReportOptions { inputs: self.inputs, last_run: self.last_run, output: self.output })?;
        Ok(Exit::Done)
    }
}

impl BenchmarkCommand {
    fn run(self) -> Result<Exit> {
        Ok(benchmark::run(&self.plan.workspace.options(), &self.plan.options(), self.output.as_deref())?.into())
    }
}

impl CiEvaluateCommand {
    pub fn run(self) -> Result<Exit> {
        let inputs = ReplayInputs {
            corpus: self.corpus,
            records: self.records,
            baseline: self.baseline_csv.map(BaselineFile::Csv).or(self.baseline_report.map(BaselineFile::Report)),
            audits: self.audit,
            references: self.reference_selection,
        };
        Ok(ci::run(&inputs, self.output.as_deref())?.into())
    }
}
