//! The commands for a host that sequences the steps itself: it builds and tests in its own way, carries files between
//! its jobs, and calls one of these for each decision. `workflow` does all of that for those who do not need to.
//!
//! A command here prints one JSON document. Evidence that does not hold is an [`Answer`], and never an error.

pub mod build_outputs;
pub mod carriers;
pub mod certification;
pub mod checkout;
pub mod checkpoints;
pub mod green_tree;
pub mod judging;
pub mod overlays;
pub mod publication;
pub mod snapshots;
pub mod validation;

use camino::Utf8Path;
use serde::Serialize;

use super::output;
use crate::{
    formats::baseline::{Grounds, PublicationDecision},
    report,
    sys::Result,
};

/// What a command made of the evidence that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    /// The evidence allows the work, but a part of the work failed.
    Incomplete,
    /// The evidence does not allow what was asked.
    Declined,
    /// The evidence is forged, or comes from someone who may not give it.
    Breach,
}

/// Prints a receipt, and writes it to the file too if one is named.
fn answer(file: Option<&Utf8Path>, receipt: &impl Serialize, is_accepted: bool) -> Result<Answer> {
    output::print_and_write(file, receipt)?;
    Ok(if is_accepted { Answer::Accepted } else { Answer::Declined })
}

/// Prints the receipt of a `publication` command, and says on standard error why it was rejected, if it was.
fn conclude(
    file: Option<&Utf8Path>,
    receipt: &impl Serialize,
    decision: PublicationDecision,
    grounds: &Grounds,
) -> Result<Answer> {
    let is_rejected = decision == PublicationDecision::Reject;
    if is_rejected {
        report_rejection(grounds);
    }
    answer(file, receipt, !is_rejected)
}

fn report_rejection(grounds: &Grounds) {
    report::tell(format!("rejected: {grounds}"));
}
