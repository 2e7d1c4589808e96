//! The class library: starting programs, and loading assemblies from a path.

use crate::{
    graph::Fact,
    libraries::table::{Library, members, types},
};

/// A program that is started may read any file.
pub const LAUNCH: &[Fact] = &[Fact::Launches, Fact::LeavesOutput];
const LOAD: &[Fact] = &[Fact::Launches, Fact::LeavesOutput, Fact::Scans];

pub const LIBRARY: Library = Library::of(&[
    members(&["Start"]).on(&["Process"]).cause(LAUNCH),
    types(&["ProcessStartInfo", "StartInfo"]).cause(LAUNCH),
    members(&["LoadFrom", "LoadFile", "UnsafeLoadFrom"]).on(&["Assembly"]).cause(LOAD),
    members(&["LoadFromAssemblyPath", "ExecuteAssembly"]).cause(LOAD),
    members(&["EntryPoint"]).cause(&[Fact::Hosts, Fact::RunsAnyCommand]),
    members(&["GetCommandLineArgs"]).cause(&[Fact::RunsAnyCommand]),
]);
