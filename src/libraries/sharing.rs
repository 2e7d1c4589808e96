//! What outside types do with the objects that they hold: which keep them, and which calls leave them as they are.

use crate::graph::{Name, names};

/// Whether it may hold a container's singletons.
pub fn is_container(ty: Name) -> bool {
    const CONTAINERS: &[Name] = names![
        "Container",
        "IContainer",
        "IHost",
        "IKernel",
        "ILifetimeScope",
        "IServiceProvider",
        "IServiceScopeFactory",
        "IUnityContainer",
        "IWebHost",
        "IWindsorContainer",
        "ServiceProvider",
        "TestServer",
        "WebApplication",
        "WebApplicationFactory",
    ];
    CONTAINERS.contains(&ty)
}

pub fn registers_singleton(method: Name) -> bool {
    const METHODS: &[Name] = names![
        "AddKeyedSingleton",
        "AddSingleton",
        "InSingletonScope",
        "RegisterInstance",
        "RegisterSingleton",
        "SingleInstance",
        "Singleton",
        "TryAddKeyedSingleton",
        "TryAddSingleton",
        "WithSingletonLifetime",
    ];
    METHODS.contains(&method)
}

/// Whether a class that derives from it holds objects of its type arguments.
pub fn is_collection(ty: Name) -> bool {
    const COLLECTIONS: &[Name] = names![
        "Collection",
        "ConcurrentBag",
        "ConcurrentDictionary",
        "ConcurrentQueue",
        "Dictionary",
        "HashSet",
        "KeyedCollection",
        "LinkedList",
        "List",
        "ObservableCollection",
        "Queue",
        "SortedDictionary",
        "SortedList",
        "SortedSet",
        "Stack",
    ];
    COLLECTIONS.contains(&ty)
}

/// Whether its type arguments say only what it takes, gives or stands for. A table's rows are read anew from the database.
pub fn holds_no_type_argument(ty: Name) -> bool {
    names!["DbContextOptions", "DbSet", "ILogger", "IQueryable", "IValidator"].contains(&ty) || is_delegate(ty)
}

fn is_delegate(ty: Name) -> bool {
    names!["Action", "Comparison", "EventHandler", "Expression", "Func", "Predicate"].contains(&ty)
}

/// Whether no call on an object of this type changes what a later call gives.
pub fn keeps_no_state(ty: Name) -> bool {
    const TYPES: &[Name] = names![
        "ArrayPool",
        "Assembly",
        "Boolean",
        "Byte",
        "Char",
        "CompareInfo",
        "CompositeFormat",
        "ConstructorInfo",
        "CultureInfo",
        "DateOnly",
        "DateTime",
        "DateTimeOffset",
        "Decimal",
        "Double",
        "Encoding",
        "FieldInfo",
        "FrozenDictionary",
        "FrozenSet",
        "Guid",
        "IComparer",
        "IEnumerable",
        "IEqualityComparer",
        "IFormatProvider",
        "ILogger",
        "ILoggerFactory",
        "IReadOnlyCollection",
        "IReadOnlyDictionary",
        "IReadOnlyList",
        "IReadOnlySet",
        "ImmutableArray",
        "ImmutableDictionary",
        "ImmutableHashSet",
        "ImmutableList",
        "Int16",
        "Int32",
        "Int64",
        "Lock",
        "Logger",
        "MethodInfo",
        "Object",
        "ObjectPool",
        "PropertyInfo",
        "ReadOnlyMemory",
        "ReadOnlySpan",
        "Regex",
        "ResourceManager",
        "SearchValues",
        "SemaphoreSlim",
        "Single",
        "String",
        "StringComparer",
        "TextInfo",
        "TimeOnly",
        "TimeSpan",
        "TimeZoneInfo",
        "Type",
        "UInt16",
        "UInt32",
        "UInt64",
        "Uri",
        "Version",
    ];
    TYPES.contains(&ty) || is_delegate(ty)
}

/// Whether an outside method of this name leaves its object as it is.
pub fn only_reads(method: Name) -> bool {
    const METHODS: &[Name] = names![
        "Aggregate",
        "All",
        "Any",
        "AsEnumerable",
        "AsMemory",
        "AsReadOnly",
        "AsSpan",
        "BinarySearch",
        "Cast",
        "Clone",
        "CompareTo",
        "Concat",
        "ConfigureAwait",
        "Contains",
        "ContainsKey",
        "ContainsValue",
        "CopyTo",
        "Count",
        "Distinct",
        "ElementAt",
        "EndsWith",
        "Equals",
        "Except",
        "Exists",
        "Find",
        "FindAll",
        "FindIndex",
        "First",
        "FirstOrDefault",
        "GetEnumerator",
        "GetHashCode",
        "GetLength",
        "GetRequiredService",
        "GetService",
        "GetType",
        "GetValueOrDefault",
        "GroupBy",
        "HasFlag",
        "IndexOf",
        "Intersect",
        "Last",
        "LastIndexOf",
        "LastOrDefault",
        "Max",
        "Min",
        "OfType",
        "OrderBy",
        "OrderByDescending",
        "Peek",
        "Select",
        "SelectMany",
        "SequenceEqual",
        "Should",
        "Single",
        "SingleOrDefault",
        "Skip",
        "Slice",
        "StartsWith",
        "Sum",
        "Take",
        "ToArray",
        "ToDictionary",
        "ToHashSet",
        "ToList",
        "ToString",
        "TryGetValue",
        "TryPeek",
        "Union",
        "Where",
        "Zip",
    ];
    METHODS.contains(&method)
}

/// The place of the argument that a call writes into, though it is not passed by reference.
pub fn changed_argument(receiver: &str, method: &str, arguments: usize) -> Option<usize> {
    match (receiver, method) {
        (_, "CopyTo" | "TryCopyTo" | "Shuffle" | "NextBytes") => Some(0),
        ("Array" | "RandomNumberGenerator", "Clear" | "Fill" | "Reverse" | "Sort") => Some(0),
        ("Array" | "Buffer", "BlockCopy" | "ConstrainedCopy" | "Copy") => Some(arguments / 2),
        _ => None,
    }
}
