//! The parts of a plan's summary that tell of files other than C#.

use super::summary::{section, some_of};
use crate::{
    formats::inputs::{InputOutcome, InputReport, Outcome},
    model::RepoPath,
};

/// What became of one changed file. Empty for code, whose changed symbols say more.
pub fn outcome(input: &InputOutcome) -> String {
    let codes = input.reasons.iter().map(|reason| reason.code()).collect::<Vec<_>>().join(", ");
    match input.outcome {
        Outcome::Code => String::new(),
        Outcome::Ignored => format!(": ignored by {}", input.rule.as_deref().unwrap_or("the policy")),
        Outcome::Readers => format!(": affects no project [{codes}]"),
        Outcome::Build => format!(": rebuilds {} [{codes}]", names(&input.projects)),
        Outcome::Projects => format!(": affects {}", names(&input.projects)),
    }
}

pub fn entries(report: &InputReport) -> String {
    let packages = report.central_package_changes.iter().map(|change| {
        let [from, to] =
            [&change.base_version, &change.head_version].map(|version| version.as_deref().unwrap_or("none"));
        format!("{} {from} -> {to}: affects {}", change.package_id, names(&change.consumers))
    });
    let solutions = report.solution_changes.iter().map(|change| {
        format!(
            "{}: {}; affects {} [{}]",
            change.solution,
            change.detail,
            names(&change.projects),
            change.classification
        )
    });
    section("Packages", packages) + &section("Solutions", solutions)
}

pub fn notes(report: &InputReport) -> String {
    let policy = report.input_policy.iter().map(|policy| format!("the input policy {} applies", policy.path));
    let owners = (!report.checked_input_owners.is_empty())
        .then(|| format!("ownership records narrow the readers in {}", names(&report.checked_input_owners)));
    let rejected = report.rejected_input_owners.iter().map(|rejected| format!("ownership record not used: {rejected}"));
    section("Notes", policy.chain(owners).chain(rejected).chain(report.input_notes.iter().cloned()))
}

fn names(paths: &[RepoPath]) -> String {
    if paths.is_empty() { "no project".to_owned() } else { some_of(paths.iter().map(RepoPath::file_stem)) }
}
