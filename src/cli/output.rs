//! Where a command's documents go: a file, standard output, or both.

use camino::Utf8Path;
use serde::Serialize;

use super::Exit;
pub use crate::commands::output::{print, write};
use crate::{commands::output, sys::Result};

/// To the file, else to standard output.
pub fn deliver(file: Option<&Utf8Path>, document: &impl Serialize) -> Result<Exit> {
    output::deliver(file, document)?;
    Ok(Exit::Done)
}
