//! FluentValidation: an object reaches its own validators.

use std::collections::BTreeMap;

use super::Known;
use crate::{
    graph::{Edges, Fact, LibraryId, Node, Program, TypeId, unit::Grant},
    libraries::{
        Claim, CoreRules, Role,
        messages::{self, Served},
        rules::Rules,
        table::{Library, Row, members, namespaces, types},
    },
};

/// Registering it finds the validators.
pub const ID: LibraryId = Known::FluentValidation.id();

pub const LIBRARY: Library =
    Library { rules: Some(|program| Box::new(Validators::find(program))), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["FluentValidation"]).are(Role::Familiar),
    members(&["AddValidatorsFromAssembl*"]).register_only(ID),
    members(&["AddValidatorsFromAssemblyContaining"]).grant(Grant::Mention),
    types(&["IValidator"]).grant(Grant::Request),
    types(&["AbstractValidator", "InlineValidator"]).grant(Grant::Mention),
    types(&["AbstractValidator"]).call_only_overrides(),
];

struct Validators<'p> {
    program: &'p Program<'p>,
    served: BTreeMap<TypeId, Served>,
}

impl<'p> Validators<'p> {
    fn find(program: &'p Program<'p>) -> Self {
        let is_validator_base = |base: &str| matches!(base, "AbstractValidator" | "IValidator" | "InlineValidator");
        Self { program, served: messages::find(program, program.type_ids(), is_validator_base) }
    }
}

impl Rules for Validators<'_> {
    fn expand(&self, node: Node, _: &dyn CoreRules, out: &mut Edges) {
        match node {
            Node::Registered(ID) => messages::register(self.program, &self.served, out),
            // A package may register the validators for the app.
            Node::Fact(Fact::SetsUpPackage) => out.to(Node::Registered(ID)),
            _ => {}
        }
    }

    fn claims(&self) -> Vec<(TypeId, Claim)> {
        self.served.keys().map(|&validator| (validator, Claim::Found)).collect()
    }
}
