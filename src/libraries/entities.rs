//! Entity Framework Core.

use crate::graph::{Edges, Facts, Node, Program, TypeAspect};

pub fn expand(program: &Program, node: Node, out: &mut Edges) {
    match node {
        // The model is built from the context's sets, and saving reads every entity.
        Node::Type(TypeAspect::Present, ty)
            if program.outside_supers(ty).any(|(base, ..)| base.ends_with("DbContext")) =>
        {
            out.to(ty.is(TypeAspect::Reflected));
            out.facts(Facts::READS);
        }
        Node::Fact(Facts::FINDS_ENTITY_CONFIGURATIONS) => {
            let is_found = |base| matches!(base, "IEntityTypeConfiguration" | "Migration" | "ModelSnapshot");
            let found = program.type_ids().filter(|&ty| program.outside_supers(ty).any(|(base, ..)| is_found(base)));
            out.direct.extend(found.map(|ty| ty.is(TypeAspect::Reflected)));
        }
        _ => {}
    }
}
