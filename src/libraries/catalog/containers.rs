//! Other containers: Scrutor, Autofac and MEF.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Form, Reference, Role,
        table::{Library, has_empty_argument_list, members, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    // Scrutor.
    members(&["Scan"]).when(may_configure_scan).cause(&[Fact::Scans]),
    members(&["Decorate"]).grant(Grant::Construct),
    // Autofac's `RegisterType` and `RegisterInstance`.
    texts(&["Type", "Instance"]).are(Role::PlainSetUp),
    // MEF.
    members(&["ComposeParts"]).cause(&[Fact::Scans]),
    types(&["AssemblyCatalog", "DirectoryCatalog"]).cause(&[Fact::Scans]),
]);

/// Scrutor's `Scan` takes a delegate, and extends a collection of services.
fn may_configure_scan(call: &Reference) -> bool {
    let Form::Written { argument_list, .. } = call.form else { return !has_empty_argument_list(call) };
    let is_on_services = super::unknown::may_be_host(call.receiver);
    argument_list.contains("=>")
        || argument_list.contains("delegate")
        || is_on_services && !has_empty_argument_list(call)
}
