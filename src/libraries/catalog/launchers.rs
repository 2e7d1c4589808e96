//! Packages that start programs and containers.

use super::system_processes::LAUNCH;
use crate::{
    graph::Fact,
    libraries::table::{Library, members, types},
};

pub const LIBRARY: Library = Library::of(&[
    // CliWrap.
    members(&["Wrap"]).on(&["Cli"]).cause(LAUNCH),
    // Aspire.
    types(&["DistributedApplicationTestingBuilder", "DistributedApplicationFactory"]).cause(LAUNCH),
    // Testcontainers.
    types(&["ImageFromDockerfileBuilder"]).cause(LAUNCH),
    types(&["CommonDirectoryPath"]).cause(&[Fact::LeavesOutput, Fact::ReadsAssembly]),
    members(&["WithBindMount", "WithResourceMapping"]).cause(&[Fact::LeavesOutput, Fact::ReadsAnyFile]),
]);
