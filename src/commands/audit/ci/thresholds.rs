//! Compares the records with their limits.

use crate::{
    commands::audit::median,
    formats::{
        audit::{Audit, Verdict},
        ci_evaluation::{FEWEST_RECORDS, Judgement, Limits, Measure, Record, Threshold, Times},
        workflow_receipt::RunStatus,
    },
};

pub fn judge(limits: &Limits, records: &[Record], audits: &[Audit]) -> Vec<Threshold> {
    let green = || records.iter().filter(|record| record.status == RunStatus::Succeeded);
    let ratios = |time: fn(&Times) -> Option<u64>| {
        let ratio = |record: &Record| Some(time(&record.times)?.max(1) as f64 / time(&record.baseline)?.max(1) as f64);
        green().map(ratio).collect()
    };
    let planning = green().map(|record| Some(record.planning_milliseconds as f64 / 1000.0)).collect();
    let saved = green().filter_map(|record| record.saved_percent).map(|percent| Some(percent as f64)).collect();
    vec![
        safety(records, audits),
        of_median(Measure::PlanningSeconds, planning, limits.max_planning_seconds),
        of_median(Measure::BuildRatio, ratios(|times| times.build_milliseconds), limits.max_build_ratio),
        of_median(Measure::TestRatio, ratios(|times| times.test_milliseconds), limits.max_test_ratio),
        of_median(Measure::TotalRatio, ratios(|times| times.total_milliseconds), limits.max_total_ratio),
        of_median(Measure::SavedPercent, saved, limits.min_saved_percent),
    ]
}

/// One miss fails, however few the records.
fn safety(records: &[Record], audits: &[Audit]) -> Threshold {
    let references = records.iter().filter_map(|record| record.possible_misses.as_ref());
    let conclusive = audits.iter().filter(|audit| audit.verdict != Verdict::Inconclusive).map(|audit| &audit.misses);
    let counts = Vec::from_iter(references.chain(conclusive).map(Vec::len));
    let misses: usize = counts.iter().sum();
    let status = match misses {
        0 if counts.len() < FEWEST_RECORDS => Judgement::InsufficientData,
        0 => Judgement::Passed,
        _ => Judgement::Failed,
    };
    Threshold {
        measure: Measure::Misses,
        status,
        value: (!counts.is_empty()).then_some(misses as f64),
        limit: 0.0,
        applicable_records: counts.len(),
        incomplete_records: 0,
    }
}

fn of_median(measure: Measure, values: Vec<Option<f64>>, limit: f64) -> Threshold {
    let value = median(values.iter().flatten().copied());
    let incomplete_records = values.iter().filter(|it| it.is_none()).count();
    let is_met = |value| if measure == Measure::SavedPercent { value >= limit } else { value <= limit };
    let status = match value.filter(|_| values.len() >= FEWEST_RECORDS && incomplete_records == 0) {
        None => Judgement::InsufficientData,
        Some(value) if is_met(value) => Judgement::Passed,
        Some(_) => Judgement::Failed,
    };
    Threshold { measure, status, value, limit, applicable_records: values.len(), incomplete_records }
}

#[cfg(test)]
mod tests {
    use Judgement::{Failed, InsufficientData, Passed};

    use super::*;

    fn statuses(records: &[Record], audits: &[Audit]) -> Vec<Judgement> {
        judge(&Limits::default(), records, audits).iter().map(|threshold| threshold.status).collect()
    }

    #[test]
    fn a_threshold_needs_five_complete_records() {
        let times = |build, test, total| Times {
            build_milliseconds: build,
            test_milliseconds: test,
            total_milliseconds: total,
        };
        let record = Record {
            status: RunStatus::Succeeded,
            times: times(Some(5), Some(20), Some(30)),
            baseline: times(Some(10), Some(10), None),
            saved_percent: Some(40),
            ..Record::default()
        };
        let mut records = vec![record; 5];
        let confirmed = vec![Audit { verdict: Verdict::Confirmed, ..Audit::default() }; 5];
        assert_eq!(statuses(&records, &confirmed), [Passed, Passed, Passed, Failed, InsufficientData, Passed]);

        records[0].status = RunStatus::Failed;
        assert_eq!(statuses(&records, &vec![Audit::default(); 5]), [InsufficientData; 6]);
    }
}
