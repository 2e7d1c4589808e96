//! `etp report`: shows a plan, a run or an evaluation as a page. Its inputs are told apart by their content.

use std::io::IsTerminal;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::{
    commands::{ci, test::SELECTION_FILE, workflow::results::Results},
    formats::{
        evaluation::{Evaluation, EvaluationSchema},
        execution::{ExecutionReceipt, ExecutionSchema, RECEIPT_FILE},
        partitions::PartitionManifest,
        replay::Presence,
        selection::{SelectionManifest, SelectionSchema},
        workflow::{BuildStatus, Checked, WorkflowState, layout},
    },
    git::Repository,
    pipeline::{
        plan::{self, replay::Replay},
        results,
    },
    report::{
        self,
        html::{self, Subject},
    },
    reuse::run_root::RunRoot,
    run::{durations::files, last_run_folder},
    sys::{self, Error, Result, ZipReader},
};

pub struct ReportOptions {
    /// What to show. If there is nothing here, it is the last run or the last plan of this checkout.
    pub inputs: Vec<Utf8PathBuf>,
    pub last_run: bool,
    pub output: Option<Utf8PathBuf>,
}

/// What ran, or was to run, in a run root.
pub(super) struct Recorded {
    pub selection: SelectionManifest,
    pub partitions: PartitionManifest,
    pub executions: Vec<ExecutionReceipt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Labelled {
    schema_version: String,
}

pub fn report(options: &ReportOptions) -> Result<()> {
    if options.output.is_none() && std::io::stdout().is_terminal() {
        return Err(Error::usage("a page is of no use on a terminal; pass --output FILE.html"));
    }
    let subject = match &options.inputs[..] {
        [] if options.last_run => last_run()?,
        [] => Subject { selection: Some(plan::read_selection(None)?), ..Subject::default() },
        inputs => read(inputs)?,
    };
    let page = html::render(&subject);
    let Some(output) = &options.output else { return report::print(page) };
    sys::write_atomic(output, page.as_bytes())?;
    report::print(format!("Wrote {output}\n"))
}

impl Recorded {
    pub fn read(root: &RunRoot) -> Result<Self> {
        let Some(build) = root.state.build.as_ref().filter(|build| build.status == BuildStatus::Succeeded) else {
            let selection = root.read(layout::PLANNED_SELECTION)?;
            let partitions = root.read(layout::PLANNED_PARTITIONS)?;
            return Ok(Self { selection, partitions, executions: Vec::new() });
        };
        let partitions = root.read(layout::PARTITIONS)?;
        let results = Results::gather(&root.path, &build.attempt_id, &partitions)?;
        let executions = results.executions.into_iter().map(|(_, receipt)| receipt).collect();
        Ok(Self { selection: root.read(layout::SELECTION)?, partitions, executions })
    }
}

fn read(paths: &[Utf8PathBuf]) -> Result<Subject> {
    let mut subject = Subject::default();
    for path in paths {
        add(&mut subject, path)?;
    }
    Ok(subject)
}

/// Reads the last run of `etp test` in the repository around the current directory.
fn last_run() -> Result<Subject> {
    let repository = Repository::open(None)?;
    let folder = last_run_folder(repository.workspace()).filter(|it| it.join(SELECTION_FILE).is_file());
    let folder =
        folder.ok_or_else(|| Error::usage("no test has run here since the last build; run `etp test` first"))?;
    let receipts = files(std::slice::from_ref(&folder))?.into_iter().filter(|it| it.file_name() == Some(RECEIPT_FILE));
    let subject = read(&Vec::from_iter(receipts.chain([folder.join(SELECTION_FILE)])))?;
    Ok(Subject { reuse: results::recall(repository.workspace()), ..subject })
}

fn add(subject: &mut Subject, path: &Utf8Path) -> Result<()> {
    if path.is_dir() {
        return add_run_root(subject, path);
    }
    if ZipReader::is_zip(path) {
        return add_replay(subject, path);
    }
    match sys::read_document::<Labelled>(path)?.schema_version {
        label if label == ExecutionSchema::Current.code() => subject.executions.push(sys::read_document(path)?),
        label if label == EvaluationSchema::Current.code() => {
            set_once::<Evaluation>(&mut subject.evaluation, sys::read_document(path)?, path)?
        }
        label if label == SelectionSchema::Current.code() => {
            set_once(&mut subject.selection, sys::read_document(path)?, path)?
        }
        label => {
            let kinds = "a selection manifest, execution receipts, a run root or an evaluation";
            return Err(Error::file(path, format!("is {label:?}, which has no page; name {kinds}")));
        }
    }
    Ok(())
}

fn add_replay(subject: &mut Subject, file: &Utf8Path) -> Result<()> {
    let found = ci::replay::inspect(file)?;
    let mut replay = Replay::open(file)?;
    set_once(&mut subject.selection, replay.selection()?, file)?;
    subject.executions.extend(replay.executions(found.attempt_id.as_deref()));
    subject.receipt = replay.read(layout::RECEIPT).filter(|_| found.receipt_status == Presence::Valid).transpose()?;
    let state = replay.read::<Checked<WorkflowState>>(layout::STATE).and_then(|state| state.ok()?.intact());
    subject.build_steps = state.and_then(|state| state.build).map(|build| build.steps).unwrap_or_default();
    Ok(())
}

fn add_run_root(subject: &mut Subject, folder: &Utf8Path) -> Result<()> {
    let root = RunRoot::open_state(folder)?;
    let recorded = Recorded::read(&root)?;
    set_once(&mut subject.selection, recorded.selection, folder)?;
    subject.executions.extend(recorded.executions);
    let is_finalized = root.state.receipt_sha256.is_some();
    subject.receipt = if is_finalized { Some(root.receipt()?) } else { None };
    subject.build_steps = root.state.build.map(|build| build.steps).unwrap_or_default();
    Ok(())
}

fn set_once<T>(place: &mut Option<T>, value: T, path: &Utf8Path) -> Result<()> {
    match place.replace(value) {
        Some(_) => Err(Error::file(path, "is the second of its kind, and a page shows one; make a page of each")),
        None => Ok(()),
    }
}
