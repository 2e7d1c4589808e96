//! Who may seal a tree: the last job of the very run that tested it, for a change that the repository's own writers made.

use crate::formats::{
    green_tree::{Authority, Obligation, Proposal, Source},
    trust::{Count, LaneOutcome, Name, Objection, Refusal},
};

pub const SAME_DAG: &str = "same-dag-finalizer";
pub const IN_PROGRESS: &str = "in_progress";

/// What the job that verifies knows of itself, from its own definition and not from a file.
#[derive(Clone, Debug)]
pub struct Finalizer {
    pub workflow: Name,
    pub protected_branch: Name,
    pub job: Name,
    pub run_id: Name,
    pub run_attempt: Count,
    pub verifier: Name,
}

impl Finalizer {
    pub(super) fn check(&self, authority: &Authority) -> Result<(), Refusal> {
        let source = &authority.source;
        Objection::OtherRun.unless_equal("run", &source.run_id, &self.run_id)?;
        Objection::OtherRun.unless_equal("attempt", &source.run_attempt.0, &self.run_attempt.0)?;
        check_workflow(authority, &self.workflow, &self.protected_branch, &self.job)
    }
}

/// Whether the authority may certify that the proposal's run passed.
pub(super) fn check_seal(authority: &Authority, proposal: &Proposal) -> Result<(), Refusal> {
    check_standing(authority, &proposal.obligation)?;
    Objection::OtherRun.unless(authority.source == proposal.source, "another run or attempt made the proposal")?;
    let needs = &authority.needs.0;
    for lane in proposal.obligation.scope.lanes.iter().chain(needs.keys()) {
        let has_succeeded = needs.get(lane) == Some(&LaneOutcome::Success);
        Objection::NeedsNotMet.unless(has_succeeded, format_args!("{lane} has not succeeded"))?;
    }
    Ok(())
}

/// Whether the authority may speak of this obligation at all, to seal it or to reuse it.
pub(super) fn check_standing(authority: &Authority, obligation: &Obligation) -> Result<(), Refusal> {
    let Obligation { identity, contract, scope, policy, .. } = obligation;
    let source = &authority.source;
    Objection::NotSameDag.unless_equal("kind of authority", &*authority.authority_kind, SAME_DAG)?;
    Objection::RunEnded.unless_equal("run's status", &*authority.run_status, IN_PROGRESS)?;
    check_workflow(authority, &contract.workflow, &policy.protected_branch, &policy.finalizer)?;
    check_event(source, &policy.protected_branch)?;
    for repository in [&authority.repository, &source.head_repository] {
        let detail = format_args!("the change comes from {repository}, and not from {}", identity.repository);
        Objection::Fork.unless(repository.is_repository(&identity.repository), detail)?;
    }
    Objection::OtherRun.unless_equal("run's head", &authority.tested_head, &identity.tested_head)?;
    Objection::OtherRun.unless_equal("run's base", &source.base_commit, &scope.coverage_base)?;
    Objection::DefinitionsChanged
        .unless(authority.protected_definitions_unchanged, "the change edits the definitions that judge it")
}

fn check_workflow(authority: &Authority, workflow: &Name, branch: &Name, job: &Name) -> Result<(), Refusal> {
    Objection::OtherWorkflow.unless_equal("workflow", &authority.source.workflow, workflow)?;
    Objection::OtherWorkflow.unless_equal("protected branch", &authority.protected_branch, branch)?;
    Objection::OtherWorkflow.unless_equal("finalizer", &authority.finalizer, job)
}

fn check_event(Source { event, git_ref, pull_request_number, .. }: &Source, branch: &str) -> Result<(), Refusal> {
    let is_trusted = match (&**event, pull_request_number) {
        ("pull_request", Some(Count(number @ 1..))) => {
            matches!(git_ref.strip_prefix(&format!("refs/pull/{number}/")), Some("merge" | "head"))
        }
        ("push", _) => git_ref.strip_prefix("refs/heads/") == Some(branch),
        ("merge_group", _) => git_ref.starts_with(&format!("refs/heads/gh-readonly-queue/{branch}/")),
        _ => false,
    };
    let trusted = "a pull_request on the ref of its own number, or a push or merge_group";
    Objection::UntrustedEvent.unless(is_trusted, format_args!("{event} on {git_ref} is not {trusted} of {branch}"))
}
