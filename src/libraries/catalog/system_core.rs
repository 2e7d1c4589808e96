//! The class library: basic types, delegates, tasks, guards, and the attributes that speak to compilers and tools.

use crate::{
    graph::{Fact, Name, names, unit::Grant},
    libraries::{
        Callbacks, Role,
        table::{Library, any_member_of, attributes, members, namespaces, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["System", "Microsoft.Win32"]).are(Role::Familiar),
    namespaces(&["System.Windows", "System.Web", "System.ServiceModel", "System.Linq.Dynamic", "System.Configuration"])
        .are(Role::Reflective),
    namespaces(&["System.Runtime.CompilerServices*", "System.Threading*", "System.Buffers*"]).are(Role::StoresValues),
    texts(&["Microsoft"]).are(Role::SharedRoot),
    types(&["Math", "Console", "Enum", "Convert", "Debug", "Environment", "Guid", "System"])
        .are(Role::CommonStaticClass),
    // Bases.
    types(&["IDisposable"]).call_back(Callbacks::Only(names!["Dispose"])),
    types(&["IAsyncDisposable"]).call_back(Callbacks::Only(names!["DisposeAsync"])),
    types(&["IEquatable"]).call_back(Callbacks::Only(names!["Equals"])),
    types(&["IComparable"]).call_back(Callbacks::Only(names!["CompareTo"])),
    types(&["ICloneable"]).call_back(Callbacks::Only(names!["Clone"])),
    types(&["IFormattable", "ISpanFormattable", "IUtf8SpanFormattable"])
        .call_back(Callbacks::Only(names!["ToString", "TryFormat"])),
    types(&["INotifyPropertyChanged"]).call_back(Callbacks::Only(names!["PropertyChanged"])),
    types(&["INotifyPropertyChanging"]).call_back(Callbacks::Only(names!["PropertyChanging"])),
    types(&["IProgress"]).call_back(Callbacks::Only(names!["Report"])),
    types(&[
        "Object",
        "ValueType",
        "Enum",
        "MulticastDelegate",
        "Attribute",
        "TimeProvider",
        "MemoryManager",
        "ExpressionVisitor",
        "Byte",
        "Int16",
        "Int32",
        "Int64",
        "*Exception",
        "*EventArgs",
    ])
    .call_only_overrides(),
    // Generic code.
    types(&[
        "Tuple",
        "ValueTuple",
        "Nullable",
        "Task",
        "ValueTask",
        "TaskCompletionSource",
        "Func",
        "Action",
        "Predicate",
        "Expression",
        "EventHandler",
        "WeakReference",
        "AsyncLocal",
        "ThreadLocal",
        "Progress",
        "IProgress",
        "IEquatable",
        "IComparable",
        "IObservable",
        "IObserver",
    ])
    .grant(Grant::Mention),
    types(&["Task", "ValueTask"]).are(Role::Awaitable),
    types(&["Lazy"]).grant(Grant::Construct),
    any_member_of(&["Unsafe", "MemoryMarshal", "Task", "ValueTask", "Enum", "RuntimeHelpers", "Interlocked"])
        .grant(Grant::Mention),
    members(&["FromResult", "Equals"]).grant(Grant::Mention),
    members(&["As"]).on(&["Unsafe"]).grant(Grant::Construct),
    members(&["EnsureInitialized"]).are(Role::CreatesFirstArgument),
    // Guards put the text of their arguments in their messages.
    members(&["ThrowIf*"]).cause_only(&[Fact::QuotesArguments]),
    any_member_of(&["Debug", "Trace"]).cause_only(&[Fact::QuotesArguments]),
    members(&["IndexOf", "LastIndexOf", "Split", "Substring", "Match"]).are(Role::CutsText),
    types(&["StringBuilder", "UriBuilder", "BlobBuilder", "DbConnectionStringBuilder"]).are(Role::NoHost),
    types(&["List", "LinkedList", "ConcurrentDictionary", "NameValueCollection", "Activity"]).are(Role::NoHost),
    // `AddOrUpdate`, and the `Add` methods of a linked list.
    texts(&["OrUpdate", "First", "Last", "Before", "After"]).are(Role::PlainSetUp),
    // `AddDays` and the like.
    texts(&["Days", "Hours", "Minutes", "Seconds", "Milliseconds", "Months", "Years", "Ticks"]).are(Role::PlainSetUp),
    members(&["Main", "Deconstruct"]).are(Role::CalledByConvention),
    // The members of a custom marshaller.
    members(&["Free"]).are(Role::CalledByConvention),
    members(&["*Managed", "*Unmanaged"])
        .when(|member| member.name.contains("To") || member.name.starts_with("From"))
        .are(Role::CalledByConvention),
    // Stack traces.
    members(&["GetFileLineNumber"]).cause(&[Fact::ReadsLineNumber]),
    members(&["StackTrace"]).cause(&[Fact::TakesStackTrace]),
    // Attributes.
    attributes(&[
        "Obsolete",
        "MethodImpl",
        "SuppressMessage",
        "UnconditionalSuppressMessage",
        "Pure",
        "DoesNotReturn",
        "EditorBrowsable",
        "ExcludeFromCodeCoverage",
        "Conditional",
        "SkipLocalsInit",
        "UnscopedRef",
        "StackTraceHidden",
        "OverloadResolutionPriority",
        "GeneratedCode",
        "CompilerGenerated",
        "GeneratedRegex",
        "LibraryImport",
        "DllImport",
        "UnsafeAccessor",
        "CLSCompliant",
        "Experimental",
        "SetsRequiredMembers",
        "StructLayout",
        "Flags",
        "AttributeUsage",
        "ThreadStatic",
        "IndexerName",
        "AllowNull",
        "DisallowNull",
        "Extension",
        "IsReadOnly",
        "IsByRefLike",
        "DefaultMember",
        "AsyncStateMachine",
        "IteratorStateMachine",
        "AsyncIteratorStateMachine",
        "PreserveBaseOverrides",
        "DynamicallyAccessedMembers",
        "DynamicDependency",
        "MarshalAs",
        "Debugger*",
        "NotNull*",
        "MaybeNull*",
        "MemberNotNull*",
        "Requires*",
        "SupportedOS*",
        "UnsupportedOS*",
        "Nullable*",
    ])
    .are(Role::Inert),
    attributes(&["StructLayout"]).are(Role::ShapesInstances),
    attributes(&["GeneratedRegex", "LibraryImport"]).are(Role::SelfContainedGenerator),
    attributes(&["SuppressMessage", "ComVisible", "Guid", "CLSCompliant", "ExcludeFromCodeCoverage"])
        .are(Role::DescribesAssembly),
    attributes(&["Assembly*"]).when(|attribute| attribute.name != "AssemblyVersion").are(Role::DescribesAssembly),
]);

/// Built-in types in groups, such that no implicit conversion leads out of a group. The numbers come first.
pub const CONVERSION_GROUPS: &[&[Name]] = &[
    names![
        "Int32", "Int64", "Int16", "UInt32", "UInt64", "UInt16", "Byte", "SByte", "Double", "Single", "Decimal",
        "Char", "Number"
    ],
    names!["String"],
    names!["Boolean"],
    names!["DateTime", "DateTimeOffset"],
    names!["TimeSpan"],
    names!["DateOnly"],
    names!["TimeOnly"],
    names!["Guid"],
];
