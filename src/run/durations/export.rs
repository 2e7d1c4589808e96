//! Gathers the reports, receipts and build timings under a folder into a baseline.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::{Observer, merge};
use crate::{
    formats::{
        durations::{BUILD_TIMINGS_FILE, Durations},
        execution::{ExecutionReceipt, RECEIPT_FILE},
        partitions::PartitionManifest,
        selection::SelectionManifest,
    },
    model::{RepoPath, test_result::TestResult},
    run::results,
    sys::{self, Digest, Error, IoContext, Result},
};

pub struct Export<'a> {
    /// Files, and folders to search.
    pub results: &'a [Utf8PathBuf],
    /// With it, the wall time of processes counts too.
    pub partitions: Option<&'a PartitionManifest>,
    /// With it, a project that ran in parts can count as run whole.
    pub selection: Option<&'a SelectionManifest>,
    pub baseline: Durations,
    pub alpha: f64,
    pub calibrate: bool,
}

pub fn export(request: Export) -> Result<Durations> {
    let files = files(request.results)?;
    let mut observer = Observer::default();
    let receipts: Vec<_> = files.iter().filter(|file| file.file_name() == Some(RECEIPT_FILE)).collect();
    read_receipts(&receipts, request.partitions, &mut observer)?;

    // A receipt names its own reports, and other files beside them repeat the same tests.
    let folders: BTreeSet<_> = receipts.iter().filter_map(|receipt| receipt.parent()).collect();
    let mut sources = receipts.len();
    for file in files.iter().filter(|file| !file.ancestors().any(|folder| folders.contains(folder))) {
        if file.file_name() == Some(BUILD_TIMINGS_FILE) {
            observer.builds(&sys::read_document(file)?);
        } else if request.results.contains(file) || file.extension().is_some_and(|it| it.eq_ignore_ascii_case("trx")) {
            observe_report(&results::read(file)?, &request, &mut observer);
        } else {
            continue;
        }
        sources += 1;
    }
    if sources == 0 {
        return Err(Error::usage(format!(
            "--results holds no .trx file, {RECEIPT_FILE} or {BUILD_TIMINGS_FILE}; check the path"
        )));
    }
    if request.calibrate {
        observer.calibrate();
    }
    if let Some(manifest) = request.partitions {
        observer.attribute(manifest, request.selection, &request.baseline);
    }
    Ok(merge(request.baseline, observer.finish(), request.alpha))
}

/// The files that are named, and those under the folders that are.
pub fn files(roots: &[Utf8PathBuf]) -> Result<BTreeSet<Utf8PathBuf>> {
    let mut files = BTreeSet::new();
    for root in roots {
        for entry in WalkDir::new(root) {
            let entry = entry.map_err(std::io::Error::from).doing("list", root)?;
            files.extend(Utf8PathBuf::try_from(entry.into_path()).ok().filter(|path| path.is_file()));
        }
    }
    Ok(files)
}

fn read_receipts(paths: &[&Utf8PathBuf], manifest: Option<&PartitionManifest>, observer: &mut Observer) -> Result<()> {
    let fingerprint = manifest.map(PartitionManifest::fingerprint);
    let mut distinct = BTreeMap::new();
    for &path in paths {
        let receipt: ExecutionReceipt = sys::read_document(path)?;
        if receipt.local {
            return Err(Error::file(
                path,
                "local-incremental-not-certifiable: a local run makes no baseline; leave it out",
            ));
        }
        if fingerprint.is_some_and(|expected| expected != receipt.partition_manifest_fingerprint) {
            return Err(Error::file(path, "this is the receipt of another partition manifest; pass the one that ran"));
        }
        distinct.entry(Digest::of_value(&receipt)).or_insert((receipt, Vec::new())).1.push(path.as_path());
    }
    let mut first_with = BTreeMap::new();
    for (receipt, copies) in distinct.values() {
        let path = copies[0];
        for fragment in receipt.fragments() {
            if let Some(other) = first_with.insert(&fragment.id, path).filter(|_| manifest.is_some()) {
                return Err(Error::file(
                    path,
                    format!("{} ran in {other} too; pass the results of one run", fragment.id),
                ));
            }
        }
        observe_receipt(receipt, copies, observer)?;
    }
    Ok(())
}

fn observe_receipt(receipt: &ExecutionReceipt, copies: &[&Utf8Path], observer: &mut Observer) -> Result<()> {
    for fragment in receipt.fragments() {
        for (attempt, number) in fragment.attempts.iter().zip(1..) {
            // A CI job may carry a copy of the receipt without the reports.
            let report =
                attempt.report.as_ref().map(|path| RepoPath::new(path)).filter(|path| !path.starts_with("../"));
            let mut places = copies.iter().filter_map(|copy| Some(report.as_ref()?.under(copy.parent()?)));
            let report = places.find(|path| path.is_file());
            let rows = report.as_deref().map(results::read).transpose()?.unwrap_or_default();
            observer.tests(&fragment.project_path, &rows, number > 1);
            if number == fragment.attempts.len() {
                observer.process(&fragment.id, attempt, &rows);
            }
        }
    }
    Ok(())
}

/// A row belongs to a project only if a manifest shows just one that builds its assembly.
fn observe_report(rows: &[TestResult], request: &Export, observer: &mut Observer) {
    let planned = request.partitions.into_iter().flat_map(PartitionManifest::fragments);
    let planned =
        planned.filter_map(|fragment| Some((fragment.test_module.as_ref()?.file_stem()?, &fragment.project_path)));
    let listed = request.selection.into_iter().flat_map(|selection| &selection.test_projects);
    let listed =
        listed.flat_map(|project| project.targets.iter().map(|target| (target.assembly.file_stem(), &project.path)));
    let mut owners = BTreeMap::<_, BTreeSet<_>>::new();
    for (assembly, project) in planned.chain(listed) {
        owners.entry(assembly.to_lowercase()).or_default().insert(project);
    }
    let mut by_project = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let owner =
            owners.get(&row.assembly.to_lowercase()).filter(|owners| owners.len() == 1).and_then(BTreeSet::first);
        by_project.entry(owner.copied().cloned().unwrap_or_default()).or_default().push(row);
    }
    for (project, rows) in by_project {
        observer.tests(&project, rows, false);
    }
}
