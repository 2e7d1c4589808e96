//! `etp ownership`: checks and drafts the reviewed records of what tests read from the repository.

use camino::Utf8Path;

use super::output;
use crate::{
    formats::records::RECORDS_PATH,
    pipeline::{
        Context, ContextOptions, Events,
        plan::{Survey, inputs::records},
    },
    report::{self, count},
    sys::Result,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    AllValid,
    SomeRejected,
}

/// Lists the records that no longer hold.
pub fn check(context: &ContextOptions) -> Result<Records> {
    let context = Context::open(context, Events::to_terminal())?;
    let (valid, rejected) = records::check(&Survey::of_head(&context)?)?;
    let faults: String = rejected.iter().map(|rejected| format!("{rejected}\n")).collect();
    let all = count(valid.len() + rejected.len(), "record");
    report::print(format!("{faults}{} of {all} in {RECORDS_PATH} valid\n", valid.len()))?;
    if rejected.is_empty() {
        return Ok(Records::AllValid);
    }
    report::tell("Review each file again; `etp ownership draft FILE` prints its present digests.");
    Ok(Records::SomeRejected)
}

/// Prints a record for the tests in a file, and names the files that its reviewer must read.
pub fn draft(context: &ContextOptions, file: &Utf8Path) -> Result<()> {
    let context = Context::open(context, Events::to_terminal())?;
    let (record, closure) = records::draft(&Survey::of_head(&context)?, file)?;
    let files: String = closure.iter().map(|file| format!("  {file}\n")).collect();
    report::tell(format!(
        "Find what this code reads, fill in the inputs and the reason, and add the record to {RECORDS_PATH}:\n{files}"
    ));
    output::print(&record)
}
