//! Reqnroll and SpecFlow, which generate tests from feature files.

use crate::libraries::{
    Role,
    table::{Library, attributes, texts},
};

pub const LIBRARY: Library = Library::of(&[
    texts(&["Reqnroll", "SpecFlow"]).are(Role::PackageThatGeneratesTests),
    attributes(&["Binding"]).are(Role::HoldsSteps),
    attributes(&["*Dependencies"]).are(Role::SuppliesSteps),
    attributes(&["BeforeScenario", "AfterScenario", "BeforeFeature", "AfterFeature"]).are(Role::MarksNoTest),
]);
