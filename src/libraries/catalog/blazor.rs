//! Blazor.

use crate::{
    graph::Fact,
    libraries::{
        Role,
        table::{Library, is_compiled, members, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    members(&["MapRazorComponents", "AddServerSideBlazor"]).cause(&[Fact::RendersViews]),
    // Compiled markup names the router, which finds its pages by a scan, and builds its output with `Add` methods.
    types(&["Router"]).when(is_compiled).cause(&[Fact::Scans]),
    types(&["RenderTreeBuilder"]).are(Role::NoHost),
]);
