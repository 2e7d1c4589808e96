use camino::Utf8PathBuf;
use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::{DraftArgs, Exit, OutputArg, RootArg, green_workflow, validation::ExpectedArgs};
use crate::{
    formats::{
        green_tree::{Proposal, ProposalDraft, SealPreparation, TreeIdentity, Verification},
        trust::{Count, Fingerprint, GitId, Name, Objection, Refusal, Validity},
        workflow::Checked,
    },
    reuse::{
        green_tree::{self, authority::Finalizer},
        judge::{Judged, read_claim, read_stamped},
        stamp::stamped,
    },
    sys::{self, Result},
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
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Workflow(command) => command.run(),
            Self::Obligation(ObligationCommand::Create(DraftArgs { input, root, output })) => {
                let draft = sys::read_settings(&input)?;
                output.answer(green_tree::create_obligation(draft, &root.artifact_root).map(Checked::new))
            }
            Self::Propose(args) => args.output.answer(args.propose().map(Checked::new)),
            Self::Verify(args) => args.common.output.answer(args.verify().map(Checked::new)),
            Self::Seal(args) => args.common.output.answer(args.seal().map(Checked::new)),
            Self::Decide(args) => args.decide(),
        }
    }
}

impl DraftArgs {
    fn propose(&self) -> Judged<Proposal> {
        let draft: ProposalDraft = sys::read_settings(&self.input)?;
        let obligation = read_stamped(&self.input.with_file_name(&*draft.obligation))?;
        let validity = Validity::new(Timestamp::now(), draft.valid_for_hours);
        Ok(green_tree::propose(obligation, draft.source, draft.lanes, validity, &self.root.artifact_root)?)
    }
}

impl VerifyArgs {
    fn verify(&self) -> Result<Verification, Refusal> {
        let proposal = read_stamped(&self.common.proposal)?;
        let authority = read_claim(&self.authority).map_err(as_breach)?;
        let finalizer = Finalizer {
            workflow: self.required_workflow.clone(),
            protected_branch: self.required_branch.clone(),
            job: self.required_finalizer.clone(),
            run_id: self.current_run_id.clone(),
            run_attempt: Count(self.current_run_attempt as usize),
            verifier: self.verifier_identity.clone(),
        };
        green_tree::verify(&proposal, authority, &finalizer, &self.common.root.artifact_root, Timestamp::now())
    }
}

impl SealArgs {
    fn seal(&self) -> Judged<SealPreparation> {
        let proposal = read_stamped(&self.common.proposal)?;
        let verification = read_stamped(&self.verification).map_err(as_breach)?;
        let (existing, root) = (self.existing_record.as_deref(), &self.common.root.artifact_root);
        let seal = green_tree::seal(proposal, verification, existing, root, Timestamp::now())?;
        sys::write_atomic(&self.record_output, &stamped(&seal.record))?;
        Ok(seal)
    }
}

impl DecideArgs {
    fn decide(self) -> Result<Exit> {
        let expected = TreeIdentity {
            obligation_id: self.expected_obligation,
            repository: self.expected.expected_repository,
            tested_head: self.expected_tested_head,
            tested_tree: self.expected_tested_tree,
            validation_fingerprint: self.expected.expected_validation_fingerprint,
            scope_fingerprint: self.expected.expected_scope_fingerprint,
            policy_fingerprint: self.expected_policy_fingerprint,
        };
        self.output.decide(green_tree::decide(&self.record, &self.root.artifact_root, expected, Timestamp::now()))
    }
}

/// Authority that cannot be read is no authority.
fn as_breach(refusal: Refusal) -> Refusal {
    Objection::AuthorityInvalid.because(refusal.detail)
}
