//! The code graph and its solver.
//!
//! Front ends make [`unit::Unit`]s. A [`Program`] joins them and resolves names. Rules give each [`Node`] its
//! [`Edges`], from which a [`Graph`] grows outwards from the tests. The [`Solver`] then finds what each test reaches.

mod builder;
mod discovery;
mod facts;
mod infer;
mod layout;
mod name;
mod node;
mod program;
mod resolve;
mod solver;
mod tables;
pub mod unit;

pub use builder::UnitBuilder;
pub use discovery::Discovery;
pub use facts::{Fact, Facts};
pub use infer::{CommonTypes, Typed, Value};
pub use layout::{Graph, Vertex};
pub(crate) use name::names;
pub use name::{Name, identifier_runs, names_interface};
pub use node::{
    Access, Edges, LibraryAspect, LibraryId, MemberAspect, NameAspect, Node, ProjectAspect, TypeAspect, Usage,
};
pub use program::{MemberId, NameId, Program, Source, SourceId, Symbol, Type, TypeId, UseSite};
pub use resolve::Members;
pub use solver::{BATCH, Bits, Solver};
