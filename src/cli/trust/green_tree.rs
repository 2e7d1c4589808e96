use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::{DraftArgs, OutputArg, RootArg, green_workflow, places, validation::ExpectedArgs};
use crate::{
    commands::protocols::{
        Answer,
        green_tree::{self, SealOptions},
    },
    formats::{
        green_tree::TreeIdentity,
        trust::{Count, Fingerprint, GitId, Name},
    },
    reuse::green_tree::authority::Finalizer,
    sys::Result,
};

#[derive(Subcommand)]
pub enum Command {
    /// The whole protocol as two steps of a CI job
    #[command(subcommand)]
    Workflow(green_workflow::Command),
    /// What a run must build and test
    #[command(subcommand)]
    Obligation(ObligationCommand),
    /// Claim that a run met its obligation
    Propose(DraftArgs),
    /// Check a proposal; exit 2 if it is unsound, and 3 if this job may not seal it
    Verify(VerifyArgs),
    /// Make the record of a verified proposal, and say what to copy to the trusted store
    Seal(SealArgs),
    /// Tell whether a record stands for this run; exit 2 if the run must execute, and 3 if the record is forged
    Decide(DecideArgs),
}

#[derive(Subcommand)]
pub enum ObligationCommand {
    /// Fix an obligation, before anything is built
    Create(DraftArgs),
}

#[derive(Args)]
pub struct ProposalArgs {
    /// The output of `green-tree propose`
    #[arg(long, value_name = "FILE")]
    proposal: Utf8PathBuf,
    #[command(flatten)]
    root: RootArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    common: ProposalArgs,
    /// What the CI system says of this run
    #[arg(long, value_name = "FILE")]
    authority: Utf8PathBuf,
    /// The only workflow that may seal
    #[arg(long, value_name = "NAME")]
    required_workflow: Name,
    /// The protected branch
    #[arg(long, value_name = "BRANCH")]
    required_branch: Name,
    /// The only job that may seal
    #[arg(long, value_name = "JOB")]
    required_finalizer: Name,
    /// The run that this job is part of
    #[arg(long, value_name = "ID")]
    current_run_id: Name,
    /// Its attempt
    #[arg(long, value_name = "NUMBER")]
    current_run_attempt: u32,
    /// Who verifies, for the record
    #[arg(long, value_name = "NAME")]
    verifier_identity: Name,
}

#[derive(Args)]
pub struct SealArgs {
    #[command(flatten)]
    common: ProposalArgs,
    /// The output of `green-tree verify`
    #[arg(long, value_name = "FILE")]
    verification: Utf8PathBuf,
    /// Write the record here
    #[arg(long, value_name = "FILE")]
    record_output: Utf8PathBuf,
    /// The record that the store holds for this obligation; exit 3 if it is of another, or is damaged
    #[arg(long, value_name = "FILE")]
    existing_record: Option<Utf8PathBuf>,
}

#[derive(Args)]
pub struct DecideArgs {
    /// A record from the trusted store
    #[arg(long, value_name = "FILE")]
    record: Utf8PathBuf,
    #[command(flatten)]
    root: RootArg,
    #[command(flatten)]
    expected: ExpectedArgs,
    /// The id of this run's obligation
    #[arg(long, value_name = "sha256:HEX")]
    expected_obligation: Fingerprint,
    /// The commit of this run. It may differ from the record's only if the policy allows tree equivalence
    #[arg(long, value_name = "COMMIT")]
    expected_tested_head: GitId,
    /// The tree of this run
    #[arg(long, value_name = "TREE")]
    expected_tested_tree: GitId,
    /// The fingerprint of this run's policy
    #[arg(long, value_name = "sha256:HEX")]
    expected_policy_fingerprint: Fingerprint,
    #[command(flatten)]
    output: OutputArg,
}

impl Command {
    pub fn run(self) -> Result<Answer> {
        match self {
            Self::Workflow(command) => command.run(),
            Self::Obligation(ObligationCommand::Create(DraftArgs { input, root, output })) => {
                green_tree::create_obligation(&input, &places(root, output))
            }
            Self::Propose(DraftArgs { input, root, output }) => green_tree::propose(&input, &places(root, output)),
            Self::Verify(args) => args.run(),
            Self::Seal(args) => args.run(),
            Self::Decide(args) => args.run(),
        }
    }
}

impl VerifyArgs {
    fn run(self) -> Result<Answer> {
        let ProposalArgs { proposal, root, output } = self.common;
        let finalizer = Finalizer {
            workflow: self.required_workflow,
            protected_branch: self.required_branch,
            job: self.required_finalizer,
            run_id: self.current_run_id,
            run_attempt: Count(self.current_run_attempt as usize),
            verifier: self.verifier_identity,
        };
        green_tree::verify(&proposal, &self.authority, &finalizer, &places(root, output))
    }
}

impl SealArgs {
    fn run(self) -> Result<Answer> {
        let ProposalArgs { proposal, root, output } = self.common;
        let options = SealOptions {
            proposal,
            verification: self.verification,
            existing_record: self.existing_record,
            record_output: self.record_output,
        };
        green_tree::seal(&options, &places(root, output))
    }
}

impl DecideArgs {
    fn run(self) -> Result<Answer> {
        let expected = TreeIdentity {
            obligation_id: self.expected_obligation,
            repository: self.expected.expected_repository,
            tested_head: self.expected_tested_head,
            tested_tree: self.expected_tested_tree,
            validation_fingerprint: self.expected.expected_validation_fingerprint,
            scope_fingerprint: self.expected.expected_scope_fingerprint,
            policy_fingerprint: self.expected_policy_fingerprint,
        };
        green_tree::decide(&self.record, expected, &places(self.root, self.output))
    }
}
