//! What the interfaces of the class library declare.
//!
//! `interfaces.txt` is read from the SDK's reference assemblies by tests/suite/class_library.rs, which also keeps it
//! current. A line holds an interface's full name and then its members, the inherited ones too.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Callbacks, callbacks};
use crate::graph::{
    Name, Program, UseSite,
    unit::{Base, Qualifier},
};

struct Interface {
    namespace: &'static str,
    members: Vec<Name>,
}

/// By simple name.
static INTERFACES: LazyLock<FxHashMap<&str, Vec<Interface>>> = LazyLock::new(|| {
    let mut interfaces: FxHashMap<&str, Vec<Interface>> = FxHashMap::default();
    for line in include_str!("interfaces.txt").lines() {
        let mut words = line.split(' ');
        let Some((namespace, name)) = words.next().and_then(|full_name| full_name.rsplit_once('.')) else { continue };
        interfaces.entry(name).or_default().push(Interface { namespace, members: words.map(Name::of).collect() });
    }
    interfaces
});

/// The members that outside code can call through a base that no table describes, if that is the class library's.
/// A package may use the same name, so the code must also spell or import the interface's namespace.
pub fn declared_members(program: &Program, (name, site, base): (&str, UseSite, Base)) -> Option<&'static [Name]> {
    if callbacks(name) != Callbacks::AnyPublic {
        return None;
    }
    let written = program[site.source].unit.type_ref(base.ty);
    let is_meant = |interface: &&Interface| match written.qualifier {
        Qualifier::None => program.imports_plainly(site, Name::of(interface.namespace), written.name),
        Qualifier::Last(last) => interface.namespace.rsplit('.').next().map(Name::of) == Some(last),
        _ => false,
    };
    let mut meant = INTERFACES.get(name)?.iter().filter(is_meant);
    let only = meant.next().filter(|_| meant.next().is_none())?;
    Some(&only.members)
}
