//! Microsoft.Extensions: dependency injection, hosting, configuration and logging.

use crate::{
    graph::{Fact, names, unit::Grant},
    libraries::{
        Callbacks, Role,
        table::{Library, attributes, has_arguments, members, namespaces, takes_computed_type, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    namespaces(&["Microsoft.Extensions"]).are(Role::Familiar),
    texts(&[
        "Singleton",
        "Scoped",
        "Transient",
        "HostedService",
        "Options",
        "Logging",
        "HttpClient",
        "MemoryCache",
        "Console",
        "Environment",
        "JsonFile",
        "InMemoryCollection",
        "EnvironmentVariables",
        "ContentRoot",
    ])
    .are(Role::PlainSetUp),
    // The container.
    members(&[
        "AddSingleton",
        "AddScoped",
        "AddTransient",
        "AddKeyedSingleton",
        "AddKeyedScoped",
        "AddKeyedTransient",
        "TryAddSingleton",
        "TryAddScoped",
        "TryAddTransient",
        "AddHostedService",
        "Singleton",
        "Scoped",
        "Transient",
        "GetService",
        "GetServices",
        "GetRequiredService",
        "GetKeyedService",
        "GetRequiredKeyedService",
    ])
    .grant(Grant::Construct),
    members(&["GetService", "GetServices", "GetRequiredService"]).when(takes_computed_type).cause(&[Fact::Activates]),
    members(&["GetServiceOrCreateInstance"]).cause(&[Fact::Activates]),
    members(&["ServiceType"]).cause(&[Fact::TakesSignatureType]),
    members(&["ServiceType"]).are(Role::HarmlessAsOperand),
    // Hosting.
    types(&["IHostedService"]).call_back(Callbacks::Only(names!["StartAsync", "StopAsync"])),
    types(&["BackgroundService"]).call_only_overrides(),
    members(&["CreateHostBuilder"]).are(Role::BuildsHost),
    members(&["CreateHostBuilder"]).are(Role::CalledByConvention),
    members(&["ContentRootPath"]).cause(&[Fact::LocatesOutput]),
    texts(&["*ContentRootPath*"]).are(Role::OutputPath),
    // Configuration and files.
    members(&["Bind"]).when(has_arguments).cause(&[Fact::Fills, Fact::Reads]),
    members(&["AddUserSecrets"]).cause(super::system_files::GIVEN_PATH),
    members(&["GetResultsInFullPath"]).cause(&[Fact::ListsFiles, Fact::ReadsAnyFile]),
    types(&["PhysicalFileProvider", "DirectoryInfoWrapper"]).cause(&[Fact::ReadsAnyFile]),
    // A host reads settings and serves files from the folder that it is given.
    members(&["SetBasePath", "UseContentRoot", "UseWebRoot", "ContentRootPath", "WebRootPath", "AddKeyPerFile"])
        .cause(&[Fact::UsesUnknownCode]),
    // Logging and caching.
    types(&["ILogger", "Logger", "NullLogger"]).grant(Grant::Mention),
    types(&["ILogger"]).are(Role::LabelledByTypeArgument),
    members(&["CreateLogger"]).grant(Grant::Mention),
    attributes(&["LoggerMessage"]).are(Role::Inert),
    attributes(&["LoggerMessage"]).are(Role::SelfContainedGenerator),
    types(&["LogProperties", "HybridCache"]).cause(&[Fact::Reads]),
]);
