//! Where a command's documents go: a file, standard output, or both.

use camino::Utf8Path;
use serde::Serialize;

use crate::{
    report,
    sys::{self, Encoding, Result},
};

/// Prints the document as JSON on standard output.
pub fn print(document: &impl Serialize) -> Result<()> {
    report::print_json(&sys::encode_document(Encoding::Json, document))
}

/// Writes the document to the file, if one is named. The file's extension chooses the encoding.
pub fn write(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<()> {
    if let Some(file) = file {
        sys::write_document(file, document)?;
    }
    Ok(())
}

/// Writes the document to the file if one is named, and otherwise prints it.
pub fn deliver(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<()> {
    match file {
        Some(file) => sys::write_document(file, document),
        None => print(document),
    }
}

/// Prints the document, and also writes it to the file if one is named.
pub fn print_and_write(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<()> {
    write(file, document)?;
    print(document)
}
