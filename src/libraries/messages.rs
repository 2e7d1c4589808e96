//! Classes that serve messages of some types, as handlers and validators do. Several libraries' rules share this.

use std::collections::BTreeMap;

use crate::graph::{
    Edges, Program, TypeAspect, TypeId, UseSite,
    unit::{Base, Flags, Qualifier, TypeKind},
};

pub enum Served {
    AnyMessage,
    Only(Vec<TypeId>),
}

impl Served {
    /// Empty if the class may serve any.
    pub fn messages(&self) -> &[TypeId] {
        match self {
            Self::AnyMessage => &[],
            Self::Only(messages) => messages,
        }
    }
}

/// The classes among `types` with an outside base that `is_wanted` picks, whose first type argument is the message.
pub fn find(
    program: &Program,
    types: impl Iterator<Item = TypeId>,
    is_wanted: impl Fn(&str) -> bool,
) -> BTreeMap<TypeId, Served> {
    let mut classes = BTreeMap::new();
    for class in types.filter(|&ty| program[ty].kind != TypeKind::Interface) {
        let mut bases = program.outside_supers(class).filter(|(name, ..)| is_wanted(name)).peekable();
        if bases.peek().is_none() {
            continue;
        }
        let lists: Option<Vec<_>> = bases.map(|(_, site, base)| argument(program, class, site, base, 0, 0)).collect();
        classes.insert(class, lists.map_or(Served::AnyMessage, |lists| Served::Only(lists.concat())));
    }
    classes
}

/// The container inspects every class when it is set up, and builds one when its message is sent.
pub fn register(program: &Program, classes: &BTreeMap<TypeId, Served>, out: &mut Edges) {
    for (&class, served) in classes {
        out.to(class.is(TypeAspect::Inspected));
        if program[class].flags.contains(Flags::ABSTRACT) {
            continue;
        }
        match served {
            Served::AnyMessage => out.to(class.is(TypeAspect::Injected)),
            Served::Only(messages) => {
                for message in messages {
                    out.when(message.is(TypeAspect::Wanted), class.is(TypeAspect::Injected));
                }
            }
        }
    }
}

/// The repository's types that `class` gives as one type argument of a base, which is written at `site`.
/// `None` if the argument is an outside type, or cannot be told.
fn argument(
    program: &Program,
    class: TypeId,
    site: UseSite,
    base: Base,
    position: usize,
    depth: usize,
) -> Option<Vec<TypeId>> {
    let unit = program[site.source].unit;
    let &written = unit.type_list(unit.type_ref(base.ty).arguments).get(position)?;
    let mut types = Vec::new();
    if unit.type_ref(written).qualifier != Qualifier::Open {
        types.extend(program.resolve_own(site, written));
    } else if depth < program[class].supers.len() {
        // A generic base of the repository passes its own type parameter on, so look at what derives from that base.
        let generic = site.within?;
        let parameters = &program[generic].parts[0].1.type_parameters;
        let position = parameters.iter().position(|&parameter| parameter == unit.type_ref(written).name)?;
        for (site, base) in program[class].supers.iter().flat_map(|&ty| program.base_list(ty)) {
            if program.resolve_own(site, base.ty).any(|ty| ty == generic) {
                types.extend(argument(program, class, site, base, position, depth + 1)?);
            }
        }
    }
    if types.is_empty() { None } else { Some(types) }
}
