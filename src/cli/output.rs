//! Where a command's documents go: a file, standard output, or both.

use camino::Utf8Path;
use serde::Serialize;

use super::Exit;
pub use crate::commands::output::{print, write};
use crate::{
    commands::output,
    formats::baseline::{Grounds, PublicationDecision},
    sys::Result,
};

/// To the file, else to standard output.
pub fn deliver(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<Exit> {
    output::deliver(file, document)?;
    Ok(Exit::Done)
}

/// To standard output, and to the file too.
pub fn answer(file: Option<&Utf8Path>, receipt: &impl Serialize, is_accepted: bool) -> Result<Exit> {
    write(file, receipt)?;
    print(receipt).map(|()| if is_accepted { Exit::Done } else { Exit::Declined })
}

/// The answer of a `publication` command.
pub fn conclude(
    file: Option<&Utf8Path>,
    receipt: &impl Serialize,
    decision: PublicationDecision,
    grounds: &Grounds,
) -> Result<Exit> {
    if decision == PublicationDecision::Reject {
        eprintln!("rejected: {grounds}");
    }
    answer(file, receipt, decision != PublicationDecision::Reject)
}
