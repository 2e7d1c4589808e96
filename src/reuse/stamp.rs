//! Documents that carry the hash of their own content.

use camino::Utf8Path;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    formats::workflow::Checked,
    sys::{self, Encoding, Error, Result},
};

pub fn stamped(content: &impl Serialize) -> Vec<u8> {
    sys::encode_document(Encoding::Json, &Checked::new(content))
}

/// Damage is an error here. `judge::read_stamped` makes a refusal of it.
pub fn read_checked<T: Serialize + DeserializeOwned>(file: &Utf8Path, next_step: &str) -> Result<T> {
    let content = sys::read_document::<Checked<T>>(file)?.intact();
    content.ok_or_else(|| Error::file(file, format!("has changed since it was written; {next_step}")))
}
