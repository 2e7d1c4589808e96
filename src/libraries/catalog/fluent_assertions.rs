//! FluentAssertions, and its fork AwesomeAssertions.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, has_empty_argument_list, members, namespaces},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["FluentAssertions", "AwesomeAssertions"]).are(Role::Familiar),
    members(&[
        "Throw",
        "ThrowAsync",
        "ThrowExactly",
        "ThrowExactlyAsync",
        "NotThrow",
        "BeOfType",
        "BeAssignableTo",
        "AllBeOfType",
    ])
    .grant(Grant::Mention),
    members(&["Types"]).when(has_empty_argument_list).cause(&[Fact::Scans]),
    // Which assemblies one references follows from its method bodies.
    members(&["Reference", "NotReference"]).on(&["Should", "And", "AssemblyAssertions"]).cause(&[Fact::ReadsBodies]),
]);
