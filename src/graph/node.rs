//! The things that a test can reach. The documentation of `select` explains them on an example.

use super::{Fact, Facts, MemberId, NameId, TypeId};
use crate::model::project::ProjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The start of a test, by its place in the list of tests.
    Test(u32),
    Fact(Fact),
    Project(ProjectAspect, ProjectId),
    Type(TypeAspect, TypeId),
    Member(MemberAspect, MemberId),
    Name(NameAspect, NameId),
    /// The test has set a library up, which then looks for the types that it serves.
    Registered(LibraryId),
    /// A node of one library's rules, with a number that means something only to them.
    Library(LibraryAspect, u32),
    /// A node of one library's rules that is about a type. Like the type's other nodes, it belongs to the type's project.
    LibraryType(LibraryAspect, TypeId),
}

/// A library's place in the list of all libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LibraryId(pub u8);

/// A kind of node that one library declares for itself. The general rules give such a node no edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LibraryAspect {
    library: LibraryId,
    number: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProjectAspect {
    /// What runs before any test of this test project.
    Started,
    /// What runs because the assembly is loaded.
    Loaded,
    /// Its assembly attributes are read.
    Attributes,
    /// A scan finds all its types.
    Scanned,
    /// The types that a package may look for.
    Discovered,
    /// What the repository's generators write into it.
    Generated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeAspect {
    /// Code mentions it.
    Used,
    /// Its static initializers run.
    Initialized,
    /// An instance exists, if only a mock.
    Present,
    /// An instance exists whose overridable members are real.
    Created,
    /// Created, by any constructor.
    Built,
    /// A mock of it exists.
    Mocked,
    /// A mock of it makes up what its members return.
    Results,
    /// Built by a container, and so are its constructors' arguments.
    Injected,
    /// The attributes on it and on its members are read.
    Described,
    /// All its declarations are looked at.
    Inspected,
    /// Its properties are read.
    Read,
    /// Given away: it can be created and read, and so can the types of its properties.
    Reflected,
    /// Any of its methods can be called.
    Invoked,
    /// Generated code can call it and the types of its properties.
    Mapped,
    /// A container is asked for the classes that serve it, such as its handlers or validators.
    Wanted,
    /// It may be the target of a `new()`.
    Inferred,
    /// It may be the target of a collection expression.
    Collected,
    /// The part that a source generator adds to it runs.
    Generated,
    /// It is set up as a test class.
    Fixture,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemberAspect {
    /// A call names it. It runs if an instance exists too.
    Named,
    /// It runs, or a call binds to it.
    Body,
    /// A type in its signature may be the target of a `new()`.
    Inferred,
    Collected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameAspect {
    /// Used on a receiver of unknown type.
    Called(Access),
    /// Spelled in a string.
    Spelled,
    /// Spelled in text that was not parsed.
    Wild,
    Inferred,
    Collected,
}

/// What syntax alone shows of the member that a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub usage: Usage,
    /// The receiver is a value and no type, so a class's static member is not meant.
    pub is_on_value: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// With so many arguments.
    Invoked(u8),
    /// It is computed with, and so is no method.
    Operand,
    Other,
}

/// What reaching one node leads to.
#[derive(Debug, Default)]
pub struct Edges {
    pub direct: Vec<Node>,
    /// A condition and its consequence, for tests that reach the condition too.
    pub gated: Vec<(Node, Node)>,
}

impl Edges {
    pub fn to(&mut self, node: Node) {
        self.direct.push(node);
    }

    pub fn when(&mut self, condition: Node, then: Node) {
        self.gated.push((condition, then));
    }

    /// Makes the direct edges from `start` on depend on a condition.
    pub fn gate_from(&mut self, start: usize, condition: Node) {
        self.gated.extend(self.direct.drain(start..).map(|then| (condition, then)));
    }

    pub fn facts(&mut self, facts: impl Into<Facts>) {
        self.direct.extend(facts.into().nodes());
    }
}

impl LibraryId {
    /// `number` tells the library's aspects apart.
    pub const fn aspect(self, number: u8) -> LibraryAspect {
        LibraryAspect { library: self, number }
    }
}

impl LibraryAspect {
    pub fn at(self, index: usize) -> Node {
        Node::Library(self, index as u32)
    }

    pub fn of(self, ty: TypeId) -> Node {
        Node::LibraryType(self, ty)
    }
}

impl Node {
    /// The library whose rules this node belongs to, if any.
    pub fn library(self) -> Option<LibraryId> {
        match self {
            Self::Registered(library) => Some(library),
            Self::Library(aspect, _) | Self::LibraryType(aspect, _) => Some(aspect.library),
            _ => None,
        }
    }

    /// Close for nodes that were declared near each other.
    pub(super) fn neighbourhood(self) -> u32 {
        match self {
            Self::Type(_, ty) | Self::LibraryType(_, ty) => ty.0,
            Self::Member(_, member) => 1 << 31 | member.0,
            _ => 0,
        }
    }
}

impl TypeId {
    pub fn is(self, aspect: TypeAspect) -> Node {
        Node::Type(aspect, self)
    }
}

impl MemberId {
    pub fn named(self) -> Node {
        Node::Member(MemberAspect::Named, self)
    }

    pub fn body(self) -> Node {
        Node::Member(MemberAspect::Body, self)
    }
}
