//! AutoFixture, and other packages that make mocks unasked.

use crate::{
    graph::{Fact, Program, UseSite},
    libraries::{
        Role,
        rules::Rules,
        table::{Library, Row, attributes, members, namespaces, types},
    },
};

pub const LIBRARY: Library = Library { rules: Some(|program| Box::new(Fixtures { program })), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["AutoFixture"]).are(Role::Familiar),
    types(&["AutoMoq*", "AutoNSubstitute*", "AutoFakeItEasy*", "AutoMock*"])
        .cause(&[Fact::MocksResults, Fact::MocksCallBase]),
    types(&["GuardClauseAssertion"]).cause(&[Fact::ListsMethods, Fact::SeesPrivateMembers]),
    attributes(&["*AutoData", "*AutoMoqData"]).are(Role::MayMarkTest),
    members(&["AddManyTo", "FromFactory", "Register"]).are(Role::MayCreateInferredType),
];

struct Fixtures<'p> {
    program: &'p Program<'p>,
}

impl Rules for Fixtures<'_> {
    fn creates_inferred_types(&self, site: UseSite) -> bool {
        self.program.has_package(self.program[site.source].project, "AutoFixture")
    }
}
