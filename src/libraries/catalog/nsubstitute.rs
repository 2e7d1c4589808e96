//! NSubstitute, whose mocks always make up what their members return.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, any_member_of, members, namespaces},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["NSubstitute"]).are(Role::Familiar),
    members(&["For"]).on(&["Substitute"]).grant(Grant::Mock),
    members(&["For"]).on(&["Substitute"]).cause(&[Fact::MocksResults]),
    members(&["ForPartsOf"]).grant(Grant::Construct),
    members(&["CallBase"]).cause(&[Fact::MocksCallBase]),
    any_member_of(&["Arg"]).grant(Grant::Mention),
]);
