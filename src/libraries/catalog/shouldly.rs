//! Shouldly.

use crate::{
    graph::unit::Grant,
    libraries::{
        Role,
        table::{Library, members, namespaces},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["Shouldly"]).are(Role::Familiar),
    members(&["ShouldBeOfType", "ShouldThrow", "ShouldBeAssignableTo"]).grant(Grant::Mention),
    members(&["ShouldMatchApproved"]).cause(super::snapshots::SNAPSHOT),
]);
