//! Packages that read compiled method bodies.

use crate::{
    graph::Fact,
    libraries::table::{Library, members, types},
};

pub const LIBRARY: Library = Library::of(&[
    // NetArchTest.
    members(&["InAssembly", "InAssemblies", "InCurrentDomain"]).cause(&[Fact::ReadsBodies]),
    members(&["InNamespace", "FromFile", "FromPath"]).on(&["Types"]).cause(&[Fact::ReadsBodies]),
    // ArchUnitNET.
    types(&["ArchLoader"]).cause(&[Fact::ReadsBodies]),
    // Mono.Cecil.
    members(&["ReadAssembly", "ReadModule"]).cause(&[Fact::ReadsBodies]),
    types(&["AssemblyDefinition", "ModuleDefinition"]).cause(&[Fact::ReadsBodies]),
]);
