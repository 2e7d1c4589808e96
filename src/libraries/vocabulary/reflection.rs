//! Outside members that look at types and assemblies.

use super::Reference;
use crate::graph::{Facts, Name, names};

/// Methods that create their type argument from data.
pub const DESERIALIZERS: &[Name] = names![
    "Deserialize",
    "DeserializeAsync",
    "DeserializeObject",
    "ReadFromJsonAsync",
    "GetFromJsonAsync",
    "ToObject",
    "ReadObject"
];

/// Their `CreateInstance` takes a `Type`. Any other receiver may be an assembly, whose method takes a name.
const NO_ASSEMBLIES: &[&str] = &["", "Activator", "ActivatorUtilities", "Array", "Type", "IServiceProvider"];

pub fn reflection_facts(&Reference { receiver, name, arguments, spells_target }: &Reference) -> Facts {
    match name {
        "GetType" if arguments == Some(0) => Facts::TAKES_TYPE,
        "GetType" if !spells_target => Facts::SCANS,
        "CreateInstance" | "CreateInstanceAndUnwrap" if !NO_ASSEMBLIES.contains(&receiver) && !spells_target => {
            Facts::SCANS | Facts::ACTIVATES
        }
        "Unwrap" if matches!(receiver, "CreateInstance" | "ObjectHandle") => Facts::SCANS,
        "New" if receiver == "Expression" => Facts::ACTIVATES,
        "GetConverter" => Facts::READS | Facts::ACTIVATES,
        "GetTypes" | "GetExportedTypes" | "DefinedTypes" | "ExportedTypes" | "GetForwardedTypes" | "FindTypes"
        | "CreateInstanceFrom" | "GeneratePublicApi" => Facts::SCANS,
        "GetMethod" | "GetRuntimeMethod" | "GetDeclaredMethod" | "GetDeclaredMethods" if spells_target => {
            Facts::empty()
        }
        "PropertyType" => Facts::TAKES_MEMBER_TYPE,
        "ParameterType" | "FieldType" => Facts::TAKES_MEMBER_TYPE | Facts::TAKES_SIGNATURE_TYPE,
        "ReturnType" | "GetElementType" | "GetGenericArguments" | "GenericTypeArguments" => Facts::TAKES_SIGNATURE_TYPE,
        "ServiceType" => Facts::TAKES_SIGNATURE_TYPE,
        "Types" if arguments == Some(0) => Facts::SCANS,
        "Reference" | "NotReference" if matches!(receiver, "Should" | "And" | "AssemblyAssertions") => {
            Facts::READS_BODIES
        }
        "GetNestedType" | "GetNestedTypes" | "DeclaredNestedTypes" => Facts::SCANS,
        "CreateInstance" if receiver == "Activator" && spells_target => Facts::SCANS,
        "TypeNameHandling" | "ItemTypeNameHandling" | "CreateInstanceFromAndUnwrap" => Facts::SCANS,
        "CreateDelegate" if arguments > Some(2) => Facts::LISTS_METHODS | Facts::TAKES_TYPE,
        "GetMember" if arguments == Some(0) => Facts::empty(),
        "GetMember" | "InvokeMember" if spells_target => Facts::READS,
        "CreateInstance"
        | "GetConstructor"
        | "GetConstructors"
        | "DeclaredConstructors"
        | "MakeGenericMethod"
        | "GetServiceOrCreateInstance" => Facts::ACTIVATES,
        "GetMethod" | "GetRuntimeMethod" | "GetDeclaredMethod" | "GetDeclaredMethods" if arguments.is_some() => {
            Facts::LISTS_METHODS
        }
        "GetMethods" | "GetRuntimeMethods" | "DeclaredMethods" | "GetInterfaceMap" => Facts::LISTS_METHODS,
        "GetMember" | "GetMembers" | "InvokeMember" | "DeclaredMembers" | "FindMembers" => {
            Facts::LISTS_METHODS | Facts::READS
        }
        "Call" if receiver == "Expression" && arguments > Some(2) && !spells_target => Facts::LISTS_METHODS,
        "Property" | "Field" if receiver == "Expression" => Facts::READS,
        "GetProperty"
        | "GetProperties"
        | "GetRuntimeProperty"
        | "GetRuntimeProperties"
        | "DeclaredProperties"
        | "GetDeclaredProperty"
        | "GetField"
        | "GetFields"
        | "GetRuntimeField"
        | "GetRuntimeFields"
        | "DeclaredFields"
        | "GetDeclaredField"
        | "PropertyOrField"
        | "GetEvent"
        | "GetEvents" => Facts::READS,
        "GetCustomAttribute" | "GetCustomAttributes" | "GetCustomAttributesData" | "CustomAttributes" => {
            Facts::READS | Facts::READS_ASSEMBLY
        }
        "IsDefined" if receiver != "Enum" => Facts::READS | Facts::READS_ASSEMBLY,
        "Assembly"
        | "GetExecutingAssembly"
        | "GetEntryAssembly"
        | "GetCallingAssembly"
        | "GetAssembly"
        | "GetAssemblies"
        | "AssemblyQualifiedName"
        | "GetVersionInfo" => Facts::READS_ASSEMBLY,
        "Load" | "GetName" if receiver == "Assembly" => Facts::READS_ASSEMBLY,
        "GetMethodBody"
        | "ReadAssembly"
        | "ReadModule"
        | "InAssembly"
        | "InAssemblies"
        | "InCurrentDomain"
        | "GetReferencedAssemblies"
        | "GetMetadataReader" => Facts::READS_BODIES,
        "InNamespace" | "FromFile" | "FromPath" if receiver == "Types" => Facts::READS_BODIES,
        _ => Facts::empty(),
    }
}

/// What a method does that takes its type as a value, and not as a type argument or a `typeof`.
pub fn facts_with_computed_type(name: &str) -> Facts {
    match name {
        "GetService" | "GetServices" | "GetRequiredService" => Facts::ACTIVATES,
        _ if name.starts_with("Deserialize") || DESERIALIZERS.contains(&Name::of(name)) => {
            Facts::ACTIVATES | Facts::TAKES_MEMBER_TYPE
        }
        _ => Facts::empty(),
    }
}

/// The member that one of NUnit's constraints finds by its name.
pub fn reflected_member(receiver: &str, name: &str) -> Option<Name> {
    match (receiver, name) {
        ("Is" | "Not" | "ConstraintExpression", "Empty") => Some(Name::of("Count")),
        (_, "ContainKey") | ("Contains", "Key") => Some(Name::of("ContainsKey")),
        (_, "ContainValue") | ("Contains", "Value") => Some(Name::of("ContainsValue")),
        (_, "ItemAt") => Some(Name::INDEXER),
        _ => None,
    }
}
