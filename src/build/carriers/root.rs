//! A root on disk: `index.json`, and `carriers/<sha256>.mpack` for each carrier that it names.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use crate::{
    formats::{
        carrier::Carrier,
        carrier_index::{CarrierIndex, Problem, Unusable},
    },
    sys::{self, Digest, Encoding, Error, Result},
};

const SIZE_LIMIT: u64 = 1 << 30;

/// One root, or several laid over one another.
#[derive(Clone, Debug, Default)]
pub struct Root {
    pub index: CarrierIndex,
    places: BTreeMap<Digest, Place>,
}

#[derive(Clone, Debug)]
enum Place {
    File(Utf8PathBuf),
    Memory(Arc<[u8]>),
}

impl Root {
    pub const INDEX_FILE: &str = "index.json";

    /// A carrier's path from its root.
    pub fn carrier_file(digest: Digest) -> String {
        format!("carriers/{digest}.mpack")
    }

    pub fn exists(folder: &Utf8Path) -> bool {
        folder.join(Self::INDEX_FILE).is_file()
    }

    /// Reads the index alone. Carriers are checked against their hashes when they are read.
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        if !Self::exists(folder) {
            return Err(Error::file(
                folder,
                "holds no carrier index; write one after a build with `etp build-index --root`",
            ));
        }
        let index: CarrierIndex = sys::read_document(&folder.join(Self::INDEX_FILE))?;
        let place = |digest| (digest, Place::File(folder.join(Self::carrier_file(digest))));
        Ok(Self { places: index.carriers().into_iter().map(place).collect(), index })
    }

    /// `carriers` are the contents of carrier files, with their hashes.
    pub fn in_memory(index: CarrierIndex, carriers: impl IntoIterator<Item = (Digest, Vec<u8>)>) -> Self {
        Self {
            index,
            places: carriers.into_iter().map(|(digest, bytes)| (digest, Place::Memory(bytes.into()))).collect(),
        }
    }

    /// Lays roots over one another, oldest first. A newer root's project replaces an older one's, even if unusable.
    pub fn compose(roots: impl IntoIterator<Item = Self>) -> Self {
        roots.into_iter().fold(Self::default(), |mut composed, newer| {
            composed.index.overlay(newer.index);
            composed.places.extend(newer.places);
            composed
        })
    }

    /// The content of a carrier's file, checked against its hash.
    pub fn carrier_bytes(&self, digest: Digest) -> Result<Cow<'_, [u8]>> {
        let (path, bytes) = match self.places.get(&digest) {
            Some(Place::File(path)) => (path.clone(), Cow::Owned(sys::read_at_most(path, SIZE_LIMIT)?)),
            Some(Place::Memory(bytes)) => (Self::carrier_file(digest).into(), Cow::Borrowed(&**bytes)),
            None => return Err(Error::file(Self::carrier_file(digest), "is in no root; build the index again")),
        };
        if Digest::of(&bytes) != digest {
            return Err(Error::file(path, "does not match its hash; build the index again"));
        }
        Ok(bytes)
    }

    pub fn carrier(&self, digest: Digest) -> Result<Carrier, Problem> {
        let name = Self::carrier_file(digest);
        let carrier = self.carrier_bytes(digest).and_then(|bytes| sys::decode_document(name.as_str().into(), &bytes));
        carrier
            .ok()
            .filter(Carrier::is_consistent)
            .ok_or_else(|| Unusable::Damaged.because(format_args!("{name} is missing or damaged")))
    }

    /// Writes the index last, so that a reader never finds it without its carriers.
    pub fn write_to(&self, folder: &Utf8Path) -> Result<()> {
        self.index.carriers().into_par_iter().try_for_each(|digest| {
            let path = folder.join(Self::carrier_file(digest));
            match Digest::of_file(&path) {
                Ok(found) if found == digest => Ok(()),
                _ => sys::write_atomic(&path, &self.carrier_bytes(digest)?),
            }
        })?;
        sys::write_document(&folder.join(Self::INDEX_FILE), &self.index)
    }
}

/// Each carrier's hash and file content, by the address of the carrier.
pub(super) fn encode_once<'a>(carriers: impl Iterator<Item = &'a Arc<Carrier>>) -> BTreeMap<usize, (Digest, Vec<u8>)> {
    let distinct: BTreeMap<_, _> = carriers.map(|carrier| (Arc::as_ptr(carrier).addr(), carrier)).collect();
    let encode = |(address, carrier)| {
        let bytes = sys::encode_document(Encoding::MessagePack, carrier);
        (address, (Digest::of(&bytes), bytes))
    };
    distinct.into_par_iter().map(encode).collect()
}
