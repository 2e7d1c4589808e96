//! The traits, categories and properties that label a test.

use std::collections::BTreeSet;

use crate::{
    graph::{
        MemberId, Program, TypeId,
        unit::{Argument, Attribute, Flags, Unit},
    },
    libraries::Role,
};

/// Those of the methods and of the classes, each as `Name=Value`. A category's name is `Category`.
pub fn traits(program: &Program, methods: &[MemberId], classes: impl Iterator<Item = TypeId>) -> BTreeSet<String> {
    let of_methods = methods.iter().map(|&id| &program[id]).flat_map(|method| {
        method.attributes().filter_map(|(name, attribute)| label(program, method.unit, name, attribute))
    });
    let of_classes = classes.flat_map(|class| program.type_attributes(class));
    let of_classes = of_classes.filter_map(|(name, site, it)| label(program, program[site.source].unit, name, it));
    of_methods.chain(of_classes).collect()
}

fn label(program: &Program, unit: &Unit, name: &str, attribute: &Attribute) -> Option<String> {
    let text = |argument| text_of(program, unit, argument);
    if Role::Category.fits(name) {
        Some(format!("Category={}", text(attribute.argument)?))
    } else if Role::Trait.fits(name) {
        Some(format!("{}={}", text(attribute.argument)?, text(attribute.second_argument)?))
    } else {
        None
    }
}

/// A literal, or the one string that the constants of that name hold.
fn text_of<'a>(program: &'a Program, unit: &'a Unit, argument: Argument) -> Option<&'a str> {
    let name = match argument {
        Argument::Literal(text) => return Some(unit.text(text)),
        Argument::Named(name) => name,
        Argument::Absent | Argument::Other => return None,
    };
    let members = program.all_members_named(name).iter().map(|&id| &program[id]);
    let values = members
        .filter(|member| member.is(Flags::CONST) && !member.ghost)
        .flat_map(|constant| constant.unit.texts_in(constant.unit.code(constant.decl.code)));
    let values = BTreeSet::from_iter(values);
    values.first().copied().filter(|_| values.len() == 1)
}
