//! The class library: looking at types and assemblies, and the names that strings spell for that.

use crate::{
    graph::{
        Fact, Name,
        unit::{Grant, Qualifier, TypeRef},
    },
    libraries::{
        Form, Reference, Role,
        table::{Library, any_member_of, has_empty_argument_list, is_called, members, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    // Finding types.
    members(&["GetType"]).when(has_empty_argument_list).cause(&[Fact::TakesType]),
    members(&["GetType"]).when(may_find_any_type).cause(&[Fact::Scans]),
    members(&[
        "GetTypes",
        "GetExportedTypes",
        "DefinedTypes",
        "ExportedTypes",
        "GetForwardedTypes",
        "FindTypes",
        "GetNestedType",
        "GetNestedTypes",
        "DeclaredNestedTypes",
    ])
    .cause(&[Fact::Scans]),
    members(&["PropertyType"]).cause(&[Fact::TakesMemberType]),
    members(&["ParameterType", "FieldType"]).cause(&[Fact::TakesMemberType, Fact::TakesSignatureType]),
    members(&["ReturnType", "GetElementType", "GetGenericArguments", "GenericTypeArguments"])
        .cause(&[Fact::TakesSignatureType]),
    members(&["IsAssignableFrom", "IsAssignableTo", "IsSubclassOf", "IsInstanceOfType"]).grant(Grant::Mention),
    // Creating objects.
    members(&["CreateInstance", "CreateInstanceAndUnwrap"])
        .when(takes_computed_name)
        .cause(&[Fact::Scans, Fact::Activates]),
    members(&["CreateInstance"]).when(takes_assembly_name).cause(&[Fact::Scans]),
    members(&["CreateInstance"]).when(|call| !takes_assembly_name(call)).cause(&[Fact::Activates]),
    members(&["CreateInstanceFrom", "CreateInstanceFromAndUnwrap"]).cause(&[Fact::Scans]),
    members(&["Unwrap"]).on(&["CreateInstance", "ObjectHandle"]).cause(&[Fact::Scans]),
    members(&["GetConstructor", "GetConstructors", "DeclaredConstructors", "MakeGenericMethod"])
        .cause(&[Fact::Activates]),
    members(&["GetUninitializedObject", "RunClassConstructor"]).grant(Grant::Construct),
    // Finding methods. A string that spells a name reaches that member by itself.
    members(&["GetMethod", "GetRuntimeMethod", "GetDeclaredMethod", "GetDeclaredMethods"])
        .when(|call| is_called(call) && !call.spells_target)
        .cause(&[Fact::ListsMethods]),
    members(&["GetMethods", "GetRuntimeMethods", "DeclaredMethods", "GetInterfaceMap"]).cause(&[Fact::ListsMethods]),
    members(&["NonPublic", "GetRuntimeMethods", "GetInterfaceMap", "CreateDelegate", "GetDeclared*", "Declared*"])
        .cause(&[Fact::SeesPrivateMembers]),
    members(&["Default"]).on(&["BindingFlags"]).cause(&[Fact::SeesPrivateMembers]),
    members(&["Call"]).on(&["Expression"]).cause(&[Fact::SeesPrivateMembers]),
    members(&["CreateDelegate"]).when(|call| call.arguments > Some(2)).cause(&[Fact::ListsMethods, Fact::TakesType]),
    members(&["GetMembers", "DeclaredMembers", "FindMembers"]).cause(&[Fact::ListsMethods, Fact::Reads]),
    members(&["GetMember", "InvokeMember"]).when(looks_member_up).cause(&[Fact::Reads]),
    members(&["GetMember", "InvokeMember"])
        .when(|call| looks_member_up(call) && !call.spells_target)
        .cause(&[Fact::ListsMethods]),
    // Reading data and attributes.
    members(&[
        "GetProperty",
        "GetProperties",
        "GetRuntimeProperty",
        "GetRuntimeProperties",
        "DeclaredProperties",
        "GetDeclaredProperty",
        "GetField",
        "GetFields",
        "GetRuntimeField",
        "GetRuntimeFields",
        "DeclaredFields",
        "GetDeclaredField",
        "GetEvent",
        "GetEvents",
    ])
    .cause(&[Fact::Reads]),
    members(&["GetCustomAttribute", "GetCustomAttributes", "GetCustomAttributesData", "CustomAttributes"])
        .cause(&[Fact::Reads, Fact::ReadsAssembly]),
    members(&["IsDefined"]).when(|call| call.receiver != "Enum").cause(&[Fact::Reads, Fact::ReadsAssembly]),
    // Assemblies.
    members(&[
        "Assembly",
        "GetExecutingAssembly",
        "GetEntryAssembly",
        "GetCallingAssembly",
        "GetAssembly",
        "GetAssemblies",
        "AssemblyQualifiedName",
        "GetVersionInfo",
    ])
    .cause(&[Fact::ReadsAssembly]),
    members(&["Load", "GetName"]).on(&["Assembly"]).cause(&[Fact::ReadsAssembly]),
    // The full name of a generic type holds the versions of its arguments' assemblies.
    members(&["FullName", "GetAssemblyName", "Module", "LoadFromAssemblyName"]).cause(&[Fact::NamesAssembly]),
    members(&["ProductVersion", "ProductName", "CompanyName", "FileVersion"]).cause(&[Fact::NamesAssembly]),
    // A package's generator may write these into a class, whatever the package is called.
    members(&["*Version*", "*VERSION*", "Copyright", "Company", "Product", "Authors", "Description", "Title"])
        .when(may_be_generated_constant)
        .cause(&[Fact::NamesAssembly]),
    types(&["AssemblyName", "AssemblyLoadContext", "DependencyContext"]).cause(&[Fact::NamesAssembly]),
    types(&["BinaryFormatter", "NetDataContractSerializer"]).cause(&[Fact::NamesAssembly]),
    texts(&["*Version=*", "*.deps.json", "*.dll", "*--version*"]).cause(&[Fact::NamesAssembly]),
    members(&["Assembly"]).are(Role::AssemblyOfType),
    members(&["Location", "CodeBase", "GetManifestResourceNames", "GetManifestResourceStream"])
        .are(Role::FileOfAssembly),
    members(&["GetType"]).are(Role::TypeOfObject),
    any_member_of(&["NativeLibrary", "ArgumentNullException"]).are(Role::IgnoresTypesOfAssembly),
    members(&["GetLoadContext", "GetCustomAttribute", "GetCustomAttributes"]).are(Role::IgnoresTypesOfAssembly),
    members(&["GetMethodBody", "GetReferencedAssemblies", "GetMetadataReader"]).cause(&[Fact::ReadsBodies]),
    types(&["PEReader"]).cause(&[Fact::ReadsBodies]),
    // Expression trees that are built by hand.
    members(&["New"]).on(&["Expression"]).cause(&[Fact::Activates]),
    members(&["Call"])
        .on(&["Expression"])
        .when(|call| call.arguments > Some(2) && !call.spells_target)
        .cause(&[Fact::ListsMethods]),
    members(&["Call"]).are(Role::NamesTargetSecond),
    members(&["Property", "Field"]).on(&["Expression"]).cause(&[Fact::Reads]),
    members(&["PropertyOrField"]).cause(&[Fact::Reads]),
]);

fn may_be_generated_constant(member: &Reference) -> bool {
    let is_on_type = member.receiver.is_empty() || member.receiver.starts_with(char::is_uppercase);
    is_on_type && !matches!(member.receiver, "Environment" | "OSVersion" | "HttpVersion" | "Regex")
}

/// Whether code makes binding flags from a number, a text or a complement, which may hold `NonPublic` without naming it.
pub fn computes_binding_flags(code: &str) -> bool {
    code.match_indices("BindingFlags")
        .any(|(at, word)| code[at + word.len()..].trim_start().starts_with([')', '>']) || code.contains('~'))
}

/// `GetType(name)` finds one known type only if a literal gives its full name.
fn may_find_any_type(call: &Reference) -> bool {
    match call.form {
        Form::Written { first_literal, .. } if call.spells_target => {
            !first_literal.is_some_and(|name| name.contains('.'))
        }
        _ => !call.spells_target && !has_empty_argument_list(call),
    }
}

/// An assembly's `CreateInstance` takes the name of a type. Any receiver but these may be an assembly.
fn takes_computed_name(call: &Reference) -> bool {
    const TAKE_A_TYPE: &[&str] = &["", "Activator", "ActivatorUtilities", "Array", "Type", "IServiceProvider"];
    !TAKE_A_TYPE.contains(&call.receiver) && !call.spells_target
}

fn takes_assembly_name(call: &Reference) -> bool {
    call.receiver == "Activator" && call.spells_target
}

/// `GetMember()` with no arguments is some other type's method.
fn looks_member_up(call: &Reference) -> bool {
    call.name != "GetMember" || !has_empty_argument_list(call)
}

/// What a member of `Type` can do with the type that it is called on.
pub fn receiver_grant(member: &str) -> Grant {
    let only_describes = member.starts_with("Is")
        || matches!(member, "Name" | "FullName" | "Namespace" | "Assembly" | "ToString" | "Equals" | "GetHashCode");
    if only_describes {
        Grant::Inspect
    } else if member.starts_with("GetConstructor") {
        Grant::Construct
    } else {
        Grant::Reflect
    }
}

/// Whether the text of an expression ends by asking an object for its type.
pub fn asks_for_type(expression: &str) -> bool {
    expression.ends_with("GetType()")
}

/// Whether the text holds an assembly's full name.
pub fn holds_assembly_version(text: &str) -> bool {
    text.contains(", Version=")
}

pub fn is_named_like_assembly(identifier: &str) -> bool {
    identifier.ends_with("Assembly")
}

/// Whether a variable of this name may hold one or more assemblies.
pub fn may_hold_assembly(identifier: &str) -> bool {
    let name = identifier.to_ascii_lowercase();
    ["assembly", "assemblies", "asm"].iter().any(|ending| name.ends_with(ending))
}

/// The property or event that an accessor belongs to.
pub fn accessed_property(accessor: &str) -> Option<&str> {
    ["get_", "set_", "add_", "remove_"].iter().find_map(|prefix| accessor.strip_prefix(prefix))
}

/// A string that reflection could take for the name of a type or a member, such as `Shop.Cart, Shop`.
pub struct SpelledName<'a> {
    /// The dotted name before the last part. Empty if there is none.
    pub container: &'a str,
    name: &'a str,
    arity: u8,
}

impl<'a> SpelledName<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let path = text.split([',', '`', '[']).next()?;
        let is_identifier = |part: &str| {
            part.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && part.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        if !path.split(['.', '+']).all(is_identifier) {
            return None;
        }
        let (container, name) = path.rsplit_once(['.', '+']).unwrap_or(("", path));
        let arity = text.split_once('`').and_then(|(_, rest)| rest.get(..1)?.parse().ok()).unwrap_or(0);
        Some(Self { container, name, arity })
    }

    /// The members that it may name: a path of properties, or an accessor.
    pub fn members(&self) -> impl Iterator<Item = Name> {
        let parts = self.container.split(['.', '+']).chain([self.name]).chain(accessed_property(self.name));
        parts.filter(|part| !part.is_empty()).map(Name::of)
    }

    /// The type that it may name.
    pub fn type_ref(&self) -> TypeRef {
        let qualifier = match self.container.rsplit(['.', '+']).next().unwrap_or_default() {
            "" => Qualifier::Exact(Name::EMPTY),
            last => Qualifier::Last(Name::of(last)),
        };
        TypeRef::simple(Name::of(self.name), self.arity, qualifier)
    }
}
