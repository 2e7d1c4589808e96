use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// An identifier, as its 64-bit FNV-1a hash. Summaries of different files then join with no shared string table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u64);

/// As one run of bytes, which decodes several times faster than a number.
impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.to_le_bytes())
    }
}

impl<'de> Deserialize<'de> for Name {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?.try_into().map_err(D::Error::custom)?;
        Ok(Self(u64::from_le_bytes(bytes)))
    }
}

/// A set that may hold more names than were put in, and answers at once.
pub(super) struct NameFilter<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> NameFilter<WORDS> {
    pub const EMPTY: Self = Self([0; WORDS]);

    pub fn insert(&mut self, name: Name) {
        self.0[(name.0 >> 6) as usize % WORDS] |= 1 << (name.0 % 64);
    }

    pub fn may_hold(&self, name: Name) -> bool {
        self.0[(name.0 >> 6) as usize % WORDS] & 1 << (name.0 % 64) != 0
    }
}

impl Name {
    pub const EMPTY: Self = Self::of("");
    pub const CONSTRUCTOR: Self = Self::of(".ctor");
    pub const INDEXER: Self = Self::of("this[]");
    /// The head of an array or pointer type, whose one argument is the element.
    pub const ARRAY: Self = Self::of("[]");
    pub const TUPLE: Self = Self::of("ValueTuple");
    pub const MAIN: Self = Self::of("Main");

    pub const fn of(text: &str) -> Self {
        Self(0xcbf2_9ce4_8422_2325).then(text)
    }

    /// The name of this text followed by `text`.
    pub const fn then(self, text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut hash = self.0;
        let mut at = 0;
        while at < bytes.len() {
            hash = (hash ^ bytes[at] as u64).wrapping_mul(0x100_0000_01b3);
            at += 1;
        }
        Self(hash)
    }

    /// The dotted name of `text` inside this namespace or type.
    pub fn child(self, text: &str) -> Self {
        if self == Self::EMPTY { Self::of(text) } else { self.then(".").then(text) }
    }

    pub fn bits(self) -> u64 {
        self.0
    }
}

/// The runs of characters that can make up an identifier. Some are empty.
pub fn identifier_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Whether an outside type of this simple name is an interface, as far as convention tells.
pub fn names_interface(text: &str) -> bool {
    text.strip_prefix('I').is_some_and(|rest| rest.starts_with(char::is_uppercase)) && text != "IOException"
}

/// `names!["A", "B"]` is a constant slice of names.
macro_rules! names {
    ($($text:literal),* $(,)?) => { const { &[$($crate::graph::Name::of($text)),*] as &[$crate::graph::Name] } };
}

pub(crate) use names;
