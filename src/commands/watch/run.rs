//! One run of a watch, from both sides. The two processes share a folder: the watch leaves its order there, and the run
//! appends its news. Files are used since a build server that outlives the run would hold a pipe open.

use std::{
    env,
    ffi::OsString,
    fs::File,
    process::{Command, Stdio},
};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::{
    commands::test::{self, TestOptions, Wanted},
    formats::execution::Status,
    model::test_filter::TestFilter,
    pipeline::Events,
    report::watch::{News, NewsReader, NewsWriter, Tests},
    sys::{self, Error, IoContext, ProcessScope, Result, TemporaryFolder},
};

const ORDER: &str = "order.json";
const NEWS: &str = "news.jsonl";
const ERRORS: &str = "stderr.log";

/// What a run does differently from `etp test` with the same flags.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub tests: Tests,
    pub filter: Option<TestFilter>,
}

/// Ends, when dropped, every process that a run has left behind. Until then build servers stay warm.
pub struct Runner {
    scope: ProcessScope,
    arguments: Vec<OsString>,
}

pub struct Ending {
    /// What kept the run from reaching a verdict.
    pub error: Option<String>,
}

impl Runner {
    pub fn new(arguments: Vec<OsString>) -> Result<Self> {
        Ok(Self { scope: ProcessScope::new()?, arguments })
    }

    /// Calls `attend` often, with what is new. Returns none, having ended the run, once that answers true.
    pub fn run(&self, order: &Order, mut attend: impl FnMut(Vec<News>) -> Result<bool>) -> Result<Option<Ending>> {
        let fault = |error| Error::program("etp", error);
        let temporary = TemporaryFolder::new()?;
        let folder = temporary.path();
        sys::write_document(&folder.join(ORDER), order)?;
        let mut news = NewsReader::create(&folder.join(NEWS))?;
        let errors = folder.join(ERRORS);

        let mut command = Command::new(env::current_exe().map_err(fault)?);
        command.args(["watch", "--run-once", folder.as_str()]).args(&self.arguments);
        command.stdout(Stdio::null()).stderr(File::create(&errors).doing("write", &errors)?);
        let mut attended = Ok(false);
        let status = self.scope.spawn(command).map_err(fault)?.wait(|_| {
            attended = news.read().and_then(&mut attend);
            !matches!(attended, Ok(false))
        });
        attended?;
        let Some(status) = status.map_err(fault)? else { return Ok(None) };
        if attend(news.read()?)? {
            return Ok(None);
        }

        if matches!(status.code(), Some(0 | 1)) {
            return Ok(Some(Ending { error: None }));
        }
        let printed = sys::decode_text(&sys::read(&errors)?).trim().to_owned();
        Ok(Some(Ending { error: Some(if printed.is_empty() { format!("etp ended with {status}") } else { printed }) }))
    }
}

/// The side of the run: `etp test`, as the order in `folder` changes it.
pub fn run_once(mut options: TestOptions, folder: &Utf8Path) -> Result<Status> {
    let order: Order = sys::read_document(&folder.join(ORDER))?;
    match order.tests {
        Tests::Usual => {}
        Tests::All => options.wanted = Wanted::All,
        Tests::Failed | Tests::Rechecked => options.wanted = Wanted::Failed,
    }
    options.running.filter = options.running.filter.into_iter().chain(order.filter).reduce(TestFilter::and);
    test::test(&options, Events::to(NewsWriter::open(&folder.join(NEWS))?))
}
