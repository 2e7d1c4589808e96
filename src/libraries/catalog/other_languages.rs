//! The run-time libraries of F# and Visual Basic, which only compiled assemblies name.

use crate::{
    graph::Fact,
    libraries::{
        Role,
        table::{Library, is_compiled, members, namespaces},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["Microsoft.FSharp*", "Microsoft.VisualBasic*"]).are(Role::LanguageRuntime),
    namespaces(&["Microsoft.FSharp.Co*"]).are(Role::StoresValues),
    // F#'s `%A` prints any object by its properties.
    members(&["PrintFormat*"]).when(is_compiled).cause(&[Fact::Reads]),
]);
