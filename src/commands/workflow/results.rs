//! The results of test stages: recorded where each ran, and gathered where the run is finalized.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::{
    formats::{
        execution::{Attempt, ExecutionReason, ExecutionReceipt, RECEIPT_FILE, Status},
        partitions::PartitionManifest,
        workflow::{Checked, TestRecord, layout},
        workflow_receipt::{Coverage, Failure},
    },
    model::RepoPath,
    reuse::stamp::read_checked,
    sys::{self, Artifact, ArtifactTable, Digest, Error, InnerPath, IoContext, MismatchKind, Result},
};

const TEST_AGAIN: &str = "copy that job's results again, or run its test stage again";
/// Leaves room for the folder that a CI system makes of each download.
const DEEPEST_RECORD: usize = 5;
const LONGEST_MESSAGE: usize = 1000;

#[derive(Default)]
pub struct Results {
    /// Each with its folder, from the run root.
    pub executions: Vec<(RepoPath, ExecutionReceipt)>,
    /// Whether a test stage began, even if it left no record.
    pub has_started: bool,
    /// The folders that were passed over.
    pub of_other_builds: Vec<Utf8PathBuf>,
    pub changed_files: BTreeSet<RepoPath>,
    pub unplanned_test_environments: BTreeSet<Digest>,
    /// From the run root.
    pub artifacts: Vec<Artifact>,
}

/// Writes the record, with the table of the execution's files.
pub fn record(receipt: &ExecutionReceipt, record: TestRecord) -> Result<()> {
    let attempts = receipt.fragments().flat_map(|fragment| &fragment.attempts);
    let reports = attempts.filter_map(|attempt| attempt.report.as_deref());
    let files = Vec::from_iter(reports.chain([RECEIPT_FILE, layout::MADE_RESULTS]));
    let artifacts = ArtifactTable::scan(&receipt.results_directory, &files)?;
    let record = TestRecord { artifacts, ..record };
    sys::write_document(&receipt.results_directory.join(layout::TEST_RECORD), &Checked::new(record))
}

impl Results {
    /// Those of other build attempts are passed over.
    pub fn gather(root: &Utf8Path, attempt_id: &str, partitions: &PartitionManifest) -> Result<Self> {
        let records = find_records(&root.join(layout::TEST))?;
        let fingerprint = partitions.fingerprint();
        let is_used = sys::has_entries(&root.join(layout::TEST));
        let mut results = Self { has_started: is_used && records.is_empty(), ..Self::default() };
        for file in records {
            let (record, folder): (TestRecord, _) = (read_checked(&file, TEST_AGAIN)?, file.with_file_name(""));
            if record.attempt_id != attempt_id {
                results.of_other_builds.push(folder);
                continue;
            }
            let receipt = read_receipt(&record, &folder)?;
            if receipt.partition_manifest_fingerprint != fingerprint {
                return Err(Error::file(folder, format!("holds the results of other partitions; {TEST_AGAIN}")));
            }
            results.add(root, RepoPath::between(root, &folder), record, receipt)?;
        }
        Ok(results)
    }

    fn add(&mut self, root: &Utf8Path, folder: RepoPath, record: TestRecord, receipt: ExecutionReceipt) -> Result<()> {
        let inner = |name: &str| InnerPath::new(&format!("{folder}/{name}")).map_err(|fault| Error::file(root, fault));
        self.artifacts.push(Artifact::of_file(root, inner(layout::TEST_RECORD)?)?);
        for artifact in record.artifacts.iter() {
            self.artifacts.push(Artifact { path: inner(&artifact.path)?, ..artifact.clone() });
        }
        self.has_started = true;
        self.changed_files.extend(record.changed_files);
        self.unplanned_test_environments.extend(record.unplanned_test_environment);
        self.executions.push((folder, receipt));
        Ok(())
    }

    pub fn receipts(&self) -> impl Iterator<Item = &ExecutionReceipt> {
        self.executions.iter().map(|(_, receipt)| receipt)
    }

    /// The executions that `--max-failures` ended early.
    pub fn stopped(&self) -> impl Iterator<Item = &ExecutionReceipt> {
        self.receipts().filter(|receipt| receipt.reason_codes.contains(&ExecutionReason::StoppedAfterMaxFailures))
    }

    pub fn coverage(&self, partitions: &PartitionManifest) -> Coverage {
        let mut coverage = Coverage::default();
        for planned in partitions.partitions.iter().filter(|partition| !partition.fragments.is_empty()) {
            let ran = self.receipts().flat_map(|receipt| &receipt.partitions).filter(|it| it.index == planned.index);
            let list = match Vec::from_iter(ran)[..] {
                [only] if only.status == Status::Failed => &mut coverage.failed,
                [only] if only.status == Status::Succeeded && only.fragments.len() == planned.fragments.len() => {
                    &mut coverage.succeeded
                }
                [] | [_] => &mut coverage.missing,
                _ => &mut coverage.duplicated,
            };
            list.push(planned.index);
        }
        coverage
    }

    pub fn failures(&self) -> Vec<Failure> {
        let mut failures = Vec::new();
        for (folder, receipt) in &self.executions {
            for partition in &receipt.partitions {
                let failed = partition.fragments.iter().filter(|fragment| fragment.status == Status::Failed);
                for (fragment, attempt) in failed.filter_map(|fragment| Some((fragment, fragment.attempts.last()?))) {
                    let evidence = attempt.report.as_ref().unwrap_or(&attempt.evidence_directory);
                    failures.extend(messages(attempt).map(|(test, message)| Failure {
                        partition: partition.index,
                        fragment: fragment.id.clone(),
                        outcome: attempt.outcome_reason,
                        test: test.cloned(),
                        message: message.chars().take(LONGEST_MESSAGE).collect(),
                        evidence: RepoPath::new(&format!("{folder}/{evidence}")),
                    }));
                }
            }
        }
        failures
    }
}

fn messages(attempt: &Attempt) -> impl Iterator<Item = (Option<&String>, &String)> {
    let tests = attempt.failures.iter().map(|failure| (Some(&failure.name), &failure.message));
    tests.chain(attempt.detail.iter().map(|detail| (None, detail)))
}

fn find_records(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let mut records = Vec::new();
    for entry in
        WalkDir::new(folder).max_depth(DEEPEST_RECORD).sort_by_file_name().into_iter().filter(|_| folder.exists())
    {
        let entry = entry.map_err(std::io::Error::from).doing("list", folder)?;
        if entry.file_name() == layout::TEST_RECORD {
            records.push(entry.path().to_string_lossy().as_ref().into());
        }
    }
    Ok(records)
}

fn read_receipt(record: &TestRecord, folder: &Utf8Path) -> Result<ExecutionReceipt> {
    let listed = record.artifacts.get(RECEIPT_FILE).ok_or_else(|| MismatchKind::Unlisted.at(folder.join(RECEIPT_FILE)));
    let bytes = record.artifacts.verify(folder).and_then(|()| listed?.read(folder));
    sys::decode_document(&folder.join(RECEIPT_FILE), &bytes.map_err(|mismatch| mismatch.advise(TEST_AGAIN))?)
}
