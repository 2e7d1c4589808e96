//! The class library: System.Text.Json, the XML and data contract serializers, type converters and data annotations.

use crate::{
    graph::Fact,
    libraries::{
        Role,
        table::{Library, attributes, is_compiled, members, takes_computed_type, types},
    },
};

/// What a deserializer does that is given its type as a value.
pub const DESERIALIZE: &[Fact] = &[Fact::Activates, Fact::TakesMemberType];

pub const LIBRARY: Library = Library::of(&[
    members(&["Deserialize", "DeserializeAsync", "ReadFromJsonAsync", "GetFromJsonAsync", "ReadObject"])
        .are(Role::Deserializer),
    members(&["Deserialize*", "ReadFromJsonAsync", "GetFromJsonAsync", "ReadObject"])
        .when(takes_computed_type)
        .cause(DESERIALIZE),
    // These are given the type when they are created, so the signature of the call that reads does not show it.
    members(&["Deserialize", "ReadObject"])
        .on(&["XmlSerializer", "XmlObjectSerializer", "DataContractSerializer", "DataContractJsonSerializer"])
        .when(is_compiled)
        .cause(DESERIALIZE),
    members(&["AsArray", "ReplaceWith"]).cause(&[Fact::Reads]),
    members(&["Create"]).on(&["JsonContent"]).cause(&[Fact::Reads]),
    types(&["BinaryData", "JsonArray", "JsonValue", "TypeDescriptor"]).cause(&[Fact::Reads]),
    // These check the declared types of all members before they write any.
    types(&["DataContractSerializer", "DataContractJsonSerializer", "XmlSerializer"])
        .cause(&[Fact::Reads, Fact::TakesMemberType]),
    members(&["GetObjectData", "GetSchema", "ShouldSerialize*"]).are(Role::CalledByConvention),
    attributes(&["Serializable"]).are(Role::Inert),
    attributes(&["Serializable"]).are(Role::ShowsPrivateFields),
    // Converters.
    members(&["GetConverter"]).cause(&[Fact::Reads, Fact::Activates]),
    types(&["JsonConverter", "JsonConverterFactory", "TypeConverter"]).call_only_overrides(),
    attributes(&["*Converter"]).are(Role::NamesConverter),
    // Data annotations.
    members(&["ValidateObject", "TryValidateObject", "ValidateProperty", "TryValidateProperty"]).cause(&[Fact::Reads]),
    members(&["Validate"]).are(Role::CalledByConvention),
]);
