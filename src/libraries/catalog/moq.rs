//! Moq.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, any_member_of, members, namespaces, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["Moq"]).are(Role::Familiar),
    types(&["Mock"]).are(Role::Mock),
    types(&["Mock"]).grant(Grant::Mock),
    members(&["Of", "Get"]).on(&["Mock"]).grant(Grant::Mock),
    members(&["Setup*"]).are(Role::SetsUpMock),
    members(&["Of"]).on(&["Mock"]).are(Role::SetsUpMock),
    members(&["CallBase"]).cause(&[Fact::MocksCallBase]),
    members(&["DefaultValue", "DefaultValueProvider"]).cause(&[Fact::MocksResults]),
    members(&["IsAny", "Callback", "Returns", "ReturnsAsync", "Setup"]).grant(Grant::Mention),
    members(&["Setup"]).are(Role::CommonMethodName),
    any_member_of(&["It"]).grant(Grant::Mention),
    types(&["It", "Times"]).are(Role::CommonStaticClass),
]);
