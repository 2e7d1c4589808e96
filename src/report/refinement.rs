//! What the compiled assemblies took out of a plan.

use super::count;
use crate::formats::refinement::{Decision, Kept, RefinementReason, RefinementReceipt};

/// What was saved, and each project whose evidence was at fault. Empty if there is neither.
pub fn savings(receipt: &RefinementReceipt) -> String {
    let mut text = String::new();
    if receipt.dropped_tests > 0 {
        let tests = count(receipt.dropped_tests, "test");
        let time = receipt.stage_timings.values().sum::<u64>();
        text += &format!(
            "The assemblies show that {tests} of the plan cannot reach the change; reading them took {time} ms\n"
        );
    }
    for project in
        receipt.diagnostic_evidence.undecided_test_projects.iter().filter(|found| found.reason != Kept::Unsupported)
    {
        text += &format!("{} runs as planned: {}\n", project.path.file_stem(), project.detail);
    }
    text
}

pub fn verdict(receipt: &RefinementReceipt) -> String {
    let codes = Vec::from_iter(receipt.reason_codes.iter().map(|reason| reason.code())).join(", ");
    let advice = match receipt.decision {
        Decision::Rejected if receipt.reason_codes.contains(&RefinementReason::ForcedFullRejected) => {
            "A full run must leave a carrier of each test project; pass --allow-retained-forced-full to go on without\n"
        }
        Decision::Rejected => "The selection was not made for these commits, files and input policy; plan again\n",
        _ => "",
    };
    format!("{}: {codes}\n{advice}{}", receipt.decision, savings(receipt))
}
