use bitflags::bitflags;
use serde::{Deserialize, Serialize};

/// What code outside the repository does once it is called. Each fact is a node that tests can reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts(u32);

bitflags! {
    impl Facts: u32 {
        /// Reads the properties of objects that it is given.
        const READS = 1;
        /// Sets the properties of objects that it is given, creating their values.
        const FILLS = 1 << 1;
        /// Lists methods, or finds one by a name that is not a constant.
        const LISTS_METHODS = 1 << 2;
        /// Holds the `Type` of some object.
        const TAKES_TYPE = 1 << 3;
        /// Finds types in assemblies.
        const SCANS = 1 << 4;
        /// Sets up a package that may find types by their bases, attributes or names.
        const SETS_UP_PACKAGE = 1 << 5;
        const READS_ASSEMBLY = 1 << 6;
        const READS_BODIES = 1 << 7;
        /// Runs a program's entry point in this process.
        const HOSTS = 1 << 8;
        /// Starts a process, or loads an assembly from a path.
        const LAUNCHES = 1 << 9;
        const LEAVES_OUTPUT = 1 << 10;
        const LISTS_FILES = 1 << 11;
        const MOCKS_CALL_BASE = 1 << 12;
        const MOCKS_RESULTS = 1 << 13;
        const MEDIATES = 1 << 14;
        const FINDS_VALIDATORS = 1 << 15;
        const FINDS_ENTITY_CONFIGURATIONS = 1 << 16;
        const FINDS_CONTROLLERS = 1 << 17;
        const REQUESTS = 1 << 18;
        const REQUESTS_ANY_ROUTE = 1 << 19;
        /// Can answer a request from another route.
        const REROUTES = 1 << 20;
        /// May hand its arguments to a command-line parser.
        const PARSES_COMMAND = 1 << 21;
        const RUNS_ANY_COMMAND = 1 << 22;
        /// Captures the text of its arguments.
        const QUOTES_ARGUMENTS = 1 << 23;
        /// Renders Razor views, pages or components that it finds by name.
        const RENDERS_VIEWS = 1 << 24;
        /// Follows from `LISTS_METHODS` and `TAKES_TYPE`.
        const LISTS_METHODS_OF_OBJECTS = 1 << 25;
        /// Creates an object from a `Type`.
        const ACTIVATES = 1 << 26;
        /// Follows from `ACTIVATES` and `TAKES_TYPE`.
        const ACTIVATES_TYPES_OF_OBJECTS = 1 << 27;
        /// Cuts the last folder off a path.
        const SHORTENS_PATH = 1 << 28;
        /// Has the absolute path of the output folder, or of something in it.
        const LOCATES_OUTPUT = 1 << 29;
        /// Holds the `Type` of a property, field or parameter.
        const TAKES_MEMBER_TYPE = 1 << 30;
        /// Holds the `Type` that a method takes or returns, or that is an argument or the element of another.
        const TAKES_SIGNATURE_TYPE = 1 << 31;
    }
}

impl Facts {
    /// The node of the tests that reach both.
    pub const ACTIVATES_SIGNATURE_TYPES: Self = Self::ACTIVATES.union(Self::TAKES_SIGNATURE_TYPE);
    /// The node of the tests that reach code which reflects on a type parameter.
    pub const REFLECTS_TYPE_PARAMETERS: Self = Self::ACTIVATES.union(Self::FILLS);
}
