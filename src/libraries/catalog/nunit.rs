//! NUnit.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Conventions, Role,
        table::{Library, Row, any_member_of, attributes, members, namespaces, texts},
    },
    model::project::TestFramework,
};

pub const LIBRARY: Library = Library { conventions: Some((TestFramework::NUnit, CONVENTIONS)), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["NUnit"]).are(Role::Familiar),
    attributes(&[
        "Test",
        "TestCase",
        "TestCaseSource",
        "*Theory",
        "Combinatorial",
        "Pairwise",
        "Sequential",
        "ITestBuilder",
        "ISimpleTestBuilder",
    ])
    .are(Role::MarksTest),
    attributes(&["TestAttribute", "TestCaseAttribute", "TestCaseSourceAttribute"]).are(Role::MarksTestUnderAlias),
    attributes(&["Test", "TestCase", "Theory"]).are(Role::MarksGeneratedTest),
    texts(&["*[Test*"]).are(Role::MarksTestInMarkup),
    attributes(&["Category"]).are(Role::Category),
    attributes(&["Property"]).are(Role::Trait),
    attributes(&["Test", "Theory", "TestCase", "TestCaseSource", "Category"]).are(Role::PlainData),
    attributes(&["Datapoint*"]).are(Role::DataForNestedClasses),
    attributes(&["Order"]).are(Role::OrdersTests),
    attributes(&["Order"]).are(Role::OrdersClasses),
    attributes(&["DependsOnTest", "DependsOnFixture"]).are(Role::DependsOn),
    attributes(&["SetUpFixture"]).are(Role::SetsUpNamespace),
    members(&["TestDirectory", "WorkDirectory"]).cause(&[Fact::LocatesOutput]),
    texts(&["*TestDirectory*", "*WorkDirectory*"]).are(Role::OutputPath),
    members(&["Parameters"]).on(&["TestContext"]).cause(super::system_files::GIVEN_PATH),
    // Constraints, many of which find a member by its name.
    any_member_of(&["Is", "Throws"]).grant(Grant::Mention),
    members(&["UsingPropertiesComparer"]).cause(&[Fact::Reads]),
    members(&["Count", "Length", "Message"]).on(&["Has"]).cause(&[Fact::Reads]),
    members(&["Empty"]).on(&["Is", "Not", "ConstraintExpression"]).call_by_name("Count"),
    members(&["ContainKey"]).call_by_name("ContainsKey"),
    members(&["Key"]).on(&["Contains"]).call_by_name("ContainsKey"),
    members(&["ContainValue"]).call_by_name("ContainsValue"),
    members(&["Value"]).on(&["Contains"]).call_by_name("ContainsValue"),
    members(&["ItemAt"]).call_by_name("this[]"),
];

const CONVENTIONS: Conventions =
    Conventions { explicit_attribute: Some("Explicit"), runs_generic_classes: true, ..Conventions::USUAL };
