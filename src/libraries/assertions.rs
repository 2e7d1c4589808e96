//! TUnit generates an extension method for each name in a class's `AssertionExtension` or `AssertionFrom`.

use crate::graph::{Edges, Name, Program, TypeAspect, TypeId, unit::Use};

pub struct Assertions {
    /// A generated method, and the class that it runs.
    methods: Vec<(Name, TypeId)>,
}

impl Assertions {
    pub fn find(program: &Program) -> Self {
        let projects = program.projects.ids().filter(|&project| program.has_package(project, "TUnit"));
        let marked = projects
            .flat_map(|project| program.types_in(project))
            .filter(|&ty| program.type_attributes(ty).any(|(name, ..)| name.starts_with("Assertion")));
        let mut methods = Vec::new();
        for ty in marked {
            let uses =
                program[ty].parts.iter().flat_map(|&(source, decl)| program[source].unit.code(decl.attribute_code));
            methods
                .extend(uses.filter_map(|found| if let Use::Spells(name) = *found { Some((name, ty)) } else { None }));
        }
        Self { methods }
    }

    pub fn calls(&self, uses: &[Use], out: &mut Edges) {
        for &(method, class) in &self.methods {
            if uses.iter().filter_map(Use::call).any(|(name, _)| name == method) {
                out.to(class.is(TypeAspect::Invoked));
            }
        }
    }
}
