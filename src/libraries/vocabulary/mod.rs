//! What outside members and types do, as far as their names tell. Both front ends record these facts.

mod files;
mod grants;
mod hosts;
mod reflection;

use self::{
    files::{LAUNCH, file_facts},
    hosts::{host_facts, sets_up_package},
    reflection::reflection_facts,
};
pub use self::{
    files::{cuts_text, is_folder_name, is_not_a_path, keeps_path, names_output, opens_workspace},
    grants::{forwarded_grant, method_grant, type_grant},
    hosts::{DESCRIBES_API, is_http_call},
    reflection::{DESERIALIZERS, facts_with_computed_type, reflected_member},
};
use crate::graph::{
    Facts, Name,
    unit::{Qualifier, TypeRef},
};

/// A reference to a member that may belong to an outside type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference<'a> {
    /// The last identifier of the receiver, or the simple name of the declaring type. Empty if there is none.
    pub receiver: &'a str,
    pub name: &'a str,
    /// Absent where the member is not invoked.
    pub arguments: Option<usize>,
    /// Whether an argument is a string literal or `nameof`, so that the code spells what it looks for.
    pub spells_target: bool,
}

pub fn member_facts(reference: &Reference) -> Facts {
    reflection_facts(reference) | file_facts(reference) | host_facts(reference) | library_facts(reference)
}

fn library_facts(&Reference { receiver, name, arguments, .. }: &Reference) -> Facts {
    match name {
        "CallBase" | "CallsBaseMethod" | "CallsBaseMethods" => Facts::MOCKS_CALL_BASE,
        "DefaultValue" | "DefaultValueProvider" => Facts::MOCKS_RESULTS,
        "For" if receiver == "Substitute" => Facts::MOCKS_RESULTS,
        "Fake" | "Dummy" if receiver == "A" => Facts::MOCKS_RESULTS,
        "AddMediatR" | "AddMediator" | "RegisterMediatorServicesAndBehaviors" => Facts::MEDIATES,
        "ApplyConfigurationsFromAssembly"
        | "Migrate"
        | "MigrateAsync"
        | "GenerateScript"
        | "GetMigrations"
        | "ModelSnapshot"
        | "GetPendingMigrations"
        | "GetPendingMigrationsAsync"
        | "HasPendingModelChanges" => Facts::FINDS_ENTITY_CONFIGURATIONS,
        "Bind" | "Populate" | "PopulateObject" | "Map" | "Adapt" | "TryUpdateModelAsync" if arguments > Some(0) => {
            Facts::FILLS | Facts::READS
        }
        "BDDfy" | "LazyBDDfy" => Facts::LISTS_METHODS | Facts::TAKES_TYPE,
        "Scan" if arguments == Some(0) => Facts::empty(),
        "MigrationsAssembly" => Facts::FINDS_ENTITY_CONFIGURATIONS,
        "Scan" | "AddAutoMapper" | "AddMaps" | "ComposeParts" => Facts::SCANS,
        "ToJson"
        | "FromObject"
        | "ValidateObject"
        | "TryValidateObject"
        | "ValidateProperty"
        | "TryValidateProperty"
        | "Destructure"
        | "Dump"
        | "UsingPropertiesComparer"
        | "AsArray"
        | "ReplaceWith"
        | "Json" => Facts::READS,
        "Count" | "Length" | "Message" if receiver == "Has" => Facts::READS,
        "Create" if receiver == "JsonContent" => Facts::READS,
        _ if matches!(receiver, "Results" | "TypedResults") && arguments > Some(0) && !name.contains("Redirect") => {
            Facts::READS
        }
        _ if name.starts_with("ThrowIf")
            || matches!(receiver, "Debug" | "Trace" | "Guard" | "Against" | "Ensure" | "Requires") =>
        {
            Facts::QUOTES_ARGUMENTS
        }
        _ if name.starts_with("AddEternet") || name.starts_with("RegisterServicesFromAssembl") => Facts::MEDIATES,
        _ if name.starts_with("AddValidatorsFromAssembl") => Facts::FINDS_VALIDATORS,
        _ if name.contains("Serializ") || name.contains("Equivalent") || name.contains("AsJson") => Facts::READS,
        _ if arguments.is_some() && name.contains("Assembl") && !name.starts_with("Get") => Facts::SCANS,
        _ if arguments.is_some() && sets_up_package(receiver, name) => Facts::SETS_UP_PACKAGE,
        _ => Facts::empty(),
    }
}

/// What an outside type does, for code that creates it or names it.
pub fn type_facts(name: &str) -> Facts {
    match name {
        _ if name.ends_with("WebApplicationFactory") || name == "WebApplicationTest" => Facts::HOSTS,
        "IMigrationsAssembly" => Facts::FINDS_ENTITY_CONFIGURATIONS,
        "GuardClauseAssertion" => Facts::LISTS_METHODS,
        "AlbaHost" | "AppFixture" => Facts::HOSTS | Facts::REQUESTS_ANY_ROUTE,
        "DistributedApplicationTestingBuilder"
        | "DistributedApplicationFactory"
        | "ProcessStartInfo"
        | "StartInfo"
        | "ImageFromDockerfileBuilder" => LAUNCH,
        "AssemblyMetadataAttribute" | "ThisAssembly" | "CommonDirectoryPath" => {
            Facts::LEAVES_OUTPUT | Facts::READS_ASSEMBLY
        }
        "ArchLoader" | "AssemblyDefinition" | "ModuleDefinition" | "PEReader" => Facts::READS_BODIES,
        "ApiGenerator" | "AssemblyCatalog" | "DirectoryCatalog" => Facts::SCANS,
        "IMediator" | "ISender" | "IPublisher" | "Mediator" => Facts::MEDIATES,
        "RestService"
        | "RestClient"
        | "FlurlClient"
        | "GrpcChannel"
        | "HubConnectionBuilder"
        | "HttpRequestMessage"
        | "HttpMethod"
        | "DefaultHttpContext"
        | "Playwright" => Facts::REQUESTS_ANY_ROUTE,
        "RedirectResult"
        | "RedirectToActionResult"
        | "RedirectToRouteResult"
        | "RedirectToPageResult"
        | "LocalRedirectResult" => Facts::REROUTES,
        "RouteValueDictionary"
        | "BinaryData"
        | "LogProperties"
        | "HybridCache"
        | "JsonArray"
        | "JsonValue"
        | "JsonResult"
        | "ObjectResult"
        | "OkObjectResult"
        | "TypeDescriptor" => Facts::READS,
        // These check the declared types of all members before they write any.
        "DataContractSerializer" | "DataContractJsonSerializer" | "XmlSerializer" => {
            Facts::READS | Facts::TAKES_MEMBER_TYPE
        }
        _ if ["AutoMoq", "AutoNSubstitute", "AutoFakeItEasy", "AutoMock"]
            .iter()
            .any(|prefix| name.starts_with(prefix)) =>
        {
            Facts::MOCKS_RESULTS | Facts::MOCKS_CALL_BASE
        }
        _ => Facts::empty(),
    }
}

/// Whether a method of Moq takes an expression that says what a mock returns.
pub fn sets_up_mock(receiver: &str, name: &str) -> bool {
    name.starts_with("Setup") || (receiver, name) == ("Mock", "Of")
}

/// Whether frameworks call a method of this name on a type that they are given.
pub fn is_conventional(name: &str) -> bool {
    matches!(
        name,
        "Invoke"
            | "InvokeAsync"
            | "Parse"
            | "TryParse"
            | "BindAsync"
            | "PopulateMetadata"
            | "Main"
            | "Validate"
            | "Add"
            | "GetEnumerator"
            | "GetObjectData"
            | "CreateHostBuilder"
            | "CreateWebHostBuilder"
            | "BuildWebHost"
            | "Configure"
            | "ConfigureServices"
            | "ConfigureContainer"
            | "ConfigureHost"
            | "Deconstruct"
            | "GetSchema"
            | "Free"
    ) || ["Managed", "Unmanaged"]
        .iter()
        .any(|side| name.ends_with(side) && (name.contains("To") || name.starts_with("From")))
        || name.starts_with("ShouldSerialize")
        || name.starts_with("Configure") && name.ends_with("Services")
}

/// The property or event that an accessor belongs to.
pub fn accessed_property(accessor: &str) -> Option<&str> {
    ["get_", "set_", "add_", "remove_"].iter().find_map(|prefix| accessor.strip_prefix(prefix))
}

/// The facts that a string literal brings.
pub fn text_facts(text: &str) -> Facts {
    let climbs = text.split(['/', '\\']).any(|segment| segment == ".." || segment.starts_with("..{"));
    let mut facts = if climbs { Facts::LEAVES_OUTPUT } else { Facts::empty() };
    // Code finds the project's folder by cutting the output folder's path at `bin`.
    let mut folders = text.split(['/', '\\']).filter(|segment| !segment.is_empty());
    let is_output = folders.next() == Some("bin") && matches!(folders.next(), None | Some("Debug" | "Release"));
    facts.set(Facts::SHORTENS_PATH, is_output);
    // A log template that takes its argument apart.
    facts.set(Facts::READS, text.contains("{@"));
    facts.set(Facts::REROUTES, text == "Location");
    facts
}

/// The members that `container.name` may name: a path of properties, or an accessor.
pub fn spelled_members<'a>(container: &'a str, name: &'a str) -> impl Iterator<Item = Name> {
    let parts = container.split(['.', '+']).chain([name]).chain(accessed_property(name));
    parts.filter(|part| !part.is_empty()).map(Name::of)
}

/// The type that a string may name, given the parts that [`spelled_name`] found in it.
pub fn spelled_type(text: &str, container: &str, name: &str) -> TypeRef {
    let arity = text.split_once('`').and_then(|(_, rest)| rest.get(..1)?.parse().ok()).unwrap_or(0);
    let qualifier = match container.rsplit(['.', '+']).next().unwrap_or_default() {
        "" => Qualifier::Exact(Name::EMPTY),
        last => Qualifier::Last(Name::of(last)),
    };
    TypeRef::simple(Name::of(name), arity, qualifier)
}

/// The member that a string may name, and the dotted name before it: `Shop.Cart, Shop` gives `Shop` and `Cart`.
pub fn spelled_name(text: &str) -> Option<(&str, &str)> {
    let path = text.split([',', '`', '[']).next()?;
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    path.split(['.', '+']).all(is_identifier).then(|| path.rsplit_once(['.', '+']).unwrap_or(("", path)))
}
