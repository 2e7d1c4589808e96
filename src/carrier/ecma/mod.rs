//! A reader of .NET assemblies and portable PDBs (ECMA-335, partitions II and III).
//!
//! The bytes are untrusted. Every offset is checked, nothing is allocated from a count that the file merely claims,
//! and [`Metadata`] stops once rows that point at the same data have made it do far more work than the file's size.

mod bytes;
mod il;
mod image;
mod metadata;
mod pdb;
mod rewrite;
mod signature;
mod tables;

pub use bytes::{Cursor, Malformed, Parsed};
pub use il::{Body, Instruction, Operand, Region, op};
pub use image::Image;
pub use metadata::{Metadata, Row};
pub use pdb::{Document, Pdb, SequencePoint};
pub use rewrite::{Insertions, Rewritten, rewrite};
pub use signature::{Signature, Type};
pub use tables::{Table, Token};
