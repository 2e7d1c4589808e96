//! Other containers: Scrutor, Autofac and MEF.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, has_empty_argument_list, members, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    // Scrutor.
    members(&["Scan"]).when(|call| !has_empty_argument_list(call)).cause(&[Fact::Scans]),
    members(&["Decorate"]).grant(Grant::Construct),
    // Autofac's `RegisterType` and `RegisterInstance`.
    texts(&["Type", "Instance"]).are(Role::PlainSetUp),
    // MEF.
    members(&["ComposeParts"]).cause(&[Fact::Scans]),
    types(&["AssemblyCatalog", "DirectoryCatalog"]).cause(&[Fact::Scans]),
]);
