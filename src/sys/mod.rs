//! Plumbing that every layer shares. Each piece exists once.

mod artifacts;
mod cache;
mod ci;
mod digest;
mod document;
mod error;
mod files;
mod hashes;
mod inert;
mod interrupt;
mod lock;
mod logging;
mod parcel;
mod process;
mod settings;
mod text;
mod xml;
mod zip;

pub use artifacts::{Artifact, ArtifactTable, InnerPath, Mismatch, MismatchKind};
pub use cache::{Cache, quick_hash, require_user_cache_folder, user_cache_folder};
pub use ci::{CiSystem, ci_variable, github_event};
pub use digest::Digest;
pub use document::{
    Encoding, MESSAGE_PACK_START, canonical_json, decode_document, encode_document, read_document, write_document,
};
pub use error::{Error, IoContext, Result};
pub use files::{
    TemporaryFolder, absolute, create_ignored, future_path, has_entries, keep_new, read, read_at_most, real_path,
    stage, write_atomic, write_new,
};
pub use hashes::{FileHashes, Stamp};
pub use inert::{inert, inert_json};
pub use interrupt::interrupted;
pub use lock::Lock;
pub use logging::{is_logging, start_logging};
pub use parcel::Parcel;
pub use process::{Child, ProcessScope, ProcessTree, Usage, output, spawn};
pub use settings::{decode_settings, read_settings, read_settings_bytes};
pub use text::{decode_distinctly, decode_text, encode_utf16};
pub use xml::{Element, XmlError};
pub use zip::{ZipLimits, ZipReader, ZipStream, write_zip};
