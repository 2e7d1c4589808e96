//! What outside generic code does with the types that it is given.

use crate::graph::unit::Grant;

/// What an outside generic method, or one that takes a `Type`, does with the type.
pub fn method_grant(receiver: &str, name: &str) -> Grant {
    match name {
        "Of" | "Get" if receiver == "Mock" => Grant::Mock,
        "For" if receiver == "Substitute" => Grant::Mock,
        "Fake" if receiver == "A" => Grant::Mock,
        "As" if receiver == "Unsafe" => Grant::Construct,
        "GetUninitializedObject" | "RunClassConstructor" => Grant::Construct,
        "CreateMap" | "Map" | "Adapt" | "ProjectTo" | "ProjectToType" | "NewConfig" | "MapHub" | "MapGrpcService"
        | "AddGrpc" | "UseStartup" | "UseMiddleware" | "AddType" | "AddQueryType" | "AddMutationType" | "Import" => {
            Grant::Invoke
        }
        "ForPartsOf"
        | "AddSingleton"
        | "AddScoped"
        | "AddTransient"
        | "AddKeyedSingleton"
        | "AddKeyedScoped"
        | "AddKeyedTransient"
        | "TryAddSingleton"
        | "TryAddScoped"
        | "TryAddTransient"
        | "AddHostedService"
        | "Decorate"
        | "Singleton"
        | "Scoped"
        | "Transient"
        | "GetService"
        | "GetServices"
        | "GetRequiredService"
        | "GetKeyedService"
        | "GetRequiredKeyedService" => Grant::Construct,
        _ if matches!(
            receiver,
            "Assert"
                | "It"
                | "Arg"
                | "Unsafe"
                | "MemoryMarshal"
                | "Array"
                | "Enumerable"
                | "Task"
                | "ValueTask"
                | "Enum"
                | "Is"
                | "Throws"
                | "RuntimeHelpers"
                | "Interlocked"
        ) && !name.contains("Equivalent") =>
        {
            Grant::Mention
        }
        "OfType"
        | "Cast"
        | "Empty"
        | "IsAny"
        | "Throw"
        | "ThrowAsync"
        | "ThrowExactly"
        | "ThrowExactlyAsync"
        | "NotThrow"
        | "BeOfType"
        | "BeAssignableTo"
        | "AllBeOfType"
        | "ShouldBeOfType"
        | "ShouldThrow"
        | "ShouldBeAssignableTo"
        | "CreateLogger"
        | "Select"
        | "SelectMany"
        | "ToList"
        | "ToArray"
        | "AsSpan"
        | "AsMemory"
        | "FromResult"
        | "IsAssignableFrom"
        | "IsAssignableTo"
        | "IsSubclassOf"
        | "IsInstanceOfType"
        | "Equals"
        | "RemoveAll"
        | "Callback"
        | "Returns"
        | "ReturnsAsync"
        | "Setup"
        | "RegisterServicesFromAssemblyContaining"
        | "AddValidatorsFromAssemblyContaining" => Grant::Mention,
        _ => Grant::Reflect,
    }
}

/// The same for a type parameter that is passed on. The caller's own class, or one that it reads data with, may have
/// a method that is named like one of LINQ's.
pub fn forwarded_grant(receiver: &str, name: &str) -> Grant {
    match method_grant(receiver, name) {
        Grant::Mention if receiver.is_empty() || matches!(name, "Select" | "ToList" | "ToArray" | "Setup") => {
            Grant::Reflect
        }
        grant => grant,
    }
}

/// What an outside generic type does with its type arguments.
pub fn type_grant(name: &str) -> Grant {
    match name {
        "Mock" => Grant::Mock,
        "Lazy" => Grant::Construct,
        "IValidator" | "IRequestHandler" | "INotificationHandler" | "ICommandHandler" | "IQueryHandler" => {
            Grant::Request
        }
        "List"
        | "IList"
        | "IReadOnlyList"
        | "Collection"
        | "ICollection"
        | "IReadOnlyCollection"
        | "ReadOnlyCollection"
        | "ObservableCollection"
        | "KeyedCollection"
        | "Dictionary"
        | "IDictionary"
        | "IReadOnlyDictionary"
        | "ReadOnlyDictionary"
        | "SortedDictionary"
        | "SortedList"
        | "SortedSet"
        | "HashSet"
        | "ISet"
        | "Queue"
        | "Stack"
        | "PriorityQueue"
        | "LinkedList"
        | "ConcurrentDictionary"
        | "ConcurrentQueue"
        | "ConcurrentBag"
        | "ConcurrentStack"
        | "BlockingCollection"
        | "ImmutableArray"
        | "ImmutableList"
        | "ImmutableDictionary"
        | "ImmutableHashSet"
        | "FrozenDictionary"
        | "IEnumerable"
        | "IEnumerator"
        | "IAsyncEnumerable"
        | "IAsyncEnumerator"
        | "IGrouping"
        | "KeyValuePair"
        | "Tuple"
        | "ValueTuple"
        | "Nullable"
        | "Task"
        | "ValueTask"
        | "TaskCompletionSource"
        | "Func"
        | "Action"
        | "Predicate"
        | "Expression"
        | "EventHandler"
        | "Span"
        | "ReadOnlySpan"
        | "Memory"
        | "ReadOnlyMemory"
        | "ArraySegment"
        | "ArrayPool"
        | "WeakReference"
        | "AsyncLocal"
        | "ThreadLocal"
        | "Progress"
        | "IProgress"
        | "IEquatable"
        | "IComparable"
        | "IComparer"
        | "Comparer"
        | "IEqualityComparer"
        | "EqualityComparer"
        | "IObservable"
        | "IObserver"
        | "ILogger"
        | "Logger"
        | "NullLogger"
        | "TheoryData"
        | "ActionResult"
        | "AbstractValidator"
        | "InlineValidator"
        | "IRequest"
        | "ICommand"
        | "IQuery"
        | "IStreamRequest"
        | "IPipelineBehavior"
        | "DomainResultHandler"
        | "NotificationHandler" => Grant::Mention,
        _ => Grant::Reflect,
    }
}
