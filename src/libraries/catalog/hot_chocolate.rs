//! Hot Chocolate, which serves the methods of a type as GraphQL fields.

use crate::{
    graph::unit::Grant,
    libraries::table::{Library, members},
};

pub const LIBRARY: Library =
    Library::of(&[members(&["AddType", "AddQueryType", "AddMutationType"]).grant(Grant::Invoke)]);
