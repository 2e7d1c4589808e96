//! Checks and drafts ownership records against the head's code.

use camino::Utf8Path;

use super::{in_workspace, locate, read_at_head, spelled};
use crate::{
    formats::{
        inputs::{Impact, RecordFault, RejectedOwner},
        records::{OwnershipRecord, OwnershipRecords, RECORDS_PATH},
        selection::AnalysisDepth,
    },
    model::RepoPath,
    ownership::{self, Ownership, Review},
    pipeline::plan::{Survey, summaries::Summaries},
    select::Analysis,
    sys::{Error, Result},
};

/// Narrows the readers of the changed files by the valid records, and reports the others.
pub(in crate::pipeline::plan) fn apply(survey: &Survey, summaries: &Summaries, found: &mut Ownership) -> Result<()> {
    let records = match read(survey) {
        Err(Error::File { problem: detail, .. }) => {
            let file = RECORDS_PATH.into();
            let reason = RecordFault::Malformed;
            found.report.rejected_input_owners.push(RejectedOwner { file, reason, detail });
            return Ok(());
        }
        other => other?,
    };
    if records.is_empty() {
        return Ok(());
    }
    let verdicts = review(survey, summaries, &test_files(&records), |review| review.check(&records))?;
    ownership::declare_readers(&records, &mut found.impact);
    verdicts.spare_readers(&survey.diff.changes, &mut found.impact);
    found.report.checked_input_owners = verdicts.valid_files();
    found.report.rejected_input_owners = verdicts.rejected;
    Ok(())
}

/// The test files whose records are valid, and the records that are not.
pub fn check(survey: &Survey) -> Result<(Vec<RepoPath>, Vec<RejectedOwner>)> {
    let records = read(survey)?;
    let summaries = Summaries::of(survey);
    let verdicts = review(survey, &summaries, &test_files(&records), |review| review.check(&records))?;
    Ok((verdicts.valid_files(), verdicts.rejected))
}

/// A record to fill in, and the files to read for it.
pub fn draft(survey: &Survey, file: &Utf8Path) -> Result<(OwnershipRecord, Vec<RepoPath>)> {
    let workspace = survey.diff.repository.workspace();
    let file = in_workspace(&locate(file, workspace), workspace)?;
    let summaries = Summaries::of(survey);
    review(survey, &summaries, std::slice::from_ref(&file), |review| {
        Ok((review.draft(&file)?, (review.source_closure)(&file)))
    })
}

fn read(survey: &Survey) -> Result<Vec<OwnershipRecord>> {
    let mut records = read_at_head::<OwnershipRecords>(survey, RECORDS_PATH)?.records;
    for record in records.iter_mut().filter(|record| survey.diff.head.get(&record.test_file()).is_none()) {
        record.file = spelled(survey, &record.test_file()).to_owned();
    }
    Ok(records)
}

fn test_files(records: &[OwnershipRecord]) -> Vec<RepoPath> {
    records.iter().map(OwnershipRecord::test_file).collect()
}

fn review<T>(
    survey: &Survey,
    summaries: &Summaries,
    files: &[RepoPath],
    work: impl FnOnce(&Review) -> Result<T>,
) -> Result<T> {
    let graph = &survey.graph;
    let compilers = graph.ids().filter(|&id| files.iter().any(|file| graph[id].sources.binary_search(file).is_ok()));
    let code = summaries.load(&graph.closure(compilers), &Impact::default())?;
    let analysis = Analysis::new(graph, &code, AnalysisDepth::Balanced);
    let source_closure = &|file: &RepoPath| analysis.source_closure(file);
    let is_set = &|name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    work(&Review { graph, revisions: survey, source_closure, is_set })
}
