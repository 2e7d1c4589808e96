//! TUnit.

use crate::{
    graph::{Edges, Fact, Name, Program, TypeAspect, TypeId, unit::Use},
    libraries::{
        Code, Conventions, Role,
        rules::Rules,
        table::{Library, Row, attributes, members, namespaces, types},
    },
    model::project::TestFramework,
};

pub const LIBRARY: Library = Library {
    rules: Some(|program| Box::new(Assertions::find(program))),
    conventions: Some((TestFramework::TUnit, CONVENTIONS)),
    ..Library::of(ROWS)
};

const ROWS: &[Row] = &[
    namespaces(&["TUnit"]).are(Role::Familiar),
    attributes(&["Test"]).are(Role::MarksTest),
    attributes(&["Test"]).are(Role::MarksGeneratedTest),
    attributes(&["Category"]).are(Role::Category),
    attributes(&["Property"]).are(Role::Trait),
    attributes(&["Test", "Arguments", "MethodDataSource", "Category"]).are(Role::PlainData),
    attributes(&["MethodDataSource"]).are(Role::PrintedData),
    attributes(&["DependsOn"]).are(Role::DependsOn),
    attributes(&["NotInParallel", "ParallelGroup"]).are(Role::HasOrderProperty),
    members(&["Order"]).are(Role::OrderProperty),
    attributes(&["BeforeEvery", "AfterEvery"]).are(Role::AssemblyHook),
    attributes(&["Before", "After"]).are(Role::ScopedHook),
    members(&["Class"]).are(Role::ClassScope),
    // The base of TUnit.AspNetCore.
    types(&["WebApplicationTest"]).cause(&[Fact::Hosts]),
];

const CONVENTIONS: Conventions = Conventions {
    inheritance_attribute: Some("InheritsTests"),
    explicit_attribute: Some("Explicit"),
    runs_generic_classes: true,
    starts_prerequisites: true,
    ..Conventions::USUAL
};

/// TUnit generates an extension method for each name in a class's `AssertionExtension` or `AssertionFrom`.
struct Assertions {
    /// A generated method, and the class that it runs.
    methods: Vec<(Name, TypeId)>,
}

impl Assertions {
    fn find(program: &Program) -> Self {
        let mut methods = Vec::new();
        let projects = program.projects.ids().filter(|&project| program.has_package(project, "TUnit"));
        for ty in projects.flat_map(|project| program.types_in(project)) {
            if !program.type_attributes(ty).any(|(name, ..)| name.starts_with("Assertion")) {
                continue;
            }
            for &(source, decl) in &program[ty].parts {
                for found in program[source].unit.code(decl.attribute_code) {
                    if let Use::Spells(name) = *found {
                        methods.push((name, ty));
                    }
                }
            }
        }
        Self { methods }
    }
}

impl Rules for Assertions {
    fn code(&self, code: Code, out: &mut Edges) {
        for &(method, class) in &self.methods {
            if code.uses.iter().filter_map(Use::call).any(|(name, _)| name == method) {
                out.to(class.is(TypeAspect::Invoked));
            }
        }
    }
}
