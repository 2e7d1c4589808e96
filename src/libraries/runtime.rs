//! What the runtime and the build do behind the code's back: state of the process, stack traces, and packages that
//! rewrite assemblies, generate code or bring targets.

use super::is_familiar_namespace;
use crate::graph::{Name, names};

/// The first words of methods that change the object which they are called on.
const CHANGING_VERBS: &[&str] = &[
    "Add",
    "Append",
    "Clear",
    "Configure",
    "Dequeue",
    "Disable",
    "Dispose",
    "Enable",
    "Enqueue",
    "ExceptWith",
    "GetOrAdd",
    "Insert",
    "IntersectWith",
    "Pop",
    "Push",
    "Register",
    "Remove",
    "Replace",
    "Reset",
    "Reverse",
    "Set",
    "Sort",
    "TryAdd",
    "TryDequeue",
    "TryPop",
    "TryRemove",
    "TryTake",
    "TryUpdate",
    "UnionWith",
    "Unregister",
    "Update",
];

pub fn changes_receiver(method: &str) -> bool {
    let starts = |verb: &&str| method.strip_prefix(verb).is_some_and(|rest| !rest.starts_with(char::is_lowercase));
    CHANGING_VERBS.iter().any(starts)
}

/// Whether a test class with this base gets an instance of its type argument that other tests get too.
pub fn shares_type_argument(base: &str) -> bool {
    matches!(base, "IClassFixture" | "ICollectionFixture" | "IAssemblyFixture")
}

/// Who can tell that a setting of the process has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observers {
    /// The code that uses one of these names.
    Callers(&'static [Name]),
    /// The class library reads it without being asked.
    Everyone,
}

/// Each method or property that sets something for the whole process.
const PROCESS_SETTINGS: &[(&[Name], Observers)] = &[
    (
        names!["SetEnvironmentVariable"],
        Observers::Callers(names![
            "GetEnvironmentVariable",
            "GetEnvironmentVariables",
            "ExpandEnvironmentVariables",
            "AddEnvironmentVariables",
            "CreateBuilder",
            "CreateApplicationBuilder",
            "CreateDefaultBuilder",
        ]),
    ),
    (names!["SetSwitch"], Observers::Callers(names!["TryGetSwitch"])),
    (names!["SetData"], Observers::Callers(names!["GetData"])),
    (names!["SetOut", "SetError", "SetIn"], Observers::Callers(names!["Console"])),
    (
        names![
            "DefaultThreadCurrentCulture",
            "DefaultThreadCurrentUICulture",
            "SetCurrentDirectory",
            "CurrentDirectory"
        ],
        Observers::Everyone,
    ),
];

pub fn observers_of(setter: Name) -> Option<Observers> {
    PROCESS_SETTINGS.iter().find(|(setters, _)| setters.contains(&setter)).map(|&(_, observers)| observers)
}

/// Whether a string looks for the line of a frame, which a stack trace gives as `in Cart.cs:line 12`.
pub fn quotes_stack_frame(text: &str) -> bool {
    let is_before_line = |(at, mark): (usize, &str)| {
        let rest = &text[at + mark.len()..];
        rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit() || " \\(".contains(c))
    };
    text.match_indices(":line").chain(text.match_indices(".cs:")).any(is_before_line)
}

/// Whether a string is just `line 12`.
pub fn is_line_number(text: &str) -> bool {
    text.trim().strip_prefix("line ").is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Whether a package may rewrite the assembly of the project that has it, so that its code calls what its source does not.
pub fn weaves(package: &str) -> bool {
    const LEAVE_CALLS_ALONE: &[&str] = &["costura.fody", "configureawait.fody", "fody"];
    let id = package.to_ascii_lowercase();
    id.ends_with(".fody") && !LEAVE_CALLS_ALONE.contains(&&*id) || weaves_dependants(package)
}

/// Whether it also rewrites the projects that reference that project.
pub fn weaves_dependants(package: &str) -> bool {
    let id = package.to_ascii_lowercase();
    ["postsharp", "metalama.", "aspectinjector"].iter().any(|start| id.starts_with(start))
}

/// Whether a package may add C# to the project, which is compiled with the project's own symbols.
pub fn may_bring_sources(package: &str) -> bool {
    package.to_ascii_lowercase().contains("source") && !package.contains("SourceLink") || may_take_files(package)
}

/// Whether the name or the namespace of a type shows that a weaver added it to the assembly.
pub fn is_added_by_weaver(name: &str) -> bool {
    const MARKS: &[&str] =
        &["ProcessedByFody", "PostSharp.ImplementationDetails", "Coverlet.Core.", "AltCover.", "$_Aspect"];
    MARKS.iter().any(|mark| name.contains(mark))
}

/// Whether a generated file may hold a copy of a method's body, as Mapperly's projections and TUnit's assertions do.
/// The path of such a file starts with the name of its generator's assembly.
pub fn may_copy_bodies(generated_path: &str) -> bool {
    const READ_ONLY_DECLARATIONS: &[&str] =
        &["System.", "Microsoft.", "CommunityToolkit.", "Mediator.", "TUnit.Core.", "xunit."];
    !READ_ONLY_DECLARATIONS.iter().any(|publisher| generated_path.starts_with(publisher))
}

/// Whether a package may have targets that take files from the project's folder, other than those of known conventions.
pub fn may_take_files(package: &str) -> bool {
    const TAKE_NONE: &[&str] = &[
        "coverlet.",
        "dotnet.reproduciblebuilds",
        "microsoft.",
        "minver",
        "mstest",
        "nerdbank.",
        "netstandard.",
        "nunit",
        "polysharp",
        "system.",
        "tunit",
        "xunit",
    ];
    let id = package.to_ascii_lowercase();
    !is_familiar_namespace(package) && !id.contains("analyzer") && !TAKE_NONE.iter().any(|start| id.starts_with(start))
}
