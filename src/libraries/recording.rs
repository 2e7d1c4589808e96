//! What recording must know of outside code: where it observes the world, and where it keeps results.

use super::{Role, runtime};
use crate::{
    formats::probes::{Observation, Observation::*, Passes, Watch},
    graph::Name,
};

const CORE: &str = "System.Private.CoreLib";
const ASSEMBLY: &str = "System.Reflection.RuntimeAssembly";
const MODULE: &str = "System.Reflection.RuntimeModule";
const TYPE: &str = "System.RuntimeType";
const RESOURCES: &str = "System.Resources.ResourceManager";
const FOLDER_READER: &str = "System.IO.Enumeration.FileSystemEnumerator`1";
const SOCKETS: &str = "System.Net.Sockets";
const SOCKET: &str = "System.Net.Sockets.Socket";

/// The narrowest places that every public way leads through, in .NET 6 and later.
pub const WATCHES: &[Watch<&str>] = &[
    core("Microsoft.Win32.SafeHandles.SafeFileHandle", "Open", OpensFile, Passes::Text),
    core("System.IO.Strategies.FileStreamHelpers", "ValidateArguments", WritesFile, Passes::TextAndMode),
    core("System.IO.FileSystem", "CopyFile", OpensFile, Passes::Text),
    core("System.IO.FileSystem", "MoveFile", OpensFile, Passes::Text),
    // It tells a file's length.
    core("System.IO.FileInfo", ".ctor", OpensFile, Passes::Text),
    core("System.IO.DirectoryInfo", ".ctor", ChecksPath, Passes::Text),
    core("System.IO.File", "Exists", ChecksPath, Passes::Text),
    core("System.IO.File", "GetAttributes", ChecksPath, Passes::Text),
    core("System.IO.Directory", "Exists", ChecksPath, Passes::Text),
    optional(core("System.IO.Path", "Exists", ChecksPath, Passes::Text)),
    core(FOLDER_READER, "CreateDirectoryHandle", ListsFolder, Passes::Text),
    optional(core(FOLDER_READER, "CreateRelativeDirectoryHandle", ListsFolder, Passes::Text)),
    core("System.Environment", "GetEnvironmentVariable", ReadsVariable, Passes::Text),
    core("System.Environment", "GetEnvironmentVariables", ReadsAllVariables, Passes::Nothing),
    core(ASSEMBLY, "GetManifestResourceStream", ReadsResource, Passes::ThisAndText),
    core(ASSEMBLY, "GetManifestResourceInfo", ReadsResource, Passes::ThisAndText),
    core(ASSEMBLY, "GetManifestResourceNames", ListsResources, Passes::This),
    // A resource manager reads each translation once, so every lookup must be seen.
    core(RESOURCES, "GetString", ReadsTranslation, Passes::ThisTextAndCulture),
    core(RESOURCES, "GetObject", ReadsTranslation, Passes::ThisTextAndCulture),
    core(RESOURCES, "GetResourceSet", ReadsTranslation, Passes::This),
    core(TYPE, "GetMethodCandidates", ReflectsOnType, Passes::This),
    core(TYPE, "GetConstructorCandidates", ReflectsOnType, Passes::This),
    core(TYPE, "GetPropertyCandidates", ReflectsOnType, Passes::This),
    core(TYPE, "GetEventCandidates", ReflectsOnType, Passes::This),
    core(TYPE, "GetFieldCandidates", ReflectsOnType, Passes::This),
    core(TYPE, "GetNestedTypeCandidates", ReflectsOnType, Passes::This),
    core(TYPE, "GetField", ReflectsOnType, Passes::This),
    core(TYPE, "GetEvent", ReflectsOnType, Passes::This),
    core(TYPE, "GetNestedType", ReflectsOnType, Passes::This),
    core(TYPE, "GetInterfaceMap", ReflectsOnType, Passes::This),
    core(MODULE, "GetTypes", ScansAssembly, Passes::This),
    core(ASSEMBLY, "GetExportedTypes", ScansAssembly, Passes::This),
    core(ASSEMBLY, "get_DefinedTypes", ScansAssembly, Passes::This),
    core(ASSEMBLY, "GetReferencedAssemblies", ReadsCode, Passes::This),
    core("System.Reflection.RuntimeMethodInfo", "GetMethodBody", ReadsCode, Passes::This),
    core(ASSEMBLY, "GetType", FindsType, Passes::Text),
    core(MODULE, "GetType", FindsType, Passes::Text),
    core("System.Type", "GetType", FindsType, Passes::Text),
    core(ASSEMBLY, "GetName", DescribesAssembly, Passes::This),
    core(ASSEMBLY, "get_FullName", DescribesAssembly, Passes::This),
    core(ASSEMBLY, "GetCustomAttributes", DescribesAssembly, Passes::This),
    core(ASSEMBLY, "GetCustomAttributesData", DescribesAssembly, Passes::This),
    core(ASSEMBLY, "IsDefined", DescribesAssembly, Passes::This),
    watch(
        "System.Diagnostics.StackTrace",
        "System.Diagnostics.StackTraceSymbols",
        "GetSourceLineInfo",
        ReadsLineNumbers,
        Passes::Nothing,
    ),
    watch("System.Diagnostics.Process", "System.Diagnostics.Process", "Start", StartsProcess, Passes::Nothing),
    watch(SOCKETS, SOCKET, ".ctor", MakesSocket, Passes::This),
    // A pool keeps a connection for later tests, so every use must be seen.
    watch(SOCKETS, SOCKET, "Connect", UsesSocket, Passes::This),
    watch(SOCKETS, SOCKET, "ConnectAsync", UsesSocket, Passes::This),
    watch(SOCKETS, SOCKET, "Send", UsesSocket, Passes::This),
    watch(SOCKETS, SOCKET, "SendAsync", UsesSocket, Passes::This),
    watch(SOCKETS, SOCKET, "SendTo", UsesSocket, Passes::This),
    watch(SOCKETS, SOCKET, "SendToAsync", UsesSocket, Passes::This),
    optional(watch(SOCKETS, SOCKET, "SendAsyncForNetworkStream", UsesSocket, Passes::This)),
];

type Row = Watch<&'static str>;

const fn watch(
    assembly: &'static str,
    owner: &'static str,
    method: &'static str,
    observation: Observation,
    passes: Passes,
) -> Row {
    Watch { assembly, owner, method, observation, passes, is_optional: false }
}

const fn core(owner: &'static str, method: &'static str, observation: Observation, passes: Passes) -> Row {
    watch(CORE, owner, method, observation, passes)
}

const fn optional(watch: Row) -> Row {
    Watch { is_optional: true, ..watch }
}

pub fn is_class_library(namespace: &str) -> bool {
    ["System", "Microsoft.CodeAnalysis", "Microsoft.FSharp"].iter().any(|start| namespace.starts_with(start))
}

/// `name` is the simple name of an attribute class, or of an interface that one implements.
pub fn marks_test(name: &str) -> bool {
    Role::MarksTest.fits(name.strip_suffix("Attribute").unwrap_or(name))
}

/// Whether a test with this attribute has others run before it, and may use what they left.
pub fn names_prerequisites(attribute: &str) -> bool {
    attribute.starts_with("DependsOn")
}

/// Whether a test framework calls a method of this name on a test class or a fixture, with no attribute to say so.
pub fn is_lifecycle_method(name: &str) -> bool {
    name == ".ctor" || ["Dispose", "DisposeAsync", "InitializeAsync"].iter().any(|end| name.ends_with(end))
}

pub fn stores_through_address(owner: &str) -> bool {
    matches!(owner, "Interlocked" | "ImmutableInterlocked" | "LazyInitializer" | "Volatile")
}

/// Whether the method takes a way to compute a value, and uses it only if it does not have the value yet.
pub fn computes_once(method: &str) -> bool {
    ["GetOr", "AddOrUpdate", "Memoize", "EnsureInitialized"].iter().any(|start| method.starts_with(start))
}

/// Whether this is a dictionary whose `GetOrAdd` calls its delegate before it returns, or never.
pub fn memoizes_at_once(namespace: &str, name: &str) -> bool {
    namespace == "System.Collections.Concurrent" && name == "ConcurrentDictionary`2"
}

/// Whether the method makes an object whose fields hold what those of its receiver do.
pub fn copies_fields(method: &str) -> bool {
    method == "MemberwiseClone"
}

/// Whether the static members of this type give the comparer that a new dictionary takes.
pub fn gives_comparer(owner: &str) -> bool {
    owner == "StringComparer"
}

/// Whether the method looks for something that a cache or a pool may hold.
pub fn looks_up(method: &str) -> bool {
    ["TryGet", "Contains", "GetValue", "TryDequeue", "TryPop", "TryTake"].iter().any(|start| method.starts_with(start))
        || matches!(method.trim_end_matches("Async"), "Get" | "GetString" | "StringGet")
}

pub fn changes_receiver(method: &str) -> bool {
    method == "set_Item" || runtime::changes_receiver(method)
}

/// Whether the method sets something for the whole process.
pub fn sets_process_state(method: &str) -> bool {
    runtime::observers_of(Name::of(method.strip_prefix("set_").unwrap_or(method))).is_some()
}

pub fn may_start_work(namespace: &str, owner: &str) -> bool {
    const ONLY_SYNCHRONIZE: [&str; 4] = ["Interlocked", "Lock", "Monitor", "Volatile"];
    namespace.starts_with("System.Threading") && !ONLY_SYNCHRONIZE.contains(&owner) || owner.starts_with("Async")
}

/// Whether the method gives a server a handler, which then runs for each request and keeps nothing.
pub fn maps_route(namespace: &str, method: &str) -> bool {
    namespace.starts_with("Microsoft.AspNetCore") && method.starts_with("Map")
}

/// Whether code in this namespace may keep what it gets from a class that derives from one of its own.
pub fn may_keep_results(namespace: &str) -> bool {
    !is_class_library(namespace)
        || ["System.Text.Json", "System.ComponentModel"].iter().any(|it| namespace.starts_with(it))
}

/// Whether a package calls a method of this name for each request or message. Of any other it may keep the result.
pub fn is_called_each_time(method: &str) -> bool {
    const NAMES: [&str; 10] =
        ["Consume", "Dispose", "Equals", "Execute", "GetHashCode", "Handle", "Invoke", "Process", "Send", "ToString"];
    let own_name = method.rsplit('.').next().unwrap_or(method);
    NAMES.contains(&own_name.trim_end_matches("Async")) || own_name.starts_with("OnAction")
}

/// Whether a method that makes these calls fills a database only if it finds it empty.
pub fn seeds_database<'a>(calls: impl IntoIterator<Item = &'a str>) -> bool {
    let calls = Vec::from_iter(calls.into_iter().map(|name| name.trim_end_matches("Async")));
    calls.contains(&"SaveChanges") && calls.iter().any(|name| tells_emptiness(name) || *name == "EnsureCreated")
}

/// Whether a method that makes these calls may fill a collection only if it finds it empty. One that takes things out
/// too is working through a stack or a queue.
pub fn fills_if_empty<'a>(calls: impl IntoIterator<Item = &'a str>) -> bool {
    let calls = Vec::from_iter(calls);
    let takes_out = |name: &&str| ["Clear", "Dequeue", "Pop", "Remove"].iter().any(|start| name.starts_with(start));
    calls.iter().any(|name| tells_emptiness(name))
        && calls.iter().any(|name| matches!(*name, "Add" | "AddRange" | "TryAdd" | "set_Item"))
        && !calls.iter().any(takes_out)
}

fn tells_emptiness(method: &str) -> bool {
    matches!(method, "Any" | "Count" | "get_Count" | "get_IsEmpty")
}

/// Whether a class with this interface names a fixture that all classes of a collection get.
pub fn shares_fixture_with_collection(interface: &str) -> bool {
    interface.starts_with("ICollectionFixture")
}

pub fn joins_collection(attribute: &str) -> bool {
    attribute.contains("Collection")
}

pub fn arranges_collections(attribute: &str) -> bool {
    attribute == "CollectionBehaviorAttribute"
}

/// Whether a test framework reads this variable only to say in its report where the tests ran.
pub fn names_machine_or_user(variable: &str) -> bool {
    ["COMPUTERNAME", "HOST", "HOSTNAME", "LOGNAME", "NAME", "USER", "USERDOMAIN", "USERNAME"].contains(&variable)
}

/// Whether code that calls this could tell that it is being recorded.
pub fn may_notice_probes(owner: &str, method: &str) -> bool {
    owner == "GC" && method != "SuppressFinalize" && method != "KeepAlive"
        || matches!(method, "GetAssemblies" | "GetMethodBody" | "GetEnvironmentVariables" | "IsFlowSuppressed")
}

/// Whether a test that calls this may be measuring time, which probes take.
pub fn measures_time(owner: &str, method: &str) -> bool {
    owner == "Stopwatch" || matches!(method, "CancelAfter" | "WhenAny" | "SpinUntil")
}

/// Whether a failure with this message may come from probes: from their code, or from the time that they take.
pub fn may_blame_probes(message: &str) -> bool {
    const SIGNS: [&str; 6] =
        ["invalidprogram", "badimageformat", "timed out", "timeout", "exceeds maximum", "insufficientexecutionstack"];
    let message = message.to_lowercase();
    SIGNS.iter().any(|sign| message.contains(sign))
}
