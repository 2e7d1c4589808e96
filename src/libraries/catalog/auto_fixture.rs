//! AutoFixture, and other packages that make mocks unasked.

use crate::{
    graph::{Fact, Name, Program, UseSite, names},
    libraries::{
        Role,
        rules::Rules,
        table::{Library, Row, attributes, namespaces, types},
    },
};

pub const LIBRARY: Library = Library { rules: Some(|program| Box::new(Fixtures { program })), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["AutoFixture"]).are(Role::Familiar),
    types(&["AutoMoq*", "AutoNSubstitute*", "AutoFakeItEasy*", "AutoMock*"])
        .cause(&[Fact::MocksResults, Fact::MocksCallBase]),
    types(&["GuardClauseAssertion"]).cause(&[Fact::ListsMethods, Fact::SeesPrivateMembers]),
    attributes(&["*AutoData", "*AutoMoqData"]).are(Role::MayMarkTest),
];

/// Methods that create objects of a type which the call need not write.
const CREATE_INFERRED_TYPES: &[Name] = names!["AddManyTo", "FromFactory", "Register"];

struct Fixtures<'p> {
    program: &'p Program<'p>,
}

impl Rules for Fixtures<'_> {
    fn creates_inferred_type(&self, site: UseSite, method: Name) -> bool {
        CREATE_INFERRED_TYPES.contains(&method)
            && self.program.has_package(self.program[site.source].project, "AutoFixture")
    }
}
