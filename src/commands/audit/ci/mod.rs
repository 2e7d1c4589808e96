//! `etp ci evaluate`: recorded CI runs against a baseline's times, audits and reference selections.

mod baseline;
mod reference;
mod thresholds;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use self::baseline::Baseline;
use super::{Finding, evaluate::check_ids, subject::Recorded};
use crate::{
    formats::{
        audit::Audit,
        ci_evaluation::{CiEvaluation, Judgement, OLDEST_BASELINE_DAYS, Record, ReplayCase, ReplayCorpus, Times},
        selection::SelectionManifest,
    },
    report,
    reuse::run_root::RunRoot,
    sys::{self, Error, InnerPath, Result},
};

/// The files that recorded runs are judged by.
pub struct ReplayInputs {
    pub corpus: Utf8PathBuf,
    /// Holds a run root for each case.
    pub records: Utf8PathBuf,
    pub baseline: Option<BaselineFile>,
    pub audits: Vec<Utf8PathBuf>,
    /// Selection manifests, each with the id of its case.
    pub references: Vec<(String, Utf8PathBuf)>,
}

/// Where the times to compare with come from.
pub enum BaselineFile {
    Csv(Utf8PathBuf),
    /// The JSON report of an earlier evaluation.
    Report(Utf8PathBuf),
}

/// Prints the summary. The folder gets both the summary and the full report.
pub fn run(inputs: &ReplayInputs, folder: Option<&Utf8Path>) -> Result<Finding> {
    let evaluation = evaluate(inputs)?;
    let summary = report::ci_evaluation::render(&evaluation);
    if let Some(folder) = folder {
        sys::write_document(&folder.join("ci-evaluation-report.json"), &evaluation)?;
        sys::write_atomic(&folder.join("ci-evaluation-report.md"), summary.as_bytes())?;
    }
    report::print(summary)?;
    Ok(Finding::faulty_if(evaluation.status == Judgement::Failed))
}

fn evaluate(inputs: &ReplayInputs) -> Result<CiEvaluation> {
    let baseline = match &inputs.baseline {
        Some(BaselineFile::Csv(file)) => Baseline::of_csv(file)?,
        Some(BaselineFile::Report(file)) => Baseline::of_report(file)?,
        None => Baseline::default(),
    };
    let corpus: ReplayCorpus = sys::read_settings(&inputs.corpus)?;
    check_ids(&inputs.corpus, corpus.cases.iter().map(|case| case.id.as_str()))?;
    let folder = sys::real_path(&inputs.records)?;
    let mut references = read_references(&inputs.references)?;
    let mut records = Vec::new();
    let mut missing_records = Vec::new();
    for case in &corpus.cases {
        InnerPath::new(&case.id).map_err(|fault| Error::file(&inputs.corpus, format!("{fault}; rename the case")))?;
        let root = folder.join(&case.id);
        if !root.exists() {
            missing_records.push(case.id.clone());
            continue;
        }
        let record = read_record(case, &RunRoot::open_state(&root)?, references.remove(case.id.as_str()))?;
        records.push(Record { baseline: baseline.times(&case.id), ..record });
    }
    if let Some(id) = references.keys().next() {
        return Err(Error::usage(format!(
            "--reference-selection names `{id}`, which is no case with a run root; check it"
        )));
    }
    let mut audits: Vec<Audit> = Vec::new();
    for file in &inputs.audits {
        let audit = sys::read_document(file)?;
        if !audits.contains(&audit) {
            audits.push(audit);
        }
    }
    let thresholds = thresholds::judge(&corpus.thresholds, &records, &audits);
    let gap = (!missing_records.is_empty()).then_some(Judgement::InsufficientData);
    Ok(CiEvaluation {
        schema_version: Default::default(),
        status: thresholds.iter().map(|threshold| threshold.status).chain(gap).fold(Judgement::Passed, Ord::max),
        thresholds,
        records,
        missing_records,
        audit_misses: audits.into_iter().flat_map(|audit| audit.misses).collect(),
    })
}

fn read_references(named: &[(String, Utf8PathBuf)]) -> Result<BTreeMap<&str, SelectionManifest>> {
    let mut references = BTreeMap::new();
    for (id, file) in named {
        if references.insert(id.as_str(), sys::read_document(file)?).is_some() {
            return Err(Error::usage(format!("--reference-selection names `{id}` twice; give a case one reference")));
        }
    }
    Ok(references)
}

fn read_record(case: &ReplayCase, root: &RunRoot, reference: Option<SelectionManifest>) -> Result<Record> {
    let receipt = root.receipt()?;
    let head_commit = receipt.run.head_commit;
    if let Some(wanted) = case.head_commit.as_ref().filter(|wanted| !head_commit.starts_with(&wanted.to_lowercase())) {
        let problem = format!("is a run of {head_commit:.12}, but its case is for {wanted}; record it again");
        return Err(Error::file(&root.path, problem));
    }
    let compare = |reference| Recorded::read(root).map(|recorded| reference::not_run(&reference, &recorded));
    Ok(Record {
        case_id: case.id.clone(),
        head_commit,
        status: receipt.status,
        planning_milliseconds: receipt.planning_milliseconds,
        times: Times {
            build_milliseconds: Some(receipt.build_milliseconds),
            test_milliseconds: Some(receipt.test_milliseconds),
            total_milliseconds: Some(receipt.elapsed_milliseconds),
        },
        baseline: Times::default(),
        savings_status: receipt.savings.status,
        saved_percent: receipt.savings.tests.and_then(|tests| tests.saved_percent),
        duration_baseline_is_stale: receipt.savings.duration_baseline_age_days > Some(OLDEST_BASELINE_DAYS),
        possible_misses: reference.map(compare).transpose()?,
    })
}
