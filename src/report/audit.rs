//! Audits and benchmarks, as a person reads them.

use super::{count, markdown::duration, summary::range};
use crate::formats::{
    audit::{Audit, Miss, MissKind, Tally, Verdict},
    benchmark::Benchmark,
    selection::SelectionManifest,
};
use crate::sys::inert;

/// For a plan that was made earlier, and may not be the one that the reader has in mind.
pub fn of_plan(selection: &SelectionManifest, found: &Audit) -> String {
    format!("{}\n{}", inert(range(selection).trim_end()), audit(found))
}

pub fn audit(audit: &Audit) -> String {
    let run = audit.broad_run.map(|tally| evidence("broad run", "failed", "has no failure", tally));
    let coverage = audit.coverage.map(|tally| evidence("coverage", "ran changed code", "shows no changed code", tally));
    let verdict = match audit.verdict {
        Verdict::Missed if audit.misses.iter().all(|miss| miss.kind == MissKind::Unidentified) => {
            format!("POSSIBLY MISSED: the plan cannot be shown to hold {}", count(audit.misses.len(), "affected test"))
        }
        Verdict::Missed => format!("MISSED: the plan left out {}", count(audit.misses.len(), "affected test")),
        Verdict::Confirmed => "No miss: the plan holds every test that this evidence shows to be affected.".to_owned(),
        Verdict::Inconclusive => "Inconclusive: no miss was found, and none could have been.".to_owned(),
    };
    let misses = audit.misses.iter().map(|found| format!("  {}", miss(found)));
    inert(&Vec::from_iter(run.into_iter().chain(coverage).chain([verdict]).chain(misses)).join("\n")) + "\n"
}

fn evidence(name: &str, effect: &str, no_effect: &str, Tally { tests, affected, left_out }: Tally) -> String {
    let caveat = match (affected, left_out) {
        (0, _) => format!("\nIt {no_effect}, so it proves nothing."),
        (_, 0) => "\nIt has no test outside the plan, so it proves nothing.".to_owned(),
        _ => String::new(),
    };
    format!("The {name} has {}: {affected} {effect}, and the plan leaves out {left_out}.{caveat}", count(tests, "test"))
}

pub(super) fn miss(miss: &Miss) -> String {
    let project = miss.project_path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default();
    format!("{}{project} [{}] {}", miss.test, miss.kind, miss.detail).trim_end().to_owned()
}

pub fn benchmark(benchmark: &Benchmark) -> String {
    let lanes = benchmark.lanes.iter().map(|lane| {
        let selected = lane.plan.as_ref().map(|plan| format!(", {} selected", count(plan.selected_test_count, "test")));
        let time = duration(lane.elapsed_milliseconds);
        let parsed = count(lane.parsed_files, "file");
        format!("{:16}  {time:>10}  {parsed} parsed{}\n", lane.name, selected.unwrap_or_default())
    });
    let verdict = if benchmark.is_equivalent() {
        "The warm plans equal the cold one."
    } else {
        "A warm plan DIFFERS from the cold one: files changed meanwhile, or the cache is at fault."
    };
    format!("{}{verdict}\n", String::from_iter(lanes))
}
