//! Json.NET.

use super::system_serialization::DESERIALIZE;
use crate::{
    graph::Fact,
    libraries::{
        Role,
        table::{Library, attributes, has_arguments, members, namespaces, takes_computed_type, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["Newtonsoft.Json"]).are(Role::Familiar),
    // It writes a `Type` by its assembly-qualified name.
    types(&["JsonConvert", "JsonTextWriter", "JObject", "JToken", "TypeNameHandling"]).cause(&[Fact::NamesAssembly]),
    members(&["DeserializeObject", "ToObject"]).are(Role::Deserializer),
    members(&["ToObject"]).when(takes_computed_type).cause(DESERIALIZE),
    members(&["DeserializeAnonymousType"]).are(Role::DeserializesByExample),
    members(&["FromObject"]).cause(&[Fact::Reads]),
    members(&["Populate", "PopulateObject"]).when(has_arguments).cause(&[Fact::Fills, Fact::Reads]),
    members(&["PopulateObject"]).are(Role::FillsSecondArgument),
    // With these, the data names the types to create.
    members(&["TypeNameHandling", "ItemTypeNameHandling"]).cause(&[Fact::Scans]),
    types(&["JsonConverter"]).call_only_overrides(),
    attributes(&["JsonProperty"]).are(Role::MarksNoTest),
]);
