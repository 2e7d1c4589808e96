//! The parts that outside names play in the general rules.

/// A general rule asks whether a name has a role, and each library's table says which of its names do.
///
/// [`Role::fits`] and [`Role::fits_member`] take text. [`Role::fits_name`] takes a hashed name and [`Role::names`]
/// lists names, so the rows of a role that is asked in those ways must have no `*`, receiver or condition. Such roles
/// say "whole names" below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    // Namespaces and packages.
    /// The tables cover what this namespace does with the objects that it is given.
    Familiar,
    /// An exception to `Familiar`: this part of a familiar namespace reflects in ways that no table lists.
    Reflective,
    /// Familiar in a compiled assembly: the run-time library of another language.
    LanguageRuntime,
    /// The generic code of this namespace only stores and passes values.
    StoresValues,
    /// The first word of both familiar and unfamiliar namespaces, which alone tells nothing.
    SharedRoot,
    /// The start of the id of a package that generates tests from other files. Whole names.
    PackageThatGeneratesTests,
    /// The start of the id of a package that sends messages to handlers. Whole names.
    PackageWithMediator,

    // Members.
    /// Frameworks call a method of this name on a type that they are given.
    CalledByConvention,
    /// A public method that nothing names and that sounds as if a package sends it messages.
    MayHandleMessages,
    /// A static method by which a test host starts a program, in place of its entry point. Whole names.
    BuildsHost,
    /// The rest of `AddX`, `UseX`, `MapX` or `RegisterX`, where that method finds no types of the repository.
    PlainSetUp,
    /// A known method whose name the repository, or a package that reads data, may well use too.
    CommonMethodName,
    /// Creates its type argument from data. Whole names.
    Deserializer,
    /// Creates and fills an object of the same type as an example that it is given. Whole names.
    DeserializesByExample,
    /// Where its library is in use, creates objects of a type which the call need not write. Whole names.
    MayCreateInferredType,
    /// Creates the type of the variable that is its first argument.
    CreatesFirstArgument,
    /// Fills its second argument, where other binders and mappers fill their last.
    FillsSecondArgument,
    /// Takes the name of the member that it looks for as its second argument.
    NamesTargetSecond,
    /// Gives a `Type` that creates nothing where it is only compared.
    HarmlessAsOperand,
    /// The property of a `Type` that gives its assembly. Whole names.
    AssemblyOfType,
    /// A member of an assembly that gives only its path or its resources.
    FileOfAssembly,
    /// The method that gives the `Type` of an object. Whole names.
    TypeOfObject,
    /// Its value is one or more assemblies.
    GivesAssembly,
    /// It takes an assembly, and looks at none of its types.
    IgnoresTypesOfAssembly,
    /// Finds or cuts out a part of a string.
    CutsText,
    /// The text of an expression that gives the path of the output folder, or of something in it.
    OutputPath,
    /// Gives the value of an environment variable. Whole names.
    ReadsVariable,
    /// Turns its first argument, a string, into a truth value, a number or an enum.
    TestsText,
    /// A name by which code makes or uses a path. Whole names.
    HandlesPaths,
    /// Gives the path of a dependency that lies beside an assembly. Whole names.
    ResolvesDependency,
    /// Loads the assembly at the path that is its first argument.
    LoadsFromPath,
    /// Lists what a folder holds.
    ListsFolder,
    /// Deletes a folder. Whole names.
    DeletesFolder,
    /// The class whose static methods take the path of a folder first.
    FolderClass,
    /// Reads every source file of a project.
    ReadsAllSources,
    /// Takes a snapshot as a plain call. As a member of some other expression's value, it is a mock's or an assertion's.
    SnapshotUnlessChained,
    /// Takes an expression that says what a mock returns.
    SetsUpMock,
    /// A member or type that finds the XML file of documentation comments by itself. Whole names.
    ReadsDocumentationFile,
    /// The call by which a source generator adds code. Whole names.
    AddsGeneratedSource,
    /// A member or a type through which a source generator can learn the types of the project that it runs in. Whole names.
    ShowsCompilation,
    /// The call by which a source generator reads a documentation comment. Whole names.
    ReadsDocumentationComment,

    // Types.
    /// The generic type that wraps a mock.
    Mock,
    /// Does nothing with its type argument, whoever creates it. Whole names.
    LabelledByTypeArgument,
    /// A base that may let a collection expression create the derived type.
    MayBeCollection,
    /// A base whose public methods get arguments that are made from a request.
    BindsArguments,
    /// A further base, beside those that call back with a message, that makes a class a mediator's handler.
    MessageHandler,
    /// Its `Add` methods set up no package, though its name sounds like a host's. Whole names.
    NoHost,
    /// Awaiting it gives its type argument. Whole names.
    Awaitable,
    /// Enumerating it gives its type argument. Whole names.
    Sequence,
    /// So common a static class that a member of the same name, inherited or generated, is ruled out. Whole names.
    CommonStaticClass,
    /// A base that lets extension methods for sequences overload the derived type's own methods.
    Queryable,

    // Attributes.
    /// Only informs the compiler, an analyzer or a generator that calls nothing of the repository.
    Inert,
    /// Inert, but its arguments decide how every instance is laid out.
    ShapesInstances,
    /// On an assembly, it informs people and tools. Any other may steer the compiler, a generator or the runtime.
    DescribesAssembly,
    /// Asks a generator for a body that calls nothing of the repository.
    SelfContainedGenerator,
    /// Names a converter, which a serializer creates even if it meets no instance of the marked type.
    NamesConverter,
    /// Lets a serializer read and fill private fields.
    ShowsPrivateFields,
    /// Names types in strings, which may be pieced together.
    NamesTypesInText,

    // HTTP.
    /// The type of a client that can ask for any URL. Whole names.
    HttpClient,
    /// A client's method whose first argument is the URL.
    SendsRequest,
    /// Takes a route template and the handler of that route.
    MapsRoute,
    /// Takes a handler that is not tied to one template.
    MapsAnyRoute,
    /// The same, but so common a name that it counts only with a string literal as its first argument.
    MapsPath,
    /// An attribute on a handler's parameter whose properties are bound one by one. Whole names.
    SpreadsParameter,
    /// An expression that sends the current request elsewhere when it is assigned.
    RequestPath,

    // Command lines.
    /// A type whose constructor takes the name of a command first. Whole names.
    Command,
    /// Gives a command its handler.
    SetsCommandHandler,
    /// Takes a command's name, and the class that runs it as a type argument.
    AddsCommandClass,
    /// Gives a command another name.
    AddsAlias,
    /// The collection of a command's other names.
    Aliases,

    // Finding tests.
    /// An attribute, or an interface of one, that makes a method a test.
    MarksTest,
    /// The class of such an attribute, as a `using` alias spells it. Whole names.
    MarksTestUnderAlias,
    /// An attribute that makes a method a test only where it has no arguments.
    MarksTestWithoutArguments,
    /// An attribute that no table knows as a test's, but that sounds like one.
    MayMarkTest,
    /// An exception to `MayMarkTest`.
    MarksNoTest,
    /// A word by which a source generator's templates declare a test. Whole names.
    MarksGeneratedTest,
    /// Text by which markup declares a test.
    MarksTestInMarkup,
    /// The class of a test attribute. It captures its caller's file path only to report it.
    TestAttributeClass,
    /// The name of a class that sounds as if it holds tests.
    NamedLikeTests,
    /// The name of a base class that sounds as if it brings tests.
    NamedLikeTestBase,
    /// A base that sounds so, but describes one case for a test to run.
    DescribesTestCase,
    /// An attribute on a class whose tests are written in another file.
    HasTestsElsewhere,
    /// An attribute on a class whose methods generated tests run.
    HoldsSteps,
    /// An attribute on a method that gives those classes their dependencies.
    SuppliesSteps,
    /// The property of a test attribute that keeps the test out of a run that does not ask for it.
    ExplicitProperty,
    /// A test attribute that has that property.
    HasExplicitProperty,
    /// An attribute whose argument is a category.
    Category,
    /// An attribute whose arguments are the name and the value of a trait.
    Trait,

    // Running tests.
    /// An attribute that gives a test its arguments as they are. Any other may have to create them.
    PlainData,
    /// An attribute whose data comes from code, and is printed to name the test.
    PrintedData,
    /// An attribute on data that the theories of nested classes take.
    DataForNestedClasses,
    /// An attribute that names the tests which must run first.
    DependsOn,
    /// An attribute that puts the tests of a class in an order. On an assembly, it does so for every class.
    OrdersTests,
    /// An attribute that, on a class, a collection or an assembly, puts classes in an order.
    OrdersClasses,
    /// An attribute that orders nothing by itself, but that people put on tests which rely on an order.
    MayOrderTests,
    /// The property of an attribute that gives a test its place in an order.
    OrderProperty,
    /// An attribute that has that property. The tests that give it the same first argument share one order.
    HasOrderProperty,
    /// An attribute that puts a class in a named collection, whose fixtures it shares.
    JoinsCollection,
    /// An attribute on the class that lists a collection's fixtures.
    DefinesCollection,
    /// An attribute on a class that is set up around all the tests of its namespace.
    SetsUpNamespace,
    /// A property of a test class that the framework sets, though it has no attribute.
    InjectedProperty,
    /// An attribute on a method that runs around all the tests of an assembly.
    AssemblyHook,
    /// The same on a static method, unless its argument is `ClassScope`.
    ScopedHook,
    /// The argument that limits a `ScopedHook` to its own class. Whole names.
    ClassScope,
    /// The class of an entry point that a test framework generates. It runs no code of the repository but the tests.
    GeneratedEntryPoint,
    /// The stem of a file that holds a snapshot, which is data even if it is C#.
    SnapshotFile,
    /// The path, in lower case, of a file that a snapshot library may read.
    SnapshotPath,
}
