//! From an assembly and its PDB to the code graph.
//!
//! [`extract`] reads the bytes into a carrier, [`bind`] matches its documents with the files of a checkout, and
//! [`lower`] gives its unit.

pub mod anatomy;
mod documents;
pub mod ecma;
mod extract;
mod lower;

pub use documents::{SourceChecksum, bind};
pub use extract::{add_statements, anatomy, extract, outline, resources};
pub use lower::lower;
