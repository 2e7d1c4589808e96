//! Runs `etp test` in one copy, as a process of its own, and reads what it leaves in its cache folder.
//!
//! That is the very command that a user would type. Its cache folder lies beside the copy, so the user's recorded
//! results neither help it nor hear of it.

use std::{env, fs, process::Command};

use camino::Utf8PathBuf;

use super::{
    compare::EtpRun,
    past::PastCommit,
    side::{Ended, Side},
};
use crate::{
    commands::{audit::observation::gist, test::SELECTION_FILE},
    formats::{
        execution::RECEIPT_FILE,
        reuse::Cause,
        selection::{SelectionManifest, Widening},
    },
    pipeline::{
        Context,
        plan::{PlanOptions, inputs::read_policy},
        results,
    },
    run::{Execution, RUNS_FOLDER, durations::files},
    sys::{self, Cache, Error, Result},
};

pub struct EtpTest {
    pub side: Side,
    /// The user's flags that `etp test` takes too.
    flags: Vec<String>,
    cache: Utf8PathBuf,
}

impl EtpTest {
    pub fn new(side: Side, original: &Context, planning: &PlanOptions, shared_cache: Option<&str>) -> Result<Self> {
        let mut flags = vec![
            format!("--workspace={}", side.sandbox.repository.workspace()),
            format!("--analysis-depth={}", planning.depth),
        ];
        // A solution that the user named is among the properties.
        flags.extend(original.properties.iter().map(|(name, value)| format!("--msbuild-property={name}={value}")));
        if let Some(file) = &planning.inputs.policy {
            let (_, evidence) = read_policy(file, &original.workspace)?;
            flags.push(format!("--input-policy={}", evidence.path.under(&original.workspace)));
        }
        if let Some(folder) = shared_cache.filter(|folder| !folder.is_empty()) {
            flags.push(format!("--shared-cache-root={}", sys::absolute(folder.into())?));
        }
        Ok(Self { cache: side.sandbox.scratch("cache"), side, flags })
    }

    /// Tests the commit that is checked out against its parent. With no parent, it runs and records every test.
    pub fn run(&mut self, parent: Option<&PastCommit>) -> Result<EtpRun> {
        let runs = self.cache.join(RUNS_FOLDER);
        // A run that builds nothing leaves the logs of the one before it.
        let _ = fs::remove_dir_all(&runs);

        let workspace = self.side.sandbox.repository.workspace().to_owned();
        let mut command = Command::new(env::current_exe().map_err(|error| Error::program("etp", error))?);
        command.arg("test").args(&self.flags).current_dir(&workspace);
        command.arg(parent.map_or("--all".to_owned(), |parent| format!("--base-ref={}", parent.copy)));
        command.env("ETP_CACHE_DIR", &self.cache).env_remove("ETP_EXECUTION_MODE");
        let ended = self.side.run("etp", command)?;

        let mut run = EtpRun { elapsed: ended.elapsed, has_passed: ended.code == Some(0), ..EtpRun::default() };
        if !matches!(ended.code, Some(0 | 1)) {
            run.error = Some(ended.output.rsplit_once("error: ").map_or_else(|| ended.last_lines(), |it| gist(it.1)));
            return Ok(run);
        }
        let left = if runs.is_dir() { files(&[runs])? } else { Default::default() };
        for file in left {
            match file.file_name() {
                Some(RECEIPT_FILE) => {
                    let execution = Execution::read(sys::read_document(&file)?, &file.with_file_name(""))?;
                    run.rows
                        .extend(execution.rows_with_projects().map(|(project, row)| (project.clone(), row.clone())));
                }
                Some(SELECTION_FILE) => run.widenings = widenings(sys::read_document(&file)?),
                _ => {}
            }
        }
        if !run.has_passed && run.rows.is_empty() {
            run.failure_without_tests = Some(first_error(&ended));
        }
        let reuse = results::recall_from(&Cache::at(&self.cache), &workspace);
        run.reused = reuse.reused.into_iter().filter(|it| it.has_passed).map(|it| it.test).collect();
        run.flaky =
            reuse.causes.into_iter().filter(|(_, cause)| matches!(cause, Cause::Flaky)).map(|it| it.0).collect();
        Ok(run)
    }
}

fn widenings(selection: SelectionManifest) -> Vec<Widening> {
    selection.widenings.into_iter().filter(|widening| !widening.test_projects.is_empty()).collect()
}

fn first_error(ended: &Ended) -> String {
    let error = ended.output.lines().find(|line| line.contains(": error "));
    error.map_or_else(|| ended.last_lines(), |line| line.trim().to_owned())
}
