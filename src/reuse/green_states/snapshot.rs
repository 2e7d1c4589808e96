//! The carriers of a green build as one object. Only the version of etp that wrote it reads it.

use crate::{
    build::carriers::Root,
    sys::{self, Digest, Encoding, Error, Result},
};

/// The index, and the file of each carrier.
type Packed = (Vec<u8>, Vec<Vec<u8>>);

pub fn encode_snapshot(root: &Root) -> Result<Vec<u8>> {
    let mut packed: Packed = (sys::encode_document(Encoding::MessagePack, &root.index), Vec::new());
    for digest in root.index.carriers() {
        packed.1.push(root.carrier_bytes(digest)?.into_owned());
    }
    Ok(postcard::to_stdvec(&packed).expect("bytes are plain data"))
}

pub fn decode_snapshot(bytes: &[u8]) -> Result<Root> {
    const NAME: &str = "a snapshot in the store";
    let (index, carriers): Packed = postcard::from_bytes(bytes).map_err(|error| Error::file(NAME, error))?;
    let carriers = carriers.into_iter().map(|carrier| (Digest::of(&carrier), carrier));
    let root = Root::in_memory(sys::decode_document(NAME.into(), &index)?, carriers);
    for digest in root.index.carriers() {
        root.carrier_bytes(digest)?;
    }
    Ok(root)
}
