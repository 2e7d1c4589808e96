//! What code outside the repository does once it is called.

use std::ops::{BitOr, BitOrAssign, Sub};

use serde::{Deserialize, Serialize};

use super::{LibraryId, Node};

/// Declares [`Fact`] together with the list of its variants, so that the two cannot disagree.
macro_rules! facts {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// One thing that outside code does. Each fact is a node, which a test reaches by reaching such a call.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Fact {
            $($(#[$doc])* $name,)+
        }

        const ALL: &[Fact] = &[$(Fact::$name),+];
    };
}

facts! {
    /// Reads the properties of objects that it is given, as a serializer does.
    Reads,
    /// Sets the properties of objects that it is given, and creates their values.
    Fills,
    /// Lists methods, or finds one by a name that is not a constant.
    ListsMethods,
    /// Holds the `Type` of some object.
    TakesType,
    /// Finds types in assemblies.
    Scans,
    /// Sets up a package that may find types by their bases, attributes or names.
    SetsUpPackage,
    /// Reads an assembly's name, version or attributes.
    ReadsAssembly,
    /// Reads compiled method bodies, as an architecture test does.
    ReadsBodies,
    /// Runs a program's entry point in this process.
    Hosts,
    /// Starts a process, or loads an assembly from a path.
    Launches,
    /// Has a path that may lie outside the test's output folder.
    LeavesOutput,
    /// Lists the files of a folder.
    ListsFiles,
    /// Lets mocks run the real code of members that they could override.
    MocksCallBase,
    /// Lets mocks make up the objects that their members return.
    MocksResults,
    /// Sends an HTTP request.
    Requests,
    /// Sends an HTTP request whose URL is not a constant.
    RequestsAnyRoute,
    /// Can answer a request from another route than the one that was asked for.
    Reroutes,
    /// May hand its arguments to a command-line parser.
    ParsesCommand,
    /// Runs a command line that is not a constant.
    RunsAnyCommand,
    /// Captures the text of its arguments.
    QuotesArguments,
    /// Renders views, pages or components that it finds by name.
    RendersViews,
    /// Follows from `ListsMethods` and `TakesType` together.
    ListsMethodsOfObjects,
    /// Creates an object from a `Type`.
    Activates,
    /// Follows from `Activates` and `TakesType` together.
    ActivatesTypesOfObjects,
    /// Cuts the last folder off a path.
    ShortensPath,
    /// Has the absolute path of the output folder, or of something in it.
    LocatesOutput,
    /// Holds the `Type` of a property, field or parameter.
    TakesMemberType,
    /// Holds the `Type` that a method takes or returns, or that is an argument or the element of another.
    TakesSignatureType,
    /// Follows from `Activates` and `TakesSignatureType` together.
    ActivatesSignatureTypes,
    /// A generic member of the repository hands one of its type parameters to reflective code.
    ReflectsTypeParameters,
    /// Looks for the line number of a stack frame.
    ReadsLineNumber,
    /// Takes a stack trace, or compares with what may be a part of one.
    TakesStackTrace,
    /// May have an assembly's full name, which holds its version, without asking the assembly.
    NamesAssembly,
    /// Opens, lists or looks for files.
    OpensFiles,
    /// Runs beside code that no table knows, which may open any path that it is given.
    UsesUnknownCode,
    /// Follows from `OpensFiles` and from `UsesUnknownCode`.
    MayOpenFiles,
    /// Loads an assembly from a path, which may be that of a project that the test does not reference.
    LoadsAssembly,
    /// Reads an environment variable that may hold a path.
    ReadsVariable,
    /// Takes a whole path from the environment or the build.
    IsGivenPath,
    /// Test code, and not the product, looks for a way out of the output folder.
    SeeksRepository,
    /// May open a file that none of its strings names.
    ReadsAnyFile,
    /// Compares a result with a file that a package names after the test.
    TakesSnapshot,
    /// Asks reflection for members that are not public.
    SeesPrivateMembers,
    /// Hands an assembly to code that may be a package's.
    PassesAssembly,
    /// Follows from `ListsMethods` and `SeesPrivateMembers` together.
    ListsPrivateMethods,
}

const _: () = assert!(ALL.len() <= u64::BITS as usize, "`Facts::general` needs a wider integer");

/// A set of facts, and of the libraries that the code registers (see [`Node::Registered`]).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts {
    /// One bit for each [`Fact`].
    general: u64,
    /// One bit for each [`LibraryId`].
    registered: u64,
}

impl Facts {
    pub const fn empty() -> Self {
        Self { general: 0, registered: 0 }
    }

    pub const fn of(mut facts: &[Fact]) -> Self {
        let mut set = Self::empty();
        while let [fact, rest @ ..] = facts {
            set.general |= 1 << *fact as u32;
            facts = rest;
        }
        set
    }

    pub const fn registering(library: LibraryId) -> Self {
        assert!((library.0 as u32) < u64::BITS, "move this library to the start of the list of libraries");
        Self { general: 0, registered: 1 << library.0 }
    }

    pub fn is_empty(self) -> bool {
        self == Self::empty()
    }

    pub fn contains(self, fact: Fact) -> bool {
        self.intersects(fact.into())
    }

    pub fn intersects(self, other: Self) -> bool {
        self.general & other.general != 0 || self.registered & other.registered != 0
    }

    pub fn registers_a_library(self) -> bool {
        self.registered != 0
    }

    pub fn remove(&mut self, fact: Fact) {
        self.general &= !Self::from(fact).general;
    }

    pub fn set(&mut self, fact: Fact, holds: bool) {
        if holds {
            *self |= fact;
        } else {
            self.remove(fact);
        }
    }

    /// The node of each member of the set.
    pub fn nodes(self) -> impl Iterator<Item = Node> {
        let general = ones(self.general).map(|bit| Node::Fact(ALL[bit as usize]));
        general.chain(ones(self.registered).map(|bit| Node::Registered(LibraryId(bit as u8))))
    }
}

/// The positions of the bits that are set, from the lowest.
fn ones(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let position = bits.trailing_zeros();
        bits &= !(1 << position);
        Some(position)
    })
}

impl From<Fact> for Facts {
    fn from(fact: Fact) -> Self {
        Self::of(&[fact])
    }
}

impl BitOr for Fact {
    type Output = Facts;

    fn bitor(self, other: Self) -> Facts {
        Facts::of(&[self, other])
    }
}

impl<T: Into<Self>> BitOr<T> for Facts {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        let other = other.into();
        Self { general: self.general | other.general, registered: self.registered | other.registered }
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Facts {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl Sub<Fact> for Facts {
    type Output = Self;

    fn sub(mut self, fact: Fact) -> Self {
        self.remove(fact);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fact_has_a_node_of_its_own() {
        for &fact in ALL {
            assert_eq!(Vec::from_iter(Facts::from(fact).nodes()), [Node::Fact(fact)]);
            assert!(!(Facts::of(ALL) - fact).contains(fact));
        }
    }

    #[test]
    fn a_registered_library_is_no_general_fact() {
        let library = LibraryId(Fact::Reads as u8);
        let facts = Facts::registering(library) | Fact::Scans;
        assert!(!facts.contains(Fact::Reads));
        assert_eq!(Vec::from_iter(facts.nodes()), [Node::Fact(Fact::Scans), Node::Registered(library)]);
    }
}
