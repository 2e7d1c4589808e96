//! One file for each library. The class library is split by area, and packages with only a few rows share a file.

mod architecture_tests;
mod aspnetcore;
mod auto_fixture;
mod blazor;
mod command_line;
mod containers;
mod entity_framework;
mod eternet;
mod extensions;
mod fake_it_easy;
mod fluent_assertions;
mod fluent_validation;
mod grpc;
mod hot_chocolate;
mod json_net;
mod launchers;
mod mappers;
mod mediator;
mod moq;
mod mstest;
mod nsubstitute;
mod nunit;
mod openapi;
mod other_languages;
mod reqnroll;
mod roslyn;
mod serilog;
mod shouldly;
mod snapshots;
mod system_collections;
pub mod system_core;
pub mod system_files;
pub mod system_http;
mod system_processes;
pub mod system_reflection;
mod system_serialization;
mod test_extensions;
mod tunit;
pub mod unknown;
mod utilities;
mod web_clients;
mod xunit;

use super::table::Library;
use crate::graph::LibraryId;

/// Declares `LIBRARIES`, and `Known` with a variant for each place in it.
macro_rules! libraries {
    ($($variant:ident => $module:ident,)+) => {
        /// Lets a library that has nodes of its own name itself.
        #[expect(dead_code, reason = "most libraries have no nodes, and their variants only keep the places")]
        enum Known {
            $($variant,)+
        }

        /// By [`LibraryId`].
        pub const LIBRARIES: &[Library] = &[$($module::LIBRARY,)+];
    };
}

// The order has no effect on what is selected.
libraries! {
    ArchitectureTests => architecture_tests,
    Aspnetcore => aspnetcore,
    AutoFixture => auto_fixture,
    Blazor => blazor,
    CommandLine => command_line,
    Containers => containers,
    EntityFramework => entity_framework,
    Eternet => eternet,
    Extensions => extensions,
    FakeItEasy => fake_it_easy,
    FluentAssertions => fluent_assertions,
    FluentValidation => fluent_validation,
    Grpc => grpc,
    HotChocolate => hot_chocolate,
    JsonNet => json_net,
    Launchers => launchers,
    Mappers => mappers,
    Mediator => mediator,
    Moq => moq,
    Mstest => mstest,
    Nsubstitute => nsubstitute,
    Nunit => nunit,
    Openapi => openapi,
    OtherLanguages => other_languages,
    Reqnroll => reqnroll,
    Roslyn => roslyn,
    Serilog => serilog,
    Shouldly => shouldly,
    Snapshots => snapshots,
    SystemCollections => system_collections,
    SystemCore => system_core,
    SystemFiles => system_files,
    SystemHttp => system_http,
    SystemProcesses => system_processes,
    SystemReflection => system_reflection,
    SystemSerialization => system_serialization,
    TestExtensions => test_extensions,
    Tunit => tunit,
    Unknown => unknown,
    Utilities => utilities,
    WebClients => web_clients,
    Xunit => xunit,
}

impl Known {
    const fn id(self) -> LibraryId {
        LibraryId(self as u8)
    }
}
