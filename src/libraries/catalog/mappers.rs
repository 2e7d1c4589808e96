//! AutoMapper and Mapster, which also call methods such as `GetTotal` to fill a property.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::table::{Library, has_arguments, members},
};

pub const LIBRARY: Library = Library::of(&[
    members(&["Map", "Adapt"]).when(has_arguments).cause(&[Fact::Fills, Fact::Reads]),
    members(&["CreateMap", "Map", "Adapt", "ProjectTo", "ProjectToType", "NewConfig"]).grant(Grant::Invoke),
    members(&["AddAutoMapper", "AddMaps"]).cause_only(&[Fact::Scans]),
]);
