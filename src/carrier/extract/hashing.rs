//! Hashes in two widths. Stored carriers hold 64 bits, and a recorded result rests on 128.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

const LONGEST_INLINE: usize = 64;

/// The hash of a name. The two halves start from different seeds.
#[derive(Clone, Copy)]
pub struct NameHash {
    pub stored: u64,
    extra: u64,
}

impl NameHash {
    pub const fn seed(seed: u64) -> Self {
        Self { stored: seed, extra: !seed }
    }

    pub fn text(self, bytes: &[u8]) -> Self {
        Self { stored: xxh3_64_with_seed(bytes, self.stored), extra: xxh3_64_with_seed(bytes, self.extra) }
    }

    pub fn number(self, number: impl Into<u64>) -> Self {
        self.text(&number.into().to_le_bytes())
    }

    pub fn join(self, other: Self) -> Self {
        Self { stored: self.number(other.stored).stored, extra: self.number(other.extra).extra }
    }
}

#[derive(Clone, Default)]
pub struct Hasher {
    stored: Vec<u8>,
    /// What only the wide hash covers.
    extra: Vec<u8>,
}

pub struct Hashes {
    pub stored: u64,
    pub wide: u128,
}

impl Hasher {
    pub fn number(&mut self, number: u64) {
        self.stored.extend(number.to_le_bytes());
    }

    /// A name, and the assembly that it comes from.
    pub fn name(&mut self, name: NameHash, origin: NameHash) {
        self.number(name.stored ^ origin.stored);
        self.extra.extend(name.join(origin).extra.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.stored.extend((bytes.len() as u32).to_le_bytes());
        if bytes.len() <= LONGEST_INLINE {
            self.stored.extend(bytes);
        } else {
            self.number(xxh3_64(bytes));
            self.extra.extend(xxh3_128(bytes).to_le_bytes());
        }
    }

    /// Of all that was added since the last call.
    pub fn take(&mut self) -> Hashes {
        let stored = xxh3_64(&self.stored);
        self.stored.append(&mut self.extra);
        let wide = xxh3_128(&self.stored);
        self.stored.clear();
        Hashes { stored, wide }
    }
}
