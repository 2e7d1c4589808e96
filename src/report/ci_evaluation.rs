//! `ci-evaluation-report.md`.

use super::markdown::{code, duration, table};
use crate::formats::{
    audit::Miss,
    ci_evaluation::{CiEvaluation, FEWEST_RECORDS, Measure, OLDEST_BASELINE_DAYS, Record, Threshold},
    savings::SavingsStatus,
};

pub fn render(evaluation: &CiEvaluation) -> String {
    let CiEvaluation { status, thresholds, records, missing_records, audit_misses, .. } = evaluation;
    let of_references = records
        .iter()
        .flat_map(|record| record.possible_misses.iter().flatten().map(|found| miss(code(&record.case_id), found)));
    let misses = audit_misses.iter().map(|found| miss("an audit".to_owned(), found)).chain(of_references);
    let with = |wanted| records.iter().filter(|record| record.savings_status == wanted).count();
    let measured = with(SavingsStatus::Measured);
    let partial = with(SavingsStatus::Partial);
    [
        format!("## CI evaluation: {status}\n\nA threshold needs {FEWEST_RECORDS} records with all of its times. "),
        format!("Records with measured savings: {measured}; with partial savings: {partial}.\n"),
        table("Thresholds", ["Measure", "Status", "Value", "Limit", "Records"], thresholds.iter().map(threshold)),
        table("Misses, certain or possible", ["Found by", "Test", "Kind"], misses),
        table("Records", ["Case", "Status", "Planning", "Total", "Baseline", "Saved"], records.iter().map(record)),
        table("Cases with no record", ["Case"], missing_records.iter().map(|id| [code(id)])),
    ]
    .concat()
}

fn threshold(threshold: &Threshold) -> [String; 5] {
    let Threshold { measure, status, value, limit, applicable_records, incomplete_records } = threshold;
    let value = value.map_or("-".to_owned(), |value| ((value * 100.0).round() / 100.0).to_string());
    let limit = format!("at {} {limit}", if *measure == Measure::SavedPercent { "least" } else { "most" });
    let records = match incomplete_records {
        0 => applicable_records.to_string(),
        _ => format!("{applicable_records}, {incomplete_records} with no baseline"),
    };
    [measure.to_string(), status.to_string(), value, limit, records]
}

fn miss(source: String, miss: &Miss) -> [String; 3] {
    [source, code(&miss.test), miss.kind.to_string()]
}

fn record(record: &Record) -> [String; 6] {
    let times =
        [Some(record.planning_milliseconds), record.times.total_milliseconds, record.baseline.total_milliseconds];
    let [planning, total, baseline] = times.map(|time| time.map_or("-".to_owned(), duration));
    let mut saved = record.saved_percent.map_or("-".to_owned(), |percent| format!("{percent}%"));
    if record.duration_baseline_is_stale {
        saved += &format!(" (the durations are over {OLDEST_BASELINE_DAYS} days old)");
    }
    [code(&record.case_id), record.status.to_string(), planning, total, baseline, saved]
}
