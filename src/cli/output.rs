//! Where a command's documents go: a file, standard output, or both.

use camino::Utf8Path;
use serde::Serialize;

use super::Exit;
use crate::{
    formats::baseline::{Grounds, PublicationDecision},
    report,
    sys::{self, Encoding, Result},
};

pub fn print(document: &impl Serialize) -> Result<()> {
    report::print(sys::encode_document(Encoding::Json, document))
}

/// To the file, if one is named.
pub fn write(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<()> {
    file.map_or(Ok(()), |file| sys::write_document(file, document))
}

/// To the file, else to standard output.
pub fn deliver(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<Exit> {
    file.map_or_else(|| print(document), |file| sys::write_document(file, document)).map(|()| Exit::Done)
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
