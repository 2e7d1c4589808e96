//! CLR names, as source code spells them.

use crate::{
    formats::carrier::{Carrier, MemberName, TypeId},
    graph::Name,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accessor {
    None,
    Reads,
    /// Its last parameter is the value.
    Writes,
}

/// The dotted name of what lies around a type, the type's own name, and how many type parameters it adds.
pub fn type_path<'a>(namespace: &str, clr_name: &'a str) -> (Name, &'a str, u8) {
    let split = |part: &'a str| match part.rsplit_once('`').and_then(|(name, arity)| Some((name, arity.parse().ok()?)))
    {
        Some(split) => split,
        None => (part, 0),
    };
    let mut parts = clr_name.split('+').map(split);
    let (name, arity) = parts.next_back().unwrap_or_default();
    (parts.fold(Name::of(namespace), |outer, (name, _)| outer.child(name)), name, arity)
}

/// The namespace of a type, and its name without outer types or arity.
pub fn simple_name(carrier: &Carrier, ty: TypeId) -> (&str, &str) {
    let (namespace, clr_name) = carrier.spelling(ty);
    (namespace, type_path("", clr_name).1)
}

/// A declaration and a reference must agree, so this goes by the name and signature alone.
pub fn member_spelling(member: &MemberName) -> (&str, Accessor) {
    let (name, accessor, indexes) = match member.name.split_once('_').filter(|_| !member.is_field) {
        Some(("get", name)) => (name, Accessor::Reads, member.parameters.len()),
        Some(("set" | "add" | "remove", name)) if !member.parameters.is_empty() => {
            (name, Accessor::Writes, member.parameters.len() - 1)
        }
        _ if member.name == ".cctor" => return (".ctor", Accessor::None),
        _ => return (&member.name, Accessor::None),
    };
    (if name == "Item" && indexes > 0 { "this[]" } else { name }, accessor)
}
