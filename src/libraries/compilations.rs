//! Tests of analyzers and generators compile C# from strings, which may use any declaration of a referenced assembly.

use crate::graph::{Edges, Name, Program, Site, TypeAspect, names, unit::Use};

const REFERENCES: &[Name] = names!["MetadataReference", "AdditionalReferences"];

pub fn references(program: &Program, site: Site, uses: &[Use], out: &mut Edges) {
    let unit = program[site.source].unit;
    let refers = |found: &Use| match *found {
        Use::Exact { of, .. } => REFERENCES.contains(&unit.type_ref(of).name),
        _ => found.call().is_some_and(|(name, _)| REFERENCES.contains(&name)),
    };
    if uses.iter().any(refers) {
        out.direct
            .extend(program.product_types_seen_by(program[site.source].project).map(|ty| ty.is(TypeAspect::Inspected)));
    }
}
