//! The class library: starting programs, and loading assemblies from a path.

use crate::{
    graph::Fact,
    libraries::{
        Form, Reference, Role,
        table::{Library, members, types},
    },
};

/// A program that is started may read any file.
pub const LAUNCH: &[Fact] = &[Fact::Launches, Fact::LeavesOutput];
const LOAD: &[Fact] = &[Fact::Launches, Fact::LeavesOutput, Fact::Scans];
/// Like loading by name, this runs nothing. The calls that then find types or an entry point have their own rows.
const LOAD_FROM_OUTPUT: &[Fact] = &[Fact::LoadsAssembly, Fact::ReadsAssembly, Fact::UsesUnknownCode];

pub const LIBRARY: Library = Library::of(&[
    members(&["Start"]).on(&["Process"]).cause(LAUNCH),
    types(&["ProcessStartInfo", "StartInfo"]).cause(LAUNCH),
    members(&["LoadFrom", "LoadFile", "UnsafeLoadFrom"]).on(&["Assembly"]).when(may_leave_output).cause(LOAD),
    members(&["LoadFromAssemblyPath"]).when(may_leave_output).cause(LOAD),
    members(&["LoadFrom", "LoadFile", "UnsafeLoadFrom"]).on(&["Assembly"]).cause(LOAD_FROM_OUTPUT),
    members(&["LoadFromAssemblyPath"]).cause_only(LOAD_FROM_OUTPUT),
    members(&["LoadFromAssemblyPath"]).are(Role::LoadsFromPath),
    members(&["ResolveAssemblyToPath"]).are(Role::ResolvesDependency),
    members(&["ResolveAssemblyToPath"]).cause_only(LOAD_FROM_OUTPUT),
    members(&["Load", "LoadFrom", "LoadFile", "UnsafeLoadFrom"]).on(&["Assembly"]).are(Role::GivesAssembly),
    members(&["LoadFromAssemblyPath", "LoadFromAssemblyName", "LoadFromStream"]).are(Role::GivesAssembly),
    members(&["*Assembly", "*Assemblies"]).are(Role::GivesAssembly),
    members(&["ExecuteAssembly"]).cause(LOAD),
    members(&["EntryPoint"]).cause(&[Fact::Hosts, Fact::RunsAnyCommand]),
    members(&["GetCommandLineArgs"]).cause(&[Fact::RunsAnyCommand]),
]);

/// False only for the output folder joined with one string that is the name of a .dll.
fn may_leave_output(call: &Reference) -> bool {
    let Form::Written { argument_list, .. } = call.form else { return true };
    let Some((folder, name)) = argument_list.split_once(',') else { return true };
    let is_output = folder.contains("Path.Combine(") && folder.ends_with(".BaseDirectory");
    let is_file_name = name.trim_end_matches(')').ends_with(".dll\"") && !name.contains([',', '/', '\\', '+']);
    !(is_output && is_file_name)
}
