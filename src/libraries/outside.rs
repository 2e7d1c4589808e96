//! What is known of outside base types, attributes and namespaces. Anything unknown is assumed to do the most.

use crate::graph::{Name, names};

/// Which members of a type outside code can call, given one of the type's outside bases. Overrides aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callbacks {
    Only(&'static [Name]),
    /// `Handle`, for a message of the first type argument.
    Message,
    AnyPublic,
}

pub fn callbacks(base: &str) -> Callbacks {
    Callbacks::Only(match base {
        "IDisposable" => names!["Dispose"],
        "IAsyncDisposable" => names!["DisposeAsync"],
        "IAsyncLifetime" => names!["InitializeAsync", "DisposeAsync"],
        "IEquatable" => names!["Equals"],
        "IComparable" => names!["CompareTo"],
        "IComparer" => names!["Compare"],
        "IEqualityComparer" => names!["Equals", "GetHashCode"],
        "ICloneable" => names!["Clone"],
        "IFormattable" | "ISpanFormattable" | "IUtf8SpanFormattable" => names!["ToString", "TryFormat"],
        "IEnumerable" => names!["GetEnumerator"],
        "IAsyncEnumerable" => names!["GetAsyncEnumerator"],
        "IEnumerator" => names!["MoveNext", "Current", "Reset", "Dispose"],
        "IReadOnlyCollection" | "IReadOnlyList" => names!["GetEnumerator", "Count", "this[]"],
        "ICollection" | "IList" => names![
            "GetEnumerator",
            "Count",
            "this[]",
            "Add",
            "Clear",
            "Contains",
            "CopyTo",
            "Remove",
            "IsReadOnly",
            "IndexOf",
            "Insert",
            "RemoveAt",
            "IsFixedSize",
            "IsSynchronized",
            "SyncRoot",
        ],
        "INotifyPropertyChanged" => names!["PropertyChanged"],
        "INotifyPropertyChanging" => names!["PropertyChanging"],
        "IHostedService" => names!["StartAsync", "StopAsync"],
        "IProgress" => names!["Report"],
        "IRequestHandler"
        | "INotificationHandler"
        | "IStreamRequestHandler"
        | "ICommandHandler"
        | "IQueryHandler"
        | "IStreamCommandHandler"
        | "IStreamQueryHandler"
        | "IPipelineBehavior"
        | "IStreamPipelineBehavior"
        | "IRequestExceptionHandler"
        | "NotificationHandler"
        | "RequestHandler"
        | "AsyncRequestHandler"
        | "DomainResultHandler" => return Callbacks::Message,
        "Object"
        | "ValueType"
        | "Enum"
        | "MulticastDelegate"
        | "EventArgs"
        | "Attribute"
        | "List"
        | "Dictionary"
        | "HashSet"
        | "Collection"
        | "ReadOnlyCollection"
        | "ObservableCollection"
        | "KeyedCollection"
        | "Stream"
        | "MemoryStream"
        | "TextWriter"
        | "TextReader"
        | "StringWriter"
        | "Comparer"
        | "EqualityComparer"
        | "StringComparer"
        | "TimeProvider"
        | "HttpMessageHandler"
        | "DelegatingHandler"
        | "HttpClientHandler"
        | "JsonConverter"
        | "JsonConverterFactory"
        | "TypeConverter"
        | "MemoryManager"
        | "BackgroundService"
        | "ControllerBase"
        | "Controller"
        | "AbstractValidator"
        | "WebApplicationFactory"
        | "IClassFixture"
        | "ICollectionFixture"
        | "TheoryData"
        | "IRequest"
        | "IBaseRequest"
        | "INotification"
        | "IQuery"
        | "IStreamRequest"
        | "Command"
        | "RootCommand"
        | "AsyncCommand"
        | "Option"
        | "Argument"
        | "ExpressionVisitor"
        | "Migration"
        | "ModelSnapshot"
        | "Byte"
        | "Int16"
        | "Int32"
        | "Int64" => &[],
        _ if base.ends_with("Exception") || base.ends_with("EventArgs") => &[],
        _ => return Callbacks::AnyPublic,
    })
}

/// Whether an attribute only informs the compiler, an analyzer or a generator that calls nothing of the repository.
pub fn is_inert_attribute(name: &str) -> bool {
    matches!(
        name,
        "Obsolete"
            | "MethodImpl"
            | "SuppressMessage"
            | "UnconditionalSuppressMessage"
            | "Pure"
            | "DoesNotReturn"
            | "EditorBrowsable"
            | "ExcludeFromCodeCoverage"
            | "Conditional"
            | "SkipLocalsInit"
            | "UnscopedRef"
            | "StackTraceHidden"
            | "OverloadResolutionPriority"
            | "GeneratedCode"
            | "CompilerGenerated"
            | "GeneratedRegex"
            | "LoggerMessage"
            | "LibraryImport"
            | "DllImport"
            | "UnsafeAccessor"
            | "CLSCompliant"
            | "Experimental"
            | "SetsRequiredMembers"
            | "StructLayout"
            | "Serializable"
            | "Flags"
            | "AttributeUsage"
            | "ThreadStatic"
            | "IndexerName"
            | "PublicAPI"
            | "UsedImplicitly"
            | "AllowNull"
            | "DisallowNull"
            | "Extension"
            | "IsReadOnly"
            | "IsByRefLike"
            | "DefaultMember"
            | "AsyncStateMachine"
            | "IteratorStateMachine"
            | "AsyncIteratorStateMachine"
            | "PreserveBaseOverrides"
            | "DynamicallyAccessedMembers"
            | "DynamicDependency"
            | "NonAction"
            | "MarshalAs"
    ) || ["Debugger", "NotNull", "MaybeNull", "MemberNotNull", "Requires", "SupportedOS", "UnsupportedOS", "Nullable"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// Whether the vocabulary covers what this namespace does with the objects that it is given.
pub fn is_familiar_namespace(namespace: &str) -> bool {
    let within =
        |root: &&str| namespace.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let reflective =
        ["System.Windows", "System.Web", "System.ServiceModel", "System.Linq.Dynamic", "System.Configuration"];
    let familiar = [
        "System",
        "Xunit",
        "NUnit",
        "TUnit",
        "Microsoft.VisualStudio.TestTools",
        "Microsoft.Extensions",
        "Microsoft.AspNetCore",
        "Microsoft.Win32",
        "Microsoft.Net.Http",
        "Microsoft.CodeAnalysis",
        "Moq",
        "NSubstitute",
        "FakeItEasy",
        "FluentAssertions",
        "AwesomeAssertions",
        "Shouldly",
        "Newtonsoft.Json",
        "MediatR",
        "Mediator",
        "FluentValidation",
        "JetBrains.Annotations",
        "AutoFixture",
        "Microsoft.EntityFrameworkCore",
        "Microsoft.Data",
        "Microsoft.IdentityModel",
        "Spectre.Console",
    ];
    familiar.iter().any(within) && !reflective.iter().any(within)
}
