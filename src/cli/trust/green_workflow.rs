use camino::Utf8PathBuf;
use clap::{ArgAction, Args, Subcommand};

use super::{OutputArg, RootArg, places};
use crate::{
    commands::protocols::{Answer, green_tree},
    formats::{
        green_tree::{Policy, Source},
        selection::AnalysisDepth,
        trust::{Count, GitId, LaneOutcome, Name},
    },
    reuse::{
        green_tree::workflow::{Ending, Input, PlannedRun},
        store::Store,
    },
    sys::{Error, Result},
};

#[derive(Subcommand)]
pub enum Command {
    /// Before the build: freeze the plan, and answer `reuse` or `execute`; exit 3 if the plan is no evidence
    Prepare(PrepareArgs),
    /// After the tests: confirm a reuse or prepare a seal; exit 3 if this run claims more than it may
    Finalize(FinalizeArgs),
}

#[derive(Args)]
pub struct CommonArgs {
    /// The name of this CI workflow
    #[arg(long, value_name = "NAME")]
    workflow: Name,
    /// The job that seals
    #[arg(long, value_name = "JOB")]
    finalizer: Name,
    /// The branch that changes are merged into
    #[arg(long, value_name = "BRANCH")]
    protected_branch: Name,
    /// The run root of `workflow affected-tests`: planned for `prepare`, and finalized for `finalize`
    #[arg(long, value_name = "FOLDER")]
    affected_tests_run_root: Option<Utf8PathBuf>,
    #[command(flatten)]
    root: RootArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Args)]
pub struct PrepareArgs {
    /// The repository
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Name,
    /// The commit that is checked out
    #[arg(long, value_name = "COMMIT")]
    tested_head: GitId,
    /// Its tree
    #[arg(long, value_name = "TREE")]
    tested_tree: GitId,
    /// The selection, in place of a run root
    #[arg(long, value_name = "FILE", requires = "partition_manifest")]
    #[arg(conflicts_with = "affected_tests_run_root", required_unless_present = "affected_tests_run_root")]
    selection_manifest: Option<Utf8PathBuf>,
    /// Its partitions
    #[arg(long, value_name = "FILE", conflicts_with = "affected_tests_run_root")]
    partition_manifest: Option<Utf8PathBuf>,
    /// The commit that the plan measures changes from: its merge base
    #[arg(long, value_name = "COMMIT")]
    continuous_coverage_base: GitId,
    /// A name for the way in which tests are chosen
    #[arg(long, value_name = "NAME", default_value = "diff-affected-tests")]
    continuous_coverage_mode: Name,
    /// The depth that the plan must have
    #[arg(long, value_name = "DEPTH", default_value = "balanced")]
    analysis_depth: AnalysisDepth,
    /// The store of sealed records
    #[arg(long, value_name = "FOLDER")]
    trusted_store_root: Utf8PathBuf,
    /// Share results with other commits of the same tree. The run that seals and the run that reuses both need it
    #[arg(long)]
    allow_tree_equivalence: bool,
    /// Something outside the tree that a result depends on, such as the runner's image; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = named_value)]
    external_input: Vec<(Name, String)>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Args)]
pub struct FinalizeArgs {
    /// The output of `green-tree workflow prepare`
    #[arg(long, value_name = "FILE")]
    preparation: Utf8PathBuf,
    /// What started the run: pull_request, push or merge_group
    #[arg(long, value_name = "NAME")]
    event: Name,
    /// This run
    #[arg(long, value_name = "ID")]
    run_id: Name,
    /// Its attempt
    #[arg(long, value_name = "NUMBER")]
    run_attempt: u32,
    /// The pull request; empty or left out for another event
    #[arg(long, value_name = "NUMBER", default_value = "", hide_default_value = true)]
    pull_request_number: String,
    /// The coverage base, as given to `prepare`
    #[arg(long, value_name = "COMMIT")]
    base_commit: GitId,
    /// The run's full ref, such as refs/pull/7/merge
    #[arg(long = "ref", value_name = "REF")]
    git_ref: Name,
    /// The repository that the change comes from
    #[arg(long, value_name = "OWNER/NAME")]
    head_repository: Name,
    /// Who verifies, for the record
    #[arg(long, value_name = "NAME")]
    verifier: Name,
    /// Whether the workflows, and the scripts that they call, are those of the protected branch
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, required = true)]
    protected_definitions_unchanged: bool,
    /// How the build ended
    #[arg(long, value_name = "OUTCOME")]
    build_outcome: LaneOutcome,
    /// How the tests ended
    #[arg(long, value_name = "OUTCOME")]
    tests_outcome: LaneOutcome,
    /// How long the seal counts
    #[arg(long, value_name = "HOURS", default_value_t = 168)]
    valid_for_hours: u32,
    #[command(flatten)]
    common: CommonArgs,
}

impl Command {
    pub fn run(self) -> Result<Answer> {
        match self {
            Self::Prepare(args) => args.run(),
            Self::Finalize(args) => args.run(),
        }
    }
}

impl PrepareArgs {
    fn run(self) -> Result<Answer> {
        let CommonArgs { workflow, finalizer, protected_branch, affected_tests_run_root, root, output } = self.common;
        let input = match (affected_tests_run_root, self.selection_manifest.zip(self.partition_manifest)) {
            (Some(folder), _) => Input::RunRoot(folder),
            (None, Some((selection, partitions))) => Input::Manifests { selection, partitions },
            (None, None) => unreachable!("clap requires one of the two forms"),
        };
        let run = PlannedRun {
            repository: self.repository,
            tested_head: self.tested_head,
            tested_tree: self.tested_tree,
            input,
            coverage_base: self.continuous_coverage_base,
            coverage_mode: self.continuous_coverage_mode,
            analysis_depth: self.analysis_depth,
            workflow,
            policy: Policy { protected_branch, finalizer, allow_tree_equivalence: self.allow_tree_equivalence },
            external_inputs: self.external_input,
            artifact_root: root.artifact_root,
            trusted_store: Store::at(self.trusted_store_root),
        };
        green_tree::prepare(run, output.output.as_deref())
    }
}

impl FinalizeArgs {
    fn run(self) -> Result<Answer> {
        let CommonArgs { workflow, finalizer, protected_branch, affected_tests_run_root, root, output } = self.common;
        let ending = Ending {
            source: Source {
                event: self.event,
                run_id: self.run_id,
                run_attempt: Count(self.run_attempt as usize),
                workflow,
                git_ref: self.git_ref,
                head_repository: self.head_repository,
                pull_request_number: pull_request_number(&self.pull_request_number)?,
                base_commit: self.base_commit,
            },
            protected_branch,
            finalizer,
            verifier: self.verifier,
            protected_definitions_unchanged: self.protected_definitions_unchanged,
            build: self.build_outcome,
            tests: self.tests_outcome,
            run_root: affected_tests_run_root,
            valid_for_hours: Count(self.valid_for_hours as usize),
        };
        green_tree::finalize(&self.preparation, &ending, &places(root, output))
    }
}

/// CI systems fill the flag with an empty text when the event is no pull request.
fn pull_request_number(text: &str) -> Result<Option<Count>> {
    if text.is_empty() {
        return Ok(None);
    }
    let number: u32 = text.parse().map_err(|_| Error::usage("--pull-request-number must be a number, or empty"))?;
    Ok(Some(Count(number as usize)))
}

fn named_value(text: &str) -> Result<(Name, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.parse()?, value.to_owned()))
}
