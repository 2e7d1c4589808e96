//! FakeItEasy, whose fakes always make up what their members return.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, members, namespaces},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["FakeItEasy"]).are(Role::Familiar),
    members(&["Fake"]).on(&["A"]).grant(Grant::Mock),
    members(&["Fake", "Dummy"]).on(&["A"]).cause(&[Fact::MocksResults]),
    members(&["CallsBaseMethod", "CallsBaseMethods"]).cause(&[Fact::MocksCallBase]),
]);
