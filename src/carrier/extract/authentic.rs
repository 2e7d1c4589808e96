//! Tells an assembly that a weaver has rewritten. Such a tool copies code to where no sequence point shows it.

use sha2::{Digest, Sha256};

use crate::{
    carrier::ecma::{Image, Parsed, Pdb, Table},
    libraries::runtime,
};

pub fn sign_of_rewriting(bytes: &[u8], image: &Image, pdb: &Pdb, by_roslyn: bool) -> Parsed<Option<&'static str>> {
    if ![0, image.metadata.count(Table::MethodDef)].contains(&pdb.method_count()) {
        return Ok(Some("it has other methods than its PDB"));
    }
    if by_roslyn && image.is_deterministic()? && !id_is_hash(bytes, image)? {
        return Ok(Some("its bytes are not those that the compiler wrote"));
    }
    for row in image.metadata.rows(Table::TypeDef) {
        let names = [row.string(1)?, row.string(2)?];
        if names.iter().any(|name| runtime::is_added_by_weaver(name)) {
            return Ok(Some("it has a type that a weaver added"));
        }
    }
    Ok(None)
}

/// Roslyn makes the module's id from a hash of the file, and then sets a GUID's version bits in bytes 7 and 8.
fn id_is_hash(bytes: &[u8], image: &Image) -> Parsed<bool> {
    let mut blank = bytes.to_vec();
    for part in image.filled_after_hashing()? {
        blank.get_mut(part).unwrap_or_default().fill(0);
    }
    let hash = Sha256::digest(blank);
    let id = image.module_id()?;
    Ok(id.len() == 16 && hash[..7] == id[..7] && hash[9..16] == id[9..])
}
