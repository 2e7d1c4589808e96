//! What test frameworks share, and packages that add kinds of tests to them.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, any_member_of, attributes, members, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    // Each framework has a class of this name.
    any_member_of(&["Assert"]).grant(Grant::Mention),
    types(&["Assert"]).are(Role::CommonStaticClass),
    attributes(&["*Priority", "*Order"]).are(Role::MayOrderTests),
    // Microsoft Testing Platform.
    types(&["*TestingPlatformEntryPoint*"]).are(Role::GeneratedEntryPoint),
    // FsCheck. NUnit's attribute of this name labels a test, and has arguments.
    attributes(&["Property"]).are(Role::MarksTestWithoutArguments),
    // BDDfy finds the steps among the methods of an object.
    members(&["BDDfy", "LazyBDDfy"]).cause(&[Fact::ListsMethods, Fact::SeesPrivateMembers, Fact::TakesType]),
    // Xunit.Gherkin.Quick.
    attributes(&["FeatureFile"]).are(Role::HasTestsElsewhere),
]);
