//! MSTest.

use crate::{
    graph::Fact,
    libraries::{
        Conventions, Role,
        table::{Library, Row, attributes, members, namespaces, texts},
    },
    model::project::TestFramework,
};

pub const LIBRARY: Library = Library { conventions: Some((TestFramework::MsTest, CONVENTIONS)), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["Microsoft.VisualStudio.TestTools"]).are(Role::Familiar),
    attributes(&["*TestMethod"]).are(Role::MarksTest),
    attributes(&["TestMethodAttribute", "DataTestMethodAttribute"]).are(Role::MarksTestUnderAlias),
    attributes(&["TestMethod"]).are(Role::MarksGeneratedTest),
    texts(&["*[TestMethod*", "*[DataTestMethod*"]).are(Role::MarksTestInMarkup),
    attributes(&["TestCategory"]).are(Role::Category),
    attributes(&["TestProperty"]).are(Role::Trait),
    attributes(&["TestMethod", "DataTestMethod", "DataRow", "DynamicData", "TestCategory"]).are(Role::PlainData),
    attributes(&["AssemblyInitialize", "AssemblyCleanup", "GlobalTestInitialize", "GlobalTestCleanup"])
        .are(Role::AssemblyHook),
    attributes(&["DependsOn"]).are(Role::DependsOn),
    // It runs the tests of a class in the order of their declarations.
    attributes(&["DoNotParallelize"]).are(Role::MayOrderTests),
    members(&["TestContext"]).are(Role::InjectedProperty),
    members(&["DeploymentDirectory"]).cause(&[Fact::LocatesOutput]),
    members(&["Properties", "TestRunDirectory"]).on(&["TestContext"]).cause(super::system_files::GIVEN_PATH),
];

const CONVENTIONS: Conventions = Conventions { class_attribute: Some("TestClass"), ..Conventions::USUAL };
